//! Puts the hooks into an agent's settings, takes them out, and checks that they work.

#![allow(clippy::disallowed_methods, reason = "an install changes files that the policy keeps agents from")]

pub(crate) mod doctor;
pub(crate) mod installer;
pub(crate) mod setup;
pub(crate) mod stable_path;
