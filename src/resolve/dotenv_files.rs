//! Finds the unreadable dotenv files whose values are to be masked, and their examples.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::left_out::{is_left_out_folder, is_marker};
use super::{Lister, Resolver};
use crate::policy::{Cursor, is_example};
use crate::sys::Stamp;

/// The search goes level by level, and ends after the folder in which it passes this many entries.
const MOST_ENTRIES: usize = 30_000;
/// Where Hermes keeps its keys, in each of its homes.
const HERMES_FILE: &str = ".env";

/// What one folder held.
#[derive(Debug)]
struct Listing {
    stamp: Stamp,
    entries: usize,
    folders: Vec<OsString>,
    files: Vec<OsString>,
    examples: Vec<OsString>,
}

/// One search. The next lists only the folders that have changed since.
#[derive(Debug, Default)]
pub(crate) struct DotenvFiles {
    /// Nearest first.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) examples: Vec<PathBuf>,
    listings: FxHashMap<PathBuf, Listing>,
}

impl Resolver {
    /// Beneath the working directory, its repository and the roots, and in Hermes' homes. With no repository,
    /// also in the folders above, since an agent's working directory follows its `cd`.
    pub(crate) fn dotenv_files(&self, mut earlier: DotenvFiles, lister: &dyn Lister) -> DotenvFiles {
        let (matcher, cwd) = (&self.policy.matcher, &self.environment.cwd);
        let examples = self.policy.dotenv_examples();
        let home = self.environment.home();
        let is_below_home = |folder: &&Path| Some(*folder) != home.as_deref() && folder.parent().is_some();
        let top = cwd.ancestors().take_while(is_below_home).find(|folder| folder.join(".git").exists());
        let beneath = [cwd]
            .into_iter()
            .chain(self.root_folders.iter().filter(|root| root.parent().is_some()))
            .map(|folder| (folder.as_path(), true));
        let above = cwd.ancestors().take_while(is_below_home).skip(1);
        let above = above.filter(|folder| top.map_or(!folder.ends_with("tmp"), |top| folder.starts_with(top)));
        let starts = beneath.chain(above.map(|folder| (folder, top.is_some())));
        let mut pending: VecDeque<_> =
            starts.map(|(folder, enters)| (folder.to_owned(), matcher.walk(folder, true), enters)).collect();
        let mut found = DotenvFiles::default();
        let mut entries = 0;
        let starts: FxHashSet<PathBuf> = pending.iter().map(|(folder, ..)| folder.clone()).collect();
        while let Some((folder, cursor, enters)) = pending.pop_front() {
            let is_start = starts.contains(&folder);
            if entries > MOST_ENTRIES && !is_start {
                break;
            }
            if found.listings.contains_key(&folder) {
                continue;
            }
            let known = earlier.listings.remove(&folder).filter(|listing| listing.stamp.is_current());
            let listing = known.unwrap_or_else(|| self.list_for_dotenv(lister, &folder, &cursor, &examples, is_start));
            entries += listing.entries;
            found.files.extend(listing.files.iter().map(|name| folder.join(name)));
            found.examples.extend(listing.examples.iter().map(|name| folder.join(name)));
            for name in listing.folders.iter().filter(|_| enters) {
                pending.push_back((folder.join(name), matcher.step(&cursor, name, true), true));
            }
            found.listings.insert(folder, listing);
        }
        found.files.extend(self.hermes_files());
        found
    }

    fn list_for_dotenv(
        &self,
        lister: &dyn Lister,
        folder: &Path,
        cursor: &Cursor,
        examples: &[&str],
        is_start: bool,
    ) -> Listing {
        let stamp = Stamp::of(folder);
        let mut listing = Listing { stamp, entries: 0, folders: Vec::new(), files: Vec::new(), examples: Vec::new() };
        let floating = self.policy.matcher.floating(cursor);
        let mut is_generated = false;
        lister.list(folder, &mut |name, is_folder| {
            listing.entries += 1;
            is_generated |= !is_start && is_marker(name.as_encoded_bytes());
            if is_folder {
                let is_kernels = folder.parent().is_none() && ["proc", "sys", "dev"].iter().any(|own| name == *own);
                if !is_kernels && !is_left_out_folder(name.as_encoded_bytes()) {
                    listing.folders.push(name.to_owned());
                }
            } else if self.policy.matcher.knows(&floating, name) {
                if self.policy.is_unreadable_dotenv(&self.policy.matcher.step(cursor, name, false)) {
                    listing.files.push(name.to_owned());
                } else if examples.iter().any(|pattern| is_example(pattern, name)) {
                    listing.examples.push(name.to_owned());
                }
            }
        });
        if is_generated {
            listing.folders.clear();
        }
        listing.folders.sort_unstable();
        listing.files.sort_unstable();
        listing
    }

    fn hermes_files(&self) -> Vec<PathBuf> {
        let mut homes = self.environment.hermes_homes();
        homes.extend(self.environment.home().map(|home| home.join(".hermes")).filter(|usual| !homes.contains(usual)));
        let profiles = homes.iter().flat_map(|home| std::fs::read_dir(home.join("profiles"))).flatten().flatten();
        let profiles: Vec<_> = profiles.map(|profile| profile.path()).collect();
        homes.iter().chain(&profiles).map(|home| home.join(HERMES_FILE)).collect()
    }

    /// A resolver that admits a dotenv file for reading, unless another rule hides it under any of its names.
    pub(crate) fn opening_dotenv_files(&self) -> Self {
        Self {
            environment: self.environment.clone(),
            policy: self.policy.opening_dotenv_files(),
            roots: self.roots.clone(),
            root_folders: self.root_folders.clone(),
            ways_to_roots: self.ways_to_roots.clone(),
            projects: self.projects.clone(),
            other_names: Default::default(),
            spellings: self.spellings.clone(),
            use_openat2: self.use_openat2,
        }
    }
}
