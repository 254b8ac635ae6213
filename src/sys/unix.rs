//! Calls that every Unix has.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::os::unix::fs::{DirEntryExt, PermissionsExt};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Metadata, MetadataExt};
use nix::unistd::{Uid, User};
use rustix::fs::{Access, AtFlags, Mode, OFlags, RenameFlags, XattrFlags};
use rustix::io::Errno;

use super::{Attributes, Lockable, Stat, Wanted};

impl From<&Metadata> for Stat {
    fn from(metadata: &Metadata) -> Self {
        let time = |seconds: i64, nanos: i64| i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
        Self {
            kind: metadata.file_type().into(),
            identity: (metadata.dev(), metadata.ino()),
            link_count: metadata.nlink(),
            len: metadata.len(),
            mode: metadata.mode() & 0o7777,
            owner: (metadata.uid(), metadata.gid()),
            modified: time(metadata.mtime(), metadata.mtime_nsec()),
            changed: time(metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// Looks at a path without opening it or following its last name.
pub(crate) fn ambient_lstat(path: &Path) -> io::Result<Stat> {
    Ok(Stat::from(&Metadata::from_just_metadata(std::fs::symlink_metadata(path)?)))
}

/// The inode that a listing reports, which saves a call for each entry.
pub(crate) fn listed_inode(entry: &std::fs::DirEntry) -> u64 {
    entry.ino()
}

pub(crate) fn path_from_bytes(bytes: &[u8]) -> Cow<'_, Path> {
    Cow::Borrowed(Path::new(OsStr::from_bytes(bytes)))
}

/// An account's home, by default this process's own.
pub(crate) fn account_home(name: Option<&str>) -> Option<PathBuf> {
    let user = name.map_or_else(|| User::from_uid(Uid::effective()), User::from_name);
    Some(user.ok()??.dir)
}

/// A handle that can be locked and synced, which a directory's own handle cannot.
pub(crate) fn open_for_sync(dir: &Dir) -> io::Result<File> {
    Ok(rustix::fs::openat(dir, ".", OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?.into())
}

pub(super) fn folder_lock(dir: &Dir) -> io::Result<Lockable> {
    Ok(open_for_sync(dir)?.into())
}

/// Syncs a file or folder. `Ok(false)` if its file system has no such thing.
pub(crate) fn sync(file: &File) -> io::Result<bool> {
    let cannot = [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY];
    match file.sync_all() {
        Err(error) if Errno::from_io_error(&error).is_some_and(|code| cannot.contains(&code)) => {
            // macOS was asked to flush the drive itself. A share cannot, but may take the data to its server.
            #[cfg(target_os = "macos")]
            let _ = rustix::fs::fsync(file);
            Ok(false)
        }
        other => other.map(|()| true),
    }
}

/// An open file stands in nobody's way here.
pub(super) fn patiently<T>(_wanted: Wanted, call: impl Fn() -> io::Result<T>) -> io::Result<T> {
    call()
}

pub(super) fn remove_file(dir: &Dir, name: &OsStr) -> io::Result<()> {
    dir.remove_file(name)
}

pub(crate) fn create_new(dir: &Dir, name: &OsStr, mode: u32) -> io::Result<File> {
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(dir, name, flags, Mode::from_raw_mode(mode as _))?.into())
}

pub(crate) fn create_link(dir: &Dir, name: &OsStr, target: &Path) -> io::Result<()> {
    dir.symlink_contents(target, name)
}

/// Renames unless the new name is taken.
pub(crate) fn rename_new(from: &Dir, old: &OsStr, to: &Dir, new: &OsStr) -> io::Result<()> {
    match rustix::fs::renameat_with(from, old, to, new, RenameFlags::NOREPLACE) {
        // NFS and most FUSE file systems lack the flag. The folder's lock covers the gap.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match to.symlink_metadata(new) {
            Err(error) if super::is_absent(&error) => from.rename(old, to, new),
            Err(error) => Err(error),
            Ok(_) => Err(Errno::EXIST.into()),
        },
        other => Ok(other?),
    }
}

/// Fails as opening the entry for writing would.
pub(crate) fn require_writable(dir: &Dir, name: &OsStr) -> io::Result<()> {
    match rustix::fs::accessat(dir, name, Access::WRITE_OK, AtFlags::empty()) {
        // A running program can be replaced, though not written.
        Err(Errno::TXTBSY) => Ok(()),
        other => Ok(other?),
    }
}

pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(std::fs::Permissions::from_mode(mode))
}

/// FAT and its like answer a change of mode with EPERM.
pub(crate) fn means_unsupported(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::PERM | Errno::NOTSUP | Errno::NOSYS))
}

