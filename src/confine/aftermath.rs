//! What to tell the user after a confined command.

use std::cell::Cell;
use std::path::PathBuf;

use super::{Level, Plan, site};
use crate::guard::Guard;
use crate::policy::roots::listed;
use crate::resolve::ProtectedPaths;
use crate::sys::Watcher;
use crate::text::{one_line, utf8};

const MOST_NAMED_MASKS: usize = 8;

pub(super) fn report_protected_changes(
    guard: &Guard,
    plan: &Plan,
    before: &ProtectedPaths,
    tell: &mut dyn FnMut(&str),
) {
    let is_masked = |path: &std::path::Path| {
        plan.hidden.iter().map(|(mask, _)| mask).chain(&plan.read_only).any(|mask| path.starts_with(mask))
    };
    let names = crate::guard::ProtectedNames { projects: &site::projects(guard), before };
    for footer in guard.check_protected_names(&names, |path| plan.may_write(path) && !is_masked(path)) {
        tell(crate::footer::cli::without_tag(&footer));
    }
}

/// Names what may have caused a failure, and how to grant it.
pub(super) fn hint(guard: &Guard, plan: &Plan, is_about_git: bool) -> String {
    let policy = crate::resolve::user_policy(guard.environment())
        .map_or_else(|| "the user's policy".to_owned(), |path| utf8(&path).into_string());
    if is_about_git {
        return format!(
            "git could not save its config, since .git/config is read-only here. To allow it, put write = [\".git/config\"] under [run] in {policy}."
        );
    }
    let projects = site::projects(guard);
    let nearby = |masks: Vec<&PathBuf>| {
        masks
            .into_iter()
            .filter(|mask| projects.iter().any(|project| mask.starts_with(project)))
            .take(MOST_NAMED_MASKS)
            .cloned()
            .collect::<Vec<_>>()
    };
    let (hidden, read_only) =
        (nearby(plan.hidden.iter().map(|(path, _)| path).collect()), nearby(plan.read_only.iter().collect()));
    let limits = [
        plan.writable.is_some().then(|| "writes outside the safe roots fail".to_owned()),
        guard
            .environment()
            .cwd
            .join(".git")
            .is_file()
            .then(|| "git keeps this worktree's data in the folder that .git names".to_owned()),
        (!hidden.is_empty()).then(|| format!("hidden: {}", listed(&hidden, ", "))),
        (!read_only.is_empty()).then(|| format!("read-only: {}", listed(&read_only, ", "))),
        Some(
            if plan.level == Level::Full {
                "keys and outside sockets are out of reach"
            } else {
                "outside sockets are out of reach"
            }
            .to_owned(),
        ),
    ];
    let limits = limits.into_iter().flatten().collect::<Vec<_>>().join("; ");
    format!(
        "the command failed under confinement, which may be the cause ({}). The user can grant read, write and sockets under [run] in {policy}.",
        one_line(&limits)
    )
}

/// Git may exit 0 though it could not save its config. Its lock file gives the attempt away.
pub(super) struct GitConfigs {
    watcher: Option<Watcher>,
    attempted: Cell<bool>,
}

impl GitConfigs {
    pub(super) fn watch(plan: &Plan, words: &[String]) -> Self {
        let mut folders = plan
            .read_only
            .iter()
            .filter(|path| path.ends_with(".git/config"))
            .filter_map(|path| path.parent())
            .peekable();
        // A watcher takes milliseconds to drop, so only a command that names git gets one.
        let watcher =
            (folders.peek().is_some() && words.iter().any(|word| word.contains("git"))).then(Watcher::new).flatten();
        folders.for_each(|folder| watcher.iter().for_each(|watcher| _ = watcher.watch(folder)));
        Self { watcher, attempted: Cell::new(false) }
    }

    pub(super) fn were_attempted(&self) -> bool {
        let note = |_, name: &std::ffi::OsStr| {
            self.attempted.set(self.attempted.get() || name == "config.lock");
            false
        };
        self.watcher.iter().for_each(|watcher| _ = watcher.heard_change(note));
        self.attempted.get()
    }
}
