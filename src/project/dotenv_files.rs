//! Finds the hidden dotenv files whose values are to be masked, and their examples.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::left_out::{is_kernels, is_left_out_folder, is_marker};
use super::survey::{self, Visited};
use super::{Listing, Project, Repository, secret_files};
use crate::policy::{Cursor, is_example};
use crate::sys::{Kind, path_from_bytes};

/// The first search goes as far as a snapshot does. It is repeated for each batch of output, and then ends here.
const MOST_ENTRIES_AGAIN: usize = 30_000;
/// Where Hermes keeps its keys, in each of its homes.
const HERMES_FILE: &str = ".env";
/// What is read of each project beside this one.
pub(super) const NEIGHBOURS_FILES: [&str; 2] = [".env", ".env.local"];

/// What one listing holds that is of interest.
#[derive(Debug, Clone)]
struct Found {
    listing: Listing,
    entries: usize,
    folders: Vec<OsString>,
    files: Vec<OsString>,
    examples: Vec<OsString>,
    others: Vec<OsString>,
}

/// One search. The next goes through only the listings that have changed since.
#[derive(Debug, Default)]
pub(super) struct DotenvFiles {
    /// Nearest first.
    pub(super) files: Vec<PathBuf>,
    pub(super) examples: Vec<PathBuf>,
    /// Readable files that hold secrets.
    pub(super) others: Vec<PathBuf>,
    folders: FxHashMap<OsString, Found>,
}

impl Project {
    /// Beneath the working directory, the project and the roots, and in Hermes' homes. With no repository,
    /// also in the folders above, since an agent's working directory follows its `cd`.
    pub(super) fn dotenv_files(&self, earlier: &DotenvFiles) -> DotenvFiles {
        let matcher = &self.policy().matcher;
        let examples = self.policy().dotenv_examples();
        let mut tops = vec![self.cwd().to_owned()];
        let roots = self.resolver.roots().iter().flat_map(|roots| &roots.exact).map(PathBuf::as_path);
        for folder in roots.chain([self.top()]).filter(|folder| folder.parent().is_some()) {
            if !tops.iter().any(|top| top == folder) {
                tops.push(folder.to_owned());
            }
        }
        let above = self.folders_above(&tops);
        let starts = tops.iter().chain(&above).map(|folder| (folder.clone(), matcher.walk(folder, true))).collect();
        let most = if earlier.folders.is_empty() { survey::MOST_ENTRIES } else { MOST_ENTRIES_AGAIN };
        let walked = survey::walk(starts, most, |(folder, cursor): &(PathBuf, Cursor)| {
            let listing = self.survey.listing(folder);
            let found = match earlier.folders.get(folder.as_os_str()) {
                Some(known) if known.listing.is_same(&listing) => known.clone(),
                _ => self.find_dotenv_files(listing, folder, cursor, &examples, tops.contains(folder)),
            };
            let mut subfolders = Vec::new();
            if !above.contains(folder) {
                subfolders
                    .extend(found.folders.iter().map(|name| (folder.join(name), matcher.step(cursor, name, true))));
                subfolders.retain(|(inner, _)| !tops.iter().any(|top| top.as_os_str() == inner.as_os_str()));
            }
            Visited { entries: found.entries, subfolders, found: (folder.clone(), found) }
        });
        let mut search = DotenvFiles::default();
        for (folder, found) in walked.found {
            search.files.extend(found.files.iter().map(|name| folder.join(name)));
            search.examples.extend(found.examples.iter().map(|name| folder.join(name)));
            search.others.extend(found.others.iter().map(|name| folder.join(name)));
            search.folders.insert(folder.into_os_string(), found);
        }
        search.files.extend(self.hermes_files());
        search.others.extend(secret_files::in_the_home(self.environment()));
        for folder in self.neighbours(&tops) {
            let files = NEIGHBOURS_FILES.map(|name| folder.join(name));
            search.others.extend(files.into_iter().filter(|file| file.is_file()));
        }
        if walked.cut_at_depth.is_some() {
            let lists = [
                (&mut search.files, &earlier.files),
                (&mut search.examples, &earlier.examples),
                (&mut search.others, &earlier.others),
            ];
            for (now, then) in lists {
                let beyond = Vec::from_iter(then.iter().filter(|path| !now.contains(path)).cloned());
                now.extend(beyond);
            }
        }
        search
    }

    fn folders_above(&self, tops: &[PathBuf]) -> Vec<PathBuf> {
        if Repository::top_around(self.cwd()) == Some(self.top()) {
            return Vec::new();
        }
        let home = self.environment().home();
        let below_home = self.cwd().ancestors().take_while(|folder| Some(*folder) != home.as_deref());
        let above = below_home.skip(1).filter(|folder| folder.parent().is_some() && !folder.ends_with("tmp"));
        above.map(Path::to_path_buf).filter(|folder| !tops.contains(folder)).collect()
    }

    fn find_dotenv_files(
        &self,
        listing: Listing,
        folder: &Path,
        cursor: &Cursor,
        examples: &[&str],
        is_top: bool,
    ) -> Found {
        let policy = self.policy();
        let floating = policy.matcher.floating(cursor);
        let mut found = Found {
            listing: listing.clone(),
            entries: 0,
            folders: Vec::new(),
            files: Vec::new(),
            examples: Vec::new(),
            others: Vec::new(),
        };
        let mut is_generated = false;
        for entry in listing.entries() {
            let name = path_from_bytes(entry.name);
            let name = name.as_os_str();
            found.entries += 1;
            is_generated |= !is_top && is_marker(entry.name);
            if entry.kind == Kind::Folder {
                if !is_kernels(folder, name) && !is_left_out_folder(entry.name) {
                    found.folders.push(name.to_owned());
                }
                continue;
            }
            if secret_files::is_secret_file(entry.name) {
                found.others.push(name.to_owned());
            }
            if policy.matcher.knows(&floating, name) {
                if policy.is_unreadable_dotenv(&policy.matcher.step(cursor, name, false)) {
                    found.files.push(name.to_owned());
                } else if examples.iter().any(|pattern| is_example(pattern, name)) {
                    found.examples.push(name.to_owned());
                }
            }
        }
        if is_generated {
            found.folders.clear();
        }
        found.folders.sort_unstable();
        found.files.sort_unstable();
        found
    }

    /// The projects beside this one, whose dotenv files a `grep -r ..` or a script can print.
    fn neighbours(&self, tops: &[PathBuf]) -> Vec<PathBuf> {
        const MOST_NEIGHBOURS: usize = 200;
        let Some(parent) = self.top().parent().filter(|it| it.parent().is_some() && !it.ends_with("tmp")) else {
            return Vec::new();
        };
        let listing = self.survey.listing(parent);
        let folders = listing.entries().filter(|entry| entry.kind == Kind::Folder && !entry.name.starts_with(b"."));
        let folders = folders.map(|entry| parent.join(path_from_bytes(entry.name))).filter(|it| !tops.contains(it));
        folders.take(MOST_NEIGHBOURS).collect()
    }

    fn hermes_files(&self) -> Vec<PathBuf> {
        let mut homes = self.environment().hermes_homes();
        homes.extend(self.environment().home().map(|home| home.join(".hermes")).filter(|usual| !homes.contains(usual)));
        for profiles in homes.clone().iter().map(|home| home.join("profiles")) {
            homes.extend(
                self.survey.listing(&profiles).entries().map(|entry| profiles.join(path_from_bytes(entry.name))),
            );
        }
        homes.iter().map(|home| home.join(HERMES_FILE)).collect()
    }
}
