//! Judges a change by what it would leave unprotected.
//!
//! A file may be protected only through another name: a link called `.env.local` leads to it, or it is
//! a hard link of one. Taking that other name away is an allowed write by itself, and would make the
//! secret readable. In the same way, a link on the way to a root decides where the next process may
//! write. So every entry that a change removes, replaces or moves is asked what depends on it.
//!
//! The test errs toward refusing: it does not look for a second name that would still protect the file.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::locate::{Follow, Hop, leaf, locate};
use super::objection::{Denial, Objection};
use super::other_names::{Depth, Scan};
use super::walk::{Entry, Visit};
use super::{Resolver, Target};
use crate::decision::Access;
use crate::error::Error;
use crate::sys::{Kind, Stat};
use crate::text::utf8;

/// How many entries of a folder are looked through for links or hard links.
const MOST_SEARCHED: usize = 100_000;

/// What a change does to the names on the disk.
#[derive(Default)]
pub(crate) struct Departures<'a> {
    /// Entries that are deleted, or get a new inode.
    pub(crate) removed: Vec<&'a Target>,
    /// Each moved entry, with what it holds and where it goes.
    pub(crate) moved: Vec<(&'a Target, &'a [Target], &'a Target)>,
    /// Where links are made.
    pub(crate) new_links: Vec<&'a Target>,
}

/// What becomes of the folders around a link that leaves.
enum Fate<'a> {
    /// These paths are deleted with it.
    Removed(&'a HashSet<&'a Path>),
    /// It moves as part of this folder.
    Moved(&'a Path),
}

/// How a name leads to what it names.
struct Route {
    hops: Vec<Hop>,
    path: PathBuf,
    stat: Stat,
}

/// The routes that one change has asked for, since a folder may hold thousands of links.
#[derive(Default)]
struct Routes {
    by_name: HashMap<PathBuf, Option<Route>>,
    /// The scans of every folder in the roots. Only a secret with a hard link is worth that walk.
    everywhere: OnceCell<Vec<Arc<Scan>>>,
}

impl Route {
    /// `None` if the name leads nowhere.
    fn of(name: &Path) -> Option<Self> {
        let located = locate(name, Follow::All, false).ok()?;
        Some(Self { stat: located.stat?, hops: located.hops, path: located.path })
    }
}

impl Resolver {
    pub(crate) fn require_no_exposure(&self, departures: &Departures<'_>) -> Result<(), Error> {
        for link in &departures.new_links {
            self.require_off_the_way_to_roots(link, link.path())?;
        }
        let mut routes = Routes::default();
        let is_link = |target: &&Target| target.kind() == Some(Kind::Link);
        let removed: HashSet<&Path> = departures.removed.iter().map(|target| target.path()).collect();
        for &target in &departures.removed {
            if is_link(&target) {
                self.require_link_unneeded(target, &Fate::Removed(&removed), &mut routes)?;
            } else if !target.readable
                && let Some(stat) = target.stat()
            {
                self.require_no_hard_link_left(target, target.path(), stat)?;
                self.require_links_to_it_unneeded(target, &routes, |name| removed.contains(name))?;
            }
        }
        for &(top, descendants, destination) in &departures.moved {
            for file in descendants.iter().filter(|entry| entry.stat().is_some_and(has_hard_links)) {
                // One that is protected only through a link may not move at all.
                if self.policy.denial_of(file.path(), false, Access::Read).is_some() {
                    self.require_links_to_it_unneeded(file, &routes, |name| name.starts_with(top.path()))?;
                }
            }
            for link in descendants.iter().chain([top]).filter(is_link) {
                self.require_link_unneeded(link, &Fate::Moved(top.path()), &mut routes)?;
                self.require_off_the_way_to_roots(link, destination.counterpart(top, link).path())?;
            }
        }
        Ok(())
    }

    /// Whether a link with this text, once made, would keep `file` from being read.
    pub(crate) fn would_hide(&self, link: &Path, text: &Path, file: &Path) -> bool {
        let folder = link.parent().unwrap_or(link);
        let Ok(end) = locate(&folder.join(text), Follow::All, false) else { return false };
        let Ok(rest) = file.strip_prefix(&end.path) else { return false };
        let name: PathBuf = link.components().chain(rest.components()).collect();
        let is_in_reach = file.starts_with(folder) || self.root_folders.iter().any(|root| root == folder);
        is_in_reach && end.hops.is_empty() && self.policy.denial_of(&name, false, Access::Read).is_some()
    }

    fn require_off_the_way_to_roots(&self, link: &Target, path: &Path) -> Result<(), Error> {
        match self.ways_to_roots.iter().find(|(way, _)| way.starts_with(path)) {
            Some((_, set)) => Err(self.refusal(link, Access::Write, Objection::LeadsToRoot(&self.roots[*set]))),
            None => Ok(()),
        }
    }

