//! Lists the protected paths that exist, for the kernel to cover.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use super::Resolver;
use super::locate::{Follow, locate};
use super::other_names::{Alias, Scan};
use crate::decision::Access;
use crate::policy::Hit;
use crate::sys::{self, Kind, Stat};

/// The search of the projects goes level by level, and ends after the folder in which it passes this many entries.
pub(crate) const MOST_SCANNED: usize = 30_000;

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
    /// The depth at which that search met its bound.
    pub(crate) cut_at_depth: Option<usize>,
}

impl Resolver {
    /// Anchored places everywhere, and names that match anywhere above and beneath `projects`.
    pub(crate) fn protected_paths(&self, projects: &[PathBuf]) -> ProtectedPaths {
        let mut found = ProtectedPaths::default();
        for access in [Access::Read, Access::Write] {
            let known_names: Vec<_> = projects.iter().map(|project| self.names_known_in(project, access)).collect();
            let mut scans: Vec<_> = known_names.iter().flat_map(|known| &known.scans).collect();
            scans.sort_by_key(|scan| std::sync::Arc::as_ptr(scan));
            scans.dedup_by_key(|scan| std::sync::Arc::as_ptr(scan));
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
        self.search_projects(projects, &mut found);
        // An inner root that a command swapped for a link would widen the roots of the next process.
        found.links.extend(
            self.ways_to_roots.iter().map(|(way, _)| way.clone()).filter(|way| sys::ambient_lstat(way).is_ok()),
        );
        found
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

    fn search_projects(&self, projects: &[PathBuf], found: &mut ProtectedPaths) {
        let matcher = &self.policy.matcher;
        let outermost = projects
            .iter()
            .filter(|project| !projects.iter().any(|other| other != *project && project.starts_with(other)));
        let mut pending: VecDeque<_> =
            outermost.map(|project| (project.clone(), matcher.walk(project, true), 0)).collect();
        let mut scanned = 0;
        while let Some((folder, cursor, depth)) = pending.pop_front() {
            if scanned > MOST_SCANNED {
                found.cut_at_depth = Some(depth);
                return;
            }
            let floating = matcher.floating(&cursor);
            let mut holds_known_name = false;
            for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
                scanned += 1;
                let (name, is_folder) = (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
                holds_known_name |= matcher.knows(&floating, &name);
                let inner = matcher.step(&cursor, &name, is_folder);
                let is_hidden = self.policy.denial(&inner, Access::Read).is_some();
                if is_hidden
                    || (self.policy.denial(&inner, Access::Write).is_some()
                        && self.policy.denial(&cursor, Access::Write).is_none())
                {
                    self.take(&Alias { real: entry.path(), spelling: entry.path() }, found);
                }
                let is_irrelevant = || {
                    (name == "objects" && folder.ends_with(".git"))
                        || (folder.parent().is_none() && ["proc", "sys", "dev"].iter().any(|own| name == *own))
                };
                if is_folder && !is_hidden && !is_irrelevant() {
                    pending.push_back((entry.path(), inner, depth + 1));
                }
            }
            // Finds the targets of links with protected names. The top level was scanned above.
            if holds_known_name && depth > 0 {
                for access in [Access::Read, Access::Write] {
                    self.take_from(&Scan::take(&self.policy, access, &folder, &floating), found);
                }
            }
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use super::{MOST_SCANNED, Path, ProtectedPaths, Resolver};
    use crate::Environment;

    fn create(top: &Path, files: &[&str]) {
        for file in files.iter().map(|name| top.join(name)) {
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, "")).unwrap();
        }
    }

    fn listed(top: &Path, projects: &[&str]) -> ProtectedPaths {
        let environment = Environment::new(top).with_var("HOME", top.join("home"));
        let projects: Vec<_> = projects.iter().map(|name| top.join(name)).collect();
        Resolver::new(environment, None, Vec::new(), &[]).unwrap().protected_paths(&projects)
    }

    #[test]
    fn protected_paths_are_listed_with_what_they_deny() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        create(&top, &["home/.netrc", "a/plain", "a/objects/.env", "a/.env/bin", "a/deep/dev", "b/sys/.env.test"]);
        create(&top, &["a/deep/.git/config", "a/deep/.git/objects/.env", "a/deep/.git/info/.env", "unlisted/.env"]);
        std::os::unix::fs::symlink("dev", top.join("a/deep/.envrc")).unwrap();
        let found = listed(&top, &["a", "a/deep/.git/info", "b"]);
        let rows = found.paths.iter().filter_map(|(path, entry)| {
            Some((path.strip_prefix(&top).ok()?.to_str()?, entry.unreadable.is_some(), entry.unwritable.is_some()))
        });
        let expected = [
            ("a/deep/.envrc", true, false),
            ("a/deep/.git/config", false, true),
            ("a/deep/.git/info/.env", true, true),
            ("a/deep/dev", true, false),
            ("a/objects/.env", true, true),
            ("b/sys/.env.test", true, false),
            ("home/.netrc", true, true),
        ];
        assert_eq!(rows.collect::<Vec<_>>(), expected);
        assert!(found.links.contains(&top.join("a/deep/.envrc")) && found.cut_at_depth.is_none());
        assert!(found.paths[&Path::new("/etc").canonicalize().unwrap()].unwritable.is_some());
    }

    #[test]
    fn a_link_is_followed_in_a_folder_that_only_the_search_sees() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        create(&top, &["a/b/plain", "elsewhere/dev"]);
        std::os::unix::fs::symlink("../../elsewhere/dev", top.join("a/b/.env")).unwrap();
        assert!(listed(&top, &["a"]).paths.contains_key(&top.join("elsewhere/dev")));
    }

    #[test]
    fn the_search_says_at_which_depth_it_met_its_bound() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        create(&top, &["a/many/below/.env", "file"]);
        // With `many` and `below`, these make the bound exactly.
        let add = |index: usize| fs::hard_link(top.join("file"), top.join(format!("a/many/{index}"))).unwrap();
        for index in 2..MOST_SCANNED {
            add(index);
        }
        let outcome =
            |found: ProtectedPaths| (found.cut_at_depth, found.paths.contains_key(&top.join("a/many/below/.env")));
        assert_eq!(outcome(listed(&top, &["a", "a/many"])), (None, true));
        add(0);
        assert_eq!(outcome(listed(&top, &["a"])), (Some(2), false));
    }
}
