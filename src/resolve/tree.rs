//! Walks a judged folder, and judges what is in it.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use super::aliases::View;
use super::explain::Objection;
use super::locate::leaf;
use super::names::{Denial, spellings};
use super::survey::Survey;
use super::target::open_folder;
use super::{Expect, Resolver, Target};
use crate::decision::Access;
use crate::error::{At, Code, Error, Failure};
use crate::policy::{Cursor, Hit};
use crate::sys::{self, Kind, Stat};

const MAX_DEPTH: usize = 256;
/// The most entries that one delete or move may cover.
const MAX_ENTRIES: usize = 500_000;

/// Something found beneath a judged folder.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) path: PathBuf,
    pub(crate) kind: Kind,
    /// 1 for the folder's own entries.
    pub(crate) depth: usize,
    denial: Option<Hit>,
    view: Arc<View>,
}

impl Entry {
    /// Whether a rule denies the access that the walk was for.
    pub(crate) fn is_protected(&self) -> bool {
        self.denial.is_some()
    }
}

/// What a walk does after an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visit {
    Enter,
    Skip,
    Stop,
}

struct Walker<'a, F> {
    resolver: &'a Resolver,
    access: Access,
    visit: F,
    /// Folders that the system would not open.
    unreadable: Vec<Failure>,
}

impl<F: FnMut(&Entry, &Dir) -> Result<Visit, Error>> Walker<'_, F> {
    fn descend(
        &mut self,
        dir: &Dir,
        path: &Path,
        cursor: &Cursor,
        view: &Arc<View>,
        depth: usize,
    ) -> Result<Visit, Error> {
        if depth > MAX_DEPTH {
            return Err(Failure::new(Code::TooLarge, format!("folders nest deeper than {MAX_DEPTH} levels"))
                .at(path)
                .into());
        }
        let listing = match list(dir) {
            Ok(listing) => listing,
            Err(error) if depth == 1 => return Err(Failure::io(path, &error).into()),
            Err(error) => {
                self.unreadable.push(Failure::io(path, &error));
                return Ok(Visit::Skip);
            }
        };
        let policy = &self.resolver.policy;
        let view = self.view_inside(path, cursor, view, &listing);
        for (name, kind) in listing {
            let (path, is_folder) = (path.join(&name), kind == Kind::Folder);
            let cursor = policy.matcher.step(cursor, &name, is_folder);
            let by_alias =
                || self.resolver.denial_by_alias(&view, &path, is_folder, self.access).map(|denial| denial.hit);
            let denial = policy.denial(&cursor, self.access).or_else(by_alias);
            let entry = Entry { path, kind, depth, denial, view: Arc::clone(&view) };
            let next = match (self.visit)(&entry, dir)? {
                Visit::Enter if is_folder => match dir.open_dir_nofollow(&name) {
                    Ok(inner) => self.descend(&inner, &entry.path, &cursor, &view, depth + 1)?,
                    Err(error) => {
                        self.unreadable.push(Failure::io(&entry.path, &error));
                        Visit::Skip
                    }
                },
                next => next,
            };
            if next == Visit::Stop {
                return Ok(Visit::Stop);
            }
        }
        Ok(Visit::Enter)
    }

    /// Adds what a request for an entry of this folder would learn from the folder itself.
    fn view_inside(&self, path: &Path, cursor: &Cursor, outer: &Arc<View>, listing: &[(OsString, Kind)]) -> Arc<View> {
        let policy = &self.resolver.policy;
        let floating = policy.matcher.split(cursor, true);
        if !listing.iter().any(|(name, _)| policy.matcher.knows(&floating, name)) {
            return Arc::clone(outer);
        }
        let mut surveys = outer.surveys.clone();
        surveys.extend(
            Some(Survey::take(policy, self.access, path, &floating)).filter(|survey| !survey.is_empty()).map(Arc::new),
        );
        Arc::new(View { cursor: cursor.clone(), surveys, mounts: outer.mounts.clone() })
    }
}

fn list(dir: &Dir) -> std::io::Result<Vec<(OsString, Kind)>> {
    let mut listing = Vec::new();
    for entry in dir.entries()? {
        let entry = entry?;
        let name = entry.file_name();
        // Some file systems list no types.
        let kind = match Kind::from(entry.file_type()?) {
            Kind::Special => Stat::of_entry(dir, &name)?.kind,
            kind => kind,
        };
        listing.push((name, kind));
    }
    listing.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(listing)
}

impl Resolver {
    /// Visits the entries beneath `top` in order of name, each folder before its content, and
    /// follows no link. Returns the folders that could not be read.
    pub(crate) fn walk(
        &self,
        top: &Target,
        access: Access,
        visit: impl FnMut(&Entry, &Dir) -> Result<Visit, Error>,
    ) -> Result<Vec<Failure>, Error> {
        let view = self.view_from(top.path(), access);
        let mut walker = Walker { resolver: self, access, visit, unreadable: Vec::new() };
        walker.descend(&top.open_as_folder()?, top.path(), &view.cursor, &view, 1)?;
        Ok(walker.unreadable)
    }

    /// Opens a file from a walk for reading. `None` if it is protected, by name or as a hard link.
    pub(crate) fn open_entry(&self, entry: &Entry) -> Result<Option<File>, Failure> {
        if entry.is_protected() {
            return Ok(None);
        }
        let file = match self.use_openat2.then(|| sys::open_file_without_links(&entry.path)).flatten() {
            Some(file) => file,
            None => {
                let dir = open_folder(entry.path.parent().unwrap_or(&entry.path), false)?;
                sys::open_entry(&dir, leaf(&entry.path))?
            }
        };
        let stat = Stat::of_file(&file)?;
        if stat.kind != Kind::File {
            return Err(super::changed_meanwhile());
        }
        Ok(self.denial_by_identity(&entry.view, &stat, stat.link_count > 1, Access::Read).is_none().then_some(file))
    }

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
        unreadable.into_iter().next().map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn refuse_entry(&self, path: &Path, access: Access, denial: Denial) -> Error {
        self.explain(path, Some(path), &[], access, Some(Objection::Protected(denial))).into()
    }

