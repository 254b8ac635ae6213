//! macOS keeps a file's ACL apart from its extended attributes. As text, it can travel among them.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use rustix::io::Errno;

pub(super) const NAME: &[u8] = b"saferoot.macos-acl";
const ACL_TYPE_EXTENDED: c_int = 0x100;

unsafe extern "C" {
    safe fn acl_get_fd_np(file: c_int, kind: c_int) -> *mut c_void;
    fn acl_set_fd_np(file: c_int, acl: *mut c_void, kind: c_int) -> c_int;
    fn acl_to_text(acl: *mut c_void, length: *mut isize) -> *mut c_char;
    fn acl_from_text(text: *const c_char) -> *mut c_void;
    fn acl_free(object: *mut c_void) -> c_int;
}

/// What one of those functions has allocated.
struct Allocated(*mut c_void);

impl Allocated {
    fn new(object: *mut c_void) -> io::Result<Self> {
        if object.is_null() { Err(io::Error::last_os_error()) } else { Ok(Self(object)) }
    }
}

impl Drop for Allocated {
    fn drop(&mut self) {
        // SAFETY: it came from an `acl_` function, and is freed once.
        unsafe { acl_free(self.0) };
    }
}

/// `None` if the file has no ACL.
pub(super) fn get(file: &File) -> io::Result<Option<Vec<u8>>> {
    let means_none =
        |error| matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTSUP | Errno::OPNOTSUPP));
    let acl = match Allocated::new(acl_get_fd_np(file.as_raw_fd(), ACL_TYPE_EXTENDED)) {
        Err(ref error) if means_none(error) => return Ok(None),
        acl => acl?,
    };
    // SAFETY: the ACL is valid, and the length may be null.
    let text = Allocated::new(unsafe { acl_to_text(acl.0, std::ptr::null_mut()) }.cast())?;
    // SAFETY: `acl_to_text` gives a string that ends in a NUL.
    Ok(Some(unsafe { CStr::from_ptr(text.0.cast()) }.to_bytes().to_vec()))
}

pub(super) fn set(file: &File, text: &[u8]) -> io::Result<()> {
    let text = CString::new(text)?;
    // SAFETY: the text ends in a NUL.
    let acl = Allocated::new(unsafe { acl_from_text(text.as_ptr()) })?;
    // SAFETY: the file is open, and the ACL is valid.
    match unsafe { acl_set_fd_np(file.as_raw_fd(), acl.0, ACL_TYPE_EXTENDED) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
