//! What happened between two revisions, less git's housekeeping and the work in other people's checkouts.

use std::collections::BTreeSet;
use std::path::Path;

use super::Revision;
use super::contents::Contents;
use super::meaning::checkouts;
use super::names::{Class, checkout_of, class_of, is_checkouts_own, is_remote_tracking, is_same, split_checkout};
use crate::journal::{GitFile, is_loose};
use crate::project::{Git, Repository, git_settings};
use crate::sys::{Kind, path_from_bytes};

pub(in crate::history) struct Difference<'a> {
    pub(super) folder: &'a Path,
    pub(super) before: &'a Revision,
    pub(super) after: &'a Revision,
    /// The checkouts that are someone else's.
    others: &'a [String],
    /// The entries that differ.
    names: Vec<&'a [u8]>,
}

/// The names under which two revisions differ, in order.
pub(super) fn differing<'a>(one: &'a Revision, other: &'a Revision) -> Vec<&'a [u8]> {
    let mut names: Vec<&[u8]> =
        one.files.keys().filter(|name| !other.files.contains_key(*name)).map(|it| &it[..]).collect();
    let changed = other.files.values().filter(|file| !is_same(one.files.get(&file.name), Some(file)));
    names.extend(changed.map(|file| &file.name[..]));
    names.sort_unstable();
    names
}

impl<'a> Difference<'a> {
    pub(in crate::history) fn new(
        folder: &'a Path,
        before: &'a Revision,
        after: &'a Revision,
        others: &'a [String],
    ) -> Self {
        Self { folder, before, after, others, names: differing(before, after) }
    }

    pub(super) fn ends(&self, name: &[u8]) -> (Option<&'a GitFile>, Option<&'a GitFile>) {
        (self.before.files.get(name), self.after.files.get(name))
    }

