//! Chooses what each protected path gets: a stand-in, a read-only mount or, where it is granted, nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::facts::Facts;
use super::stand_in::{self, StandIn};
use crate::approvals::{Granted, Outline};
use crate::decision::Access;
use crate::policy::Hit;
use crate::project::Project;
use crate::resolve::{Protected, ProtectedPaths};
use crate::sandbox::git::tracked::Tracked;
use crate::sandbox::git::{links, removal};
use crate::sandbox::invocation::{Invocation, Level};
use crate::sys::{self, Kind};

pub(in crate::sandbox) enum Cover {
    Hidden(StandIn),
    ReadOnly,
}

#[derive(Default)]
pub(in crate::sandbox) struct Covers {
    pub(in crate::sandbox) paths: BTreeMap<PathBuf, Cover>,
    pub(in crate::sandbox) left_readable: Vec<PathBuf>,
    /// The dotenv files that got a stand-in.
    pub(in crate::sandbox) dotenv_files: Vec<PathBuf>,
    /// Each worktree that the command would remove only in part, with a path that is in the way.
    pub(in crate::sandbox) stuck_removals: Vec<(PathBuf, PathBuf)>,
}

pub(in crate::sandbox) fn choose(
    project: &Project,
    invocation: &Invocation,
    outline: &Outline,
    granted: &Granted,
    facts: &mut Facts,
) -> Covers {
    let mut covers = Covers::default();
    if invocation.level == Level::None {
        return covers;
    }
    covers.by_rules(project, granted, facts);
    if invocation.level == Level::Writes {
        // Landlock has no stand-ins, so what programs need stays readable, and is masked.
        let served = Vec::from_iter(stand_in::served(project).map(|(path, _)| path));
        let is_dotenv = |path: &PathBuf| {
            facts.dotenv_files.contains(path) && project.folders().iter().any(|it| path.starts_with(it))
        };
        covers
            .paths
            .retain(|path, cover| matches!(cover, Cover::Hidden(_)) && !served.contains(path) && !is_dotenv(path));
        covers.left_readable = served;
        return covers;
    }
    for (path, stand_in) in stand_in::served(project) {
        if let Some(Cover::Hidden(closed @ StandIn::Closed)) = covers.paths.get_mut(&path) {
            *closed = stand_in;
        }
    }
    covers.fit_dotenv_files(project, invocation, outline, facts);
    covers.fit_git(project, outline, facts);
    covers
}

impl Covers {
    fn by_rules(&mut self, project: &Project, granted: &Granted, facts: &mut Facts) {
        let resolver = project.resolver();
        let lifts = |path: &Path, access: Access, hit: Hit| {
            let rule = resolver.policy().rule(hit);
            granted.lifts(resolver, path, access, &rule.id, rule.locked)
        };
        let [opened_to_read, opened_to_write] = [Access::Read, Access::Write].map(|access| {
            let mut opened = open_the_way(&mut facts.protected, granted.paths(access), |path, found| {
                let hit = if access == Access::Read { found.unreadable } else { found.unwritable };
                hit.is_some_and(|hit| lifts(path, access, hit))
            });
            if access == Access::Read {
                opened.extend(holding_exceptions(project, &facts.protected));
            }
            opened
        });
        for (path, found) in facts.protected.paths.iter().filter(|(_, found)| found.stat.kind != Kind::Link) {
            let stands = |hit: Option<Hit>, access| hit.is_some_and(|hit| !lifts(path, access, hit));
            let is_write_granted = opened_to_write.contains(path)
                || found.unwritable.or(found.unreadable).is_some_and(|hit| lifts(path, Access::Write, hit));
            let is_secret = stands(found.unreadable, Access::Read)
                && !opened_to_read.contains(path)
                && !opened_to_write.contains(path)
                && !facts.granted_sockets.contains(path);
            // A file cannot be changed beneath a stand-in, so a grant to write uncovers it, and its values are masked.
            let is_uncovered = is_secret && is_write_granted && !stands(found.unreadable, Access::Write);
            if is_secret && !is_uncovered {
                let stand_in = if found.stat.kind == Kind::Folder { StandIn::Folder } else { StandIn::Closed };
                self.paths.insert(path.clone(), Cover::Hidden(stand_in));
            } else if found.unwritable.is_some() && !is_write_granted {
                self.paths.insert(path.clone(), Cover::ReadOnly);
            }
        }
    }

