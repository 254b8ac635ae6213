//! Turns plans and receipts into the journal's events.

use std::sync::Arc;

use super::History;
use crate::change::{Op, Plan, Step};
use crate::decision::{Access, Decision};
use crate::error::{Code, Error, Failure};
use crate::footer;
use crate::journal::{
    Begun, ChangeId, Conclusion, Journal, NewEvent, Origin, Outcome, PlannedStep, State, Subject, Visibility,
};
use crate::journal::{Owner, Sight};
use crate::policy::roots;
use crate::project::Project;
use crate::receipt::{Receipt, Status};
use crate::secrets::Masker;
use crate::sys::{self, Kind, path_bytes};
use crate::text::shortened;

const MAX_PATH_BYTES: usize = 8192;

/// A guard's journal, if it has one, and the session that it writes for.
#[derive(Debug, Clone, Default)]
pub(crate) struct Recorder {
    pub(crate) journal: Option<Arc<Journal>>,
    pub(crate) session: Option<String>,
    /// What to keep out of the journal's rows. Set if there is a journal.
    pub(crate) secrets: Option<Arc<Project>>,
    /// Set while the guard takes a change back.
    pub(crate) undoing: Option<Undoing>,
    /// The caller has said that old content need not be kept.
    pub(crate) waives_undo: bool,
}

/// What ties an undo to the rest of the history.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Undoing {
    pub(crate) change: ChangeId,
    /// The first undo of those that go together with this one.
    pub(crate) batch: Option<ChangeId>,
    /// Nothing of the change stands afterwards.
    pub(crate) is_whole: bool,
    /// It may replace what someone else has written since.
    pub(crate) is_forced: bool,
    /// A person is taking back a command, so a link that it made under a protected name may go.
    pub(crate) frees_links: bool,
}

/// What a plan replaces is safe in the journal, if there is one.
pub(crate) type Saved = Option<Begun>;

impl Recorder {
    pub(crate) fn new(project: &Arc<Project>, session: Option<String>, history: History) -> Result<Self, Failure> {
        let mut recorder = Self { session, ..Self::default() };
        if history != History::InMemory {
            let roots = project.work_roots().or_else(|| roots::common(project.resolver().roots(), Access::Read));
            let sight = if history == History::OfEveryone { Sight::Everyone } else { Sight::SameRoots };
            let journal = Journal::new(project.environment(), &Owner::new(&roots.unwrap_or_default()), sight)?;
            recorder.journal = Some(Arc::new(journal));
            recorder.secrets = Some(Arc::clone(project));
        }
        Ok(recorder)
    }

    /// The next use opens the journal again.
    pub(crate) fn close(&self) {
        if let Some(journal) = &self.journal {
            journal.close();
        }
    }

    pub(crate) fn has_journal(&self) -> bool {
        self.journal.is_some()
    }

    pub(crate) fn journal(&self) -> Result<&Journal, Failure> {
        self.journal.as_deref().ok_or_else(|| Failure::new(Code::Journal, "this guard was built without a journal"))
    }

