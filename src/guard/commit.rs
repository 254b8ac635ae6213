//! The one way from a plan to the disk, and from an error to a receipt.

use std::path::Path;
use std::sync::atomic::Ordering;

use super::{Guard, Mode};
use crate::change::{Op, Plan};
use crate::decision::Access;
use crate::error::{Code, Error, Failure};
use crate::receipt::{Action, Receipt};
use crate::resolve::{Follow, changed_meanwhile};
use crate::sys::Kind;

impl Guard {
    /// Does with a plan what the guard's mode says. Returns a receipt for each path.
    pub(super) fn commit(&self, mut plan: Plan<'_>) -> Vec<Receipt> {
        let mut departures = plan.departures();
        if self.recorder.frees_links() {
            departures
                .removed
                .retain(|target| target.kind() != Some(Kind::Link) || !self.has_protected_name(target.path()));
        }
        if let Err(error) = self.resolver.require_no_exposure(&departures) {
            let about = if let Error::Refused(decision) = &error { decision.resolved.as_deref() } else { None };
            plan.abandon(plan.receipt_for(about), error);
            return self.recorded(plan.into_receipts());
        }
        if self.hidden_files.stop_before_saving(&mut plan) {
            return self.recorded(plan.into_receipts());
        }
        match &self.mode {
            Mode::Perform => self.perform(plan),
            Mode::Preview => plan.preview(),
            Mode::Announce(call) => self.announce(plan, call),
        }
    }

    pub(super) fn has_protected_name(&self, path: &Path) -> bool {
        [Access::Read, Access::Write]
            .iter()
            .any(|&access| self.resolver.policy().denial_of(path, false, access).is_some())
    }

    /// Stage, save, land, verify, record.
    fn perform(&self, mut plan: Plan<'_>) -> Vec<Receipt> {
        // What a killed command did comes first in the history.
        let _ = self.settle_killed_commands();
        plan.progress = self.progress.clone();
        if plan.stage().is_err() {
            return self.recorded(plan.into_receipts());
        }
        let saved = self.recorder.save(&plan, None);
        if self.hidden_files.stop_unless_saved(&mut plan, &saved) {
            return self.recorded(plan.into_receipts());
        }
        if let Err(cause) = &saved
            && !self.recorder.accepts_loss(cause)
            && abandon_if_irreplaceable(&mut plan, cause)
        {
            return self.recorded(plan.into_receipts());
        }
        if self.cancel.as_ref().is_some_and(|cancel| cancel.load(Ordering::Relaxed)) {
            plan.abandon(0, Failure::new(Code::Cancelled, "the caller cancelled it"));
        } else {
            plan.land();
            plan.verify();
        }
        if let Err(cause) = &saved
            && plan.has_changed_disk()
        {
            plan.note_all(&format!("no undo: {cause}"));
        }
        self.recorder.finish(saved, plan)
    }

    /// Saves what the agent's own tool is about to replace.
    fn announce(&self, mut plan: Plan<'_>, call: &str) -> Vec<Receipt> {
        if let Err(cause) = self.recorder.save(&plan, Some(call))
            && abandon_if_irreplaceable(&mut plan, &cause)
        {
            return plan.into_receipts();
        }
        plan.preview()
    }

    /// Commits a plan for one path, or reports why there is none.
    pub(super) fn conclude(
        &self,
        action: Action,
        path: &Path,
        follow: Follow,
        plan: Result<Plan<'_>, Error>,
    ) -> Receipt {
        let error = match plan.map(|plan| self.commit(plan).pop()) {
            Ok(Some(receipt)) => return receipt,
            Ok(None) => changed_meanwhile().into(),
            Err(error) => error,
        };
        self.recorded(vec![self.failed(action, path, follow, error)]).remove(0)
    }

    /// Reports and records a change whose arguments could not be used.
    pub(crate) fn reject(&self, path: &Path, failure: Failure) -> Receipt {
        self.conclude(Action::Write, path, Follow::All, Err(failure.into()))
    }

    /// A receipt for a change that never started.
    pub(super) fn failed(&self, action: Action, path: &Path, follow: Follow, error: Error) -> Receipt {
        let mut receipt = Receipt::new(action, &self.resolver.resolved(path, follow));
        receipt.fail(match error {
            Error::Failed(failure) => failure.at(path).into(),
            refused => refused,
        });
        receipt
    }

    /// Records attempts that never touched the disk.
    pub(crate) fn recorded(&self, mut receipts: Vec<Receipt>) -> Vec<Receipt> {
        if self.mode == Mode::Perform {
            self.recorder.attempts(&mut receipts);
        }
        receipts
    }

    /// Records a read that was refused. It stays refused whether or not that can be done.
    pub(crate) fn record_refusal(&self, error: &Error) {
        if let (Error::Refused(decision), Mode::Perform) = (error, &self.mode) {
            self.recorder.refused_read(decision);
        }
    }
}

/// With no saved version, gives up a plan that destroys content which nobody could give back: a
/// delete, or an overwrite of what the caller has not seen. Returns whether it did.
fn abandon_if_irreplaceable(plan: &mut Plan<'_>, cause: &Failure) -> bool {
    let destructive = plan.steps.iter().find(|step| {
        let keeps_the_rest = plan.receipts[step.receipt].unseen;
        let replaces_unseen = !step.target.is_readable() && !keeps_the_rest;
        let destroys = !step.incidental && !matches!(step.op, Op::Adjust(_));
        step.target.kind() == Some(Kind::File) && destroys && (matches!(step.op, Op::Remove) || replaces_unseen)
    });
    let Some(culprit) = destructive.map(|step| step.receipt) else { return false };
    let is_large_delete = cause.code() == Code::TooLarge && plan.receipts[culprit].action == Action::Deleted;
    let remedy = if is_large_delete { ". The user can delete it for good with `saferoot rm --no-undo`" } else { "" };
    plan.abandon(
        culprit,
        Failure::new(Code::Journal, format!("the old content cannot be kept for undo: {cause}{remedy}")),
    );
    true
}
