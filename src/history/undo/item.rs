//! One path of a change that is to be taken back.

use crate::journal::RecordedStep;
use crate::resolve::Target;

/// What one path needs.
pub(super) enum Need {
    /// It is as it was before the change.
    Nothing,
    /// It stays as it is now, for this reason.
    Leave(&'static str),
    Remove,
    /// Its old mode.
    Mode,
    /// Its old content, link text or folder.
    Replace,
    /// This content: what it holds now, less the change.
    Merge(Vec<u8>),
    /// Its old pages, written through SQLite.
    RestoreDatabase,
    /// A move to this, its old name.
    MoveTo(Box<Target>),
}

pub(super) struct Item<'s> {
    pub(super) step: &'s RecordedStep,
    pub(super) target: Target,
    pub(super) need: Need,
}

impl Item<'_> {
    /// The old mode if the change set another, and else the one that the file has now.
    pub(super) fn merged_mode(&self) -> Option<u32> {
        let [before, after] =
            [&self.step.before, &self.step.after].map(|state| state.as_file().and_then(|file| file.mode));
        if after.is_some() && before != after { before } else { self.target.stat().map(|stat| stat.mode) }
    }
}
