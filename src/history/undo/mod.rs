//! Takes changes back. An undo is a change like any other: judged, journalled and read back.
//!
//! Several changes are taken back one at a time, newest first. So that this is all or nothing, it is
//! first tried against a forecast of the disk, and if the disk then fails, what was done is redone.
//!
//! ```text
//! select ──► for each change, newest first
//!              assess each path:  before ── the change ──► after ── anyone ──► now
//!                now is as before               nothing to do
//!                now is as after                put `before` back, if it is surely the change's work
//!                edited elsewhere in its text   merge
//!                anything else                  an obstacle
//!              │
//!              ├─ an obstacle ──► stop, with nothing changed
//!              └─ none ─────────► plan ──► commit, as a new change that `redo` takes back
//! ```

mod assess;
mod database;
mod forecast;
mod item;
mod merge;
mod plan;
mod repository;
mod rounds;

use std::path::{Path, PathBuf};

use self::assess::{Assessor, Obstacle};
use super::select::{Narrowing, Selection, Undo};
use crate::commit::{Committer, Mode};
use crate::decision::Access;
use crate::error::{Code, Failure};
use crate::history::History;
use crate::journal::{Candidate, ChangeId};
use crate::project::Project;
use crate::receipt::{Action, Receipt};
use crate::resolve::Follow;

/// How far back the session that was active last is sought.
const RECENT_EVENTS: i64 = 256;

/// What an undo does about a path that it cannot simply put back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conflicts {
    /// It changes nothing at all.
    #[default]
    Stop,
    /// It puts back the rest. What was skipped gets a failed receipt.
    Skip,
    /// It replaces what someone else has written since. That is kept, so this can be undone too.
    Force,
}

/// Settings for [`Guard::undo_with`](crate::Guard::undo_with).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct UndoOptions {
    path: Option<PathBuf>,
    conflicts: Conflicts,
    reaches_protected: bool,
    takes_uncertain: bool,
    /// Uncertain paths that a person has said are their own work, if they were asked.
    left: Option<Vec<PathBuf>>,
    own: Option<Vec<u64>>,
}

impl UndoOptions {
    /// All or nothing, and no protected path.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only what lies at or beneath this path.
    pub fn path(self, path: impl AsRef<Path>) -> Self {
        Self { path: Some(path.as_ref().to_owned()), ..self }
    }

    /// What to do about a path that has changed since.
    pub fn conflicts(self, conflicts: Conflicts) -> Self {
        Self { conflicts, ..self }
    }

    /// Also puts back, unseen, what a command changed under an unlocked rule, such as `.env`. Set it
    /// only for a person's own request: an agent could use it to get round the rule.
    pub fn protected_too(self) -> Self {
        Self { reaches_protected: true, ..self }
    }

    /// Also takes back what changed while a command ran and may be someone else's work. Without this, such a path
    /// fails with [`Code::Uncertain`]. Set it only for a person's own request.
    pub fn uncertain_too(self) -> Self {
        Self { takes_uncertain: true, ..self }
    }

    /// Leaves these uncertain paths as they are, and takes back the others.
    pub(crate) fn uncertain_except(self, left: Vec<PathBuf>) -> Self {
        Self { left: Some(left), ..self.uncertain_too() }
    }

    fn narrowing<'a>(&'a self, path: Option<&'a Path>) -> Narrowing<'a> {
        Narrowing { path, own: self.own.as_deref(), with_skipped: false }
    }

    /// Whether it takes, unasked, what an undo would otherwise stop at.
    fn insists(&self) -> bool {
        self.conflicts == Conflicts::Force || (self.takes_uncertain && self.left.is_none())
    }

    /// Only these changes can be chosen.
    pub(crate) fn among(self, own: Vec<u64>) -> Self {
        Self { own: Some(own), ..self }
    }
}

impl History {
    /// Returns a receipt for each path.
    pub(crate) fn undo(&self, which: Undo, options: &UndoOptions) -> Result<Vec<Receipt>, Failure> {
        let journal = self.settled_journal()?;
        let alone = journal.lock_undo(self.project.top())?;
        let receipts = self.undo_alone(which, options);
        drop(alone);
        if receipts.iter().flatten().any(|receipt| receipt.id.is_some()) {
            journal.prune_now();
        }
        receipts
    }

