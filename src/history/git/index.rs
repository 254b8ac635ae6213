//! Takes a change out of an index that someone has staged other things in since.

use std::collections::{BTreeMap, BTreeSet};

use super::Revision;
use super::conflict;
use super::contents::Contents;
use super::draft::Draft;
use super::meaning::LIST_INDEX;
use crate::error::{Code, Failure};
use crate::journal::GitFile;

/// The starts of the empty file's ids. An entry that `git add -N` made has one, and looks like any other.
const EMPTY_BLOBS: [&str; 2] = ["e69de29bb2d1d643", "473a0f4c3be8a936"];

/// For each path, a line for each of its stages: `TAG MODE ID STAGE`.
type Entries = BTreeMap<Vec<u8>, Vec<String>>;

fn unreadable() -> Failure {
    Failure::new(Code::Conflict, "the index has changed since, and git cannot read it")
}

/// Makes a revision's index the draft's.
fn install(draft: &Draft<'_>, checkout: &str, revision: &Revision, contents: &Contents<'_>) -> Result<(), Failure> {
    let _ = draft.dir.remove_file("index");
    for (name, file) in &revision.files {
        let own =
            name.strip_prefix(checkout.as_bytes()).filter(|own| *own == b"index" || own.starts_with(b"sharedindex."));
        if let Some(own) = own {
            draft.put(own, file, contents)?;
        }
    }
    Ok(())
}

fn entries(draft: &Draft<'_>) -> Result<Entries, Failure> {
    let mut entries = Entries::new();
    for line in draft.reader("").ask(&LIST_INDEX, b"").ok_or_else(unreadable)?.split(|&byte| byte == 0) {
        if let Some(tab) = memchr::memchr(b'\t', line) {
            entries
                .entry(line[tab + 1..].to_vec())
                .or_default()
                .push(String::from_utf8_lossy(&line[..tab]).into_owned());
        }
    }
    Ok(entries)
}

fn differing<'a>(one: &'a Entries, other: &'a Entries) -> BTreeSet<&'a Vec<u8>> {
    one.keys().chain(other.keys()).filter(|path| one.get(*path) != other.get(*path)).collect()
}

/// Whether `update-index --index-info` can make these entries again. It knows no flags.
fn are_plain(entries: &Entries, paths: &BTreeSet<&Vec<u8>>) -> bool {
    let mut lines = paths.iter().filter_map(|path| entries.get(*path)).flatten();
    lines.all(|line| line.starts_with(['H', 'M']) && !EMPTY_BLOBS.iter().any(|id| line.contains(id)))
}

/// One side's bytes with the other side's entries played onto them. `None` if there is to be no index.
pub(super) fn merged_index(
    draft: &Draft<'_>,
    checkout: &str,
    [before, after, now]: [&Revision; 3],
    contents: &mut Contents<'_>,
) -> Result<Option<GitFile>, Failure> {
    let read = |revision| install(draft, checkout, revision, contents).and_then(|()| entries(draft));
    let (old, left, present) = (read(before)?, read(after)?, read(now)?);
    let (changed, changed_since) = (differing(&old, &left), differing(&left, &present));
    if let Some(path) = changed.intersection(&changed_since).find(|path| old.get(**path) != present.get(**path)) {
        return Err(conflict(format_args!("what is staged for {} has changed since", String::from_utf8_lossy(path))));
    }
    let later = &changed_since - &changed;
    let (base, source, paths) = if are_plain(&present, &later) {
        (before, &present, &later)
    } else if are_plain(&old, &changed) {
        (now, &old, &changed)
    } else {
        return Err(conflict("the index has changed since"));
    };
    let no_id = "0".repeat(now.id_len().unwrap_or(40));
    let mut lines = Vec::new();
    for path in paths {
        lines.extend([format!("0 {no_id}\t").as_bytes(), path, b"\0"].concat());
    }
    for path in paths {
        for line in source.get(*path).into_iter().flatten() {
            lines.extend([&line.as_bytes()[2..], b"\t", path, b"\0"].concat());
        }
    }
    install(draft, checkout, base, contents)?;
    draft.reader("").ask(&["update-index", "--no-split-index", "-z", "--index-info"], &lines).ok_or_else(unreadable)?;
    // With the base's time, by which git tells which entries to distrust.
    let model = base.index(checkout).or(now.index(checkout));
    Ok(model.zip(draft.dir.read("index").ok()).map(|(model, bytes)| contents.draft(model, bytes)))
}
