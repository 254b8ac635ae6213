//! A path that the policy has allowed.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

use super::locate::{Follow, changed_meanwhile, leaf, locate, open_folder};
use super::respell::{folded, other_listed_name};
use super::root::Root;
use crate::error::{At, Code, Failure};
use crate::sys::{self, Kind, Stat};

/// Only the resolver makes one, and the verbs act on nothing else.
///
/// It keeps no handle, since a handle follows its folder wherever that is moved. Each use opens the
/// judged path again and accepts no link on it.
///
/// A few methods derive one target from another without a new verdict. Each says why that is safe.
#[derive(Debug, Clone)]
pub(crate) struct Target {
    pub(super) path: PathBuf,
    pub(super) asked: PathBuf,
    pub(super) stat: Option<Stat>,
    pub(super) missing: usize,
    pub(super) readable: bool,
    /// The absolute path that was asked for, if it led here through a link, and how it spelt this place.
    pub(super) route: Option<(PathBuf, Follow, PathBuf)>,
    /// For a target to write: the safe root beneath which its folder is opened.
    pub(super) root: Option<Root>,
    pub(super) use_openat2: bool,
}

/// A target's folder, open, and what its name holds now.
pub(crate) struct Place<'a> {
    pub(crate) dir: Dir,
    pub(crate) name: &'a OsStr,
    pub(crate) stat: Option<Stat>,
}

pub(crate) fn not_found() -> Failure {
    Failure::new(Code::NotFound, "no such file or folder")
}

/// Found out halfway, a delete would have emptied the other file system and left the folder.
pub(crate) fn mount_point(path: &Path) -> Failure {
    Failure::new(Code::InvalidInput, "this is a mount point, which cannot be moved or deleted").at(path)
}

