//! Confined commands.

pub mod confine;
mod credentials;
mod git;
mod grants;
mod ordinary_work;
