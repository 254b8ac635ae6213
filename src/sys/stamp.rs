//! Tells whether a file or folder has changed, without reading it again.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::sys::{self, Kind, Stat};

/// An inode, and when it last changed in any way. No program can set that time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub(crate) inode: u64,
    pub(crate) changed: i64,
    /// It had changed so recently that an equal time proves nothing.
    pub(crate) is_unsettled: bool,
}

impl Stamp {
    /// `now` is a time from before `stat` was taken.
    pub(crate) fn of(stat: &Stat, now: i128) -> Self {
        let is_unsettled = sys::is_recent(stat.changed, now) || stat.changed > now;
        Self { inode: stat.identity.1, changed: stat.changed as i64, is_unsettled }
    }

    /// Whether nothing shows a change.
    pub(crate) fn matches(&self, now: &Stat) -> bool {
        (self.inode, self.changed) == (now.identity.1, now.changed as i64)
    }

    /// Whether there has certainly been none.
    pub(crate) fn vouches_for(&self, now: &Stat) -> bool {
        !self.is_unsettled && self.matches(now)
    }
}

/// A file, and its stamp from just before it was read. A link stands for what it leads to.
#[derive(Debug, Clone)]
pub(crate) struct StampedFile {
    path: PathBuf,
    /// `None` if there was no such file.
    stamp: Option<Stamp>,
}

fn stat_through_links(path: &Path) -> Option<Stat> {
    let stat = sys::ambient_lstat(path).ok()?;
    if stat.kind == Kind::Link { sys::ambient_lstat(&dunce::canonicalize(path).ok()?).ok() } else { Some(stat) }
}

impl StampedFile {
    pub(crate) fn of(path: &Path) -> Self {
        let now = sys::now();
        Self { path: path.to_owned(), stamp: stat_through_links(path).map(|stat| Stamp::of(&stat, now)) }
    }

    pub(crate) fn is_current(&self) -> bool {
        match (self.stamp, stat_through_links(&self.path)) {
            (Some(stamp), Some(now)) => stamp.vouches_for(&now),
            (then, now) => then.is_none() && now.is_none(),
        }
    }
}

/// When an entry was made, which a rename does not change. `None` if the disk does not say.
pub(crate) fn birth_time(path: &Path) -> Option<std::time::SystemTime> {
    path.symlink_metadata().and_then(|metadata| metadata.created()).ok()
}

/// How the journal records a path beside an attempt that did not land. Part of the stored format.
pub(crate) fn stored_stamp(path: &Path) -> String {
    match sys::ambient_lstat(path) {
        Ok(stat) if stat.kind == Kind::Folder => FOLDER_STAMP.to_owned(),
        Ok(stat) => format!("{} {} {}", stat.identity.1, stat.len, stat.modified),
        Err(_) => "absent".to_owned(),
    }
}

pub(crate) const FOLDER_STAMP: &str = "folder";
