//! Changes that someone else makes: an agent's own tool, or a command. The guard looks before, lets
//! them work, and looks again.

mod call;
mod checkpoint;
mod command;
mod protected;
mod pulse;
mod summary;

pub(crate) use self::checkpoint::Recall;
pub(crate) use self::command::{CommandEnd, Runner, Watch};
