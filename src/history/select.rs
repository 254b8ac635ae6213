//! Chooses changes from the history, for undo and for diff alike.

use std::path::{Path, PathBuf};

use crate::error::{Code, Failure};
use crate::history::History;
use crate::journal::{Candidate, ChangeId, Owner, Sight};
use crate::text::shell_words;

/// Which changes to take back, or to show.
///
/// "Under the roots" means under the safe roots, or with none under the project: the working directory's
/// repository, or else that directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Undo {
    /// The newest under the roots. Repeating it goes further back.
    Last,
    /// The one with this id. Giving an undo's id redoes what it took back.
    Id(u64),
    /// The newest of the guard's session.
    LastOfSession,
    /// All of the guard's session. With none named, of the last one that was active under the roots.
    Session,
    /// That session's changes since its last end of turn, or else those of the turn that ended last.
    /// Repeating it goes further back. If the last turn changed nothing, it has nothing to undo.
    Turn,
    /// The turn with this [`Turn::number`](crate::Turn::number).
    TurnNumber(u64),
    /// The one with this id and all later ones: the guard's session's, or with none named all under the roots.
    To(u64),
    /// The newest undo that still stands: the guard's session's, or with none named any under the roots. To take it
    /// back is to redo.
    LastUndo,
}

/// What narrows a choice.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Narrowing<'a> {
    /// Only changes at or beneath this resolved path.
    pub(super) path: Option<&'a Path>,
    /// Only these changes. They stand in for a session, whose name can be shared.
    pub(super) own: Option<&'a [u64]>,
    /// What the last undo has passed over counts again.
    pub(super) with_skipped: bool,
}

pub(super) struct Selection {
    /// Newest first.
    pub(super) changes: Vec<Candidate>,
    /// A change that belongs with them has left the journal altogether.
    pub(super) is_incomplete: bool,
}

/// Whose changes count.
#[derive(Clone, PartialEq)]
enum Author {
    Anyone,
    /// `None` stands for the changes that name no session.
    Session(Option<String>),
}

struct Chooser<'a> {
    history: &'a History,
    narrowing: Narrowing<'a>,
    /// Absent where the guard's own session decides.
    scope: Option<Vec<PathBuf>>,
    /// The choice is "the last", which must get further back each time.
    goes_back: bool,
}

impl History {
    /// The changes may be none.
    pub(super) fn select(&self, which: Undo, narrowing: Narrowing<'_>) -> Result<Selection, Failure> {
        let named = self.committer.recorder.session.clone().filter(|_| which != Undo::Last);
        let scope = named.is_none().then(|| self.project.scope());
        let goes_back = matches!(which, Undo::Last | Undo::LastOfSession | Undo::Turn);
        let chooser = Chooser { history: self, narrowing, scope, goes_back };
        let author = named.map_or(Author::Anyone, |session| Author::Session(Some(session)));
        let unnamed = || Failure::new(Code::InvalidInput, "name the session, with --session or SAFEROOT_SESSION");
        let whole = |changes| Selection { changes, is_incomplete: false };
        match which {
            Undo::Id(id) => chooser.by_id(id).map(whole),
            Undo::LastOfSession if author == Author::Anyone => Err(unnamed()),
            Undo::Last | Undo::LastOfSession => match chooser.newest(&author, |_| true)? {
                Some(newest) => chooser.standing_parts(newest.batch).map(whole),
                None => Ok(whole(Vec::new())),
            },
            Undo::LastUndo => {
                for undo in self.journal()?.standing_undos()? {
                    if chooser.counts(&undo, &author)? {
                        return chooser.standing_parts(undo.batch).map(whole);
                    }
                }
                Ok(whole(Vec::new()))
            }
            Undo::To(id) => {
                let first = chooser.batch(id)?.first().map_or(id as ChangeId, |part| part.batch);
                chooser.after(&author, first - 1)
            }
            Undo::Session if author != Author::Anyone => chooser.after(&author, 0),
            Undo::Session => {
                let newest = chooser.newest(&author, |change| change.session.is_some())?.ok_or_else(unnamed)?;
                chooser.after(&Author::Session(newest.session), 0)
            }
            Undo::TurnNumber(number) => {
                let journal = self.journal()?;
                let turn = journal
                    .turn_numbered(number as i64)?
                    .filter(|turn| author == Author::Anyone || author == Author::Session(turn.session.clone()));
                let turn = turn.ok_or_else(|| {
                    Failure::new(Code::NotFound, format!("there is no turn {number}; see `saferoot status`"))
                })?;
                let end = journal.turn_ends(turn.session.as_deref())?.into_iter().find(|&end| end > turn.start);
                let mut selection = chooser.after(&Author::Session(turn.session), turn.start)?;
                selection.changes.retain(|change| end.is_none_or(|end| change.batch <= end));
                Ok(selection)
            }
            Undo::Turn => {
                // A path narrows the turn, and does not choose it.
                let unnarrowed = Chooser {
                    narrowing: Narrowing { path: None, ..narrowing },
                    scope: chooser.scope.clone(),
                    ..chooser
                };
                let Some(newest) = unnarrowed.newest(&author, |_| true)? else { return Ok(whole(Vec::new())) };
                let ends = self.journal()?.turn_ends(newest.session.as_deref())?;
                let start = ends.into_iter().rfind(|&end| end < newest.batch).unwrap_or(0);
                chooser.after(&Author::Session(newest.session), start)
            }
        }
    }

