//! Moves and copies.

use std::path::Path;

use super::Guard;
use crate::change::{Content, Metadata, Op, Plan, Put, judge_locked, require_writable};
use crate::decision::Access;
use crate::error::{At, Code, Error, Failure};
use crate::receipt::{Action, Receipt};
use crate::resolve::{Expect, Follow, Target, mount_point};
use crate::sys::Kind;
use crate::text::{counted, utf8};
use crate::transform::harm;

/// What becomes of a file that has the destination's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Existing {
    Keep,
    Replace,
}

impl Guard {
    /// Moves a file, link or folder, across file systems too. Unlike [`std::fs::rename`], it never
    /// overwrites. What a folder holds must end up exactly as protected as it was.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Receipt {
        self.move_entry(from.as_ref(), to.as_ref(), Existing::Keep)
    }

    /// As [`Self::rename`], and a file or link at the destination is replaced. A folder never is.
    pub fn rename_over(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Receipt {
        self.move_entry(from.as_ref(), to.as_ref(), Existing::Replace)
    }

    /// Copies a file, or a folder with all that it holds, to a new name. Modes are kept, and links
    /// inside a folder are copied as links. One unreadable file refuses the whole.
    ///
    /// ```
    /// # let project = tempfile::tempdir()?;
    /// # let guard = saferoot::Guard::builder().environment(saferoot::Environment::new(project.path())).build()?;
    /// guard.write(".env.example", "KEY=\n").into_result()?;
    /// assert!(guard.copy(".env.example", ".env.local").is_verified());
    /// assert!(!guard.copy(".env.local", "notes.txt").is_verified());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn copy(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Receipt {
        self.copy_entry(from.as_ref(), to.as_ref(), Existing::Keep)
    }

    /// As [`Self::copy`], and a file at the destination is replaced. A folder never is.
    pub fn copy_over(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Receipt {
        self.copy_entry(from.as_ref(), to.as_ref(), Existing::Replace)
    }

    pub(crate) fn move_entry(&self, from: &Path, to: &Path, existing: Existing) -> Receipt {
        self.conclude(Action::Moved, to, Follow::Parents, self.plan_move(from, to, existing))
    }

    pub(crate) fn copy_entry(&self, from: &Path, to: &Path, existing: Existing) -> Receipt {
        self.conclude(Action::Copied, to, Follow::All, self.plan_copy(from, to, existing))
    }

    pub(super) fn plan_move(&self, from: &Path, to: &Path, existing: Existing) -> Result<Plan<'static>, Error> {
        let ((source, destination, descendants), locks) =
            judge_locked(|| self.resolver.judge_move(from, to), |ends| vec![&ends.0, &ends.1])?;
        if source.is_mount_point()? {
            return Err(mount_point(from).into());
        }
        let mut plan = Plan::new(locks);
        plan.report(receipt_for(Action::Moved, &source, &destination, to, existing)?);
        if destination.kind() == Some(Kind::Link) {
            self.resolver.require_nothing_beneath(&destination)?;
        }
        // A rename could not be undone if it replaced a file, or made one unreadable. A copy and a delete can.
        let is_copied =
            destination.stat().is_some() || (source.kind() == Some(Kind::File) && !destination.is_readable());
        if !is_copied {
            plan.add(destination, Op::Move { from: source.into(), descendants }, None);
            return Ok(plan);
        }
        let metadata = Metadata { like: Some(source.clone()), ..Metadata::default() };
        plan.add(destination, duplicate(&source, metadata)?, None);
        plan.add(source, Op::Remove, None);
        Ok(plan)
    }

    fn plan_copy(&self, from: &Path, to: &Path, existing: Existing) -> Result<Plan<'static>, Error> {
        let judge = || {
            let source = self.resolver.judge(from, Access::Read, Expect::Anything)?;
            let expect = if source.existing()?.kind == Kind::Folder { Expect::Folder } else { Expect::File };
            Ok((self.resolver.judge(to, Access::Write, expect)?, source))
        };
        let ((destination, source), locks) = judge_locked(judge, |ends| vec![&ends.0])?;
        let mut receipt = receipt_for(Action::Copied, &source, &destination, to, existing)?;
        let descendants = if source.kind() == Some(Kind::Folder) {
            self.resolver.judge_readable_descendants(&source)?
        } else {
            Vec::new()
        };
        if !descendants.is_empty() {
            receipt.note(format!("with {} beneath it", counted(descendants.len(), "item")));
        }
        let mut plan = Plan::new(locks);
        plan.report(receipt);
        plan.add(destination.clone(), duplicate(&source, metadata_of_copy(&source, &destination))?, None);
        for original in descendants {
            let path = destination.path().join(original.path().strip_prefix(source.path()).unwrap_or(original.path()));
            let is_folder = original.kind() == Some(Kind::Folder);
            let copy = self.resolver.judge(&path, Access::Write, Expect::Planned { is_folder })?;
            if original.kind() == Some(Kind::Link) {
                self.resolver.require_nothing_beneath(&copy)?;
            }
            let op = duplicate(&original, metadata_of_copy(&original, &copy))?;
            plan.add(copy, op, None);
        }
        Ok(plan)
    }
}

