//! What confinement needs to know of git: its settings, its links, and the files that it tracks.

pub(super) mod config;

pub(super) mod links;
pub(super) mod removal;
mod scratch;
pub(super) mod stale;
pub(super) mod tracked;

pub(super) use self::scratch::Scratch;

/// The most that is read of one of git's small files, or of a settings file.
pub(super) const MAX_TEXT_BYTES: u64 = 1 << 20;