    pub(super) fn of_class(&self, classes: &'static [Class]) -> impl Iterator<Item = &'a [u8]> {
        self.names.iter().copied().filter(|name| classes.contains(&class_of(name)))
    }

    pub(super) fn is_folder(&self, name: &[u8]) -> bool {
        let (before, after) = self.ends(name);
        before.iter().chain(&after).all(|file| file.kind == Kind::Folder)
    }

    /// Whether only its files can put it back, since git cannot read one end or would not read both alike.
    pub(super) fn is_wreck(&self) -> bool {
        let is_whole = |it: &Revision| it.meaning.is_readable && it.meaning.indexes.len() == checkouts(&it.files).len();
        !is_whole(self.before)
            || !is_whole(self.after)
            || !self.before.has_format_of(self.after)
            || self.has_altered_objects()
    }

    pub(super) fn has_altered_objects(&self) -> bool {
        let is_named_by_content = |name: &&[u8]| is_loose(name) || name.ends_with(b".pack") || name.ends_with(b".idx");
        self.of_class(&[Class::Object]).filter(is_named_by_content).any(|name| match self.ends(name) {
            // Only its mode may have changed.
            (Some(old), Some(new)) => !is_same(Some(&GitFile { mode: new.mode, ..old.clone() }), Some(new)),
            _ => false,
        })
    }

    /// Whether it was deleted or damaged, which no person does on the side.
    pub(super) fn is_loss(&self) -> bool {
        let is_damaged = self.before.meaning.is_readable && self.is_wreck();
        self.before.exists() && (!self.after.exists() || is_damaged)
    }

    pub(super) fn is_change(&self) -> bool {
        if self.before.exists() != self.after.exists() || self.has_altered_objects() || self.deleted_objects() > 0 {
            return true;
        }
        if self.is_wreck() {
            let is_same_index = |name: &[u8]| {
                class_of(name) == Class::Index && self.after.has_index_of(self.before, &checkout_of(name))
            };
            let mut names =
                self.of_class(&[Class::Ref, Class::Reflog, Class::Index]).filter(|name| !is_same_index(name));
            let has_lost_sense = self.before.meaning.is_readable != self.after.meaning.is_readable;
            return names.any(|name| !self.is_folder(name))
                || !self.files().is_empty()
                || (has_lost_sense && self.has_lost_objects());
        }
        !self.moved_refs().is_empty()
            || self.before.meaning.stash != self.after.meaning.stash
            || !self.changed_indexes().is_empty()
            || !self.made_or_removed_checkouts().is_empty()
            || self.files().iter().any(|name| !self.is_folder(name))
            || !self.shortened_reflogs().is_empty()
    }

    /// When each ref, index or setting that differs was written.
    pub(super) fn times_of_writes(&self) -> impl Iterator<Item = i64> {
        let names = self.of_class(&[Class::Ref, Class::Index, Class::Config]);
        names
            .filter_map(|name| self.after.files.get(name))
            .filter(|it| it.kind != Kind::Folder)
            .map(|it| it.stamp.changed)
    }

    /// A bare repository with no checkouts is a remote, where what was pushed stays.
    fn is_remote(&self) -> bool {
        let has_no_checkout = |it: &Revision| checkouts(&it.files).len() == 1 && !it.files.contains_key(&b"index"[..]);
        let is_bare = !self.folder.ends_with(".git") && Repository::top_of(self.folder).is_none();
        has_no_checkout(self.before) && has_no_checkout(self.after) && is_bare
    }

    /// Those that are there at both ends, and not someone else's.
    fn own_checkouts(&self) -> BTreeSet<String> {
        let mut own = &checkouts(&self.before.files) & &checkouts(&self.after.files);
        own.retain(|checkout| !self.others.contains(checkout));
        own
    }

    pub(super) fn made_or_removed_checkouts(&self) -> BTreeSet<String> {
        let mut changed = &checkouts(&self.before.files) ^ &checkouts(&self.after.files);
        changed.retain(|checkout| !self.others.contains(checkout));
        changed
    }

    pub(super) fn moved_refs(&self) -> Vec<&'a str> {
        let (before, after) = (&self.before.meaning, &self.after.meaning);
        let (own, is_remote) = (self.own_checkouts(), self.is_remote());
        let is_anothers_branch = |name: &str| {
            self.others.iter().any(|checkout| [before.branch(checkout), after.branch(checkout)].contains(&Some(name)))
        };
        let counts = |name: &&str| {
            let (checkout, rest) = split_checkout(name);
            if is_checkouts_own(rest) {
                return own.contains(checkout);
            }
            !is_remote_tracking(name) && (!after.refs.contains_key(*name) || !(is_remote || is_anothers_branch(name)))
        };
        let names: BTreeSet<&str> = before.refs.keys().chain(after.refs.keys()).map(String::as_str).collect();
        names.into_iter().filter(|name| before.refs.get(*name) != after.refs.get(*name)).filter(counts).collect()
    }

    pub(super) fn changed_indexes(&self) -> Vec<String> {
        self.own_checkouts().into_iter().filter(|checkout| !self.after.has_index_of(self.before, checkout)).collect()
    }

    /// The entries that go back as files: settings, hooks, an operation in progress, and whatever else is kept here.
    pub(super) fn files(&self) -> Vec<&'a [u8]> {
        let made_or_removed = self.made_or_removed_checkouts();
        let counts = |name: &&[u8]| {
            let checkout = checkout_of(name);
            let is_new = || !self.before.files.contains_key(format!("{checkout}HEAD").as_bytes());
            let is_anothers = self.others.contains(&checkout) && (class_of(name) == Class::Operation || is_new());
            !is_anothers && !made_or_removed.contains(&checkout)
        };
        self.of_class(&[Class::Config, Class::Hook, Class::Operation, Class::Plain]).filter(counts).collect()
    }

    /// The logs that have lost entries, while their refs remain.
    pub(super) fn shortened_reflogs(&self) -> Vec<&'a [u8]> {
        let is_shortened = |name: &&[u8]| {
            let text = String::from_utf8_lossy(name);
            let (checkout, rest) = split_checkout(&text);
            let logged = rest.strip_prefix("logs/").unwrap_or(rest);
            let (before, after) = self.ends(name);
            !is_remote_tracking(logged)
                && self.after.meaning.refs.contains_key(&format!("{checkout}{logged}"))
                && before.is_some_and(|old| old.kind == Kind::File && after.map_or(0, |new| new.len) < old.len)
        };
        self.of_class(&[Class::Reflog]).filter(is_shortened).collect()
    }

    fn gone_objects(&self) -> impl Iterator<Item = &'a GitFile> {
        let gone = self.of_class(&[Class::Object]).filter(|name| !self.after.files.contains_key(*name));
        gone.filter_map(|name| self.before.files.get(name)).filter(|file| file.kind == Kind::File)
    }

    pub(super) fn has_lost_objects(&self) -> bool {
        self.gone_objects().next().is_some()
    }

    /// How many files of objects went with no new pack to hold them.
    pub(super) fn deleted_objects(&self) -> usize {
        let is_repacked =
            self.names.iter().any(|name| name.ends_with(b".pack") && !self.before.files.contains_key(*name));
        let counts =
            |file: &&GitFile| file.name.starts_with(b"lfs/") || (file.name.starts_with(b"objects/") && !is_repacked);
        self.gone_objects().filter(counts).count()
    }

    /// What it destroyed, and the journal has no copy of.
    pub(super) fn unkept(&self) -> impl Iterator<Item = &'a GitFile> {
        let files = self.names.iter().filter_map(|name| self.before.files.get(*name));
        files
            .filter(|file| file.kind == Kind::File && file.hash.is_none())
            .filter(|file| !matches!(class_of(&file.name), Class::Derived | Class::Noise))
    }
}

