//! Looks at a tree before and after a command.
//!
//! The journal holds one copy of each tree, as it was last seen. A look brings that copy up to date.
//! If a command is running, what differs becomes that command's steps. If none is, it was the user's work.

mod differences;
mod keep;
mod scan;

use std::path::Path;
use std::time::SystemTime;

use self::scan::Scanner;
use crate::error::Failure;
use crate::history::History;
use crate::journal::{ChangeId, Checkpoint, Saver, SnapshotDelta};
use crate::project::Listing;

/// Why a look is taken.
#[derive(Clone, Copy)]
pub(super) enum Phase<'a> {
    Before(&'a Checkpoint),
    After {
        change: ChangeId,
        /// Set if the command ended some time ago. What was written since is not its work.
        ended: Option<SystemTime>,
    },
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

    pub(super) fn take_snapshot(&self, root: &Path, occasion: Phase<'_>) -> Result<(), Failure> {
        if root.parent().is_none() {
            return Err(scan::too_large());
        }
        let journal = self.journal()?;
        let tree = journal.lock_tree(root)?;
        // Under the tree's lock, so that no other look comes between.
        let all_running = journal.checkpoints()?;
        let mut running = all_running.iter().filter(|open| open.root == root);
        let (owner, opens, ended) = match occasion {
            Phase::Before(checkpoint) => (running.next_back(), Some(checkpoint), None),
            Phase::After { change, ended } => (running.find(|open| open.change == change), None, ended),
        };
        let owner = owner.filter(|_| !tree.is_new);
        let mut scan = Scanner::new(&self.project, &tree, owner.is_some()).scan()?;
        let mut saver = Saver::new(journal);
        self.keep_doubtful(&tree, &mut scan, &mut saver)?;
        let steps = match &owner {
            Some(_) => differences::steps(
                self.project.resolver().policy(),
                &tree,
                &scan,
                &journal.results_since(&tree)?,
                ended,
            )?,
            None => Vec::new(),
        };
        let mut listings: Vec<_> = scan.gone.into_iter().map(|key| (key, None)).collect();
        for folder in scan.changed {
            let listing = Listing::new(folder.stamp, &folder.entries);
            if tree.listings.get(&folder.key) != Some(&listing) {
                listings.push((folder.key, Some(listing)));
            }
        }
        if let Some(owner) = owner.filter(|_| !steps.is_empty())
            && let Some(other) = all_running.iter().find(|other| could_be_taken_for(other, owner))
        {
            journal.mark_overlap(owner.change, other.change)?;
        }
        let owner = owner.map(|checkpoint| (checkpoint, steps));
        journal.record_snapshot(tree, SnapshotDelta { saver, listings, owner }, opens)
    }
}

/// Within one session that is no matter, since a turn is undone as a whole.
fn could_be_taken_for(other: &Checkpoint, owner: &Checkpoint) -> bool {
    let shares_files = other.root.starts_with(&owner.root) || owner.root.starts_with(&other.root);
    other.change != owner.change && shares_files && (other.session != owner.session || other.session.is_none())
}
