//! Git in the checkpoint. A git folder is recorded as files, by copy, and taken back by meaning.
//!
//! ```text
//! look ──► scan the files ──► ask git what they mean, if they changed ──► a revision
//!
//! two revisions ──► difference ──► a step, and its words
//!
//! a step, and the revision now ──► rewind ──► the revision that is wanted ──► land
//!                                    └─ git edits refs and the index in a draft, never in the repository
//! ```

mod contents;
mod difference;
mod draft;
mod index;
mod land;
mod look;
mod meaning;
mod names;
mod rewind;
mod scan;
mod tree;
mod words;

use std::path::Path;

pub(super) use self::contents::Contents;
pub(super) use self::difference::Difference;
pub(super) use self::land::Landing;
pub(super) use self::look::Look;
use self::meaning::Meaning;
use self::names::{Class, class_of};
pub(super) use self::rewind::Rewind;
pub(super) use self::tree::{Found, GitChange};
pub(super) use self::words::{News, pushed_note};
use crate::error::{Code, Failure};
use crate::journal::{GitFile, GitFiles, Journal};

/// A git folder at one time. With no files, there was none.
#[derive(Clone, Default)]
pub(super) struct Revision {
    files: GitFiles,
    meaning: Meaning,
}

impl Revision {
    pub(super) fn load(journal: &Journal, folder: &Path, number: i64) -> Result<Self, Failure> {
        let mut files = journal.git_files_at(folder, number)?;
        let meaning = Meaning::take_from(&mut files, journal)?;
        Ok(Self { files, meaning })
    }

    pub(super) fn exists(&self) -> bool {
        !self.files.is_empty()
    }

    /// Whether git can read it, and the journal has a copy of all but perhaps its packs and large files.
    pub(super) fn is_kept(&self, with_packs: bool) -> bool {
        let is_needed = |file: &&GitFile| match class_of(&file.name) {
            Class::Derived | Class::Noise => false,
            Class::Object => with_packs || crate::journal::is_loose(&file.name),
            _ => true,
        };
        let mut files = self.files.values().filter(|file| file.kind == crate::sys::Kind::File).filter(is_needed);
        self.meaning.is_readable && files.all(|file| file.hash.is_some())
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.meaning == other.meaning && difference::differing(self, other).is_empty()
    }

    /// Whether git reads this as it should read `wanted`, and it has the same objects and settings.
    pub(super) fn fulfils(&self, wanted: &Self) -> bool {
        let (found, meant) = (&self.meaning, &wanted.meaning);
        let has_it = |file: &GitFile| match class_of(&file.name) {
            Class::Object | Class::Config | Class::Hook | Class::Operation | Class::Plain => self
                .files
                .get(&file.name)
                .is_some_and(|own| own.hash.zip(file.hash).is_none_or(|(one, other)| one == other)),
            _ => true,
        };
        let has_indexes = meant.indexes.iter().all(|(checkout, digest)| found.indexes.get(checkout) == Some(digest));
        self.exists() == wanted.exists()
            && wanted.files.values().all(has_it)
            && (!meant.is_readable || (found.is_readable && found.has_local_refs_of(meant) && has_indexes))
    }
}

fn conflict(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::Conflict, format!("{cause}, and undo would lose that change"))
}
