//! Finds where a path leads, over directory handles.
//!
//! cap-std is handed one plain name at a time and never follows a link. Links are read and expanded
//! here, and `..` pops a stack instead of being opened. So the path that comes out is free of links,
//! and the handle that comes with it was reached by exactly those names.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Component, Path, PathBuf};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use crate::error::{Code, Failure};
use crate::sys::{self, Kind, Stat};

const MAX_LINKS: usize = 40;

/// Which links to follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Follow {
    All,
    /// The last name is meant as itself, as in a delete or a move.
    Parents,
    /// The path is resolved already, so a link on it is an obstacle.
    Nothing,
}

/// Why the walk stopped short. The rest of the path is then taken as written.
#[derive(Debug)]
pub(super) enum Obstacle {
    NotAFolder(PathBuf),
    Loop,
    Io(io::Error),
}

/// A link that was followed.
#[derive(Debug)]
pub(super) struct Hop {
    pub(super) link: PathBuf,
    pub(super) target: PathBuf,
    /// The whole path as it is spelled through this link.
    pub(super) spelling: PathBuf,
    /// Whether `spelling` stops at a folder, because `..` came next.
    pub(super) cut_short: bool,
}

#[derive(Debug)]
pub(super) struct Located {
    /// The deepest folder that exists.
    pub(super) dir: Dir,
    pub(super) path: PathBuf,
    /// How many folders between `dir` and the last name do not exist.
    pub(super) missing: usize,
    pub(super) stat: Option<Stat>,
    pub(super) hops: Vec<Hop>,
    pub(super) obstacle: Option<Obstacle>,
}

impl Located {
    /// Whether the entry has been replaced, removed or changed since it was found.
    pub(super) fn is_out_of_date(&self) -> bool {
        self.stat.is_some_and(|then| {
            !Stat::of_entry(&self.dir, leaf(&self.path)).is_ok_and(|now| now.is_untouched_since(&then))
        })
    }
}

pub(super) fn leaf(path: &Path) -> &OsStr {
    path.file_name().unwrap_or(OsStr::new("."))
}

pub(super) fn locate(absolute: &Path, follow: Follow, use_openat2: bool) -> io::Result<Located> {
    if use_openat2 && let Some(located) = locate_in_one_call(absolute, follow) {
        return Ok(located);
    }
    Walk::start(absolute)?.run(follow)
}

pub(crate) fn changed_meanwhile() -> Failure {
    Failure::new(Code::Conflict, "another process changed the path during the operation")
}

/// Opens a resolved folder, and fails if a link has appeared on its path.
pub(super) fn open_folder(folder: &Path, use_openat2: bool) -> Result<Dir, Failure> {
    if use_openat2 && let Some(dir) = sys::open_folder_without_links(folder) {
        return Ok(dir);
    }
    // Locating any entry opens its folder.
    let located = locate(&folder.join("x"), Follow::Nothing, false)?;
    match located.obstacle {
        _ if located.missing == 0 => Ok(located.dir),
        Some(Obstacle::Io(error)) if !sys::is_absent(&error) => Err(error.into()),
        _ => Err(changed_meanwhile()),
    }
}

/// The resolved paths at which a link would change where `absolute` leads.
pub(super) fn way_to(absolute: &Path, use_openat2: bool) -> Vec<PathBuf> {
    // A name that `..` takes back is in no resolved path, and a link there would count all the same.
    let taken_back = absolute.ancestors().filter(|above| above.ends_with("..")).filter_map(Path::parent);
    let mut way = Vec::new();
    for located in taken_back.chain([absolute]).filter_map(|path| locate(path, Follow::All, use_openat2).ok()) {
        way.extend(located.hops.into_iter().map(|hop| hop.link));
        way.push(located.path);
    }
    way
}

/// Whether a path is absolute and holds no empty name, `.` or `..`.
pub(super) fn is_normal(path: &Path) -> bool {
    let names = path.as_os_str().as_encoded_bytes().strip_prefix(b"/");
    names.is_some_and(|names| names.split(|&byte| byte == b'/').all(|name| !matches!(name, b"" | b"." | b"..")))
}

/// The common case: no link and no `..`. Anything else, errors included, is left to the walk.
fn locate_in_one_call(absolute: &Path, follow: Follow) -> Option<Located> {
    // Collecting drops `.` and doubled slashes, and keeps `..`.
    let path: PathBuf = if is_normal(absolute) {
        absolute.to_owned()
    } else {
        Some(absolute.components().collect::<PathBuf>()).filter(|tidied| is_normal(tidied))?
    };
    let dir = sys::open_folder_without_links(path.parent()?)?;
    let stat = match Stat::of_entry(&dir, path.file_name()?) {
        Ok(stat) if stat.kind == Kind::Link && follow == Follow::All => return None,
        Ok(stat) => Some(stat),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(_) => return None,
    };
    Some(Located { dir, path, missing: 0, stat, hops: Vec::new(), obstacle: None })
}

struct Walk {
    dir: Dir,
    /// The folders above `dir`.
    above: Vec<Dir>,
    path: PathBuf,
    /// The names still to take, last first. `None` is `..`.
    pending: Vec<Option<OsString>>,
    /// How many names at the end of `path` do not exist.
    absent: usize,
    hops: Vec<Hop>,
    obstacle: Option<Obstacle>,
}

fn root_of(path: &Path) -> PathBuf {
    path.components().take_while(|part| matches!(part, Component::Prefix(_) | Component::RootDir)).collect()
}

