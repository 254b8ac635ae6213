//! Opens the files that a walk has found.

use std::fs::File;

use super::Resolver;
use super::locate::{leaf, open_folder};
use super::other_names::Depth;
use super::walk::Entry;
use crate::decision::Access;
use crate::error::Failure;
use crate::sys::{self, Kind, Stat};

impl Resolver {
    /// Opens a file from a walk for reading. `None` if it is protected, by name or as a hard link.
    pub(crate) fn open_entry(&self, entry: &Entry) -> Result<Option<File>, Failure> {
        if entry.is_protected() {
            return Ok(None);
        }
        let file = match self.use_openat2.then(|| sys::open_file_without_links(&entry.path)).flatten() {
            Some(file) => file,
            None => {
                let dir = open_folder(entry.path.parent().unwrap_or(&entry.path), false)?;
                sys::open_entry(&dir, leaf(&entry.path))?
            }
        };
        let stat = Stat::of_file(&file)?;
        if stat.kind != Kind::File {
            return Err(super::changed_meanwhile());
        }
        Ok(self
            .denial_by_identity(&entry.known, &stat, Depth::needed_for(&stat), Access::Read)
            .is_none()
            .then_some(file))
    }
}
