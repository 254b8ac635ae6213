//! Takes changes back. An undo is a change like any other: judged, journalled and read back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::change::{Content, Metadata, Op, Plan, Put, judge_locked};
use crate::decision::Access;
use crate::error::{At, Code, Error, Failure};
use crate::guard::Guard;
use crate::guard::relocate::Existing;
use crate::journal::{ChangeId, Location, RecordedStep, State};
use crate::policy::roots;
use crate::receipt::{Action, Receipt};
use crate::resolve::{Expect, Follow, Target};
use crate::sys::{Kind, path_from_bytes};

/// Which changes to take back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Undo {
    /// The newest under the safe roots, or with none under the working directory. Repeating it goes
    /// further back.
    Last,
    /// The one with this id. Giving an undo's id redoes what it took back.
    Id(u64),
    /// The newest of the guard's session.
    LastOfSession,
    /// All of the guard's session, newest first, stopping at the first that cannot be taken back.
    Session,
}

impl Guard {
    /// Restores content and mode, and removes what was created. It refuses to overwrite what someone
    /// else has changed since. Returns a receipt for each path.
    ///
    /// ```
    /// use saferoot::{Environment, Guard, Undo};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let environment = Environment::new(folder.path()).with_var("HOME", folder.path());
    /// let guard = Guard::builder().environment(environment).journal().build()?;
    /// guard.write("a.txt", "one").into_result()?;
    /// guard.write("a.txt", "two").into_result()?;
    /// assert!(guard.undo(Undo::Last)?[0].is_verified());
    /// assert_eq!(guard.read("a.txt")?, b"one");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such change, or the journal cannot be read.
    pub fn undo(&self, which: Undo) -> Result<Vec<Receipt>, Failure> {
        self.undo_among(which, None)
    }

    /// With `own`, only those changes can be chosen, and they stand in for the session, whose name can be shared.
    pub(crate) fn undo_among(&self, which: Undo, own: Option<&[u64]>) -> Result<Vec<Receipt>, Failure> {
        let mut receipts = Vec::new();
        for change in self.select(which, own)? {
            let steps = self.journal()?.steps(change)?;
            let Some((first, _)) = steps.iter().find(|(_, step)| !step.incidental) else {
                return Err(Failure::new(Code::NotFound, format!("change {change} left nothing to undo")));
            };
            match self.plan_undo(change, &steps) {
                Ok(mut plan) => {
                    plan.reverts = Some(change);
                    receipts.extend(self.commit(plan));
                }
                Err(error) => receipts.push(self.conclude(Action::Restored, first, Follow::Nothing, Err(error))),
            }
            if receipts.iter().any(|receipt| receipt.error.is_some()) {
                break;
            }
        }
        Ok(receipts)
    }

    fn select(&self, which: Undo, own: Option<&[u64]>) -> Result<Vec<ChangeId>, Failure> {
        let journal = self.journal()?;
        let is_own = |change: ChangeId| own.is_none_or(|own| own.contains(&(change as u64)));
        let unnamed = || Failure::new(Code::InvalidInput, "name the session, with --session or SAFEROOT_SESSION");
        let changes = match which {
            Undo::Id(id) if !is_own(id as ChangeId) => Vec::new(),
            Undo::Id(id) => match journal.is_undone(id as ChangeId)? {
                None => return Err(Failure::new(Code::NotFound, format!("the journal has no change {id}"))),
                Some(true) => return Err(Failure::new(Code::NoChange, format!("change {id} is undone already"))),
                Some(false) => vec![id as ChangeId],
            },
            Undo::Last => {
                let scope = roots::common(self.roots(), Access::Write)
                    .unwrap_or_else(|| vec![self.resolver.resolved(Path::new("."), Follow::All)]);
                journal.undoable(None, |_, path| scope.iter().any(|root| path.starts_with(root)), 1)?
            }
            Undo::LastOfSession | Undo::Session => {
                let most = if which == Undo::Session { usize::MAX } else { 1 };
                journal.undoable(Some(self.session().ok_or_else(unnamed)?), |change, _| is_own(change), most)?
            }
        };
        if !changes.is_empty() {
            return Ok(changes);
        }
        let message =
            if own.is_some() { "this connection has no such change to undo" } else { "there is nothing to undo" };
        Err(Failure::new(Code::NotFound, message))
    }

