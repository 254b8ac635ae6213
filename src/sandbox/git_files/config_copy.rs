//! A command gets a private copy of a repository's config, and what is harmless in it is merged back.
//!
//! For the command the config is a link to the copy, which lies beside it. So a copy or an archive of
//! the repository has settings of its own.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::project::Project;
use crate::project::{Git, git_settings};
use crate::sandbox::git::config;
use crate::sandbox::messages;
use crate::sandbox::notice::Notice;
use crate::sys;

#[derive(Serialize, Deserialize)]
pub(super) struct ConfigCopy {
    pub(super) config: PathBuf,
    /// Its name, in the config's folder.
    pub(super) copy: String,
    /// The copy as it was last looked at.
    seen: String,
    /// The same of the real file.
    seen_real: String,
}

impl ConfigCopy {
    pub(super) fn make(project: &Project, config: &Path, copy: String) -> io::Result<Self> {
        let (seen, mode) = (config::read(project, config)?, sys::ambient_lstat(config)?.mode & 0o666);
        let (folder, _) = config::open_parent(project, config)?;
        let copy = Self { config: config.to_owned(), copy, seen_real: seen.clone(), seen };
        let mut file = sys::create_new(&folder, copy.copy.as_ref(), mode)?;
        file.write_all(copy.seen.as_bytes()).inspect_err(|_| copy.remove_copy(project))?;
        Ok(copy)
    }

    pub(super) fn remove_copy(&self, project: &Project) {
        if let Ok((folder, _)) = config::open_parent(project, &self.config) {
            let _ = folder.remove_file(&self.copy);
            let _ = folder.remove_file(format!("{}.lock", self.copy));
        }
    }

    /// Where the command has copied the repository, makes that one's config a plain file again.
    pub(super) fn mend_duplicate(&self, project: &Project, config: &Path) -> bool {
        let mend = || {
            let (folder, name) = config::open_parent(project, config)?;
            folder.rename(&self.copy, &folder, name)
        };
        config.read_link().is_ok_and(|target| target == Path::new(&self.copy)) && mend().is_ok()
    }

    /// Returns a line if something was not saved.
    pub(super) fn merge_back(&mut self, project: &Project, git: &Git) -> Option<Notice> {
        match self.merge(project, git) {
            Ok(dropped) => (!dropped.is_empty()).then(|| messages::dropped_keys(project, &self.config, &dropped)),
            // The command has deleted the repository, or all of it that it could.
            Err(error) if sys::is_absent(&error) || sys::ambient_lstat(&self.config).is_err() => None,
            Err(error) => Some(messages::config_not_saved(project, &self.config, &error)),
        }
    }

    fn merge(&mut self, project: &Project, git: &Git) -> io::Result<Vec<String>> {
        let copy = self.config.with_file_name(&self.copy);
        let now = config::read(project, &copy)?;
        if now == self.seen {
            return Ok(Vec::new());
        }
        let before = std::mem::replace(&mut self.seen, now);
        let mut changes = git_settings::changes(git, &self.config, &before, &self.seen)?;
        // `git init` tries whether modes work on the config. It takes the link's mode for the file's, and concludes that they do not.
        if sys::ambient_lstat(&copy)?.mode & 0o111 != 0 {
            changes.harmless.retain(|(key, _)| key != "core.filemode");
        }
        if !changes.harmless.is_empty() {
            config::save(project, git, &self.config, &changes.harmless)?;
        }
        Ok(changes.others)
    }

    /// A git outside replaces the real file, and the kernel then drops the mount that kept the command from
    /// it. Whose a later setting is cannot be told, so it is named and left.
    pub(super) fn check_real(&mut self, project: &Project, git: &Git) -> Option<Notice> {
        let mut compare = || {
            let before = std::mem::replace(&mut self.seen_real, config::read(project, &self.config)?);
            if before == self.seen_real {
                return Ok(Vec::new());
            }
            git_settings::changes(git, &self.config, &before, &self.seen_real).map(|changes| changes.others)
        };
        match compare() {
            Ok(keys) if keys.is_empty() => None,
            Ok(keys) => Some(Notice::git_settings(&self.config, &messages::keys(project, &keys))),
            Err(error) if sys::is_absent(&error) || sys::ambient_lstat(&self.config).is_err() => None,
            Err(error) => Some(messages::config_not_checked(project, &self.config, &error)),
        }
    }
}
