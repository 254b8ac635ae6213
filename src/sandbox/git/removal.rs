//! `git worktree remove` stops halfway at a file that it cannot delete. So it is given its way, or not started.

use std::path::Path;

use crate::approvals::Outline;
use crate::project::{Project, Repository};

/// The linked worktrees that a command line removes.
pub(in crate::sandbox) fn removed_worktrees(project: &Project, outline: &Outline) -> Vec<Repository> {
    let mut removed = Vec::new();
    for call in outline.calls_git("worktree") {
        let mut operands = call.arguments.iter().filter(|word| !word.starts_with('-'));
        if let (Some("remove"), Some(name), Some(folder)) =
            (operands.next().map(String::as_str), operands.next(), &call.folder)
        {
            // A command can write a `.git` file into any folder, and git would then refuse, but only once it runs.
            removed
                .extend(Repository::at(&project.resolved(&folder.join(name))).filter(Repository::is_linked_worktree));
        }
    }
    removed
}

pub(in crate::sandbox) fn goes_with(path: &Path, worktree: &Repository) -> bool {
    path.starts_with(&worktree.top) || path.starts_with(&worktree.own)
}