    /// As [`Self::select`], for `--yes` or `--force`. Straight after a skip, those may be meant for what was skipped or for
    /// the change before it. A wrong guess would take the user's work.
    pub(super) fn select_insisting(&self, which: Undo, narrowing: Narrowing<'_>) -> Result<Selection, Failure> {
        let earlier = self.select(which, narrowing)?;
        let skipped = self.select(which, Narrowing { with_skipped: true, ..narrowing })?;
        match [&skipped, &earlier].map(|it| it.changes.iter().map(|change| change.batch).max()) {
            [Some(skipped), Some(earlier)] if skipped != earlier => {
                let message = format!(
                    "the last undo skipped part of change {skipped}, so say which is meant: that one, change {earlier} before it, \
                     or a turn from `saferoot status` as --turn=N"
                );
                Err(Failure::new(Code::InvalidInput, message))
            }
            _ => Ok(skipped),
        }
    }

    /// Notes that a person has chosen to leave what still stands of these changes.
    pub(super) fn pass_over(&self, changes: &[Candidate]) -> Result<(), Failure> {
        let journal = self.journal()?;
        let last_undo = journal.standing_undos()?.first().map_or(0, |undo| undo.batch);
        for change in changes {
            if journal.batch_of(change.batch)?.iter().flatten().any(|part| !part.is_undone) {
                journal.update_facts(change.batch, |facts| facts.passed_over_by = Some(last_undo))?;
            }
        }
        Ok(())
    }

    /// Fails if the last turn changed nothing, so that `changes` are those of an earlier one.
    pub(super) fn require_last_turn(&self, changes: &[Candidate]) -> Result<(), Failure> {
        let (Some(newest), Some(oldest)) = (changes.first(), changes.last()) else { return Ok(()) };
        let (journal, scope) = (self.journal()?, self.project.scope());
        let last_undo = journal.standing_undos()?.first().map_or(0, |undo| undo.change);
        for (session, folder) in journal.empty_turns_since(newest.change.max(last_undo))? {
            let is_here = scope.iter().any(|root| folder.starts_with(root));
            let is_ours = match self.session() {
                Some(own) => own == session && (is_here || journal.sight == Sight::Everyone),
                None => is_here,
            };
            if is_ours {
                let whose = newest
                    .session
                    .as_ref()
                    .map(|name| format!(" --session {}", shell_words(std::slice::from_ref(name))));
                let command = format!("saferoot undo --to {}{}", oldest.batch, whose.unwrap_or_default());
                let message =
                    format!("the last turn changed nothing, so it has nothing to undo. For the turn before: {command}");
                return Err(Failure::new(Code::NotFound, message));
            }
        }
        Ok(())
    }

    /// Whether work outside the project is the project's all the same, since its session had both as roots. A guard
    /// with roots of its own goes by those.
    pub(super) fn is_in_added_root(&self, roots: &Owner, path: &Path) -> bool {
        self.project.write_roots().is_none() && roots.joins(self.project.top(), path)
    }

    /// The id of what `redo` would take back.
    pub(crate) fn last_undo(&self) -> Option<u64> {
        let chosen = self.select(Undo::LastUndo, Narrowing::default()).ok()?;
        Some(chosen.changes.first()?.batch as u64)
    }
}

