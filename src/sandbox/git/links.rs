//! The small files by which a linked worktree or a submodule finds its git folder.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::config;
use crate::project::{Project, Repository};
use crate::resolve::ProtectedPaths;
use crate::sys::{self, Kind};

/// What the rules would protect in a git folder, were its name `.git`.
pub(in crate::sandbox) fn settings_in(shared: &Path) -> Vec<PathBuf> {
    let worktrees = std::fs::read_dir(shared.join("worktrees")).into_iter().flatten().flatten();
    let mut paths = Vec::from(["config", "config.worktree", "hooks", "modules"].map(|name| shared.join(name)));
    paths.extend(worktrees.flat_map(|entry| ["commondir", "config.worktree"].map(|name| entry.path().join(name))));
    paths.retain(|path| path.exists());
    paths
}

pub(in crate::sandbox) fn is_link_file(path: &Path) -> bool {
    let is_of_worktree = path.ancestors().nth(2).is_some_and(|above| above.ends_with("worktrees"));
    path.ends_with(".git") || (path.ends_with("commondir") && is_of_worktree)
}

/// Git removes and rewrites these, which a mount would stop. They are checked afterwards instead.
pub(in crate::sandbox) fn is_loose_link(path: &Path, kind: Kind, tops: &[PathBuf]) -> bool {
    let is_of_top = path.parent().is_some_and(|folder| tops.iter().any(|top| top.starts_with(folder)));
    kind == Kind::File && is_link_file(path) && !is_of_top && path.to_str().is_some()
}

/// Whether a link leads to a git folder whose settings are protected, as each that git makes does.
pub(in crate::sandbox) fn is_sound(project: &Project, link: &Path, protected: &ProtectedPaths) -> bool {
    let Ok(text) = config::read(project, link) else { return false };
    if !link.ends_with(".git") {
        return is_link_file(link) && text.trim_end() == "../..";
    }
    let own = link.parent().and_then(Repository::at).map(|repository| repository.own);
    own.is_some_and(|own| match own.join("commondir") {
        common if common.symlink_metadata().is_ok() => {
            protected.paths.contains_key(&common) && is_sound(project, &common, protected)
        }
        _ => own.iter().any(|part| part == ".git") && protected.paths.contains_key(&own.join("config")),
    })
}

pub(in crate::sandbox) fn restore(project: &Project, link: &Path, text: &str) -> io::Result<()> {
    let (folder, name) = config::open_parent(project, link)?;
    let _ = folder.remove_file(name);
    sys::create_new(&folder, name, 0o644)?.write_all(text.as_bytes())
}
