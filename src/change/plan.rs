//! The steps of one change, and the receipts that will report on them.
//!
//! What a crash leaves, by when it comes:
//!
//! - While staging: nothing. New content has no name yet, or one that the `staging` rule covers.
//! - While landing: each path holds its old entry or its new one, since a step is one rename, link or
//!   unlink of content that is synced already. Removals go last, so what was moved is never in
//!   neither place. The journal has every old version by then, so undo can finish the way back.
//! - While verifying: the whole change, with no receipt.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::{Fingerprint, Locks, Op, Step, SyncedSystems, sync_folder, verify};
use crate::error::{Code, Error, Failure};
use crate::progress::Progress;
use crate::receipt::Receipt;
use crate::resolve::{Departures, Target};
use crate::sys::{self, Kind};
use crate::text::utf8;

/// Each staged file holds a descriptor until it lands.
const MOST_STAGED_AHEAD: usize = 800;
/// With more files or folders than this, one sync of the file system serves them all.
const MOST_SYNCED_SINGLY: usize = 32;
/// With more steps than this, a plan takes long enough to keep other writers waiting.
const MOST_STEPS_OF_A_SMALL_PLAN: usize = 500;

pub(crate) struct Plan<'a> {
    pub(crate) steps: Vec<Step<'a>>,
    pub(crate) receipts: Vec<Receipt>,
    /// The paths that some step creates.
    created: HashSet<PathBuf>,
    locks: Locks,
    pub(crate) progress: Progress,
    /// Puts before this step are staged.
    staged: usize,
    /// How many steps stand on the disk.
    landed: usize,
    /// The step that failed while landing, and why.
    stopped_at: Option<(usize, Failure)>,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(locks: Locks) -> Self {
        Self {
            steps: Vec::new(),
            receipts: Vec::new(),
            created: HashSet::new(),
            locks,
            progress: Progress::default(),
            staged: 0,
            landed: 0,
            stopped_at: None,
        }
    }

    /// Starts a receipt. The steps added next belong to it.
    pub(crate) fn report(&mut self, receipt: Receipt) {
        self.receipts.push(receipt);
    }

    /// Adds a note to the receipt that was started last.
    pub(crate) fn note(&mut self, note: impl Into<String>) {
        if let Some(receipt) = self.receipts.last_mut() {
            receipt.note(note);
        }
    }

    pub(crate) fn note_all(&mut self, note: &str) {
        for receipt in &mut self.receipts {
            receipt.note(note);
        }
    }

    /// Adds a step, after any that clear its way and make its parents.
    pub(crate) fn add(&mut self, mut target: Target, op: Op<'a>, mut previous: Option<Vec<u8>>) {
        let receipt = self.receipts.len().saturating_sub(1);
        if !matches!(op, Op::Remove | Op::Adjust(_)) {
            if target.kind().is_some_and(|kind| kind != Kind::File || !matches!(op, Op::Put(_))) {
                self.steps.push(Step { previous: previous.take(), ..Step::new(target.clone(), Op::Remove, receipt) });
                target = target.vacated();
            }
            for parent in target.missing_parents() {
                if self.created.insert(parent.path().to_owned()) {
                    self.steps.push(Step { incidental: true, ..Step::new(parent, Op::folder(None), receipt) });
                }
            }
            self.created.insert(target.path().to_owned());
        }
        self.steps.push(Step { previous, ..Step::new(target, op, receipt) });
    }

    /// Has a path's removal come first, since a new entry takes its name in another case.
    pub(crate) fn make_way(&mut self, path: &Path) {
        self.created.insert(path.to_owned());
    }

    /// Removes, on the way, a leftover or a folder that the other steps leave empty.
    pub(crate) fn tidy(&mut self, folder: Target) {
        self.steps
            .push(Step { incidental: true, ..Step::new(folder, Op::Remove, self.receipts.len().saturating_sub(1)) });
    }

    /// The names that the plan takes away, and the links that it makes.
    pub(crate) fn departures(&self) -> Departures<'_> {
        let mut departures = Departures::default();
        for step in &self.steps {
            match &step.op {
                Op::Remove | Op::Put(_) => departures.removed.push(&step.target),
                Op::Move { from, descendants } => departures.moved.push((from, descendants, &step.target)),
                Op::Link(_) => departures.new_links.push(&step.target),
                Op::Folder(_) | Op::Adjust(_) => {}
            }
        }
        departures
    }

    /// The receipt that reports on a path, or else the first.
    pub(crate) fn receipt_for(&self, path: Option<&camino::Utf8Path>) -> usize {
        let step = self.steps.iter().find(|step| Some(utf8(step.target.path()).as_path()) == path);
        step.map_or(0, |step| step.receipt)
    }

    /// Orders the steps and stages new content. The targets are not touched.
    /// A failure is put on the receipts too.
    pub(crate) fn stage(&mut self) -> Result<(), Failure> {
        // Removals go last, so that a crash loses nothing, unless they are in a new entry's way.
        let created = &self.created;
        self.steps.sort_by_cached_key(|step| {
            let path = step.target.path();
            let depth = path.components().count() as isize;
            match &step.op {
                Op::Adjust(adjustment) if adjustment.opens_a_folder() && step.target.stat().is_some() => (-1, depth),
                Op::Adjust(_) => (3, -depth),
                // Every spelling leads to the same place, and Windows renames no folder that holds a staged file.
                Op::Move { from, .. } if from.is_spelling_of(&step.target) => (4, -depth),
                Op::Remove if path.ancestors().any(|above| created.contains(above)) => (0, -depth),
                Op::Remove => (2, -depth),
                _ => (1, depth),
            }
        });
        // A lock is there to keep a file from changing between its reading and its replacement.
        let replaces = |step: &Step<'_>| matches!(step.op, Op::Put(_)) && step.target.stat().is_some();
        if self.steps.len() > MOST_STEPS_OF_A_SMALL_PLAN && !self.steps.iter().any(replaces) {
            self.locks = Locks::default();
        }
        self.stage_more().map_err(|(index, failure)| {
            self.abandon(self.steps[index].receipt, failure.clone());
            failure
        })?;
        for step in &mut self.steps[self.staged..] {
            if let Op::Put(put) = &mut step.op {
                put.postpone();
            }
        }
        Ok(())
    }

    /// Stages the next files. An error names the step.
    fn stage_more(&mut self) -> Result<(), (usize, Failure)> {
        let mut files = 0;
        while let Some(step) = self.steps.get_mut(self.staged) {
            if let Op::Put(put) = &mut step.op {
                if files == MOST_STAGED_AHEAD {
                    break;
                }
                let mut notes = Vec::new();
                put.stage(&step.target, &mut notes)
                    .map_err(|failure| (self.staged, failure.at(step.target.asked())))?;
                self.receipts[step.receipt].add_notes(notes);
                files += 1;
            }
            self.staged += 1;
        }
        Ok(())
    }

    /// Syncs what is staged and has not landed.
    fn make_durable(&mut self) -> Result<(), (usize, Failure)> {
        let steps = &mut self.steps[self.landed..self.staged];
        let is_bulk = steps.iter().filter(|step| matches!(step.op, Op::Put(_))).count() > MOST_SYNCED_SINGLY;
        let mut synced = SyncedSystems::default();
        for (index, step) in (self.landed..).zip(steps) {
            let Op::Put(put) = &mut step.op else { continue };
            if is_bulk {
                put.sync_in_bulk(&mut synced);
            }
            let mut notes = Vec::new();
            put.make_durable(&mut notes).map_err(|failure| (index, failure.at(step.target.asked())))?;
            self.receipts[step.receipt].add_notes(notes);
        }
        Ok(())
    }

    /// Lets go of the locks.
    pub(crate) fn into_receipts(self) -> Vec<Receipt> {
        self.receipts
    }

    /// Fills in the receipts as for a dry run.
    pub(crate) fn preview(mut self) -> Vec<Receipt> {
        for step in &self.steps {
            if let Op::Put(put) = &step.op {
                describe_content(&mut self.receipts[step.receipt], put.fingerprint());
            }
        }
        for receipt in &mut self.receipts {
            receipt.dry_run = true;
        }
        self.receipts
    }

    /// Marks every receipt as not landed, because of one.
    pub(crate) fn abandon(&mut self, culprit: usize, error: impl Into<Error>) {
        let error = error.into();
        let cause = format!("nothing was changed, because of {}", self.receipts[culprit].path);
        for (index, receipt) in self.receipts.iter_mut().enumerate() {
            receipt.fail(if index == culprit { error.clone() } else { Failure::new(Code::Aborted, &cause).into() });
        }
    }

    /// Applies the steps. If one fails, those before it are rolled back as far as they can be.
    pub(crate) fn land(&mut self) {
        self.stopped_at = self.apply_steps().err();
        if self.stopped_at.is_some() {
            self.roll_back();
        }
    }

    fn apply_steps(&mut self) -> Result<(), (usize, Failure)> {
        let total = self.steps.len();
        while self.landed < total {
            if self.landed == self.staged {
                self.stage_more()?;
            }
            self.make_durable()?;
            for step in &mut self.steps[self.landed..self.staged] {
                let locking = self.locks.of(step.target.path().parent());
                let mut notes = Vec::new();
                step.apply(locking, &mut notes).map_err(|failure| (self.landed, failure.at(step.target.asked())))?;
                self.receipts[step.receipt].add_notes(notes);
                self.landed += 1;
                self.progress.report("changing", self.landed, total);
            }
        }
        Ok(())
    }

    fn roll_back(&mut self) {
        if self.steps[..self.landed].iter().all(Step::can_roll_back) {
            while self.landed > 0 && self.steps[self.landed - 1].roll_back().is_ok() {
                self.landed -= 1;
            }
        }
    }

    /// Whether anything may differ from before [`Self::land`].
    pub(crate) fn has_changed_disk(&self) -> bool {
        self.landed > 0 || self.stopped_at.as_ref().is_some_and(|(_, failure)| failure.code() == Code::Partial)
    }

    /// Syncs and reads back what has landed, and settles every receipt.
    pub(crate) fn verify(&mut self) {
        let steps = &self.steps[..self.landed];
        let removed: HashSet<&Path> =
            steps.iter().filter(|step| matches!(step.op, Op::Remove)).map(|step| step.target.path()).collect();
        // What was beneath a removed folder is confirmed by that folder's absence.
        let is_subsumed = |target: &Target| target.path().parent().is_some_and(|parent| removed.contains(parent));
        let mut folders: BTreeMap<Option<&Path>, (&Target, BTreeSet<usize>)> = BTreeMap::new();
        for step in steps {
            let touched = match &step.op {
                Op::Remove | Op::Adjust(_) if is_subsumed(&step.target) => vec![],
                Op::Move { from, .. } if !is_subsumed(from) => vec![&**from, &step.target],
                _ => vec![&step.target],
            };
            for target in touched {
                folders.entry(target.path().parent()).or_insert((target, BTreeSet::new())).1.insert(step.receipt);
            }
        }
        let is_bulk = folders.len() > MOST_SYNCED_SINGLY;
        let mut synced = SyncedSystems::default();
        for (target, receipts) in folders.into_values() {
            let mut notes = Vec::new();
            match target.open_parent() {
                Ok(dir) if is_bulk && sys::open_for_sync(&dir).is_ok_and(|folder| synced.covers(&folder)) => {}
                Ok(dir) => sync_folder(&dir, &mut notes),
                Err(_) => notes.push(super::put::NOT_SYNCED.to_owned()),
            }
            if self.locks.incomplete {
                notes.push("not locked against other writers".to_owned());
            }
            for receipt in receipts {
                self.receipts[receipt].add_notes(notes.clone());
            }
        }
        for (index, step) in steps.iter().enumerate() {
            let path = step.target.path();
            let is_overtaken = match step.op {
                Op::Remove => is_subsumed(&step.target) || self.created.contains(path),
                Op::Adjust(_) => step.target.stat().is_some() && removed.contains(path),
                _ => false,
            };
            if !is_overtaken {
                read_back(step, &mut self.receipts[step.receipt]);
            }
            self.progress.report("verifying", index + 1, steps.len());
        }
        if let Some((failed, failure)) = self.stopped_at.clone() {
            self.report_stop(self.steps[failed].receipt, &failure);
        }
    }

    /// Says on each receipt how much of it stands, after a step of the receipt `culprit` failed.
    fn report_stop(&mut self, culprit: usize, failure: &Failure) {
        if self.landed == 0 {
            return self.abandon(culprit, failure.clone());
        }
        let mut landed = vec![0; self.receipts.len()];
        let mut planned = vec![0; self.receipts.len()];
        for (index, step) in self.steps.iter().enumerate().filter(|(_, step)| !step.incidental) {
            landed[step.receipt] += usize::from(index < self.landed);
            planned[step.receipt] += 1;
        }
        for (index, receipt) in self.receipts.iter_mut().enumerate() {
            let (landed, planned) = (landed[index], planned[index]);
            if landed == 0 && index == culprit {
                receipt.fail(failure.clone());
            } else if landed == 0 {
                receipt.fail(Failure::new(Code::Aborted, format!("not changed, because of {failure}")));
            } else if landed == planned {
                receipt.note("this landed and could not be rolled back, though the rest of the change failed");
            } else {
                receipt
                    .fail(Failure::new(Code::Partial, format!("{landed} of {planned} steps landed, then: {failure}")));
            }
        }
    }
}

fn read_back(step: &Step<'_>, receipt: &mut Receipt) {
    match (verify::verify(step), &step.op) {
        (Err(_), Op::Remove) if step.incidental => {
            receipt.note(format!("left the folder {}", utf8(step.target.path())))
        }
        (Err(failure), _) => receipt.fail(failure.at(step.target.asked())),
        (Ok(()), Op::Put(put)) if receipt.error.is_none() && receipt.path == utf8(step.target.path()) => {
            describe_content(receipt, put.fingerprint());
        }
        (Ok(()), _) => {}
    }
}

/// Gives the size and hash, unless they would let content that the caller has not seen be guessed.
fn describe_content(receipt: &mut Receipt, content: Option<Fingerprint>) {
    if let Some(content) = content
        && !receipt.unseen
    {
        receipt.bytes = Some(content.len);
        receipt.sha256 = Some(content.sha256);
    }
}
