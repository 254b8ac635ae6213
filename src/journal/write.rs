//! Writes attempts and their outcomes.

use std::path::PathBuf;

use rusqlite::{OptionalExtension, Transaction, params};

use super::event::{ChangeId, NewEvent, Origin};
use super::state::State;
use super::versions::{Location, Version};
use super::{Durability, Journal, now_ms};
use crate::error::Failure;
use crate::resolve::Target;
use crate::sys::{self, Kind, path_bytes};

/// What one step is about to do.
pub(crate) struct PlannedStep<'a> {
    pub(crate) target: &'a Target,
    /// The file's content, if the caller has read it already.
    pub(crate) previous: Option<&'a [u8]>,
    pub(crate) after: State,
    /// A parent folder that is made or tidied away on the way.
    pub(crate) incidental: bool,
}

/// An attempt whose outcome is still to be recorded.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Begun {
    pub(crate) change: ChangeId,
    /// Whether a version needed a file of its own.
    pub(super) saved_files: bool,
    pub(super) events: usize,
}

/// How an attempt ended.
#[derive(Default)]
pub(crate) struct Conclusion {
    /// Each replaces the event with this id.
    pub(crate) events: Vec<(i64, NewEvent)>,
    /// What paths turned out to hold, where that was not known before.
    pub(crate) states: Vec<(PathBuf, State)>,
    /// A change that left the disk as it was has nothing to undo.
    pub(crate) changed_disk: bool,
    /// The change that is now taken back.
    pub(crate) reverted: Option<ChangeId>,
}

impl Journal {
    /// Records events that have no steps.
    pub(crate) fn append(&self, events: &[NewEvent], origin: Origin<'_>) -> Result<ChangeId, Failure> {
        let change = self.write(Durability::Lazy, |transaction| insert_events(transaction, events, origin))?;
        self.prune_if_due(Begun { change, saved_files: false, events: events.len() });
        Ok(change)
    }

