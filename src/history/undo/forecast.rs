//! The disk as it will be once some changes are taken back. An empty forecast is the disk itself.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::item::{Item, Need};
use crate::error::{Error, Failure};
use crate::journal::State;
use crate::resolve::{Expect, Resolver, Target, changed_meanwhile};
use crate::sys::Kind;

#[derive(Default)]
pub(super) struct Forecast {
    states: BTreeMap<PathBuf, State>,
    /// From where, and to where, in order.
    moves: Vec<(PathBuf, PathBuf)>,
    /// What merges will have made, by its hash.
    merged: BTreeMap<String, Vec<u8>>,
}

fn rebased(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.components().chain(path.strip_prefix(from).ok()?.components()).collect())
}

impl Forecast {
    pub(super) fn expect(&mut self, item: &Item<'_>) {
        let path = item.target.path();
        match &item.need {
            Need::Leave(_) => {}
            Need::Nothing if matches!(item.step.after, State::MovedFrom { .. }) => {}
            Need::Merge(content) => {
                let sha256 = crate::text::sha256_hex(content);
                self.states.insert(path.to_owned(), State::file(item.merged_mode(), Some(sha256.clone())));
                self.merged.insert(sha256, content.clone());
            }
            Need::MoveTo(old) => {
                self.states.retain(|known, _| !known.starts_with(old.path()));
                let moved: Vec<_> =
                    self.states.extract_if(path.to_owned().., |known, _| known.starts_with(path)).collect();
                self.states.extend(
                    moved.into_iter().filter_map(|(known, state)| Some((rebased(&known, path, old.path())?, state))),
                );
                self.moves.push((path.to_owned(), old.path().to_owned()));
            }
            _ => drop(self.states.insert(path.to_owned(), item.step.before.clone())),
        }
    }

    pub(super) fn expect_git_folder(&mut self, folder: &Path, is_there: bool) {
        self.states.insert(folder.to_owned(), if is_there { State::folder(None) } else { State::Absent });
    }

    /// The folders that a change made on the way go, if they are left empty.
    pub(super) fn expect_tidied(&mut self, folders: &[Target]) -> Result<(), Failure> {
        let mut deepest_first: Vec<&Target> =
            folders.iter().filter(|folder| folder.kind() == Some(Kind::Folder)).collect();
        deepest_first.sort_by(|a, b| b.path().cmp(a.path()));
        for folder in deepest_first {
            if self.is_emptied(folder, &HashSet::new())? {
                self.states.insert(folder.path().to_owned(), State::Absent);
            }
        }
        Ok(())
    }

    pub(super) fn merged(&self, sha256: &str) -> Option<&Vec<u8>> {
        self.merged.get(sha256)
    }

    pub(super) fn knows(&self, path: &Path) -> bool {
        self.states.contains_key(path)
    }

    /// The links that will have been put back, with their texts.
    pub(super) fn links(&self) -> impl Iterator<Item = (&PathBuf, &Vec<u8>)> {
        self.states
            .iter()
            .filter_map(|(path, state)| if let State::Link { target } = state { Some((path, target)) } else { None })
    }

    /// Where the entry is now that will be at `path`. `None` if what is there will have been moved away.
    fn on_disk(&self, path: &Path) -> Option<PathBuf> {
        let mut path = path.to_owned();
        for (from, to) in self.moves.iter().rev() {
            match rebased(&path, to, from) {
                Some(earlier) => path = earlier,
                None if path.starts_with(from) => return None,
                None => {}
            }
        }
        Some(path)
    }

    /// What a path will hold, in a form that can be compared with `expected`.
    pub(super) fn state(&self, resolver: &Resolver, target: &Target, expected: &State) -> Result<State, Failure> {
        if let Some(state) = self.states.get(target.path()) {
            return Ok(state.clone());
        }
        match self.on_disk(target.path()) {
            None => Ok(State::Absent),
            Some(path) if path == target.path() => State::observed(target, expected),
            Some(path) => match resolver.judge_for_restoring(&path, Expect::Planned { is_folder: false }) {
                Ok(elsewhere) => State::observed(&elsewhere, expected),
                Err(Error::Failed(failure)) => Err(failure),
                Err(Error::Refused(_)) => Err(changed_meanwhile()),
            },
        }
    }

    /// Whether a folder will be empty, once the paths in `vacated` are gone too.
    pub(super) fn is_emptied(&self, folder: &Target, vacated: &HashSet<&Path>) -> Result<bool, Failure> {
        if folder.kind() != Some(Kind::Folder) {
            return Ok(true);
        }
        for entry in folder.open_as_folder()?.entries()? {
            let path = folder.path().join(entry?.file_name());
            let is_gone =
                self.states.get(&path).map_or_else(|| self.on_disk(&path).is_none(), |state| *state == State::Absent);
            if !is_gone && !vacated.contains(path.as_path()) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
