//! Runs calls without the GIL, and keeps `fork` from cutting through one.
//!
//! A child inherits every lock that another thread held, and nobody is left to release it. So a fork waits until
//! no call is running, and closes the handles that two processes cannot share. The gate is made of atomics, since
//! a lock of its own could be inherited in the same way.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use pyo3::prelude::*;

static RUNNING: AtomicUsize = AtomicUsize::new(0);
static FORKING: AtomicUsize = AtomicUsize::new(0);
static GUARDS: Mutex<Vec<Weak<saferoot::Guard>>> = Mutex::new(Vec::new());

const PAUSE: Duration = Duration::from_micros(200);

fn enter() {
    RUNNING.fetch_add(1, SeqCst);
    while FORKING.load(SeqCst) > 0 {
        leave();
        std::thread::sleep(PAUSE);
        RUNNING.fetch_add(1, SeqCst);
    }
}

fn leave() {
    RUNNING.fetch_sub(1, SeqCst);
}

/// Keeps the count right after a panic.
struct Finally(fn());

impl Drop for Finally {
    fn drop(&mut self) {
        self.0();
    }
}

pub(crate) fn without_gil<T: Send>(py: Python<'_>, call: impl FnOnce() -> T + Send) -> T {
    py.detach(|| {
        enter();
        let _leave = Finally(leave);
        call()
    })
}

/// Runs Python code from inside a call that holds no lock. That code may fork, or use a guard.
pub(crate) fn call_back<T>(code: impl FnOnce(Python<'_>) -> T) -> T {
    leave();
    let _enter = Finally(enter);
    Python::attach(code)
}

/// Locked only inside a call or a fork.
fn guards() -> MutexGuard<'static, Vec<Weak<saferoot::Guard>>> {
    GUARDS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has the guard's handles closed before each fork. For use inside a call.
pub(crate) fn register(guard: saferoot::Guard) -> Arc<saferoot::Guard> {
    let (guard, mut guards) = (Arc::new(guard), guards());
    if guards.len() == guards.capacity() {
        guards.retain(|guard| guard.strong_count() > 0);
    }
    guards.push(Arc::downgrade(&guard));
    guard
}

#[pyfunction]
pub(crate) fn before_fork(py: Python<'_>) {
    FORKING.fetch_add(1, SeqCst);
    py.detach(|| {
        while RUNNING.load(SeqCst) > 0 {
            std::thread::sleep(PAUSE);
        }
    });
    for guard in guards().iter().filter_map(Weak::upgrade) {
        guard.close_handles();
    }
}

#[pyfunction]
pub(crate) fn after_fork_in_parent() {
    FORKING.fetch_sub(1, SeqCst);
}

#[pyfunction]
pub(crate) fn after_fork_in_child() {
    RUNNING.store(0, SeqCst);
    FORKING.store(0, SeqCst);
}
