//! Requests that change files.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Existing, Guard, WriteOptions};
use crate::error::Failure;
use crate::receipt::{Action, Receipt};
use crate::resolve::Follow;
use crate::transform::{Edit, patch};

/// Where a write's content comes from.
pub(crate) enum Source {
    Bytes(Vec<u8>),
    Stream(Box<dyn Read>),
}

pub(crate) enum Change {
    Write { path: PathBuf, content: Source, options: WriteOptions },
    Edit { path: PathBuf, edits: Vec<Edit>, expected_sha256: Option<String> },
    Patch(Vec<u8>),
    Move { from: PathBuf, to: PathBuf, existing: Existing },
    Copy { from: PathBuf, to: PathBuf, existing: Existing },
    Remove(PathBuf),
    RemoveAll(PathBuf),
    MakeFolder(PathBuf),
    SetEnv { path: PathBuf, key: String, value: String },
    GenerateEnv { path: PathBuf, key: String, bytes: usize },
    UnsetEnv { path: PathBuf, key: String },
}

impl Change {
    /// From a tool's arguments, of which one alone must be given.
    pub(crate) fn of_env_key(
        path: &Path,
        key: String,
        value: Option<String>,
        generate: Option<usize>,
        unset: bool,
    ) -> Result<Self, &'static str> {
        let path = path.to_owned();
        match (value, generate, unset) {
            (Some(value), None, false) => Ok(Self::SetEnv { path, key, value }),
            (None, Some(bytes), false) => Ok(Self::GenerateEnv { path, key, bytes }),
            (None, None, true) => Ok(Self::UnsetEnv { path, key }),
            _ => Err("give either `value`, `generate` or `unset`"),
        }
    }

    /// Every path that it would change, as the caller wrote them.
    pub(crate) fn paths(&self) -> Result<Vec<PathBuf>, Failure> {
        Ok(match self {
            Self::Patch(text) => {
                patch::parse(text)?.into_iter().flat_map(|section| [section.from, section.to]).flatten().collect()
            }
            Self::Move { from, to, .. } => vec![from.clone(), to.clone()],
            Self::Write { path, .. }
            | Self::Edit { path, .. }
            | Self::Copy { to: path, .. }
            | Self::Remove(path)
            | Self::RemoveAll(path)
            | Self::MakeFolder(path)
            | Self::SetEnv { path, .. }
            | Self::GenerateEnv { path, .. }
            | Self::UnsetEnv { path, .. } => vec![path.clone()],
        })
    }
}

/// Returns a receipt for each path.
pub(crate) fn perform(guard: &Guard, change: Change) -> Vec<Receipt> {
    vec![match change {
        Change::Patch(text) => return guard.patch(text),
        Change::Write { path, content: Source::Bytes(bytes), options } => guard.write_bytes(&path, &bytes, &options),
        Change::Write { path, content: Source::Stream(stream), options } => guard.write_with(path, stream, &options),
        Change::Edit { path, edits, expected_sha256 } => {
            guard.edit_expecting(&path, &edits, expected_sha256.as_deref())
        }
        Change::Move { from, to, existing } => guard.move_entry(&from, &to, existing),
        Change::Copy { from, to, existing } => guard.copy_entry(&from, &to, existing),
        Change::Remove(path) => guard.remove(path),
        Change::RemoveAll(path) => guard.remove_all(path),
        Change::MakeFolder(path) => guard.create_dir(path),
        Change::SetEnv { path, key, value } => guard.set_env(path, &key, &value),
        Change::GenerateEnv { path, key, bytes } => guard.generate_env(path, &key, bytes),
        Change::UnsetEnv { path, key } => guard.unset_env(path, &key),
    }]
}

/// Reports and records an attempt on `path` whose arguments make no [`Change`].
pub(crate) fn reject(guard: &Guard, path: &Path, failure: Failure) -> Receipt {
    guard.committer.reject(path, failure)
}

/// Reports an attempt for which no guard could be built, as with a broken policy.
pub(crate) fn reject_unguarded(path: &Path, failure: Failure) -> Receipt {
    let mut receipt = Receipt::new(Action::Write, &std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
    receipt.fail(failure);
    receipt
}

/// The entry that a path names, where it leads, and the links on the way that a change could take away.
pub(crate) fn touched_by(guard: &Guard, path: &Path) -> Vec<PathBuf> {
    let ends = [Follow::Parents, Follow::All].map(|follow| guard.resolver.resolved(path, follow));
    ends.into_iter().chain(guard.resolver.movable_links_to(path)).collect()
}
