//! One session of an agent: where it started, and so which guard it gets. A hook works that out, and
//! leaves a record from which the agent's shell gets the same guard.

#![allow(clippy::disallowed_methods, reason = "the records are in saferoot's own folder")]

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agents::options::Options;
use crate::agents::shell::record_name;
use crate::decision::Access;
use crate::environment::Environment;
use crate::error::{At, Failure, OrWarn};
use crate::guard::GuardBuilder;
use crate::secrets::is_secret_name;
use crate::settings::user_file;

pub(crate) const RECORDS_FOLDER: &str = "sessions";
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
/// Room that is set aside for records, for when the disk is full.
const RESERVE_BYTES: usize = 64 << 10;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) id: Option<String>,
    pub(crate) start: PathBuf,
    /// The further folders that the user gave the agent.
    #[serde(default)]
    pub(crate) given: Vec<PathBuf>,
    /// The agent's own folders that the call may write to.
    pub(crate) scratch: Vec<PathBuf>,
    /// The variables that steer the guard, as the hook had them. The shell's own may differ.
    pub(crate) variables: Option<BTreeMap<String, String>>,
    /// The protected paths that a person was asked about, in the record of that one command.
    pub(crate) approved: Vec<(PathBuf, Access)>,
}

fn steers_the_guard(name: &str) -> bool {
    let is_ours = ["HERMES_", "SAFEROOT_", "XDG_"].iter().any(|start| name.starts_with(start));
    (is_ours || name.ends_with("HOME") || name.ends_with("_CONFIG_DIR")) && !is_secret_name(name)
}

pub(crate) fn steering_variables(environment: &Environment) -> BTreeMap<String, String> {
    let texts = environment.vars.iter().filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?)));
    texts.filter(|(name, _)| steers_the_guard(name)).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

impl Session {
    /// All that the session's guard lets out is on its way to a model, so it masks by default.
    pub(crate) fn builder(&self, given: &GuardBuilder, options: Options, environment: &Environment) -> GuardBuilder {
        let mut environment = environment.clone();
        if let Some(variables) = &self.variables {
            environment.vars.retain(|name, _| !name.to_str().is_some_and(steers_the_guard));
            environment.vars.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));
        }
        let mut builder = if options.no_mask { given.clone() } else { given.clone().mask() };
        let project = crate::project::Project::top_around(&self.start, &environment).to_owned();
        if options.project_root {
            for folder in [&project].into_iter().chain(&self.given) {
                builder = builder.another_root("the session's project", folder.clone());
            }
        }
        builder = builder.with_added_roots(project);
        if let Some(id) = &self.id {
            builder = builder.default_session(id.clone());
        }
        builder.scratch(&self.scratch).environment(environment)
    }
}

/// The key of the record that holds an approval, which is for one command alone.
pub(crate) fn command_key(key: &str, command: &str) -> String {
    format!("{key}\n{}", command.trim())
}

/// The records of one agent. They lie in saferoot's folder among its settings, where it cannot write.
pub(crate) struct Records(PathBuf);

impl Records {
    pub(crate) fn within(own_folder: &Path) -> Self {
        Self(own_folder.join(RECORDS_FOLDER))
    }

    pub(crate) fn load(&self, key: &str) -> Result<Option<Session>, Failure> {
        let text = user_file::read(&self.0.join(record_name(key)))?;
        // A record is not synced, so a crash may leave it empty. The next hook writes it again.
        Ok(text.and_then(|text| serde_json::from_str(&text).ok()))
    }

    pub(crate) fn save(&self, key: &str, session: &Session) -> Result<(), Failure> {
        if self.load(key)?.as_ref() == Some(session) {
            return Ok(());
        }
        crate::sys::create_private_folder(&self.0).at(&self.0)?;
        self.remove_old();
        let content = serde_json::to_vec(session)?;
        // With no record a command is blocked, and on a full disk the agent must still be able to free space.
        let reserve = self.0.join("reserve");
        if self.write(key, &content).is_err() {
            let _ = std::fs::remove_file(&reserve);
            return self.write(key, &content).at(&self.0);
        }
        if let Ok(mut file) = crate::sys::create_private_file(&reserve) {
            let _ = file.write_all(&[0; RESERVE_BYTES]);
        }
        Ok(())
    }

    fn write(&self, key: &str, content: &[u8]) -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(content)?;
        file.persist(self.0.join(record_name(key))).map(drop).map_err(|failed| failed.error)
    }

    pub(crate) fn remove(&self, key: &str) -> Result<(), Failure> {
        match std::fs::remove_file(self.0.join(record_name(key))) {
            Err(error) if crate::sys::is_absent(&error) => Ok(()),
            other => other.at(&self.0),
        }
    }

    fn remove_old(&self) {
        for entry in std::fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > KEPT_FOR) {
                std::fs::remove_file(entry.path()).or_warn("an old session's record was not removed", &entry.path());
            }
        }
    }
}
