//! Searches the project for protected names, for the kernel to cover.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::left_out::{is_kernels, is_marker, is_rebuilt};
use super::survey::{self, MOST_ENTRIES, Visited};
use super::{Project, outermost};
use crate::decision::Access;
use crate::policy::Cursor;
use crate::resolve::ProtectedPaths;
use crate::sys::{Kind, path_from_bytes};

/// A cache or virtualenv is searched no further than this. Any command can make a folder look like one, so it is not passed over.
const MOST_ENTRIES_IF_MARKED: usize = 1000;
/// The large parts of a `.git` folder, none of which holds a protected name.
const GITS_STORES: [&str; 5] = ["objects", "refs", "logs", "lfs", "rr-cache"];

/// What one folder holds that is of interest.
struct Found {
    folder: PathBuf,
    cursor: Cursor,
    protected: Vec<PathBuf>,
    /// Some name in it is one that a rule mentions, and it may be a link.
    holds_known_name: bool,
    is_marked: bool,
}

impl Project {
    /// Anchored places everywhere, and names that match anywhere above and beneath `folders`.
    pub(crate) fn protected_paths(&self, folders: &[PathBuf]) -> ProtectedPaths {
        let mut found = self.resolver.protected_places(folders);
        let mut marked = Vec::new();
        found.cut_at_depth = self.search(&outermost(folders.to_vec()), MOST_ENTRIES, Some(&mut marked), &mut found);
        for folder in marked {
            self.search(&[folder], MOST_ENTRIES_IF_MARKED, None, &mut found);
        }
        found
    }

    /// Returns the depth at which it met the bound. Folders with a marker are put in `marked`, and not entered.
    fn search(
        &self,
        tops: &[PathBuf],
        bound: usize,
        mut marked: Option<&mut Vec<PathBuf>>,
        paths: &mut ProtectedPaths,
    ) -> Option<usize> {
        let enters_marked = marked.is_none();
        let starts = tops.iter().map(|top| (top.clone(), self.policy().matcher.walk(top, true))).collect();
        let walked = survey::walk(starts, bound, |(folder, cursor)| {
            let mut visited = self.visit_for_protected_names(folder, cursor);
            visited.found.is_marked &= !enters_marked && !tops.contains(folder);
            if visited.found.is_marked {
                visited.subfolders.clear();
            }
            visited
        });
        for found in walked.found {
            for path in found.protected {
                self.resolver.add_if_protected(path, paths);
            }
            // The resolver has looked at the links in a project's top folder already.
            if found.holds_known_name && (enters_marked || !tops.contains(&found.folder)) {
                self.resolver.add_link_targets(&found.folder, &found.cursor, paths);
            }
            if found.is_marked
                && let Some(marked) = &mut marked
            {
                marked.push(found.folder);
            }
        }
        walked.cut_at_depth
    }

    fn visit_for_protected_names(&self, folder: &Path, cursor: &Cursor) -> Visited<(PathBuf, Cursor), Found> {
        let policy = self.policy();
        let is_writable = policy.denial(cursor, Access::Write).is_none();
        let mut visited = Visited::new(Found {
            folder: folder.to_owned(),
            cursor: cursor.clone(),
            protected: Vec::new(),
            holds_known_name: false,
            is_marked: false,
        });
        for entry in self.survey.listing(folder).entries() {
            let name = path_from_bytes(entry.name);
            let name = name.as_os_str();
            let is_folder = entry.kind == Kind::Folder;
            let is_known = policy.matcher.knows(cursor, name);
            visited.entries += 1;
            visited.found.is_marked |= is_marker(entry.name);
            visited.found.holds_known_name |= is_known;
            if !is_folder && !is_known {
                continue;
            }
            let inner = policy.matcher.step(cursor, name, is_folder);
            let is_hidden = policy.denial(&inner, Access::Read).is_some();
            if is_hidden || (is_writable && policy.denial(&inner, Access::Write).is_some()) {
                visited.found.protected.push(folder.join(name));
            }
            if is_folder && !is_hidden && !is_passed_over(folder, name) {
                visited.subfolders.push((folder.join(name), inner));
            }
        }
        visited
    }
}

/// A mount in `node_modules` or its kin would keep the tool from replacing it.
fn is_passed_over(folder: &Path, name: &OsStr) -> bool {
    is_rebuilt(name.as_encoded_bytes())
        || (folder.ends_with(".git") && GITS_STORES.iter().any(|store| name == *store))
        || is_kernels(folder, name)
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use super::{Path, Project, ProtectedPaths};
    use crate::Environment;
    use crate::resolve::Resolver;

    fn project(environment: Environment) -> Project {
        Project::new(Resolver::new(environment, None, Vec::new(), &[]).unwrap().into(), &[])
    }

    fn create(top: &Path, files: &[&str]) {
        for file in files.iter().map(|name| top.join(name)) {
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, "")).unwrap();
        }
    }

    fn listed(top: &Path, projects: &[&str]) -> ProtectedPaths {
        let environment = Environment::new(top).with_var("HOME", top.join("home"));
        let projects: Vec<_> = projects.iter().map(|name| top.join(name)).collect();
        project(environment).protected_paths(&projects)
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
        let project = project(Environment::new(&top));
        let outcome = |bound| {
            let mut found = ProtectedPaths::default();
            let depth = project.search(&[top.join("a")], bound, None, &mut found);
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