impl Revision {
    pub(super) fn has_reftable(&self) -> bool {
        self.files.contains_key(&b"reftable/tables.list"[..])
    }

    /// How long its ids are, if it names any.
    pub(super) fn id_len(&self) -> Option<usize> {
        self.meaning.tips().first().map(|id| id.len())
    }

    pub(super) fn has_ids_of(&self, other: &Self) -> bool {
        self.id_len().zip(other.id_len()).is_none_or(|(own, others)| own == others)
    }

    pub(super) fn has_format_of(&self, other: &Self) -> bool {
        self.has_reftable() == other.has_reftable() && self.has_ids_of(other)
    }

    pub(super) fn index(&self, checkout: &str) -> Option<&GitFile> {
        self.files.get(format!("{checkout}index").as_bytes())
    }

    /// By its entries, or where git could not read them by its bytes.
    pub(super) fn has_index_of(&self, other: &Self, checkout: &str) -> bool {
        match (self.meaning.indexes.get(checkout), other.meaning.indexes.get(checkout)) {
            (Some(own), Some(others)) => own == others,
            _ => is_same(self.index(checkout), other.index(checkout)),
        }
    }

    /// Names a hook or a setting that may start a program, if going from `from` to this would write one.
    pub(in crate::history) fn protected_change(
        &self,
        from: &Self,
        folder: &Path,
        git: Option<&Git>,
        contents: &Contents<'_>,
    ) -> Option<String> {
        let is_harmless = |name: &[u8]| {
            let (old, new) = (contents.text(from.files.get(name)).ok()?, contents.text(self.files.get(name)).ok()?);
            let changes = git_settings::changes(git?, &folder.join(path_from_bytes(name)), &old, &new).ok()?;
            Some(changes.others.is_empty())
        };
        // To remove the whole plants nothing.
        let names = if self.exists() { differing(from, self) } else { Vec::new() };
        let found = names.into_iter().find(|name| match class_of(name) {
            // Each linked worktree has this.
            Class::Hook if name.starts_with(b"worktrees/") && name.ends_with(b"/commondir") => {
                !contents.text(self.files.get(*name)).is_ok_and(|text| ["", "../.."].contains(&text.trim_end()))
            }
            Class::Hook => self.files.get(*name).or(from.files.get(*name)).is_some_and(|it| it.kind != Kind::Folder),
            Class::Config => is_harmless(name) != Some(true),
            // It holds commands, which `git rebase --continue` runs.
            Class::Operation if name.ends_with(b"git-rebase-todo") => {
                contents.text(self.files.get(*name)).map_or(true, |todo| {
                    todo.lines().any(|line| matches!(line.split_whitespace().next(), Some("x" | "exec")))
                })
            }
            _ => false,
        });
        found.map(|name| String::from_utf8_lossy(name).into_owned())
    }
}
