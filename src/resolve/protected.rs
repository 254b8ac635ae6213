//! The protected paths that exist and that rules lead to directly. The search of a project adds the rest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Resolver;
use super::locate::{Follow, locate};
use super::other_names::{Alias, Scan};
use crate::decision::Access;
use crate::policy::{Cursor, Hit};
use crate::sys::{self, Kind, Stat};

#[derive(Debug, Clone)]
pub(crate) struct Protected {
    pub(crate) stat: Stat,
    pub(crate) unreadable: Option<Hit>,
    pub(crate) unwritable: Option<Hit>,
}

#[derive(Debug, Default)]
pub(crate) struct ProtectedPaths {
    pub(crate) paths: BTreeMap<PathBuf, Protected>,
    /// Links that protected names pass through.
    pub(crate) links: Vec<PathBuf>,
    /// The depth at which the search of the project met its bound.
    pub(crate) cut_at_depth: Option<usize>,
}

impl Resolver {
    /// Anchored places everywhere, and names that match anywhere in `folders` and above them.
    pub(crate) fn protected_places(&self, folders: &[PathBuf]) -> ProtectedPaths {
        let mut found = ProtectedPaths::default();
        for access in [Access::Read, Access::Write] {
            let known_names: Vec<_> = folders.iter().map(|folder| self.names_known_in(folder, access)).collect();
            let mut scans: Vec<_> = known_names.iter().flat_map(|known| &known.scans).collect();
            scans.sort_by_key(|scan| Arc::as_ptr(scan));
            scans.dedup_by_key(|scan| Arc::as_ptr(scan));
            for scan in scans {
                self.take_from(scan, &mut found);
            }
        }
        // Scans pass over system folders that are only write-protected.
        let write_only =
            self.policy.rules.iter().filter(|rule| rule.deny == [Access::Write]).flat_map(|rule| &rule.paths);
        for spelling in write_only.map(Path::new).filter(|path| path.is_absolute()) {
            if let Ok(real) = dunce::canonicalize(spelling) {
                self.take(&Alias { real, spelling: spelling.to_owned() }, &mut found);
            }
        }
        // An inner root that a command swapped for a link would widen the roots of the next process.
        let ways = self.ways_to_roots.iter().map(|(way, _)| way.clone());
        found.links.extend(ways.filter(|way| sys::ambient_lstat(way).is_ok()));
        found
    }

    /// Adds a path, if it exists and its own name is protected.
    pub(crate) fn add_if_protected(&self, path: PathBuf, found: &mut ProtectedPaths) {
        self.take(&Alias { real: path.clone(), spelling: path }, found);
    }

    /// Adds where the links with protected names in one folder lead.
    pub(crate) fn add_link_targets(&self, folder: &Path, cursor: &Cursor, found: &mut ProtectedPaths) {
        for access in [Access::Read, Access::Write] {
            self.take_from(&Scan::take(&self.policy, access, folder, &self.policy.matcher.floating(cursor)), found);
        }
    }

    fn take_from(&self, scan: &Scan, found: &mut ProtectedPaths) {
        for entry in &scan.found {
            self.take(entry, found);
        }
        for alias in &scan.links {
            let hops = locate(&alias.spelling, Follow::All, false).map(|located| located.hops).unwrap_or_default();
            found.links.extend(hops.into_iter().map(|hop| hop.link));
        }
    }

    fn take(&self, entry: &Alias, found: &mut ProtectedPaths) {
        let Ok(stat) = sys::ambient_lstat(&entry.real) else { return };
        let cursor = self.policy.matcher.walk(&entry.spelling, stat.kind == Kind::Folder);
        let [unreadable, unwritable] = [Access::Read, Access::Write].map(|access| self.policy.denial(&cursor, access));
        if unreadable.or(unwritable).is_some() {
            let known = found.paths.entry(entry.real.clone()).or_insert(Protected { stat, unreadable, unwritable });
            known.unreadable = known.unreadable.or(unreadable);
            known.unwritable = known.unwritable.or(unwritable);
        }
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
