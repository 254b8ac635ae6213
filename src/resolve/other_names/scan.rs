//! Looks at protected places on the disk, to learn which other names their content has.
//!
//! The patterns guide the scan: it enters only folders that lead toward a denial, and protected folders
//! themselves. It follows each link that it meets there, and notes every folder whose content the
//! result depends on, so that the cache can tell when the result is out of date.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::decision::Access;
use crate::policy::{Cursor, Policy};
use crate::resolve::locate::{Follow, locate};
use crate::sys::{self, Identity, Kind, Stat};

/// With more names than this to look for, listing a folder is cheaper than asking for each.
const MOST_PROBES: usize = 16;
/// Links are sought in this many subfolders of a protected folder. Cloud tools keep large caches.
const MOST_SUBFOLDERS: usize = 32;
/// Stops at links that lead back to where they are.
const MOST_NESTED_LINKS: usize = 6;
/// The journal's stored files: thousands, changed by every large write, and never links.
const JOURNAL_VERSIONS: &str = "saferoot.journal/versions";

/// `real` is also reached as `spelling`, a name that some rule cares about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::resolve) struct Alias {
    pub(in crate::resolve) real: PathBuf,
    pub(in crate::resolve) spelling: PathBuf,
}

/// A folder whose entries a scan depends on.
#[derive(Debug)]
pub(in crate::resolve) struct WatchedFolder {
    pub(in crate::resolve) path: PathBuf,
    /// Identity and change time. `None` if the folder was not there.
    pub(in crate::resolve) stamp: Option<(Identity, i128)>,
    /// Whether every name in it matters, or only those that patterns mention.
    pub(in crate::resolve) every_name: bool,
}

pub(in crate::resolve) fn stamp(folder: &Path) -> Option<(Identity, i128)> {
    sys::ambient_lstat(folder).ok().map(|stat| (stat.identity, stat.changed))
}

#[derive(Debug, Default)]
pub(in crate::resolve) struct Scan {
    pub(in crate::resolve) links: Vec<Alias>,
    pub(in crate::resolve) watched: Vec<WatchedFolder>,
    /// The protected entries that were seen.
    pub(in crate::resolve) found: Vec<Alias>,
    /// Where in `found` each identity is.
    identities: FxHashMap<Identity, usize>,
    /// A folder could not be read, for another cause than its absence or its mode.
    pub(in crate::resolve) fault: Option<String>,
    /// A watched folder changed so recently that an equal stamp proves nothing.
    pub(in crate::resolve) unsettled: bool,
    /// Protected folders that were not searched to the bottom.
    unfinished: Vec<Alias>,
    /// The files in those, and when they were listed.
    deep: Mutex<Option<(i128, FxHashMap<Identity, PathBuf>)>>,
}

impl Scan {
    /// Searches from `folder` for the patterns in `cursor`.
    pub(in crate::resolve) fn take(policy: &Policy, access: Access, folder: &Path, cursor: &Cursor) -> Self {
        let mut scanner = Scanner { policy, access, scan: Self::default(), subfolders: 0, nested_links: 0 };
        scanner.visit(&Alias { real: folder.to_owned(), spelling: folder.to_owned() }, cursor);
        let mut scan = scanner.scan;
        let now = sys::now();
        scan.unsettled = scan.fault.is_some()
            || scan.watched.iter().filter_map(|watched| watched.stamp).any(|(_, changed)| sys::is_recent(changed, now));
        scan
    }

    /// What this user cannot see, their agent cannot use. Any other error could hide a link.
    fn unless_faulty<T>(&mut self, folder: &Path, result: io::Result<T>) -> Option<T> {
        let is_harmless = |error: &io::Error| {
            sys::is_absent(error)
                || is_link_loop(error)
                || matches!(
                    error.kind(),
                    io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidFilename | io::ErrorKind::InvalidInput
                )
        };
        if let Some(error) = result.as_ref().err().filter(|error| !is_harmless(error)) {
            self.fault = Some(format!(
                "{} cannot be searched for links to protected places: {error}",
                crate::text::utf8(folder)
            ));
        }
        result.ok()
    }

