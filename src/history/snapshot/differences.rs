//! Turns what a scan found into the steps of a change.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustc_hash::{FxHashMap, FxHashSet};

use super::scan::{Entry, Scan, child_key, path_of};
use crate::decision::Access;
use crate::error::Failure;
use crate::journal::{FileState, NewStep, State, Tree, Visibility, unread};
use crate::policy::Policy;
use crate::project::Listing;
use crate::resolve::other_listed_name;
use crate::sys::{self, Kind, path_bytes};

/// One path whose entry is not as it was.
struct Difference {
    path: PathBuf,
    old: Option<Entry>,
    new: Option<Entry>,
}

/// `results` is what saferoot's own verbs have left at paths meanwhile. They have their own steps.
pub(super) fn steps(
    policy: &Policy,
    tree: &Tree,
    scan: &Scan,
    results: &HashMap<PathBuf, State>,
    ended: Option<SystemTime>,
) -> Result<Vec<NewStep>, Failure> {
    let mut differences = differences(tree, scan);
    let is_later = |new: &Entry| ended.is_some_and(|ended| sys::time_of(new.stamp.changed.into()) > ended);
    differences
        .retain(|difference| !difference.is_explained_by(results) && !difference.new.as_ref().is_some_and(is_later));
    let mut steps = take_recased_folders(&mut differences)?;
    steps.extend(take_moves(&mut differences)?);
    for Difference { path, mut old, new } in differences {
        if let (Some(old), Some(new)) = (&mut old, &new)
            && new.hash.is_none()
            && is_only_chmod(old, new)
        {
            old.hash = None;
        }
        // A rule may be newer than the listing.
        let is_unreadable =
            old.as_ref().is_some_and(|old| old.is_unreadable) || policy.denial_of(&path, false, Access::Read).is_some();
        let (mut before, after) = (state(old.as_ref()), state(new.as_ref()));
        if let (State::File(traits) | State::Folder(traits), Some(old)) = (&mut before, &old) {
            traits.secret |= is_unreadable && old.kind == Kind::File;
            // A file that is changed back needs a new time, or builds would keep what they made from the other content.
            traits.modified = (new.is_none() && old.kind == Kind::File).then_some(old.modified);
        }
        if let (State::File(traits), true) = (&mut before, after.as_file().is_some_and(FileState::is_unread))
            && traits.sha256 == after.as_file().and_then(|after| after.sha256.clone())
            && traits.mode == after.as_file().and_then(|after| after.mode)
        {
            // Size and time were kept, and the step must not pass for one that changed nothing.
            traits.sha256 = None;
        }
        let version = old.and_then(|old| Some((old.hash?, old.len)));
        let visibility = if is_unreadable { Visibility::Secret } else { Visibility::Readable };
        steps.push(NewStep::new(&path, &before, &after)?.with_content(
            version,
            new.and_then(|new| new.hash),
            visibility,
        ));
    }
    Ok(steps)
}

