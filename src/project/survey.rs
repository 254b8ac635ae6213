//! The one walk of a tree, and the one memory of what its folders hold. Snapshots, the search for protected names
//! and the search for dotenv files are its three readers, so a folder that has not changed is listed once.
//!
//! It reads names alone, by path. The walk that opens what it finds is the resolver's, which judges each entry.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::listing::{FolderStamp, Listed, Listing};
use crate::sys::{self, Stamp};

/// The most entries that a walk covers in one tree.
pub(crate) const MOST_ENTRIES: usize = 200_000;
const MOST_THREADS: usize = 4;
/// A thread costs as much to start as a few folders do to look at.
const FOLDERS_FOR_A_THREAD: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Survey {
    listings: Mutex<FxHashMap<OsString, Listing>>,
}

impl Survey {
    /// What a folder holds now. Only names and kinds are certain. A folder that cannot be read holds nothing.
    pub(crate) fn listing(&self, folder: &Path) -> Listing {
        let now = sys::now();
        let Ok(stat) = sys::ambient_lstat(folder) else { return Listing::default() };
        if let Some(known) = self.known().get(folder.as_os_str())
            && known.stamp().folder.vouches_for(&stat)
        {
            return known.clone();
        }
        let mut entries = Vec::new();
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            if let Ok(kind) = entry.file_type() {
                entries.push(Listed::named(entry.file_name().into_encoded_bytes(), kind.into()));
            }
        }
        let stamp =
            FolderStamp { folder: Stamp::of(&stat, now), is_left_out: false, is_complete: true, is_oversized: false };
        let listing = Listing::new(stamp, &entries);
        self.known().insert(folder.into(), listing.clone());
        listing
    }

    /// Takes over a snapshot's listings. Each is used only while its stamp holds.
    pub(crate) fn remember(&self, listings: impl Iterator<Item = (PathBuf, Listing)>) {
        let complete = listings.filter(|(_, listing)| listing.stamp().is_complete);
        self.known().extend(complete.map(|(folder, listing)| (folder.into_os_string(), listing)));
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.known().is_empty()
    }

    fn known(&self) -> MutexGuard<'_, FxHashMap<OsString, Listing>> {
        self.listings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a reader makes of one folder. `F` is how it names a folder, and `T` what it finds.
pub(crate) struct Visited<F, T> {
    pub(crate) found: T,
    /// These count towards the walk's bound.
    pub(crate) entries: usize,
    pub(crate) subfolders: Vec<F>,
}

impl<F, T> Visited<F, T> {
    pub(crate) fn new(found: T) -> Self {
        Self { found, entries: 0, subfolders: Vec::new() }
    }
}

pub(crate) struct Walked<T> {
    /// Nearest first.
    pub(crate) found: Vec<T>,
    /// The depth at which the bound ended the walk.
    pub(crate) cut_at_depth: Option<usize>,
}

/// Goes level by level, and visits no more folders once it has passed `bound` entries. The tops are all visited.
pub(crate) fn walk<F: Send + Sync, T: Send>(
    tops: Vec<F>,
    bound: usize,
    visit: impl Fn(&F) -> Visited<F, T> + Sync,
) -> Walked<T> {
    let mut walked = Walked { found: Vec::new(), cut_at_depth: None };
    let count = AtomicUsize::new(0);
    let mut level = tops;
    let mut depth = 0;
    while !level.is_empty() && walked.cut_at_depth.is_none() {
        let visits = in_parallel(&level, |folder| {
            if depth > 0 && count.load(Ordering::Relaxed) > bound {
                return None;
            }
            let visited = visit(folder);
            count.fetch_add(visited.entries, Ordering::Relaxed);
            Some(visited)
        });
        level.clear();
        for visited in visits {
            let Some(visited) = visited else {
                walked.cut_at_depth = Some(depth);
                continue;
            };
            walked.found.push(visited.found);
            level.extend(visited.subfolders);
        }
        depth += 1;
    }
    walked
}

/// Maps items in their order, on a few threads if there are enough of them.
pub(crate) fn in_parallel<I: Sync, T: Send>(items: &[I], map: impl Fn(&I) -> T + Sync) -> Vec<T> {
    if items.len() < FOLDERS_FOR_A_THREAD {
        return items.iter().map(map).collect();
    }
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return done };
            done.push((index, map(item)));
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let mut done = std::thread::scope(|scope| {
        // If no thread can be had, this one does all the work.
        let helpers: Vec<_> =
            (1..threads).flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, work)).collect();
        let mut done = work();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, value)| value).collect()
}
