//! Takes a snapshot of a tree. A checkpoint is the pair of them, before and after a command.
//!
//! The journal holds one copy of each tree, as it was last seen. A snapshot brings that copy up to date.
//! What differs becomes the steps of the commands that are running, as [`owners`] decides.

mod differences;
mod file_calls;
mod keep;
mod owners;
mod room;
mod scan;
mod steps;
mod window;

use std::path::Path;

use self::file_calls::FileCalls;
use self::room::Room;
use self::scan::Scanner;
pub(super) use self::steps::Ending;
use crate::error::Failure;
use crate::history::History;
use crate::journal::{Begun, ChangeId, Checkpoint, Saver, SnapshotDelta, Start, Tree};
use crate::project::{Listing, Writes};
use crate::sys::Kind;

/// By each folder's path.
pub(super) type Listings = std::collections::BTreeMap<std::path::PathBuf, Listing>;

/// Why a snapshot is taken.
#[derive(Clone, Copy)]
pub(super) enum Phase<'a> {
    Before(&'a Checkpoint),
    /// A command that was announced a while ago is only now starting.
    Starting(&'a Checkpoint),
    /// A command that names these may be approved, if the snapshot keeps what it would destroy.
    Ahead(&'a Writes),
    /// A turn ends while commands are running.
    Meanwhile,
    After(Ending),
    /// A command reports back after its checkpoint was closed.
    Late(&'a Checkpoint),
}

impl History {
    /// Spares the searches for protected names and dotenv files most of their reading.
    pub(crate) fn share_last_snapshots(&self) {
        let Ok(journal) = self.journal() else { return };
        if !self.project.survey().is_blank() {
            return;
        }
        for root in self.project.trees() {
            let listings = journal.listings(&root).unwrap_or_default().into_iter();
            self.project.survey().remember(listings.map(|(key, listing)| (scan::path_of(&root, &key), listing)));
        }
    }

    /// Each folder's listing, as the journal has it.
    pub(super) fn kept_listings(&self, root: &Path) -> Result<Listings, Failure> {
        Ok(self
            .journal()?
            .listings(root)?
            .into_iter()
            .map(|(key, listing)| (scan::path_of(root, &key), listing))
            .collect())
    }

    /// The same as a first snapshot would leave them, with no file read. What it would copy has a hash of zeros.
    pub(super) fn foreseen_listings(&self, root: &Path) -> Result<Listings, Failure> {
        let (tree, room) = (Tree::unseen(root), Room { budget: self.journal()?.max_bytes(), endangered: None });
        let mut folders = Scanner::new(&self.project, &tree, &room, false).scan()?.changed;
        let mut files: Vec<_> =
            folders.iter_mut().flat_map(|folder| &mut folder.entries).filter(|it| it.kind == Kind::File).collect();
        files.sort_by_key(|file| file.len);
        let mut used = 0;
        for file in files {
            if room.admits(root, file.len, used) {
                file.hash = Some([0; 32]);
                used += file.len;
            }
        }
        Ok(folders.iter().map(|it| (scan::path_of(root, &it.key), Listing::new(it.stamp, &it.entries))).collect())
    }

    /// Returns what the journal has grown by. Pruning is left to the caller, who has yet to read the steps.
    pub(super) fn take_snapshot(&self, root: &Path, phase: Phase<'_>) -> Result<Begun, Failure> {
        if root.parent().is_none() {
            return Err(scan::too_large());
        }
        let journal = self.journal()?;
        let tree = journal.lock_tree(root)?;
        // Under the tree's lock, so that no other snapshot comes between.
        let mut all_running = journal.checkpoints()?;
        if let Phase::Late(late) = phase {
            all_running.push(late.clone());
        }
        if let Phase::After(Ending { change, time: Some(ended), .. }) = phase {
            for open in all_running.iter_mut().filter(|open| open.change == change) {
                open.age = open.age.saturating_sub(ended.elapsed().unwrap_or_default());
            }
        }
        let mut running: Vec<_> = all_running.iter().filter(|open| open.root == root && !tree.is_new).collect();
        let mut room = Room { budget: journal.max_bytes(), endangered: None };
        if let Phase::Before(new) | Phase::Starting(new) = phase {
            running.retain(|open| open.change != new.change);
            room.endangered = Some(&new.facts.writes);
        }
        if let Phase::Ahead(writes) = phase {
            room.endangered = Some(writes);
        }
        let grown = self.update_copy(&tree, phase, &running, &room).or_else(|failure| {
            if room.endangered.is_some() {
                return Err(failure);
            }
            // What was lost can still be told from the listings, and the first snapshot has its copies.
            tracing::warn!("new content in {} is only watched: {failure}", root.display());
            self.update_copy(&tree, phase, &running, &Room { budget: 0, endangered: None })
        })?;
        if let Phase::Before(new) = phase {
            for other in all_running.iter().filter(|other| could_be_taken_for(other, new)) {
                self.mark_overlap(new.change, other)?;
            }
        }
        Ok(grown)
    }

    fn update_copy(
        &self,
        tree: &Tree,
        phase: Phase<'_>,
        running: &[&Checkpoint],
        room: &Room<'_>,
    ) -> Result<Begun, Failure> {
        let journal = self.journal()?;
        let (opens, ending) = match phase {
            Phase::Before(checkpoint) => (Some(checkpoint), None),
            Phase::After(ending) => (None, Some(ending)),
            Phase::Late(late) => (None, Some(Ending { change: late.change, is_reported: true, time: None })),
            Phase::Starting(_) | Phase::Ahead(_) | Phase::Meanwhile => (None, None),
        };
        let mut scan = Scanner::new(&self.project, tree, room, !running.is_empty()).scan()?;
        let mut saver = Saver::new(journal);
        self.keep_doubtful(tree, &mut scan, room, &mut saver)?;
        // Working files come first in the budget.
        let left = room.budget.saturating_sub(scan.kept_bytes(tree)).max(room.budget.min(1));
        let git = self.look_at_repositories(tree, std::mem::take(&mut scan.repositories), left, !running.is_empty())?;
        if let Some((ending, failure)) = ending.zip(git.failures.first()) {
            journal.update_facts(ending.change, |facts| facts.not_checkpointed = Some(failure.to_string()))?;
        }
        let mut owned = Vec::new();
        if !running.is_empty() && (!scan.changed.is_empty() || !git.changes.is_empty()) {
            let calls = FileCalls::since(journal, tree)?;
            let mut differences = differences::differences(tree, &scan);
            calls.add_vanished(&tree.root, &mut differences);
            owned = steps::steps(self, tree, (differences, &git.changes), &calls, running.to_vec(), ending)?;
        }
        if let Some(ending) = ending.filter(|_| !scan.oversized.is_empty()) {
            let folders = scan.oversized.iter().map(|key| scan::path_of(&tree.root, key));
            journal.update_facts(ending.change, |facts| facts.oversized.extend(folders))?;
        }
        let mut listings: Vec<_> = scan.gone.into_iter().map(|key| (key, None)).collect();
        for folder in scan.changed {
            let listing = Listing::new(folder.stamp, &folder.entries);
            if tree.listings.get(&folder.key) != Some(&listing) {
                listings.push((folder.key, Some(listing)));
            }
        }
        journal.record_snapshot(
            tree,
            SnapshotDelta { saver, listings, owned, marks: git.marks, git_bytes: git.added_bytes },
            opens,
        )
    }

    fn mark_overlap(&self, new: ChangeId, other: &Checkpoint) -> Result<(), Failure> {
        let journal = self.journal()?;
        journal.update_facts(other.change, |facts| facts.ran_beside = Some(new))?;
        // One that waits for its user's approval has written nothing.
        if !matches!(other.facts.start, Start::Awaited(_)) {
            journal.update_facts(new, |facts| facts.ran_beside = Some(other.change))?;
        }
        Ok(())
    }
}

/// Within one session that is no matter, since a turn is undone as a whole.
fn could_be_taken_for(other: &Checkpoint, owner: &Checkpoint) -> bool {
    let shares_files = other.root.starts_with(&owner.root) || owner.root.starts_with(&other.root);
    other.change != owner.change && shares_files && (other.session != owner.session || other.session.is_none())
}
