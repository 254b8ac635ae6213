//! A file's access list, which is the one attribute that a write carries over on Windows.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED, INVALID_HANDLE_VALUE};
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, GetKernelObjectSecurity, SetKernelObjectSecurity};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, ReOpenFile, WRITE_DAC,
};

use crate::sys::Attributes;

const NAME: &[u8] = b"windows.dacl";
/// A descriptor's header, and the largest list that there can be.
const MOST_BYTES: u32 = 20 + (64 << 10);

pub(crate) fn attributes(file: &File) -> io::Result<Attributes> {
    let (mut descriptor, mut needed) = (Vec::<u8>::new(), 0);
    // The first call asks for the size.
    for _ in 0..2 {
        descriptor.resize(needed.min(MOST_BYTES) as usize, 0);
        let (handle, buffer, length) = (file.as_raw_handle(), descriptor.as_mut_ptr().cast(), descriptor.len() as u32);
        // SAFETY: the handle is open, and the buffer has the length that is given.
        if unsafe { GetKernelObjectSecurity(handle, DACL_SECURITY_INFORMATION, buffer, length, &mut needed) } != 0 {
            return Ok(vec![(NAME.to_vec(), descriptor)]);
        }
    }
    let error = io::Error::last_os_error();
    // FAT has no access lists.
    if super::is_one_of(&error, &[ERROR_NOT_SUPPORTED, ERROR_INVALID_FUNCTION]) { Ok(Vec::new()) } else { Err(error) }
}

pub(crate) fn set_attributes(file: &File, wanted: &Attributes) -> io::Result<()> {
    // Most files have just the list that their folder hands down, and so has the new one.
    let Some((_, descriptor)) = wanted.iter().find(|(name, _)| name == NAME) else { return Ok(()) };
    if attributes(file)? == *wanted {
        return Ok(());
    }
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the handle is open.
    let reopened = unsafe { ReOpenFile(file.as_raw_handle(), WRITE_DAC, sharing, FILE_FLAG_BACKUP_SEMANTICS) };
    if reopened == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the handle is new and valid, and nothing else owns it.
    let reopened = unsafe { OwnedHandle::from_raw_handle(reopened) };
    // It may come from the journal, so no offset or length in it may lead out of the buffer unchecked.
    let mut padded = descriptor.clone();
    padded.resize(2 * MOST_BYTES as usize, 0);
    if u32::from_le_bytes([padded[16], padded[17], padded[18], padded[19]]) > MOST_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    // SAFETY: the handle is open, and the list lies inside the buffer.
    match unsafe {
        SetKernelObjectSecurity(reopened.as_raw_handle(), DACL_SECURITY_INFORMATION, padded.as_mut_ptr().cast())
    } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
