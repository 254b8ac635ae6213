//! The history, filtered.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::Failure;
use crate::history::History;
use crate::journal::{Event, EventQuery};
use crate::resolve::Follow;
use crate::text::utf8;

/// Which events to return.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct LogFilter {
    path: Option<PathBuf>,
    query: EventQuery,
}

impl LogFilter {
    /// Every event.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this session's.
    pub fn session(mut self, session: impl Into<String>) -> Self {
        self.query.session = Some(session.into());
        self
    }

    /// Only those at or beneath this path.
    pub fn path(self, path: impl AsRef<Path>) -> Self {
        Self { path: Some(path.as_ref().to_owned()), ..self }
    }

    /// Only those with this [`Event::status`].
    pub fn status(mut self, status: impl Into<String>) -> Self {
        self.query.status = Some(status.into());
        self
    }

    /// Only those with this [`Event::action`].
    pub fn action(mut self, action: impl Into<String>) -> Self {
        self.query.action = Some(action.into());
        self
    }

    /// Only those at or after this time.
    pub fn since(mut self, time: SystemTime) -> Self {
        self.query.since = Some(time);
        self
    }

    /// Only those before this time.
    pub fn until(mut self, time: SystemTime) -> Self {
        self.query.until = Some(time);
        self
    }

    /// Only the newest `count`.
    pub fn limit(mut self, count: u64) -> Self {
        self.query.limit = Some(count);
        self
    }
}

impl History {
    /// The history, oldest first.
    pub(crate) fn log(&self, filter: &LogFilter) -> Result<Vec<Event>, Failure> {
        let mut events = Vec::new();
        self.visit_log(filter, |event| {
            events.push(event);
            ControlFlow::Continue(())
        })?;
        Ok(events)
    }

    /// As [`Self::log`], one event at a time. `visit` must not use the guard.
    pub(crate) fn visit_log(
        &self,
        filter: &LogFilter,
        visit: impl FnMut(Event) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        let resolved =
            |follow| Some(utf8(&self.project.resolver().resolved(filter.path.as_ref()?, follow)).into_string());
        let query =
            EventQuery { path: resolved(Follow::All), entry: resolved(Follow::Parents), ..filter.query.clone() };
        self.settled_journal()?.visit_events(&query, visit)
    }
}
