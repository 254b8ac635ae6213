//! The one life of a shell command: approve, take a snapshot, start, and report.
//!
//! | Step | Under `run` | In an agent |
//! |---|---|---|
//! | [`approve`], then `Cleared::begin` | [`run`] | The hook before the tool, or Hermes' plugin |
//! | [`start`] | [`run`] | `enter`, if the agent's shell is confined |
//! | Report | [`run`] | The hook after the tool, by `History::end_call` |

mod approval;
mod run;
mod start;

pub(crate) use self::approval::{Asker, Clearance, Prompt, approve};
pub(crate) use self::run::{Ending, run};
pub(crate) use self::start::{StartFailure, sandbox, start};
