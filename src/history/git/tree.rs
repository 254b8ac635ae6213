//! Looks at all the repositories of one tree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Revision;
use super::contents::Contents;
use super::difference::Difference;
use super::look::Look;
use super::meaning::checkouts;
use crate::error::{Code, Failure};
use crate::history::History;
use crate::journal::{Checkpoint, Mark, NewStep, RepositoryState, State, Tree};
use crate::project::Repository;

/// A git folder that a scan of the tree came across.
pub(in crate::history) struct Found {
    pub(in crate::history) folder: PathBuf,
    /// The folder of the tree that led to it.
    pub(in crate::history) top: PathBuf,
    /// It was certainly not there at the last snapshot, unless it has a mark.
    pub(in crate::history) could_be_new: bool,
}

/// A repository that is not as the tree's last snapshot left it.
pub(in crate::history) struct GitChange {
    pub(in crate::history) folder: PathBuf,
    before: i64,
    after: i64,
}

#[derive(Default)]
pub(in crate::history) struct GitLook {
    pub(in crate::history) marks: Vec<Mark>,
    pub(in crate::history) changes: Vec<GitChange>,
    /// Why some repositories are not covered.
    pub(in crate::history) failures: Vec<Failure>,
    pub(in crate::history) added_bytes: u64,
}

impl History {
    /// While `is_running`, a command must not end the cover of a shared folder by removing the link to it.
    pub(in crate::history) fn look_at_repositories(
        &self,
        tree: &Tree,
        found: Vec<Found>,
        mut room: u64,
        is_running: bool,
    ) -> Result<GitLook, Failure> {
        let journal = self.journal()?;
        let is_linked = |mark: &Mark| Repository::at(&mark.top).is_some_and(|it| mark.folder.starts_with(it.shared));
        let mut waiting = BTreeMap::new();
        for mark in
            tree.marks.iter().filter(|mark| is_running || mark.folder.starts_with(&tree.root) || is_linked(mark))
        {
            waiting.insert(mark.folder.clone(), mark.clone());
        }
        let unmarked =
            |folder: &Path, top, is_new: bool| Mark { folder: folder.into(), top, revision: is_new.then_some(0) };
        for Found { folder, top, could_be_new } in found {
            let mark = unmarked(&folder, top, could_be_new && tree.knows_git);
            // Of two ways to one folder, the direct one knows more.
            let known = waiting.entry(folder.clone()).or_insert(mark.clone());
            if could_be_new && !tree.marks.iter().any(|old| old.folder == folder) {
                *known = mark;
            }
        }
        let mut look = GitLook::default();
        while let Some((folder, mark)) = waiting.pop_first() {
            let outcome = journal.lock_repository(&folder).and_then(|mut known| {
                let seen = Look { history: self, root: Some(&tree.root), room, lost: &tree.lost }.take(&mut known)?;
                Ok((seen, known.revision, known.kept_bytes))
            });
            let (seen, revision, kept_bytes) = match outcome {
                Ok(outcome) => outcome,
                Err(failure) if matches!(failure.code(), Code::TooLarge | Code::PermissionDenied | Code::Busy) => {
                    look.failures.push(failure.at(&folder));
                    look.marks.push(Mark { revision: None, ..mark });
                    continue;
                }
                Err(failure) => return Err(failure.at(&folder)),
            };
            // One byte tells a full budget from a full disk.
            room = room.saturating_sub(kept_bytes).max(room.min(1));
            look.added_bytes += seen.added_bytes;
            for module in seen.modules {
                let inner = unmarked(&module, mark.top.clone(), mark.revision.is_some());
                let known = waiting.entry(module.clone()).or_insert(inner.clone());
                if !tree.marks.iter().any(|old| old.folder == module) {
                    *known = inner;
                }
            }
            if let Some(before) = mark.revision.filter(|before| *before != revision) {
                look.changes.push(GitChange { folder, before, after: revision });
            }
            if seen.exists {
                look.marks.push(Mark { revision: Some(revision), ..mark });
            }
        }
        Ok(look)
    }
}

impl GitChange {
    /// Its step, unless git has only kept house. `is_in_time` says whether the command can have written an entry
    /// with this change time.
    pub(in crate::history) fn step(
        &self,
        history: &History,
        owner: &Checkpoint,
        is_in_time: impl Fn(i64) -> bool,
        is_in_doubt: bool,
    ) -> Result<Option<NewStep>, Failure> {
        let (journal, project) = (history.journal()?, &history.project);
        let (before, after) =
            (Revision::load(journal, &self.folder, self.before)?, Revision::load(journal, &self.folder, self.after)?);
        let is_anothers = |checkout: &&String| {
            let top = Repository::top_of(&self.folder.join(checkout));
            top.is_some_and(|top| !owner.facts.trees.iter().chain([&owner.root]).any(|tree| top.starts_with(tree)))
        };
        // One that has been added counts too, since to take its git folder away would strand its files.
        let others =
            Vec::from_iter(checkouts(&after.files).iter().filter(is_anothers).filter(|_| before.exists()).cloned());
        let difference = Difference::new(&self.folder, &before, &after, &others);
        let is_within: Vec<bool> = difference.times_of_writes().map(is_in_time).collect();
        if !difference.is_change() || (!is_within.is_empty() && !is_within.contains(&true) && !difference.is_loss()) {
            return Ok(None);
        }
        let git = project.git();
        let is_protected = [(&before, &after), (&after, &before)]
            .iter()
            .any(|(from, to)| to.protected_change(from, &self.folder, git.as_ref(), &Contents::new(journal)).is_some());
        let is_uncertain = (is_in_doubt || is_within.contains(&false)) && !difference.is_loss();
        let state = State::Repository(RepositoryState { revision: self.after, others, is_protected });
        let mut step = NewStep::in_git(&self.folder, self.before, &state)?;
        step.is_uncertain = is_uncertain;
        Ok(Some(step))
    }
}
