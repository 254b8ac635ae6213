//! The small files by which a linked worktree or a submodule finds its git folder.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::config;
use crate::guard::{Guard, repository};
use crate::resolve::ProtectedPaths;
use crate::run::stand_in::MAX_TEXT_BYTES;
use crate::sys::{self, Kind};

/// The folder outside in which git keeps the data of a root. Any command could write a `.git` file, so
/// that folder must name the root in turn, where no command can write.
pub(in crate::run) fn confirmed_folder(root: &Path, writable: &[PathBuf]) -> Option<PathBuf> {
    let read = |path: &Path| sys::read_settings(path, MAX_TEXT_BYTES).ok()?;
    if sys::ambient_lstat(&root.join(".git")).ok()?.kind != Kind::File {
        return None;
    }
    let own = dunce::canonicalize(repository::own_folder(root)?).ok()?;
    if writable.iter().any(|folder| own.starts_with(folder)) {
        return None;
    }
    let leads_to = |name: &str, place: &Path| dunce::canonicalize(own.join(name.trim())).is_ok_and(|to| to == place);
    let shared = match read(&own.join("gitdir")) {
        Some(back) if leads_to(&back, &root.join(".git")) => {
            own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?
        }
        _ => {
            let names_root = |line: &str| line.trim().strip_prefix("worktree = ").is_some_and(|to| leads_to(to, root));
            read(&own.join("config"))?.lines().any(names_root).then_some(&own)?
        }
    };
    (shared.join("HEAD").is_file() && shared.join("objects").is_dir()).then(|| shared.to_owned())
}

/// What the rules would protect in a git folder, were its name `.git`.
pub(in crate::run) fn settings_in(shared: &Path) -> Vec<PathBuf> {
    let worktrees = std::fs::read_dir(shared.join("worktrees")).into_iter().flatten().flatten();
    let mut paths = Vec::from(["config", "config.worktree", "hooks", "modules"].map(|name| shared.join(name)));
    paths.extend(worktrees.flat_map(|entry| ["commondir", "config.worktree"].map(|name| entry.path().join(name))));
    paths.retain(|path| path.exists());
    paths
}

pub(in crate::run) fn is_link_file(path: &Path) -> bool {
    let is_of_worktree = path.ancestors().nth(2).is_some_and(|above| above.ends_with("worktrees"));
    path.ends_with(".git") || (path.ends_with("commondir") && is_of_worktree)
}

/// Git removes and rewrites these, which a mount would stop. They are checked afterwards instead.
pub(in crate::run) fn is_loose_link(path: &Path, kind: Kind, tops: &[PathBuf]) -> bool {
    let is_of_top = path.parent().is_some_and(|folder| tops.iter().any(|top| top.starts_with(folder)));
    kind == Kind::File && is_link_file(path) && !is_of_top && path.to_str().is_some()
}

/// Whether a link leads to a git folder whose settings are protected, as each that git makes does.
pub(in crate::run) fn is_sound(guard: &Guard, link: &Path, protected: &ProtectedPaths) -> bool {
    let Ok(text) = config::read(guard, link) else { return false };
    if !link.ends_with(".git") {
        return is_link_file(link) && text.trim_end() == "../..";
    }
    let own = link.parent().and_then(repository::own_folder).and_then(|own| dunce::canonicalize(own).ok());
    own.is_some_and(|own| match own.join("commondir") {
        common if common.symlink_metadata().is_ok() => {
            protected.paths.contains_key(&common) && is_sound(guard, &common, protected)
        }
        _ => own.iter().any(|part| part == ".git") && protected.paths.contains_key(&own.join("config")),
    })
}

pub(in crate::run) fn restore(guard: &Guard, link: &Path, text: &str) -> io::Result<()> {
    let (folder, name) = config::open_parent(guard, link)?;
    let _ = folder.remove_file(name);
    sys::create_new(&folder, name, 0o644)?.write_all(text.as_bytes())
}
