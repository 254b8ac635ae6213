//! Reads events and steps.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{MAIN_SEPARATOR, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::{Row, named_params};

use super::Journal;
use super::event::{ChangeId, Event, Outcome};
use super::state::{RepositoryState, State};
use super::store::{SMALL_BLOBS, VERSION_COLUMNS, Version};
use crate::error::{Code, Failure};
use crate::sys::{nanoseconds, path_from_bytes};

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

/// One path of one attempted change, or one command.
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
    pub(crate) command: Option<String>,
}

const ATTEMPT_COLUMNS: &str = "id, change, status, path, summary, stamp,
    CASE WHEN status != 'verified' THEN NULL WHEN action = 'deleted' THEN path
         WHEN action = 'moved' THEN detail ->> 'from' END,
    detail ->> 'code' IS 'invalid-input', detail ->> 'command'";

/// One path's part in a recorded change.
#[derive(Debug)]
pub(crate) struct RecordedStep {
    /// The row of the path's last step.
    pub(crate) row: i64,
    pub(crate) before: State,
    /// Absent for a file whose content was not kept, or has been pruned.
    pub(crate) version: Option<Version>,
    pub(crate) after: State,
    pub(crate) incidental: bool,
    /// The agent could not read the path.
    pub(crate) unseen: bool,
    /// It changed while a command ran, and may be someone else's work.
    pub(crate) is_uncertain: bool,
}

impl RecordedStep {
    /// Before and after, if the path stands for a git folder.
    pub(crate) fn in_git(&self) -> Option<(&RepositoryState, &RepositoryState)> {
        match (&self.before, &self.after) {
            (State::Repository(before), State::Repository(after)) => Some((before, after)),
            _ => None,
        }
    }

    /// Whether a file kept its content, and only got another mode.
    pub(crate) fn keeps_content(&self) -> bool {
        self.before.as_file().zip(self.after.as_file()).is_some_and(|(before, after)| {
            before.sha256.is_some() && before.sha256 == after.sha256 && before.pages == after.pages
        })
    }

    pub(crate) fn is_database(&self) -> bool {
        [&self.before, &self.after].iter().any(|state| state.as_file().is_some_and(|file| file.pages.is_some()))
    }

    /// Whether it destroyed content that the journal does not have.
    pub(crate) fn lacks_version(&self) -> bool {
        self.before.as_file().is_some() && self.version.is_none() && !self.keeps_content()
    }
}

pub(crate) type Steps = BTreeMap<PathBuf, RecordedStep>;

