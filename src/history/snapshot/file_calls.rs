//! What file tools have done since the last snapshot has its own steps. A command gets only what came before and after.
//!
//! ```text
//! last snapshot ── the command? ──► first call ── … ── last call ── the command? ──► this snapshot
//! ```

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::differences::{Difference, state};
use super::scan::Entry;
use crate::error::Failure;
use crate::journal::{FileCall, FileState, Journal, State, Tree, Visibility, hash_from_hex};
use crate::sys::{self, Kind};

pub(super) struct FileCalls<'a> {
    journal: &'a Journal,
    by_path: HashMap<PathBuf, Vec<FileCall>>,
}

/// What the file tools leave unexplained of one difference.
#[derive(Default)]
pub(super) struct Remainder<'a> {
    /// This first call found something else than the last snapshot had.
    pub(super) before: Option<(Difference, &'a FileCall)>,
    pub(super) after: Option<Difference>,
}

impl<'a> FileCalls<'a> {
    pub(super) fn since(journal: &'a Journal, tree: &Tree) -> Result<Self, Failure> {
        Ok(Self { journal, by_path: journal.file_calls_since(tree)? })
    }

    fn last_confirmed(&self, path: &Path) -> Option<&FileCall> {
        self.by_path.get(path)?.iter().rfind(|call| !call.is_unconfirmed && !call.is_earlier)
    }

    /// No listing has a file that a tool made and that is gone again.
    pub(super) fn add_vanished(&self, root: &Path, differences: &mut Vec<Difference>) {
        let is_gone = |path: &Path| sys::ambient_lstat(path).is_err_and(|error| sys::is_absent(&error));
        let was_made = |path: &Path| self.last_confirmed(path).is_some_and(|call| call.after.as_file().is_some());
        let mut vanished: HashSet<&PathBuf> =
            self.by_path.keys().filter(|path| path.starts_with(root) && was_made(path) && is_gone(path)).collect();
        // A folder above may have been moved by a tool.
        vanished.retain(|path| {
            !path
                .ancestors()
                .skip(1)
                .any(|above| self.last_confirmed(above).is_some_and(|call| call.after == State::Absent))
        });
        for difference in differences.iter() {
            vanished.remove(&difference.path);
        }
        differences.extend(vanished.into_iter().map(|path| Difference { path: path.clone(), old: None, new: None }));
    }

    pub(super) fn remainder(&self, difference: Difference) -> Remainder<'_> {
        let whole = |difference: Difference| {
            let is_change = difference.old.is_some() || difference.new.is_some();
            Remainder { before: None, after: is_change.then_some(difference) }
        };
        if self.by_path.is_empty() {
            return whole(difference);
        }
        let (old, new) = (state(difference.old.as_ref()), state(difference.new.as_ref()));
        let own = self.by_path.get(&difference.path).map_or(&[][..], Vec::as_slice);
        let seen =
            own.iter().rposition(|call| call.is_earlier && call.after.describes(&old)).map_or(0, |last| last + 1);
        let landed: Vec<_> =
            own[seen..].iter().filter(|call| !call.is_unconfirmed || call.after.describes(&new)).collect();
        let (Some(&first), Some(&last)) = (landed.first(), landed.last()) else {
            // A folder that was moved has one step for all that it holds.
            return match difference
                .path
                .ancestors()
                .skip(1)
                .find_map(|above| self.last_confirmed(above))
                .map(|call| &call.after)
            {
                Some(State::Absent) if difference.new.is_none() => Remainder::default(),
                Some(State::MovedFrom { .. }) if difference.old.is_none() => Remainder::default(),
                _ => whole(difference),
            };
        };
        let mut remainder = Remainder::default();
        if !last.after.describes(&new) {
            let Some(left) = self.entry_for(&last.after) else { return whole(difference) };
            remainder.after = Some(Difference { path: difference.path.clone(), old: left, new: difference.new });
        }
        // What was not kept has no hash to compare.
        let is_comparable = first.before != State::Unknown && !old.as_file().is_some_and(FileState::is_unread);
        if is_comparable && !first.before.describes(&old) {
            remainder.before = Some((Difference { path: difference.path, old: difference.old, new: None }, first));
        }
        remainder
    }

    /// What a call left, as a listing would have it. `None` if it could not be put back.
    fn entry_for(&self, left: &State) -> Option<Option<Entry>> {
        if *left == State::Absent {
            return Some(None);
        }
        let file = left.as_file()?;
        let hash = hash_from_hex(file.sha256.as_deref()?)?;
        let version = self.journal.version(&hash).ok()?.filter(|version| version.visibility == Visibility::Readable)?;
        let entry = Entry::named(Vec::new(), Kind::File);
        Some(Some(Entry { mode: file.mode.unwrap_or(0o644), len: version.len, hash: Some(hash), ..entry }))
    }
}
