//! The same calls on Windows. Modes shrink to the read-only flag, and there are no owners to keep.

mod acl;
mod folder_lock;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cap_fs_ext::{DirExt, MetadataExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION};

pub(crate) use self::acl::{attributes, set_attributes};
pub(crate) use self::folder_lock::FolderLock;
use super::{Lockable, Stat, Wanted};

/// Virus scanners, indexers and editors hold a file for a moment after it changes.
const PATIENCE: Duration = Duration::from_secs(2);

fn is_one_of(error: &io::Error, codes: &[u32]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&code.cast_unsigned()))
}

/// Tries again while another program has the file open.
pub(super) fn patiently<T>(wanted: Wanted, call: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_millis(1));
    // To replace an open file is "denied", as it is without the right to.
    let is_held = |error: &io::Error| {
        is_one_of(error, &[ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION])
            || (wanted == Wanted::Name && is_one_of(error, &[ERROR_ACCESS_DENIED]))
    };
    loop {
        match call() {
            Err(error) if is_held(&error) && Instant::now() < deadline => std::thread::sleep(pause),
            Err(error) if is_held(&error) => {
                return Err(io::Error::new(error.kind(), format!("{error}; another program may have it open")));
            }
            outcome => return outcome,
        }
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

/// A link to a folder is removed as a folder is.
pub(super) fn remove_file(dir: &Dir, name: &OsStr) -> io::Result<()> {
    dir.remove_file_or_symlink(name)
}

pub(super) fn folder_lock(dir: &Dir) -> io::Result<Lockable> {
    Ok(Lockable::Folder(FolderLock::new(Stat::from(&dir.dir_metadata()?).identity)))
}

/// `Ok(false)` if it cannot be synced. That holds for every folder, so the manual says it and no receipt does.
pub(crate) fn sync(file: &File) -> io::Result<bool> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match file.sync_all() {
        Err(_) if file.metadata()?.is_dir() => Ok(true),
        Err(error) if matches!(error.kind(), Unsupported | InvalidInput | PermissionDenied) => Ok(false),
        other => other.map(|()| true),
    }
}

impl From<&Metadata> for Stat {
    fn from(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or(0, |time| super::nanoseconds(time.into_std()));
        Self {
            kind: metadata.file_type().into(),
            identity: (metadata.dev(), metadata.ino()),
            link_count: metadata.nlink(),
            len: metadata.len(),
            // On a folder the flag only marks it as customised.
            mode: match (metadata.is_dir(), metadata.permissions().readonly()) {
                (true, _) => 0o777,
                (false, true) => 0o444,
                (false, false) => 0o666,
            },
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

pub(crate) fn open_for_sync(dir: &Dir) -> io::Result<File> {
    Ok(dir.try_clone()?.into_std_file())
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
    super::rename(from, old, to, new)
}

pub(crate) fn require_writable(dir: &Dir, name: &OsStr) -> io::Result<()> {
    if dir.is_dir(name) { Ok(()) } else { super::open_entry_to_write(dir, name).map(drop) }
}

pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    let metadata = file.metadata()?;
    let mut permissions = metadata.permissions();
    if metadata.is_dir() || permissions.readonly() == (mode & 0o222 == 0) {
        return Ok(());
    }
    permissions.set_readonly(mode & 0o222 == 0);
    file.set_permissions(permissions)
}

pub(crate) fn means_unsupported(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Unsupported
}

pub(crate) fn set_owner(_file: &File, _owner: (u32, u32)) -> io::Result<()> {
    Ok(())
}

pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

/// Windows has no low limit to raise.
pub(crate) fn allow_many_open_files() {}

pub(crate) fn set_mode_by_name(dir: &Dir, name: &OsStr, mode: u32) -> io::Result<()> {
    let mut permissions = dir.symlink_metadata(name)?.permissions();
    permissions.set_readonly(mode & 0o222 == 0);
    dir.set_permissions(name, permissions)
}
