//! What happened to a repository, in git's words.

use std::path::Path;

use super::Revision;
use super::difference::Difference;
use super::meaning::{Reader, SYMBOLIC, checkouts};
use super::names::{Class, class_of, ref_title, split_checkout};
use crate::project::{Git, Repository};
use crate::text::{counted, listed, shortened, utf8};

/// A fetch can bring thousands of tags, and each branch's reason takes a process.
const MOST_REFS_TOLD: usize = 12;

/// What a command did to one repository.
pub(in crate::history) struct News {
    /// Losses come first.
    pub(in crate::history) deeds: Vec<String>,
    /// What cannot be put back.
    pub(in crate::history) loss: Option<String>,
}

fn short(id: &str) -> &str {
    id.get(..7).unwrap_or(id)
}

impl News {
    pub(in crate::history) fn of(change: &Difference<'_>, git: Option<&Git>, cwd: &Path) -> Self {
        let top = Repository::top_of(change.folder).unwrap_or_else(|| change.folder.to_owned());
        let place = utf8(top.strip_prefix(cwd).ok().filter(|rest| *rest != Path::new("")).unwrap_or(&top));
        let reader = git.map(|git| Reader { git, folder: change.folder, checkout: "" });
        let whole = match (change.before.exists(), change.after.exists()) {
            (false, _) => Some("made"),
            (_, false) => Some("DELETED"),
            // The sandbox keeps its hooks and settings from going with the rest.
            _ if change.has_lost_objects() && checkouts(&change.after.files).is_empty() => Some("DELETED"),
            _ if change.is_loss() => Some("DAMAGED"),
            _ if change.is_wreck() => Some("changed"),
            _ if reader.as_ref().is_some_and(|reader| is_started_afresh(change, reader)) => Some("REPLACED"),
            _ => None,
        };
        let mut deeds = match whole {
            Some(verb) => vec![format!("{verb} the repository in {place}")],
            None => deeds(change, reader.as_ref()),
        };
        let is_at_hand =
            || cwd.starts_with(&top) || Repository::around(cwd).is_some_and(|it| it.shared == change.folder);
        if whole.is_none() && !is_at_hand() {
            deeds.iter_mut().for_each(|deed| *deed += &format!(" in {place}"));
        }
        // An object that git has packed anew is not lost.
        let has_lost_objects = whole.is_some_and(|verb| verb != "changed") || change.deleted_objects() > 0;
        let lost = change.unkept().filter(|file| has_lost_objects || class_of(&file.name) != Class::Object);
        let megabytes = lost.map(|file| file.len).reduce(|sum, len| sum + len).map(|bytes| bytes.div_ceil(1 << 20));
        let loss = megabytes
            .map(|size| format!("{size} MB of the repository in {place} (too large for the journal's budget)"));
        Self { deeds, loss }
    }
}

fn is_started_afresh(change: &Difference<'_>, reader: &Reader<'_>) -> bool {
    let Some((_, Some(commit))) = change.before.meaning.head("") else { return false };
    // Only `git init` writes this file. Pruning the old commit alone leaves it as it is.
    let [old, new] =
        [change.before, change.after].map(|it| it.files.get(&b"description"[..]).map(|file| file.modified));
    let is_made_again = old != new || change.after.meaning.tips().is_empty();
    is_made_again && change.has_lost_objects() && reader.ask(&["cat-file", "-e", commit], b"").is_none()
}

fn deeds(change: &Difference<'_>, reader: Option<&Reader<'_>>) -> Vec<String> {
    let (before, after) = (&change.before.meaning, &change.after.meaning);
    let mut deeds = Vec::new();
    if change.deleted_objects() > 0 {
        deeds.push(format!("DELETED {} of objects", counted(change.deleted_objects(), "file")));
    }
    match before.stash.iter().filter(|entry| !after.stash.contains(entry)).count() {
        0 => {}
        1 => deeds.push("dropped a stash".to_owned()),
        many => deeds.push(format!("dropped {many} stashes")),
    }
    let mut moved = change.moved_refs();
    moved.sort_by_key(|name| (after.refs.contains_key(*name), !name.starts_with("refs/heads/")));
    for name in moved.iter().take(MOST_REFS_TOLD) {
        deeds.extend(of_ref(name, before.refs.get(*name), after.refs.get(*name), reader));
    }
    if moved.len() > MOST_REFS_TOLD {
        deeds.push(format!("changed {}", counted(moved.len() - MOST_REFS_TOLD, "more ref")));
    }
    if after.stash.iter().any(|(id, _)| before.stash.iter().all(|(old, _)| old != id)) {
        deeds.push("made a stash".to_owned());
    }
    for checkout in change.made_or_removed_checkouts() {
        let verb = if after.head(&checkout).is_some() { "added" } else { "removed" };
        deeds.push(format!("{verb} worktree {}", checkout.trim_start_matches("worktrees/").trim_end_matches('/')));
    }
    if change.changed_indexes().iter().any(|checkout| before.head(checkout) == after.head(checkout)) {
        deeds.push("changed what is staged".to_owned());
    }
    match (operation(change.before), operation(change.after)) {
        (old, Some(new)) if old != Some(new) => deeds.push(format!("left a {new} in progress")),
        (Some(old), None) => deeds.push(format!("ended a {old}")),
        _ => {}
    }
    if !change.shortened_reflogs().is_empty() {
        deeds.push("cut the reflog".to_owned());
    }
    let files = change.files().into_iter().filter(|name| !change.is_folder(name));
    let files = files.filter(|name| deeds.is_empty() || class_of(name) != Class::Operation);
    let files = listed(files.map(|name| shortened(&String::from_utf8_lossy(name), 100).into_owned()), 3);
    deeds.extend((!files.is_empty()).then(|| format!("changed its {files}")));
    deeds
}

