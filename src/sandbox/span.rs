//! The time in which a command ran. What changed outside it is someone else's work.

use std::path::Path;
use std::time::SystemTime;

use crate::sys;

#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub(super) start: SystemTime,
    pub(super) end: SystemTime,
}

impl Span {
    pub(super) fn saw_birth_of(self, path: &Path) -> bool {
        sys::birth_time(path).is_some_and(|born| (self.start..=self.end).contains(&born))
    }

    pub(super) fn saw_change_of(self, path: &Path) -> bool {
        sys::ambient_lstat(path).is_ok_and(|stat| (self.start..=self.end).contains(&sys::time_of(stat.changed)))
    }
}
