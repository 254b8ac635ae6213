//! The questions by which changes are chosen, for undo and for diff.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rusqlite::{OptionalExtension, Params, Row};

use super::Journal;
use super::event::ChangeId;
use crate::error::Failure;
use crate::sys::{path_bytes, path_from_bytes};

/// A change that did something to the disk, or may have.
#[derive(Debug, Clone)]
pub(crate) struct Candidate {
    pub(crate) change: ChangeId,
    /// The first of the changes that go together with it, or itself.
    pub(crate) batch: ChangeId,
    pub(crate) session: Option<String>,
    /// Its first path, or a command's working directory.
    pub(crate) path: PathBuf,
    pub(crate) is_undone: bool,
    /// A command made it, or an undo did, and so it may have reached protected paths.
    pub(crate) is_unjudged: bool,
    pub(crate) is_unconfirmed: bool,
    /// Why it cannot be taken back, or not whole.
    pub(crate) loss: Option<String>,
    pub(crate) roots: super::Owner,
}

const CANDIDATES: &str = "SELECT id, coalesce(batch, id), session, path, undone,
        kind = 'command' OR reverts IS NOT NULL, status = 'started', loss, roots
    FROM events WHERE id = change AND (loss IS NOT NULL OR EXISTS (SELECT 1 FROM steps WHERE steps.change = events.id))";

fn candidate(row: &Row<'_>) -> rusqlite::Result<Candidate> {
    let (change, batch, session, path, is_undone, is_unjudged, is_unconfirmed, loss, roots): (
        _,
        _,
        _,
        String,
        _,
        _,
        _,
        _,
        _,
    ) = row.try_into()?;
    Ok(Candidate { change, batch, session, path: path.into(), is_undone, is_unjudged, is_unconfirmed, loss, roots })
}

impl Journal {
    pub(super) fn rows<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Failure> {
        self.read(|connection| {
            Ok(connection.prepare_cached(query)?.query_map(values, read)?.collect::<Result<_, _>>()?)
        })
    }

    /// Up to `count` changes before `before` that still stand, newest first. Undos are not among them,
    /// nor a command that is running, nor a file tool's call that never reported back.
    pub(crate) fn standing(&self, before: ChangeId, count: i64) -> Result<Vec<Candidate>, Failure> {
        let query = format!(
            "{CANDIDATES} AND id < ? AND {} AND reverts IS NULL AND NOT undone
             AND coalesce(batch, id) NOT IN (SELECT change FROM checkpoints)
             AND NOT EXISTS (SELECT 1 FROM events AS head WHERE head.id = coalesce(events.batch, events.id)
                             AND kind = 'change' AND (status = 'announced' OR (status = 'started' AND call IS NOT NULL)))
             ORDER BY id DESC LIMIT ?", self.seen
        );
        self.rows(&query, (before, count), candidate)
    }

    /// The change with this id and those that go with it, newest first. `None` if there is no such id.
    pub(crate) fn batch_of(&self, id: ChangeId) -> Result<Option<Vec<Candidate>>, Failure> {
        let head = &format!("SELECT coalesce(batch, id) FROM events WHERE id = ?1 AND change = ?1 AND {}", self.seen);
        let Some(head) = self.rows(head, [id], |row| row.get::<_, ChangeId>(0))?.pop() else { return Ok(None) };
        self.rows(&format!("{CANDIDATES} AND (id = ?1 OR batch = ?1) ORDER BY id DESC"), [head], candidate).map(Some)
    }

    /// Whether `is_sought` accepts a path of the change. `None` if it has no steps.
    pub(crate) fn touches(
        &self,
        change: &Candidate,
        is_sought: impl Fn(&Path) -> bool,
    ) -> Result<Option<bool>, Failure> {
        self.read(|connection| {
            let mut statement = connection
                .prepare_cached("SELECT path, after ->> 'path' FROM steps WHERE change = ? AND NOT passing")?;
            let mut rows = statement.query([change.change])?;
            let mut found = None;
            while found != Some(true)
                && let Some(row) = rows.next()?
            {
                let moved_from: Option<Vec<u8>> =
                    row.get::<_, Option<String>>(1)?.and_then(|bytes| serde_json::from_str(&bytes).ok());
                found =
                    Some(moved_from.into_iter().chain([row.get(0)?]).any(|path| is_sought(&path_from_bytes(&path))));
            }
            Ok(found)
        })
    }

