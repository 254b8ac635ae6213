//! Moves a file or a tree to another file system.
//!
//! The copy is built under a staging name, read back, and renamed into place. Only then is the
//! original removed, so a crash leaves at least one whole.

use std::io::Read;

use super::lock::Locking;
use super::put::{Content, Metadata, Put};
use super::{Op, Step, verify};
use crate::error::{Code, Failure};
use crate::resolve::{Target, mount_point};
use crate::sys::{self, Kind};

pub(super) fn transfer(
    from: &Target,
    descendants: &[Target],
    to: &Target,
    notes: &mut Vec<String>,
) -> Result<(), Failure> {
    let originals = || [from].into_iter().chain(descendants);
    // Found out later, these would leave two copies.
    for original in originals() {
        if original.is_mount_point()? {
            return Err(mount_point(original.path()));
        }
    }
    for folder in originals().filter(|original| original.kind() == Some(Kind::Folder)) {
        sys::require_writable(&folder.open_as_folder()?, ".".as_ref())?;
    }
    sys::require_writable(&from.open_parent()?, ".".as_ref())?;

    let staging = to.staging_sibling();
    let mut copies = Vec::new();
    let arrived = copy(originals(), from, &staging, &mut copies, notes).and_then(|()| {
        let (old, new) = (staging.place()?, to.unchanged_place()?);
        sys::rename_new(&old.dir, old.name, &new.dir, new.name)?;
        super::sync_folder(&new.dir, notes);
        Ok(())
    });
    if arrived.is_err() {
        for copy in copies.iter().rev() {
            let _ = super::remove_made(copy);
        }
        return arrived;
    }
    notes.push("not atomic: copied to another file system, then removed".to_owned());
    originals().rev().try_for_each(super::remove).map_err(|failure| {
        Failure::new(Code::Partial, format!("the copy is whole, but the original was not fully removed: {failure}"))
    })
}

fn copy<'a>(
    originals: impl DoubleEndedIterator<Item = &'a Target> + Clone,
    from: &Target,
    staging: &Target,
    copies: &mut Vec<Target>,
    notes: &mut Vec<String>,
) -> Result<(), Failure> {
    for original in originals.clone() {
        let stat = original.existing()?;
        let op = match stat.kind {
            Kind::Folder => Op::folder(Some(0o700)),
            Kind::Link => Op::Link(original.link_text()?),
            Kind::Special => {
                return Err(Failure::new(
                    Code::Unsupported,
                    "a FIFO, socket or device cannot move to another file system",
                )
                .at(original.path()));
            }
            Kind::File => {
                let content = Content::Stream(Box::new(move || Ok(Box::new(original.open()?) as Box<dyn Read>)));
                Put::op(
                    content,
                    Metadata { like: Some(original.clone()), mode: Some(stat.mode), ..Metadata::default() },
                )
            }
        };
        let mut step = Step::new(staging.counterpart(from, original), op, 0);
        step.apply(Locking::NotHeld, notes)?;
        copies.push(step.target.clone());
        verify::verify(&step)
            .map_err(|failure| Failure::new(Code::Io, format!("the copy is faulty: {}", failure.message())))?;
    }
    // Deepest first, since a folder's own mode may forbid what is done inside it.
    for original in originals.rev() {
        let (stat, copy) = (original.existing()?, staging.counterpart(from, original));
        let handle = match stat.kind {
            Kind::Folder => sys::open_for_sync(&copy.open_as_folder()?)?,
            Kind::File => copy.place().and_then(|place| Ok(sys::open_entry(&place.dir, place.name)?))?,
            _ => continue,
        };
        if stat.kind == Kind::Folder
            && sys::set_owner(&handle, stat.owner).and(sys::set_mode(&handle, stat.mode)).is_err()
        {
            notes.push("a folder's owner or mode was not kept".to_owned());
        }
        let _ = handle.set_modified(sys::time_of(stat.modified));
        sys::sync(&handle)?;
    }
    Ok(())
}