impl Target {
    /// Absolute and free of links.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn asked(&self) -> &Path {
        &self.asked
    }

    /// What the path held when it was judged.
    pub(crate) fn stat(&self) -> Option<&Stat> {
        self.stat.as_ref()
    }

    pub(crate) fn kind(&self) -> Option<Kind> {
        self.stat.map(|stat| stat.kind)
    }

    pub(crate) fn existing(&self) -> Result<&Stat, Failure> {
        self.stat.as_ref().ok_or_else(|| not_found().at(&self.asked))
    }

    /// Whether a write that was killed left this behind. It goes with its folder, and is not kept.
    pub(crate) fn is_leftover(&self) -> bool {
        self.path.iter().any(is_staging_name)
    }

    pub(crate) fn is_mount_point(&self) -> Result<bool, Failure> {
        Ok(self.stat.is_some() && sys::is_mount_point(&self.open_parent()?, leaf(&self.path)))
    }

    /// Whether the caller may see the content.
    pub(crate) fn is_readable(&self) -> bool {
        self.readable
    }

    /// The same path, once what it holds has been removed. The path is unchanged, so its verdict stands.
    pub(crate) fn vacated(&self) -> Self {
        Self { stat: None, ..self.clone() }
    }

    /// Whether two targets are one entry, under names that differ only in case.
    pub(crate) fn is_spelling_of(&self, other: &Self) -> bool {
        let identity = |target: &Self| sys::ambient_lstat(&target.path).ok().map(|stat| stat.identity);
        let is_one_name = || [self, other].iter().any(|target| other_listed_name(&target.path).is_some());
        self.path != other.path
            && folded(&self.path) == folded(&other.path)
            && identity(self).is_some_and(|own| identity(other) == Some(own))
            && is_one_name()
    }

    /// The same entry under another spelling of its name. Rules ignore case, so its verdict stands.
    pub(super) fn spelt(&self, name: &OsStr) -> Self {
        Self { path: self.path.with_file_name(name), route: None, ..self.clone() }
    }

    /// The same path, with what it holds now.
    ///
    /// The name's verdict stands, and no link is followed to reach it. The entry's identity is not
    /// judged again, so this is for a path that the change in hand has itself just written.
    pub(crate) fn refreshed(&self) -> Result<Self, Failure> {
        Ok(Self { stat: self.place()?.stat, missing: 0, ..self.clone() })
    }

    /// The folders that must be made first, outermost first.
    ///
    /// A rule covers all beneath it, so a protected parent would have refused this target. Each is
    /// inside a root, or is on the way to a root that does not exist yet.
    pub(crate) fn missing_parents(&self) -> Vec<Self> {
        let parents = self.path.ancestors().skip(1).take(self.missing).enumerate();
        let parent = |(index, path): (usize, &Path)| Self {
            path: path.to_owned(),
            stat: None,
            missing: self.missing - index - 1,
            root: self.root_for(path).cloned(),
            route: None,
            ..self.clone()
        };
        let mut parents: Vec<Self> = parents.map(parent).collect();
        parents.reverse();
        parents
    }

    /// Where a descendant of `from` goes when `from` is moved to this target.
    ///
    /// `from` and `descendant` must come from [`Resolver::judge_move`](super::Resolver::judge_move),
    /// which has compared each descendant's new name with its old one. This target is that move's
    /// destination, or its [`Self::staging_sibling`], beneath which no request can reach.
    pub(crate) fn counterpart(&self, from: &Self, descendant: &Self) -> Self {
        let rest = descendant.path.strip_prefix(&from.path).unwrap_or(Path::new(""));
        Self {
            path: self.path.components().chain(rest.components()).collect(),
            stat: None,
            missing: 0,
            route: None,
            ..self.clone()
        }
    }

    /// A name beside this target, to hold content for a moment.
    ///
    /// It is in the folder that was judged, the caller has no say in it, and the built-in `staging`
    /// rule keeps every request away from it.
    pub(crate) fn staging_sibling(&self) -> Self {
        Self { path: self.path.with_file_name(staging_name()), stat: None, missing: 0, route: None, ..self.clone() }
    }

    /// The deepest folder on the path that existed.
    pub(crate) fn existing_ancestor(&self) -> &Path {
        self.path.ancestors().nth(self.missing + 1).unwrap_or(&self.path)
    }

    pub(crate) fn open_existing_ancestor(&self) -> Result<Dir, Failure> {
        let folder = self.existing_ancestor();
        if self.root_for(folder).is_none() {
            return open_folder(folder, self.use_openat2).at(&self.asked);
        }
        self.open_folder(folder)
    }

    /// The root for a folder above this target. A root that does not exist yet is made from outside it.
    fn root_for(&self, above: &Path) -> Option<&Root> {
        self.root.as_ref().filter(|root| !root.is_at_or_beneath(above))
    }

    pub(crate) fn open_parent(&self) -> Result<Dir, Failure> {
        self.open_folder(self.path.parent().unwrap_or(&self.path))
    }

    pub(crate) fn open_as_folder(&self) -> Result<Dir, Failure> {
        self.open_folder(&self.path)
    }

    fn open_folder(&self, folder: &Path) -> Result<Dir, Failure> {
        match &self.root {
            Some(root) => root.open_folder(folder, self.use_openat2).at(&self.asked),
            None => open_folder(folder, self.use_openat2).at(&self.asked),
        }
    }

    pub(crate) fn place(&self) -> Result<Place<'_>, Failure> {
        let (dir, name) = (self.open_parent()?, leaf(&self.path));
        let stat = match Stat::of_entry(&dir, name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            stat => Some(stat.at(&self.asked)?),
        };
        Ok(Place { dir, name, stat })
    }

    /// The place, provided that it still holds what was judged.
    pub(crate) fn unchanged_place(&self) -> Result<Place<'_>, Failure> {
        let place = self.place()?;
        match (&place.stat, &self.stat) {
            (None, None) => Ok(place),
            (Some(now), Some(then)) if now.is_still(then) => Ok(place),
            _ => Err(changed_meanwhile().at(&self.asked)),
        }
    }

    /// Opens the very file that was judged.
    pub(crate) fn open(&self) -> Result<File, Failure> {
        self.open_by(sys::open_entry)
    }

    pub(crate) fn open_to_write(&self) -> Result<File, Failure> {
        self.open_by(sys::open_entry_to_write)
    }

    fn open_by(&self, open: fn(&Dir, &OsStr) -> io::Result<File>) -> Result<File, Failure> {
        let judged = self.existing()?;
        let file = open(&self.open_parent()?, leaf(&self.path)).at(&self.asked)?;
        let is_same = Stat::of_file(&file).at(&self.asked)?.is_still(judged) && judged.kind == Kind::File;
        if is_same { Ok(file) } else { Err(changed_meanwhile().at(&self.asked)) }
    }

    pub(crate) fn link_text(&self) -> Result<PathBuf, Failure> {
        self.open_parent()?.read_link_contents(leaf(&self.path)).at(&self.asked)
    }

    /// Whether the path that was asked for still leads here.
    pub(crate) fn is_still_reached(&self) -> bool {
        self.route.as_ref().is_none_or(|(absolute, follow, reached)| {
            locate(absolute, *follow, self.use_openat2).is_ok_and(|located| located.path == *reached)
        })
    }
}

/// The name that a write has for the instant before it lands. The `staging` rule covers it.
pub(crate) const STAGING_NAME: &str = ".saferoot-stage";

pub(crate) fn is_staging_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(STAGING_NAME.as_bytes())
}

/// A staging name that no other writer uses.
pub(crate) fn staging_name() -> String {
    format!("{STAGING_NAME}-{}", crate::text::random_name())
}
