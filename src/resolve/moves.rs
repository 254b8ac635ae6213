//! Judges a whole tree before it is deleted or moved.
//!
//! One `rename` or recursive delete acts on every descendant, so each is judged first, and a folder
//! that cannot be listed stops the change. A move must also leave protection as it was: otherwise
//! renaming `.git`, editing a hook and renaming it back would pass three harmless checks.

use std::collections::HashSet;
use std::path::Path;

use cap_std::fs::Dir;

use super::locate::leaf;
use super::objection::{Denial, Objection};
use super::other_names::{Depth, KnownNames, spellings};
use super::respell::folded;
use super::target::mount_point;
use super::walk::{Entry, Visit};
use super::{Expect, Resolver, Target};
use crate::decision::Access;
use crate::error::{At, Code, Error, Failure};
use crate::policy::Cursor;
use crate::sys::{self, Kind, Stat};

/// The most entries that one delete or move may cover.
const MAX_ENTRIES: usize = 500_000;

impl Resolver {
    /// Walks to the very bottom or fails, since a delete or move must have seen everything.
    fn walk_whole(
        &self,
        top: &Target,
        access: Access,
        mut visit: impl FnMut(&Entry, &Dir) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut count = 0;
        let unreadable = self.walk(top, access, |entry, dir| {
            count += 1;
            if count > MAX_ENTRIES {
                return Err(
                    Failure::new(Code::TooLarge, format!("the folder holds more than {MAX_ENTRIES} entries")).into()
                );
            }
            visit(entry, dir).map(|()| Visit::Enter)
        })?;
        match unreadable.into_iter().next() {
            Some(failure) => Err(failure.into()),
            None => Ok(()),
        }
    }

    fn refuse_entry(&self, path: &Path, access: Access, denial: Denial) -> Error {
        self.explain(path, Some(path), &[], access, Some(Objection::Protected(denial))).into()
    }

    fn descendant(&self, top: &Target, entry: &Entry, dir: &Dir) -> Result<Target, Failure> {
        let stat = Stat::of_entry(dir, leaf(&entry.path)).at(&entry.path)?;
        let (path, asked) = (entry.path.clone(), entry.path.clone());
        Ok(Target {
            path,
            asked,
            stat: Some(stat),
            missing: 0,
            readable: false,
            route: None,
            root: top.root.clone(),
            use_openat2: self.use_openat2,
        })
    }

    /// Everything beneath a folder, provided that all of it may be deleted.
    pub(crate) fn judge_descendants(&self, top: &Target) -> Result<Vec<Target>, Error> {
        let mut unreadable = HashSet::new();
        self.walk_whole(top, Access::Read, |entry, dir| {
            if self.denial_of_entry(entry, &self.descendant(top, entry, dir)?, Access::Read).is_some() {
                unreadable.insert(entry.path.clone());
            }
            Ok(())
        })?;
        let mut targets = Vec::new();
        self.walk_whole(top, Access::Write, |entry, dir| {
            let mut target = self.descendant(top, entry, dir)?;
            if !target.is_leftover() {
                if let Some(denial) = self.denial_of_entry(entry, &target, Access::Write) {
                    return Err(self.refuse_entry(&entry.path, Access::Write, denial));
                }
                if entry.kind == Kind::Link {
                    self.require_nothing_beneath(&target)?;
                }
            }
            if sys::is_mount_point(dir, leaf(&entry.path)) {
                return Err(mount_point(&entry.path).into());
            }
            target.readable = top.readable && !unreadable.contains(&entry.path);
            targets.push(target);
            Ok(())
        })?;
        Ok(targets)
    }

    /// Everything beneath a folder, provided that all of it may be read.
    pub(crate) fn judge_readable_descendants(&self, top: &Target) -> Result<Vec<Target>, Error> {
        let mut targets = Vec::new();
        self.walk_whole(top, Access::Read, |entry, dir| {
            let target = Target { readable: true, ..self.descendant(top, entry, dir)? };
            match self.denial_of_entry(entry, &target, Access::Read) {
                Some(_) if target.is_leftover() => {}
                Some(denial) => return Err(self.refuse_entry(&entry.path, Access::Read, denial)),
                None => targets.push(target),
            }
            Ok(())
        })?;
        Ok(targets)
    }

    /// By the entry's names, which the walk has judged, or by its identity.
    fn denial_of_entry(&self, entry: &Entry, target: &Target, access: Access) -> Option<Denial> {
        let by_identity =
            || self.denial_by_identity(&entry.known, target.stat()?, Depth::needed_for(target.stat()?), access);
        entry.denial.map(Denial::from).or_else(by_identity)
    }

