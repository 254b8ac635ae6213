//! The steps of one change, and the receipts that will report on them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::{Locks, Op, Step, sync_folder, verify};
use crate::error::{Code, Failure};
use crate::receipt::Receipt;
use crate::resolve::Target;
use crate::sys::Kind;

/// Each staged file holds a descriptor until it lands.
const MOST_STAGED_AHEAD: usize = 800;

pub(crate) struct Plan<'a> {
    pub(crate) steps: Vec<Step<'a>>,
    pub(crate) receipts: Vec<Receipt>,
    /// The paths that some step creates.
    created: HashSet<PathBuf>,
    locks: Locks,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(locks: Locks) -> Self {
        Self { steps: Vec::new(), receipts: Vec::new(), created: HashSet::new(), locks }
    }

    /// Starts a receipt. The steps added next belong to it.
    pub(crate) fn report(&mut self, receipt: Receipt) {
        self.receipts.push(receipt);
    }

    /// Adds a step, after any that clear its way and make its parents.
    pub(crate) fn add(&mut self, mut target: Target, op: Op<'a>, mut previous: Option<Vec<u8>>) {
        let receipt = self.receipts.len().saturating_sub(1);
        if !matches!(op, Op::Remove) {
            if target.kind().is_some_and(|kind| kind != Kind::File || !matches!(op, Op::Put(_))) {
                self.steps.push(Step { previous: previous.take(), ..Step::new(target.clone(), Op::Remove, receipt) });
                target = target.vacated();
            }
            for parent in target.missing_parents() {
                if self.created.insert(parent.path().to_owned()) {
                    self.steps.push(Step { incidental: true, ..Step::new(parent, Op::Folder { mode: None }, receipt) });
                }
            }
            self.created.insert(target.path().to_owned());
        }
        self.steps.push(Step { previous, ..Step::new(target, op, receipt) });
    }

    /// Removes a folder in passing, if the other steps leave it empty.
    pub(crate) fn tidy(&mut self, folder: Target) {
        self.steps
            .push(Step { incidental: true, ..Step::new(folder, Op::Remove, self.receipts.len().saturating_sub(1)) });
    }

    /// Orders the steps and stages new content. The targets are not touched.
    pub(crate) fn stage(&mut self) -> Result<(), (usize, Failure)> {
        // Removals go last, so that a crash loses nothing, unless they are in a new entry's way.
        let created = &self.created;
        self.steps.sort_by_cached_key(|step| {
            let path = step.target.path();
            let depth = path.components().count() as isize;
            match step.op {
                Op::Remove if path.ancestors().any(|above| created.contains(above)) => (0, -depth),
                Op::Remove => (2, -depth),
                _ => (1, depth),
            }
        });
        let puts = self.steps.iter_mut().filter_map(|step| match &mut step.op {
            Op::Put(put) => Some((put, &step.target, step.receipt)),
            _ => None,
        });
        for (put, target, receipt) in puts.take(MOST_STAGED_AHEAD) {
            let mut notes = Vec::new();
            put.stage(target, &mut notes).map_err(|failure| (receipt, failure.at(target.asked())))?;
            notes.into_iter().for_each(|note| self.receipts[receipt].note(note));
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
            let receipt = &mut self.receipts[step.receipt];
            if let (Op::Put(put), false) = (&step.op, receipt.unseen) {
                (receipt.bytes, receipt.sha256) =
                    put.fingerprint().map(|content| (content.len, content.sha256)).unzip();
            }
        }
        self.receipts.iter_mut().for_each(|receipt| receipt.dry_run = true);
        self.receipts
    }

    /// Marks every receipt as not landed, because of one.
    pub(crate) fn abandon(&mut self, culprit: usize, failure: &Failure) {
        let cause = format!("nothing was changed, because of {}", self.receipts[culprit].path);
        for (index, receipt) in self.receipts.iter_mut().enumerate() {
            receipt.fail(if index == culprit { failure.clone() } else { Failure::new(Code::Aborted, &cause) });
        }
    }

    /// Applies the staged steps and settles the receipts. Returns whether the disk may have changed.
    pub(crate) fn land(&mut self) -> bool {
        for step in &mut self.steps {
            let Op::Put(put) = &mut step.op else { continue };
            if let Err(failure) = put.make_durable(&mut self.receipts[step.receipt].notes) {
                let (culprit, failure) = (step.receipt, failure.at(step.target.asked()));
                self.abandon(culprit, &failure);
                return false;
            }
        }
        for index in 0..self.steps.len() {
            let step = &mut self.steps[index];
            let is_locked = step.target.path().parent().is_some_and(|folder| self.locks.holds(folder));
            let mut notes = Vec::new();
            if let Err(failure) = step.apply(is_locked, &mut notes) {
                let failure = failure.at(step.target.asked());
                return self.roll_back(index, &failure);
            }
            notes.into_iter().for_each(|note| self.receipts[step.receipt].note(note));
        }
        self.confirm(self.steps.len());
        true
    }

    /// Syncs and reads back the first `landed` steps.
    fn confirm(&mut self, landed: usize) {
        let steps = &self.steps[..landed];
        let removed: HashSet<&Path> =
            steps.iter().filter(|step| matches!(step.op, Op::Remove)).map(|step| step.target.path()).collect();
        // What is beneath a removed folder is confirmed by that folder's absence.
        let is_subsumed = |target: &Target| target.path().parent().is_some_and(|parent| removed.contains(parent));
        let mut folders: BTreeMap<Option<&Path>, (&Target, Vec<usize>)> = BTreeMap::new();
        for step in steps.iter().filter(|step| !(matches!(step.op, Op::Remove) && is_subsumed(&step.target))) {
            let left =
                if let Op::Move { from, .. } = &step.op { Some(from).filter(|from| !is_subsumed(from)) } else { None };
            for target in left.into_iter().chain([&step.target]) {
                folders.entry(target.path().parent()).or_insert((target, Vec::new())).1.push(step.receipt);
            }
        }
        for (target, receipts) in folders.into_values() {
            let mut notes = Vec::new();
            match target.open_parent() {
                Ok(dir) => sync_folder(&dir, &mut notes),
                Err(_) => notes.push(super::put::NOT_SYNCED.to_owned()),
            }
            notes.extend(self.locks.incomplete.then(|| "not locked against other writers".to_owned()));
            receipts.into_iter().for_each(|receipt| notes.iter().for_each(|note| self.receipts[receipt].note(note)));
        }
        for step in steps {
            let is_removal = matches!(step.op, Op::Remove);
            if is_removal && (is_subsumed(&step.target) || self.created.contains(step.target.path())) {
                continue;
            }
            let receipt = &mut self.receipts[step.receipt];
            match (verify::verify(step), &step.op) {
                (Err(_), Op::Remove) if step.incidental => {
                    receipt.note(format!("left the folder {}", crate::text::utf8(step.target.path())))
                }
                (Err(failure), _) => receipt.fail(failure.at(step.target.asked())),
                (Ok(()), Op::Put(put))
                    if receipt.error.is_none()
                        && !receipt.unseen
                        && receipt.path == crate::text::utf8(step.target.path()) =>
                {
                    (receipt.bytes, receipt.sha256) =
                        put.fingerprint().map(|content| (content.len, content.sha256)).unzip();
                }
                (Ok(()), _) => {}
            }
        }
    }

    /// Rolls back after step `failed`, as far as can be. Returns whether anything stays changed.
    fn roll_back(&mut self, failed: usize, failure: &Failure) -> bool {
        let mut standing = failed;
        if self.steps[..failed].iter().all(Step::can_roll_back) {
            while standing > 0 && self.steps[standing - 1].roll_back().is_ok() {
                standing -= 1;
            }
        }
        let culprit = self.steps[failed].receipt;
        if standing == 0 {
            self.abandon(culprit, failure);
            return failure.code() == Code::Partial;
        }
        self.confirm(standing);
        let mut progress = vec![(0, 0); self.receipts.len()];
        for (index, step) in self.steps.iter().enumerate().filter(|(_, step)| !step.incidental) {
            progress[step.receipt].0 += usize::from(index < standing);
            progress[step.receipt].1 += 1;
        }
        for (index, (receipt, (landed, planned))) in self.receipts.iter_mut().zip(progress).enumerate() {
            match landed {
                0 if index == culprit => receipt.fail(failure.clone()),
                0 => receipt.fail(Failure::new(Code::Aborted, format!("not changed, because of {failure}"))),
                _ if landed == planned => {
                    receipt.note("this landed and could not be rolled back, though the rest of the change failed")
                }
                _ => receipt
                    .fail(Failure::new(Code::Partial, format!("{landed} of {planned} steps landed, then: {failure}"))),
            }
        }
        true
    }
}
