//! Windows cannot lock a folder, and a lock file would litter it. So the lock is a pipe that is named after the
//! folder's identity: only one process can make it, and it goes when that process does.

use std::fs::TryLockError;
use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_PIPE_BUSY, INVALID_HANDLE_VALUE};
use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_ACCESS_INBOUND};
use windows_sys::Win32::System::Pipes::{CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS};

use crate::sys::Identity;

#[derive(Debug)]
pub(crate) struct FolderLock {
    identity: Identity,
    pipe: Option<OwnedHandle>,
}

impl FolderLock {
    pub(super) fn new(identity: Identity) -> Self {
        Self { identity, pipe: None }
    }

    pub(in crate::sys) fn try_lock(&mut self) -> Result<(), TryLockError> {
        if self.pipe.is_some() {
            return Ok(());
        }
        let (volume, folder) = self.identity;
        let name: Vec<u16> = format!("\\\\.\\pipe\\saferoot-lock-{volume:x}-{folder:x}\0").encode_utf16().collect();
        let mode = PIPE_ACCESS_INBOUND | FILE_FLAG_FIRST_PIPE_INSTANCE;
        // SAFETY: the name ends in a NUL and outlives the call, and the security attributes may be null.
        let pipe =
            unsafe { CreateNamedPipeW(name.as_ptr(), mode, PIPE_REJECT_REMOTE_CLIENTS, 1, 0, 0, 0, std::ptr::null()) };
        if pipe == INVALID_HANDLE_VALUE {
            let error = io::Error::last_os_error();
            let is_taken = super::is_one_of(&error, &[ERROR_ACCESS_DENIED, ERROR_PIPE_BUSY]);
            return Err(if is_taken { TryLockError::WouldBlock } else { TryLockError::Error(error) });
        }
        // SAFETY: the handle is new and valid, and nothing else owns it.
        self.pipe = Some(unsafe { OwnedHandle::from_raw_handle(pipe) });
        Ok(())
    }
}
