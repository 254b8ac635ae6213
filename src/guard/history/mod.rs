//! What a guard with a journal can say and do about the past.

mod diff;
mod log;
mod select;
mod status;
mod turn;
mod undo;

pub use self::diff::FileDiff;
pub use self::log::LogFilter;
pub use self::select::Undo;
pub use self::status::Turn;
pub use self::turn::TurnReport;
pub use self::undo::{Conflicts, UndoOptions};
use super::Guard;
use crate::error::Failure;
pub use crate::journal::Event;
use crate::journal::Journal;

impl Guard {
    /// The journal, once it knows what killed commands did.
    fn history(&self) -> Result<&Journal, Failure> {
        self.settle_killed_commands()?;
        self.journal()
    }
}
