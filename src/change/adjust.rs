//! Makes folders, and changes the mode or time of an entry that is there.

use std::io;

use super::put::Metadata;
use crate::error::Failure;
use crate::resolve::{Target, changed_meanwhile};
use crate::sys::{self, Kind};

/// A change to a file's or folder's metadata alone.
pub(crate) struct Adjustment {
    pub(crate) kind: Kind,
    pub(crate) mode: u32,
    pub(crate) modified: Option<i128>,
    /// How the journal knows a file's content, which stays as it is.
    pub(crate) content: Option<String>,
}

impl Adjustment {
    /// Whether it lets the owner work inside a folder, and so must come before that work. Any other
    /// comes after, since the work would be shut out, or would change the time again.
    pub(super) fn opens_a_folder(&self) -> bool {
        self.kind == Kind::Folder && self.mode & 0o700 == 0o700 && self.modified.is_none()
    }

    pub(super) fn apply(&self, target: &Target) -> Result<(), Failure> {
        let place = target.place()?;
        if place.stat.map(|stat| stat.kind) != Some(self.kind) {
            return Err(changed_meanwhile());
        }
        let handle = match self.kind {
            Kind::Folder => sys::open_for_sync(&target.open_as_folder()?),
            _ => sys::open_entry(&place.dir, place.name),
        };
        let Ok(handle) = handle else { return Ok(sys::set_mode_by_name(&place.dir, place.name, self.mode)?) };
        if let Some(time) = self.modified {
            // Only the owner may, and a wrong time is no reason to fail.
            let _ = handle.set_modified(sys::time_of(time));
        }
        if place.stat.is_some_and(|stat| stat.mode != self.mode) {
            sys::set_mode(&handle, self.mode)?;
        }
        Ok(())
    }
}

pub(super) fn make_folder(target: &Target, metadata: &Metadata, notes: &mut Vec<String>) -> Result<(), Failure> {
    let place = target.place()?;
    match place.dir.create_dir(place.name) {
        // Another writer needed the same parent.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return target.open_as_folder().map(drop),
        made => made?,
    }
    let Some(mode) = metadata.mode else { return Ok(()) };
    let kept = sys::open_for_sync(&target.open_as_folder()?).and_then(|folder| {
        let mut outcome = Ok(());
        if let Some(owner) =
            metadata.owner.filter(|&owner| sys::Stat::of_file(&folder).is_ok_and(|stat| stat.owner != owner))
        {
            outcome = sys::set_owner(&folder, owner);
        }
        if let Some(attributes) = &metadata.attributes {
            outcome = outcome.and(sys::set_attributes(&folder, attributes));
        }
        outcome.and(sys::set_mode(&folder, mode))
    });
    if kept.is_err() {
        notes.push("a folder's mode, owner or attributes were not kept".to_owned());
    }
    Ok(())
}