    fn descendant(&self, entry: &Entry, dir: &Dir) -> Result<Target, Failure> {
        let stat = Stat::of_entry(dir, leaf(&entry.path)).at(&entry.path)?;
        let (path, asked) = (entry.path.clone(), entry.path.clone());
        Ok(Target {
            path,
            asked,
            stat: Some(stat),
            missing: 0,
            readable: false,
            route: None,
            use_openat2: self.use_openat2,
        })
    }

    /// Everything beneath a folder, provided that all of it may be written.
    pub(crate) fn judge_descendants(&self, top: &Target) -> Result<Vec<Target>, Error> {
        let mut targets = Vec::new();
        self.walk_whole(top, Access::Write, |entry, dir| {
            let mut target = self.descendant(entry, dir)?;
            let same_file = target
                .stat
                .and_then(|stat| self.denial_by_identity(&entry.view, &stat, stat.link_count > 1, Access::Write));
            if let Some(denial) = entry.denial.map(Denial::from).or(same_file) {
                return Err(self.refuse_entry(&entry.path, Access::Write, denial));
            }
            if entry.kind == Kind::Link {
                self.require_nothing_beneath(&target)?;
            }
            target.readable =
                top.readable && self.policy.denial_of(&entry.path, entry.kind == Kind::Folder, Access::Read).is_none();
            targets.push(target);
            Ok(())
        })?;
        Ok(targets)
    }

    /// Judges both ends of a move. Also returns what a folder holds, which must end up exactly as
    /// protected as it was.
    pub(crate) fn judge_move(&self, from: &Path, to: &Path) -> Result<(Target, Target, Vec<Target>), Error> {
        let source = self.judge_read_and_write(from, Expect::Entry)?;
        let kind = source.existing()?.kind;
        let destination =
            self.judge(&if kind == Kind::Folder { to.join("") } else { to.to_owned() }, Access::Write, Expect::Entry)?;
        let mut descendants = Vec::new();
        if kind == Kind::Link {
            self.require_nothing_beneath(&source)?;
            self.require_nothing_beneath(&destination)?;
        }
        if kind != Kind::Folder {
            return Ok((source, destination, descendants));
        }
        let [old_names, new_names] = [&source, &destination].map(|end| self.cursors_of(end.path()));
        for (ours, theirs) in [(&old_names, &new_names), (&new_names, &old_names)] {
            let differences = |cursor| {
                theirs.iter().map(|other| self.policy.difference_beneath(cursor, other)).collect::<Option<Vec<_>>>()
            };
            if let Some(hits) = ours.iter().find_map(differences) {
                let denial = Denial {
                    hit: hits[0],
                    because: Some("the move would change what is protected beneath it".to_owned()),
                };
                return Err(self.refusal(&destination, Access::Write, Objection::Protected(denial)));
            }
        }
        for access in [Access::Read, Access::Write] {
            let [old_view, new_view] =
                [&source, &destination].map(|end| self.view_from(end.path().parent().unwrap_or(end.path()), access));
            let denial_at = |view: &View, path: &Path, is_folder: bool| {
                let by_name = self.policy.denial_of(path, is_folder, access).map(Denial::from);
                by_name.or_else(|| self.denial_by_alias(view, path, is_folder, access))
            };
            descendants.clear();
            self.walk_whole(&source, access, |entry, dir| {
                let moved = destination.path().join(entry.path.strip_prefix(source.path()).unwrap_or(&entry.path));
                let is_folder = entry.kind == Kind::Folder;
                let locked =
                    |denial: &Option<Denial>| denial.as_ref().map(|denial| self.policy.rule(denial.hit).locked);
                let (before, after) =
                    (denial_at(&old_view, &entry.path, is_folder), denial_at(&new_view, &moved, is_folder));
                if locked(&before) != locked(&after) {
                    let (path, denial) = before
                        .map(|denial| (&entry.path, denial))
                        .into_iter()
                        .chain(after.map(|denial| (&moved, denial)))
                        .next()
                        .ok_or_else(super::changed_meanwhile)?;
                    return Err(self.refuse_entry(path, access, denial));
                }
                descendants.push(self.descendant(entry, dir)?);
                Ok(())
            })?;
        }
        Ok((source, destination, descendants))
    }

    /// The cursor at each name of a folder.
    fn cursors_of(&self, folder: &Path) -> Vec<Cursor> {
        let views =
            [Access::Read, Access::Write].map(|access| self.view_from(folder.parent().unwrap_or(folder), access));
        let names = views.iter().flat_map(|view| spellings(view, folder)).chain([folder.to_owned()]);
        names.map(|name| self.policy.matcher.walk(&name, true)).collect()
    }
}

impl Target {
    /// Where a descendant of `from` goes when `from` is moved to this target.
    pub(crate) fn counterpart(&self, from: &Self, descendant: &Self) -> Self {
        let rest = descendant.path.strip_prefix(&from.path).unwrap_or(Path::new(""));
        Self {
            path: self.path.components().chain(rest.components()).collect(),
            stat: None,
            missing: 0,
            route: None,
            ..self.clone()
        }
    }

    /// A name beside this target, which the built-in rules keep from every caller.
    pub(crate) fn staging_sibling(&self) -> Self {
        Self {
            path: self.path.with_file_name(super::staging_name()),
            stat: None,
            missing: 0,
            route: None,
            ..self.clone()
        }
    }
}
