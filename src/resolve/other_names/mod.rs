//! Protects a secret under its other names.
//!
//! Rules speak of names, but content can have several. If `~/.aws` is a link to `~/dotfiles/aws`, a
//! request for the second passes no protected name. Nor does one for a hard link to a key, or for a
//! bind mount of its folder. No system call lists a file's other names, so the search goes the other
//! way: from the protected places outward.
//!
//! - `scan` visits the protected places that exist. It records where their links lead, and the
//!   identity (device and inode) of what they hold.
//! - `cache` keeps scans for as long as they are provably current.
//! - `verdict` respells a request by those links, compares its identity, and asks the policy about
//!   every name that results.
//!
//! # Why this is safe
//!
//! - Another name can only add a denial. The request's own names are judged whatever a scan says.
//! - Scans read names and metadata, never content, and give no handle to act on. That is why they
//!   may use `std::fs` on paths that nobody has judged.
//! - A folder that cannot be read might hide a link, so the request is refused. The exception is a
//!   folder that is absent or closed to this user, whose links the agent could not use either.
//! - A folder is stamped before it is read, and a stamp too recent to prove anything is not trusted.
//!   So a change during or after a scan causes another.
//!
//! # What is not found
//!
//! The search is bounded, and `docs/policy.md` gives the bounds. Chiefly, a name that matches
//! anywhere, such as `.env`, is sought only on the request's own path and at the top of each root.

mod cache;
mod scan;
mod verdict;

pub(super) use self::cache::{KnownNames, OtherNames};
pub(super) use self::scan::Alias;
pub(super) use self::scan::Scan;
pub(super) use self::verdict::{Depth, spellings};
