//! The same calls on Windows. Modes shrink to the read-only flag, and owners and ACLs are inherited
//! from the folder.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use cap_fs_ext::MetadataExt;
use cap_std::fs::{Dir, Metadata, OpenOptions};

use super::{Attributes, Stat};

impl From<&Metadata> for Stat {
    fn from(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or(0, |time| super::nanoseconds(time.into_std()));
        Self {
            kind: metadata.file_type().into(),
            identity: (metadata.dev(), metadata.ino()),
            link_count: metadata.nlink(),
            len: metadata.len(),
            mode: if metadata.permissions().readonly() { 0o444 } else { 0o666 },
            owner: (0, 0),
            modified,
            changed: modified,
        }
    }
}

/// An identity needs an open handle here, so the entry is reached through its folder.
pub(crate) fn ambient_lstat(path: &Path) -> io::Result<Stat> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => Stat::of_entry(&super::open_root(folder)?, name),
        _ => Ok(Stat::from(&super::open_root(path)?.dir_metadata()?)),
    }
}

pub(crate) fn listed_inode(entry: &std::fs::DirEntry) -> u64 {
    ambient_lstat(&entry.path()).map_or(0, |stat| stat.identity.1)
}

pub(crate) fn path_from_bytes(bytes: &[u8]) -> Cow<'_, Path> {
    Cow::Owned(String::from_utf8_lossy(bytes).into_owned().into())
}

pub(crate) fn account_home(name: Option<&str>) -> Option<PathBuf> {
    std::env::home_dir().filter(|_| name.is_none())
}

/// Windows can neither lock nor sync a folder. Receipts say so.
pub(crate) fn open_for_sync(_dir: &Dir) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn create_new(dir: &Dir, name: &OsStr, _mode: u32) -> io::Result<File> {
    Ok(dir.open_with(name, OpenOptions::new().read(true).write(true).create_new(true))?.into_std())
}

pub(crate) fn create_link(dir: &Dir, name: &OsStr, target: &Path) -> io::Result<()> {
    dir.symlink_file(target, name)
}

pub(crate) fn rename_new(from: &Dir, old: &OsStr, to: &Dir, new: &OsStr) -> io::Result<()> {
    if to.symlink_metadata(new).is_ok() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    from.rename(old, to, new)
}

pub(crate) fn require_writable(dir: &Dir, name: &OsStr) -> io::Result<()> {
    if dir.is_dir(name) { Ok(()) } else { super::open_entry_to_write(dir, name).map(drop) }
}

pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    let mut permissions = file.metadata()?.permissions();
    permissions.set_readonly(mode & 0o222 == 0);
    file.set_permissions(permissions)
}

pub(crate) fn means_unsupported(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Unsupported
}

pub(crate) fn set_owner(_file: &File, _owner: (u32, u32)) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn attributes(_file: &File) -> io::Result<Attributes> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn set_attributes(_file: &File, _wanted: &Attributes) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(feature = "journal")]
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

#[cfg(feature = "journal")]
pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

/// Windows has no low limit to raise.
#[cfg(feature = "cli")]
pub(crate) fn allow_many_open_files() {}

pub(crate) fn set_mode_by_name(dir: &Dir, name: &OsStr, mode: u32) -> io::Result<()> {
    let mut permissions = dir.symlink_metadata(name)?.permissions();
    permissions.set_readonly(mode & 0o222 == 0);
    dir.set_permissions(name, permissions)
}
