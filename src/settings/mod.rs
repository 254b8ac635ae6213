//! The user's settings files: reading them, and changing them without losing a comment.

pub(crate) mod added_roots;
pub(crate) mod approvals;
mod doubts;
pub(crate) mod hermes;
pub(crate) mod trust;
pub(crate) mod user_file;
mod variables;
pub(crate) mod yaml;
