//! Changes that someone else makes: an agent's own tool, or a command. The guard looks before, lets
//! them work, and looks again.

mod call;
mod protected;

pub(crate) use self::protected::ProtectedNames;