fn operation(revision: &Revision) -> Option<&'static str> {
    let marks = [
        ("rebase-merge", "rebase"),
        ("rebase-apply", "rebase"),
        ("MERGE_HEAD", "merge"),
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
        ("BISECT_START", "bisection"),
    ];
    let names = || {
        let files = revision
            .files
            .keys()
            .filter(|name| !name.starts_with(b"objects/"))
            .filter_map(|name| str::from_utf8(name).ok());
        files.chain(revision.meaning.refs.keys().map(String::as_str))
    };
    marks.into_iter().find(|(mark, _)| names().any(|name| split_checkout(name).1 == *mark)).map(|(_, name)| name)
}

fn of_ref(name: &str, old: Option<&String>, new: Option<&String>, reader: Option<&Reader<'_>>) -> Vec<String> {
    let (title, own) = (ref_title(name), split_checkout(name).1);
    let new = match new {
        Some(new) if own == "HEAD" => {
            return vec![match new.strip_prefix(SYMBOLIC) {
                Some(branch) => format!("switched to {}", branch.trim_start_matches("refs/heads/")),
                None => format!("moved the detached HEAD to {}", short(new)),
            }];
        }
        // The words for its operation tell of it.
        _ if own.ends_with("_HEAD") && !own.starts_with("refs/") => return Vec::new(),
        None => return vec![format!("deleted {title}")],
        Some(new) => short(new),
    };
    let branch = name.strip_prefix("refs/heads/");
    let ask =
        |reader: &Reader<'_>| reader.text(&["log", "-g", "-1", "--no-show-signature", "--format=%gs", name, "--"], "");
    let reason = branch.and(reader).and_then(ask).unwrap_or_default();
    let (reason, branch) = (reason.split(':').next().unwrap_or_default(), branch.unwrap_or(name));
    let deed = match reason.split(' ').next().unwrap_or_default() {
        "commit" if reason.contains("amend") => format!("amended the last commit on {branch}, now {new}"),
        "commit" | "cherry-pick" | "revert" | "am" => format!("committed {new} on {branch}"),
        _ if old.is_none() => return vec![format!("made {title}")],
        "merge" => format!("merged into {branch}, now at {new}"),
        "pull" => format!("pulled into {branch}, now at {new}"),
        "rebase" => format!("rebased {branch}, now at {new}"),
        "reset" => format!("reset {branch} to {new}"),
        _ => format!("moved {title} to {new}"),
    };
    old.is_none().then(|| format!("made {title}")).into_iter().chain([deed]).collect()
}

/// What an undo that led from `now` to `wanted` must say of the remotes.
pub(in crate::history) fn pushed_note(git: &Git, folder: &Path, now: &Revision, wanted: &Revision) -> Option<String> {
    let reader = Reader { git, folder, checkout: "" };
    let (old, new) = (now.meaning.local_tips(), wanted.meaning.local_tips());
    let mut range = String::from_iter(old.difference(&new).map(|id| format!("{id}\n")));
    if range.is_empty() {
        return None;
    }
    range.extend(new.iter().map(|id| format!("^{id}\n")));
    // Whatever holds one of these commits holds one of the oldest of them.
    let dropped = reader.text(&["rev-list", "--topo-order", "--reverse", "--stdin"], &range)?;
    let mut words = vec!["for-each-ref", "--format=%(refname:lstrip=2)"];
    words.extend(dropped.lines().take(MOST_REFS_TOLD).flat_map(|id| ["--contains", id]));
    let holders = reader.text(&[&words[..], &["refs/remotes"]].concat(), "").filter(|_| !dropped.is_empty())?;
    let holders = listed(holders.lines().filter(|name| !name.ends_with("/HEAD")).map(str::to_owned), 3);
    (!holders.is_empty()).then(|| format!("the commits that were taken back stay on the remote, in {holders}"))
}

impl Revision {
    /// Where the first checkout stands whose `HEAD` stood elsewhere in `earlier`.
    pub(in crate::history) fn position_if_moved(&self, earlier: &Self) -> Option<String> {
        let checkout =
            checkouts(&self.files).into_iter().find(|it| self.meaning.head(it) != earlier.meaning.head(it))?;
        let commit = self.meaning.head(&checkout)?.1.map_or("no commit", short);
        let branch = self.meaning.branch(&checkout).map_or("a detached HEAD".to_owned(), ref_title);
        Some(format!("git is on {branch}, at {commit}"))
    }
}
