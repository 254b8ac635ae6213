//! The documented methods that need a journal. [`History`] does their work.

use super::Guard;
use crate::error::Failure;
use crate::history::{Event, FileDiff, History, LogFilter, Turn, Undo, UndoOptions};
use crate::receipt::Receipt;

impl Guard {
    pub(crate) fn history(&self) -> History {
        History::new(self.committer.clone(), self.masks)
    }

    /// Restores content and mode, and removes what was created: all of it, or nothing. It refuses to
    /// overwrite what someone else has changed since. Returns a receipt for each path.
    ///
    /// ```
    /// use saferoot::{Environment, Guard, Undo};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let environment = Environment::new(folder.path()).with_var("HOME", folder.path());
    /// let guard = Guard::builder().environment(environment).journal().build()?;
    /// guard.write("a.txt", "one").into_result()?;
    /// guard.write("a.txt", "two").into_result()?;
    /// assert!(guard.undo(Undo::Last)?[0].is_verified());
    /// assert_eq!(guard.read("a.txt")?, b"one");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such change, or the journal cannot be read.
    pub fn undo(&self, which: Undo) -> Result<Vec<Receipt>, Failure> {
        self.undo_with(which, &UndoOptions::new())
    }

    /// As [`Self::undo`], with options. Call it on [`Self::dry_run`] to see what it would do.
    pub fn undo_with(&self, which: Undo, options: &UndoOptions) -> Result<Vec<Receipt>, Failure> {
        self.history().undo(which, options)
    }

    /// What the changes that [`Self::undo`] would take back did, file by file.
    ///
    /// ```
    /// use saferoot::{Environment, Guard, Undo};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let environment = Environment::new(folder.path()).with_var("HOME", folder.path());
    /// let guard = Guard::builder().environment(environment).journal().build()?;
    /// guard.write("a.txt", "one\n").into_result()?;
    /// assert!(guard.diff(Undo::Last)?[0].patch.ends_with(b"+one\n"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If there is no change with the given id, or the journal cannot be read.
    pub fn diff(&self, which: Undo) -> Result<Vec<FileDiff>, Failure> {
        self.history().diff_among(which, None)
    }

    /// The history, oldest first.
    pub fn log(&self, filter: &LogFilter) -> Result<Vec<Event>, Failure> {
        self.history().log(filter)
    }

    /// Up to `most` turns, newest first: those of the guard's session, or with none named all under the roots.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn status(&self, most: usize) -> Result<Vec<Turn>, Failure> {
        self.history().status(most)
    }

    /// The newest read, change or command that was refused or failed: at or beneath `path`, or else in the guard's session.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn why(&self, path: Option<&std::path::Path>) -> Result<Option<Event>, Failure> {
        self.history().last_mishap(path)
    }

    /// The same guard, keeping no old content. It can delete what is too large for the journal, for good.
    #[must_use]
    pub fn without_undo(&self) -> Self {
        let mut guard = self.clone();
        guard.committer.recorder.waives_undo = true;
        guard
    }
}
