//! Goes through the chosen changes, first on a forecast and then on the disk. A change takes a round for each of its
//! repositories and live databases, and one for its files.

use super::assess::{self, Assessment, Assessor, Obstacle};
use super::forecast::Forecast;
use super::item::{self, Need};
use super::repository::{GitForecast, Round};
use super::{Conflicts, UndoOptions, database, plan};
use crate::commit::{Committer, HiddenFiles, Undoing};
use crate::error::{Code, Failure};
use crate::history::History;
use crate::history::snapshot::Phase;
use crate::journal::{Candidate, ChangeId};
use crate::receipt::Receipt;

fn first_id(receipts: &[Receipt]) -> Option<ChangeId> {
    receipts.iter().find_map(Receipt::id).map(|id| id as ChangeId)
}

impl History {
    /// The receipts of a dry run. The inner error has those of the obstacles that stop the whole.
    pub(super) fn foresee(
        &self,
        assessor: &Assessor<'_>,
        mut obstacles: Vec<Obstacle>,
    ) -> Result<Result<Vec<Receipt>, Vec<Receipt>>, Failure> {
        let (mut forecast, mut receipts) = (Forecast::default(), Vec::new());
        let mut repositories = GitForecast::new(self)?;
        for change in assessor.selected {
            let steps = assessor.remaining_steps(change)?;
            let mut returning = Vec::new();
            for round in assessor.rounds(change, &steps) {
                match round.foresee(&mut repositories) {
                    Ok(receipt) => {
                        receipts.push(Receipt { dry_run: true, ..receipt });
                        if repositories.has(round.folder) {
                            returning.push(round.folder);
                        } else {
                            forecast.expect_git_folder(round.folder, false);
                        }
                    }
                    Err(failure) => obstacles.push((round.folder.to_owned(), failure.into())),
                }
            }
            let assessment = assessor.assess(change, &steps, assessor.judge(change, &steps), &forecast)?;
            for item in &assessment.items {
                forecast.expect(item);
            }
            returning.into_iter().for_each(|folder| forecast.expect_git_folder(folder, true));
            forecast.expect_tidied(&assessment.parents)?;
            receipts.extend(
                plan::receipts(change, &assessment.items)
                    .into_iter()
                    .map(|(_, receipt)| Receipt { dry_run: true, ..receipt }),
            );
            obstacles.extend(assessment.obstacles);
            if assessor.options.conflicts != Conflicts::Skip && !obstacles.is_empty() {
                return Ok(Err(self.stopped_by(obstacles)));
            }
        }
        Ok(Ok([receipts, self.failures(obstacles)].concat()))
    }

    pub(super) fn take_back_all(&self, assessor: &Assessor<'_>) -> Result<Vec<Receipt>, Failure> {
        let (mut receipts, mut batch) = (Vec::<Receipt>::new(), None);
        for change in assessor.selected {
            let done = self
                .take_back(assessor, change, batch)
                .unwrap_or_else(|failure| self.stopped_by(vec![(change.path.clone(), failure.into())]));
            batch = batch.or(first_id(&done));
            let has_failed = done.iter().any(|receipt| receipt.error.is_some());
            receipts.extend(done);
            if has_failed && assessor.options.conflicts != Conflicts::Skip {
                if receipts.iter().any(Receipt::is_verified)
                    && let Some(batch) = batch
                    && self.redo(assessor.options, batch)?
                {
                    for receipt in receipts.iter_mut().filter(|receipt| receipt.is_verified()) {
                        receipt.fail(Failure::new(
                            Code::Aborted,
                            "left as it was, since the rest could not be taken back",
                        ));
                    }
                }
                break;
            }
        }
        Ok(receipts)
    }

    /// Takes back a batch of undos. Returns whether all of that landed.
    fn redo(&self, options: &UndoOptions, batch: ChangeId) -> Result<bool, Failure> {
        let undos = self.journal()?.batch_of(batch)?.unwrap_or_default();
        let options = UndoOptions { conflicts: Conflicts::Skip, ..options.clone() };
        let receipts =
            self.take_back_all(&Assessor { history: self, options: &options, path: None, selected: &undos })?;
        Ok(receipts.iter().all(Receipt::is_verified))
    }

