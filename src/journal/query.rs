//! Reads the history.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::{OptionalExtension, Row, named_params};

use super::Journal;
use super::event::{ChangeId, Event, Outcome};
use super::state::State;
use super::versions::{Location, Version};
use crate::error::{Code, Failure};
use crate::sys::{nanoseconds, path_bytes, path_from_bytes};

/// Which events to return. An absent field does not limit them.
#[derive(Debug, Clone, Default)]
pub(crate) struct EventQuery {
    pub(crate) session: Option<String>,
    /// Events at or beneath this resolved path.
    pub(crate) path: Option<String>,
    /// The same path with its last link not followed, as a move or delete records it.
    pub(crate) entry: Option<String>,
    pub(crate) status: Option<String>,
    pub(crate) action: Option<String>,
    pub(crate) since: Option<SystemTime>,
    pub(crate) until: Option<SystemTime>,
    /// Only the newest.
    pub(crate) limit: Option<u64>,
}

/// One path of one attempted change.
pub(crate) struct Attempt {
    pub(crate) id: i64,
    pub(crate) change: ChangeId,
    pub(crate) outcome: Outcome,
    pub(crate) path: String,
    pub(crate) footer: String,
    pub(crate) stamp: Option<String>,
    /// The path that it moved away or deleted, with all beneath it.
    pub(crate) vacated: Option<String>,
    /// It failed because its arguments could not be used.
    pub(crate) is_unusable: bool,
}

const ATTEMPT_COLUMNS: &str = "id, change, status, path, summary, stamp,
    CASE WHEN status != 'verified' THEN NULL WHEN action = 'deleted' THEN path
         WHEN action = 'moved' THEN detail ->> 'from' END,
    detail ->> 'code' IS 'invalid-input'";

/// One path's part in a recorded change.
#[derive(Debug)]
pub(crate) struct RecordedStep {
    pub(crate) before: State,
    pub(crate) version: Option<Version>,
    pub(crate) after: State,
    pub(crate) incidental: bool,
    /// The agent could not read the previous version.
    pub(crate) unseen: bool,
}