impl Journal {
    /// Hands over events one at a time, oldest first. `visit` must not use the journal.
    pub(crate) fn visit_events(
        &self,
        query: &EventQuery,
        mut visit: impl FnMut(Event) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        let beneath =
            query.path.as_ref().map(|path| format!("{}{MAIN_SEPARATOR}", path.trim_end_matches(MAIN_SEPARATOR)));
        let milliseconds = |time: Option<SystemTime>| time.map(|time| (nanoseconds(time) / 1_000_000) as i64);
        let wanted = "(:session IS NULL OR session = :session)
            AND (:path IS NULL OR path IN (:path, :entry) OR substr(path, 1, length(:beneath)) = :beneath
                 OR (action = 'moved' AND :entry IN (detail ->> 'from', detail ->> 'resolved'))
                 OR (kind = 'command' AND EXISTS (SELECT 1 FROM steps WHERE steps.change = events.id
                     AND instr(CAST(steps.path AS TEXT) || :separator, :beneath) = 1)))
            AND (:status IS NULL OR status = :status) AND (:action IS NULL OR action = :action)
            AND (:since IS NULL OR time_ms >= :since) AND (:until IS NULL OR time_ms < :until)";
        let wanted = format!("{wanted} AND {}", self.seen);
        let sql = format!(
            "SELECT {EVENT_COLUMNS} FROM events WHERE {wanted} AND id > CASE WHEN :limit IS NULL THEN 0 ELSE
                 coalesce((SELECT id FROM events WHERE {wanted} ORDER BY id DESC LIMIT 1 OFFSET coalesce(:limit, 0)), 0) END
             ORDER BY id"
        );
        self.read(|connection| {
            let mut statement = connection.prepare(&sql)?;
            let mut rows = statement.query(named_params! {
                ":session": query.session, ":path": query.path, ":entry": query.entry, ":beneath": beneath,
                ":separator": std::path::MAIN_SEPARATOR_STR, ":status": query.status, ":action": query.action,
                ":since": milliseconds(query.since), ":until": milliseconds(query.until),
                ":limit": query.limit.and_then(|limit| i64::try_from(limit).ok()),
            })?;
            while let Some(row) = rows.next()? {
                if visit(event(row)?).is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Up to `count` events before the one with the id `before`, newest first, each with its own id.
    pub(crate) fn events_before(&self, before: i64, count: i64) -> Result<Vec<(i64, Event)>, Failure> {
        let query =
            format!("SELECT {EVENT_COLUMNS}, id FROM events WHERE id < ? AND {} ORDER BY id DESC LIMIT ?", self.seen);
        self.read(|connection| {
            let mut statement = connection.prepare_cached(&query)?;
            Ok(statement
                .query_map((before, count), |row| Ok((row.get(12)?, event(row)?)))?
                .collect::<Result<_, _>>()?)
        })
    }

    pub(crate) fn event(&self, id: i64) -> Result<Option<Event>, Failure> {
        Ok(self.rows(&format!("SELECT {EVENT_COLUMNS} FROM events WHERE id = ?"), [id], event)?.pop())
    }

    /// What a session has attempted since its last turn ended, oldest first.
    pub(crate) fn attempts_of_turn(&self, session: Option<&str>) -> Result<Vec<Attempt>, Failure> {
        // Only `=` uses the index, and only `IS` finds no session.
        let is = if session.is_some() { "=" } else { "IS" };
        let query = format!(
            "SELECT {ATTEMPT_COLUMNS} FROM events
             WHERE session {is} ?1 AND (kind = 'change' OR action = 'command') AND {}
               AND id > coalesce((SELECT max(event) FROM turn_ends WHERE session = coalesce(?1, '') AND {}), 0)
             ORDER BY id",
            self.seen,
            self.seen_turn_ends()
        );
        self.read(|connection| {
            Ok(connection.prepare(&query)?.query_map([session], attempt)?.collect::<Result<_, _>>()?)
        })
    }

    /// The same for the turn that starts after the event `start`, and for all that follow it.
    pub(crate) fn attempts_after(&self, session: &str, start: i64) -> Result<Vec<Attempt>, Failure> {
        let query = format!(
            "SELECT {ATTEMPT_COLUMNS} FROM events WHERE session = ? AND (kind = 'change' OR action = 'command') AND id > ? ORDER BY id"
        );
        self.rows(&query, (session, start), attempt)
    }

    /// What an agent's own tool call announced, if its outcome is not recorded yet. Format 1 calls that `started`.
    pub(crate) fn attempts_of_call(&self, session: Option<&str>, call: &str) -> Result<Vec<Attempt>, Failure> {
        let query = format!(
            "WITH latest AS (SELECT change FROM events WHERE call = ? AND session IS ? AND kind = 'change'
                             AND status IN ('announced', 'started') ORDER BY id DESC LIMIT 1)
             SELECT {ATTEMPT_COLUMNS} FROM events WHERE id >= (SELECT change FROM latest) AND change IN latest"
        );
        self.read(|connection| {
            Ok(connection.prepare(&query)?.query_map((call, session), attempt)?.collect::<Result<_, _>>()?)
        })
    }

    /// The newest command that an agent's own tool call announced under this name.
    pub(crate) fn command_of_call(&self, session: Option<&str>, call: &str) -> Result<Option<ChangeId>, Failure> {
        let is = if session.is_some() { "=" } else { "IS" };
        let query = format!(
            "SELECT id FROM events WHERE call = ? AND session {is} ? AND action = 'command' ORDER BY id DESC LIMIT 1"
        );
        self.read(|connection| {
            Ok(connection.prepare(&query)?.query_map((call, session), |row| row.get(0))?.next().transpose()?)
        })
    }

    /// The verified file change of an agent's own tool call, and when the session's next call was announced.
    pub(crate) fn verified_call(
        &self,
        session: Option<&str>,
        call: &str,
    ) -> Result<Option<(ChangeId, Option<i64>)>, Failure> {
        let query = "SELECT change, (SELECT min(time_ms) FROM events AS next
                                     WHERE next.id > events.id AND next.change != events.change AND next.session IS ?2)
             FROM events WHERE id > (SELECT max(id) FROM events) - ?3 AND call = ?1 AND session IS ?2 AND kind = 'change'
               AND status IN ('verified', 'changed') AND NOT undone ORDER BY id DESC LIMIT 1";
        Ok(self.rows(query, (call, session, super::trees::RECENT_EVENTS), |row| row.try_into())?.pop())
    }

    /// For each path, the state before its first step and after its last.
    pub(crate) fn steps(&self, change: ChangeId) -> Result<Steps, Failure> {
        let query = format!(
            "SELECT path, steps.rowid, before, after, passing, unseen, uncertain, {VERSION_COLUMNS}
             FROM steps LEFT JOIN blobs ON hash = unhex(file) {SMALL_BLOBS} WHERE change = ? ORDER BY steps.rowid"
        );
        let packs = self.packs_folder()?;
        self.read(|connection| {
            let mut statement = connection.prepare_cached(&query)?;
            let mut rows = statement.query([change])?;
            let mut steps = Steps::new();
            while let Some(row) = rows.next()? {
                let path = path_from_bytes(&row.get::<_, Vec<u8>>(0)?).into_owned();
                let step = Self::step(row, &packs)?;
                if let Some(earlier) = steps.get_mut(&path) {
                    earlier.row = step.row;
                    earlier.after = step.after;
                    earlier.incidental &= step.incidental;
                    earlier.is_uncertain |= step.is_uncertain;
                } else {
                    steps.insert(path, step);
                }
            }
            Ok(steps)
        })
    }

    fn step(row: &Row<'_>, packs: &std::path::Path) -> Result<RecordedStep, Failure> {
        let state = |column: usize| {
            serde_json::from_str::<State>(&row.get::<_, String>(column)?)
                .map_err(|error| Failure::new(Code::Journal, error.to_string()))
        };
        Ok(RecordedStep {
            row: row.get(1)?,
            before: state(2)?,
            after: state(3)?,
            incidental: row.get(4)?,
            unseen: row.get(5)?,
            is_uncertain: row.get(6)?,
            version: Self::version_in(row, 7, packs)?,
        })
    }
}

fn attempt(row: &Row<'_>) -> rusqlite::Result<Attempt> {
    let (id, change, outcome, path, footer, stamp, vacated, is_unusable, command) = row.try_into()?;
    Ok(Attempt { id, change, outcome, path, footer, stamp, vacated, is_unusable, command })
}

/// A command that ran beside another may have all of its steps in later parts.
const EVENT_COLUMNS: &str = "change, time_ms, session, action, status, path, summary, detail,
    (SELECT undone FROM events AS first WHERE first.id = events.change)
        OR (kind = 'command' AND NOT EXISTS (SELECT 1 FROM steps WHERE steps.change = events.change)
            AND (SELECT min(undone) FROM events AS part WHERE part.batch = events.change AND part.id != events.change)),
    (SELECT loss FROM events AS first WHERE first.id = events.change), reverts, roots";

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
        no_undo: row.get(9)?,
        roots: row.get(11)?,
        reverts: row.get::<_, Option<i64>>(10)?.map(|id| id as u64),
    })
}
