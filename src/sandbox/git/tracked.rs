//! What git's index holds of the project's dotenv files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::project::{Git, is_checkout_of};
use crate::project::{Project, Repository};

pub(in crate::sandbox) enum Tracked {
    /// It holds nothing that `git show` would not print.
    Unchanged,
    /// With the content that git has.
    Changed(Vec<u8>),
}

/// The files of each working tree, by their names in it.
pub(in crate::sandbox) fn by_repository<'a>(
    files: impl IntoIterator<Item = &'a PathBuf>,
) -> BTreeMap<&'a Path, Vec<&'a str>> {
    let mut groups: BTreeMap<&Path, Vec<&str>> = BTreeMap::new();
    for file in files {
        if let Some(top) = file.parent().and_then(Repository::top_around)
            && let Some(name) = file.strip_prefix(top).ok().and_then(Path::to_str)
        {
            groups.entry(top).or_default().push(name);
        }
    }
    groups
}

pub(in crate::sandbox) fn tracked(project: &Project, git: &Git, files: &[PathBuf]) -> BTreeMap<PathBuf, Tracked> {
    let mut found = BTreeMap::new();
    for (top, names) in by_repository(files) {
        // The index is opened through the policy, so that a link cannot lead git to a hidden repository.
        if Repository::at(top).is_none_or(|repository| project.resolver().open(&repository.own.join("index")).is_err())
        {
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