fn differences(tree: &Tree, scan: &Scan) -> Vec<Difference> {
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
    for (key, entries) in folders {
        let mut known: BTreeMap<&[u8], _> =
            tree.listings.get(key).into_iter().flat_map(Listing::entries).map(|old| (old.name, old)).collect();
        let mut add = |name: &[u8], old: Option<Entry>, new: Option<Entry>| {
            let key = child_key(key, name);
            let is_covered = |entry: &Entry| entry.kind != Kind::Folder || !is_left_out(&key);
            let (old, new) = (old.filter(is_covered), new.filter(is_covered));
            if old.is_some() || new.is_some() {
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

fn holds_the_same(old: &Entry, new: &Entry) -> bool {
    let is_same_content = match (old.kind, old.hash, new.hash) {
        (Kind::File, Some(old), Some(new)) => old == new,
        (Kind::File, ..) => identity(old) == identity(new) && old.stamp.changed == new.stamp.changed,
        _ => old.target == new.target,
    };
    (old.kind, old.mode) == (new.kind, new.mode) && is_same_content
}

/// What a file keeps when it is renamed, or given another mode.
fn identity(entry: &Entry) -> (u64, u64, i64) {
    (entry.stamp.inode, entry.len, entry.modified)
}

fn is_only_chmod(old: &Entry, new: &Entry) -> bool {
    (old.kind, new.kind) == (Kind::File, Kind::File) && identity(old) == identity(new) && old.mode != new.mode
}

/// On a disk that ignores case, a folder cannot be made again beside its other spelling. So a change of its case is a
/// move, and what it held is compared with what it holds, under the new name.
fn take_recased_folders(differences: &mut Vec<Difference>) -> Result<Vec<NewStep>, Failure> {
    let is_folder = |entry: &Option<Entry>| entry.as_ref().is_some_and(|entry| entry.kind == Kind::Folder);
    let mut steps = Vec::new();
    loop {
        let gone = differences.iter().filter(|it| it.new.is_none() && is_folder(&it.old));
        let recased =
            gone.filter_map(|it| Some((it.path.clone(), it.path.with_file_name(other_listed_name(&it.path)?))));
        let arrived =
            |path: &Path| differences.iter().find(|it| it.path == path && it.old.is_none() && is_folder(&it.new));
        let outermost = recased.filter_map(|(old, new)| Some((old, arrived(&new)?))).min_by(|a, b| a.0.cmp(&b.0));
        let Some((old, arrived)) = outermost else { return Ok(steps) };
        let (new, holds) = (arrived.path.clone(), Some(state(arrived.new.as_ref()).into()));
        steps.push(NewStep::new(&new, &State::Absent, &State::MovedFrom { path: path_bytes(&old), holds })?);
        let mut merged: BTreeMap<PathBuf, (Option<Entry>, Option<Entry>)> = BTreeMap::new();
        for difference in differences.drain(..).filter(|it| it.path != old && it.path != new) {
            let path =
                difference.path.strip_prefix(&old).map_or_else(|_| difference.path.clone(), |rest| new.join(rest));
            let (before, after) = merged.entry(path).or_default();
            (*before, *after) = (before.take().or(difference.old), after.take().or(difference.new));
        }
        merged.retain(|_, ends| !matches!(ends, (Some(old), Some(new)) if holds_the_same(old, new)));
        differences.extend(merged.into_iter().map(|(path, (old, new))| Difference { path, old, new }));
    }
}

/// A file that is too large to keep can still be moved back.
fn take_moves(differences: &mut Vec<Difference>) -> Result<Vec<NewStep>, Failure> {
    let is_unkept = |entry: &&Entry| entry.kind == Kind::File && entry.hash.is_none() && !entry.is_secret;
    let mut departed = FxHashMap::default();
    for difference in differences.iter().filter(|difference| difference.new.is_none()) {
        departed.extend(difference.old.as_ref().filter(is_unkept).map(|old| (identity(old), &difference.path)));
    }
    let (mut steps, mut taken) = (Vec::new(), FxHashSet::default());
    for Difference { path, old, new } in differences.iter() {
        if let (None, Some(new)) = (old, new.as_ref().filter(|new| !new.is_secret))
            && let Some(from) = departed.remove(&identity(new))
        {
            let moved = State::MovedFrom { path: path_bytes(from), holds: Some(state(Some(new)).into()) };
            steps.push(NewStep::new(path, &State::Absent, &moved)?);
            taken.extend([from.clone(), path.clone()]);
        }
    }
    differences.retain(|difference| !taken.contains(&difference.path));
    Ok(steps)
}

impl Difference {
    fn is_explained_by(&self, results: &HashMap<PathBuf, State>) -> bool {
        if let Some(result) = results.get(&self.path) {
            return result.describes(&state(self.new.as_ref()));
        }
        // A folder that was moved has one step for all that it holds.
        let above = |path: &Path| path.ancestors().skip(1).find_map(|folder| results.get(folder));
        !results.is_empty()
            && match above(&self.path) {
                Some(State::Absent) => self.new.is_none(),
                Some(State::MovedFrom { .. }) => self.old.is_none(),
                _ => false,
            }
    }
}

fn state(entry: Option<&Entry>) -> State {
    let Some(entry) = entry else { return State::Absent };
    let traits = FileState { mode: Some(entry.mode), owner: Some(entry.owner), ..FileState::default() };
    match entry.kind {
        Kind::File => {
            let sha256 = entry.hash.map_or_else(|| unread(entry.len, entry.modified.into()), hex::encode);
            State::File(FileState { sha256: Some(sha256), secret: entry.is_secret, ..traits })
        }
        Kind::Folder => State::Folder(traits),
        Kind::Link => State::Link { target: entry.target.clone() },
        Kind::Special => State::Special,
    }
}
