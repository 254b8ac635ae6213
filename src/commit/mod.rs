//! The one way from a plan to the disk, and from an error to a receipt.

mod hidden;
#[cfg_attr(not(feature = "journal"), path = "no_recorder.rs")]
mod recorder;
mod turn_report;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use self::hidden::{HiddenFiles, require_not_hidden};
pub(crate) use self::recorder::*;
pub use self::turn_report::TurnReport;
use self::turn_report::Unlanded;
use crate::change::{Op, Plan};
use crate::decision::Access;
use crate::error::{Code, Error, Failure};
use crate::progress::Progress;
use crate::project::Project;
use crate::receipt::{Action, Receipt};
use crate::resolve::{Follow, changed_meanwhile};
use crate::sys::Kind;

/// The verbs and undo both hand their plans to one of these.
#[derive(Debug, Clone)]
pub(crate) struct Committer {
    pub(crate) project: Arc<Project>,
    pub(crate) recorder: Recorder,
    /// Set if there is no journal.
    pub(crate) unlanded: Option<Unlanded>,
    pub(crate) mode: Mode,
    pub(crate) hidden_files: HiddenFiles,
    pub(crate) cancel: Option<Arc<AtomicBool>>,
    pub(crate) progress: Progress,
}

/// What becomes of a change that is allowed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Mode {
    Perform,
    /// Describes it, and records nothing.
    Preview,
    /// Keeps what it replaces, and leaves the work to the agent's own tool call of this name.
    Announce(String),
}

impl Committer {
    pub(crate) fn new(project: Arc<Project>, recorder: Recorder) -> Self {
        Self {
            project,
            unlanded: (!recorder.has_journal()).then(Unlanded::default),
            recorder,
            mode: Mode::Perform,
            hidden_files: HiddenFiles::Replace,
            cancel: None,
            progress: Progress::default(),
        }
    }

    /// Does with a plan what the mode says. Returns a receipt for each path.
    pub(crate) fn commit(&self, mut plan: Plan<'_>) -> Vec<Receipt> {
        let mut departures = plan.departures();
        if self.recorder.frees_links() {
            departures
                .removed
                .retain(|target| target.kind() != Some(Kind::Link) || !self.has_protected_name(target.path()));
        }
        if let Err(error) = self.project.resolver().require_no_exposure(&departures) {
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

    pub(crate) fn has_protected_name(&self, path: &Path) -> bool {
        [Access::Read, Access::Write]
            .iter()
            .any(|&access| self.project.resolver().policy().denial_of(path, false, access).is_some())
    }

    /// Stage, save, land, verify, record.
    fn perform(&self, mut plan: Plan<'_>) -> Vec<Receipt> {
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
        self.remembered(self.recorder.finish(saved, plan))
    }

    fn remembered(&self, receipts: Vec<Receipt>) -> Vec<Receipt> {
        if let Some(unlanded) = self.unlanded.as_ref().filter(|_| self.mode == Mode::Perform) {
            unlanded.note(self.recorder.session.as_deref(), &receipts);
        }
        receipts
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
    pub(crate) fn conclude(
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
    pub(crate) fn failed(&self, action: Action, path: &Path, follow: Follow, error: Error) -> Receipt {
        let mut receipt = Receipt::new(action, &self.project.resolver().resolved(path, follow));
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
        self.remembered(receipts)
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

/// What a guard keeps of the past, and whose it sees.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum History {
    /// Only what did not land in this turn.
    #[default]
    InMemory,
    OfSameRoots,
    OfEveryone,
}
