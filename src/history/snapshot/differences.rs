//! The entries that a scan has found not to be as the listings have them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rustc_hash::FxHashSet;

use super::scan::{Entry, Scan, child_key, path_of};
use crate::journal::{FileState, State, Tree, unread};
use crate::project::Listing;
use crate::sys::Kind;

/// One path whose entry is not as it was.
pub(super) struct Difference {
    pub(super) path: PathBuf,
    pub(super) old: Option<Entry>,
    pub(super) new: Option<Entry>,
}

pub(super) fn differences(tree: &Tree, scan: &Scan) -> Vec<Difference> {
    let newly_left_out: FxHashSet<&[u8]> =
        scan.changed.iter().filter(|folder| folder.stamp.is_left_out).map(|folder| &folder.key[..]).collect();
    let is_left_out =
        |key: &[u8]| newly_left_out.contains(key) || tree.listings.get(key).is_some_and(|old| old.stamp().is_left_out);
    let folders = scan
        .changed
        .iter()
        .map(|folder| (&folder.key, &folder.entries[..]))
        .chain(scan.gone.iter().map(|key| (key, &[][..])));
    let mut differences = Vec::new();
    let is_oversized = |key: &[u8]| {
        scan.oversized.iter().any(|top| key.strip_prefix(&top[..]).is_some_and(|rest| matches!(rest, [] | [b'/', ..])))
    };
    for (key, entries) in folders.filter(|(key, _)| !is_oversized(key)) {
        let mut known: BTreeMap<&[u8], _> =
            tree.listings.get(key).into_iter().flat_map(Listing::entries).map(|old| (old.name, old)).collect();
        let mut add = |name: &[u8], old: Option<Entry>, new: Option<Entry>| {
            let key = child_key(key, name);
            let is_covered = |entry: &Entry| entry.kind != Kind::Folder || !is_left_out(&key);
            let (old, new) = (old.filter(is_covered), new.filter(is_covered));
            let is_side_file = old.iter().chain(&new).any(|entry| entry.is_side_file);
            if (old.is_some() || new.is_some()) && !is_side_file {
                differences.push(Difference { path: path_of(&tree.root, &key), old, new });
            }
        };
        for new in entries {
            let old = known.remove(&new.name[..]).map(|old| old.to_owned());
            if !old.as_ref().is_some_and(|old| holds_the_same(old, new)) {
                add(&new.name, old, Some(new.clone()));
            }
        }
        for (name, old) in known {
            add(name, Some(old.to_owned()), None);
        }
    }
    differences
}

pub(super) fn holds_the_same(old: &Entry, new: &Entry) -> bool {
    let is_same_content = match (old.kind, old.hash, new.hash) {
        (Kind::File, ..) if old.is_database() && new.is_database() => old.target == new.target,
        (Kind::File, Some(old), Some(new)) => old == new,
        (Kind::File, ..) => identity(old) == identity(new) && old.stamp.changed == new.stamp.changed,
        _ => old.target == new.target,
    };
    (old.kind, old.mode) == (new.kind, new.mode) && is_same_content
}

/// What a file keeps when it is renamed, or given another mode.
pub(super) fn identity(entry: &Entry) -> (u64, u64, i64) {
    (entry.stamp.inode, entry.len, entry.modified)
}

pub(super) fn state(entry: Option<&Entry>) -> State {
    let Some(entry) = entry else { return State::Absent };
    let traits = FileState {
        mode: Some(entry.mode),
        owner: (entry.stamp.inode != 0).then_some(entry.owner),
        ..FileState::default()
    };
    match entry.kind {
        Kind::File => {
            let sha256 = entry.hash.map_or_else(|| unread(entry.len, entry.modified.into()), hex::encode);
            let pages = entry.is_database().then(|| hex::encode(&entry.target));
            State::File(FileState {
                sha256: Some(sha256),
                pages,
                torn: entry.is_torn,
                secret: entry.is_secret,
                ..traits
            })
        }
        Kind::Folder => State::Folder(traits),
        Kind::Link => State::Link { target: entry.target.clone() },
        Kind::Special => State::Special,
    }
}