    fn plan_undo(&self, change: ChangeId, steps: &BTreeMap<PathBuf, RecordedStep>) -> Result<Plan<'static>, Error> {
        for (to, step) in steps {
            let State::MovedFrom { path: from } = &step.after else { continue };
            if is_present(to) {
                return self.plan_move_back(change, to, &path_from_bytes(from), steps);
            }
            if !is_present(&path_from_bytes(from)) {
                return Err(changed_since(to).into());
            }
        }
        let (targets, locks) =
            judge_locked(|| self.judge_steps(steps), |all| all.iter().map(|(_, target)| target).collect())?;
        let mut plan = Plan::new(locks);
        let mut top: Option<PathBuf> = None;
        let (incidental, principal): (Vec<_>, Vec<_>) = targets.into_iter().partition(|(step, _)| step.incidental);
        for (step, target) in principal {
            // One receipt speaks for a folder and all beneath it.
            if top.as_ref().is_none_or(|top| !target.path().starts_with(top)) {
                top = Some(target.path().to_owned());
                let action = if step.before == State::Absent { Action::Deleted } else { Action::Restored };
                let notes = vec![format!("undoes change {change}")];
                plan.report(Receipt {
                    unseen: step.unseen || !target.is_readable(),
                    notes,
                    ..Receipt::new(action, target.path())
                });
            }
            let path = target.path().to_owned();
            self.require_secret_kept(change, step, &target, steps).at(&path)?;
            restore(&mut plan, step, target).at(path)?;
        }
        for (step, folder) in incidental {
            if step.before == State::Absent && folder.kind() == Some(Kind::Folder) {
                plan.tidy(folder);
            }
        }
        Ok(plan)
    }

    /// An undo must neither put a secret where it can be read, nor tell by its outcome what a secret holds.
    fn require_secret_kept(
        &self,
        change: ChangeId,
        step: &RecordedStep,
        target: &Target,
        steps: &BTreeMap<PathBuf, RecordedStep>,
    ) -> Result<(), Failure> {
        // Comparing content would tell whether a later change had set the value that was there already.
        if (step.unseen || !target.is_readable()) && self.journal()?.has_later_change(change, target.path())? {
            return Err(changed_since(target.path()));
        }
        let regains_its_name = || {
            steps.iter().any(|(link, step)| match &step.before {
                State::Link { target: text } => self.resolver.would_hide(link, &path_from_bytes(text), target.path()),
                _ => false,
            })
        };
        if step.unseen && target.is_readable() && !regains_its_name() {
            let cause = "it was unreadable through another name that is gone, and would come back readable";
            return Err(Failure::new(Code::Conflict, format!("{cause}; put that name back first")));
        }
        Ok(())
    }

    fn plan_move_back(
        &self,
        change: ChangeId,
        to: &Path,
        from: &Path,
        steps: &BTreeMap<PathBuf, RecordedStep>,
    ) -> Result<Plan<'static>, Error> {
        let mut plan = self.plan_move(to, from, Existing::Keep)?;
        for (path, step) in steps {
            if step.incidental
                && let Ok(folder) = self.resolver.judge(path, Access::Write, Expect::Entry)
            {
                plan.tidy(folder);
            }
        }
        plan.note(format!("undoes change {change}"));
        Ok(plan)
    }

    fn judge_steps<'s>(
        &self,
        steps: &'s BTreeMap<PathBuf, RecordedStep>,
    ) -> Result<Vec<(&'s RecordedStep, Target)>, Error> {
        let mut targets = Vec::new();
        for (path, step) in steps {
            let is_folder =
                [&step.before, &step.after].iter().all(|state| matches!(state, State::Folder { .. } | State::Absent));
            match self.resolver.judge(path, Access::Write, Expect::Planned { is_folder }) {
                Ok(target) => targets.push((step, target)),
                // A parent that was made on the way may lie above the root.
                Err(_) if step.incidental => {}
                Err(error) => return Err(error),
            }
        }
        Ok(targets)
    }
}

fn is_present(path: &Path) -> bool {
    crate::sys::ambient_lstat(path).is_ok()
}

fn changed_since(path: &Path) -> Failure {
    Failure::new(Code::Conflict, "it has changed since, and undo would lose that change").at(path)
}

/// Adds the steps that bring one path back. After a crash it may be there already, or be between a
/// removal and what was to replace it.
fn restore(plan: &mut Plan<'static>, step: &RecordedStep, target: Target) -> Result<(), Failure> {
    let is_secret_file = !target.is_readable() && target.kind() == Some(Kind::File);
    let is_as_left = step.after.describes(&target, None)?;
    // A secret is written even if no byte changes, since skipping it would show that none did.
    if !(is_secret_file && is_as_left) && step.before.describes(&target, step.version.as_ref())? {
        return Ok(());
    }
    let is_replaced_whole =
        matches!((&step.before, &step.after), (State::File { .. }, State::File { .. } | State::Unknown));
    if !is_as_left && (target.stat().is_some() || is_replaced_whole) {
        return Err(changed_since(target.path()));
    }
    let op = match (&step.before, step.version.clone()) {
        (State::Absent, _) => Op::Remove,
        (State::Folder { mode }, _) => Op::Folder { mode: *mode },
        (State::Link { target }, _) => Op::Link(path_from_bytes(target).into_owned()),
        (State::File { mode, owner, attributes, .. }, Some(version)) => {
            let content = match version.location {
                Location::Row(bytes) => Content::Bytes(bytes.into()),
                Location::File(_) => Content::Stream(Box::new(move || version.open())),
            };
            Put::op(
                content,
                Metadata { mode: *mode, owner: *owner, attributes: attributes.clone(), ..Metadata::default() },
            )
        }
        _ => {
            plan.note("a FIFO, socket or device was not restored");
            return Ok(());
        }
    };
    plan.add(target, op, None);
    Ok(())
}
