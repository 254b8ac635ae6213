//! One spelling for a place that has several: on a disk that ignores case, or under a second drive letter.
//!
//! Roots and the journal compare paths as text, so each path is first given the spelling that its folders list. A name is
//! replaced only by another name of the very same entry. So on a disk that heeds case nothing changes, and no root widens.

use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};

use crate::policy::fold;
use crate::policy::roots::is_within;
use crate::sys::{self, Identity};

fn identity(path: &Path) -> Option<Identity> {
    sys::ambient_lstat(path).ok().map(|stat| stat.identity)
}

pub(crate) fn folded(path: impl AsRef<OsStr>) -> Vec<u8> {
    fold(path.as_ref().as_encoded_bytes()).into_owned()
}

/// The name under which its folder lists an entry, if that is not the path's own last name.
pub(crate) fn other_listed_name(path: &Path) -> Option<OsString> {
    let (folder, name, entry) = (path.parent()?, path.file_name()?, identity(path)?);
    let (wanted, mut found) = (folded(name), None);
    for listed in crate::sys::ambient::read_dir(folder).ok()? {
        let listed = listed.ok()?.file_name();
        if listed == name {
            return None;
        }
        if *fold(listed.as_encoded_bytes()) == *wanted && identity(&folder.join(&listed)) == Some(entry) {
            found = Some(listed);
        }
    }
    found
}

/// One look at the deepest name that has a letter tells whether any folder needs listing.
fn is_on_a_disk_that_ignores_case(existing: &Path) -> bool {
    let flipped = |path: &Path| {
        let name = path.file_name()?.to_str()?;
        let other = [name.to_uppercase(), name.to_lowercase()].into_iter().find(|other| other != name)?;
        Some(path.with_file_name(other))
    };
    existing.ancestors().find_map(flipped).is_some_and(|other| identity(&other).is_some())
}

/// Places whose spelling is settled: the homes, the working directory and the roots.
#[derive(Debug, Clone, Default)]
pub(super) struct Spellings {
    settled: Vec<PathBuf>,
    /// On Windows, those and the folders above them.
    landmarks: Vec<(Identity, PathBuf)>,
}

impl Spellings {
    /// Gives a resolved folder the spelling that all paths in it will get.
    pub(super) fn settle(&mut self, folder: &Path) -> PathBuf {
        let existing = folder.ancestors().find(|above| identity(above).is_some()).unwrap_or(folder);
        let settled = self.of(folder, existing).unwrap_or_else(|| folder.to_owned());
        if cfg!(windows) {
            let known = settled.ancestors().filter_map(|above| Some((identity(above)?, above.to_owned())));
            // Some shares give every file the number 0.
            self.landmarks.extend(known.filter(|((_, number), _)| *number != 0));
        }
        self.settled.push(settled.clone());
        settled
    }

    /// The one spelling of a resolved path, if it has another. `existing` is the part of it that is there.
    pub(super) fn of(&self, path: &Path, existing: &Path) -> Option<PathBuf> {
        let moved = self.on_its_own_drive(path);
        if !is_on_a_disk_that_ignores_case(existing) && !self.is_in_a_respelt_folder(path) {
            return moved;
        }
        let whole = moved.as_deref().unwrap_or(path);
        let start = self.settled.iter().filter(|folder| is_within(whole, folder)).max_by_key(|it| it.as_os_str().len());
        let mut listed = start.cloned().unwrap_or_default();
        for part in whole.components().skip(listed.components().count()) {
            listed.push(part);
            if let Some(name) = other_listed_name(&listed) {
                listed.set_file_name(name);
            }
        }
        (listed.as_os_str() != path.as_os_str()).then_some(listed)
    }

    /// Whether the path may be in a settled folder by another spelling. It takes no system call.
    pub(super) fn is_in_a_respelt_folder(&self, path: &Path) -> bool {
        let is_like = |folder: &PathBuf| {
            let mut names = path.iter();
            folder.iter().all(|own| names.next().is_some_and(|name| name == own || folded(name) == folded(own)))
        };
        self.settled.iter().any(|folder| !is_within(path, folder) && is_like(folder))
    }

    /// `subst`, a second letter and `\\localhost\C$` all lead to folders that rules know under another name.
    fn on_its_own_drive(&self, path: &Path) -> Option<PathBuf> {
        let Some(Component::Prefix(_)) = path.components().next() else { return None };
        let top = path.ancestors().last()?;
        let beneath =
            |from: &Path, to: &Path| Some(to.components().chain(path.strip_prefix(from).ok()?.components()).collect());
        let by_identity = path.ancestors().find_map(|above| {
            let wanted = identity(above)?;
            beneath(above, &self.landmarks.iter().find(|(known, _)| *known == wanted)?.1)
        });
        // A mapped drive's own name is a verbatim path, which nobody would recognise.
        let by_system =
            || beneath(top, &dunce::canonicalize(top).ok().filter(|real| !real.to_string_lossy().starts_with('\\'))?);
        by_identity.or_else(by_system).filter(|moved: &PathBuf| moved.as_os_str() != path.as_os_str())
    }
}
