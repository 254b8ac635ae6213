//! Keeps calls that touch the same path in the order sent, and lets the others run side by side.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::watch;

/// What a call may touch.
pub(super) struct Footprint {
    /// Resolved, each with all beneath it. `None` if it could be any path.
    pub(super) paths: Option<Vec<PathBuf>>,
    pub(super) changes: bool,
}

impl Footprint {
    fn must_follow(&self, earlier: &Self) -> bool {
        let overlaps = match (&self.paths, &earlier.paths) {
            (Some(ours), Some(theirs)) => {
                ours.iter().any(|one| theirs.iter().any(|other| one.starts_with(other) || other.starts_with(one)))
            }
            _ => true,
        };
        (self.changes || earlier.changes) && overlaps
    }
}

/// The calls that have not ended, oldest first. A call has ended when its channel is closed.
#[derive(Default)]
pub(super) struct Queue(Mutex<Vec<(Arc<Footprint>, watch::Receiver<()>)>>);

/// A call's place in the queue. Dropping it lets later calls go ahead.
pub(super) struct Place {
    footprint: Arc<Footprint>,
    _open: watch::Sender<()>,
}

impl Queue {
    pub(super) fn take_place(&self, footprint: Footprint) -> Place {
        let footprint = Arc::new(footprint);
        let (open, ended) = watch::channel(());
        let mut calls = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        calls.retain(|(_, ended)| ended.has_changed().is_ok());
        calls.push((Arc::clone(&footprint), ended));
        Place { footprint, _open: open }
    }

    /// Waits for every earlier call that must go first.
    pub(super) async fn wait_for_turn(&self, place: &Place) {
        while let Some(mut earlier) = self.last_before(&place.footprint) {
            // Nothing is ever sent, so this returns when that call ends.
            let _ = earlier.changed().await;
        }
    }

    fn last_before(&self, own: &Arc<Footprint>) -> Option<watch::Receiver<()>> {
        let calls = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let place = calls.iter().position(|(footprint, _)| Arc::ptr_eq(footprint, own))?;
        let mut earlier = calls[..place].iter().rev().filter(|(_, ended)| ended.has_changed().is_ok());
        earlier.find(|(footprint, _)| own.must_follow(footprint)).map(|(_, ended)| ended.clone())
    }
}
