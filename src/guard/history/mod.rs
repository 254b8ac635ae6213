//! What a guard with a journal can say and do about the past.

mod log;
mod turn;
mod undo;

pub use self::log::LogFilter;
pub use self::turn::TurnReport;
pub use self::undo::Undo;
pub use crate::journal::Event;
