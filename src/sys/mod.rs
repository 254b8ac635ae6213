//! What differs between platforms, and the calls that start from a path and not from a handle.

#![allow(clippy::disallowed_methods, reason = "ambient access is taken here")]

pub(crate) mod ambient;
mod clock;
mod git_bash;
mod lock;
#[cfg(target_os = "macos")]
mod macos_acl;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod shortcuts;
mod stamp;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};

pub(crate) use self::clock::*;
pub(crate) use self::git_bash::from_git_bash;
pub(crate) use self::lock::{Lockable, Sharing};
pub(crate) use self::platform::*;
pub(crate) use self::shortcuts::*;
pub(crate) use self::stamp::{FOLDER_STAMP, Stamp, StampedFile, birth_time, stored_stamp};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Folder,
    Link,
    /// A FIFO, socket or device.
    Special,
}

impl Kind {
    fn of(is_file: bool, is_folder: bool, is_link: bool) -> Self {
        match (is_file, is_folder, is_link) {
            (_, _, true) => Self::Link,
            (_, true, _) => Self::Folder,
            (true, ..) => Self::File,
            _ => Self::Special,
        }
    }
}

impl From<std::fs::FileType> for Kind {
    fn from(kind: std::fs::FileType) -> Self {
        Self::of(kind.is_file(), kind.is_dir(), kind.is_symlink())
    }
}

impl From<cap_std::fs::FileType> for Kind {
    fn from(kind: cap_std::fs::FileType) -> Self {
        Self::of(kind.is_file(), kind.is_dir(), kind.is_symlink())
    }
}

/// Names and values.
pub(crate) type Attributes = Vec<(Vec<u8>, Vec<u8>)>;

/// Device and inode: the same for every name of one file.
pub(crate) type Identity = (u64, u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stat {
    pub(crate) kind: Kind,
    pub(crate) identity: Identity,
    pub(crate) link_count: u64,
    pub(crate) len: u64,
    pub(crate) mode: u32,
    pub(crate) owner: (u32, u32),
    /// Nanoseconds since 1970.
    pub(crate) modified: i128,
    /// When the content, the metadata or a name last changed.
    pub(crate) changed: i128,
}

impl Stat {
    pub(crate) fn of_file(file: &File) -> io::Result<Self> {
        Ok(Self::from(&Metadata::from_file(file)?))
    }

    pub(crate) fn of_entry(dir: &Dir, name: &OsStr) -> io::Result<Self> {
        Ok(Self::from(&dir.symlink_metadata(name)?))
    }

    /// Whether this is still the entry that `earlier` described, as far as metadata can tell.
    pub(crate) fn is_still(&self, earlier: &Self) -> bool {
        let content = |stat: &Self| (stat.kind == Kind::File).then_some((stat.identity, stat.len, stat.modified));
        self.kind == earlier.kind && content(self) == content(earlier)
    }

    /// Whether this is the same inode, which has not been reused, linked or changed in any way.
    pub(crate) fn is_untouched_since(&self, earlier: &Self) -> bool {
        (self.identity, self.changed, self.link_count) == (earlier.identity, earlier.changed, earlier.link_count)
    }
}

/// The handle that every walk starts from: `/`, or a drive.
pub(crate) fn open_root(root: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(root, cap_std::ambient_authority())
}

/// Opens one entry for reading, without following a link or waiting on a FIFO.
pub(crate) fn open_entry(dir: &Dir, name: &OsStr) -> io::Result<File> {
    open_plainly(dir, name, OpenOptions::new().read(true))
}

/// As [`open_entry`], for writing.
pub(crate) fn open_entry_to_write(dir: &Dir, name: &OsStr) -> io::Result<File> {
    open_plainly(dir, name, OpenOptions::new().write(true))
}

fn open_plainly(dir: &Dir, name: &OsStr, options: &mut OpenOptions) -> io::Result<File> {
    let options = options.follow(FollowSymlinks::No).nonblock(true);
    Ok(patiently(Wanted::Content, || dir.open_with(name, options))?.into_std())
}

/// What a call needs of a file that another program may have open.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Content,
    Name,
}

/// Replaces a file that has the new name.
pub(crate) fn rename(from: &Dir, old: &OsStr, to: &Dir, new: &OsStr) -> io::Result<()> {
    patiently(Wanted::Name, || from.rename(old, to, new))
}

pub(crate) fn remove(dir: &Dir, name: &OsStr, is_folder: bool) -> io::Result<()> {
    patiently(Wanted::Name, || if is_folder { dir.remove_dir(name) } else { remove_file(dir, name) })
}

/// Reads one of saferoot's own settings files, which the policy does not govern. `None` if absent.
pub(crate) fn read_settings(path: &Path, limit: u64) -> io::Result<Option<String>> {
    // A link that leads nowhere is a fault, and no absence.
    if path.symlink_metadata().is_err_and(|error| is_absent(&error)) {
        return Ok(None);
    }
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    crate::error::within_limit("the file", metadata.len(), limit).map_err(io::Error::other)?;
    io::read_to_string(File::open(path)?.take(limit)).map(Some)
}

/// The inverse of [`path_from_bytes`].
pub(crate) fn path_bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_encoded_bytes().to_vec()
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// The login shell of the account that runs this.
#[cfg(feature = "cli")]
pub(crate) fn account_shell() -> Option<std::path::PathBuf> {
    #[cfg(unix)]
    return Some(nix::unistd::User::from_uid(nix::unistd::Uid::effective()).ok()??.shell);
    #[cfg(not(unix))]
    None
}
