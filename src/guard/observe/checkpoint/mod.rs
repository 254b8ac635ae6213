//! Looks at a tree before and after a command.
//!
//! The journal holds one copy of each tree, as it was last seen. A look brings that copy up to date.
//! If a command is running, what differs becomes that command's steps. If none is, it was the user's work.

mod differences;
mod keep;
mod recall;
mod scan;

use std::path::Path;
use std::time::SystemTime;

pub(crate) use self::recall::Recall;
use self::scan::Scanner;
use crate::error::Failure;
use crate::guard::Guard;
use crate::journal::{ChangeId, Checkpoint, Listing, Saver, Sighting};

/// Why a look is taken.
#[derive(Clone, Copy)]
pub(super) enum Occasion<'a> {
    Before(&'a Checkpoint),
    After {
        change: ChangeId,
        /// Set if the command ended some time ago. What was written since is not its work.
        ended: Option<SystemTime>,
    },
}

impl Guard {
    pub(super) fn look(&self, root: &Path, occasion: Occasion<'_>) -> Result<(), Failure> {
        if root.parent().is_none() {
            return Err(scan::too_large());
        }
        let journal = self.journal()?;
        let tree = journal.lock_tree(root)?;
        // Under the tree's lock, so that no other look comes between.
        let all_running = journal.checkpoints()?;
        let mut running = all_running.iter().filter(|open| open.root == root);
        let (charged, opens, ended) = match occasion {
            Occasion::Before(checkpoint) => (running.next_back(), Some(checkpoint), None),
            Occasion::After { change, ended } => (running.find(|open| open.change == change), None, ended),
        };
        let charged = charged.filter(|_| !tree.is_new);
        let mut scan = Scanner { resolver: &self.resolver, tree: &tree, keeps_coverage: charged.is_some() }.scan()?;
        let mut saver = Saver::new(journal);
        self.keep_doubtful(&tree, &mut scan, &mut saver)?;
        let steps = match &charged {
            Some(_) => differences::steps(self.resolver.policy(), &tree, &scan, &journal.results_since(&tree)?, ended)?,
            None => Vec::new(),
        };
        let mut listings: Vec<_> = scan.gone.into_iter().map(|key| (key, None)).collect();
        for folder in scan.changed {
            let listing = Listing::new(folder.stamp, &folder.entries);
            if tree.listings.get(&folder.key) != Some(&listing) {
                listings.push((folder.key, Some(listing)));
            }
        }
        if let Some(charged) = charged.filter(|_| !steps.is_empty())
            && let Some(other) = all_running.iter().find(|other| could_be_taken_for(other, charged))
        {
            journal.mark_overlap(charged.change, other.change)?;
        }
        let charged = charged.map(|checkpoint| (checkpoint, steps));
        journal.record_sighting(tree, Sighting { saver, listings, charged }, opens)
    }
}

/// Within one session that is no matter, since a turn is undone as a whole.
fn could_be_taken_for(other: &Checkpoint, charged: &Checkpoint) -> bool {
    let shares_files = other.root.starts_with(&charged.root) || charged.root.starts_with(&other.root);
    other.change != charged.change && shares_files && (other.session != charged.session || other.session.is_none())
}
