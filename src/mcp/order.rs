//! Keeps calls that touch the same path in the order sent, and lets the others run side by side.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use rmcp::model::JsonObject;
use serde_json::Value;
use tokio::sync::watch;

use crate::guard::Guard;
use crate::guard::change::touched_by;

/// For a call's place in the queue.
pub(super) fn footprint(name: &str, arguments: Option<&JsonObject>, guard: &Guard) -> Footprint {
    let mut paths = Vec::new();
    for value in ["path", "paths", "source", "destination"].into_iter().filter_map(|key| arguments?.get(key)) {
        let named = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for path in named.iter().filter_map(Value::as_str) {
            paths.extend(touched_by(guard, path.as_ref()));
        }
    }
    Footprint { paths: (!paths.is_empty()).then_some(paths), changes: crate::tools::changes_files(name) }
}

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

/// The tools that can make or remove a link, and so change where another call's path leads.
const REROUTING_TOOLS: [&str; 5] = ["move_file", "copy_file", "delete_file", "apply_patch", "undo"];

struct Queued {
    footprint: Arc<Footprint>,
    reroutes: bool,
    /// Closed when the call ends.
    ended: watch::Receiver<()>,
}

impl Queued {
    fn is_open(&self) -> bool {
        self.ended.has_changed().is_ok()
    }
}

/// The calls that have not ended, oldest first.
#[derive(Default)]
pub(super) struct Queue(Mutex<Vec<Queued>>);

/// A call's place in the queue. Dropping it lets later calls go ahead.
pub(super) struct Place {
    footprint: Arc<Footprint>,
    _open: watch::Sender<()>,
}

impl Queue {
    pub(super) fn take_place(&self, tool: &str, mut footprint: Footprint) -> Place {
        let mut calls = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        calls.retain(Queued::is_open);
        // Its paths were resolved before that call, and may lead anywhere after it.
        if calls.iter().any(|earlier| earlier.reroutes && footprint.must_follow(&earlier.footprint)) {
            footprint.paths = None;
        }
        let footprint = Arc::new(footprint);
        let (open, ended) = watch::channel(());
        calls.push(Queued { footprint: Arc::clone(&footprint), reroutes: REROUTING_TOOLS.contains(&tool), ended });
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
        let place = calls.iter().position(|call| Arc::ptr_eq(&call.footprint, own))?;
        let mut earlier = calls[..place].iter().rev().filter(|call| call.is_open());
        earlier.find(|call| own.must_follow(&call.footprint)).map(|call| call.ended.clone())
    }
}
