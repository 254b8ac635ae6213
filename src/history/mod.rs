//! What a guard with a journal can say and do about the past, and how it records changes that others make: an
//! agent's own tool, or a command.

mod agent_tool;
mod appraisal;
mod command;
mod diff;
mod git;
mod log;
mod past_secrets;
#[cfg(feature = "tools")]
pub(crate) mod report;
mod running;
mod select;
mod snapshot;
mod status;
mod summary;
mod turn;
mod undo;

use std::sync::Arc;

pub(crate) use self::appraisal::Basis;
pub(crate) use self::command::{CommandEnd, Coverage, Runner, Watch};
pub use self::diff::FileDiff;
pub use self::log::LogFilter;
pub use self::select::Undo;
pub use self::status::Turn;

pub use self::undo::{Conflicts, UndoOptions};
use crate::commit::Committer;
use crate::error::Failure;
pub use crate::journal::Event;
use crate::journal::{Journal, NewEvent};
use crate::project::Project;

/// One session's view of the journal.
pub(crate) struct History {
    project: Arc<Project>,
    committer: Committer,
    /// Content is masked on its way to the caller.
    masks: bool,
}

impl History {
    pub(crate) fn new(committer: Committer, masks: bool) -> Self {
        Self { project: Arc::clone(&committer.project), committer, masks }
    }

    /// Records an event that stands whether or not that can be done.
    pub(crate) fn record(&self, event: NewEvent) {
        self.committer.recorder.event(event);
    }

    /// What is wrong with the store, if anything.
    pub(crate) fn damage(&self) -> Result<Option<String>, Failure> {
        self.journal()?.damage()
    }

    fn session(&self) -> Option<&str> {
        self.committer.recorder.session.as_deref()
    }

    fn journal(&self) -> Result<&Journal, Failure> {
        self.committer.recorder.journal()
    }

    /// The journal, once it knows what killed commands did.
    fn settled_journal(&self) -> Result<&Journal, Failure> {
        self.settle_killed_commands()?;
        self.journal()
    }
}
