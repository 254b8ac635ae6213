//! Tells whether a file that was read once needs reading again.

use std::path::{Path, PathBuf};

use crate::sys::{self, Identity};

/// A file, and how it looked just before it was read.
#[derive(Debug, Clone)]
pub(crate) struct Stamp {
    path: PathBuf,
    look: Option<(Identity, u64, i128)>,
    /// It had changed so recently that an equal look proves nothing.
    is_unsettled: bool,
}

fn look_at(path: &Path) -> Option<(Identity, u64, i128)> {
    let stat = sys::ambient_lstat(path).ok()?;
    let stat =
        if stat.kind == sys::Kind::Link { sys::ambient_lstat(&dunce::canonicalize(path).ok()?).ok()? } else { stat };
    Some((stat.identity, stat.len, stat.changed))
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Self {
        let look = look_at(path);
        let is_unsettled = look.is_some_and(|(_, _, changed)| sys::is_recent(changed, sys::now()));
        Self { path: path.to_owned(), look, is_unsettled }
    }

    pub(crate) fn is_current(&self) -> bool {
        !self.is_unsettled && self.look == look_at(&self.path)
    }
}