impl Chooser<'_> {
    fn batch(&self, id: u64) -> Result<Vec<Candidate>, Failure> {
        if self.narrowing.own.is_some_and(|own| !own.contains(&id)) {
            return Err(Failure::new(Code::NotFound, "this connection has no such change"));
        }
        let parts = self.history.journal()?.batch_of(id as ChangeId)?;
        parts.ok_or_else(|| Failure::new(Code::NotFound, format!("the journal has no change {id}")))
    }

    fn by_id(&self, id: u64) -> Result<Vec<Candidate>, Failure> {
        let parts = self.batch(id)?;
        if parts.is_empty() {
            return Err(Failure::new(Code::NotFound, format!("change {id} left nothing to undo")));
        }
        Ok(parts)
    }

    fn standing_parts(&self, batch: ChangeId) -> Result<Vec<Candidate>, Failure> {
        Ok(self.history.journal()?.batch_of(batch)?.into_iter().flatten().filter(|part| !part.is_undone).collect())
    }

    /// A redo lifts that.
    fn is_passed_over(&self, change: &Candidate) -> Result<bool, Failure> {
        let journal = self.history.journal()?;
        let Some(undo) = journal.facts(change.batch)?.passed_over_by else { return Ok(false) };
        let standing = journal.standing_undos()?;
        if self.narrowing.with_skipped && standing.first().map_or(0, |last| last.batch) == undo {
            return Ok(false);
        }
        Ok(undo == 0 || standing.iter().any(|it| it.batch == undo))
    }

    fn counts(&self, change: &Candidate, author: &Author) -> Result<bool, Failure> {
        let journal = self.history.journal()?;
        let is_authors = !matches!(author, Author::Session(session) if *session != change.session);
        if !is_authors || self.narrowing.own.is_some_and(|own| !own.contains(&(change.change as u64))) {
            return Ok(false);
        }
        if self.goes_back && self.is_passed_over(change)? {
            return Ok(false);
        }
        if let Some(path) = self.narrowing.path {
            let taken_back = journal.paths_taken_back(change.change)?;
            if !journal
                .touches(change, |touched| touched.starts_with(path) && !taken_back.contains(touched))?
                .unwrap_or(path.starts_with(&change.path) || change.path.starts_with(path))
            {
                return Ok(false);
            }
        }
        let Some(scope) = &self.scope else { return Ok(true) };
        let is_within = |path: &Path| {
            scope.iter().any(|folder| path.starts_with(folder)) || self.history.is_in_added_root(&change.roots, path)
        };
        // An undo that touched only a granted folder belongs where its command ran.
        if change.is_unjudged {
            let facts = journal.facts(journal.command_behind(change.change)?)?;
            let repositories = journal.git_folders(change.change)?;
            // The same goes for the git folder that worktrees share, which is no more the main checkout's than theirs.
            let is_shared = repositories.iter().any(|folder| !facts.trees.iter().any(|tree| folder.starts_with(tree)));
            if (is_shared || !facts.granted.is_empty()) && facts.trees.iter().any(|tree| scope.contains(tree)) {
                return Ok(true);
            }
            if is_shared && !facts.trees.iter().any(|tree| is_within(tree)) {
                return Ok(false);
            }
        }
        // What a command changed unseen may lie anywhere around the folder that it ran in.
        let may_have_reached = || change.is_unjudged && scope.iter().any(|folder| folder.starts_with(&change.path));
        Ok(is_within(&change.path) || journal.touches(change, is_within)?.unwrap_or_else(may_have_reached))
    }

    /// Visits the standing changes newest first, until `visit` says that it has seen enough.
    fn visit(&self, mut visit: impl FnMut(Candidate) -> Result<bool, Failure>) -> Result<(), Failure> {
        const PAGE: i64 = 64;
        let mut before = ChangeId::MAX;
        loop {
            let page = self.history.journal()?.standing(before, PAGE)?;
            let Some(last) = page.last() else { return Ok(()) };
            before = last.change;
            for change in page {
                if visit(change)? {
                    return Ok(());
                }
            }
        }
    }

    fn newest(&self, author: &Author, is_wanted: impl Fn(&Candidate) -> bool) -> Result<Option<Candidate>, Failure> {
        let (mut newest, mut newest_place) = (None, 0);
        self.visit(|change| {
            let id = change.change;
            if id > newest_place && is_wanted(&change) && self.counts(&change, author)? {
                // What a dev server has changed belongs to the turn that started it, however late it was seen.
                let has_outlived_turn =
                    id != change.batch && self.history.journal()?.facts(change.batch)?.has_outlived_turn;
                let place = if has_outlived_turn { change.batch } else { id };
                if place > newest_place {
                    (newest, newest_place) = (Some(change), place);
                }
            }
            Ok(id <= newest_place)
        })?;
        Ok(newest)
    }

    /// The changes that began after the event `start`.
    fn after(&self, author: &Author, start: ChangeId) -> Result<Selection, Failure> {
        let mut changes = Vec::new();
        self.visit(|change| {
            let is_too_old = change.change <= start;
            if change.batch > start && self.counts(&change, author)? {
                changes.push(change);
            }
            Ok(is_too_old)
        })?;
        let forgotten = match author {
            Author::Session(session) => self.history.journal()?.newest_forgotten(session.as_deref())?,
            Author::Anyone => None,
        };
        Ok(Selection { changes, is_incomplete: forgotten.is_some_and(|change| change > start) })
    }
}
