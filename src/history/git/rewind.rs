//! Works out what a repository must hold once a change is taken back. Nothing here touches it.
//!
//! Whatever the change altered goes back if it is still as the change left it, and is a conflict if someone has
//! altered it again. All else stays. Objects only ever come back.

use std::collections::BTreeSet;

use super::contents::Contents;
use super::difference::{Difference, differing};
use super::draft::Draft;
use super::index::merged_index;
use super::meaning::{STASH, checkouts};
use super::names::{
    Class, OPERATION_REFS, checkout_of, class_of, is_remote_tracking, is_same, ref_title, split_checkout,
};
use super::{Revision, conflict};
use crate::error::{Code, Failure};
use crate::journal::{GitFile, GitFiles};
use crate::project::{Git, Project, git_settings};
use crate::sys::Kind;

pub(in crate::history) struct Rewind<'a> {
    pub(in crate::history) project: &'a Project,
    pub(in crate::history) git: Option<&'a Git>,
    pub(in crate::history) change: &'a Difference<'a>,
    pub(in crate::history) now: &'a Revision,
    /// What has been done since gives way.
    pub(in crate::history) is_forced: bool,
}

fn set(files: &mut GitFiles, name: &[u8], file: Option<&GitFile>) {
    match file {
        Some(file) => files.insert(name.to_vec(), file.clone()),
        None => files.remove(name),
    };
}

