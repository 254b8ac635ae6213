//! Compares a tree on the disk with its listings, by metadata alone.
//!
//! An entry counts as unchanged only while its inode, size and both times are. No program can set the
//! second time, so a change that keeps the size and the first is still seen.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use cap_std::fs::Dir;
use rustc_hash::{FxHashMap, FxHashSet};

use super::room::Room;
use crate::error::{Code, Failure};
use crate::history::git::Found;
use crate::journal::Tree;
use crate::project::left_out::{can_be_rebuilt, is_left_out};
use crate::project::survey::{self, MOST_ENTRIES};
use crate::project::{FolderStamp, Listed, Listing, Project, Repository};
use crate::sys::{self, Kind, Stamp, Stat, path_from_bytes};

pub(super) type Entry = Listed<Vec<u8>>;

/// How many folders may be left out for their size, before the tree as a whole is too large.
const MOST_OVERSIZED: usize = 8;

/// A folder whose listing is out of date.
pub(super) struct Folder {
    /// Its path below the root, with `/` between names.
    pub(super) key: Vec<u8>,
    pub(super) stamp: FolderStamp,
    pub(super) entries: Vec<Entry>,
    /// Which of the entries are new, or may have changed.
    pub(super) doubtful: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Scan {
    pub(super) changed: Vec<Folder>,
    /// The keys of listings whose folders are gone.
    pub(super) gone: Vec<Vec<u8>>,
    /// The keys of the folders that hold too many files to be covered.
    pub(super) oversized: Vec<Vec<u8>>,
    /// The git folders in the folders that were listed again. The tree's marks have the others.
    pub(super) repositories: Vec<Found>,
}

impl Scan {
    /// What the copies of the tree's files will take, once this is recorded.
    pub(super) fn kept_bytes(&self, tree: &Tree) -> u64 {
        let keys = self.changed.iter().map(|folder| &folder.key).chain(&self.gone);
        let old = keys.filter_map(|key| tree.listings.get(key)).flat_map(Listing::entries);
        let old: u64 = old.filter(|entry| entry.hash.is_some()).map(|entry| entry.len).sum();
        let new = self.changed.iter().flat_map(|folder| &folder.entries).filter(|entry| entry.hash.is_some());
        tree.kept_bytes.saturating_sub(old) + new.map(|entry| entry.len).sum::<u64>()
    }
}

/// A visit finds the folder's new listing, if the old one is out of date.
type Visited = survey::Visited<Vec<u8>, Option<Folder>>;
/// The files in a repository's index, if git can say.
type TrackedFiles = Option<Arc<[PathBuf]>>;

pub(super) struct Scanner<'a> {
    project: &'a Project,
    tree: &'a Tree,
    /// A command is running, and it must not change what is covered by adding or removing a marker.
    keeps_coverage: bool,
    room: &'a Room<'a>,
    /// The folders that this scan has found too large.
    oversized: Vec<Vec<u8>>,
    tracked: Mutex<FxHashMap<PathBuf, TrackedFiles>>,
    repositories: Mutex<Vec<Found>>,
}

pub(super) fn child_key(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() { name.to_vec() } else { [folder, b"/", name].concat() }
}

pub(super) fn path_of(root: &Path, key: &[u8]) -> PathBuf {
    root.components().chain(path_from_bytes(key).components()).collect()
}

fn stat(dir: &Dir, name: &[u8]) -> io::Result<Stat> {
    Stat::of_entry(dir, path_from_bytes(name).as_os_str())
}

impl<'a> Scanner<'a> {
    pub(super) fn new(project: &'a Project, tree: &'a Tree, room: &'a Room<'a>, keeps_coverage: bool) -> Self {
        let (oversized, tracked, repositories) = Default::default();
        Self { project, tree, keeps_coverage, room, oversized, tracked, repositories }
    }

    pub(super) fn scan(mut self) -> Result<Scan, Failure> {
        loop {
            let walked = survey::walk(vec![Vec::new()], MOST_ENTRIES, |key: &Vec<u8>| match self.visit(key) {
                Ok(Visited { found, entries, subfolders }) => {
                    survey::Visited { found: Ok((key.clone(), entries, found)), entries, subfolders }
                }
                Err(failure) => survey::Visited::new(Err(failure)),
            });
            let visits: Vec<_> = walked.found.into_iter().collect::<Result<_, _>>()?;
            if walked.cut_at_depth.is_none() {
                return Ok(self.gather(visits));
            }
            match heaviest(visits.iter().map(|(key, entries, _)| (&key[..], *entries))) {
                Some(key) if self.oversized.len() < MOST_OVERSIZED => self.oversized.push(key),
                _ => return Err(too_large()),
            }
        }
    }

