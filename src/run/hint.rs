//! Says how confinement may have caused a failure, and how to grant what was missing.

use std::cell::Cell;
use std::path::PathBuf;

use super::facts;
use super::invocation::Level;
use super::layout::Layout;
use crate::footer;
use crate::guard::Guard;
use crate::policy::roots::listed;
use crate::sys::Watcher;
use crate::text::utf8;

const MOST_NAMED_MASKS: usize = 8;

fn policy_file(guard: &Guard) -> String {
    crate::resolve::user_policy(guard.environment())
        .map_or_else(|| "the user's policy".to_owned(), |path| utf8(&path).into_string())
}

pub(super) fn for_git_config(guard: &Guard) -> String {
    footer::remark(format_args!(
        "git could not save its config, since .git/config is read-only here. \
         To allow it, put write = [\".git/config\"] under [run] in {}.",
        policy_file(guard)
    ))
}

pub(super) fn for_failure(guard: &Guard, layout: &Layout) -> String {
    let mut limits = Vec::new();
    if layout.writable.is_some() {
        limits.push("writes outside the safe roots fail".to_owned());
    }
    if guard.environment().cwd.join(".git").is_file() {
        limits.push("git keeps this worktree's data in the folder that .git names".to_owned());
    }
    let projects = facts::projects(guard);
    let hidden: Vec<PathBuf> = layout.hidden.iter().map(|(path, _)| path.clone()).collect();
    for (name, mut paths) in [("hidden", hidden), ("read-only", layout.read_only.clone())] {
        paths.retain(|path: &PathBuf| projects.iter().any(|project| path.starts_with(project)));
        paths.truncate(MOST_NAMED_MASKS);
        if !paths.is_empty() {
            limits.push(format!("{name}: {}", listed(&paths, ", ")));
        }
    }
    let out_of_reach = if layout.level == Level::Full { "keys and outside sockets" } else { "outside sockets" };
    limits.push(format!("{out_of_reach} are out of reach"));
    footer::remark(format_args!(
        "the command failed under confinement, which may be the cause ({}). \
         The user can grant read, write, sockets and dotenv under [run] in {}.",
        limits.join("; "),
        policy_file(guard)
    ))
}

/// Git may exit 0 though it could not save its config. Its lock file gives the attempt away.
pub(super) struct GitConfigs {
    watcher: Option<Watcher>,
    attempted: Cell<bool>,
}

impl GitConfigs {
    pub(super) fn watch(layout: &Layout, words: &[String]) -> Self {
        let mut folders = layout
            .read_only
            .iter()
            .filter(|path| path.ends_with(".git/config"))
            .filter_map(|path| path.parent())
            .peekable();
        // A watcher takes milliseconds to drop, so only a command that names git gets one.
        let watcher =
            (folders.peek().is_some() && words.iter().any(|word| word.contains("git"))).then(Watcher::new).flatten();
        if let Some(watcher) = &watcher {
            for folder in folders {
                watcher.watch(folder);
            }
        }
        Self { watcher, attempted: Cell::new(false) }
    }

    pub(super) fn were_attempted(&self) -> bool {
        let note = |_, name: &std::ffi::OsStr| {
            self.attempted.set(self.attempted.get() || name == "config.lock");
            false
        };
        if let Some(watcher) = &self.watcher {
            watcher.heard_change(note);
        }
        self.attempted.get()
    }
}
