//! Puts the hooks into an agent's settings, takes them out, and checks that they work.

pub(crate) mod doctor;
pub(crate) mod installer;
pub(crate) mod setup;
pub(crate) mod stable_path;
