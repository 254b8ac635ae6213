//! Works out, for each path of a change, what taking it back needs or what stands in the way.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::forecast::Forecast;
use super::item::{Item, Need};
use super::{Conflicts, UndoOptions, database};
use crate::change::{Fingerprint, Locks, judge_locked};
use crate::decision::Access;
use crate::error::{Code, Error, Failure};
use crate::history::History;
use crate::journal::{Candidate, FileState, RecordedStep, State, Steps, database::may_be_open};
use crate::project::left_out::is_log;
use crate::resolve::{Expect, Target, folded, other_listed_name};
use crate::sys::{Kind, path_from_bytes};

pub(super) type Obstacle = (PathBuf, Error);

pub(super) struct Judged<'s> {
    path: &'s Path,
    step: &'s RecordedStep,
    /// The path, and for a move the old one too.
    ends: Result<(Target, Option<Box<Target>>), Error>,
}

#[derive(Default)]
pub(super) struct Assessment<'s> {
    /// In order of path.
    pub(super) items: Vec<Item<'s>>,
    /// Folders that the change made on the way. They go if they are left empty.
    pub(super) parents: Vec<Target>,
    pub(super) obstacles: Vec<Obstacle>,
    /// The items are all that is left of the change.
    pub(super) is_whole: bool,
}

pub(super) struct Assessor<'a> {
    pub(super) history: &'a History,
    pub(super) options: &'a UndoOptions,
    /// The options' path, resolved.
    pub(super) path: Option<&'a Path>,
    pub(super) selected: &'a [Candidate],
}

fn conflict(cause: &str) -> Failure {
    Failure::new(Code::Conflict, cause)
}

fn changed_since() -> Failure {
    conflict("it has changed since, and undo would lose that change")
}

/// A dev server writes its log during every command, and after it. Such a file has lost nothing, and must not stop an undo.
fn is_growing_log(step: &RecordedStep, target: &Target, forecast: &Forecast) -> bool {
    let path = target.path();
    if !is_log(path) || !target.is_readable() || target.kind() != Some(Kind::File) || forecast.knows(path) {
        return false;
    }
    let (Some(before), Some(version)) = (step.before.as_file(), &step.version) else {
        return step.before == State::Absent;
    };
    let start = target.open().ok().and_then(|file| Fingerprint::of_stream(file.take(version.len)).ok());
    start.is_some_and(|start| Some(start.sha256) == before.sha256)
}

fn old_name(step: &RecordedStep) -> Option<PathBuf> {
    if let State::MovedFrom { path, .. } = &step.after { Some(path_from_bytes(path).into_owned()) } else { None }
}

/// The paths at which a change removed an entry and made another, with names that differ only in case.
pub(super) fn recased(steps: &Steps) -> HashSet<&Path> {
    let removed = steps.iter().filter(|(_, step)| step.after == State::Absent);
    let removed: HashMap<_, _> = removed.map(|(path, _)| (folded(path), path)).collect();
    let made = steps.iter().filter(|(_, step)| step.before == State::Absent && !removed.is_empty());
    let pairs = made.filter_map(|(path, _)| Some([path, *removed.get(&folded(path))?]));
    pairs.filter(|[made, removed]| made != removed).flatten().map(PathBuf::as_path).collect()
}