impl Walk {
    fn start(absolute: &Path) -> io::Result<Self> {
        let path = root_of(absolute);
        let dir = sys::open_root(&path)?;
        let mut walk =
            Self { dir, above: Vec::new(), path, pending: Vec::new(), absent: 0, hops: Vec::new(), obstacle: None };
        walk.take_next(absolute);
        Ok(walk)
    }

    fn take_next(&mut self, path: &Path) {
        self.pending.extend(path.components().rev().filter_map(|part| match part {
            Component::Normal(name) => Some(Some(name.to_owned())),
            Component::ParentDir => Some(None),
            _ => None,
        }));
    }

    fn run(mut self, follow: Follow) -> io::Result<Located> {
        while let Some(next) = self.pending.pop() {
            let Some(name) = next else {
                self.go_up();
                continue;
            };
            self.path.push(&name);
            if self.absent > 0 {
                self.absent += 1;
            } else if let Some(stat) = self.enter(&name, follow)? {
                return Ok(self.finish(Some(stat)));
            }
        }
        if self.absent > 0 {
            return Ok(self.finish(None));
        }
        // The path ended in `..` or at the root, so `dir` is the entry itself.
        let stat = Stat::from(&self.dir.dir_metadata()?);
        if let Some(parent) = self.above.pop() {
            self.dir = parent;
        }
        Ok(self.finish(Some(stat)))
    }

    fn go_up(&mut self) {
        if self.absent > 0 {
            self.absent -= 1;
        } else if let Some(parent) = self.above.pop() {
            self.dir = parent;
        }
        self.path.pop();
    }

    /// Takes one name in `dir`. Returns its metadata if it is the end of the path.
    fn enter(&mut self, name: &OsStr, follow: Follow) -> io::Result<Option<Stat>> {
        let is_last = self.pending.is_empty();
        let mut not_opened = None;
        if !is_last {
            match self.dir.open_dir_nofollow(name) {
                Ok(dir) => {
                    self.above.push(std::mem::replace(&mut self.dir, dir));
                    return Ok(None);
                }
                Err(error) => not_opened = Some(error),
            }
        }
        let follows = follow == Follow::All || (follow == Follow::Parents && !is_last);
        match Stat::of_entry(&self.dir, name) {
            Ok(stat) if stat.kind == Kind::Link && follows => self.expand(name)?,
            Ok(stat) if is_last => return Ok(Some(stat)),
            Ok(stat) if stat.kind == Kind::Folder => self.stop(not_opened.map(Obstacle::Io)),
            Ok(_) => self.stop(Some(Obstacle::NotAFolder(self.path.clone()))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.stop(None),
            Err(error) => self.stop(Some(Obstacle::Io(error))),
        }
        Ok(None)
    }

    fn stop(&mut self, obstacle: Option<Obstacle>) {
        self.absent = 1;
        self.obstacle = self.obstacle.take().or(obstacle);
    }

    fn expand(&mut self, name: &OsStr) -> io::Result<()> {
        let target = match self.dir.read_link_contents(name) {
            Ok(target) if self.hops.len() < MAX_LINKS => target,
            stuck => {
                self.stop(Some(stuck.map_or_else(Obstacle::Io, |_| Obstacle::Loop)));
                return Ok(());
            }
        };
        let link = self.path.clone();
        let mut spelling = link.clone();
        spelling.extend(self.pending.iter().rev().map_while(Option::as_ref));
        self.path.pop();
        if target.has_root() {
            self.path = root_of(&self.path.join(dunce::simplified(&target)));
            self.dir = sys::open_root(&self.path)?;
            self.above.clear();
        }
        let cut_short = self.pending.contains(&None);
        self.take_next(&target);
        self.hops.push(Hop { link, target, spelling, cut_short });
        Ok(())
    }

    fn finish(self, stat: Option<Stat>) -> Located {
        let Self { dir, path, absent, hops, obstacle, .. } = self;
        Located { dir, path, missing: absent.saturating_sub(1), stat, hops, obstacle }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::{Follow, Obstacle, is_normal, locate, locate_in_one_call};

    #[test]
    fn a_normal_path_is_absolute_and_has_only_plain_names() {
        assert!(is_normal("/a/.b/..c".as_ref()));
        assert!(!["a", "/", "/a/", "/a//b", "/a/./b", "/a/.."].iter().any(|path| is_normal(path.as_ref())));
    }

    #[test]
    fn one_call_serves_unless_a_link_or_an_error_needs_the_walk() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        std::fs::write(top.join("file"), "")
            .and_then(|()| std::os::unix::fs::symlink("file", top.join("link")))
            .unwrap();
        let serves = |name: &str, follow| locate_in_one_call(&top.join(name), follow).is_some();
        let has_openat2 = crate::sys::open_folder_without_links(&top).is_some();
        let served = [serves("./file", Follow::All), serves("new", Follow::All), serves("link", Follow::Parents)];
        assert_eq!(served, [has_openat2; 3]);
        assert!(!serves("link", Follow::All));
        let unusable = locate(&top.join("a".repeat(256)), Follow::All, true).unwrap();
        assert!(matches!(unusable.obstacle, Some(Obstacle::Io(_))));
    }

    #[test]
    fn a_finding_goes_out_of_date_with_its_entry() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let located = locate(file.path(), Follow::All, true).unwrap();
        assert!(!located.is_out_of_date());
        drop(file);
        assert!(located.is_out_of_date());
    }
}
