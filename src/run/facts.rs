//! Looks at the machine, to learn what a layout needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::grants::{places, trusted};
use super::invocation::{Invocation, Level};
use super::layout::{Cover, Facts};
use super::tools::TOOLS;
use crate::approvals::{Granted, programs_started};
use crate::decision::Access;
use crate::guard::Guard;
use crate::policy::Hit;
use crate::resolve::{Protected, ProtectedPaths};
use crate::sys::{self, Kind};
use crate::text::shell_text;

fn existing(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    paths.into_iter().filter(|path| path.exists()).filter_map(|path| dunce::canonicalize(path).ok()).collect()
}

/// The folders whose protected names are covered and watched.
pub(super) fn projects(guard: &Guard) -> Vec<PathBuf> {
    let mut projects = guard.common_roots(Access::Write).unwrap_or_default();
    projects.push(guard.environment().cwd.clone());
    projects.sort();
    projects.dedup();
    projects
}

/// A missing folder cannot be granted, and the command could not make it. So these are made first:
/// every root, and the caches of the tools that the command starts.
pub(super) fn make_missing_folders(guard: &Guard, invocation: &Invocation) {
    if let Some(mut wanted) = guard.common_roots(Access::Write) {
        let started = programs_started(&shell_text(&invocation.words), guard.environment());
        let caches = TOOLS.cache.iter().filter(|cache| cache.tools.iter().any(|tool| started.contains(tool)));
        wanted.extend(trusted(guard, &Vec::from_iter(caches.filter_map(|cache| cache.folder(guard.environment())))));
        for folder in wanted.iter().filter(|folder| !folder.exists()) {
            let _ = std::fs::create_dir_all(folder);
        }
    }
    // Made later, the journal would have no mask.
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

pub(super) fn gather(guard: &Guard, invocation: &Invocation, granted: &Granted) -> Facts {
    let environment = guard.environment();
    let sockets = guard.resolver().policy().run.sockets.iter().filter_map(|text| places(environment, text)).flatten();
    let protected = if invocation.level == Level::None {
        ProtectedPaths::default()
    } else {
        guard.resolver().protected_paths(&projects(guard), &guard.recall())
    };
    let program = invocation.words.first().map(PathBuf::from).filter(|program| program.is_absolute());
    let path_in_tmp = environment.paths("PATH").into_iter().filter(|folder| folder.starts_with("/tmp"));
    let mut facts = Facts {
        roots: guard.common_roots(Access::Write).map(existing),
        also_writable: caches(guard),
        granted_sockets: existing(trusted(guard, &Vec::from_iter(sockets))),
        powerful_sockets: existing(
            environment.path("SSH_AUTH_SOCK").into_iter().chain([PathBuf::from("/run/docker.sock")]),
        ),
        needed: existing(
            [environment.cwd.clone()].into_iter().chain(environment.home()).chain(program).chain(path_in_tmp),
        ),
        granted_writes: granted.paths(Access::Write).cloned().collect(),
        covers: BTreeMap::new(),
        opens_secret_for_writing: false,
        protected,
    };
    facts.also_writable.extend(existing(facts.granted_writes.iter().cloned().chain([PathBuf::from("/dev/shm")])));
    choose_covers(guard, invocation, granted, &mut facts);
    facts
}

fn choose_covers(guard: &Guard, invocation: &Invocation, granted: &Granted, facts: &mut Facts) {
    let resolver = guard.resolver();
    let lifts = |path: &Path, access: Access, hit: Hit| {
        let rule = resolver.policy().rule(hit);
        granted.lifts(resolver, path, access, &rule.id, rule.locked)
    };
    let dotenv_files = if invocation.opens_dotenv(guard) { guard.maskable_dotenv_files() } else { Vec::new() };
    let [opened_to_read, opened_to_write] = [Access::Read, Access::Write].map(|access| {
        let mut opened = open_the_way(&mut facts.protected, granted.paths(access), |path, found| {
            let hit = if access == Access::Read { found.unreadable } else { found.unwritable };
            hit.is_some_and(|hit| lifts(path, access, hit))
        });
        if access == Access::Read {
            opened.extend(holding_exceptions(guard, &facts.protected));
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
        facts.opens_secret_for_writing |= is_uncovered;
        if is_secret && !is_uncovered && !dotenv_files.contains(path) {
            facts.covers.insert(path.clone(), Cover::Hidden(found.stat.kind));
        } else if (found.unwritable.is_some() || is_secret) && !is_write_granted {
            facts.covers.insert(path.clone(), Cover::ReadOnly);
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
fn holding_exceptions(guard: &Guard, protected: &ProtectedPaths) -> Vec<PathBuf> {
    let policy = guard.resolver().policy();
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
