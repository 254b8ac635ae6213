//! Keeps surveys fresh, so that a link made after start-up is caught by the next call.
//!
//! A survey stands while the folders it read keep their stamps. Checking those costs a call for each
//! folder, so a guard that is used often asks the kernel to report changes, and skips the check
//! while it hears none. Mounts and other machines' writes are not reported, so the stamps are still
//! checked every [`TRUST`].

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::survey::{Alias, Survey, stamp};
use super::target::is_staging_name;
use crate::decision::Access;
use crate::policy::{Cursor, Policy};
use crate::sys::Watcher;

const TRUST: Duration = Duration::from_millis(50);
/// Dropping a watcher takes milliseconds, which a short-lived process should not pay.
const CALLS_BEFORE_WATCHING: u32 = 200;
/// Bounds memory, and the kernel's watches, of which a user has few.
const MOST_FOLDERS: usize = 2048;

/// All that is known about other names for the entries of one folder.
#[derive(Debug)]
pub(super) struct View {
    pub(super) cursor: Cursor,
    pub(super) surveys: Vec<Arc<Survey>>,
    /// Folders on the way that are mounted from a protected place.
    pub(super) mounts: Vec<Alias>,
}

/// A value, and the last epoch in which it was known to be true.
type Dated<T> = (u64, Arc<T>);

#[derive(Debug, Default)]
struct Shelf {
    anchors: Option<Dated<Survey>>,
    folders: FxHashMap<OsString, Dated<Survey>>,
    views: FxHashMap<OsString, Dated<View>>,
}

#[derive(Debug, Default)]
struct Freshness {
    epoch: u64,
    began: Option<Instant>,
    calls: u32,
    watcher: Option<Watcher>,
    /// For each watch, whether every name in its folder matters.
    watches: FxHashMap<i32, bool>,
}

#[derive(Debug, Default)]
pub(super) struct Aliases(Mutex<(Freshness, [Shelf; 2])>);

impl Aliases {
    /// For a server, which will outlive the cost of a watcher.
    pub(super) fn watch_from_next_call(&self) {
        let freshness = &mut self.0.lock().unwrap_or_else(PoisonError::into_inner).0;
        freshness.calls = freshness.calls.max(CALLS_BEFORE_WATCHING - 1);
    }

    /// The view from `folder`, which is resolved. Names that match anywhere are sought in it, in the
    /// folders above it and in `roots`.
    pub(super) fn view(&self, policy: &Policy, roots: &[PathBuf], folder: &Path, access: Access) -> Arc<View> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if state.1.iter().any(|shelf| shelf.folders.len() > MOST_FOLDERS) {
            *state = Default::default();
        }
        let (freshness, shelves) = &mut *state;
        freshness.advance(policy);
        let shelf = &mut shelves[access as usize];
        if let Some((epoch, view)) = shelf.views.get(folder.as_os_str())
            && *epoch == freshness.epoch
        {
            return Arc::clone(view);
        }
        let view = Arc::new(shelf.build_view(freshness, policy, roots, folder, access));
        shelf.views.insert(folder.into(), (freshness.epoch, Arc::clone(&view)));
        view
    }
}

impl Shelf {
    fn build_view(
        &mut self,
        freshness: &mut Freshness,
        policy: &Policy,
        roots: &[PathBuf],
        folder: &Path,
        access: Access,
    ) -> View {
        let matcher = &policy.matcher;
        let top = folder.ancestors().last().unwrap_or(folder);
        let anchors = freshness.renewed(self.anchors.take(), || {
            Survey::take(policy, access, top, &matcher.split(&matcher.start(), false))
        });
        let mut surveys = vec![Arc::clone(&anchors.1)];
        self.anchors = Some(anchors);

        let mut on_the_way = Vec::new();
        let elsewhere = roots.iter().map(PathBuf::as_path).filter(|root| !folder.starts_with(root));
        for place in folder.ancestors().chain(elsewhere) {
            let known = self.folders.remove(place.as_os_str());
            let dated = freshness.renewed(known, || {
                Survey::take(policy, access, place, &matcher.split(&matcher.walk(place, true), true))
            });
            on_the_way
                .extend(dated.1.witnesses.first().and_then(|own| own.stamp).map(|(identity, _)| (place, identity)));
            surveys.push(Arc::clone(&dated.1));
            self.folders.insert(place.into(), dated);
        }
        surveys.retain(|survey| !survey.is_empty());

        let mounts = on_the_way.into_iter().filter_map(|(place, identity)| {
            let entry = surveys.iter().find_map(|survey| survey.name_of(identity))?;
            (entry.real != place).then(|| Alias { real: place.to_owned(), spelling: entry.spelling.clone() })
        });
        View { cursor: matcher.walk(folder, true), mounts: mounts.collect(), surveys }
    }
}

