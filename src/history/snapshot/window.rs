//! Whether a command can have made a change, to judge by when that was.

/// All in nanoseconds.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) last_snapshot: i64,
    pub(super) start: i64,
    pub(super) end: i64,
}

impl Window {
    /// `changed` is the change time of an entry that differs from the last snapshot. If it is older than that, the entry
    /// came with a renamed folder, which leaves no time on what it holds.
    pub(super) fn admits(self, changed: i64) -> bool {
        changed < self.last_snapshot || (self.start..=self.end).contains(&changed)
    }
}