    fn gather(&self, visits: Vec<(Vec<u8>, usize, Option<Folder>)>) -> Scan {
        let repositories = std::mem::take(&mut *self.repositories.lock().unwrap_or_else(PoisonError::into_inner));
        let mut scan = Scan { repositories, ..Scan::default() };
        let mut reached = FxHashSet::default();
        for (key, _, changed) in visits {
            let stamp = changed
                .as_ref()
                .map(|folder| folder.stamp)
                .or_else(|| self.tree.listings.get(&key).map(Listing::stamp));
            if stamp.is_some_and(|stamp| stamp.is_oversized) {
                scan.oversized.push(key.clone());
            }
            scan.changed.extend(changed);
            reached.insert(key);
        }
        scan.gone = self.tree.listings.keys().filter(|key| !reached.contains(*key)).cloned().collect();
        scan
    }

    /// Whether an entry needs no reading: it has not changed, and has its copy if it can have one.
    fn is_settled(&self, folder: &Path, entry: &Listed<&[u8]>, now: &Stat) -> bool {
        let lacks_copy = match entry.hash {
            Some(hash) => !self.tree.lost.is_empty() && self.tree.lost.contains(&hash),
            None => {
                entry.kind == Kind::File
                    && !entry.is_side_file
                    && self.room.admits(&folder.join(path_from_bytes(entry.name)), entry.len, self.tree.kept_bytes)
            }
        };
        entry.is_still(now) && !lacks_copy
    }

    /// Git can start to track a file in a folder that is left out, with no change to the folder.
    fn may_have_become_tracked(&self, folder: &Path, old: &Listing) -> bool {
        /// For a disk whose times are coarse.
        const MARGIN_NANOS: i64 = 20_000_000;
        if !old.stamp().is_left_out || old.stamp().is_oversized {
            return false;
        }
        let changed = folder.parent().and_then(Repository::around).and_then(|it| it.index_changed());
        changed.is_some_and(|changed| changed + MARGIN_NANOS >= self.tree.seen_at()) && self.holds_tracked_files(folder)
    }

    /// In doubt it does, so that its files are kept.
    fn holds_tracked_files(&self, folder: &Path) -> bool {
        let Some(repository) = folder.parent().and_then(Repository::around) else { return false };
        let mut known = self.tracked.lock().unwrap_or_else(PoisonError::into_inner);
        let files = known.entry(repository.top.clone()).or_insert_with(|| {
            let git = self.project.git()?;
            repository.tracked_files(&git).map(Arc::from)
        });
        let Some((files, inner)) = files.as_ref().zip(folder.strip_prefix(&repository.top).ok()) else { return true };
        files.get(files.partition_point(|file| file.as_path() < inner)).is_some_and(|file| file.starts_with(inner))
    }

    fn add_repository(&self, folder: PathBuf, top: &Path, could_be_new: bool) {
        let found = Found { folder, top: top.to_owned(), could_be_new };
        self.repositories.lock().unwrap_or_else(PoisonError::into_inner).push(found);
    }

    /// A `.git` that is a file may lead anywhere, so it counts only if the folder there names this one in turn.
    fn add_repository_of(&self, top: &Path, dot_git: Kind) {
        if dot_git == Kind::Folder {
            self.add_repository(top.join(".git"), top, true);
        } else if let Some(repository) = Repository::at(top).filter(Repository::points_back) {
            self.add_repository(repository.shared, top, false);
        }
    }

    fn visit(&self, key: &[u8]) -> Result<Visited, Failure> {
        let (path, old) = (path_of(&self.tree.root, key), self.tree.listings.get(key));
        match self.compare(key, &path, old) {
            // What cannot be listed is taken to be as it was. If it was never seen, it is not covered.
            Err(failure) if failure.code() == Code::PermissionDenied && !key.is_empty() => Ok(match old {
                Some(old) => unchanged(key, old),
                None => without_entries(key, FolderStamp { is_left_out: true, ..UNSETTLED }),
            }),
            // It went while the scan ran, or the root itself is gone.
            Err(failure) if matches!(failure.code(), Code::Conflict | Code::NotFound) => {
                Ok(without_entries(key, UNSETTLED))
            }
            Err(failure) if failure.code() != Code::TooLarge => Err(failure.at(path)),
            outcome => outcome,
        }
    }

