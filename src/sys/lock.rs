//! A lock on a file or folder, which the system lets go of if its holder dies.

use std::fs::{File, TryLockError};
use std::io;

use cap_std::fs::Dir;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    Alone,
    Shared,
}

/// Dropping it unlocks.
#[derive(Debug)]
pub(crate) enum Lockable {
    Handle(File),
    #[cfg(windows)]
    Folder(super::platform::FolderLock),
}

impl From<File> for Lockable {
    fn from(file: File) -> Self {
        Self::Handle(file)
    }
}

impl Lockable {
    pub(crate) fn folder(dir: &Dir) -> io::Result<Self> {
        super::platform::folder_lock(dir)
    }

    pub(crate) fn try_lock(&mut self, sharing: Sharing) -> Result<(), TryLockError> {
        match self {
            Self::Handle(file) if sharing == Sharing::Alone => file.try_lock(),
            Self::Handle(file) => file.try_lock_shared(),
            #[cfg(windows)]
            Self::Folder(folder) => folder.try_lock(),
        }
    }
}

// A child process that is starting up may share the handle, and closing ours would not release it.
impl Drop for Lockable {
    fn drop(&mut self) {
        match self {
            Self::Handle(file) => drop(file.unlock()),
            #[cfg(windows)]
            Self::Folder(_) => {}
        }
    }
}
