//! The tool calls that have been read and not yet answered. It bounds the server's memory when a
//! client sends faster than it reads: only a few replies exist at once, and input is left in the pipe
//! once enough of it is waiting.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use rmcp::model::RequestId;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

const MOST_WAITING_BYTES: usize = 32 << 20;
const MOST_WAITING_CALLS: usize = 1024;
const MOST_REPLIES: usize = 8;

#[derive(Default)]
struct Calls {
    /// Each one's size, and its permit to hold a reply once it has that.
    by_id: HashMap<RequestId, (usize, Option<OwnedSemaphorePermit>)>,
    bytes: usize,
}

pub(super) struct Backlog {
    calls: Mutex<Calls>,
    /// For reads and for changes apart, since changes that wait for a lock must not hold up reads.
    replies: [Arc<Semaphore>; 2],
    /// These wake the thread that reads input, and the task that waits for the last answer.
    has_room: Condvar,
    has_shrunk: Notify,
}

impl Backlog {
    pub(super) fn new() -> Self {
        let replies = [(); 2].map(|()| Arc::new(Semaphore::new(MOST_REPLIES)));
        Self { calls: Mutex::default(), replies, has_room: Condvar::new(), has_shrunk: Notify::new() }
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a call, after blocking until there is room for it.
    pub(super) fn admit(&self, id: RequestId, bytes: usize) {
        let is_full = |calls: &mut Calls| calls.bytes > MOST_WAITING_BYTES || calls.by_id.len() >= MOST_WAITING_CALLS;
        let mut calls = self.has_room.wait_while(self.calls(), is_full).unwrap_or_else(PoisonError::into_inner);
        let replaced = calls.by_id.insert(id, (bytes, None));
        calls.bytes = calls.bytes + bytes - replaced.map_or(0, |(bytes, _)| bytes);
    }

    /// Waits until the call may make its reply.
    pub(super) async fn reserve_reply(&self, id: &RequestId, changes: bool) {
        let permit = Arc::clone(&self.replies[usize::from(changes)]).acquire_owned().await.ok();
        if let Some((_, reserved)) = self.calls().by_id.get_mut(id) {
            *reserved = permit;
        }
    }

    /// Forgets a call that has been answered or cancelled.
    pub(super) fn remove(&self, id: &RequestId) {
        let mut calls = self.calls();
        calls.bytes -= calls.by_id.remove(id).map_or(0, |(bytes, _)| bytes);
        self.has_room.notify_one();
        self.has_shrunk.notify_one();
    }

    pub(super) async fn until_empty(&self) {
        while !self.calls().by_id.is_empty() {
            self.has_shrunk.notified().await;
        }
    }
}