    pub(crate) fn origin(&self) -> Origin<'_> {
        Origin {
            session: self.session.as_deref(),
            call: None,
            roots: self.journal.as_ref().map(|journal| journal.roots.as_str()),
            reverts: self.undoing.map(|undoing| undoing.change),
            batch: self.undoing.and_then(|undoing| undoing.batch),
        }
    }

    pub(crate) fn frees_links(&self) -> bool {
        self.undoing.is_some_and(|undoing| undoing.frees_links)
    }

    /// Whether content may be destroyed although it could not be saved, for this cause.
    pub(crate) fn accepts_loss(&self, cause: &Failure) -> bool {
        // An undo destroys only the work that it was asked to take back.
        self.waives_undo || (cause.code() == Code::TooLarge && self.undoing.is_some_and(|undoing| !undoing.is_forced))
    }

    /// Records what a plan is about to do, and keeps what it replaces. `call` names the agent's
    /// own tool call, if that is what will carry it out.
    pub(crate) fn save(&self, plan: &Plan<'_>, call: Option<&str>) -> Result<Saved, Failure> {
        let Some(journal) = &self.journal else { return Ok(None) };
        if self.waives_undo {
            return Err(Failure::new(Code::Journal, "the old content was not kept, as asked"));
        }
        let replaced =
            recorded_steps(plan).filter(|step| !matches!(step.op, Op::Adjust(_))).filter_map(|step| step.target.stat());
        journal.require_room(replaced.filter(|stat| stat.kind == Kind::File).map(|stat| stat.len).sum())?;
        let outcome = if call.is_some() { Outcome::Announced } else { Outcome::Started };
        let events: Vec<NewEvent> = plan.receipts.iter().map(|receipt| unconfirmed(receipt, outcome)).collect();
        let origin = Origin { call, ..self.origin() };
        journal.begin(&events, recorded_steps(plan).map(planned), origin, (&plan.progress, plan.steps.len())).map(Some)
    }

    /// Records how a plan ended, and lets go of its locks.
    pub(crate) fn finish(&self, saved: Result<Saved, Failure>, mut plan: Plan<'_>) -> Vec<Receipt> {
        let Some(journal) = &self.journal else { return plan.into_receipts() };
        let is_taken_back =
            self.undoing.is_some_and(|undoing| undoing.is_whole) && plan.receipts.iter().all(Receipt::is_verified);
        let mut conclusion = Conclusion {
            changed_disk: plan.has_changed_disk(),
            reverted: self.origin().reverts.filter(|_| is_taken_back),
            ..Conclusion::default()
        };
        let recorded = match &saved {
            Ok(None) => Ok(()),
            Ok(Some(begun)) => {
                set_ids(&mut plan, begun.change);
                conclusion.events = (begun.change..).zip(self.masked(events_of(&plan), &plan.receipts)).collect();
                conclusion.states = late_states(&plan, begun.first_step);
                journal.conclude(begun.change, &conclusion)
            }
            // The mark keeps undo from passing over this change to an older one.
            Err(cause) => {
                let loss = conclusion.changed_disk.then(|| cause.message().to_owned());
                let events: Vec<_> = self
                    .masked(events_of(&plan), &plan.receipts)
                    .into_iter()
                    .map(|event| NewEvent { loss: loss.clone(), ..event })
                    .collect();
                journal.append(&events, self.origin()).and_then(|change| journal.conclude(change, &conclusion))
            }
        };
        if let Err(failure) = recorded {
            self.spill(&plan.receipts);
            if saved.is_ok() {
                plan.note_all(&format!("outcome not recorded: {failure}"));
            }
        }
        let receipts = plan.into_receipts();
        if let Ok(Some(begun)) = saved {
            journal.prune_if_due(begun);
        }
        receipts
    }

    /// Records attempts that never touched the disk.
    pub(crate) fn attempts(&self, receipts: &mut [Receipt]) {
        let Some(journal) = &self.journal else { return };
        let events: Vec<NewEvent> = receipts.iter().map(|receipt| concluded(receipt, Visibility::Secret)).collect();
        if let Err(failure) = journal.append(&self.masked(events, receipts), self.origin()) {
            self.spill(receipts);
            for receipt in receipts {
                receipt.note(format!("not recorded: {failure}"));
            }
        }
    }

    /// Keeps the footers of what did not land, when the database will not.
    fn spill(&self, receipts: &[Receipt]) {
        let Some(journal) = &self.journal else { return };
        let failed = receipts.iter().filter(|receipt| receipt.error.is_some());
        for event in self.masked(failed.map(|receipt| concluded(receipt, Visibility::Secret)).collect(), receipts) {
            journal.spill(self.session.as_deref(), &event.footer);
        }
    }

    pub(crate) fn refused_read(&self, decision: &Decision) {
        let event = NewEvent {
            subject: Subject::Read,
            outcome: Outcome::Refused,
            path: shortened(decision.resolved.as_ref().unwrap_or(&decision.path).as_str(), MAX_PATH_BYTES).into_owned(),
            footer: footer::not_read(decision),
            detail: serde_json::to_string(decision).unwrap_or_default(),
            stamp: None,
            loss: None,
        };
        if let Some(masker) = self.secrets.as_ref().map(|secrets| secrets.masker()) {
            self.event(with_masks(&masker, NewEvent { path: masker.mask_text(&event.path), ..event }));
        }
    }

    /// Errors and notes may quote the caller. A row with neither has only a file's name, which undo
    /// needs as it is, so an ordinary change is spared the search for dotenv files.
    fn masked(&self, events: Vec<NewEvent>, receipts: &[Receipt]) -> Vec<NewEvent> {
        let quotes = |receipt: &Receipt| receipt.error.is_some() || !receipt.notes.is_empty();
        let Some(secrets) = self.secrets.as_ref().filter(|_| receipts.iter().any(quotes)) else { return events };
        let masker = secrets.masker();
        events.into_iter().map(|event| with_masks(&masker, event)).collect()
    }

    /// For a decision that stands whether or not it can be recorded.
    pub(crate) fn event(&self, event: NewEvent) {
        let Some(journal) = &self.journal else { return };
        let belongs_in_turn_footer = event.outcome == Outcome::Refused && event.subject != Subject::Read;
        if journal.append(std::slice::from_ref(&event), self.origin()).is_err() && belongs_in_turn_footer {
            journal.spill(self.session.as_deref(), &event.footer);
        }
    }
}

