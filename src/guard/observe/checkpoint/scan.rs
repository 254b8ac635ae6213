//! Compares a tree on the disk with its listings, by metadata alone.
//!
//! An entry counts as unchanged only while its inode, size and both times are. No program can set the
//! second time, so a change that keeps the size and the first is still seen.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use cap_std::fs::Dir;
use rustc_hash::FxHashSet;

use crate::error::{Code, Failure};
use crate::guard::repository;
use crate::journal::{FolderStamp, Listed, Listing, Tree};
use crate::resolve::{Resolver, is_left_out, is_marker};
use crate::sys::{self, Kind, Stat, path_from_bytes};

/// The most entries that a checkpoint covers in one tree.
const MOST_ENTRIES: usize = 200_000;
const MOST_THREADS: usize = 4;
/// A thread costs as much to start as a few folders do to look at.
const FOLDERS_FOR_A_THREAD: usize = 8;

pub(super) type Entry = Listed<Vec<u8>>;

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
}

/// What one folder's visit found.
#[derive(Default)]
struct Visited {
    changed: Option<Folder>,
    subfolders: Vec<Vec<u8>>,
}

pub(super) struct Scanner<'a> {
    pub(super) resolver: &'a Resolver,
    pub(super) tree: &'a Tree,
    /// A command is running, and it must not change what is covered by adding or removing a marker.
    pub(super) keeps_coverage: bool,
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

impl Scanner<'_> {
    pub(super) fn scan(&self) -> Result<Scan, Failure> {
        let (mut scan, mut reached, count) = (Scan::default(), FxHashSet::default(), AtomicUsize::new(0));
        let mut level = vec![Vec::new()];
        while !level.is_empty() {
            let found = self.visit_level(&level, &count)?;
            reached.extend(level.drain(..));
            for visited in found {
                scan.changed.extend(visited.changed);
                level.extend(visited.subfolders);
            }
        }
        scan.gone = self.tree.listings.keys().filter(|key| !reached.contains(*key)).cloned().collect();
        Ok(scan)
    }

    fn visit_level(&self, keys: &[Vec<u8>], count: &AtomicUsize) -> Result<Vec<Visited>, Failure> {
        let next = AtomicUsize::new(0);
        let work = || -> Result<Vec<Visited>, Failure> {
            let mut found = Vec::new();
            while let Some(key) = keys.get(next.fetch_add(1, Ordering::Relaxed)) {
                found.push(self.visit(key, count)?);
            }
            Ok(found)
        };
        if keys.len() < FOLDERS_FOR_A_THREAD {
            return work();
        }
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        std::thread::scope(|scope| {
            // If no thread can be had, this one does all the work.
            let helpers: Vec<_> =
                (1..threads).flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, work)).collect();
            let mut found = work()?;
            for helper in helpers {
                found.extend(helper.join().map_err(|_| Failure::new(Code::Io, "an internal error"))??);
            }
            Ok(found)
        })
    }

    fn visit(&self, key: &[u8], count: &AtomicUsize) -> Result<Visited, Failure> {
        let (path, old) = (path_of(&self.tree.root, key), self.tree.listings.get(key));
        match self.compare(key, &path, old, count) {
            // What cannot be listed is taken to be as it was. If it was never seen, it is not covered.
            Err(failure) if failure.code() == Code::PermissionDenied && !key.is_empty() => Ok(match old {
                Some(old) => Visited { changed: None, subfolders: subfolders(key, old.entries()) },
                None => left_out(key, FolderStamp { is_unsettled: true, ..FolderStamp::default() }),
            }),
            // It went while the scan ran, or the root itself is gone.
            Err(failure) if matches!(failure.code(), Code::Conflict | Code::NotFound) => {
                let stamp = FolderStamp { is_unsettled: true, ..FolderStamp::default() };
                Ok(Visited {
                    changed: Some(Folder { key: key.to_vec(), stamp, entries: Vec::new(), doubtful: Vec::new() }),
                    ..Visited::default()
                })
            }
            Err(failure) if failure.code() != Code::TooLarge => Err(failure.at(path)),
            outcome => outcome,
        }
    }

    fn compare(&self, key: &[u8], path: &Path, old: Option<&Listing>, count: &AtomicUsize) -> Result<Visited, Failure> {
        let (now, dir) = (sys::now(), self.resolver.open_for_checkpoint(path)?);
        let own = Stat::from(&dir.dir_metadata()?);
        let is_unsettled = sys::is_recent(own.changed, now) || own.changed > now;
        let stamp =
            FolderStamp { inode: own.identity.1, changed: own.changed as i64, is_unsettled, ..FolderStamp::default() };
        let same_names = old.filter(|old| !is_unsettled && old.stamp().is_still(&own));
        if let Some(old) = same_names
            && old.entries().all(|entry| stat(&dir, entry.name).is_ok_and(|now| entry.is_still(&now)))
        {
            admit(count, old.entries().count())?;
            return Ok(Visited { changed: None, subfolders: subfolders(key, old.entries()) });
        }

        let mut names = Vec::new();
        for entry in dir.entries()?.take(MOST_ENTRIES + 1) {
            names.push(entry?.file_name().into_encoded_bytes());
        }
        let is_marked =
            !key.is_empty() && names.iter().any(|name| is_marker(name)) && !repository::tracks_files_in(path);
        let stays_out = old.filter(|_| self.keeps_coverage).map_or(is_marked, |old| old.stamp().is_left_out);
        // The next look between commands must think again.
        let stamp = FolderStamp { is_unsettled: is_unsettled || stays_out != is_marked, ..stamp };
        if stays_out {
            return Ok(left_out(key, stamp));
        }
        admit(count, names.len())?;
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
            if let Some(entry) = known.next_if(|entry| entry.name == name && entry.is_still(&found)) {
                folder.entries.push(entry.to_owned());
            } else if !is_left_out(self.resolver.policy(), &path.join(path_from_bytes(&name)), found.kind) {
                folder.doubtful.push(folder.entries.len());
                folder.entries.push(Listed::new(name, &found, now));
            }
        }
        folder.stamp.is_complete = folder.entries.len() == name_count;
        Ok(Visited {
            subfolders: subfolders(key, folder.entries.iter().filter(|entry| entry.kind == Kind::Folder).cloned()),
            changed: Some(folder),
        })
    }
}

fn admit(count: &AtomicUsize, entries: usize) -> Result<(), Failure> {
    if count.fetch_add(entries, Ordering::Relaxed) + entries > MOST_ENTRIES {
        return Err(too_large());
    }
    Ok(())
}

pub(super) fn too_large() -> Failure {
    Failure::new(
        Code::TooLarge,
        format!("it holds more than {MOST_ENTRIES} files and folders; name a smaller safe root"),
    )
}

fn left_out(key: &[u8], stamp: FolderStamp) -> Visited {
    let stamp = FolderStamp { is_left_out: true, ..stamp };
    Visited {
        changed: Some(Folder { key: key.to_vec(), stamp, entries: Vec::new(), doubtful: Vec::new() }),
        ..Visited::default()
    }
}

fn subfolders<B: AsRef<[u8]>>(key: &[u8], entries: impl Iterator<Item = Listed<B>>) -> Vec<Vec<u8>> {
    entries.filter(|entry| entry.kind == Kind::Folder).map(|entry| child_key(key, entry.name.as_ref())).collect()
}
