//! Keeps scans fresh, so that a link made after start-up is caught by the next call.
//!
//! A scan stands while the folders it read keep their stamps. Checking those costs a call for each
//! folder, so a guard that is used often asks the kernel to report changes, and skips the check
//! while it hears none. Mounts and other machines' writes are not reported, so the stamps are still
//! checked every [`TRUST`].

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::scan::{Alias, Scan, stamp};
use crate::decision::Access;
use crate::policy::{Cursor, Policy};
use crate::resolve::target::is_staging_name;
use crate::sys::Watcher;

const TRUST: Duration = Duration::from_millis(50);
/// Dropping a watcher takes milliseconds, which a short-lived process should not pay.
const CALLS_BEFORE_WATCHING: u32 = 200;
/// Bounds memory, and the kernel's watches, of which a user has few.
const MOST_FOLDERS: usize = 2048;

/// All that is known about other names for the entries of one folder.
#[derive(Debug)]
pub(in crate::resolve) struct KnownNames {
    pub(in crate::resolve) cursor: Cursor,
    pub(in crate::resolve) scans: Vec<Arc<Scan>>,
    /// Folders on the way that are mounted from a protected place.
    pub(in crate::resolve) mounts: Vec<Alias>,
}

#[derive(Debug)]
struct Dated<T> {
    /// The last epoch in which the value was known to be true.
    epoch: u64,
    value: Arc<T>,
}

/// What is known for one kind of access.
#[derive(Debug, Default)]
struct Cache {
    /// The scan for patterns that name a place.
    anchors: Option<Dated<Scan>>,
    /// For each folder, the scan for names that match anywhere.
    folders: FxHashMap<OsString, Dated<Scan>>,
    known_names: FxHashMap<OsString, Dated<KnownNames>>,
}

/// Divides time into epochs, within which nothing of interest has changed.
#[derive(Debug, Default)]
struct Epochs {
    epoch: u64,
    /// `None` makes the next call start a new epoch.
    began: Option<Instant>,
    calls: u32,
    watcher: Option<Watcher>,
    /// For each watch, whether every name in its folder matters.
    watches: FxHashMap<i32, bool>,
}

#[derive(Debug, Default)]
struct State {
    epochs: Epochs,
    /// Indexed by [`Access`].
    caches: [Cache; 2],
}

#[derive(Debug, Default)]
pub(in crate::resolve) struct OtherNames(Mutex<State>);

impl OtherNames {
    /// For a server, which will outlive the cost of a watcher.
    pub(in crate::resolve) fn watch_from_next_call(&self) {
        let epochs = &mut self.0.lock().unwrap_or_else(PoisonError::into_inner).epochs;
        epochs.calls = epochs.calls.max(CALLS_BEFORE_WATCHING - 1);
    }

    /// Drops the watcher, with all that it vouched for.
    pub(in crate::resolve) fn forget(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = State::default();
    }

    /// What is known in `folder`, which is resolved. Names that match anywhere are sought in it, in the
    /// folders above it and in `roots`.
    pub(in crate::resolve) fn known_in(
        &self,
        policy: &Policy,
        roots: &[PathBuf],
        folder: &Path,
        access: Access,
    ) -> Arc<KnownNames> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if state.caches.iter().any(|cache| cache.folders.len() > MOST_FOLDERS) {
            *state = State::default();
        }
        let State { epochs, caches } = &mut *state;
        epochs.advance(policy);
        let cache = &mut caches[access as usize];
        if let Some(known) = cache.known_names.get(folder.as_os_str())
            && known.epoch == epochs.epoch
        {
            return Arc::clone(&known.value);
        }
        let known = Arc::new(cache.gather(epochs, policy, roots, folder, access));
        cache.known_names.insert(folder.into(), Dated { epoch: epochs.epoch, value: Arc::clone(&known) });
        known
    }
}

impl Cache {
    fn gather(
        &mut self,
        epochs: &mut Epochs,
        policy: &Policy,
        roots: &[PathBuf],
        folder: &Path,
        access: Access,
    ) -> KnownNames {
        let matcher = &policy.matcher;
        let top = folder.ancestors().last().unwrap_or(folder);
        let anchors = epochs
            .renewed(self.anchors.take(), || Scan::take(policy, access, top, &matcher.anchored(&matcher.start())));
        let mut scans = vec![Arc::clone(&anchors.value)];
        self.anchors = Some(anchors);

        let mut on_the_way = Vec::new();
        let elsewhere = roots.iter().map(PathBuf::as_path).filter(|root| !folder.starts_with(root));
        for place in folder.ancestors().chain(elsewhere) {
            let known = self.folders.remove(place.as_os_str());
            let dated = epochs
                .renewed(known, || Scan::take(policy, access, place, &matcher.floating(&matcher.walk(place, true))));
            if let Some((identity, _)) = dated.value.watched.first().and_then(|own| own.stamp) {
                on_the_way.push((place, identity));
            }
            scans.push(Arc::clone(&dated.value));
            self.folders.insert(place.into(), dated);
        }
        scans.retain(|scan| !scan.is_empty());

        let mounts = on_the_way.into_iter().filter_map(|(place, identity)| {
            let entry = scans.iter().find_map(|scan| scan.name_of(identity))?;
            (entry.real != place).then(|| Alias { real: place.to_owned(), spelling: entry.spelling.clone() })
        });
        KnownNames { cursor: matcher.walk(folder, true), mounts: mounts.collect(), scans }
    }
}

