//! The protected names in a clone or worktree that a command made. For a day, and unless someone else
//! touches them, they stay uncovered, so that a later command can remove the clone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::error::OrWarn;
use crate::project::Project;
use crate::sys::{self, Stamp};

const FILE: &str = "runs/scratch.json";
const LASTS: Duration = Duration::from_secs(86_400);

#[derive(Serialize, Deserialize, Clone, PartialEq)]
struct Entry {
    made: SystemTime,
    /// How a command left it.
    left_as: Stamp,
}

#[derive(Default)]
pub(in crate::sandbox) struct Scratch(BTreeMap<PathBuf, Entry>);

impl Scratch {
    pub(in crate::sandbox) fn load(project: &Project) -> Self {
        let read =
            || serde_json::from_slice(&std::fs::read(project.environment().state_folder().ok()?.join(FILE)).ok()?).ok();
        let mut scratch = Self(read().unwrap_or_default());
        scratch.0.retain(|path, entry| {
            entry.made.elapsed().is_ok_and(|age| age < LASTS)
                && sys::ambient_lstat(path).is_ok_and(|now| entry.left_as.matches(&now))
        });
        scratch
    }

    pub(in crate::sandbox) fn holds(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    /// Notes how a command has left these paths. If a note is lost, the path is covered like any other.
    pub(in crate::sandbox) fn remember(&self, project: &Project, paths: &[&PathBuf]) {
        let entry_of = |path: &Path| {
            let made = self.0.get(path).map_or_else(SystemTime::now, |entry| entry.made);
            Some(Entry { made, left_as: Stamp::of(&sys::ambient_lstat(path).ok()?, sys::now()) })
        };
        let entries = paths.iter().filter_map(|&path| Some((path.clone(), entry_of(path)?)));
        let changed = Vec::from_iter(entries.filter(|(path, entry)| self.0.get(path) != Some(entry)));
        if changed.is_empty() {
            return;
        }
        let mut all = Self::load(project).0;
        all.extend(changed);
        if let (Ok(journal), Ok(text)) = (project.environment().state_folder(), serde_json::to_vec(&all)) {
            let path = journal.join(FILE);
            std::fs::write(&path, text).or_warn("the list of scratch repositories was not saved", &path);
        }
    }
}
