//! Deletes and new folders.

use std::collections::BTreeMap;
use std::path::Path;

use super::Guard;
use crate::change::{Op, Plan, judge_one_locked};
use crate::decision::Access;
use crate::error::{At, Code, Error, Failure};
use crate::receipt::{Action, Receipt};
use crate::resolve::{Expect, Follow, Target, is_staging_name, mount_point};
use crate::sys::{self, Kind};
use crate::text::counted;

/// How much a delete takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Entry,
    Tree,
}

impl Guard {
    /// Deletes a file, a link or an empty folder.
    pub fn remove(&self, path: impl AsRef<Path>) -> Receipt {
        self.conclude(Action::Deleted, path.as_ref(), Follow::Parents, self.plan_removal(path.as_ref(), Reach::Entry))
    }

    /// Deletes a folder with all that it holds, or a file. One protected descendant refuses the whole.
    pub fn remove_all(&self, path: impl AsRef<Path>) -> Receipt {
        self.conclude(Action::Deleted, path.as_ref(), Follow::Parents, self.plan_removal(path.as_ref(), Reach::Tree))
    }

    pub(super) fn plan_removal(&self, path: &Path, reach: Reach) -> Result<Plan<'static>, Error> {
        let (target, locks) = judge_one_locked(|| self.resolver.judge(path, Access::Write, Expect::Entry))?;
        if target.is_mount_point()? {
            return Err(mount_point(path).into());
        }
        let beneath = match target.existing()?.kind {
            Kind::Folder if reach == Reach::Entry && has_content(&target)? => {
                return Err(
                    Failure::new(Code::NotEmpty, "the folder is not empty, and the delete was not recursive").into()
                );
            }
            Kind::Folder => self.resolver.judge_descendants(&target)?,
            Kind::Link => self.resolver.require_nothing_beneath(&target).map(|()| Vec::new())?,
            Kind::File | Kind::Special => Vec::new(),
        };
        let (leftovers, mut doomed): (Vec<_>, Vec<_>) = beneath.into_iter().partition(Target::is_leftover);
        let mut receipt = Receipt::new(Action::Deleted, target.path());
        if !doomed.is_empty() {
            receipt.note(format!("with {} beneath it", counted(doomed.len(), "item")));
            // Found out halfway, this would leave half a tree.
            let parents: BTreeMap<_, _> =
                doomed.iter().chain([&target]).map(|entry| (entry.existing_ancestor(), entry)).collect();
            for (folder, entry) in parents {
                sys::require_writable(&entry.open_parent()?, ".".as_ref()).at(folder)?;
            }
        }
        doomed.push(target);
        if doomed.iter().any(|entry| entry.kind() == Some(Kind::Special)) {
            receipt.note("no undo for a FIFO, socket or device");
        }
        if doomed.iter().any(|entry| entry.kind() == Some(Kind::File) && !entry.is_readable()) {
            receipt.note("unseen content was deleted");
        }
        let mut plan = Plan::new(locks);
        plan.report(receipt);
        for entry in doomed {
            plan.add(entry, Op::Remove, None);
        }
        for leftover in leftovers {
            plan.tidy(leftover);
        }
        Ok(plan)
    }

    /// Makes a folder and any missing parents, like [`std::fs::create_dir_all`].
    pub fn create_dir(&self, path: impl AsRef<Path>) -> Receipt {
        let path = path.as_ref();
        let plan = || -> Result<Plan<'_>, Error> {
            let (target, locks) = judge_one_locked(|| self.resolver.judge(path, Access::Write, Expect::Folder))?;
            let mut plan = Plan::new(locks);
            match target.kind() {
                Some(Kind::Folder) => plan.report(Receipt::new(Action::Unchanged, target.path())),
                Some(_) => return Err(Failure::new(Code::AlreadyExists, "a file already has this name").into()),
                None => {
                    plan.report(Receipt::new(Action::Created, target.path()));
                    plan.add(target, Op::folder(None), None);
                }
            }
            Ok(plan)
        };
        self.conclude(Action::Created, path, Follow::All, plan())
    }
}

/// What a killed write has left behind does not count.
fn has_content(folder: &Target) -> Result<bool, Failure> {
    for entry in folder.open_as_folder()?.entries()? {
        if !is_staging_name(&entry?.file_name()) {
            return Ok(true);
        }
    }
    Ok(false)
}