impl Journal {
    /// Oldest first.
    pub(crate) fn events(&self, query: &EventQuery) -> Result<Vec<Event>, Failure> {
        let beneath =
            query.path.as_ref().map(|path| format!("{}{MAIN_SEPARATOR}", path.trim_end_matches(MAIN_SEPARATOR)));
        let milliseconds = |time: Option<SystemTime>| time.map(|time| (nanoseconds(time) / 1_000_000) as i64);
        self.read(|connection| {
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
                ":session": query.session, ":path": query.path, ":entry": query.entry, ":beneath": beneath,
                ":status": query.status, ":action": query.action,
                ":since": milliseconds(query.since), ":until": milliseconds(query.until),
                ":limit": query.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1),
            };
            let mut events = statement.query_map(parameters, event)?.collect::<Result<Vec<_>, _>>()?;
            events.reverse();
            Ok(events)
        })
    }

    /// What a session has attempted since its last turn ended, oldest first.
    pub(crate) fn attempts_of_turn(&self, session: Option<&str>) -> Result<Vec<Attempt>, Failure> {
        // Only `=` uses the index, and only `IS` finds no session.
        let is = if session.is_some() { "=" } else { "IS" };
        let query = format!(
            "SELECT {ATTEMPT_COLUMNS} FROM events
             WHERE session {is} ?1 AND kind = 'change'
               AND id > coalesce((SELECT event FROM turns WHERE session = coalesce(?1, '')), 0)
             ORDER BY id"
        );
        self.read(|connection| {
            Ok(connection.prepare(&query)?.query_map([session], attempt)?.collect::<Result<_, _>>()?)
        })
    }

    /// What an agent's own tool call announced, if its outcome is not recorded yet.
    #[cfg(feature = "cli")]
    pub(crate) fn attempts_of_call(&self, session: Option<&str>, call: &str) -> Result<Vec<Attempt>, Failure> {
        let query = format!(
            "WITH latest AS (SELECT change FROM events WHERE call = ? AND session IS ? AND status = ? ORDER BY id DESC LIMIT 1)
             SELECT {ATTEMPT_COLUMNS} FROM events WHERE id >= (SELECT change FROM latest) AND change IN latest"
        );
        let values = (call, session, Outcome::Started.as_str());
        self.read(|connection| Ok(connection.prepare(&query)?.query_map(values, attempt)?.collect::<Result<_, _>>()?))
    }

    /// For each path, the state before its first step and after its last.
    pub(crate) fn steps(&self, change: ChangeId) -> Result<BTreeMap<PathBuf, RecordedStep>, Failure> {
        self.read(|connection| {
            let query =
                "SELECT path, before, after, passing, size, file, content, unseen FROM steps WHERE change = ? ORDER BY rowid";
            let mut statement = connection.prepare(query)?;
            let mut rows = statement.query([change])?;
            let mut paths: BTreeMap<PathBuf, RecordedStep> = BTreeMap::new();
            while let Some(row) = rows.next()? {
                let path = path_from_bytes(&row.get::<_, Vec<u8>>(0)?).into_owned();
                let step = self.step(row)?;
                if let Some(earlier) = paths.get_mut(&path) {
                    earlier.after = step.after;
                    earlier.incidental &= step.incidental;
                } else {
                    paths.insert(path, step);
                }
            }
            Ok(paths)
        })
    }

    fn step(&self, row: &Row<'_>) -> Result<RecordedStep, Failure> {
        let state = |column: usize| {
            serde_json::from_str::<State>(&row.get::<_, String>(column)?)
                .map_err(|error| Failure::new(Code::Journal, error.to_string()))
        };
        let location = match row.get::<_, Option<String>>(5)? {
            Some(name) => Some(Location::File(self.versions_folder()?.join(name))),
            None => row.get::<_, Option<Vec<u8>>>(6)?.map(Location::Row),
        };
        let len = row.get::<_, i64>(4)? as u64;
        let version = location.map(|location| Version { len, location });
        Ok(RecordedStep { before: state(1)?, after: state(2)?, incidental: row.get(3)?, unseen: row.get(7)?, version })
    }

    /// The newest changes that stand and can be taken back, of those that `wanted` accepts a path of.
    pub(crate) fn undoable(
        &self,
        session: Option<&str>,
        wanted: impl Fn(ChangeId, &Path) -> bool,
        most: usize,
    ) -> Result<Vec<ChangeId>, Failure> {
        self.read(|connection| {
            let mut statement = connection.prepare(
                "SELECT change, path FROM events
                 WHERE kind = 'change' AND reverts IS NULL AND (?1 IS NULL OR session = ?1)
                   AND NOT (SELECT undone FROM events AS first WHERE first.id = events.change)
                   AND EXISTS (SELECT 1 FROM steps WHERE steps.change = events.change)
                 ORDER BY id DESC",
            )?;
            let mut rows = statement.query([session])?;
            let mut changes = Vec::new();
            while changes.len() < most
                && let Some(row) = rows.next()?
            {
                let change = row.get(0)?;
                if changes.last() != Some(&change) && wanted(change, Path::new(&row.get::<_, String>(1)?)) {
                    changes.push(change);
                }
            }
            Ok(changes)
        })
    }

    /// Whether a later change to the path still stands.
    pub(crate) fn has_later_change(&self, change: ChangeId, path: &Path) -> Result<bool, Failure> {
        let query = "SELECT EXISTS (SELECT 1 FROM steps JOIN events ON events.id = steps.change
                     WHERE steps.change > ? AND steps.path = ? AND reverts IS NULL AND NOT undone)";
        self.read(|connection| Ok(connection.query_row(query, (change, path_bytes(path)), |row| row.get(0))?))
    }

    /// `None` if there is no such change.
    pub(crate) fn is_undone(&self, change: ChangeId) -> Result<Option<bool>, Failure> {
        let query = "SELECT undone FROM events WHERE id = ?1 AND change = ?1";
        self.read(|connection| Ok(connection.query_row(query, [change], |row| row.get(0)).optional()?))
    }
}

fn attempt(row: &Row<'_>) -> rusqlite::Result<Attempt> {
    let (id, change, outcome, path, footer, stamp, vacated, is_unusable) = row.try_into()?;
    Ok(Attempt { id, change, outcome, path, footer, stamp, vacated, is_unusable })
}

fn event(row: &Row<'_>) -> rusqlite::Result<Event> {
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