    /// Saves what the steps will replace. It is durable when this returns.
    pub(crate) fn begin(
        &self,
        events: &[NewEvent],
        steps: &[PlannedStep<'_>],
        origin: Origin<'_>,
    ) -> Result<Begun, Failure> {
        let files = steps.iter().filter_map(|step| step.target.stat()).filter(|stat| stat.kind == Kind::File);
        self.require_room(files.clone().map(|stat| stat.len).sum())?;
        // One new entry replaces nothing, so a power cut that loses its row loses nothing else.
        let durability = if files.count() > 0 || steps.len() > 1 { Durability::Synced } else { Durability::Lazy };
        let mut on_disk = Vec::new();
        let written = self.write(durability, |transaction| {
            let change = insert_events(transaction, events, origin)?;
            for step in steps {
                let mut version = None;
                if step.target.kind() == Some(Kind::File) {
                    let saved = self.save(step.target, step.previous)?;
                    if matches!(saved.location, Location::File(_)) {
                        on_disk.push(saved.clone());
                    }
                    version = Some(saved);
                }
                insert_step(transaction, change, step, version.as_ref())?;
            }
            if !on_disk.is_empty()
                && let Ok(folder) = sys::open_for_sync(&sys::open_root(&self.versions_folder()?)?)
            {
                folder.sync_all()?;
            }
            Ok(change)
        });
        if written.is_err() {
            for version in &on_disk {
                version.discard();
            }
        }
        Ok(Begun { change: written?, saved_files: !on_disk.is_empty(), events: events.len() })
    }

    pub(crate) fn conclude(&self, change: ChangeId, conclusion: &Conclusion) -> Result<(), Failure> {
        let unused = self.write(Durability::Lazy, |transaction| {
            for (id, event) in &conclusion.events {
                let update =
                    "UPDATE events SET action = ?, status = ?, summary = ?, detail = ?, stamp = ? WHERE id = ?";
                let NewEvent { subject, outcome, footer, detail, stamp, .. } = event;
                let values = params![subject.columns().1, outcome.as_str(), footer, detail, stamp, id];
                transaction.prepare_cached(update)?.execute(values)?;
            }
            for (path, state) in &conclusion.states {
                let update = "UPDATE steps SET after = ? WHERE change = ? AND path = ?";
                transaction.execute(update, params![serde_json::to_string(state)?, change, path_bytes(path)])?;
            }
            if let Some(reverted) = conclusion.reverted {
                mark_undone(transaction, reverted)?;
            }
            if conclusion.changed_disk { Ok(Vec::new()) } else { forget_steps(transaction, change) }
        })?;
        self.remove_versions(&unused);
        Ok(())
    }

    /// Notes that a session's turn ended with this event.
    pub(crate) fn end_turn(&self, session: Option<&str>, event: i64) -> Result<(), Failure> {
        self.write(Durability::Lazy, |transaction| {
            transaction.execute("REPLACE INTO turns VALUES (?, ?)", params![session.unwrap_or_default(), event])?;
            Ok(())
        })
    }
}

/// Inserts the events of one attempt under consecutive ids, and returns the first.
fn insert_events(transaction: &Transaction<'_>, events: &[NewEvent], origin: Origin<'_>) -> Result<ChangeId, Failure> {
    let next_id = "SELECT coalesce(max(id), 0) + 1 FROM events";
    let change: ChangeId = transaction.prepare_cached(next_id)?.query_row([], |row| row.get(0))?;
    let mut statement = transaction.prepare_cached(
        "INSERT INTO events (id, change, time_ms, session, call, reverts, kind, action, status, path, summary, detail, stamp)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    let Origin { session, call, reverts } = origin;
    for (id, event) in (change..).zip(events) {
        let NewEvent { subject, outcome, path, footer, detail, stamp } = event;
        let (kind, action) = subject.columns();
        let outcome = outcome.as_str();
        statement.execute((
            id,
            change,
            now_ms(),
            session,
            call,
            reverts,
            kind,
            action,
            outcome,
            path,
            footer,
            detail,
            stamp,
        ))?;
    }
    Ok(change)
}

fn insert_step(
    transaction: &Transaction<'_>,
    change: ChangeId,
    step: &PlannedStep<'_>,
    version: Option<&Version>,
) -> Result<(), Failure> {
    let (file, content) = match version.map(|version| &version.location) {
        Some(Location::File(path)) => (path.file_name().and_then(|name| name.to_str()), None),
        Some(Location::Row(bytes)) => (None, Some(bytes)),
        None => (None, None),
    };
    let before = serde_json::to_string(&State::before(step.target, &step.after)?)?;
    let after = serde_json::to_string(&step.after)?;
    let unseen = version.is_some() && !step.target.is_readable();
    let size = version.map_or(0, |version| version.len as i64);
    let values = (change, path_bytes(step.target.path()), before, after, step.incidental, unseen, size, file, content);
    transaction.prepare_cached("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(values)?;
    Ok(())
}

/// Removes a change's steps. Returns the version files that are now unused.
pub(super) fn forget_steps(transaction: &Transaction<'_>, change: i64) -> Result<Vec<String>, Failure> {
    let mut statement = transaction.prepare_cached("DELETE FROM steps WHERE change = ? RETURNING file")?;
    let files = statement.query_map([change], |row| row.get::<_, Option<String>>(0))?;
    Ok(files.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

/// Marks a change as undone. If that was an undo, what it took back stands again, and so on.
fn mark_undone(transaction: &Transaction<'_>, mut change: ChangeId) -> Result<(), Failure> {
    let mut undone = true;
    loop {
        let update = "UPDATE events SET undone = ? WHERE id = ? RETURNING reverts";
        let reverts: Option<Option<ChangeId>> =
            transaction.query_row(update, (undone, change), |row| row.get(0)).optional()?;
        match reverts.flatten() {
            Some(earlier) if earlier < change => change = earlier,
            _ => return Ok(()),
        }
        undone = !undone;
    }
}