    /// A protected link that is left dangling no longer hides the hard links of the file that it led to.
    /// A link that `leaves_too` is judged by itself.
    fn require_links_to_it_unneeded(
        &self,
        file: &Target,
        routes: &Routes,
        leaves_too: impl Fn(&Path) -> bool,
    ) -> Result<(), Error> {
        let Some(stat) = file.stat().filter(|stat| has_hard_links(stat)) else { return Ok(()) };
        let known = self.names_known_in(file.existing_ancestor(), Access::Read);
        for alias in known.scans.iter().chain(self.scans_everywhere(routes)).flat_map(|scan| &scan.links) {
            if let Ok(rest) = file.path().strip_prefix(&alias.real)
                && !leaves_too(&alias.spelling)
            {
                let name: PathBuf = alias.spelling.components().chain(rest.components()).collect();
                self.require_no_hard_link_left(file, &name, stat)?;
            }
        }
        Ok(())
    }

    fn scans_everywhere<'r>(&self, routes: &'r Routes) -> &'r [Arc<Scan>] {
        routes.everywhere.get_or_init(|| {
            let mut scans = HashMap::new();
            for root in self.root_folders.iter().filter(|root| root.parent().is_some()) {
                self.look_through(root, Access::Read, |entry, _| {
                    if entry.kind == Kind::Link {
                        scans.extend(entry.known.scans.iter().map(|scan| (Arc::as_ptr(scan), Arc::clone(scan))));
                    }
                });
            }
            scans.into_values().collect()
        })
    }

    /// Refuses if a protected name reaches its file by way of this link.
    fn require_link_unneeded(&self, link: &Target, fate: &Fate<'_>, routes: &mut Routes) -> Result<(), Error> {
        self.require_off_the_way_to_roots(link, link.path())?;
        let Some(own) = Route::of(link.path()) else { return Ok(()) };
        let is_intact = |route: &Route| matches!(fate, Fate::Moved(folder) if stays_inside(route, folder));
        let goes_too = |path: &Path| matches!(fate, Fate::Removed(removed) if removed.contains(path));
        for access in [Access::Read, Access::Write] {
            let mut scans = self.names_known_in(link.existing_ancestor(), access).scans.clone();
            if !goes_too(&own.path) && !is_intact(&own) {
                scans.extend(self.scans_around(&own.path, &own.stat, access));
            }
            let mut behind =
                scans.iter().flat_map(|scan| &scan.found).filter(|found| found.real.starts_with(&own.path));
            if access == Access::Read
                && behind.any(|found| crate::sys::ambient_lstat(&found.real).is_ok_and(|stat| has_hard_links(&stat)))
            {
                scans.extend_from_slice(self.scans_everywhere(routes));
            }
            let names: HashSet<&PathBuf> =
                scans.iter().flat_map(|scan| &scan.links).map(|alias| &alias.spelling).collect();
            for name in names {
                let Some(route) = routes.by_name.entry(name.clone()).or_insert_with(|| Route::of(name)) else {
                    continue;
                };
                if route.hops.iter().any(|hop| hop.link == link.path()) && !is_intact(route) {
                    self.require_protected_without(link, name, route, goes_too(&route.path), access)?;
                }
            }
        }
        Ok(())
    }

    /// Refuses if what `name` leads to is protected now, and not by a name of its own.
    fn require_protected_without(
        &self,
        link: &Target,
        name: &Path,
        route: &Route,
        goes_too: bool,
        access: Access,
    ) -> Result<(), Error> {
        let stat = route.stat;
        let is_folder = stat.kind == Kind::Folder;
        let known = self.names_known_in(route.path.parent().unwrap_or(&route.path), access);
        let beneath = || {
            let hit = self.policy.denial_beneath(&self.policy.matcher.walk(name, true), access)?;
            (is_folder && self.holds_protected(name, &route.path, access)).then_some(hit)
        };
        let is_known = known.scans.iter().flat_map(|scan| &scan.links).any(|alias| alias.spelling == name);
        if let Some(hit) = self.policy.denial_of(name, is_folder, access).or_else(beneath)
            && is_known
            && !goes_too
            && self.policy.denial_of(&route.path, is_folder, access).is_none()
        {
            return Err(self.exposing(link, &route.path, Denial::from(hit)));
        }
        if access == Access::Read { self.require_no_hard_link_left(link, name, &stat) } else { Ok(()) }
    }

    /// Whether a folder holds an entry that is protected when the folder goes by `name`. In doubt it does.
    fn holds_protected(&self, name: &Path, folder: &Path, access: Access) -> bool {
        const MOST_FOLDERS: usize = 1000;
        let mut pending = vec![PathBuf::new()];
        for _ in 0..MOST_FOLDERS {
            let Some(inner) = pending.pop() else { return false };
            let listed = self.open_unjudged_folder(&folder.join(&inner)).and_then(|dir| Ok(dir.entries()?));
            let Ok(entries) = listed else { return true };
            for entry in entries {
                let Ok((kind, entry)) = entry.and_then(|entry| Ok((entry.file_type()?, entry))) else { return true };
                let path = inner.join(entry.file_name());
                if kind.is_symlink() || self.policy.denial_of(&name.join(&path), kind.is_dir(), access).is_some() {
                    return true;
                }
                pending.extend(kind.is_dir().then_some(path));
            }
        }
        true
    }

    /// The scans that could protect `path` or, for a folder, something in it.
    fn scans_around(&self, path: &Path, stat: &Stat, access: Access) -> Vec<Arc<Scan>> {
        let mut scans = self.names_known_in(path.parent().unwrap_or(path), access).scans.clone();
        // Outside the roots, a link such as `.venv/lib -> /usr/lib` would cost a long walk for nothing.
        if stat.kind == Kind::Folder && self.outside(path, Access::Write).is_none() {
            self.look_through(path, access, |entry, _| {
                if let Some(scan) =
                    entry.known.scans.last().filter(|scan| !scans.iter().any(|seen| Arc::ptr_eq(seen, scan)))
                {
                    scans.push(Arc::clone(scan));
                }
            });
            scans.extend(self.names_known_in(path, access).scans.iter().cloned());
        }
        scans
    }

    /// Refuses if a file that is protected as `name` has a hard link with an ordinary name, in a
    /// place that this protection reaches.
    fn require_no_hard_link_left(&self, leaving: &Target, name: &Path, file: &Stat) -> Result<(), Error> {
        if !has_hard_links(file) {
            return Ok(());
        }
        let outermost_first: Vec<&Path> = name.ancestors().skip(1).collect();
        let reach = outermost_first.into_iter().rev().find_map(|folder| {
            let known = self.names_known_in(folder, Access::Read);
            Some((folder, self.denial_by_identity(&known, file, Depth::Bottom, Access::Read)?))
        });
        let Some((folder, denial)) = reach else { return Ok(()) };
        let mut exposed = None;
        // Protection that reaches everywhere cannot be searched, so the other name is taken to be ordinary.
        let is_searched = folder.parent().is_some()
            && self.look_through(folder, Access::Read, |entry, dir| {
                let is_same =
                    || Stat::of_entry(dir, leaf(&entry.path)).is_ok_and(|stat| stat.identity == file.identity);
                if entry.kind == Kind::File
                    && self.policy.denial_of(&entry.path, false, Access::Read).is_none()
                    && is_same()
                {
                    exposed = Some(entry.path.clone());
                }
            });
        match exposed {
            None if is_searched => Ok(()),
            other => Err(self.exposing(leaving, &other.unwrap_or_else(|| "a hard link to it".into()), denial)),
        }
    }

    /// Visits what a resolved folder holds, to read metadata alone. Returns whether it saw everything.
    fn look_through(&self, folder: &Path, access: Access, mut visit: impl FnMut(&Entry, &cap_std::fs::Dir)) -> bool {
        let (path, asked) = (folder.to_owned(), folder.to_owned());
        let top = Target {
            path,
            asked,
            stat: None,
            missing: 0,
            readable: false,
            route: None,
            root: None,
            use_openat2: self.use_openat2,
        };
        let mut count = 0;
        let unreadable = self.walk(&top, access, |entry, dir| {
            visit(entry, dir);
            count += 1;
            Ok(if count < MOST_SEARCHED { Visit::Enter } else { Visit::Stop })
        });
        count < MOST_SEARCHED && unreadable.is_ok_and(|unreadable| unreadable.is_empty())
    }

    fn exposing(&self, leaving: &Target, exposed: &Path, denial: Denial) -> Error {
        self.refusal(leaving, Access::Write, Objection::Exposes(denial, utf8(exposed)))
    }
}

fn has_hard_links(stat: &Stat) -> bool {
    stat.kind == Kind::File && stat.link_count > 1
}

/// Whether a route starts in `folder` and never leaves it, so that it is the same after the folder moves.
fn stays_inside(route: &Route, folder: &Path) -> bool {
    route.hops.iter().all(|hop| {
        let Ok(inner) = hop.link.strip_prefix(folder) else { return false };
        let climbs = hop.target.components().take_while(|part| *part == Component::ParentDir).count();
        let only_descends =
            hop.target.components().skip(climbs).all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        only_descends && climbs < inner.components().count()
    })
}
