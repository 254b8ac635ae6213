//! What is known of the folders that an agent works in. Everything above asks here, and nothing works it out again.
//!
//! | Question | Answered by |
//! |---|---|
//! | Which folder is the project? | [`Project`] |
//! | What does git say? | [`Repository`] |
//! | What does a folder hold? | [`survey`], for snapshots, protected names and dotenv files |
//! | Which values are secret? | [`Project::masker`] |

#![allow(
    clippy::disallowed_methods,
    reason = "it reads git's files, dotenv files and listings, and writes only drafts"
)]

mod dotenv_files;
mod git;
#[cfg(feature = "search")]
pub(crate) mod ignores;
pub(crate) mod left_out;
mod listing;
mod protected_paths;
mod repository;
mod secret_files;
mod secrets;
mod stakes;
pub(crate) mod survey;
mod writable;
mod writes;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use self::git::{Git, is_checkout_of, settings as git_settings};
pub(crate) use self::listing::{FolderStamp, Hash, Listed, Listing};
pub(crate) use self::repository::Repository;
use self::secrets::KnownSecrets;
pub(crate) use self::stakes::{Stake, Stakes};
use self::survey::Survey;
pub(crate) use self::writable::granted_places;
pub(crate) use self::writes::Writes;
use crate::decision::Access;
use crate::environment::Environment;
use crate::policy::{Policy, roots};
use crate::resolve::{Follow, Resolver};
use crate::sys::StampedFile;

/// Shared by a guard's clones.
#[derive(Debug)]
pub(crate) struct Project {
    resolver: Arc<Resolver>,
    top: OnceLock<PathBuf>,
    /// Roots that are an agent's own places, such as its folder of plans.
    agent_folders: Vec<PathBuf>,
    survey: Survey,
    secrets: KnownSecrets,
}

impl Project {
    pub(crate) fn new(resolver: Arc<Resolver>, agent_folders: &[PathBuf]) -> Self {
        Self {
            agent_folders: agent_folders.iter().map(|folder| resolver.resolved(folder, Follow::All)).collect(),
            resolver,
            top: OnceLock::new(),
            survey: Survey::default(),
            secrets: KnownSecrets::default(),
        }
    }

    /// The repository around a folder, or else that folder. A home that keeps its dotfiles in git is not the
    /// project of everything beneath it.
    pub(crate) fn top_around<'a>(folder: &'a Path, environment: &Environment) -> &'a Path {
        match Repository::top_around(folder) {
            Some(top) if !environment.homes().iter().any(|home| home.starts_with(top)) => top,
            _ => folder,
        }
    }

    /// The project of the working directory.
    pub(crate) fn top(&self) -> &Path {
        self.top.get_or_init(|| Self::top_around(self.cwd(), self.environment()).to_owned())
    }

    /// Where writes may land. `None` if nothing limits them.
    pub(crate) fn write_roots(&self) -> Option<Vec<PathBuf>> {
        roots::common(self.resolver.roots(), Access::Write)
    }

    /// Those roots, less the agent's own places.
    pub(crate) fn work_roots(&self) -> Option<Vec<PathBuf>> {
        let mut roots = self.write_roots()?;
        roots.retain(|root| !self.agent_folders.contains(root));
        Some(roots)
    }

    /// Whose history "here" means: the roots', or with none the project's.
    pub(crate) fn scope(&self) -> Vec<PathBuf> {
        self.write_roots().unwrap_or_else(|| vec![self.top().to_owned()])
    }

    /// The trees that hold the work, none inside another. The project stands in for no root, and for the whole disk.
    pub(crate) fn trees(&self) -> Vec<PathBuf> {
        let mut roots = self.work_roots().unwrap_or_else(|| vec![self.top().to_owned()]);
        for root in roots.iter_mut().filter(|root| root.parent().is_none()) {
            *root = self.top().to_owned();
        }
        outermost(roots)
    }

    /// All that a command is about: those trees, every root but the whole disk, and the working directory.
    pub(crate) fn folders(&self) -> Vec<PathBuf> {
        let mut folders = self.write_roots().unwrap_or_default();
        folders.retain(|root| root.parent().is_some());
        folders.extend(self.trees());
        folders.push(self.cwd().to_owned());
        folders.sort();
        folders.dedup();
        folders
    }

    /// Of some granted places, the folders that may hold work: no credential, cache, device or temp folder.
    pub(crate) fn work_among<'a>(&self, places: impl Iterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
        let is_work = |place: &&PathBuf| {
            let is_protected = [Access::Read, Access::Write]
                .iter()
                .any(|&access| self.policy().denial_of(place, true, access).is_some());
            place.is_dir() && !is_protected && !left_out::is_disposable(place) && !self.is_agents_own(place)
        };
        places.filter(is_work).cloned().collect()
    }

    /// Whether a path is where an agent keeps its own state, which changes while any command runs.
    pub(crate) fn is_agents_own(&self, path: &Path) -> bool {
        let homes = self.environment().homes();
        let is_in = |folder: &Path| path.starts_with(folder) && !self.top().starts_with(folder);
        homes.iter().any(|home| path.starts_with(home) && left_out::agent_state().any(|state| is_in(&home.join(state))))
    }

    pub(crate) fn resolver(&self) -> &Resolver {
        &self.resolver
    }

    pub(crate) fn environment(&self) -> &Environment {
        self.resolver.environment()
    }

    pub(crate) fn cwd(&self) -> &Path {
        &self.environment().cwd
    }

    pub(crate) fn policy(&self) -> &Policy {
        self.resolver.policy()
    }

    pub(crate) fn survey(&self) -> &Survey {
        &self.survey
    }

    pub(crate) fn user_policy(&self) -> Option<PathBuf> {
        crate::resolve::user_policy(self.environment())
    }

    /// How the policy files look now, those that could be made included.
    pub(crate) fn policy_stamps(&self) -> Vec<StampedFile> {
        self.resolver.policy_places().iter().map(|place| StampedFile::of(place)).collect()
    }

    /// For a server, which will outlive the cost of asking the kernel to report changes.
    pub(crate) fn expect_many_calls(&self) {
        self.resolver.expect_many_calls();
    }

    /// Where a path leads, for a report. Nothing is opened by it.
    pub(crate) fn resolved(&self, path: &Path) -> PathBuf {
        self.resolver.resolved(path, Follow::All)
    }
}

/// Drops each path that lies beneath another, and sorts the rest.
pub(crate) fn outermost(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(paths);
    paths.sort();
    paths.dedup_by(|path, above| path.starts_with(above));
    paths
}