fn with_masks(masker: &Masker, event: NewEvent) -> NewEvent {
    let mut detail: serde_json::Value = serde_json::from_str(&event.detail).unwrap_or_default();
    let detail = if masker.mask_json(&mut detail) { detail.to_string() } else { event.detail };
    NewEvent { footer: masker.mask_text(&event.footer), detail, ..event }
}

fn recorded_steps<'p, 'a>(plan: &'p Plan<'a>) -> impl Iterator<Item = &'p Step<'a>> {
    plan.steps.iter().filter(|step| !step.target.is_leftover())
}

fn set_ids(plan: &mut Plan<'_>, change: ChangeId) {
    for receipt in &mut plan.receipts {
        receipt.id = Some(change as u64);
    }
}

fn events_of(plan: &Plan<'_>) -> Vec<NewEvent> {
    let mut visibility = vec![Visibility::Readable; plan.receipts.len()];
    for step in plan.steps.iter().filter(|step| !step.target.is_readable()) {
        visibility[step.receipt] = Visibility::Secret;
    }
    plan.receipts.iter().zip(visibility).map(|(receipt, visibility)| concluded(receipt, visibility)).collect()
}

/// What the files hold that were read only while the plan landed, by the rows of their steps.
fn late_states(plan: &Plan<'_>, first_row: i64) -> Vec<(i64, State)> {
    let mut states = Vec::new();
    for (row, step) in (first_row..).zip(recorded_steps(plan)) {
        if let Op::Put(put) = &step.op
            && put.was_read_late()
            && let Some(content) = put.fingerprint()
        {
            states.push((row, State::file(put.mode(), Some(content.sha256))));
        }
    }
    states
}

/// The event for a receipt. It never quotes the file, nor gives a size and hash by which a secret could be guessed.
pub(crate) fn concluded(receipt: &Receipt, visibility: Visibility) -> NewEvent {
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
        stamp: receipt.error.as_ref().map(|_| sys::stored_stamp(receipt.path.as_std_path())),
        loss: None,
    }
}

/// The event that stands for a receipt until its outcome is known.
pub(crate) fn unconfirmed(receipt: &Receipt, outcome: Outcome) -> NewEvent {
    let cause = match outcome {
        Outcome::Announced => "the change was announced and never confirmed",
        _ => "the change was started and never confirmed",
    };
    NewEvent {
        subject: Subject::Change(receipt.action),
        outcome,
        path: receipt.path.to_string(),
        footer: footer::not_written(&receipt.path, cause),
        detail: "{}".to_owned(),
        stamp: None,
        loss: None,
    }
}

fn planned<'a>(step: &'a Step<'_>) -> Result<PlannedStep<'a>, Failure> {
    let after = match &step.op {
        Op::Remove => State::Absent,
        Op::Folder(metadata) => State::folder(metadata.mode),
        Op::Adjust(wanted) if wanted.kind == Kind::Folder => State::folder(Some(wanted.mode)),
        Op::Adjust(wanted) => State::file(Some(wanted.mode), wanted.content.clone()),
        Op::Link(text) => State::Link { target: path_bytes(text) },
        Op::Move { from, .. } => {
            State::MovedFrom { path: path_bytes(from.path()), holds: Some(State::before_move(from)?.into()) }
        }
        Op::Put(put) => {
            put.fingerprint().map_or(State::Unknown, |content| State::file(put.mode(), Some(content.sha256)))
        }
    };
    Ok(PlannedStep {
        target: &step.target,
        previous: step.previous.as_deref(),
        next: if let Op::Put(put) = &step.op { put.bytes_in_memory() } else { None },
        after,
        keeps_content: matches!(step.op, Op::Adjust(_)),
        incidental: step.incidental,
    })
}
