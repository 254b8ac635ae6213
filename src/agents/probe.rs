//! The test by which `doctor` sees an installed guard refuse: one more rule, and a file that it covers.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{At, Failure};
use crate::policy::FILE_NAME;

const RULE: &str = "doctor-test-rule";
const FILE: &str = "saferoot-probe";

pub(super) struct Probe(TempDir);

impl Probe {
    pub(super) fn new() -> Result<Self, Failure> {
        let probe = Self(tempfile::tempdir()?);
        let rule =
            format!("[[rule]]\nid = '{RULE}'\npaths = ['{FILE}']\ndeny = ['read', 'write']\nreason = 'A test.'\n");
        let policy = probe.policy();
        crate::settings::user_file::update(&policy, |_| Ok(Some(rule))).at(&policy)?;
        Ok(probe)
    }

    /// A scratch folder, for the journal too.
    pub(super) fn folder(&self) -> &Path {
        self.0.path()
    }

    /// It is the user's policy file if [`Self::folder`] is `XDG_CONFIG_HOME`.
    pub(super) fn policy(&self) -> PathBuf {
        self.folder().join("saferoot").join(FILE_NAME)
    }

    pub(super) fn file(&self) -> PathBuf {
        self.folder().join(FILE)
    }

    /// The call does not name the rule, so only a refusal can.
    pub(super) fn is_refused_in(answer: &[u8]) -> bool {
        String::from_utf8_lossy(answer).contains(RULE)
    }
}
