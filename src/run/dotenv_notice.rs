//! Tells a session, once, that a command ran without the values in its dotenv files.

use std::path::{Path, PathBuf};

use super::hint;
use crate::approvals::Outline;
use crate::guard::Guard;

/// In a session's temp folder, once it has been told.
const MARK: &str = ".saferoot-told-of-dotenv";

pub(super) struct DotenvNotice {
    mark: PathBuf,
    is_due: bool,
}

impl DotenvNotice {
    pub(super) fn new(outline: &Outline, temp: &Path) -> Self {
        let mark = temp.join(MARK);
        // A search opens these files and git compares them, and neither needs their values.
        let is_only_git = outline.programs.iter().all(|program| ["git", "cd", "echo"].contains(&program.as_str()));
        Self { is_due: outline.may_write && !is_only_git && mark.symlink_metadata().is_err(), mark }
    }

    pub(super) fn is_due(&self) -> bool {
        self.is_due
    }

    /// `opened` is a dotenv file whose stand-in the command has opened, if there is one.
    pub(super) fn give(&mut self, guard: &Guard, opened: Option<&Path>, tell: &mut dyn FnMut(&str)) {
        if let Some(file) = opened.filter(|_| self.is_due) {
            self.is_due = false;
            let _ = std::fs::File::create_new(&self.mark);
            tell(&hint::dotenv_is_hidden(guard, file));
        }
    }
}