    fn take_back(
        &self,
        assessor: &Assessor<'_>,
        change: &Candidate,
        batch: Option<ChangeId>,
    ) -> Result<Vec<Receipt>, Failure> {
        if self.journal()?.git_folders(change.change)?.is_empty() {
            return self.take_back_files(assessor, change, batch, true);
        }
        // What a running command has done to git so far is its own, and what follows here is not.
        for open in self.running()? {
            self.take_snapshot(&open.root, Phase::Meanwhile)?;
        }
        let steps = assessor.remaining_steps(change)?;
        let (first, last): (Vec<_>, Vec<_>) = assessor.rounds(change, &steps).partition(Round::comes_first);
        let rounds = first.iter().map(Some).chain([None]).chain(last.iter().rev().map(Some));
        let mut receipts = Vec::new();
        for round in rounds {
            let batch = batch.or(first_id(&receipts));
            let done = match round {
                Some(round) => {
                    round.take_back(&self.committer_of_undo(assessor, change, batch, false)).map(|it| vec![it])
                }
                None => self.take_back_files(assessor, change, batch, false),
            };
            let path = round.map_or(&*change.path, |round| round.folder);
            receipts.extend(done.unwrap_or_else(|failure| self.stopped_by(vec![(path.to_owned(), failure.into())])));
            if assessor.options.conflicts != Conflicts::Skip && !receipts.iter().all(Receipt::is_verified) {
                break;
            }
        }
        if assessor.wants_all(&steps) && receipts.iter().all(Receipt::is_verified) {
            self.journal()?.mark_undone(change.change)?;
        }
        Ok(receipts)
    }

    fn committer_of_undo(
        &self,
        assessor: &Assessor<'_>,
        change: &Candidate,
        batch: Option<ChangeId>,
        is_whole: bool,
    ) -> Committer {
        let mut committer = Committer { hidden_files: HiddenFiles::Replace, ..self.committer.clone() };
        committer.recorder.undoing = Some(Undoing {
            change: change.change,
            batch,
            is_whole,
            is_forced: assessor.options.conflicts == Conflicts::Force,
            frees_links: change.is_unjudged && assessor.options.reaches_protected,
        });
        committer
    }

    fn take_back_files(
        &self,
        assessor: &Assessor<'_>,
        change: &Candidate,
        batch: Option<ChangeId>,
        is_all_of_it: bool,
    ) -> Result<Vec<Receipt>, Failure> {
        let steps = assessor.remaining_steps(change)?;
        let (judged, locks) = assessor.judge_locked(change, &steps)?;
        let mut assessment = assessor.assess(change, &steps, judged, &Forecast::default())?;
        let conflicts = assessor.options.conflicts;
        if !assessment.obstacles.is_empty() && (conflicts != Conflicts::Skip || assessment.items.is_empty()) {
            return Ok(self.stopped_by(assessment.obstacles));
        }
        if assessment.items.is_empty() {
            return Ok(Vec::new());
        }
        // A database goes first and alone, since it is the likeliest to be busy.
        let has_second_round = match assessment.items.iter().position(|item| matches!(item.need, Need::RestoreDatabase))
        {
            Some(place) => {
                let others = assessment.items.len() - 1;
                assessment.items = vec![assessment.items.swap_remove(place)];
                others > 0
            }
            None => plan::keep_first_round(&mut assessment.items),
        };
        if has_second_round {
            assessment = Assessment { items: assessment.items, ..Assessment::default() };
        }
        let committer = self.committer_of_undo(assessor, change, batch, is_all_of_it && assessment.is_whole);
        let receipts = if let [item @ item::Item { need: Need::RestoreDatabase, .. }] = &assessment.items[..] {
            let receipt = plan::receipts(change, &assessment.items).remove(0).1;
            let restored = database::restore(&committer, item, receipt);
            drop(locks);
            restored.map_or_else(
                |failure| self.stopped_by(vec![(item.target.path().to_owned(), failure.into())]),
                |done| vec![done],
            )
        } else {
            match plan::plan(self.project.resolver(), change, assessment.items, assessment.parents, locks) {
                Ok(mut plan) => {
                    assess::recased(&steps).into_iter().for_each(|path| plan.make_way(path));
                    committer.commit(plan)
                }
                Err(error) => self.stopped_by(vec![(change.path.clone(), error)]),
            }
        };
        if has_second_round && receipts.iter().all(Receipt::is_verified) {
            let batch = batch.or(first_id(&receipts));
            return Ok([receipts, self.take_back_files(assessor, change, batch, is_all_of_it)?].concat());
        }
        Ok([receipts, self.stopped_by(assessment.obstacles)].concat())
    }
}
