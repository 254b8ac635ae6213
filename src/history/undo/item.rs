//! One path of a change that is to be taken back.

use crate::journal::RecordedStep;
use crate::resolve::Target;

/// What one path needs.
pub(super) enum Need {
    /// It is as it was before the change.
    Nothing,
    /// The change made this folder, and others have put files in it since.
    LeaveFolder,
    Remove,
    /// Its old mode.
    Mode,
    /// Its old content, link text or folder.
    Replace,
    /// A move to this, its old name.
    MoveTo(Box<Target>),
}

pub(super) struct Item<'s> {
    pub(super) step: &'s RecordedStep,
    pub(super) target: Target,
    pub(super) need: Need,
}