    /// The paths that an undo would have to ask about, in order.
    pub(crate) fn uncertain_paths(&self, which: Undo, options: &UndoOptions) -> Result<Vec<PathBuf>, Failure> {
        self.settle_killed_commands()?;
        let path = options.path.as_ref().map(|path| self.project.resolver().resolved(path, Follow::Parents));
        let changes = self.select(which, options.narrowing(path.as_deref()))?.changes;
        if which == Undo::Turn {
            self.require_last_turn(&changes)?;
        }
        let assessor = Assessor { history: self, options, path: path.as_deref(), selected: &changes };
        let mut paths = std::collections::BTreeSet::new();
        for change in changes.iter().filter(|change| !change.is_undone) {
            let steps = assessor.remaining_steps(change)?.into_iter();
            paths.extend(
                steps.filter(|(path, step)| step.is_uncertain && assessor.is_wanted(path, step)).map(|(path, _)| path),
            );
        }
        Ok(paths.into_iter().collect())
    }

    fn undo_alone(&self, which: Undo, options: &UndoOptions) -> Result<Vec<Receipt>, Failure> {
        let journal = self.journal()?;
        if let Undo::Id(id) = which {
            self.settle(|open| open.change == id as ChangeId && open.lock.is_none())?;
        }
        let _versions = journal.hold_store()?;
        let path = options.path.as_ref().map(|path| self.project.resolver().resolved(path, Follow::Parents));
        let narrowing = options.narrowing(path.as_deref());
        let mut selection =
            if options.insists() { self.select_insisting(which, narrowing)? } else { self.select(which, narrowing)? };
        selection.changes.retain(|change| !change.is_undone);
        let changes = &selection.changes;
        if changes.is_empty() {
            return Err(nothing_to_undo(which, options, &self.still_running()?));
        }
        if which == Undo::Turn {
            self.require_last_turn(changes)?;
        }
        let widened = if options.reaches_protected { self.with_granted_folders(changes)? } else { None };
        let mut receipts = widened.as_ref().unwrap_or(self).undo_selection(&selection, path.as_deref(), options)?;
        let has_left_some = options.left.is_some() && receipts.iter().all(|receipt| receipt.error.is_none());
        if (options.conflicts == Conflicts::Skip || has_left_some)
            && path.is_none()
            && self.committer.mode != Mode::Preview
        {
            self.pass_over(changes)?;
        }
        if let Some(receipt) = receipts.iter_mut().rfind(|receipt| receipt.error.is_none()) {
            for note in self.caveats(which, changes)? {
                receipt.note(note);
            }
        }
        Ok(receipts)
    }

    /// A history that may also write where these changes' commands were allowed to, if that is anywhere else.
    fn with_granted_folders(&self, changes: &[Candidate]) -> Result<Option<Self>, Failure> {
        let (journal, scope) = (self.journal()?, self.project.scope());
        let mut folders = Vec::new();
        for change in changes.iter().filter(|change| change.is_unjudged) {
            let facts = journal.facts(journal.command_behind(change.change)?)?;
            if facts.trees.iter().any(|tree| scope.contains(tree)) {
                folders.extend(facts.granted);
            }
        }
        if folders.is_empty() {
            return Ok(None);
        }
        let project = Project::new(self.project.resolver().also_writing(&folders).into(), &[]);
        Ok(Some(Self::new(Committer { project: project.into(), ..self.committer.clone() }, self.masks)))
    }

    fn undo_selection(
        &self,
        selection: &Selection,
        path: Option<&Path>,
        options: &UndoOptions,
    ) -> Result<Vec<Receipt>, Failure> {
        let changes = &selection.changes;
        let assessor = Assessor { history: self, options, path, selected: changes };
        let mut forgotten = Vec::new();
        if selection.is_incomplete {
            let failure = Failure::new(
                Code::NotFound,
                "earlier changes that belong with these have left the journal, and cannot be taken back",
            );
            forgotten.push((self.project.resolver().resolved(Path::new("."), Follow::All), failure.into()));
        }
        // One plan is all or nothing by itself.
        let is_one_plan = matches!(&changes[..], [only] if self.journal()?.git_folders(only.change)?.is_empty());
        if self.committer.mode != Mode::Preview && is_one_plan && forgotten.is_empty() {
            return self.take_back_all(&assessor);
        }
        match self.foresee(&assessor, forgotten.clone())? {
            Ok(_) if self.committer.mode != Mode::Preview => {
                Ok([self.take_back_all(&assessor)?, self.stopped_by(forgotten)].concat())
            }
            Ok(receipts) | Err(receipts) => Ok(receipts),
        }
    }

