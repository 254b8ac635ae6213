//! What confinement needs to know of git: its settings, its links, and the files that it tracks.

pub(super) mod config;
mod keys;
pub(super) mod links;
pub(super) mod program;
pub(super) mod removal;
mod scratch;
pub(super) mod stale;
pub(super) mod tracked;

pub(super) use self::program::Git;
pub(super) use self::scratch::Scratch;