    pub(in crate::resolve) fn is_empty(&self) -> bool {
        self.links.is_empty() && self.found.is_empty() && self.fault.is_none()
    }

    /// A protected name of the entry with this identity. A listing's inode is only a hint on
    /// layered file systems, so it is confirmed.
    pub(in crate::resolve) fn name_of(&self, identity: Identity) -> Option<&Alias> {
        self.identities
            .get(&identity)
            .map(|&index| &self.found[index])
            .filter(|entry| sys::ambient_lstat(&entry.real).is_ok_and(|stat| stat.identity == identity))
    }

    /// As [`Self::name_of`], searching protected folders to the bottom. Gaining a name updates a
    /// file's change time, which tells whether the last search could have missed it.
    pub(in crate::resolve) fn deep_name_of(&self, file: &Stat) -> Option<PathBuf> {
        let mut deep = self.deep.lock().unwrap_or_else(PoisonError::into_inner);
        if deep.as_ref().is_none_or(|(listed, _)| file.changed + sys::CLOCK_TICK_NANOS >= *listed) {
            *deep = Some((sys::now(), files_beneath(&self.unfinished)));
        }
        deep.as_ref()?.1.get(&file.identity).cloned()
    }
}

fn files_beneath(folders: &[Alias]) -> FxHashMap<Identity, PathBuf> {
    let mut files = FxHashMap::default();
    let mut pending = folders.to_vec();
    while let Some(folder) = pending.pop() {
        for entry in sys::ambient::read_dir(&folder.real).into_iter().flatten().flatten() {
            let spelling = folder.spelling.join(entry.file_name());
            match sys::ambient_lstat(&entry.path()) {
                Ok(stat) if stat.kind == Kind::Folder => pending.push(Alias { real: entry.path(), spelling }),
                Ok(stat) if stat.link_count > 1 => {
                    files.insert(stat.identity, spelling);
                }
                _ => {}
            }
        }
    }
    files
}

struct Scanner<'a> {
    policy: &'a Policy,
    access: Access,
    scan: Scan,
    /// How many more subfolders of the present protected place may be searched.
    subfolders: usize,
    nested_links: usize,
}

