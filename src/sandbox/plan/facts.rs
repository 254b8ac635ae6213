//! Looks at the machine, to learn what a layout needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::approvals::{Granted, Outline};
use crate::decision::{Access, Verdict};
use crate::error::OrWarn;
use crate::project::{Git, Project, Repository, granted_places};
use crate::resolve::{Expect, ProtectedPaths};
use crate::sandbox::git::tracked::{Tracked, tracked};
use crate::sandbox::git::{self, Scratch};
use crate::sandbox::grants::{for_programs, trusted};
use crate::sandbox::invocation::{Invocation, Level};
use crate::sandbox::tools::TOOLS;
use crate::sys;

fn existing(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    paths.into_iter().filter(|path| path.exists()).filter_map(|path| dunce::canonicalize(path).ok()).collect()
}

/// A missing folder cannot be granted, and the command could not make it. So these are made first:
/// every root, and the caches of the tools that the command starts.
pub(in crate::sandbox) fn make_missing_folders(project: &Project, started: &BTreeSet<String>) {
    if let Some(mut wanted) = project.write_roots() {
        let caches = TOOLS.cache.iter().filter(|cache| cache.tools.iter().any(|tool| started.contains(tool)));
        wanted
            .extend(trusted(project, &Vec::from_iter(caches.filter_map(|cache| cache.folder(project.environment())))));
        for folder in wanted.iter().filter(|folder| !folder.exists()) {
            std::fs::create_dir_all(folder).or_warn("a folder that commands may write was not made", folder);
        }
    }
    // Made later, the journal would not be hidden.
    if let Ok(folder) = project.environment().state_folder() {
        sys::create_private_folder(&folder).or_warn("the journal's folder was not made", &folder);
    }
}

/// The caches that exist. A variable that names the home folder, or more, names no cache.
fn caches(project: &Project) -> Vec<PathBuf> {
    let environment = project.environment();
    let named = TOOLS.cache.iter().filter_map(|cache| cache.folder(environment));
    let mut caches = trusted(project, &Vec::from_iter(named.filter(|folder| folder.exists())));
    let homes = existing(environment.homes());
    caches.retain(|cache| !homes.iter().any(|home| home.starts_with(cache)));
    caches
}

/// What the layout is made from, and what the look after the command compares with.
pub(in crate::sandbox) struct Facts {
    /// `None` if nothing limits writes.
    pub(in crate::sandbox) roots: Option<Vec<PathBuf>>,
    /// The roots, or with none the folder that a checkpoint covers.
    pub(in crate::sandbox) tops: Vec<PathBuf>,
    /// Caches, and folders that the user has granted.
    pub(in crate::sandbox) also_writable: Vec<PathBuf>,
    /// Where git keeps the data of a root that is a linked worktree or a submodule.
    pub(in crate::sandbox) outside_git_folders: Vec<PathBuf>,
    pub(in crate::sandbox) granted_sockets: Vec<PathBuf>,
    /// The system's files that ssh includes, each with its text.
    pub(in crate::sandbox) ssh_settings: Vec<(PathBuf, String)>,
    /// Sockets that give away more than a file would.
    pub(in crate::sandbox) powerful_sockets: Vec<PathBuf>,
    /// Paths that the command needs to see, should they lie in `/tmp`.
    pub(in crate::sandbox) needed: Vec<PathBuf>,
    /// Nothing but temp files is known to lie in `/tmp`.
    pub(in crate::sandbox) is_tmp_free: bool,
    /// The folders that were searched for protected names.
    pub(in crate::sandbox) searched: Vec<PathBuf>,
    pub(in crate::sandbox) protected: ProtectedPaths,
    pub(in crate::sandbox) granted_writes: Vec<PathBuf>,
    /// `None` if there is no git that can be trusted.
    pub(in crate::sandbox) git: Option<Git>,
    /// The project's dotenv files, and those of them that git tracks.
    pub(in crate::sandbox) dotenv_files: Vec<PathBuf>,
    pub(in crate::sandbox) tracked: BTreeMap<PathBuf, Tracked>,
    pub(in crate::sandbox) scratch: Scratch,
    /// Git's link files that get no cover.
    pub(in crate::sandbox) loose_links: Vec<PathBuf>,
}