    /// A dotenv file shows what git has of it, or else nothing: a program that loads it then goes on.
    fn fit_dotenv_files(&mut self, project: &Project, invocation: &Invocation, outline: &Outline, facts: &Facts) {
        let files = self.hidden_as_dotenv(project, facts);
        if files.is_empty() {
            return;
        }
        let opened = if invocation.opens_dotenv(project) { project.maskable_dotenv_files() } else { Vec::new() };
        // A stash fails halfway at a changed file that it cannot replace. Outside, too, what follows one gets git's version.
        let needs_gits_version = outline.is_only_git() || outline.calls_git("stash").next().is_some();
        for path in files {
            let found = &facts.protected.paths[&path];
            let text = |content| StandIn::Text { content, mode: found.stat.mode & 0o777 };
            let stand_in = match facts.tracked.get(&path) {
                Some(Tracked::Unchanged) if found.unwritable.is_none() => {
                    self.paths.remove(&path);
                    continue;
                }
                Some(Tracked::Unchanged) => None,
                Some(Tracked::Changed(content)) if needs_gits_version && opened.contains(&path) => {
                    self.paths.insert(path, Cover::Hidden(text(content.clone())));
                    continue;
                }
                _ if opened.contains(&path) => None,
                Some(Tracked::Changed(content)) => Some(text(content.clone())),
                // An empty key would be used.
                None if path.extension().is_some_and(|end| end == "key") => Some(StandIn::Closed),
                None => Some(text(Vec::new())),
            };
            self.dotenv_files.extend(stand_in.as_ref().map(|_| path.clone()));
            self.paths.insert(path, stand_in.map_or(Cover::ReadOnly, Cover::Hidden));
        }
    }

    /// The files that only the dotenv rules hide.
    fn hidden_as_dotenv(&self, project: &Project, facts: &Facts) -> Vec<PathBuf> {
        let (resolver, mut opening) = (project.resolver(), None);
        let mut files = Vec::new();
        for (path, found) in &facts.protected.paths {
            let is_dotenv = found.stat.kind == Kind::File
                && matches!(self.paths.get(path), Some(Cover::Hidden(StandIn::Closed)))
                && found.unreadable.is_some_and(|hit| resolver.policy().is_dotenv(hit));
            if is_dotenv && opening.get_or_insert_with(|| resolver.opening_dotenv_files()).open(path).is_ok() {
                files.push(path.clone());
            }
        }
        files
    }

    fn fit_git(&mut self, project: &Project, outline: &Outline, facts: &Facts) {
        for folder in facts.outside_git_folders.iter().filter(|folder| folder.iter().all(|part| part != ".git")) {
            let settings = links::settings_in(folder).into_iter().filter(|path| !facts.granted_writes.contains(path));
            self.paths.extend(settings.map(|path| (path, Cover::ReadOnly)));
        }
        let removals = removal::removed_worktrees(project, outline);
        self.paths.retain(|path, cover| {
            let is_removed = |worktree| outline.plain_words.is_some() && removal::goes_with(path, worktree);
            let is_unlocked = || {
                let hit = facts.protected.paths.get(path).and_then(|found| found.unwritable);
                hit.is_some_and(|hit| !project.policy().rule(hit).locked)
            };
            let is_secret = facts.protected.paths.get(path).is_some_and(|found| found.unreadable.is_some());
            let is_freed = facts.loose_links.binary_search(path).is_ok()
                || facts.scratch.holds(path)
                || (removals.iter().any(is_removed) && is_unlocked() && !is_secret);
            !(is_freed && matches!(cover, Cover::ReadOnly))
        });
        for worktree in &removals {
            let obstacle = self.paths.keys().find(|path| removal::goes_with(path, worktree));
            self.stuck_removals.extend(obstacle.map(|path| (worktree.top.clone(), path.clone())));
        }
    }
}

/// The protected folders above granted paths. They are covered entry by entry, so each entry is listed.
fn open_the_way<'a>(
    protected: &mut ProtectedPaths,
    granted: impl Iterator<Item = &'a PathBuf>,
    is_lifted: impl Fn(&Path, &Protected) -> bool,
) -> BTreeSet<PathBuf> {
    let mut opened = BTreeSet::new();
    for path in granted {
        for folder in Vec::from_iter(path.ancestors().skip(1)).into_iter().rev() {
            let Some(found) = protected.paths.get(folder).filter(|found| is_lifted(path, found)).cloned() else {
                continue;
            };
            let Ok(entries) = std::fs::read_dir(folder) else { continue };
            for entry in entries.flatten().map(|entry| entry.path()) {
                if let Ok(stat) = sys::ambient_lstat(&entry) {
                    protected.paths.entry(entry).or_insert(Protected { stat, ..found });
                }
            }
            opened.insert(folder.to_owned());
        }
    }
    opened
}

/// The hidden folders that hold something readable, as `~/.ssh` holds `known_hosts`.
fn holding_exceptions(project: &Project, protected: &ProtectedPaths) -> Vec<PathBuf> {
    let policy = project.policy();
    let has_exceptions = |path: &Path| {
        protected.paths.get(path).is_some_and(|found| {
            found.stat.kind == Kind::Folder && found.unreadable.is_some_and(|hit| !policy.rule(hit).except.is_empty())
        })
    };
    let readable =
        protected.paths.iter().filter(|(_, found)| found.unreadable.is_none() && found.stat.kind == Kind::File);
    readable
        .filter_map(|(path, _)| path.parent().filter(|parent| has_exceptions(parent)))
        .map(Path::to_path_buf)
        .collect()
}
