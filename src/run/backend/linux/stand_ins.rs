//! Makes the stand-ins of a layout, on a file system that only the command's namespace has.

use std::fs::File;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::fs::{Mode, OFlags};

use crate::run::stand_in::StandIn;

pub(super) fn make(folder: &File, name: &str, stand_in: &StandIn) -> io::Result<()> {
    let create = |mode: u32| -> io::Result<File> {
        let file = rustix::fs::openat(folder, name, OFlags::CREATE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
        // Not at creation, where the umask would take a share.
        rustix::fs::fchmod(&file, Mode::from_raw_mode(mode))?;
        Ok(file.into())
    };
    match stand_in {
        StandIn::Folder => Ok(rustix::fs::mkdirat(folder, name, Mode::empty())?),
        StandIn::Closed => create(0).map(drop),
        StandIn::Link(target) => Ok(rustix::fs::symlinkat(target, folder, name)?),
        StandIn::Text { content, mode } => {
            let mut file = create(*mode)?;
            file.write_all(content)?;
            // Git does not trust its index for a file that is as new as the index.
            file.set_modified(SystemTime::now() - Duration::from_secs(2))
        }
    }
}

/// Hears a command open one of some stand-ins.
pub(super) struct Listener {
    events: OwnedFd,
    files: Vec<PathBuf>,
    first: OnceLock<i32>,
}

impl Listener {
    pub(super) fn new(files: &[PathBuf]) -> Option<Arc<Self>> {
        files.first()?;
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Arc::new(Self { events, files: files.to_vec(), first: OnceLock::new() }))
    }

    /// For the child, to which the names lead to the stand-ins. The kernel numbers the watches from 1.
    pub(super) fn listen(&self) {
        let flags = WatchFlags::OPEN | WatchFlags::ONESHOT;
        let _ = self.files.iter().try_for_each(|file| inotify::add_watch(&self.events, file, flags).map(drop));
    }

    pub(super) fn first_opened(&self) -> Option<&Path> {
        let mut buffer = [MaybeUninit::uninit(); 1024];
        let mut events = inotify::Reader::new(&self.events, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(inotify::ReadFlags::OPEN) {
                self.first.get_or_init(|| event.wd());
            }
        }
        self.files.get(usize::try_from(self.first.get()? - 1).ok()?).map(PathBuf::as_path)
    }
}