    /// What an undo of these changes has left out, or reached into.
    fn caveats(&self, which: Undo, changes: &[Candidate]) -> Result<Vec<String>, Failure> {
        let (journal, scope) = (self.journal()?, self.project.scope());
        let is_near = |folder: &Path| scope.iter().any(|root| folder.starts_with(root) || root.starts_with(folder));
        let mut notes = Vec::new();
        let head_moves = journal.head_moves(changes.last().map_or(0, |oldest| oldest.batch))?;
        if let Some((command, _)) = head_moves.into_iter().find(|(_, folder)| is_near(folder.as_ref())) {
            notes.push(format!("command {command} moved git's HEAD, and its checkpoint does not cover that repository: see `git reflog`"));
        }
        for change in changes {
            if let Some(other) = journal.facts(change.batch)?.possible_other_author() {
                notes.push(format!("some of this may be the work of command {other}, which ran at the same time"));
                break;
            }
        }
        if matches!(which, Undo::Id(_) | Undo::LastUndo | Undo::TurnNumber(_)) {
            return Ok(notes);
        }
        notes.extend(self.still_running()?);
        let recent = journal.events_before(i64::MAX, RECENT_EVENTS)?.into_iter().map(|(_, event)| event);
        let mut active = recent.filter(|event| event.reverts.is_none() && is_near(event.path.as_std_path()));
        if let (None, Some(last)) = (self.session(), active.find_map(|event| event.session))
            && let Some(other) = changes.iter().filter_map(|change| change.session.as_ref()).find(|name| **name != last)
        {
            notes.push(format!("this was the work of session {other}, and not of the last one, {last}"));
        }
        Ok(notes)
    }

    /// Says which command undo has passed over because it has not ended.
    fn still_running(&self) -> Result<Option<String>, Failure> {
        for open in
            self.running()?.iter().filter(|open| self.session().is_none_or(|own| open.session.as_deref() == Some(own)))
        {
            if self.journal()?.batch_of(open.change)?.is_some_and(|parts| !parts.is_empty())
                || open.lock.is_none() && self.status_of(open).is_none()
            {
                return Ok(Some(format!("command {} has not ended, so what it has changed stays", open.change)));
            }
        }
        Ok(None)
    }

    fn stopped_by(&self, obstacles: Vec<Obstacle>) -> Vec<Receipt> {
        if obstacles.is_empty() {
            return Vec::new();
        }
        self.committer.recorded(self.failures(obstacles))
    }

    fn failures(&self, obstacles: Vec<Obstacle>) -> Vec<Receipt> {
        let failure = |(path, error): Obstacle| self.committer.failed(Action::Restored, &path, Follow::Nothing, error);
        obstacles.into_iter().map(failure).collect()
    }

    /// Whether `undo`, run with this id or with none, could reach a path that the agent may not write.
    /// If it `is_here`, it has this guard's roots and working directory.
    pub(crate) fn undo_may_reach_protected(&self, id: Option<u64>, is_here: bool) -> bool {
        let Ok(journal) = self.journal() else { return false };
        let policy = self.project.policy();
        let roots = self.project.scope();
        let is_protected = |path: &Path| {
            (id.is_some() || !is_here || roots.iter().any(|root| path.starts_with(root)))
                && (policy.denial_of(path, false, Access::Write).is_some()
                    || (self.committer.has_protected_name(path) && path.is_symlink()))
        };
        let (id, is_near) =
            (id.map(|id| id as ChangeId), |path: &Path| !is_here || roots.iter().any(|root| path.starts_with(root)));
        journal.any_unjudged_path(id, is_protected).unwrap_or(true)
            || journal.has_protected_git_step(id, |ran_in| id.is_some() || is_near(ran_in)).unwrap_or(true)
    }
}

fn nothing_to_undo(which: Undo, options: &UndoOptions, running: &Option<String>) -> Failure {
    match which {
        Undo::LastUndo => Failure::new(Code::NotFound, "there is no undo to take back"),
        Undo::Id(id) => Failure::new(Code::NoChange, format!("change {id} is undone already")),
        _ if options.own.is_some() => Failure::new(Code::NotFound, "this connection has no such change to undo"),
        _ if let Some(running) = running => {
            Failure::new(Code::NotFound, format!("there is nothing to undo: {running}"))
        }
        _ => Failure::new(Code::NotFound, "there is nothing to undo"),
    }
}