impl Rewind<'_> {
    /// The revision that is wanted. Its refs are right in its meaning, and [`Self::draft_refs`] makes their files so.
    pub(in crate::history) fn wanted(&self, contents: &mut Contents<'_>) -> Result<Revision, Failure> {
        if self.goes_back_whole() {
            return self.whole();
        }
        let mut wanted = self.now.clone();
        self.move_checkouts(&mut wanted)?;
        self.move_refs(&mut wanted)?;
        self.move_stash(&mut wanted);
        self.move_files(&mut wanted, contents)?;
        self.require_checkouts_as_left(&wanted)?;
        self.add_objects(&mut wanted);
        self.move_indexes(&mut wanted, contents)?;
        Ok(wanted)
    }

    pub(in crate::history) fn draft_refs(
        &self,
        wanted: &mut Revision,
        contents: &mut Contents<'_>,
    ) -> Result<(), Failure> {
        if self.goes_back_whole() {
            return Ok(());
        }
        // The files of the checkouts that come or go say the right thing already.
        let mut written = self.now.clone();
        self.move_checkouts(&mut written)?;
        if (&written.meaning.refs, &written.meaning.stash) != (&wanted.meaning.refs, &wanted.meaning.stash) {
            let draft = Draft::new(self.project, self.git()?, self.change.folder, wanted)?;
            draft.fill(self.now, wanted, contents)?;
            if self.change.before.files.values().any(|file| is_missing_object(file, wanted)) {
                draft.require_history(&written.meaning, wanted)?;
            }
            draft.move_refs(&written.meaning, &wanted.meaning)?;
            draft.read_refs(wanted, contents)?;
        }
        self.mend_reflogs(wanted, contents)
    }

    fn git(&self) -> Result<&Git, Failure> {
        self.git.ok_or_else(|| Failure::new(Code::NotFound, "there is no git on the PATH"))
    }

    fn goes_back_whole(&self) -> bool {
        self.change.is_wreck() || !self.now.meaning.is_readable || !self.now.has_format_of(self.change.after)
    }

    /// As files, with no help from git.
    fn whole(&self) -> Result<Revision, Failure> {
        let (before, now) = (self.change.before, self.now);
        let mut wanted = if now.is_like(before) { now.clone() } else { before.clone() };
        let after = self.change.after;
        // So an undo leaves it that was killed halfway.
        let is_from_either =
            |file: &GitFile| [before, after].iter().any(|it| is_same(it.files.get(&file.name), Some(file)));
        let is_halfway = now.exists()
            && !now.meaning.is_readable
            && now.files.values().all(|it| it.kind == Kind::Folder || is_from_either(it));
        // A commit on a detached `HEAD` leaves no other trace.
        let has_longer_log = |file: &GitFile| {
            file.name.ends_with(b"logs/HEAD") && file.len > after.files.get(&file.name).map_or(0, |left| left.len)
        };
        let is_as_left = now.is_like(after) && (before.exists() || !now.files.values().any(has_longer_log));
        if !now.is_like(before) && !is_as_left && !is_halfway && !self.is_forced {
            return Err(conflict(if now.exists() {
                "the repository has changed since"
            } else {
                "the repository has gone since"
            }));
        }
        let is_copied = |file: &GitFile| file.kind != Kind::File || file.hash.is_some();
        if !wanted.exists() {
            let is_kept = now.files.values().all(|file| is_copied(file) || class_of(&file.name) == Class::Derived);
            if !is_kept {
                let cause = "the repository is too large to keep, so undo does not delete it";
                return Err(Failure::new(Code::Conflict, cause));
            }
            return Ok(wanted);
        }
        // What has no copy can only stay where it is.
        wanted.files.retain(|name, file| is_copied(file) || is_same(Some(file), now.files.get(name)));
        let lacks_object =
            |file: &&GitFile| file.name.starts_with(b"objects/") && class_of(&file.name) == Class::Object;
        let later = now.files.values().filter(|file| file.kind == Kind::File && now.has_ids_of(before));
        for file in later.filter(|file| lacks_object(file) || file.name.starts_with(b"lfs/objects/")) {
            wanted.files.entry(file.name.clone()).or_insert_with(|| file.clone());
        }
        for name in self.change.of_class(&[Class::Object]) {
            if let (Some(old), Some(_)) = self.change.ends(name)
                && is_copied(old)
            {
                wanted.files.insert(name.to_vec(), old.clone());
            }
        }
        self.add_objects(&mut wanted);
        Ok(wanted)
    }

    /// A linked checkout that was added or removed goes or comes with all of its files.
    fn move_checkouts(&self, wanted: &mut Revision) -> Result<(), Failure> {
        let Difference { before, after, .. } = self.change;
        for checkout in self.change.made_or_removed_checkouts() {
            if self.now.has_checkout_of(before, &checkout) {
                continue;
            }
            if !self.now.has_checkout_of(after, &checkout) && !self.is_forced {
                return Err(conflict(format_args!("git's {} has changed since", checkout.trim_end_matches('/'))));
            }
            let is_its = |name: &[u8]| [name, b"/"].concat().starts_with(checkout.as_bytes());
            wanted.files.retain(|name, _| !is_its(name));
            wanted.files.extend(before.files.clone().into_iter().filter(|(name, _)| is_its(name)));
            let (meaning, old) = (&mut wanted.meaning, &before.meaning);
            for (map, old) in [(&mut meaning.refs, &old.refs), (&mut meaning.indexes, &old.indexes)] {
                map.retain(|name, _| !name.starts_with(&checkout));
                map.extend(old.clone().into_iter().filter(|(name, _)| name.starts_with(&checkout)));
            }
        }
        Ok(())
    }

    fn move_refs(&self, wanted: &mut Revision) -> Result<(), Failure> {
        let [before, after, now] = [self.change.before, self.change.after, self.now].map(|it| &it.meaning.refs);
        let present = checkouts(&wanted.files);
        for name in self.change.moved_refs().into_iter().filter(|name| now.get(*name) != before.get(*name)) {
            if now.get(name) != after.get(name) && !self.is_forced {
                return Err(conflict(format_args!("{} has moved since", ref_title(name))));
            }
            match before.get(name).filter(|_| present.contains(split_checkout(name).0)) {
                Some(value) => wanted.meaning.refs.insert(name.to_owned(), value.clone()),
                None => wanted.meaning.refs.remove(name),
            };
        }
        for (name, value) in before.iter().filter(|(name, _)| is_remote_tracking(name) && !after.contains_key(*name)) {
            let is_in_the_way = |other: &String| is_beneath(other, name) || is_beneath(name, other);
            if !now.keys().any(is_in_the_way) {
                wanted.meaning.refs.entry(name.clone()).or_insert_with(|| value.clone());
            }
        }
        // Those of a remote that the change renamed are back under their old names.
        let branch_of = |name: &str| name.splitn(4, '/').nth(3).map(str::to_owned);
        let is_gone = |name: &&String| is_remote_tracking(name) && !after.contains_key(*name);
        let renamed = BTreeSet::from_iter(before.keys().filter(is_gone).map(|name| branch_of(name)));
        wanted.meaning.refs.retain(|name, value| {
            let is_made = is_remote_tracking(name) && !before.contains_key(name) && after.get(name) == Some(value);
            !is_made || !renamed.contains(&branch_of(name))
        });
        Ok(())
    }

    /// The old list, less what has been dropped since, and with what has been added.
    fn move_stash(&self, wanted: &mut Revision) {
        let [before, after, now] = [self.change.before, self.change.after, self.now].map(|it| &it.meaning.stash);
        if before != after {
            let old = before.iter().filter(|entry| now.contains(entry) || !after.contains(entry));
            let added = now.iter().filter(|entry| !after.contains(entry) && !before.contains(entry));
            wanted.meaning.stash = old.chain(added).cloned().collect();
        }
    }

    fn move_files(&self, wanted: &mut Revision, contents: &mut Contents<'_>) -> Result<(), Failure> {
        for name in self.change.files() {
            let ((before, after), now) = (self.change.ends(name), self.now.files.get(name));
            if is_same(now, before) {
                continue;
            }
            let is_folder = [before, after, now].into_iter().flatten().all(|file| file.kind == Kind::Folder);
            if is_same(now, after) || is_folder || self.is_forced {
                set(&mut wanted.files, name, before);
            } else if let Some(now) = now.filter(|now| now.kind == Kind::File && class_of(name) == Class::Config) {
                let [before, after, text] = [before, after, Some(now)].map(|file| contents.text(file));
                let merged = self.merged_settings(&before?, &after?, &text?)?;
                set(&mut wanted.files, name, Some(&contents.draft(now, merged)));
            } else {
                return Err(conflict(format_args!("git's {} has changed since", String::from_utf8_lossy(name))));
            }
        }
        Ok(())
    }

    fn merged_settings(&self, before: &str, after: &str, now: &str) -> Result<Vec<u8>, Failure> {
        let git = self.git()?;
        let (back, since) =
            (git_settings::differences(git, after, before)?, git_settings::differences(git, after, now)?);
        let is_disputed =
            |(key, old): &&git_settings::Setting| since.iter().any(|(other, new)| other == key && new != old);
        if let Some((key, _)) = back.iter().find(is_disputed) {
            return Err(conflict(format_args!("the setting {key} has changed since")));
        }
        Ok(git_settings::edited(self.project.environment(), git, now, &back)?)
    }

    /// A checkout's branch, commit and index move only together, and only from where the change left them.
    fn require_checkouts_as_left(&self, wanted: &Revision) -> Result<(), Failure> {
        let (before, after, now) = (self.change.before, self.change.after, self.now);
        let (all, changed_indexes) = (checkouts(&wanted.files), self.change.changed_indexes());
        for checkout in all.iter().filter(|_| !self.is_forced) {
            let head = wanted.meaning.head(checkout);
            let moves_index = changed_indexes.contains(checkout) && !now.has_index_of(before, checkout);
            if head == now.meaning.head(checkout) && !moves_index && wanted.has_operation_of(now, checkout) {
                continue;
            }
            let branch = wanted.meaning.branch(checkout);
            let shares_branch = |other: &&String| {
                *other != checkout && wanted.meaning.branch(other) == branch && before.meaning.branch(other) != branch
            };
            if let Some(branch) = branch
                .filter(|_| all.iter().any(|other| shares_branch(&other)) || before.meaning.head(checkout).is_none())
            {
                let cause = format!("{} is now checked out in another worktree", ref_title(branch));
                return Err(Failure::new(Code::Conflict, cause));
            }
            let is_at = |then: &Revision| now.meaning.head(checkout) == then.meaning.head(checkout);
            if !(is_at(after) || is_at(before)) || head != before.meaning.head(checkout) {
                return Err(conflict(format_args!("git's {checkout}HEAD has moved since")));
            }
            if !now.has_operation_of(after, checkout) && !now.has_operation_of(before, checkout) {
                return Err(conflict("a merge, a rebase or their like has begun or moved on since"));
            }
        }
        Ok(())
    }

    fn move_indexes(&self, wanted: &mut Revision, contents: &mut Contents<'_>) -> Result<(), Failure> {
        let (before, after, now) = (self.change.before, self.change.after, self.now);
        let present = checkouts(&wanted.files);
        for checkout in self.change.changed_indexes().into_iter().filter(|checkout| present.contains(checkout)) {
            let name = format!("{checkout}index");
            if now.has_index_of(before, &checkout) {
                continue;
            }
            wanted.meaning.indexes.remove(&checkout);
            if now.has_index_of(after, &checkout) || self.is_forced {
                set(&mut wanted.files, name.as_bytes(), before.index(&checkout));
                wanted
                    .meaning
                    .indexes
                    .extend(before.meaning.indexes.get(&checkout).map(|it| (checkout.clone(), it.clone())));
            } else {
                let draft = Draft::new(self.project, self.git()?, self.change.folder, wanted)?;
                let merged = merged_index(&draft, &checkout, [before, after, now], contents)?;
                set(&mut wanted.files, name.as_bytes(), merged.as_ref());
            }
        }
        Ok(())
    }

    /// All that are missing. To ask what is reachable would miss the trees that only the index's cache names.
    fn add_objects(&self, wanted: &mut Revision) {
        let present = checkouts(&wanted.files);
        for file in self.change.before.files.values().filter(|file| file.hash.is_some()) {
            if class_of(&file.name) == Class::Object
                && (present.contains(&checkout_of(&file.name)) || present.is_empty())
            {
                wanted.files.entry(file.name.clone()).or_insert_with(|| file.clone());
            }
        }
        let lacks_pack = |name: &&Vec<u8>| {
            let stem = name.strip_prefix(b"objects/pack/").and(name.rsplitn(2, |&byte| byte == b'.').nth(1));
            !self.now.files.contains_key(*name)
                && stem.is_some_and(|stem| !wanted.files.contains_key(&[stem, b".pack"].concat()))
        };
        for name in Vec::from_iter(wanted.files.keys().filter(lacks_pack).cloned()) {
            wanted.files.remove(&name);
        }
    }

    /// A log that the change cut or deleted gets its old entries back, in front of those that came later.
    fn mend_reflogs(&self, wanted: &mut Revision, contents: &mut Contents<'_>) -> Result<(), Failure> {
        let whole_checkouts = self.change.made_or_removed_checkouts();
        for name in self.change.of_class(&[Class::Reflog]) {
            let text = String::from_utf8_lossy(name);
            let (checkout, rest) = split_checkout(&text);
            let logged = format!("{checkout}{}", rest.strip_prefix("logs/").unwrap_or(rest));
            let (before, after) = self.change.ends(name);
            let Some(before) = before.filter(|old| old.hash.is_some() && !whole_checkouts.contains(checkout)) else {
                continue;
            };
            if logged == STASH
                && !wanted.meaning.stash.is_empty()
                && wanted.meaning.stash == self.change.before.meaning.stash
            {
                set(&mut wanted.files, name, Some(before));
            } else if wanted.meaning.refs.contains_key(&logged) {
                let [old, left, now] = [Some(before), after, wanted.files.get(name)].map(|file| {
                    file.filter(|file| file.kind == Kind::File).map(|file| contents.bytes(file)).transpose()
                });
                let (old, left, now) = (old?.unwrap_or_default(), left?.unwrap_or_default(), now?.unwrap_or_default());
                if let Some(later) =
                    now.strip_prefix(&left[..]).filter(|_| !left.starts_with(&old) && !now.starts_with(&old))
                {
                    set(&mut wanted.files, name, Some(&contents.draft(before, [&old, later].concat())));
                }
            }
        }
        Ok(())
    }
}