    fn compare(&self, key: &[u8], path: &Path, old: Option<&Listing>) -> Result<Visited, Failure> {
        let (now, dir) = (sys::now(), self.project.resolver().open_unjudged_folder(path)?);
        let own = Stat::from(&dir.dir_metadata()?);
        let mut stamp = FolderStamp { folder: Stamp::of(&own, now), ..FolderStamp::default() };
        let oversized = FolderStamp { is_left_out: true, is_oversized: true, ..stamp };
        if self.oversized.iter().any(|known| known == key) {
            return Ok(without_entries(key, oversized));
        }
        if let Some(old) = old
            && self.tree.knows_git
            && old.stamp().folder.vouches_for(&own)
            && !self.may_have_become_tracked(path, old)
            && old.entries().all(|entry| stat(&dir, entry.name).is_ok_and(|now| self.is_settled(path, &entry, &now)))
        {
            return Ok(unchanged(key, old));
        }

        let mut names = Vec::new();
        for entry in dir.entries()?.take(MOST_ENTRIES + 1) {
            names.push(entry?.file_name().into_encoded_bytes());
        }
        let is_bare = Repository::is_bare(&names);
        let is_marked =
            (is_bare || (!key.is_empty() && can_be_rebuilt(path, &names))) && !self.holds_tracked_files(path);
        let stays_out = match old {
            Some(old) if self.keeps_coverage => old.stamp().is_left_out,
            _ => is_marked,
        };
        // The next snapshot between commands must think again.
        stamp.folder.is_unsettled |= stays_out != is_marked;
        if stays_out {
            if is_bare && is_marked {
                self.add_repository(path.to_owned(), path, old.is_none());
            }
            let is_oversized = !is_marked && old.is_some_and(|old| old.stamp().is_oversized);
            return Ok(without_entries(key, FolderStamp { is_left_out: true, is_oversized, ..stamp }));
        }
        if names.len() > MOST_ENTRIES {
            return if key.is_empty() { Err(too_large()) } else { Ok(without_entries(key, oversized)) };
        }
        names.sort_unstable();
        let mut folder =
            Folder { key: key.to_vec(), stamp, entries: Vec::with_capacity(names.len()), doubtful: Vec::new() };
        let mut known = old.into_iter().flat_map(Listing::entries).peekable();
        let name_count = names.len();
        for name in names {
            while known.next_if(|entry| entry.name < &name[..]).is_some() {}
            let found = match stat(&dir, &name) {
                Err(error) if sys::is_absent(&error) => continue,
                found => found?,
            };
            if name == b".git" {
                self.add_repository_of(path, found.kind);
            }
            if let Some(entry) = known.next_if(|entry| entry.name == name && self.is_settled(path, entry, &found)) {
                folder.entries.push(entry.to_owned());
            } else if !is_left_out(self.project.resolver().policy(), &path.join(path_from_bytes(&name)), found.kind) {
                folder.doubtful.push(folder.entries.len());
                folder.entries.push(Listed::new(name, &found, now));
            }
        }
        folder.stamp.is_complete = folder.entries.len() == name_count;
        Ok(Visited {
            subfolders: subfolders(key, folder.entries.iter().filter(|entry| entry.kind == Kind::Folder).cloned()),
            entries: name_count,
            found: Some(folder),
        })
    }
}

/// The folder to leave out: the one at the top that holds the most, or one within it that holds nearly all of that.
fn heaviest<'k>(folders: impl Iterator<Item = (&'k [u8], usize)>) -> Option<Vec<u8>> {
    let mut totals: FxHashMap<&[u8], usize> = FxHashMap::default();
    for (key, entries) in folders.filter(|(key, _)| !key.is_empty()) {
        for end in memchr::memchr_iter(b'/', key).chain([key.len()]) {
            *totals.entry(&key[..end]).or_default() += entries;
        }
    }
    let most = *totals.values().max()?;
    let nearly_all = totals.into_iter().filter(|(_, total)| *total >= most - most / 10);
    nearly_all.max_by_key(|(key, _)| (key.len(), *key)).map(|(key, _)| key.to_vec())
}

pub(super) fn too_large() -> Failure {
    Failure::new(
        Code::TooLarge,
        format!("it holds more than {MOST_ENTRIES} files and folders; name a smaller safe root"),
    )
}

const UNSETTLED: FolderStamp = FolderStamp {
    folder: Stamp { inode: 0, changed: 0, is_unsettled: true },
    is_left_out: false,
    is_complete: false,
    is_oversized: false,
};

fn without_entries(key: &[u8], stamp: FolderStamp) -> Visited {
    Visited::new(Some(Folder { key: key.to_vec(), stamp, entries: Vec::new(), doubtful: Vec::new() }))
}

fn unchanged(key: &[u8], old: &Listing) -> Visited {
    Visited { found: None, entries: old.entries().count(), subfolders: subfolders(key, old.entries()) }
}

fn subfolders<B: AsRef<[u8]>>(key: &[u8], entries: impl Iterator<Item = Listed<B>>) -> Vec<Vec<u8>> {
    entries.filter(|entry| entry.kind == Kind::Folder).map(|entry| child_key(key, entry.name.as_ref())).collect()
}
