//! How the searches for protected names learn what a folder holds.

use std::ffi::OsStr;
use std::path::Path;

pub(crate) trait Lister {
    /// Gives `each` every name, and whether it is a folder. A folder that cannot be read holds none.
    fn list(&self, folder: &Path, each: &mut dyn FnMut(&OsStr, bool));
}

/// Reads every folder.
pub(crate) struct Disk;

impl Lister for Disk {
    fn list(&self, folder: &Path, each: &mut dyn FnMut(&OsStr, bool)) {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            each(&entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
        }
    }
}
