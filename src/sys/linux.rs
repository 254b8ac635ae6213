//! Linux calls that make the portable way faster or tidier. Each may be unavailable.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cap_std::fs::Dir;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, StatxAttributes, StatxFlags};
use rustix::io::Errno;

const MOST_EVENTS: usize = 256;

fn open_without_links(path: &Path, flags: OFlags) -> Option<File> {
    let opened = rustix::fs::openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    opened.ok().map(File::from)
}

/// Opens an absolute path in one call, provided that no link lies on it.
pub(crate) fn open_folder_without_links(path: &Path) -> Option<Dir> {
    open_without_links(path, OFlags::PATH | OFlags::DIRECTORY).map(Dir::from_std_file)
}

/// As [`open_folder_without_links`], for a relative path, which the kernel keeps beneath `dir`.
pub(crate) fn open_folder_beneath(dir: &Dir, path: &Path) -> Option<Dir> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let opened =
        rustix::fs::openat2(dir, path, flags, Mode::empty(), ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS);
    opened.ok().map(Dir::from)
}

/// As [`open_folder_without_links`], for a file to read.
pub(crate) fn open_file_without_links(path: &Path) -> Option<File> {
    open_without_links(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)
}

/// Keeps an entry's inode from being reused. The handle can read nothing, and closing it drops no lock.
pub(crate) fn pin(dir: &Dir, name: &OsStr) -> Option<File> {
    rustix::fs::openat(dir, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()).ok().map(File::from)
}

/// A file with no name, which a crash cannot leave behind.
pub(crate) fn create_unnamed(dir: &Dir, mode: u32) -> Option<File> {
    // Naming it later needs procfs on older kernels.
    static PROCFS: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| Path::new("/proc/self/fd").is_dir());
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    PROCFS.then(|| rustix::fs::openat(dir, ".", flags, Mode::from_raw_mode(mode)).ok())?.map(File::from)
}

/// Names a file from [`create_unnamed`], unless the name is taken.
pub(crate) fn give_name(file: &File, dir: &Dir, name: &OsStr) -> io::Result<()> {
    let by_descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(rustix::fs::linkat(CWD, by_descriptor, dir, name, AtFlags::SYMLINK_FOLLOW)?)
}

pub(crate) fn is_mount_point(dir: &Dir, name: &OsStr) -> bool {
    let status = rustix::fs::statx(dir, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
    status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// Hears of entries that come and go in watched folders. The kernel queues an event before the
/// call that caused it returns, so silence means that nothing has changed.
#[derive(Debug)]
pub(crate) struct Watcher(OwnedFd);

impl Watcher {
    pub(crate) fn new() -> Option<Self> {
        inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().map(Self)
    }

    pub(crate) fn watch(&self, folder: &Path) -> Option<i32> {
        let entries = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let own = WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        inotify::add_watch(&self.0, folder, entries | own).ok()
    }

    /// Drains the events. One about a file counts if `matters` says so, and any other always counts.
    /// So does a flood, which could otherwise keep the caller here for as long as it lasts.
    pub(crate) fn heard_change(&self, matters: impl Fn(i32, &OsStr) -> bool) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 2048];
        let mut events = inotify::Reader::new(&self.0, &mut buffer);
        let mut changed = false;
        for _ in 0..MOST_EVENTS {
            match events.next() {
                Ok(event) => {
                    let file = event.file_name().filter(|_| !event.events().contains(ReadFlags::ISDIR));
                    changed |= file.is_none_or(|name| matters(event.wd(), OsStr::from_bytes(name.to_bytes())));
                }
                Err(error) => return changed || error != Errno::AGAIN,
            }
        }
        true
    }
}

/// Syncs everything on the file system that holds `file`. Returns whether that is known to be done.
pub(crate) fn sync_file_system(file: &File) -> bool {
    // FUSE passes on a file's own sync, and not this one.
    const FUSE: u64 = 0x6573_5546;
    rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type as u64 != FUSE) && rustix::fs::syncfs(file).is_ok()
}

/// Sets the disk to work on a file, so that hashing and journalling overlap with the sync to come.
pub(crate) fn start_writeback(file: &File) {
    // Pages under writeback are kept, so the read-back still finds them.
    let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
}

/// Lets a large message cross a pipe in one turn instead of sixteen.
pub(crate) fn widen_standard_pipes() {
    for pipe in [rustix::stdio::stdin(), rustix::stdio::stdout()] {
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_flood_of_events_counts_as_a_change_until_it_is_drained() {
        let (folder, watcher) = (tempfile::tempdir().unwrap(), super::Watcher::new().unwrap());
        watcher.watch(folder.path()).unwrap();
        for number in 0..300 {
            std::fs::write(folder.path().join(number.to_string()), "").unwrap();
        }
        assert_eq!([(); 2].map(|()| watcher.heard_change(|_, _| false)), [true, false]);
    }
}
