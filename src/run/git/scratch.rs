//! The protected names in a clone or worktree that a command made. For a day, and unless someone else
//! touches them, they stay uncovered, so that a later command can remove the clone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::guard::Guard;
use crate::sys::{self, Identity};

const FILE: &str = "runs/scratch.json";
const LASTS: Duration = Duration::from_secs(86_400);

#[derive(Serialize, Deserialize, Clone, PartialEq)]
struct Entry {
    made: SystemTime,
    /// How a command left it.
    left_as: (Identity, i128),
}

#[derive(Default)]
pub(in crate::run) struct Scratch(BTreeMap<PathBuf, Entry>);

fn state_of(path: &Path) -> Option<(Identity, i128)> {
    sys::ambient_lstat(path).ok().map(|stat| (stat.identity, stat.changed))
}

impl Scratch {
    pub(in crate::run) fn load(guard: &Guard) -> Self {
        let read = || serde_json::from_slice(&std::fs::read(guard.journal_folder().ok()?.join(FILE)).ok()?).ok();
        let mut scratch = Self(read().unwrap_or_default());
        scratch.0.retain(|path, entry| {
            entry.made.elapsed().is_ok_and(|age| age < LASTS) && state_of(path) == Some(entry.left_as)
        });
        scratch
    }

    pub(in crate::run) fn holds(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    /// Notes how a command has left these paths. If a note is lost, the path is covered like any other.
    pub(in crate::run) fn remember(&self, guard: &Guard, paths: &[&PathBuf]) {
        let entry_of = |path: &Path| {
            let made = self.0.get(path).map_or_else(SystemTime::now, |entry| entry.made);
            Some(Entry { made, left_as: state_of(path)? })
        };
        let entries = paths.iter().filter_map(|&path| Some((path.clone(), entry_of(path)?)));
        let changed = Vec::from_iter(entries.filter(|(path, entry)| self.0.get(path) != Some(entry)));
        if changed.is_empty() {
            return;
        }
        let mut all = Self::load(guard).0;
        all.extend(changed);
        if let (Ok(journal), Ok(text)) = (guard.journal_folder(), serde_json::to_vec(&all)) {
            let _ = std::fs::write(journal.join(FILE), text);
        }
    }
}
