//! A command gets a private copy of a repository's config, and what is harmless in it is merged back.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::guard::Guard;
use crate::run::git::{Git, config};
use crate::run::hint;
use crate::sys;

#[derive(Serialize, Deserialize)]
pub(super) struct Loan {
    pub(super) config: PathBuf,
    /// Its name in the temp folder.
    pub(super) copy: String,
    /// The copy as it was last looked at.
    seen: String,
}

impl Loan {
    pub(super) fn make(guard: &Guard, config: &Path, temp: &Path, copy: String) -> io::Result<Self> {
        let seen = config::read(guard, config)?;
        sys::create_new(&sys::open_root(temp)?, copy.as_ref(), 0o600)?.write_all(seen.as_bytes())?;
        Ok(Self { config: config.to_owned(), copy, seen })
    }

    /// Returns a line if something was not saved.
    pub(super) fn merge_back(&mut self, guard: &Guard, git: &Git, temp: &Path) -> Option<String> {
        match self.merge(guard, git, temp) {
            Ok(dropped) => (!dropped.is_empty()).then(|| hint::dropped_keys(guard, &self.config, &dropped)),
            Err(error) if sys::is_absent(&error) => None,
            Err(error) => Some(hint::config_not_saved(guard, &self.config, &error)),
        }
    }

    fn merge(&mut self, guard: &Guard, git: &Git, temp: &Path) -> io::Result<Vec<String>> {
        let copy = dunce::canonicalize(temp)?.join(&self.copy);
        let now = config::read(guard, &copy)?;
        if now == self.seen {
            return Ok(Vec::new());
        }
        let before = std::mem::replace(&mut self.seen, now);
        let mut changes = config::changes(git, &self.config, &before, &self.seen)?;
        // `git init` tries whether modes work on the config. It takes the link's mode for the file's, and concludes that they do not.
        if sys::ambient_lstat(&copy)?.mode & 0o111 != 0 {
            changes.harmless.retain(|(key, _)| key != "core.filemode");
        }
        if !changes.harmless.is_empty() {
            config::save(guard, git, &self.config, &changes.harmless)?;
        }
        Ok(changes.others)
    }
}