pub(crate) fn set_owner(file: &File, (user, group): (u32, u32)) -> io::Result<()> {
    std::os::unix::fs::fchown(file, Some(user), Some(group)).inspect_err(|_| {
        // Someone who cannot give a file away may still be in its group.
        let _ = std::os::unix::fs::fchown(file, None, Some(group));
    })
}

/// A file's extended attributes. ACLs are among them.
pub(crate) fn attributes(file: &File) -> io::Result<Attributes> {
    // Capabilities belong to the old content, as the set-id bits do.
    let names = attribute_names(file)?.into_iter().filter(|name| name != b"security.capability");
    let all = names.map(|name| Ok((name.clone(), sized(|buffer| rustix::fs::fgetxattr(file, &name[..], buffer))?)));
    #[cfg(target_os = "macos")]
    let all = all.chain(super::macos_acl::get(file)?.map(|text| Ok((super::macos_acl::NAME.to_vec(), text))));
    all.collect()
}

/// Sets as many as it can, and drops an ACL that the file only inherited.
pub(crate) fn set_attributes(file: &File, wanted: &Attributes) -> io::Result<()> {
    let mut outcome = Ok(());
    if attribute_names(file)?.iter().any(|name| name == ACL) && !wanted.iter().any(|(name, _)| name == ACL) {
        outcome = rustix::fs::fremovexattr(file, ACL);
    }
    for (name, value) in wanted {
        #[cfg(target_os = "macos")]
        if name == super::macos_acl::NAME {
            super::macos_acl::set(file, value)?;
            continue;
        }
        outcome = outcome.and(rustix::fs::fsetxattr(file, &name[..], value, XattrFlags::empty()));
    }
    Ok(outcome?)
}

const ACL: &[u8] = b"system.posix_acl_access";

fn attribute_names(file: &File) -> io::Result<Vec<Vec<u8>>> {
    match sized(|buffer| rustix::fs::flistxattr(file, buffer)) {
        Err(Errno::NOTSUP | Errno::NOSYS) => Ok(Vec::new()),
        list => Ok(list?.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(Vec::from).collect()),
    }
}

/// Tries a small buffer, then the most that Linux allows an attribute or a list of them.
fn sized(call: impl Fn(&mut [u8]) -> rustix::io::Result<usize>) -> rustix::io::Result<Vec<u8>> {
    let fill = |capacity: usize| {
        let mut buffer = vec![0; capacity];
        let length = call(&mut buffer)?;
        buffer.truncate(length);
        Ok(buffer)
    };
    fill(1 << 10).or_else(|error| if error == Errno::RANGE { fill(64 << 10) } else { Err(error) })
}

/// Makes a folder of saferoot's own, and its parents, for the owner alone.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes a file of saferoot's own, for the owner alone.
pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

/// A large patch holds a descriptor for each folder and staged file.
pub(crate) fn allow_many_open_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

/// For an entry that cannot be opened because of the very mode that is to change.
pub(crate) fn set_mode_by_name(dir: &Dir, name: &OsStr, mode: u32) -> io::Result<()> {
    dir.set_permissions(name, cap_std::fs::Permissions::from_std(std::fs::Permissions::from_mode(mode)))
}
