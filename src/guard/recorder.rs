//! Turns plans and receipts into the journal's events.

use std::path::Path;
use std::sync::Arc;

use crate::change::{Op, Plan, Step};
use crate::decision::Decision;
use crate::error::{Code, Error, Failure};
use crate::footer;
use crate::journal::{Begun, Conclusion, Journal, NewEvent, Origin, Outcome, PlannedStep, State, Subject};
use crate::receipt::{Receipt, Status};
use crate::sys::{self, Kind, path_bytes};
use crate::text::shortened;

const MAX_PATH_BYTES: usize = 8192;

/// A guard's journal, if it has one, and the session that it writes for.
#[derive(Debug, Clone)]
pub(super) struct Recorder {
    pub(super) journal: Option<Arc<Journal>>,
    pub(super) session: Option<String>,
}

/// What a plan replaces is safe in the journal, if there is one.
pub(super) type Saved = Option<Begun>;

impl Recorder {
    pub(super) fn journal(&self) -> Result<&Journal, Failure> {
        self.journal.as_deref().ok_or_else(|| Failure::new(Code::Journal, "this guard was built without a journal"))
    }

    pub(super) fn origin(&self) -> Origin<'_> {
        Origin { session: self.session.as_deref(), ..Origin::default() }
    }

    /// Records what a plan is about to do, and keeps what it replaces. `call` names the agent's
    /// own tool call, if that is what will carry it out.
    pub(super) fn save(&self, plan: &Plan<'_>, call: Option<&str>) -> Result<Saved, Failure> {
        let Some(journal) = &self.journal else { return Ok(None) };
        let steps: Vec<PlannedStep<'_>> =
            plan.steps.iter().filter(|step| !step.target.is_leftover()).map(planned).collect();
        let events: Vec<NewEvent> = plan.receipts.iter().map(started).collect();
        journal.begin(&events, &steps, Origin { call, reverts: plan.reverts, ..self.origin() }).map(Some)
    }

    /// Records how a plan ended, and lets go of its locks.
    pub(super) fn finish(&self, saved: Saved, plan: Plan<'_>) -> Vec<Receipt> {
        let Some(journal) = &self.journal else { return plan.into_receipts() };
        let mut visibility = vec![Visibility::Readable; plan.receipts.len()];
        for step in plan.steps.iter().filter(|step| !step.target.is_readable()) {
            visibility[step.receipt] = Visibility::Secret;
        }
        let events_of = |receipts: &[Receipt]| -> Vec<NewEvent> {
            receipts.iter().zip(&visibility).map(|(receipt, &visibility)| concluded(receipt, visibility)).collect()
        };
        let Some(begun) = saved else {
            // The receipts say already that the journal failed.
            let _ = journal.append(&events_of(&plan.receipts), self.origin());
            return plan.into_receipts();
        };
        let mut plan = plan;
        for receipt in &mut plan.receipts {
            receipt.id = Some(begun.change as u64);
        }
        let conclusion = Conclusion {
            events: (begun.change..).zip(events_of(&plan.receipts)).collect(),
            changed_disk: plan.has_changed_disk(),
            reverted: plan.reverts.filter(|_| plan.receipts.iter().all(Receipt::is_verified)),
            ..Conclusion::default()
        };
        if let Err(failure) = journal.conclude(begun.change, &conclusion) {
            plan.note_all(&format!("outcome not recorded: {failure}"));
        }
        let receipts = plan.into_receipts();
        journal.prune_if_due(begun);
        receipts
    }

    /// Records attempts that never touched the disk.
    pub(super) fn attempts(&self, receipts: &mut [Receipt]) {
        let Some(journal) = &self.journal else { return };
        let events: Vec<NewEvent> = receipts.iter().map(|receipt| concluded(receipt, Visibility::Secret)).collect();
        if let Err(failure) = journal.append(&events, self.origin()) {
            for receipt in receipts {
                receipt.note(format!("not recorded: {failure}"));
            }
        }
    }

    pub(super) fn refused_read(&self, decision: &Decision) {
        self.event(NewEvent {
            subject: Subject::Read,
            outcome: Outcome::Refused,
            path: shortened(decision.resolved.as_ref().unwrap_or(&decision.path).as_str(), MAX_PATH_BYTES).into_owned(),
            footer: footer::not_read(decision),
            detail: serde_json::to_string(decision).unwrap_or_default(),
            stamp: None,
        });
    }

    /// For a decision that stands whether or not it can be recorded.
    pub(super) fn event(&self, event: NewEvent) {
        if let Some(journal) = &self.journal {
            let _ = journal.append(&[event], self.origin());
        }
    }
}

/// Whether an event may give a file's size and hash, by which a secret could be guessed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Visibility {
    Readable,
    Secret,
}

/// The event for a receipt. It never quotes the file.
pub(super) fn concluded(receipt: &Receipt, visibility: Visibility) -> NewEvent {
    let mut receipt = Receipt { diff: None, ..receipt.clone() };
    if let Some(Error::Failed(failure)) = &mut receipt.error {
        failure.drop_excerpt();
    }
    if visibility == Visibility::Secret {
        receipt.bytes = None;
        receipt.sha256 = None;
    }
    NewEvent {
        subject: Subject::Change(receipt.action),
        outcome: match receipt.status() {
            Status::Verified => Outcome::Verified,
            Status::Refused => Outcome::Refused,
            Status::Mismatch => Outcome::Mismatch,
            Status::Failed | Status::DryRun => Outcome::Failed,
        },
        path: shortened(receipt.path.as_str(), MAX_PATH_BYTES).into_owned(),
        footer: receipt.footer(),
        detail: serde_json::to_string(&receipt).unwrap_or_default(),
        stamp: receipt.error.as_ref().map(|_| stamp(receipt.path.as_std_path())),
    }
}

/// The event that stands for a receipt until its outcome is known.
pub(super) fn started(receipt: &Receipt) -> NewEvent {
    NewEvent {
        subject: Subject::Change(receipt.action),
        outcome: Outcome::Started,
        path: receipt.path.to_string(),
        footer: footer::not_written(&receipt.path, "the change was started and never confirmed"),
        detail: "{}".to_owned(),
        stamp: None,
    }
}

fn planned<'a>(step: &'a Step<'_>) -> PlannedStep<'a> {
    let after = match &step.op {
        Op::Remove => State::Absent,
        Op::Folder { mode } => State::Folder { mode: *mode },
        Op::Link(text) => State::Link { target: path_bytes(text) },
        Op::Move { from, .. } => State::MovedFrom { path: path_bytes(from.path()) },
        Op::Put(put) => match put.fingerprint() {
            Some(content) => State::file(put.intended.as_ref().map(|(_, mode)| *mode), content.sha256),
            None => State::Unknown,
        },
    };
    PlannedStep { target: &step.target, previous: step.previous.as_deref(), after, incidental: step.incidental }
}

/// A summary of a path's metadata that changes when the file does. Part of the stored format.
pub(super) fn stamp(path: &Path) -> String {
    match sys::ambient_lstat(path) {
        Ok(stat) if stat.kind == Kind::Folder => "folder".to_owned(),
        Ok(stat) => format!("{} {} {}", stat.identity.1, stat.len, stat.modified),
        Err(_) => "absent".to_owned(),
    }
}
