//! Takes back what a change did to one repository. That is a round of its own, and a change of its own in the journal.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Conflicts;
use super::assess::{Assessor, uncertain};
use crate::commit::{Committer, concluded, unconfirmed};
use crate::decision::Access;
use crate::error::{Code, Failure};
use crate::history::History;
use crate::history::git::{Contents, Difference, Landing, Look, Revision, Rewind, pushed_note};
use crate::journal::{
    Candidate, Conclusion, KnownRepository, NewStep, Outcome, RecordedStep, RepositoryState, State, Steps, Visibility,
};
use crate::project::Git;
use crate::receipt::{Action, Receipt};

/// An editor's `git status` may rewrite the index between the snapshot and the lock.
const ATTEMPTS: usize = 3;

pub(super) struct Round<'a> {
    pub(super) assessor: &'a Assessor<'a>,
    pub(super) change: &'a Candidate,
    pub(super) folder: &'a Path,
    pub(super) step: &'a RecordedStep,
}

/// The repositories as they will be once some changes are taken back.
pub(super) struct GitForecast<'a> {
    revisions: HashMap<PathBuf, Revision>,
    contents: Contents<'a>,
}

impl<'a> GitForecast<'a> {
    pub(super) fn new(history: &'a History) -> Result<Self, Failure> {
        Ok(Self { revisions: HashMap::new(), contents: Contents::new(history.journal()?) })
    }

    pub(super) fn has(&self, folder: &Path) -> bool {
        self.revisions.get(folder).is_some_and(Revision::exists)
    }
}

impl Assessor<'_> {
    /// One for each repository that is wanted, those within another first.
    pub(super) fn rounds<'s>(&'s self, change: &'s Candidate, steps: &'s Steps) -> impl Iterator<Item = Round<'s>> {
        let wanted = steps.iter().rev().filter(|(path, step)| step.in_git().is_some() && self.is_wanted(path, step));
        wanted.filter_map(move |(head, step)| Some(Round { assessor: self, change, folder: head.parent()?, step }))
    }
}

