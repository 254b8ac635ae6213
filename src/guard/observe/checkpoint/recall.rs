//! Answers what a folder holds from the last checkpoint, where the folder has not changed since.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::guard::Guard;
use crate::journal::Listing;
use crate::resolve::Lister;
use crate::sys::{self, Kind, path_from_bytes};

/// The listings of each root.
pub(crate) struct Recall(Vec<(PathBuf, FxHashMap<Vec<u8>, Listing>)>);

impl Guard {
    /// Without a usable journal it recalls nothing, and every folder is read.
    pub(crate) fn recall(&self) -> Recall {
        let listings = |root: PathBuf| Some((self.journal().ok()?.listings(&root).ok()?, root));
        Recall(
            self.checkpoint_roots().into_iter().filter_map(listings).map(|(listings, root)| (root, listings)).collect(),
        )
    }
}

impl Recall {
    fn current(&self, folder: &Path) -> Option<&Listing> {
        let listing = self.0.iter().find_map(|(root, listings)| {
            listings.get(folder.strip_prefix(root).ok()?.as_os_str().as_encoded_bytes())
        })?;
        let stamp = listing.stamp();
        (stamp.is_complete && stamp.is_still(&sys::ambient_lstat(folder).ok()?)).then_some(listing)
    }
}

impl Lister for Recall {
    fn list(&self, folder: &Path, each: &mut dyn FnMut(&OsStr, bool)) {
        match self.current(folder) {
            Some(listing) => {
                listing
                    .entries()
                    .for_each(|entry| each(path_from_bytes(entry.name).as_os_str(), entry.kind == Kind::Folder));
            }
            None => crate::resolve::Disk.list(folder, each),
        }
    }
}
