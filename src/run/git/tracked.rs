//! What git's index holds of the project's dotenv files.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::program::{Git, is_checkout_of};
use crate::guard::{Guard, repository};

pub(in crate::run) enum Tracked {
    /// It holds nothing that `git show` would not print.
    Unchanged,
    /// With the content that git has.
    Changed(Vec<u8>),
}

/// The files of each working tree, by their names in it.
pub(in crate::run) fn by_repository<'a>(
    files: impl IntoIterator<Item = &'a PathBuf>,
) -> BTreeMap<&'a Path, Vec<&'a str>> {
    let mut groups: BTreeMap<&Path, Vec<&str>> = BTreeMap::new();
    for file in files {
        if let Some(top) = file.parent().and_then(repository::top)
            && let Some(name) = file.strip_prefix(top).ok().and_then(Path::to_str)
        {
            groups.entry(top).or_default().push(name);
        }
    }
    groups
}

pub(in crate::run) fn tracked(guard: &Guard, git: &Git, files: &[PathBuf]) -> BTreeMap<PathBuf, Tracked> {
    let mut found = BTreeMap::new();
    for (top, names) in by_repository(files) {
        let names = perhaps_in_index(guard, top, names).unwrap_or_default();
        if names.is_empty() {
            continue;
        }
        let blobs = git.blobs(top, &Vec::from_iter(names.iter().map(|name| format!(":0:{name}"))));
        for (path, blob) in names.iter().map(|name| top.join(name)).zip(blobs) {
            let Some(blob) = blob else { continue };
            let state = if is_checkout_of(&path, &blob) { Tracked::Unchanged } else { Tracked::Changed(blob) };
            found.insert(path, state);
        }
    }
    found
}

/// Saves starting git for the usual, untracked file. The index is opened through the policy, so that
/// a link cannot lead git to a hidden repository.
fn perhaps_in_index<'a>(guard: &Guard, top: &Path, mut names: Vec<&'a str>) -> Option<Vec<&'a str>> {
    const MAX_INDEX_BYTES: u64 = 64 << 20;
    let own = repository::own_folder(top)?;
    let (file, _) = guard.resolver().open(&own.join("index")).ok()?;
    let len = file.metadata().ok()?.len();
    if len > MAX_INDEX_BYTES {
        return Some(names);
    }
    let mut index = Vec::with_capacity(len as usize);
    file.take(MAX_INDEX_BYTES).read_to_end(&mut index).ok()?;
    let mut entries = std::fs::read_dir(own).ok()?.flatten();
    let is_split = entries.any(|entry| entry.file_name().as_encoded_bytes().starts_with(b"sharedindex."));
    // Version 4 shortens each name by what it shares with the one before.
    if !is_split && matches!(index.get(7), Some(2 | 3)) {
        names.retain(|name| memchr::memmem::find(&index, format!("{name}\0").as_bytes()).is_some());
    }
    Some(names)
}
