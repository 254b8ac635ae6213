//! Puts the guard in front of an agent's own tools: hooks, plugins, the confined shell, install and doctor.
//!
//! What differs between agents is behind the [`Agent`] trait, one file or folder each, in [`known`].

mod agent;
pub(crate) mod dispatch;
pub(crate) mod doctor;
pub(crate) mod enter;
mod forecast;
mod hook;
mod hook_settings;
pub(crate) mod install;
pub(crate) mod known;
pub(crate) mod lasting;
mod options;
mod payload;
mod private_tmp;
mod project_variables;
mod protocol;
pub(crate) mod report;
mod session;
pub(crate) mod setup;
mod shell;

pub(crate) use self::agent::Agent;
pub(crate) use self::options::{Options, Setup};
