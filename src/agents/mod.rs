//! Puts the guard in front of an agent's own tools.
//!
//! [`hook`] answers an agent's calls, and [`install`] sets that up. What differs between agents is in [`known`]:
//! a static `Spec` each, and the [`Agent`] trait for its quirks. The loose files are the terms that all three share.

mod activity;
mod agent;
pub(crate) mod hook;
mod hook_line;
pub(crate) mod hook_settings;
pub(crate) mod install;
pub(crate) mod known;
mod launch;
mod options;
mod own_sandbox;
mod payload;
mod probe;
mod protocol;
pub(crate) mod report;
mod shell;
mod spec;

pub(crate) use self::agent::Agent;
pub(crate) use self::options::{Options, Setup};
