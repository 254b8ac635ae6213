//! Finds the git repository around a folder, and reads where its `HEAD` leads. git itself is not run.

use std::path::Path;

use crate::sys;

const MAX_BYTES: u64 = 64 << 20;

/// The top of the working tree that holds `folder`.
pub(crate) fn top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| sys::ambient_lstat(&above.join(".git")).is_ok())
}

/// The repository around a folder, or else that folder. A home that keeps its dotfiles in git is not the project
/// of everything beneath it.
pub(crate) fn project<'a>(folder: &'a Path, environment: &crate::environment::Environment) -> &'a Path {
    let homes = environment.homes();
    top(folder).filter(|top| !homes.iter().any(|home| home.starts_with(top))).unwrap_or(folder)
}

fn read(path: &Path) -> Option<String> {
    Some(sys::read_settings(path, MAX_BYTES).ok()??.trim().to_owned())
}

/// The git folder of the working tree at `top`, with its `HEAD` and index.
pub(crate) fn own_folder(top: &Path) -> Option<std::path::PathBuf> {
    match read(&top.join(".git")) {
        Some(link) => Some(top.join(link.strip_prefix("gitdir: ")?)),
        None => Some(top.join(".git")),
    }
}

/// The git folder that all linked worktrees share, with the branches and the config.
pub(crate) fn shared_folder(own: &Path) -> std::path::PathBuf {
    read(&own.join("commondir")).map_or(own.to_owned(), |path| own.join(path))
}

/// Text that changes when `HEAD` moves to another branch or commit.
pub(super) fn head(folder: &Path) -> Option<String> {
    let own = own_folder(top(folder)?)?;
    let mut head = read(&own.join("HEAD"))?;
    if let Some(branch) = head.strip_prefix("ref: ") {
        let shared = shared_folder(&own);
        let packed = || {
            let refs = read(&shared.join("packed-refs"))?;
            refs.lines().find_map(|line| Some(line.strip_suffix(branch)?.strip_suffix(' ')?.to_owned()))
        };
        head = format!("{branch} {}", read(&shared.join(branch)).or_else(packed).unwrap_or_default());
    }
    // The repository chooses which files are read here, so their text is not kept.
    Some(crate::text::sha256_hex(head.as_bytes()))
}

/// Whether git's index has a file beneath a folder. An index of version 4, which shortens its names, gives no.
pub(super) fn tracks_files_in(folder: &Path) -> bool {
    let find = || {
        let top = top(folder.parent()?)?;
        let start = folder.strip_prefix(top).ok()?.iter().map(|name| name.to_str().map(|name| format!("{name}/")));
        let start: String = start.collect::<Option<_>>()?;
        let path = own_folder(top)?.join("index");
        sys::ambient_lstat(&path).ok().filter(|stat| stat.kind == sys::Kind::File && stat.len <= MAX_BYTES)?;
        let index = std::fs::read(path).ok()?;
        // A whole name comes after its length, in the low twelve bits of two bytes.
        let is_whole_name = |at: usize| {
            let len = at.checked_sub(2).map(|at| usize::from(index[at] & 0xf) << 8 | usize::from(index[at + 1]));
            len.is_some() && len == memchr::memchr(0, &index[at..])
        };
        Some(memchr::memmem::find_iter(&index, &start).any(is_whole_name))
    };
    find() == Some(true)
}