impl Epochs {
    /// Starts a new epoch, unless the kernel vouches that nothing of interest has changed.
    fn advance(&mut self, policy: &Policy) {
        self.calls = self.calls.saturating_add(1);
        if self.calls == CALLS_BEFORE_WATCHING {
            self.watcher = Watcher::new();
            self.began = None;
        }
        let matters = |watch: i32, name: &OsStr| {
            !is_staging_name(name) && (self.watches.get(&watch) != Some(&false) || policy.matcher.mentions(name))
        };
        let quiet = self.watcher.as_ref().is_some_and(|watcher| !watcher.heard_change(matters));
        if !(quiet && self.began.is_some_and(|began| began.elapsed() < TRUST)) {
            self.epoch += 1;
            self.began = Some(Instant::now());
        }
    }

    fn renewed(&mut self, known: Option<Dated<Scan>>, take: impl Fn() -> Scan) -> Dated<Scan> {
        if let Some(known) = known
            && (known.epoch == self.epoch || (!known.value.unsettled && self.stands(&known.value)))
        {
            return Dated { epoch: self.epoch, ..known };
        }
        let mut scan = take();
        let mut epoch = self.epoch;
        if self.watcher.is_some() {
            // The watches began after the folders were read, so look again now that they are on.
            self.stands(&scan);
            let watched: Vec<_> = scan.watched.iter().map(|watched| watched.path.clone()).collect();
            scan = take();
            if !scan.watched.iter().map(|watched| &watched.path).eq(&watched) {
                epoch = 0;
                self.began = None;
            }
        }
        Dated { epoch, value: Arc::new(scan) }
    }

    /// Watches a scan's folders, then compares their stamps.
    fn stands(&mut self, scan: &Scan) -> bool {
        let mut unchanged = true;
        for watched in &scan.watched {
            let watch = self.watcher.as_ref().and_then(|watcher| watcher.watch(&watched.path));
            let stamp = stamp(&watched.path);
            match watch {
                Some(watch) => *self.watches.entry(watch).or_default() |= watched.every_name,
                // A folder that cannot be watched must be checked on every call.
                None if stamp.is_some() => self.began = None,
                None => {}
            }
            unchanged &= stamp == watched.stamp;
        }
        unchanged
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::thread::sleep;

    use super::{Access, Arc, KnownNames, MOST_FOLDERS, OtherNames, Path, Policy, Scan, TRUST};
    use crate::policy::{Anchors, Draft};

    struct Fixture(tempfile::TempDir, Policy, OtherNames);

    impl Fixture {
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join(".env"), "").unwrap();
            let policy = Draft::new(Vec::new()).compile(&Anchors::default()).unwrap();
            Self(folder, policy, OtherNames::default())
        }

        fn known_in(&self, folder: &Path) -> Arc<KnownNames> {
            self.2.known_in(&self.1, &[], folder, Access::Read)
        }

        fn own_scan(&self) -> Arc<Scan> {
            let known = self.known_in(self.0.path());
            Arc::clone(known.scans.iter().find(|scan| scan.watched[0].path == self.0.path()).unwrap())
        }

        /// Tried many times, since a pause or a neighbour's change can come between any two calls.
        fn reuses_names_across(&self, change: impl Fn(usize)) -> bool {
            (0..40).any(|round| {
                let before = self.known_in(self.0.path());
                change(round);
                Arc::ptr_eq(&before, &self.known_in(self.0.path()))
            })
        }
    }

    #[test]
    fn names_are_reused_only_while_the_kernel_vouches_for_them() {
        let fixture = Fixture::new();
        let create = |name: String| std::fs::write(fixture.0.path().join(name), "").unwrap();
        assert!(!fixture.reuses_names_across(drop));
        fixture.2.watch_from_next_call();
        assert!(fixture.reuses_names_across(|round| create(format!("plain{round}"))));
        assert!(!fixture.reuses_names_across(|round| create(format!(".env.{round}"))));
        let before = fixture.known_in(fixture.0.path());
        sleep(TRUST);
        assert!(!Arc::ptr_eq(&before, &fixture.known_in(fixture.0.path())));
    }

    #[test]
    fn a_settled_scan_stands_until_its_folder_changes() {
        let fixture = Fixture::new();
        while fixture.own_scan().unsettled {
            sleep(TRUST);
        }
        let settled = fixture.own_scan();
        assert!(Arc::ptr_eq(&settled, &fixture.own_scan()));
        std::fs::write(fixture.0.path().join("other"), "").unwrap();
        assert!(!Arc::ptr_eq(&settled, &fixture.own_scan()));
    }

    #[test]
    fn memory_is_bounded() {
        let fixture = Fixture::new();
        let deep = |index: usize| fixture.0.path().join(format!("{index}{}", "/d".repeat(30)));
        let held = |index| {
            fixture.known_in(&deep(index));
            fixture.2.0.lock().unwrap().caches[Access::Read as usize].folders.len()
        };
        let most = (0..MOST_FOLDERS / 25).map(held).max().unwrap();
        assert!((MOST_FOLDERS..MOST_FOLDERS + 50).contains(&most), "{most}");
    }
}
