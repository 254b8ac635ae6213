//! Confined commands.

pub mod confine;
mod git;
mod grants;
mod ordinary_work;
