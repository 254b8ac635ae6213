//! Tells whoever is waiting how long work is coming along.

use std::fmt;
use std::sync::Arc;

type Report = dyn Fn(&str, usize, usize) + Send + Sync + std::panic::RefUnwindSafe;

/// Called with what is being done, how many items are done, and how many there are. The default tells nobody.
#[derive(Clone, Default)]
pub(crate) struct Progress(pub(crate) Option<Arc<Report>>);

impl Progress {
    pub(crate) fn report(&self, work: &str, done: usize, total: usize) {
        if let Some(report) = &self.0 {
            report(work, done, total);
        }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress").finish_non_exhaustive()
    }
}
