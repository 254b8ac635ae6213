//! Limits on where reads and writes may go.

use std::path::{Path, PathBuf};

use camino::Utf8PathBuf;
use serde::Serialize;

use crate::decision::Access;
use crate::text::utf8;

/// Folders from one source. An access must fall inside every set that limits it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Roots {
    /// Where the limit came from: a variable, a flag or a client.
    pub source: String,
    /// The access that is limited.
    pub access: Access,
    /// The folders, absolute and resolved. With none, nothing is admitted.
    pub folders: Vec<Utf8PathBuf>,
    #[serde(skip)]
    pub(crate) exact: Vec<PathBuf>,
    /// Whether `saferoot allow` adds to them.
    #[serde(skip)]
    pub(crate) can_grow: bool,
}

impl Roots {
    pub(crate) fn new(source: &str, access: Access, exact: Vec<PathBuf>) -> Self {
        Self {
            source: source.to_owned(),
            access,
            folders: exact.iter().map(|root| utf8(root)).collect(),
            exact,
            can_grow: false,
        }
    }

    /// The resolver has given both the spelling that the disk lists, so whole names are compared, with case:
    /// `/srv/app-old` and `/srv/APP` are outside `/srv/app`.
    pub(crate) fn admits(&self, path: &Path) -> bool {
        self.exact.iter().any(|root| is_within(path, root))
    }
}

/// `Path::starts_with` for paths that are already normal, without parsing them again.
pub(crate) fn is_within(path: &Path, folder: &Path) -> bool {
    let folder = folder.as_os_str().as_encoded_bytes();
    let is_separator = |byte: &u8| std::path::is_separator(char::from(*byte));
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(folder);
    rest.is_some_and(|rest| rest.first().is_none_or(is_separator) || folder.last().is_some_and(is_separator))
}

/// The folders that every set admits, or `None` when nothing limits the access.
pub(crate) fn common(sets: &[Roots], access: Access) -> Option<Vec<PathBuf>> {
    let limits = || sets.iter().filter(|roots| roots.access == access);
    limits().next()?;
    let mut admitted: Vec<PathBuf> = Vec::new();
    for root in limits().flat_map(|roots| &roots.exact) {
        if limits().all(|roots| roots.admits(root)) && !admitted.contains(root) {
            admitted.push(root.clone());
        }
    }
    Some(admitted)
}

/// A sentence for a refused write, with a space in front. It is empty unless a folder that is added would be writable.
pub(crate) fn how_to_add(sets: &[Roots]) -> &'static str {
    let can_grow = sets.iter().filter(|roots| roots.access == Access::Write).all(|roots| roots.can_grow);
    if can_grow { " To add a folder to this project, the user can run `saferoot allow DIR`." } else { "" }
}

pub(crate) fn listed(folders: &[PathBuf], separator: &str) -> String {
    folders.iter().map(|folder| utf8(folder).into_string()).collect::<Vec<_>>().join(separator)
}