impl Scanner<'_> {
    /// The stamp is taken before the folder is read, so a change in between shows next time.
    fn watch(&mut self, folder: &Path, every_name: bool) -> Option<Identity> {
        let known = self.scan.watched.iter_mut().find(|watched| watched.path.as_os_str() == folder.as_os_str());
        if let Some(watched) = known {
            watched.every_name |= every_name;
            return watched.stamp.map(|(identity, _)| identity);
        }
        let stamp = stamp(folder);
        self.scan.watched.push(WatchedFolder { path: folder.to_owned(), stamp, every_name });
        stamp.map(|(identity, _)| identity)
    }

    fn matters(&self, cursor: &Cursor) -> bool {
        self.policy.matcher.is_live(cursor, self.access) || self.policy.claims_content(cursor, self.access)
    }

    fn visit(&mut self, folder: &Alias, cursor: &Cursor) {
        let matcher = &self.policy.matcher;
        let inside = self.policy.claims_content(cursor, self.access);
        let Some((device, _)) = self.watch(&folder.real, inside || matcher.takes_any_name(cursor)) else { return };
        for (name, kind, identity) in self.entries_of_interest(&folder.real, device, cursor) {
            let entry = Alias { real: folder.real.join(&name), spelling: folder.spelling.join(&name) };
            let step = |kind: Kind| matcher.step_nearby(cursor, &name, kind == Kind::Folder);
            if kind != Kind::Link {
                self.enter(entry, kind, identity, &step(kind), inside);
            } else if (self.matters(&step(Kind::File)) || self.matters(&step(Kind::Folder)))
                && let Some((target, stat)) = self.follow(entry)
            {
                self.nested_links += 1;
                self.enter(target, stat.kind, stat.identity, &step(stat.kind), inside);
                self.nested_links -= 1;
            }
        }
    }

    /// All that a protected folder holds, and elsewhere the entries that a pattern names.
    fn entries_of_interest(&mut self, folder: &Path, device: u64, cursor: &Cursor) -> Vec<(OsString, Kind, Identity)> {
        let matcher = &self.policy.matcher;
        let inside = self.policy.claims_content(cursor, self.access);
        let literal: Vec<_> = matcher.literal_names(cursor, self.access).collect();
        let must_list = inside || literal.len() > MOST_PROBES || matcher.has_wildcards(cursor, self.access);
        let mut entries = Vec::new();
        if must_list && let Some(listing) = self.scan.unless_faulty(folder, sys::ambient::read_dir(folder)) {
            for entry in listing.map_while(|entry| self.scan.unless_faulty(folder, entry)) {
                let name = entry.file_name();
                if let Ok(kind) = entry.file_type()
                    && (inside || matcher.knows(cursor, &name))
                {
                    entries.push((name, kind.into(), (device, sys::listed_inode(&entry))));
                }
            }
        } else {
            for name in literal {
                if let Some(stat) = self.scan.unless_faulty(folder, sys::ambient_lstat(&folder.join(name))) {
                    entries.push((name.to_owned(), stat.kind, stat.identity));
                }
            }
        }
        entries
    }

    fn enter(&mut self, entry: Alias, kind: Kind, identity: Identity, cursor: &Cursor, was_inside: bool) {
        // A staged file often reuses the inode of the file that was just judged, and is about to be it.
        if crate::resolve::target::is_staging_name(crate::resolve::locate::leaf(&entry.real)) {
            return;
        }
        let is_protected = self.policy.claims_content(cursor, self.access);
        if is_protected {
            self.scan.identities.insert(identity, self.scan.found.len());
            self.scan.found.push(entry.clone());
        }
        if kind != Kind::Folder || self.nested_links > MOST_NESTED_LINKS {
            return;
        }
        let leads_on = self.policy.matcher.literal_names(cursor, self.access).next().is_some()
            || self.policy.matcher.has_wildcards(cursor, self.access);
        if is_protected && !was_inside {
            self.subfolders = MOST_SUBFOLDERS;
        } else if is_protected && self.subfolders > 0 && !entry.spelling.ends_with(JOURNAL_VERSIONS) {
            self.subfolders -= 1;
        } else if !leads_on {
            if is_protected {
                self.scan.unfinished.push(entry);
            }
            return;
        }
        self.visit(&entry, cursor);
    }

    /// Records where a link leads, even if nothing is there yet.
    fn follow(&mut self, link: Alias) -> Option<(Alias, Stat)> {
        let located = locate(&link.real, Follow::All, false).ok()?;
        let stops = located.hops.iter().skip(1).map(|hop| (&hop.link, &hop.spelling));
        for (stop, real) in stops.chain([(&located.path, &located.path)]) {
            // Any of these folders could gain a link that sends the path elsewhere.
            for (height, folder) in stop.ancestors().skip(1).enumerate() {
                // Higher up, only a folder's removal makes room for one, and that is always heard.
                self.watch(folder, height <= located.missing);
            }
            self.scan.links.push(Alias { real: real.clone(), spelling: link.spelling.clone() });
        }
        Some((Alias { real: located.path, spelling: link.spelling }, located.stat?))
    }
}

/// A link that leads round in a circle leads to nothing.
fn is_link_loop(error: &io::Error) -> bool {
    #[cfg(unix)]
    return error.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error());
    #[cfg(not(unix))]
    return error.raw_os_error() == Some(1921);
}
