//! The second barrier: a folder to write in is opened beneath the handle of its safe root.
//!
//! The policy has compared paths by then. This compares them again in its own way, and from the root's handle on,
//! the system follows no link and no `..`. So one wrong comparison does not let a write out.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path};
use std::sync::Arc;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use super::locate::{changed_meanwhile, open_folder};
use crate::decision::Access;
use crate::error::{Code, Failure};
use crate::policy::Roots;
use crate::sys::{self, Kind, Stat};

/// It is opened for each use, since a kept handle would follow the folder wherever that is moved.
#[derive(Debug, Clone)]
pub(super) struct Root(Arc<Path>);

impl Root {
    /// The root beneath which `path` is written. `None` if nothing limits writes, or if the path is itself the root.
    pub(super) fn around(path: &Path, sets: &[Roots]) -> Result<Option<Self>, Failure> {
        let mut tightest: Option<&Path> = None;
        for set in sets.iter().filter(|set| set.access == Access::Write) {
            let holders = set.exact.iter().filter(|root| path.starts_with(root));
            let root = holders.min_by_key(|root| root.as_os_str().len()).ok_or_else(|| outside().at(path))?;
            if root != path && tightest.is_none_or(|other| root.starts_with(other)) {
                tightest = Some(root);
            }
        }
        Ok(tightest.map(|root| Self(root.into())))
    }

    /// Whether `path` is the root, or a folder on the way to it.
    pub(super) fn is_at_or_beneath(&self, path: &Path) -> bool {
        self.0.starts_with(path)
    }

    pub(super) fn open_folder(&self, folder: &Path, use_openat2: bool) -> Result<Dir, Failure> {
        let rest = folder.strip_prefix(&self.0).map_err(|_| outside())?;
        let mut dir = open_folder(&self.0, use_openat2)?;
        if rest.as_os_str().is_empty() {
            return Ok(dir);
        }
        if use_openat2 && let Some(inner) = sys::open_folder_beneath(&dir, rest) {
            return Ok(inner);
        }
        for part in rest.components() {
            let Component::Normal(name) = part else { return Err(outside()) };
            dir = dir.open_dir_nofollow(name).map_err(|error| not_opened(&dir, name, error))?;
        }
        Ok(dir)
    }
}

fn outside() -> Failure {
    Failure::new(Code::InvalidInput, "the path is not beneath a safe root")
}

/// A folder that has gone, or has become something else, is another process's doing.
fn not_opened(dir: &Dir, name: &OsStr, error: io::Error) -> Failure {
    match Stat::of_entry(dir, name) {
        Ok(stat) if stat.kind != Kind::Folder => changed_meanwhile(),
        Ok(_) if sys::is_absent(&error) => changed_meanwhile(),
        Ok(_) => error.into(),
        Err(cause) if sys::is_absent(&cause) => changed_meanwhile(),
        Err(cause) => cause.into(),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use rstest::rstest;

    use super::Root;
    use crate::decision::Access;
    use crate::environment::Environment;
    use crate::policy::Roots;
    use crate::resolve::{Expect, Limit, Resolver, Target};

    /// Each target is forged, as if the policy had wrongly allowed its path.
    #[rstest]
    fn a_target_opens_nothing_outside_its_root(#[values(true, false)] use_openat2: bool) {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        for name in ["app/src", "app-old"] {
            std::fs::create_dir_all(top.join(name)).unwrap();
        }
        std::os::unix::fs::symlink("../app-old", top.join("app/link")).unwrap();
        let limit =
            Limit { source: "test".to_owned(), access: Access::Write, folders: vec![top.join("app")], project: None };
        let resolver = Resolver::new(Environment::new(&top), None, vec![limit], &[]).unwrap();
        let judged = resolver.judge("app/a".as_ref(), Access::Write, Expect::File).unwrap();
        let opens = |path: &str| Target { path: top.join(path), use_openat2, ..judged.clone() }.open_parent().is_ok();
        assert!(opens("app/a") && opens("app/src/a"));
        for path in ["a", "app-old/a", "app/../app-old/a", "app/link/a"] {
            assert!(!opens(path), "{path}");
        }
    }

    #[test]
    fn every_set_must_hold_the_path_and_the_tightest_root_is_taken() {
        let set = |root: &str| Roots::new("test", Access::Write, vec![root.into()]);
        let sets = [set("/srv/app"), set("/srv")];
        let around = |path: &str| Root::around(path.as_ref(), &sets).map(|root| root.unwrap().0.to_path_buf()).ok();
        assert_eq!(around("/srv/app/a"), Some("/srv/app".into()));
        assert_eq!(around("/srv/app"), Some("/srv".into()));
        assert_eq!(around("/srv/app-old/a"), None);
    }
}
