//! Looks at the machine, to learn what a layout needs.

use std::path::{Path, PathBuf};

use super::invocation::{Invocation, Level};
use super::layout::Facts;
use crate::approvals::programs_started;
use crate::decision::Access;
use crate::environment::Environment;
use crate::error::Failure;
use crate::guard::{Guard, compile_glob};
use crate::policy::{Anchor, split_anchor};
use crate::resolve::ProtectedPaths;
use crate::sys::Kind;
use crate::text::shell_text;

/// Download caches: the tools that use one, the variable that moves it, where it is by default, and
/// its folder there.
const CACHES: [(&str, &str, &str, &str); 13] = [
    ("cargo", "CARGO_HOME", "~/.cargo", "registry"),
    ("cargo", "CARGO_HOME", "~/.cargo", "git"),
    ("npm npx", "npm_config_cache", "~/.npm", ""),
    ("pip pip3", "XDG_CACHE_HOME", "~/.cache", "pip"),
    ("uv", "XDG_CACHE_HOME", "~/.cache", "uv"),
    ("yarn", "XDG_CACHE_HOME", "~/.cache", "yarn"),
    ("pnpm", "XDG_CACHE_HOME", "~/.cache", "pnpm"),
    ("pnpm", "XDG_DATA_HOME", "~/.local/share", "pnpm/store"),
    ("bun", "BUN_INSTALL", "~/.bun", "install/cache"),
    ("go", "XDG_CACHE_HOME", "~/.cache", "go-build"),
    ("go", "GOPATH", "~/go", "pkg/mod"),
    ("mvn", "", "~/.m2", "repository"),
    ("gradle gradlew", "GRADLE_USER_HOME", "~/.gradle", "caches"),
];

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

fn cache_folder(environment: &Environment, variable: &str, default: &str, inner: &str) -> PathBuf {
    environment.path(variable).unwrap_or_else(|| environment.absolute(default.as_ref())).join(inner)
}

/// A missing folder cannot be granted, and the command could not make it. So these are made first:
/// every root, and the caches of the tools that the command starts.
pub(super) fn make_missing_folders(guard: &Guard, invocation: &Invocation) {
    if let Some(mut wanted) = guard.common_roots(Access::Write) {
        let started = programs_started(&shell_text(&invocation.words), guard.environment());
        for (tools, variable, default, inner) in CACHES {
            if tools.split(' ').any(|tool| started.contains(tool)) {
                wanted.push(cache_folder(guard.environment(), variable, default, inner));
            }
        }
        for folder in wanted.iter().filter(|folder| !folder.exists()) {
            let _ = std::fs::create_dir_all(folder);
        }
    }
    // Made later, the journal would have no mask.
    if let Ok(folder) = guard.journal_folder() {
        let _ = crate::sys::create_private_folder(folder);
    }
}

pub(super) fn gather(guard: &Guard, invocation: &Invocation) -> Result<Facts, Failure> {
    let environment = guard.environment();
    let grants = &guard.resolver().policy().run;
    let place = |text: &String| places(environment, text).unwrap_or_default();
    let caches = CACHES.iter().map(|(_, variable, default, inner)| cache_folder(environment, variable, default, inner));
    let protected = if invocation.level == Level::None {
        ProtectedPaths::default()
    } else {
        guard.resolver().protected_paths(&projects(guard), &guard.recall())
    };
    let program = invocation.words.first().map(PathBuf::from).filter(|program| program.is_absolute());
    let path_in_tmp = environment.paths("PATH").into_iter().filter(|folder| folder.starts_with("/tmp"));
    Ok(Facts {
        roots: guard.common_roots(Access::Write).map(existing),
        also_writable: existing(caches.chain([PathBuf::from("/dev/shm")]).chain(grants.write.iter().flat_map(place))),
        granted_sockets: existing(grants.sockets.iter().flat_map(place)),
        powerful_sockets: existing(
            environment.path("SSH_AUTH_SOCK").into_iter().chain([PathBuf::from("/run/docker.sock")]),
        ),
        needed: existing(
            [environment.cwd.clone()].into_iter().chain(environment.home()).chain(program).chain(path_in_tmp),
        ),
        partly_readable: partly_readable(guard, &protected),
        granted_reads: granted(guard, &grants.read, &protected)?,
        open_dotenv_files: if invocation.opens_dotenv(guard) { guard.maskable_dotenv_files() } else { Vec::new() },
        granted_writes: granted(guard, &grants.write, &protected)?,
        protected,
    })
}

/// The places that a grant names, read as a rule's pattern is. `None` if it is relative.
fn places(environment: &Environment, text: &str) -> Option<Vec<PathBuf>> {
    let (folders, rest) = match split_anchor(text) {
        Some((Anchor::Home, rest)) => (Vec::from_iter(environment.home()), rest),
        Some((Anchor::Variable("hermes"), rest)) => (environment.hermes_homes(), rest),
        Some((Anchor::Variable(name), rest)) => (environment.paths(name), rest),
        None => return text.starts_with(['/', '~']).then(|| vec![environment.absolute(text.as_ref())]),
    };
    // Joining nothing would add a slash, after which a socket is not found.
    Some(
        folders
            .iter()
            .map(|folder| folder.components().chain(Path::new(rest.trim_start_matches('/')).components()).collect())
            .collect(),
    )
}

fn partly_readable(guard: &Guard, protected: &ProtectedPaths) -> Vec<PathBuf> {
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

/// The protected paths that the user's patterns name. A relative pattern matches at any depth.
fn granted(guard: &Guard, patterns: &[String], protected: &ProtectedPaths) -> Result<Vec<PathBuf>, Failure> {
    let mut paths = Vec::new();
    for pattern in patterns {
        if let Some(places) = places(guard.environment(), pattern) {
            paths.extend(existing(places));
            continue;
        }
        let glob = compile_glob(&format!("**/{}", pattern.trim_start_matches("./")))
            .map_err(|failure| failure.during("[run] in the user's policy"))?;
        paths.extend(protected.paths.keys().filter(|path| glob.is_match(path)).cloned());
    }
    Ok(paths)
}
