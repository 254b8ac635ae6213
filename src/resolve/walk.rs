//! Walks a judged folder, and judges what is in it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use super::other_names::{KnownNames, Scan};
use super::{Resolver, Target};
use crate::decision::Access;
use crate::error::{Code, Error, Failure};
use crate::policy::{Cursor, Hit};
use crate::sys::{Kind, Stat};

const MAX_DEPTH: usize = 256;

/// Something found beneath a judged folder.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) path: PathBuf,
    pub(crate) kind: Kind,
    /// 1 for the folder's own entries.
    pub(crate) depth: usize,
    pub(super) denial: Option<Hit>,
    pub(super) known: Arc<KnownNames>,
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
    /// Folders that the system would not open, or that lie too deep.
    unreadable: Vec<Failure>,
}

impl<F: FnMut(&Entry, &Dir) -> Result<Visit, Error>> Walker<'_, F> {
    fn descend(
        &mut self,
        dir: &Dir,
        path: &Path,
        cursor: &Cursor,
        known: &Arc<KnownNames>,
        depth: usize,
    ) -> Result<Visit, Error> {
        if depth > MAX_DEPTH {
            let message = format!("folders nest deeper than {MAX_DEPTH} levels");
            self.unreadable.push(Failure::new(Code::TooLarge, message).at(path));
            return Ok(Visit::Skip);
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
        let known = self.names_inside(path, cursor, known, &listing);
        for (name, kind) in listing {
            let (path, is_folder) = (path.join(&name), kind == Kind::Folder);
            let cursor = policy.matcher.step(cursor, &name, is_folder);
            let by_alias =
                || self.resolver.denial_by_alias(&known, &path, is_folder, self.access).map(|denial| denial.hit);
            let denial = policy.denial(&cursor, self.access).or_else(by_alias);
            let entry = Entry { path, kind, depth, denial, known: Arc::clone(&known) };
            let next = match (self.visit)(&entry, dir)? {
                Visit::Enter if is_folder => match dir.open_dir_nofollow(&name) {
                    Ok(inner) => self.descend(&inner, &entry.path, &cursor, &known, depth + 1)?,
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
    fn names_inside(
        &self,
        path: &Path,
        cursor: &Cursor,
        outer: &Arc<KnownNames>,
        listing: &[(OsString, Kind)],
    ) -> Arc<KnownNames> {
        let policy = &self.resolver.policy;
        let floating = policy.matcher.floating(cursor);
        if !listing.iter().any(|(name, _)| policy.matcher.knows(&floating, name)) {
            return Arc::clone(outer);
        }
        let mut scans = outer.scans.clone();
        let scan = Scan::take(policy, self.access, path, &floating);
        if !scan.is_empty() {
            scans.push(Arc::new(scan));
        }
        Arc::new(KnownNames { cursor: cursor.clone(), scans, mounts: outer.mounts.clone() })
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
        let known = self.names_known_in(top.path(), access);
        let mut walker = Walker { resolver: self, access, visit, unreadable: Vec::new() };
        walker.descend(&top.open_as_folder()?, top.path(), &known.cursor, &known, 1)?;
        Ok(walker.unreadable)
    }
}
