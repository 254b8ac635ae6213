//! A diff shows the past, when the secrets may have been others.

use std::path::Path;

use super::History;
use crate::change::read_at_most;
use crate::error::Failure;
use crate::secrets::Masker;
use crate::transform::dotenv::{self, Dialect, MAX_DOTENV_BYTES};

const MOST_VERSIONS: usize = 500;

impl History {
    /// `None` if the caller gets exact bytes. It also knows what the journal's versions of dotenv files hold.
    pub(super) fn masker_for_the_past(&self) -> Result<Option<Masker>, Failure> {
        if !self.masks {
            return Ok(None);
        }
        let mut known = self.project.known_secrets();
        let policy = self.project.policy();
        let is_dotenv = |path: &Path| policy.is_unreadable_dotenv(&policy.matcher.walk(path, false));
        for (path, version) in self.journal()?.hidden_versions(is_dotenv, MOST_VERSIONS)? {
            let bytes = read_at_most(std::io::Read::take(version.open()?, MAX_DOTENV_BYTES), 0, MAX_DOTENV_BYTES)?;
            for (key, value) in dotenv::values(&bytes, Dialect::of(&path)) {
                known.add_hidden(&key, &value);
            }
        }
        Ok(Some(Masker::new(&known)))
    }
}