impl Round<'_> {
    /// A git folder that is there goes back before the files, which may remove the folder around it. One that is gone
    /// comes after them, since they bring that folder back.
    pub(super) fn comes_first(&self) -> bool {
        self.assessor.history.project.resolver().open_unjudged_folder(self.folder).is_ok()
    }

    pub(super) fn foresee(&self, forecast: &mut GitForecast<'_>) -> Result<Receipt, Failure> {
        self.require_reach()?;
        let now = match forecast.revisions.get(self.folder) {
            Some(revision) => revision.clone(),
            None => self.look(&mut self.assessor.history.journal()?.lock_repository(self.folder)?)?,
        };
        let wanted = self.wanted(&now, &mut forecast.contents, false)?;
        let receipt = self.receipt(&now, &wanted);
        forecast.revisions.insert(self.folder.to_owned(), wanted);
        Ok(receipt)
    }

    pub(super) fn take_back(&self, committer: &Committer) -> Result<Receipt, Failure> {
        self.require_reach()?;
        let (journal, resolver) = (self.assessor.history.journal()?, committer.project.resolver());
        let (mut known, mut attempts) = (journal.lock_repository(self.folder)?, 1..ATTEMPTS);
        loop {
            let (now, mut contents) = (self.look(&mut known)?, Contents::new(journal));
            let wanted = self.wanted(&now, &mut contents, true)?;
            let landing = match Landing::lock(resolver, self.folder, &now, &wanted) {
                Err(failure) if failure.code() == Code::Conflict && attempts.next().is_some() => continue,
                landing => landing?,
            };
            let (mut receipt, from) = (self.receipt(&now, &wanted), known.revision);
            let is_protected = self.step.in_git().is_some_and(|(_, after)| after.is_protected);
            let state = |revision| State::Repository(RepositoryState { revision, is_protected, others: Vec::new() });
            let step = NewStep::in_git(self.folder, from, &state(from))?;
            let begun =
                journal.begin_step(unconfirmed(&receipt, Outcome::Started), step, committer.recorder.origin())?;

            let landed = landing.land(&contents);
            match (landed, self.look(&mut known)) {
                (Ok(()), Ok(found)) if found.fulfils(&wanted) => {}
                (Ok(()), Ok(_)) => {
                    receipt.fail(Failure::new(Code::Mismatch, "it was put back, and git does not read it as it did"))
                }
                (Err(failure), _) if known.revision == from => receipt.fail(failure),
                (Err(failure), _) | (_, Err(failure)) => {
                    receipt.fail(Failure::new(Code::Partial, format!("it is partly put back: {failure}")));
                }
            }
            receipt.id = Some(begun.change as u64);
            let conclusion = Conclusion {
                events: vec![(begun.change, concluded(&receipt, Visibility::Readable))],
                states: vec![(begun.first_step, state(known.revision))],
                changed_disk: known.revision != from,
                reverted: None,
            };
            journal.conclude(begun.change, &conclusion)?;
            journal.advance_marks(&known, from)?;
            return Ok(receipt);
        }
    }

    fn git(&self) -> Option<Git> {
        let project = &self.assessor.history.project;
        project.git()
    }

    fn look(&self, known: &mut KnownRepository) -> Result<Revision, Failure> {
        let (history, journal) = (self.assessor.history, self.assessor.history.journal()?);
        Look { history, root: None, room: journal.max_bytes(), lost: &HashSet::new() }.take(known)?;
        Revision::load(journal, self.folder, known.revision)
    }

    /// The roots hold it, or it is the shared folder of a command that ran in them.
    fn require_reach(&self) -> Result<(), Failure> {
        let (project, journal) = (&self.assessor.history.project, self.assessor.history.journal()?);
        let is_writable =
            |path: &Path| project.write_roots().is_none_or(|roots| roots.iter().any(|root| path.starts_with(root)));
        let trees = journal.facts(journal.command_behind(self.change.change)?)?.trees;
        let is_shared =
            !trees.iter().any(|tree| self.folder.starts_with(tree)) && trees.iter().any(|tree| is_writable(tree));
        if !is_writable(self.folder) && !is_shared {
            return Err(Failure::new(Code::PermissionDenied, "the repository is outside the safe roots"));
        }
        match project.policy().denial_of(self.folder, true, Access::Write).map(|hit| project.policy().rule(hit)) {
            Some(rule) if rule.locked || !self.assessor.options.reaches_protected => {
                Err(Failure::new(Code::PermissionDenied, format!("the repository is protected by rule {}", rule.id)))
            }
            _ => Ok(()),
        }
    }

    fn wanted(&self, now: &Revision, contents: &mut Contents<'_>, is_for_landing: bool) -> Result<Revision, Failure> {
        let (history, options, git) = (self.assessor.history, self.assessor.options, self.git());
        let Some((old, new)) = self.step.in_git() else { return Ok(now.clone()) };
        let load = |state: &RepositoryState| Revision::load(history.journal()?, self.folder, state.revision);
        let (before, after) = (load(old)?, load(new)?);
        let change = Difference::new(self.folder, &before, &after, &new.others);
        let is_forced = options.conflicts == Conflicts::Force;
        let rewind = Rewind { project: &history.project, git: git.as_ref(), change: &change, now, is_forced };
        let mut wanted = rewind.wanted(contents)?;
        if self.step.is_uncertain && !options.takes_uncertain && !wanted.is_like(now) {
            return Err(uncertain(self.change));
        }
        if !options.reaches_protected
            && let Some(name) = wanted.protected_change(now, self.folder, git.as_ref(), contents)
        {
            let cause =
                format!("it would write git's {name}, which can start programs. A person can run `saferoot undo`");
            return Err(Failure::new(Code::PermissionDenied, cause));
        }
        if is_for_landing {
            rewind.draft_refs(&mut wanted, contents)?;
        }
        Ok(wanted)
    }

    fn receipt(&self, now: &Revision, wanted: &Revision) -> Receipt {
        let action = match (now.exists(), wanted.exists()) {
            (true, false) => Action::Deleted,
            _ if wanted.is_same(now) => Action::Unchanged,
            _ => Action::Restored,
        };
        let mut receipt = Receipt::new(action, self.folder);
        receipt.note(format!("undoes change {}", self.change.batch));
        if action == Action::Restored {
            receipt.add_notes(wanted.position_if_moved(now));
            receipt.add_notes(self.git().and_then(|git| pushed_note(&git, self.folder, now, wanted)));
        }
        receipt
    }
}
