//! Turns what a scan found into the steps of a change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustc_hash::{FxHashMap, FxHashSet};

use super::differences::{Difference, holds_the_same, identity, state};
use super::file_calls::FileCalls;
use super::owners::{Doubts, Owners};
use super::scan::Entry;
use super::window::Window;
use crate::decision::Access;
use crate::error::Failure;
use crate::history::History;
use crate::history::git::GitChange;
use crate::journal::{ChangeId, Checkpoint, FileState, NewStep, OwnedSteps, State, Tree, Visibility};
use crate::policy::Policy;
use crate::resolve::other_listed_name;
use crate::sys::{self, Kind, path_bytes};

/// The command whose end is being looked at.
#[derive(Clone, Copy)]
pub(crate) struct Ending {
    pub(crate) change: ChangeId,
    /// Its agent or its `run` has seen it end.
    pub(crate) is_reported: bool,
    /// Set if it ended some time ago. What was written since is not its work.
    pub(crate) time: Option<SystemTime>,
}

/// Shares the differences out among the commands that are `running`.
pub(super) fn steps<'a>(
    history: &History,
    tree: &Tree,
    (mut differences, repositories): (Vec<Difference>, &[GitChange]),
    calls: &FileCalls<'_>,
    running: Vec<&'a Checkpoint>,
    ending: Option<Ending>,
) -> Result<Vec<OwnedSteps<'a>>, Failure> {
    let project = &*history.project;
    differences.retain(|difference| !project.is_agents_own(&difference.path));
    let owners =
        Owners::new(running, ending.map(|ending| (ending.change, ending.is_reported)), &differences, repositories);
    let window = |owner: &Checkpoint| {
        let ended = ending.filter(|ending| ending.change == owner.change).and_then(|ending| ending.time);
        let start = owner.facts.not_before_ms.map_or(i64::MIN, |start| start * 1_000_000);
        let end = ended.map_or(i64::MAX, |ended| sys::nanoseconds(ended) as i64);
        Window { last_snapshot: tree.seen_at(), start, end }
    };
    let departed: FxHashSet<u64> = differences.iter().flat_map(|it| &it.old).map(|old| old.stamp.inode).collect();
    let mut shares: BTreeMap<ChangeId, (&Checkpoint, Vec<Difference>)> = BTreeMap::new();
    let mut owned = Vec::new();
    for difference in differences {
        let Some(owner) = owners.of(&difference) else { continue };
        if difference.new.as_ref().is_some_and(|new| !window(owner).admits(new.stamp.changed)) {
            continue;
        }
        let remainder = calls.remainder(difference);
        if let Some((earlier, call)) = remainder.before.filter(|(_, call)| owner.change < call.change) {
            let mut step = step(project.policy(), earlier, Some(call.before.clone()))?;
            step.is_uncertain = owners.is_in_doubt(owner) && call.before != State::Absent;
            owned.push(OwnedSteps { owner, precede: Some(call.change), steps: vec![step] });
        }
        if let Some(later) = remainder.after {
            shares.entry(owner.change).or_insert((owner, Vec::new())).1.push(later);
        }
    }
    let mut doubts = Doubts::new(project);
    for (owner, mut differences) in shares.into_values() {
        let mut steps = take_recased_folders(&mut differences)?;
        steps.extend(take_moves(&mut differences)?);
        let is_in_doubt = owners.is_in_doubt(owner);
        for difference in differences {
            let is_uncertain = (is_in_doubt && doubts.could_be_a_persons(&difference, owner))
                || was_moved_in(&difference, tree.seen_at(), &departed);
            let mut step = step(project.policy(), difference, None)?;
            step.is_uncertain = is_uncertain;
            steps.push(step);
        }
        owned.push(OwnedSteps { owner, precede: None, steps });
    }
    for change in repositories.iter().filter(|change| !project.is_agents_own(&change.folder)) {
        if let Some(owner) = owners.of_repository(&change.folder)
            && let Some(step) =
                change.step(history, owner, |time| window(owner).admits(time), owners.is_in_doubt(owner))?
        {
            owned.push(OwnedSteps { owner, precede: None, steps: vec![step] });
        }
    }
    Ok(owned)
}

/// Whether a file existed before the last snapshot, in a place that no checkpoint covers. Undo cannot move it back there,
/// and would remove the only copy.
fn was_moved_in(difference: &Difference, last_snapshot: i64, departed: &FxHashSet<u64>) -> bool {
    let Some(new) = difference.new.as_ref().filter(|new| new.kind == Kind::File) else { return false };
    // Files' times lag behind the clock.
    let is_older = |time: i128| time < last_snapshot.into() && !sys::is_recent(time, last_snapshot.into());
    !departed.contains(&new.stamp.inode)
        && sys::birth_time(&difference.path).is_some_and(|born| is_older(sys::nanoseconds(born)))
        && sys::ambient_lstat(&difference.path).is_ok_and(|stat| stat.link_count == 1)
}

/// `found` stands in for the new entry, where a file tool has replaced that since.
fn step(policy: &Policy, difference: Difference, found: Option<State>) -> Result<NewStep, Failure> {
    let Difference { path, mut old, new } = difference;
    if let (Some(old), Some(new)) = (&mut old, &new)
        && new.hash.is_none()
        && is_only_chmod(old, new)
    {
        old.hash = None;
    }
    // A rule may be newer than the listing.
    let is_unreadable =
        old.as_ref().is_some_and(|old| old.is_unreadable) || policy.denial_of(&path, false, Access::Read).is_some();
    let mut before = state(old.as_ref());
    let after = found.unwrap_or_else(|| state(new.as_ref()));
    if let (State::File(traits) | State::Folder(traits), Some(old)) = (&mut before, &old) {
        traits.secret |= is_unreadable && old.kind == Kind::File;
        // A file that is changed back needs a new time, or builds would keep what they made from the other content.
        traits.modified =
            (after == State::Absent && old.kind == Kind::File && old.stamp.inode != 0).then_some(old.modified);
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
    Ok(NewStep::new(&path, &before, &after)?.with_content(version, new.and_then(|new| new.hash), visibility))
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
