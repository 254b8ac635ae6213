//! Puts the guard in front of an agent's own tools: hooks, the Hermes plugin, install and doctor.
//!
//! What differs between agents is behind the [`Agent`] trait, one file each, in [`known`].

mod agent;
pub(crate) mod dispatch;
pub(crate) mod doctor;
mod hook_settings;
pub(crate) mod install;
pub(crate) mod known;
pub(crate) mod lasting;
mod payload;
mod protocol;
pub(crate) mod report;

pub(crate) use self::agent::{Agent, Setup};