impl Assessor<'_> {
    /// A change's steps, less those that an undo of a part of it has taken back.
    pub(super) fn remaining_steps(&self, change: &Candidate) -> Result<Steps, Failure> {
        let journal = self.history.journal()?;
        let (mut steps, taken_back) = (journal.steps(change.change)?, journal.paths_taken_back(change.change)?);
        steps.retain(|path, step| {
            let is_the_users = step.is_uncertain && self.options.left.as_ref().is_some_and(|left| left.contains(path));
            !is_the_users && !taken_back.contains(path) && !old_name(step).is_some_and(|old| taken_back.contains(&old))
        });
        Ok(steps)
    }

    pub(super) fn is_wanted(&self, path: &Path, step: &RecordedStep) -> bool {
        self.path
            .is_none_or(|wanted| path.starts_with(wanted) || old_name(step).is_some_and(|old| old.starts_with(wanted)))
    }

    pub(super) fn wants_all(&self, steps: &Steps) -> bool {
        steps.iter().all(|(path, step)| step.incidental || self.is_wanted(path, step))
    }

    pub(super) fn judge<'s>(&self, change: &Candidate, steps: &'s Steps) -> Vec<Judged<'s>> {
        let resolver = self.history.project.resolver();
        let judge = |path: &Path, step: &RecordedStep| {
            let is_folder = [&step.before, &step.after].iter().all(|state| match state {
                State::MovedFrom { holds, .. } => matches!(holds.as_deref(), Some(State::Folder(_))),
                _ => matches!(state, State::Folder(_) | State::Absent),
            });
            if change.is_unjudged && self.options.reaches_protected {
                resolver.judge_for_restoring(path, Expect::Planned { is_folder })
            } else {
                resolver.judge(path, Access::Write, Expect::Planned { is_folder })
            }
        };
        let recased = recased(steps);
        let ends = |path: &Path, step| {
            let (target, old) = (judge(path, step)?, old_name(step).map(|old| judge(&old, step)).transpose()?);
            // On a disk that ignores case, a name is not taken by the entry that is about to give it up.
            let old = old.map(|old| Box::new(if old.is_spelling_of(&target) { old.vacated() } else { old }));
            let is_only_a_spelling = recased.contains(path) && other_listed_name(path).is_some();
            Ok((if is_only_a_spelling { target.vacated() } else { target }, old))
        };
        let files = steps.iter().filter(|(_, step)| step.in_git().is_none());
        let wanted = files.filter(|(path, step)| step.incidental || self.is_wanted(path, step));
        wanted.map(|(path, step)| Judged { path, step, ends: ends(path, step) }).collect()
    }

    pub(super) fn judge_locked<'s>(
        &self,
        change: &Candidate,
        steps: &'s Steps,
    ) -> Result<(Vec<Judged<'s>>, Locks), Failure> {
        fn targets<'j>(all: &'j Vec<Judged<'_>>) -> Vec<&'j Target> {
            all.iter()
                .flat_map(|judged| &judged.ends)
                .flat_map(|(target, old)| old.as_deref().into_iter().chain([target]))
                .collect()
        }
        judge_locked(|| Ok(self.judge(change, steps)), targets).map_err(|error| match error {
            Error::Failed(failure) => failure,
            Error::Refused(decision) => conflict(&decision.to_string()),
        })
    }

    pub(super) fn assess<'s>(
        &self,
        change: &Candidate,
        steps: &Steps,
        judged: Vec<Judged<'s>>,
        forecast: &Forecast,
    ) -> Result<Assessment<'s>, Failure> {
        let mut found = Assessment::default();
        let (total, mut vacated) = (judged.len(), HashSet::new());
        // What a folder holds comes before the folder.
        for (done, Judged { path, step, ends }) in judged.into_iter().rev().enumerate() {
            self.history.committer.progress.report("checking", done + 1, total);
            if step.incidental {
                // A parent that was made on the way may lie above the root.
                found.parents.extend(ends.ok().map(|(folder, _)| folder).filter(|_| step.before == State::Absent));
                continue;
            }
            let item = ends.and_then(|(target, old)| {
                let need = match old {
                    Some(old) => self.need_of_move(change, step, &target, old, forecast)?,
                    None => self.need(change, steps, step, &target, (forecast, &vacated))?,
                };
                if step.is_uncertain && !self.options.takes_uncertain && !matches!(need, Need::Nothing) {
                    return Err(uncertain(change).into());
                }
                Ok(Item { step, target, need })
            });
            match item {
                Ok(item) => {
                    if matches!(item.need, Need::Remove | Need::MoveTo(_)) {
                        vacated.insert(path);
                    }
                    found.items.push(item);
                }
                Err(error) => found.obstacles.push((path.to_owned(), error)),
            }
        }
        found.items.reverse();
        found.obstacles.reverse();
        // Of a change that was not seen, or whose steps were pruned, no one path can be blamed.
        if let Some(loss) =
            change.loss.as_ref().filter(|_| found.obstacles.is_empty() && (self.path.is_none() || steps.is_empty()))
        {
            found.obstacles.push((change.path.clone(), lost(change, loss).into()));
        }
        if steps.is_empty()
            && found.obstacles.is_empty()
            && self.history.journal()?.touches(change, |_| true)?.is_none()
        {
            found.obstacles.push((change.path.clone(), lost(change, "the journal no longer has its steps").into()));
        }
        found.is_whole = found.obstacles.is_empty() && self.wants_all(steps);
        Ok(found)
    }

    /// After a crash a path may be back already, or be between a removal and what was to replace it.
    fn need(
        &self,
        change: &Candidate,
        steps: &Steps,
        step: &RecordedStep,
        target: &Target,
        (forecast, vacated): (&Forecast, &HashSet<&Path>),
    ) -> Result<Need, Failure> {
        let is_forced = self.options.conflicts == Conflicts::Force;
        self.require_secret_kept(change, steps, step, target, forecast)?;
        let mut now = forecast.state(self.history.project.resolver(), target, &step.after)?;
        if let State::File(file) = &mut now
            && step.is_database()
            && !forecast.knows(target.path())
        {
            file.pages = database::pages_now(self.history.journal()?, target)?;
        }
        let is_as_left = step.after.describes(&now);
        // A secret is written even if no byte changes, since skipping it would show that none did.
        let is_secret_file = !target.is_readable() && now.as_file().is_some() && step.version.is_some();
        if step.before.describes(&now) && !(is_secret_file && is_as_left) {
            return Ok(Need::Nothing);
        }
        let was_folder = matches!(step.before, State::Folder(_));
        if was_folder
            && matches!(now, State::Folder(_))
            && (is_as_left || is_forced || !matches!(step.after, State::Folder(_)))
        {
            return Ok(Need::Mode);
        }
        let is_changed_in_place = matches!(
            (&step.before, &step.after),
            (State::File(_), State::File(_) | State::Unknown) | (State::Folder(_), State::Folder(_))
        );
        if !is_as_left && !is_forced && (now != State::Absent || is_changed_in_place) {
            if change.is_unjudged && is_growing_log(step, target, forecast) {
                return Ok(Need::Leave("the log stays, since a program has gone on adding to it"));
            }
            if let (true, Some(loss)) = (step.lacks_version(), &change.loss) {
                return Err(lost(change, loss));
            }
            return self.merged(step, target, &now, forecast).map(Need::Merge).ok_or_else(changed_since);
        }
        if matches!(now, State::Folder(_)) && !forecast.is_emptied(target, vacated)? {
            return if step.before == State::Absent {
                Ok(Need::Leave("the folder stays, since it holds other files"))
            } else {
                Err(conflict("it is now a folder that holds other files"))
            };
        }
        match (&step.before, &step.version) {
            (State::Absent, _) if step.is_uncertain && now.as_file().is_some_and(FileState::is_unread) => {
                Err(conflict("it may be your own, and is too large to keep, so undo does not delete it"))
            }
            // It may be all that is left of a file that the same change destroyed.
            (State::Absent, _) if change.loss.is_some() && now.as_file().is_some_and(FileState::is_unread) => {
                Err(conflict("it is too large to keep, and part of its change cannot be taken back"))
            }
            (State::Absent, _) => Ok(Need::Remove),
            (State::File(_), _) if step.keeps_content() && is_as_left && !is_secret_file => Ok(Need::Mode),
            (State::File(traits), Some(version)) => {
                version.check(traits.sha256.as_deref().unwrap_or_default())?;
                let stays_a_database = traits.pages.is_some() && now.as_file().is_some_and(|now| now.pages.is_some());
                Ok(if stays_a_database && may_be_open(target.path()) { Need::RestoreDatabase } else { Need::Replace })
            }
            (State::File(_), None) => {
                Err(lost(change, change.loss.as_deref().unwrap_or("its old content was not kept")))
            }
            _ => Ok(Need::Replace),
        }
    }

    fn need_of_move(
        &self,
        change: &Candidate,
        step: &RecordedStep,
        target: &Target,
        old: Box<Target>,
        forecast: &Forecast,
    ) -> Result<Need, Failure> {
        let State::MovedFrom { holds, .. } = &step.after else { return Ok(Need::Nothing) };
        let state =
            |end| forecast.state(self.history.project.resolver(), end, holds.as_deref().unwrap_or(&State::Unknown));
        match (state(target)?, state(&old)?) {
            // A folder is known by its mode alone, so one at the old name proves little.
            (State::Absent, back)
                if step.after.describes(&back)
                    && (change.is_unconfirmed || (holds.is_some() && back.as_file().is_some())) =>
            {
                Ok(Need::Nothing)
            }
            (State::Absent, _) => Err(conflict("it has changed since: what was moved here is gone")),
            (now, State::Absent) if step.after.describes(&now) || self.options.conflicts == Conflicts::Force => {
                Ok(Need::MoveTo(old))
            }
            (_, State::Absent) => Err(conflict("it has changed since it was moved")),
            _ => Err(Failure::new(Code::AlreadyExists, "its old name is taken").at(old.path())),
        }
    }

    /// An undo must neither put a secret where it can be read, nor tell by its outcome what a secret holds.
    fn require_secret_kept(
        &self,
        change: &Candidate,
        steps: &Steps,
        step: &RecordedStep,
        target: &Target,
        forecast: &Forecast,
    ) -> Result<(), Failure> {
        // Comparing content would tell whether a later change had set the value that was there already.
        if (step.unseen || !target.is_readable()) && self.options.conflicts != Conflicts::Force {
            let journal = self.history.journal()?;
            for later in journal.later_changes(change.change, target.path())? {
                if !self.selected.iter().any(|selected| selected.change == later)
                    && !journal.paths_taken_back(later)?.contains(target.path())
                {
                    return Err(changed_since());
                }
            }
        }
        let hides = |link: &Path, text: &[u8]| {
            self.history.project.resolver().would_hide(link, &path_from_bytes(text), target.path())
        };
        let regains_its_name = || {
            forecast.links().any(|(link, text)| hides(link, text))
                || steps.iter().any(|(link, step)| matches!(&step.before, State::Link { target: text } if self.is_wanted(link, step) && hides(link, text)))
        };
        if step.unseen && target.is_readable() && !regains_its_name() {
            return Err(conflict(
                "it was unreadable through another name that is gone, and would come back readable; put that name back first",
            ));
        }
        Ok(())
    }
}

fn lost(change: &Candidate, cause: &str) -> Failure {
    let remedy = "Pass over it with --skip-conflicts, or name an older change";
    Failure::new(Code::NotFound, format!("change {} cannot be taken back: {cause}. {remedy}", change.batch))
}

pub(super) fn uncertain(change: &Candidate) -> Failure {
    let cause = format!("it changed while command {} ran, and may be someone else's work", change.batch);
    Failure::new(Code::Uncertain, format!("{cause}. To take it back too, a person can pass --yes"))
}
