//! The user's settings files: reading them, and changing them without losing a comment.

pub(crate) mod approvals;
pub(crate) mod hermes;
pub(crate) mod user_file;
pub(crate) mod yaml;
