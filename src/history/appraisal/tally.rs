//! Counts what a command would destroy, and puts that in words.

use super::Loss;
use crate::project::Listed;
use crate::sys::Kind;
use crate::text::{counted, listed};

#[derive(Default)]
pub(super) struct Tally {
    files: usize,
    bytes: u64,
    uncopied: usize,
    protected: usize,
    /// What checkpoints leave out.
    pub(super) unlisted: Vec<String>,
    pub(super) repositories: Vec<String>,
}

impl Tally {
    pub(super) fn add(&mut self, entry: &Listed<&[u8]>, is_protected: bool) {
        self.files += usize::from(entry.kind != Kind::Folder);
        self.bytes += if entry.kind == Kind::File { entry.len } else { 0 };
        self.protected += usize::from(is_protected);
        self.uncopied += usize::from(lacks_copy(entry));
    }

    pub(super) fn join(&mut self, other: Self) {
        self.files += other.files;
        self.bytes += other.bytes;
        self.uncopied += other.uncopied;
        self.protected += other.protected;
        self.unlisted.extend(other.unlisted);
        self.repositories.extend(other.repositories);
    }

    pub(super) fn files(&self) -> String {
        counted(self.files, "file")
    }

    pub(super) fn loss(self, deed: String) -> Loss {
        let some = |count: usize, what: &str| match count {
            0 => None,
            _ if self.files == 1 => Some(format!("which is {what}")),
            _ => Some(format!("{count} of them {what}")),
        };
        let named = |names: Vec<String>| Some(listed(names.into_iter(), 3)).filter(|list| !list.is_empty());
        let doubts = [
            some(self.uncopied, "too large to keep"),
            some(self.protected, "protected"),
            named(self.unlisted).map(|list| format!("with {list}, which checkpoints leave out")),
            named(self.repositories).map(|list| format!("with the repository in {list}")),
        ];
        let is_unkept = doubts.iter().any(Option::is_some);
        let words = Vec::from_iter([deed].into_iter().chain(doubts.into_iter().flatten())).join(", ");
        Loss { words: Some(words), is_unkept, bytes: self.bytes }
    }
}

/// A database's copy holds what is in its side files.
pub(super) fn lacks_copy(entry: &Listed<&[u8]>) -> bool {
    entry.kind == Kind::File && !entry.is_side_file && (entry.hash.is_none() || entry.is_torn)
}
