//! Looks at the machine, to learn what a layout needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::git::tracked::{Tracked, tracked};
use super::git::{self, Git, Scratch};
use super::grants::{places, projects, trusted};
use super::invocation::{Invocation, Level};
use super::tools::TOOLS;
use crate::approvals::Granted;
use crate::decision::{Access, Verdict};
use crate::guard::{Guard, Recall, repository};
use crate::resolve::{Expect, ProtectedPaths};
use crate::sys;

fn existing(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    paths.into_iter().filter(|path| path.exists()).filter_map(|path| dunce::canonicalize(path).ok()).collect()
}

/// A missing folder cannot be granted, and the command could not make it. So these are made first:
/// every root, and the caches of the tools that the command starts.
pub(super) fn make_missing_folders(guard: &Guard, started: &BTreeSet<String>) {
    if let Some(mut wanted) = guard.common_roots(Access::Write) {
        let caches = TOOLS.cache.iter().filter(|cache| cache.tools.iter().any(|tool| started.contains(tool)));
        wanted.extend(trusted(guard, &Vec::from_iter(caches.filter_map(|cache| cache.folder(guard.environment())))));
        for folder in wanted.iter().filter(|folder| !folder.exists()) {
            let _ = std::fs::create_dir_all(folder);
        }
    }
    // Made later, the journal would not be hidden.
    if let Ok(folder) = guard.journal_folder() {
        let _ = sys::create_private_folder(folder);
    }
}

/// The caches that exist. A variable that names the home folder, or more, names no cache.
fn caches(guard: &Guard) -> Vec<PathBuf> {
    let environment = guard.environment();
    let named = TOOLS.cache.iter().filter_map(|cache| cache.folder(environment));
    let mut caches = trusted(guard, &Vec::from_iter(named.filter(|folder| folder.exists())));
    let homes = existing(environment.homes());
    caches.retain(|cache| !homes.iter().any(|home| home.starts_with(cache)));
    caches
}

/// What the layout is made from, and what the look after the command compares with.
pub(super) struct Facts {
    /// `None` if nothing limits writes.
    pub(super) roots: Option<Vec<PathBuf>>,
    /// The roots, or with none the folder that a checkpoint covers.
    pub(super) tops: Vec<PathBuf>,
    /// Caches, and folders that the user has granted.
    pub(super) also_writable: Vec<PathBuf>,
    /// Where git keeps the data of a root that is a linked worktree or a submodule.
    pub(super) outside_git_folders: Vec<PathBuf>,
    pub(super) granted_sockets: Vec<PathBuf>,
    /// Sockets that give away more than a file would.
    pub(super) powerful_sockets: Vec<PathBuf>,
    /// Paths that the command needs to see, should they lie in `/tmp`.
    pub(super) needed: Vec<PathBuf>,
    /// Nothing but temp files is known to lie in `/tmp`.
    pub(super) is_tmp_free: bool,
    /// The folders that were searched for protected names.
    pub(super) searched: Vec<PathBuf>,
    /// Kept for the search after the command. It answers only for folders that have not changed.
    pub(super) recall: Recall,
    pub(super) protected: ProtectedPaths,
    pub(super) granted_writes: Vec<PathBuf>,
    /// `None` if there is no git that can be trusted.
    pub(super) git: Option<Git>,
    /// The project's dotenv files, and those of them that git tracks.
    pub(super) dotenv_files: Vec<PathBuf>,
    pub(super) tracked: BTreeMap<PathBuf, Tracked>,
    pub(super) scratch: Scratch,
    /// Git's link files that get no cover.
    pub(super) loose_links: Vec<PathBuf>,
}

impl Facts {
    /// Whether the user meant this protected path to change.
    pub(super) fn is_granted(&self, path: &Path) -> bool {
        let is_meant = |granted: &PathBuf| {
            granted == path || (path.starts_with(granted) && self.protected.paths.contains_key(granted))
        };
        self.granted_writes.iter().any(is_meant)
    }
}

pub(super) fn gather(guard: &Guard, invocation: &Invocation, granted: &Granted) -> Facts {
    let environment = guard.environment();
    let roots = guard.common_roots(Access::Write).map(existing);
    let tops = match &roots {
        Some(roots) if roots.iter().all(|root| root.parent().is_some()) => roots.clone(),
        _ => guard.checkpoint_roots(),
    };
    let granted_writes: Vec<_> = granted.paths(Access::Write).cloned().collect();
    let mut also_writable = caches(guard);
    also_writable.extend(existing(granted_writes.iter().cloned().chain([PathBuf::from("/dev/shm")])));
    let writable = [&tops[..], &also_writable].concat();
    let outside_git_folders = outside_git_folders(guard, &tops, &writable);
    also_writable.extend(outside_git_folders.iter().cloned());

    let searched = [projects(guard), outside_git_folders.clone()].concat();
    let recall = guard.recall();
    let protected = match invocation.level {
        Level::None => ProtectedPaths::default(),
        _ => guard.resolver().protected_paths(&searched, &recall),
    };
    let loose_links =
        protected.paths.iter().filter(|(path, found)| git::links::is_loose_link(path, found.stat.kind, &tops));
    let sockets = guard.resolver().policy().run.sockets.iter().filter_map(|text| places(environment, text)).flatten();
    let program = invocation.words.first().map(PathBuf::from).filter(|program| program.is_absolute());
    let path_in_tmp = environment.paths("PATH").into_iter().filter(|folder| folder.starts_with("/tmp"));
    let own = environment.binary.clone();
    let needed = existing(
        [environment.cwd.clone()].into_iter().chain(environment.home()).chain(program).chain(own).chain(path_in_tmp),
    );
    let git = Git::find(guard, &writable);
    let mut dotenv_files = guard.maskable_dotenv_files();
    for (path, found) in protected.paths.iter().filter(|(_, found)| found.stat.kind == sys::Kind::File) {
        if found.unreadable.is_some_and(|hit| guard.resolver().policy().is_dotenv(hit)) {
            dotenv_files.push(path.clone());
        }
    }
    dotenv_files.sort();
    dotenv_files.dedup();
    Facts {
        tracked: git.as_ref().map(|git| tracked(guard, git, &dotenv_files)).unwrap_or_default(),
        dotenv_files,
        is_tmp_free: !needed.iter().chain(&searched).chain(protected.paths.keys()).any(|path| path.starts_with("/tmp")),
        git,
        scratch: Scratch::load(guard),
        loose_links: loose_links.map(|(path, _)| path.clone()).collect(),
        granted_sockets: existing(trusted(guard, &Vec::from_iter(sockets))),
        powerful_sockets: existing(
            environment.path("SSH_AUTH_SOCK").into_iter().chain([PathBuf::from("/run/docker.sock")]),
        ),
        roots,
        tops,
        also_writable,
        outside_git_folders,
        needed,
        searched,
        recall,
        protected,
        granted_writes,
    }
}

fn outside_git_folders(guard: &Guard, tops: &[PathBuf], writable: &[PathBuf]) -> Vec<PathBuf> {
    let here = repository::top(&guard.environment().cwd).filter(|tree| tops.iter().any(|top| tree.starts_with(top)));
    let trees: BTreeSet<&Path> = tops.iter().map(PathBuf::as_path).chain(here).collect();
    let is_protected = |folder: &PathBuf| {
        guard.resolver().check(folder, Access::Write, Expect::Anything).verdict == Verdict::Protected
    };
    let folders = trees.into_iter().filter_map(|tree| git::links::confirmed_folder(tree, writable));
    folders.filter(|folder| !is_protected(folder)).collect()
}
