//! Reads the history.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::time::{Duration, SystemTime};

use camino::Utf8PathBuf;
use rusqlite::named_params;

use crate::error::Failure;
use crate::guard::Guard;
use crate::resolve::Follow;
use crate::sys::nanoseconds;
use crate::text::utf8;

/// One entry of the history. It never holds a file's content.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Event {
    /// The number that undo accepts. The files of one patch share it.
    pub id: u64,
    /// When it began.
    pub time: SystemTime,
    /// The session that it belongs to.
    pub session: Option<String>,
    /// A receipt's action, `read` or `command`.
    pub action: String,
    /// A receipt's status, `allowed` for a command, `changed` for a change by other means that could not
    /// be verified, or `started` if the outcome was never recorded.
    pub status: String,
    /// The resolved path. For a command, its working directory.
    pub path: Utf8PathBuf,
    /// One line that says what happened.
    pub footer: String,
    /// Whether the change has been taken back.
    pub undone: bool,
    /// The receipt, refusal or command verdict, as JSON.
    pub(crate) detail: serde_json::Value,
}

/// Which events to return.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct LogFilter {
    session: Option<String>,
    path: Option<PathBuf>,
    status: Option<String>,
    action: Option<String>,
    since: Option<SystemTime>,
    until: Option<SystemTime>,
    limit: Option<u64>,
}

impl LogFilter {
    /// Every event.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this session's.
    pub fn session(self, session: impl Into<String>) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    /// Only those at or beneath this path.
    pub fn path(self, path: impl AsRef<Path>) -> Self {
        Self { path: Some(path.as_ref().to_owned()), ..self }
    }

    /// Only those with this [`Event::status`].
    pub fn status(self, status: impl Into<String>) -> Self {
        Self { status: Some(status.into()), ..self }
    }

    /// Only those with this [`Event::action`].
    pub fn action(self, action: impl Into<String>) -> Self {
        Self { action: Some(action.into()), ..self }
    }

    /// Only those at or after this time.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(time), ..self }
    }

    /// Only those before this time.
    pub fn until(self, time: SystemTime) -> Self {
        Self { until: Some(time), ..self }
    }

    /// Only the newest `count`.
    pub fn limit(self, count: u64) -> Self {
        Self { limit: Some(count), ..self }
    }
}

impl Guard {
    /// The history, oldest first.
    pub fn log(&self, filter: &LogFilter) -> Result<Vec<Event>, Failure> {
        let resolved =
            |follow| filter.path.as_ref().map(|path| utf8(&self.resolver.resolved(path, follow)).into_string());
        let (path, entry) = (resolved(Follow::All), resolved(Follow::Parents));
        let beneath = path.as_ref().map(|path| format!("{}{MAIN_SEPARATOR}", path.trim_end_matches(MAIN_SEPARATOR)));
        let milliseconds = |time: Option<SystemTime>| time.map(|time| (nanoseconds(time) / 1_000_000) as i64);
        self.require_journal()?.read(|connection| {
            let mut statement = connection.prepare(
                "SELECT change, time_ms, session, action, status, path, summary, detail,
                        (SELECT undone FROM events AS first WHERE first.id = events.change)
                 FROM events
                 WHERE (:session IS NULL OR session = :session)
                   AND (:path IS NULL OR path IN (:path, :entry) OR substr(path, 1, length(:beneath)) = :beneath
                        OR (action = 'moved' AND :entry IN (detail ->> 'from', detail ->> 'resolved')))
                   AND (:status IS NULL OR status = :status) AND (:action IS NULL OR action = :action)
                   AND (:since IS NULL OR time_ms >= :since) AND (:until IS NULL OR time_ms < :until)
                 ORDER BY id DESC LIMIT :limit",
            )?;
            let parameters = named_params! {
                ":session": filter.session, ":path": path, ":entry": entry, ":beneath": beneath,
                ":status": filter.status, ":action": filter.action,
                ":since": milliseconds(filter.since), ":until": milliseconds(filter.until),
                ":limit": filter.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1),
            };
            let mut events = statement.query_map(parameters, event)?.collect::<Result<Vec<_>, _>>()?;
            events.reverse();
            Ok(events)
        })
    }
}

fn event(row: &rusqlite::Row<'_>) -> rusqlite::Result<Event> {
    Ok(Event {
        id: row.get::<_, i64>(0)? as u64,
        time: SystemTime::UNIX_EPOCH + Duration::from_millis(row.get::<_, i64>(1)?.max(0) as u64),
        session: row.get(2)?,
        action: row.get(3)?,
        status: row.get(4)?,
        path: row.get::<_, String>(5)?.into(),
        footer: row.get(6)?,
        detail: serde_json::from_str(&row.get::<_, String>(7)?).unwrap_or_default(),
        undone: row.get::<_, Option<bool>>(8)?.unwrap_or(false),
    })
}
