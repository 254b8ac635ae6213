//! Where Linux's shortcuts do not exist, each reports itself unavailable and callers go the long way.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::Path;

use cap_std::fs::Dir;

pub(crate) fn open_folder_without_links(_path: &Path) -> Option<Dir> {
    None
}

pub(crate) fn open_folder_beneath(_dir: &Dir, _path: &Path) -> Option<Dir> {
    None
}

pub(crate) fn open_file_without_links(_path: &Path) -> Option<File> {
    None
}

pub(crate) fn pin(_dir: &Dir, _name: &OsStr) -> Option<File> {
    None
}

pub(crate) fn create_unnamed(_dir: &Dir, _mode: u32) -> Option<File> {
    None
}

pub(crate) fn give_name(_file: &File, _dir: &Dir, _name: &OsStr) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Only Linux mounts single files, or a folder of the same file system.
pub(crate) fn is_mount_point(dir: &Dir, name: &OsStr) -> bool {
    let (Ok(entry), Ok(folder)) = (super::Stat::of_entry(dir, name), dir.dir_metadata()) else { return false };
    entry.kind == super::Kind::Folder && entry.identity.0 != super::Stat::from(&folder).identity.0
}

#[derive(Debug)]
pub(crate) enum Watcher {}

impl Watcher {
    pub(crate) fn new() -> Option<Self> {
        None
    }

    pub(crate) fn watch(&self, _folder: &Path) -> Option<i32> {
        match *self {}
    }

    pub(crate) fn heard_change(&self, _matters: impl Fn(i32, &OsStr) -> bool) -> bool {
        match *self {}
    }
}

pub(crate) fn sync_file_system(_file: &File) -> bool {
    false
}

pub(crate) fn start_writeback(_file: &File) {}

pub(crate) fn widen_standard_pipes() {}