/// The receipt for putting `source` at `destination`, provided that it can go there.
fn receipt_for(
    action: Action,
    source: &Target,
    destination: &Target,
    asked: &Path,
    existing: Existing,
) -> Result<Receipt, Failure> {
    let is_folder = |end: &Target| end.kind() == Some(Kind::Folder);
    let mut receipt = Receipt { from: Some(utf8(source.path())), ..Receipt::new(action, destination.path()) };
    if let Some(occupant) = destination.stat() {
        if existing == Existing::Keep {
            return Err(Failure::new(
                Code::AlreadyExists,
                "the destination already exists, and replacing it was not asked for",
            ));
        }
        if is_folder(source) || is_folder(destination) {
            return Err(Failure::new(
                Code::AlreadyExists,
                "the destination already exists, and only a file can replace a file",
            ));
        }
        let leads_to_destination = source.kind() == Some(Kind::Link)
            && dunce::canonicalize(source.path()).is_ok_and(|end| end == destination.path());
        if occupant.identity == source.existing()?.identity || leads_to_destination {
            return Err(Failure::new(Code::InvalidInput, "the source and the destination are the same file"));
        }
        if occupant.kind == Kind::File {
            require_writable(destination)?;
        }
        receipt.note(if destination.is_readable() {
            "what had this name was replaced"
        } else {
            "unseen content was replaced"
        });
        if destination.is_readable() && [occupant.kind, source.existing()?.kind] == [Kind::File; 2] {
            receipt.notes.extend(harm::lost_bulk(occupant.len, source.existing()?.len));
        }
    }
    if destination.path().starts_with(source.path()) {
        return Err(Failure::new(Code::InvalidInput, "a folder cannot go into itself"));
    }
    if !is_folder(source) && asked.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(Failure::new(
            Code::InvalidInput,
            "the destination ends in a slash; give the file's whole new path",
        ));
    }
    Ok(receipt)
}

/// A new file gets the original's permissions, unless it is to hold secrets. One that is replaced keeps its own.
fn metadata_of_copy(original: &Target, copy: &Target) -> Metadata {
    let mode = original.stat().map(|stat| stat.mode & 0o777);
    Metadata { mode: if copy.is_readable() && copy.stat().is_none() { mode } else { None }, ..Metadata::default() }
}

/// The step that makes another entry like `original`.
fn duplicate(original: &Target, metadata: Metadata) -> Result<Op<'static>, Failure> {
    let stat = original.existing()?;
    match stat.kind {
        // Its content is still to be put in.
        Kind::Folder => Ok(Op::folder(Some(stat.mode & 0o777 | 0o700))),
        Kind::Link => Ok(Op::Link(original.link_text()?)),
        Kind::Special => {
            Err(Failure::new(Code::Unsupported, "a FIFO, socket or device cannot be copied")).at(original.asked())
        }
        Kind::File => {
            let original = original.clone();
            Ok(Put::op(Content::Stream(Box::new(move || Ok(Box::new(original.open()?)))), metadata))
        }
    }
}
