//! Which files a snapshot may copy.

use std::path::Path;

use crate::project::Writes;

pub(super) struct Room<'a> {
    /// Zero when nothing can be stored, so that all that is new is only watched.
    pub(super) budget: u64,
    /// What a command that is about to start names for writing.
    pub(super) endangered: Option<&'a Writes>,
}

impl Room<'_> {
    /// `used` is what the tree's copy takes so far.
    pub(super) fn admits(&self, path: &Path, len: u64, used: u64) -> bool {
        let budget = self.budget;
        if budget == 0 {
            return false;
        }
        if len <= budget && self.endangered.is_some_and(|writes| writes.named.iter().any(|named| named == path)) {
            return true;
        }
        // No one file may take the room of all the others, and the last eighth is for small files yet to come.
        let room = if len > budget / 64 { budget - budget / 8 } else { budget };
        len <= budget / 2 && used + len <= room
    }
}