    /// Judges both ends of a move. Also returns what a folder holds, which must end up exactly as
    /// protected as it was.
    pub(crate) fn judge_move(&self, from: &Path, to: &Path) -> Result<(Target, Target, Vec<Target>), Error> {
        let source = self.judge_read_and_write(from, Expect::Entry)?;
        let kind = source.existing()?.kind;
        let destination =
            self.judge(&if kind == Kind::Folder { to.join("") } else { to.to_owned() }, Access::Write, Expect::Entry)?;
        let (source, destination) = with_case_change(source, destination, from, to);
        if kind == Kind::Link {
            self.require_nothing_beneath(&source)?;
            self.require_nothing_beneath(&destination)?;
        }
        if kind != Kind::Folder {
            return Ok((source, destination, Vec::new()));
        }
        self.require_same_rules_beneath(&source, &destination)?;
        self.compare_descendants(&source, &destination, Access::Read)?;
        let descendants = self.compare_descendants(&source, &destination, Access::Write)?;
        Ok((source, destination, descendants))
    }

    /// Covers names that do not exist yet: each name of one folder needs a name of the other under
    /// which the same patterns go on.
    fn require_same_rules_beneath(&self, source: &Target, destination: &Target) -> Result<(), Error> {
        let [old_names, new_names] = [source, destination].map(|end| self.cursors_of(end.path()));
        for (ours, theirs) in [(&old_names, &new_names), (&new_names, &old_names)] {
            for cursor in ours {
                let differences: Option<Vec<_>> =
                    theirs.iter().map(|other| self.policy.difference_beneath(cursor, other)).collect();
                if let Some(hits) = differences {
                    let because = Some("the move would change what is protected beneath it".to_owned());
                    let objection = Objection::Protected(Denial { hit: hits[0], because });
                    return Err(self.refusal(destination, Access::Write, objection));
                }
            }
        }
        Ok(())
    }

    /// Lists what `source` holds, provided that each entry is as protected under its new name.
    fn compare_descendants(&self, source: &Target, destination: &Target, access: Access) -> Result<Vec<Target>, Error> {
        let [old_known, new_known] =
            [source, destination].map(|end| self.names_known_in(end.path().parent().unwrap_or(end.path()), access));
        // A hard link is protected by its identity, and only within reach of its protected name.
        let denials_at = |known: &KnownNames, path: &Path, stat: &Stat| {
            let is_folder = stat.kind == Kind::Folder;
            let by_name = self.policy.denial_of(path, is_folder, access).map(Denial::from);
            let by_name = by_name.or_else(|| self.denial_by_alias(known, path, is_folder, access));
            let needs_identity = by_name.is_none() && stat.link_count > 1 && !is_folder;
            [by_name, if needs_identity { self.denial_by_identity(known, stat, Depth::Bottom, access) } else { None }]
        };
        let is_locked = |denial: &Denial| self.policy.rule(denial.hit).locked;
        let mut descendants = Vec::new();
        self.walk_whole(source, access, |entry, dir| {
            let moved = destination.path().join(entry.path.strip_prefix(source.path()).unwrap_or(&entry.path));
            let descendant = self.descendant(source, entry, dir)?;
            let stat = descendant.existing()?;
            for pair in denials_at(&old_known, &entry.path, stat).into_iter().zip(denials_at(&new_known, &moved, stat))
            {
                match pair {
                    (None, None) => {}
                    (Some(before), Some(after)) if is_locked(&before) == is_locked(&after) => {}
                    (Some(before), _) => return Err(self.refuse_entry(&entry.path, access, before)),
                    (None, Some(after)) => return Err(self.refuse_entry(&moved, access, after)),
                }
            }
            descendants.push(descendant);
            Ok(())
        })?;
        Ok(descendants)
    }

    /// The cursor at each name of a folder.
    fn cursors_of(&self, folder: &Path) -> Vec<Cursor> {
        let known_names =
            [Access::Read, Access::Write].map(|access| self.names_known_in(folder.parent().unwrap_or(folder), access));
        let names = known_names.iter().flat_map(|known| spellings(known, folder)).chain([folder.to_owned()]);
        names.map(|name| self.policy.matcher.walk(&name, true)).collect()
    }
}

/// Where the disk ignores case, both ends of a change of case are one entry. The new name then counts as free.
pub(crate) fn with_case_change(source: Target, destination: Target, from: &Path, to: &Path) -> (Target, Target) {
    let (listed, old, new) = (leaf(source.path()), leaf(from), leaf(to));
    if source.path() != destination.path() || folded(new) != folded(listed) || (new == listed && new == old) {
        return (source, destination);
    }
    // Some disks list every name in lower case, whatever they store.
    let source = if new == listed && folded(old) == folded(listed) { source.spelt(old) } else { source };
    (source, destination.spelt(new).vacated())
}