impl Freshness {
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

    fn renewed(&mut self, known: Option<Dated<Survey>>, take: impl Fn() -> Survey) -> Dated<Survey> {
        match known {
            Some((epoch, survey)) if epoch == self.epoch => return (epoch, survey),
            Some((_, survey)) if !survey.unsettled && self.stands(&survey) => return (self.epoch, survey),
            _ => {}
        }
        let mut survey = take();
        let mut epoch = self.epoch;
        if self.watcher.is_some() {
            // The watches began after the folders were read, so look again now that they are on.
            self.stands(&survey);
            let watched: Vec<_> = survey.witnesses.iter().map(|witness| witness.path.clone()).collect();
            survey = take();
            if !survey.witnesses.iter().map(|witness| &witness.path).eq(&watched) {
                (epoch, self.began) = (0, None);
            }
        }
        (epoch, Arc::new(survey))
    }

    /// Watches a survey's folders, then compares their stamps.
    fn stands(&mut self, survey: &Survey) -> bool {
        let mut unchanged = true;
        for witness in &survey.witnesses {
            let watch = self.watcher.as_ref().and_then(|watcher| watcher.watch(&witness.path));
            let stamp = stamp(&witness.path);
            match watch {
                Some(watch) => *self.watches.entry(watch).or_default() |= witness.every_name,
                // A folder that cannot be watched must be checked on every call.
                None if stamp.is_some() => self.began = None,
                None => {}
            }
            unchanged &= stamp == witness.stamp;
        }
        unchanged
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::thread::sleep;

    use super::{Access, Aliases, Arc, MOST_FOLDERS, Path, Policy, Survey, TRUST, View};
    use crate::policy::{Anchors, Draft};

    struct Fixture(tempfile::TempDir, Policy, Aliases);

    impl Fixture {
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join(".env"), "").unwrap();
            let policy = Draft::new(Vec::new()).compile(&Anchors::default()).unwrap();
            Self(folder, policy, Aliases::default())
        }

        fn view(&self, folder: &Path) -> Arc<View> {
            self.2.view(&self.1, &[], folder, Access::Read)
        }

        fn own_survey(&self) -> Arc<Survey> {
            let view = self.view(self.0.path());
            Arc::clone(view.surveys.iter().find(|survey| survey.witnesses[0].path == self.0.path()).unwrap())
        }

        /// Tried many times, since a pause or a neighbour's change can come between any two calls.
        fn reuses_a_view_across(&self, change: impl Fn(usize)) -> bool {
            (0..40).any(|round| {
                let before = self.view(self.0.path());
                change(round);
                Arc::ptr_eq(&before, &self.view(self.0.path()))
            })
        }
    }

    #[test]
    fn a_view_is_reused_only_while_the_kernel_vouches_for_it() {
        let fixture = Fixture::new();
        let create = |name: String| std::fs::write(fixture.0.path().join(name), "").unwrap();
        assert!(!fixture.reuses_a_view_across(drop));
        fixture.2.watch_from_next_call();
        assert!(fixture.reuses_a_view_across(|round| create(format!("plain{round}"))));
        assert!(!fixture.reuses_a_view_across(|round| create(format!(".env.{round}"))));
        let before = fixture.view(fixture.0.path());
        sleep(TRUST);
        assert!(!Arc::ptr_eq(&before, &fixture.view(fixture.0.path())));
    }

    #[test]
    fn a_settled_survey_stands_until_its_folder_changes() {
        let fixture = Fixture::new();
        while fixture.own_survey().unsettled {
            sleep(TRUST);
        }
        let settled = fixture.own_survey();
        assert!(Arc::ptr_eq(&settled, &fixture.own_survey()));
        std::fs::write(fixture.0.path().join("other"), "").unwrap();
        assert!(!Arc::ptr_eq(&settled, &fixture.own_survey()));
    }

    #[test]
    fn memory_is_bounded() {
        let fixture = Fixture::new();
        let deep = |index: usize| fixture.0.path().join(format!("{index}{}", "/d".repeat(30)));
        let held = |index| {
            fixture.view(&deep(index));
            fixture.2.0.lock().unwrap().1[Access::Read as usize].folders.len()
        };
        let most = (0..MOST_FOLDERS / 25).map(held).max().unwrap();
        assert!((MOST_FOLDERS..MOST_FOLDERS + 50).contains(&most), "{most}");
    }
}