fn is_beneath(name: &str, folder: &str) -> bool {
    name.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

fn is_missing_object(file: &GitFile, wanted: &Revision) -> bool {
    file.name.starts_with(b"objects/")
        && class_of(&file.name) == Class::Object
        && !wanted.files.contains_key(&file.name)
}

impl Revision {
    /// Whether the two differ in nothing but git's housekeeping. Two that git cannot read are told apart by their bytes.
    pub(in crate::history) fn is_like(&self, other: &Self) -> bool {
        let are_readable = self.meaning.is_readable && other.meaning.is_readable;
        let matters = |name: &&[u8]| match class_of(name) {
            _ if [self, other].iter().filter_map(|it| it.files.get(*name)).all(|it| it.kind == Kind::Folder) => false,
            Class::Ref => !are_readable,
            Class::Index => !self.has_index_of(other, &checkout_of(name)),
            Class::Config | Class::Hook | Class::Operation | Class::Plain => true,
            Class::Object | Class::Derived | Class::Reflog | Class::Noise => false,
        };
        self.exists() == other.exists()
            && (!are_readable || (self.meaning.has_local_refs_of(&other.meaning) && self.has_format_of(other)))
            && !differing(self, other).iter().any(matters)
    }

    fn has_checkout_of(&self, other: &Self, checkout: &str) -> bool {
        self.meaning.head(checkout) == other.meaning.head(checkout)
            && self.has_index_of(other, checkout)
            && self.has_operation_of(other, checkout)
    }

    fn has_operation_of(&self, other: &Self, checkout: &str) -> bool {
        let [own, others] = [self, other].map(|it| {
            let is_its = |file: &&GitFile| {
                file.kind == Kind::File
                    && class_of(&file.name) == Class::Operation
                    && checkout_of(&file.name) == checkout
            };
            let files: BTreeSet<_> = it.files.values().filter(is_its).map(|file| (&file.name, file.hash)).collect();
            (files, OPERATION_REFS.map(|name| it.meaning.refs.get(&format!("{checkout}{name}"))))
        });
        own == others
    }
}
