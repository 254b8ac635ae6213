//! `git worktree remove` stops halfway at a file that it cannot delete. So it is given its way, or not started.

use std::path::{Path, PathBuf};

use crate::guard::{Guard, repository};

pub(in crate::run) struct Removal {
    pub(in crate::run) tree: PathBuf,
    /// The folder in which git keeps its data.
    own: PathBuf,
    /// The command line is this one git command.
    pub(in crate::run) is_alone: bool,
}

impl Removal {
    pub(in crate::run) fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.tree) || path.starts_with(&self.own)
    }
}

/// The linked worktrees that a command line plainly removes.
pub(in crate::run) fn removals(guard: &Guard, command: &str) -> Vec<Removal> {
    let words = if command.contains("worktree") { shlex::split(command).unwrap_or_default() } else { Vec::new() };
    let is_plain = !command.contains([';', '&', '|', '<', '>', '(', '$', '`', '\n']);
    let starts = words.windows(3).enumerate().filter(|(_, three)| *three == ["git", "worktree", "remove"]);
    let removal = |(start, _): (usize, _)| {
        let name = words[start + 3..].iter().find(|word| !word.starts_with('-'))?;
        let tree = guard.resolved(Path::new(name.trim_end_matches(';')));
        let own = dunce::canonicalize(repository::own_folder(&tree)?).ok()?;
        // A command can write a `.git` file into any folder, and git would then refuse, but only once it runs.
        let back = crate::sys::read_settings(&own.join("gitdir"), 4096).ok()??;
        let is_linked =
            own.parent()?.ends_with("worktrees") && guard.resolved(&own.join(back.trim())) == tree.join(".git");
        is_linked.then_some(Removal { tree, own, is_alone: is_plain && start == 0 })
    };
    starts.filter_map(removal).collect()
}
