//! Changes to the disk, as steps that are staged, applied, synced and read back.
//!
//! Every verb describes its work as a [`Plan`], so all of them share one order of operations, one
//! rollback and one meaning of `VERIFIED`.

mod adjust;
mod content;
mod lock;
mod plan;
mod put;
mod recase;
mod stage;
#[cfg(test)]
mod tests;
mod transfer;
mod verify;

use std::io;
use std::path::PathBuf;

use cap_std::fs::Dir;

pub(crate) use self::adjust::Adjustment;
pub(crate) use self::content::{read_at_most, read_whole};
use self::lock::Locking;
pub(crate) use self::lock::lock_handle;
pub(crate) use self::lock::{Locks, judge_locked, judge_one_locked};
pub(crate) use self::plan::Plan;
pub(crate) use self::put::{Content, Metadata, Put, require_writable};
pub(crate) use self::stage::Fingerprint;
use crate::error::{Code, Failure};
use crate::resolve::Target;
use crate::sys::{self, Kind};

pub(crate) enum Op<'a> {
    Put(Box<Put<'a>>),
    Remove,
    Folder(Box<Metadata>),
    Adjust(Box<Adjustment>),
    Link(PathBuf),
    Move { from: Box<Target>, descendants: Vec<Target> },
}

impl Op<'_> {
    pub(crate) fn folder(mode: Option<u32>) -> Self {
        Self::Folder(Box::new(Metadata { mode, ..Metadata::default() }))
    }
}

/// One operation on one path.
pub(crate) struct Step<'a> {
    pub(crate) target: Target,
    pub(crate) op: Op<'a>,
    /// What the file or link held, if the verb has read it. Without it the step cannot roll back.
    pub(crate) previous: Option<Vec<u8>>,
    /// The receipt that reports on it.
    pub(crate) receipt: usize,
    /// A parent folder that is made or tidied away on the way.
    pub(crate) incidental: bool,
}

impl<'a> Step<'a> {
    pub(crate) fn new(target: Target, op: Op<'a>, receipt: usize) -> Self {
        Self { target, op, previous: None, receipt, incidental: false }
    }

    fn apply(&mut self, locking: Locking, notes: &mut Vec<String>) -> Result<(), Failure> {
        let target = &self.target;
        match &mut self.op {
            Op::Put(put) => put.land(target, locking, notes),
            Op::Remove => remove(target).or_else(|failure| if self.incidental { Ok(()) } else { Err(failure) }),
            Op::Link(text) => {
                target.unchanged_place().and_then(|place| Ok(sys::create_link(&place.dir, place.name, text)?))
            }
            Op::Folder(metadata) => adjust::make_folder(target, metadata, notes),
            Op::Adjust(adjustment) => adjustment.apply(target),
            Op::Move { from, .. } if from.is_spelling_of(target) => recase::recase(from, target, notes),
            Op::Move { from, descendants } => {
                let (old, new) = (from.unchanged_place()?, target.unchanged_place()?);
                match sys::rename_new(&old.dir, old.name, &new.dir, new.name) {
                    Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                        transfer::transfer(from, descendants, target, notes)
                    }
                    moved => Ok(moved?),
                }
            }
        }
    }

    fn can_roll_back(&self) -> bool {
        match self.op {
            Op::Move { .. } | Op::Adjust(_) => false,
            _ => self.previous.is_some() || matches!(self.target.kind(), None | Some(Kind::Folder)),
        }
    }

    /// Puts back what was there before [`Self::apply`].
    fn roll_back(&self) -> Result<(), Failure> {
        let Some(before) = self.target.stat() else {
            // Another writer may have come to use a parent that was made on the way.
            return remove_made(&self.target).or_else(|failure| if self.incidental { Ok(()) } else { Err(failure) });
        };
        let op = match (before.kind, &self.previous) {
            (Kind::Folder, _) => Op::folder(Some(before.mode)),
            (Kind::Link, Some(text)) => Op::Link(sys::path_from_bytes(text).into_owned()),
            (Kind::File, Some(bytes)) => {
                let metadata = Metadata { mode: Some(before.mode), owner: Some(before.owner), ..Metadata::default() };
                Put::op(Content::Bytes(bytes.into()), metadata)
            }
            _ => return Err(Failure::new(Code::Partial, "the old content is not at hand")),
        };
        let mut inverse = Step::new(self.target.refreshed()?, op, self.receipt);
        inverse.apply(Locking::NotHeld, &mut Vec::new())?;
        verify::verify(&inverse)
    }
}

fn remove(target: &Target) -> Result<(), Failure> {
    let place = target.unchanged_place()?;
    let removed = sys::remove(&place.dir, place.name, target.kind() == Some(Kind::Folder));
    removed.map_err(|error| Failure::io(target.asked(), &error))
}

/// Removes what this change made at a target that was empty.
fn remove_made(target: &Target) -> Result<(), Failure> {
    remove(&target.refreshed()?)
}

fn sync_folder(dir: &Dir, notes: &mut Vec<String>) {
    if !sys::open_for_sync(dir).and_then(|folder| sys::sync(&folder)).unwrap_or(false) {
        notes.push(put::NOT_SYNCED.to_owned());
    }
}

/// The file systems that one call has synced whole. For many files that is far quicker than a sync each.
#[derive(Default)]
struct SyncedSystems(std::collections::BTreeMap<u64, bool>);

impl SyncedSystems {
    /// Whether what was written to `file` before the first call of this is now synced.
    fn covers(&mut self, file: &std::fs::File) -> bool {
        let Ok(stat) = sys::Stat::of_file(file) else { return false };
        *self.0.entry(stat.identity.0).or_insert_with(|| sys::sync_file_system(file))
    }
}
