//! Lists the protected paths that exist, for the kernel to cover.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::left_out::{is_marker, is_rebuilt};
use super::locate::{Follow, locate};
use super::other_names::{Alias, Scan};
use super::{Lister, Resolver};
use crate::decision::Access;
use crate::policy::Hit;
use crate::sys::{self, Kind, Stat};

/// The search of the projects goes level by level, and ends after the folder in which it passes this many entries.
pub(crate) const MOST_SCANNED: usize = 200_000;
/// A cache or virtualenv is searched no further than this. Any command can make a folder look like one, so it is not passed over.
const MOST_SCANNED_IF_MARKED: usize = 1000;
/// The large parts of a `.git` folder, none of which holds a protected name.
const GITS_STORES: [&str; 5] = ["objects", "refs", "logs", "lfs", "rr-cache"];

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
    pub(crate) fn protected_paths(&self, projects: &[PathBuf], lister: &dyn Lister) -> ProtectedPaths {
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
        let is_inner =
            |project: &&PathBuf| projects.iter().any(|other| other != *project && project.starts_with(other));
        let mut marked = Vec::new();
        let outermost = Vec::from_iter(projects.iter().filter(|project| !is_inner(project)).cloned());
        found.cut_at_depth = self.search(&outermost, MOST_SCANNED, lister, Some(&mut marked), &mut found);
        for folder in marked {
            self.search(&[folder], MOST_SCANNED_IF_MARKED, lister, None, &mut found);
        }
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

    /// Returns the depth at which it met the bound. Folders with a marker are put in `marked`, and not entered.
    fn search(
        &self,
        tops: &[PathBuf],
        bound: usize,
        lister: &dyn Lister,
        mut marked: Option<&mut Vec<PathBuf>>,
        found: &mut ProtectedPaths,
    ) -> Option<usize> {
        let matcher = &self.policy.matcher;
        let mut pending: VecDeque<_> = tops.iter().map(|top| (top.clone(), matcher.walk(top, true), 0)).collect();
        let mut scanned = 0;
        while let Some((folder, cursor, depth)) = pending.pop_front() {
            if scanned > bound {
                return Some(depth);
            }
            let (mut holds_known_name, mut has_marker, mut subfolders) = (false, false, Vec::new());
            let is_writable = self.policy.denial(&cursor, Access::Write).is_none();
            lister.list(&folder, &mut |name, is_folder| {
                scanned += 1;
                has_marker |= is_marker(name.as_encoded_bytes());
                let is_known = matcher.knows(&cursor, name);
                if !is_folder && !is_known {
                    return;
                }
                holds_known_name |= is_known;
                let (path, inner) = (folder.join(name), matcher.step(&cursor, name, is_folder));
                let is_hidden = self.policy.denial(&inner, Access::Read).is_some();
                if is_hidden || (is_writable && self.policy.denial(&inner, Access::Write).is_some()) {
                    self.take(&Alias { real: path.clone(), spelling: path.clone() }, found);
                }
                if is_folder && !is_hidden && !is_passed_over(&folder, name) {
                    subfolders.push((path, inner, depth + 1));
                }
            });
            // Finds the targets of links with protected names. A project's top level was scanned before.
            if holds_known_name && (depth > 0 || marked.is_none()) {
                for access in [Access::Read, Access::Write] {
                    self.take_from(&Scan::take(&self.policy, access, &folder, &matcher.floating(&cursor)), found);
                }
            }
            match &mut marked {
                Some(marked) if has_marker && depth > 0 => marked.push(folder),
                _ => pending.extend(subfolders),
            }
        }
        None
    }
}

/// A mount in `node_modules` or its kin would keep the tool from replacing it.
fn is_passed_over(folder: &Path, name: &OsStr) -> bool {
    is_rebuilt(name.as_encoded_bytes())
        || (folder.ends_with(".git") && GITS_STORES.iter().any(|store| name == *store))
        || (folder.parent().is_none() && ["proc", "sys", "dev"].iter().any(|own| name == *own))
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use super::{Path, ProtectedPaths, Resolver};
    use crate::Environment;

    fn create(top: &Path, files: &[&str]) {
        for file in files.iter().map(|name| top.join(name)) {
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, "")).unwrap();
        }
    }

    fn listed(top: &Path, projects: &[&str]) -> ProtectedPaths {
        let environment = Environment::new(top).with_var("HOME", top.join("home"));
        let projects: Vec<_> = projects.iter().map(|name| top.join(name)).collect();
        Resolver::new(environment, None, Vec::new(), &[]).unwrap().protected_paths(&projects, &crate::resolve::Disk)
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
        create(&top, &["a/one", "a/b/two", "a/b/c/.env"]);
        let resolver = Resolver::new(Environment::new(&top), None, Vec::new(), &[]).unwrap();
        let outcome = |bound| {
            let mut found = ProtectedPaths::default();
            let depth = resolver.search(&[top.join("a")], bound, &crate::resolve::Disk, None, &mut found);
            (depth, found.paths.contains_key(&top.join("a/b/c/.env")))
        };
        assert_eq!([outcome(4), outcome(3)], [(None, true), (Some(2), false)]);
    }

    #[test]
    fn a_marker_hides_no_secret_from_the_search_and_node_modules_is_passed_over() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        create(&top, &["a/apps/CACHEDIR.TAG", "a/apps/api/.env", "a/node_modules/p/.env"]);
        let found = listed(&top, &["a"]);
        assert_eq!(
            ["a/apps/api/.env", "a/node_modules/p/.env"].map(|name| found.paths.contains_key(&top.join(name))),
            [true, false]
        );
    }
}