    /// The paths of a change that undos of a part of it have taken back.
    pub(crate) fn paths_taken_back(&self, change: ChangeId) -> Result<HashSet<PathBuf>, Failure> {
        let query = "SELECT steps.path FROM events JOIN steps ON steps.change = events.id
             WHERE reverts = ?1 AND NOT undone AND NOT passing AND NOT EXISTS (SELECT 1 FROM events AS part
                 WHERE part.reverts = ?1 AND part.change = events.id AND part.status != 'verified')";
        let paths = self.rows(query, [change], |row| Ok(path_from_bytes(&row.get::<_, Vec<u8>>(0)?).into_owned()))?;
        Ok(paths.into_iter().collect())
    }

    /// The later changes to a path that still stand.
    pub(crate) fn later_changes(&self, change: ChangeId, path: &Path) -> Result<Vec<ChangeId>, Failure> {
        let query = "SELECT DISTINCT steps.change FROM steps JOIN events ON events.id = steps.change
             WHERE steps.change > ? AND steps.path = ? AND reverts IS NULL AND NOT undone
               AND (status != 'announced' OR kind = 'command')";
        self.rows(query, (change, path_bytes(path)), |row| row.get(0))
    }

    /// The events after which a session's turns ended, in order.
    pub(crate) fn turn_ends(&self, session: Option<&str>) -> Result<Vec<i64>, Failure> {
        self.rows(
            &format!("SELECT event FROM turn_ends WHERE session = ? AND {} ORDER BY event", self.seen_turn_ends()),
            [session.unwrap_or_default()],
            |row| row.get(0),
        )
    }

    /// The SQL condition for the rows of `turn_ends` that are in sight. A turn ends at an event of its own.
    pub(super) fn seen_turn_ends(&self) -> String {
        format!("NOT EXISTS (SELECT 1 FROM events WHERE id = turn_ends.event AND NOT {})", self.seen)
    }

    /// The newest of a session's changes of which not even the row is left.
    pub(crate) fn newest_forgotten(&self, session: Option<&str>) -> Result<Option<ChangeId>, Failure> {
        let query = "SELECT change FROM forgotten WHERE session = ?";
        self.read(|connection| {
            Ok(connection.query_row(query, [session.unwrap_or_default()], |row| row.get(0)).optional()?)
        })
    }

    /// The undos of ordinary changes that have not been taken back in their turn, newest first.
    pub(crate) fn standing_undos(&self) -> Result<Vec<Candidate>, Failure> {
        let query = format!(
            "{CANDIDATES} AND reverts IS NOT NULL AND NOT undone AND {}
             AND (SELECT target.reverts FROM events AS target WHERE target.id = events.reverts) IS NULL ORDER BY id DESC", self.seen
        );
        self.rows(&query, [], candidate)
    }

    /// The sessions whose last turn changed nothing and ended no earlier than this event, with their folders.
    pub(crate) fn empty_turns_since(&self, event: i64) -> Result<Vec<(String, PathBuf)>, Failure> {
        self.rows("SELECT session, folder FROM empty_turns WHERE event >= ? ORDER BY event DESC", [event], |row| {
            Ok((row.get(0)?, path_from_bytes(&row.get::<_, Vec<u8>>(1)?).into_owned()))
        })
    }

    /// Whether `is_sought` accepts any path that a command or an undo has changed: in the batch of
    /// this id, or with none in any command that still stands.
    pub(crate) fn any_unjudged_path(
        &self,
        id: Option<ChangeId>,
        is_sought: impl Fn(&Path) -> bool,
    ) -> Result<bool, Failure> {
        let query = "SELECT steps.path FROM events JOIN steps ON steps.change = events.id WHERE CASE WHEN ?1 IS NULL
                 THEN kind = 'command' AND NOT undone
                 ELSE coalesce(batch, id) = (SELECT coalesce(batch, id) FROM events WHERE id = ?1) END";
        self.read(|connection| {
            let mut statement = connection.prepare(query)?;
            let mut rows = statement.query([id])?;
            while let Some(row) = rows.next()? {
                if is_sought(&path_from_bytes(&row.get::<_, Vec<u8>>(0)?)) {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }
}