impl Facts {
    /// Whether the user meant this protected path to change.
    pub(in crate::sandbox) fn is_granted(&self, path: &Path) -> bool {
        let is_meant = |granted: &PathBuf| {
            granted == path || (path.starts_with(granted) && self.protected.paths.contains_key(granted))
        };
        self.granted_writes.iter().any(is_meant)
    }
}

pub(in crate::sandbox) fn gather(
    project: &Project,
    invocation: &Invocation,
    outline: &Outline,
    granted: &Granted,
) -> Facts {
    let environment = project.environment();
    let roots = project.write_roots().map(existing);
    let tops = match &roots {
        Some(roots) if roots.iter().all(|root| root.parent().is_some()) => roots.clone(),
        _ => project.trees(),
    };
    let granted_writes: Vec<_> = granted.paths(Access::Write).cloned().collect();
    let mut also_writable = caches(project);
    also_writable.extend(existing(granted_writes.iter().cloned().chain([PathBuf::from("/dev/shm")])));
    let writable = [&tops[..], &also_writable].concat();
    let outside_git_folders = outside_git_folders(project, &tops, &writable);
    also_writable.extend(outside_git_folders.iter().cloned());

    let searched = [project.folders(), outside_git_folders.clone()].concat();
    let protected = match invocation.level {
        Level::None => ProtectedPaths::default(),
        _ => project.protected_paths(&searched),
    };
    let loose_links =
        protected.paths.iter().filter(|(path, found)| git::links::is_loose_link(path, found.stat.kind, &tops));
    let sockets = project.policy().run.sockets.iter().filter_map(|text| granted_places(environment, text)).flatten();
    let program = invocation.words.first().map(PathBuf::from).filter(|program| program.is_absolute());
    let path_in_tmp = environment.paths("PATH").into_iter().filter(|folder| folder.starts_with("/tmp"));
    let own = environment.binary.clone();
    let needed = existing(
        [environment.cwd.clone()].into_iter().chain(environment.home()).chain(program).chain(own).chain(path_in_tmp),
    );
    let git = Git::find(environment, &writable);
    let mut dotenv_files = project.maskable_dotenv_files();
    for (path, found) in protected.paths.iter().filter(|(_, found)| found.stat.kind == sys::Kind::File) {
        if found.unreadable.is_some_and(|hit| project.policy().is_dotenv(hit)) {
            dotenv_files.push(path.clone());
        }
    }
    dotenv_files.sort();
    dotenv_files.dedup();
    // Asking git takes a process, which a command that only reads the real files can do without.
    let tracked = match &git {
        Some(git) if outline.may_write || outline.is_only_git() || !invocation.opens_dotenv(project) => {
            tracked(project, git, &dotenv_files)
        }
        _ => BTreeMap::new(),
    };
    Facts {
        tracked,
        dotenv_files,
        is_tmp_free: !needed.iter().chain(&searched).chain(protected.paths.keys()).any(|path| path.starts_with("/tmp")),
        git,
        scratch: Scratch::load(project),
        loose_links: loose_links.map(|(path, _)| path.clone()).collect(),
        granted_sockets: existing(
            [trusted(project, &Vec::from_iter(sockets)), for_programs(project, outline).sockets].concat(),
        ),
        ssh_settings: if invocation.level == Level::Full { super::ssh::included_settings() } else { Vec::new() },
        powerful_sockets: existing(
            environment.path("SSH_AUTH_SOCK").into_iter().chain([PathBuf::from("/run/docker.sock")]),
        ),
        roots,
        tops,
        also_writable,
        outside_git_folders,
        needed,
        searched,
        protected,
        granted_writes,
    }
}

fn outside_git_folders(project: &Project, tops: &[PathBuf], writable: &[PathBuf]) -> Vec<PathBuf> {
    let here = Repository::top_around(project.cwd()).filter(|tree| tops.iter().any(|top| tree.starts_with(top)));
    let trees: BTreeSet<&Path> = tops.iter().map(PathBuf::as_path).chain(here).collect();
    let is_protected = |folder: &PathBuf| {
        project.resolver().check(folder, Access::Write, Expect::Anything).verdict == Verdict::Protected
    };
    // Any command could write a `.git` file, so its folder must point back, from where no command can write.
    let is_out_of_reach = |repository: &Repository| !writable.iter().any(|folder| repository.own.starts_with(folder));
    let repositories =
        trees.into_iter().filter_map(Repository::at).filter(is_out_of_reach).filter(Repository::points_back);
    repositories.map(|repository| repository.shared).filter(|folder| !is_protected(folder)).collect()
}
