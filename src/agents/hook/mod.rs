//! Answers an agent's hooks, and runs the shell that they have prepared.

mod attachments;
pub(super) mod context;
pub(crate) mod dispatch;
pub(crate) mod enter;
pub(super) mod evidence;
pub(super) mod forecast;
pub(super) mod private_tmp;
pub(super) mod project_variables;
pub(super) mod session;
mod shell_call;
pub(super) mod unknown_tool;
