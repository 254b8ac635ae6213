//! Writes attempts and their outcomes.

use rusqlite::{OptionalExtension, Transaction, params};

use super::event::{ChangeId, NewEvent, Origin};
use super::state::State;
use super::store::{Hash, Saver, Visibility};
use super::{Durability, Journal, MAX_MB_VARIABLE, database, now_ms};
use crate::error::{Code, Failure};
use crate::progress::Progress;
use crate::resolve::Target;
use crate::sys::path_bytes;

/// What one step is about to do.
pub(crate) struct PlannedStep<'a> {
    pub(crate) target: &'a Target,
    /// The file's content, if the caller has read it already.
    pub(crate) previous: Option<&'a [u8]>,
    /// What the file will hold, if that is in memory.
    pub(crate) next: Option<&'a [u8]>,
    pub(crate) after: State,
    /// Only the mode changes, so no content needs saving.
    pub(crate) keeps_content: bool,
    /// A parent folder that is made or tidied away on the way.
    pub(crate) incidental: bool,
}

/// One row of `steps`.
pub(crate) struct NewStep {
    path: Vec<u8>,
    /// As JSON, which takes less memory than a [`State`].
    states: [Box<str>; 2],
    incidental: bool,
    /// The agent could not read the path, so its version is among the last to be pruned.
    unseen: bool,
    /// It may be someone else's work.
    pub(crate) is_uncertain: bool,
    version: Option<(Hash, u64)>,
    result: Option<Hash>,
}

impl NewStep {
    pub(crate) fn new(path: &std::path::Path, before: &State, after: &State) -> Result<Self, Failure> {
        let states = [serde_json::to_string(before)?.into(), serde_json::to_string(after)?.into()];
        Ok(Self {
            path: path_bytes(path),
            states,
            incidental: false,
            unseen: false,
            is_uncertain: false,
            version: None,
            result: None,
        })
    }

    pub(crate) fn in_git(folder: &std::path::Path, before: i64, after: &State) -> Result<Self, Failure> {
        Self::new(&folder.join("HEAD"), &State::repository(before), after)
    }

    pub(super) fn version_bytes(&self) -> u64 {
        self.version.map_or(0, |(_, len)| len)
    }

    /// Names the stored content from before the step, with its length, and from after it.
    pub(crate) fn with_content(self, version: Option<(Hash, u64)>, result: Option<Hash>, path: Visibility) -> Self {
        Self { version, result, unseen: version.is_some() && path == Visibility::Secret, ..self }
    }
}

/// An attempt whose outcome is still to be recorded.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Begun {
    pub(crate) change: ChangeId,
    /// The row of its first step. The others follow it.
    pub(crate) first_step: i64,
    /// About how much the journal has grown by.
    pub(super) added_bytes: u64,
    pub(super) events: usize,
}

/// How an attempt ended.
#[derive(Default)]
pub(crate) struct Conclusion {
    /// Each replaces the event with this id.
    pub(crate) events: Vec<(i64, NewEvent)>,
    /// What the steps in these rows turned out to leave, where that was not known before.
    pub(crate) states: Vec<(i64, State)>,
    /// A change that left the disk as it was has nothing to undo.
    pub(crate) changed_disk: bool,
    /// The change that is now taken back whole.
    pub(crate) reverted: Option<ChangeId>,
}

impl Journal {
    /// Records events that have no steps.
    pub(crate) fn append(&self, events: &[NewEvent], origin: Origin<'_>) -> Result<ChangeId, Failure> {
        let change = self.write(Durability::Lazy, |transaction| insert_events(transaction, events, origin))?;
        self.prune_if_due(Begun { change, first_step: 0, added_bytes: 0, events: events.len() });
        Ok(change)
    }

    /// Saves what the steps will replace. It is durable when this returns.
    pub(crate) fn begin<'a>(
        &self,
        events: &[NewEvent],
        steps: impl Iterator<Item = Result<PlannedStep<'a>, Failure>>,
        origin: Origin<'_>,
        work: (&Progress, usize),
    ) -> Result<Begun, Failure> {
        let mut saver = Saver::new(self);
        let mut rows = Vec::with_capacity(work.1);
        for step in steps {
            rows.push(save(&mut saver, &step?)?);
            work.0.report("saving", rows.len(), work.1);
        }
        saver.sync()?;
        // One new entry replaces nothing, so a power cut that loses its row loses nothing else.
        let replaces = rows.len() > 1 || rows.iter().any(|row| row.version.is_some());
        self.write(if replaces { Durability::Synced } else { Durability::Lazy }, |transaction| {
            let change = insert_events(transaction, events, origin)?;
            saver.insert(transaction)?;
            let first_step = insert_steps(transaction, change, &rows)?;
            Ok(Begun { change, first_step, added_bytes: saver.added_bytes(), events: events.len() })
        })
    }

    /// As [`Self::begin`], for one step whose content is in the store already.
    pub(crate) fn begin_step(&self, event: NewEvent, step: NewStep, origin: Origin<'_>) -> Result<Begun, Failure> {
        self.write(Durability::Synced, |transaction| {
            let change = insert_events(transaction, &[event], origin)?;
            Ok(Begun { change, first_step: insert_steps(transaction, change, &[step])?, added_bytes: 0, events: 1 })
        })
    }

    /// Fails if versions of this size together could not be kept.
    pub(crate) fn require_room(&self, bytes: u64) -> Result<(), Failure> {
        if bytes <= self.max_bytes {
            return Ok(());
        }
        let message = format!("it is larger than the journal's {} MB ({MAX_MB_VARIABLE})", self.max_bytes >> 20);
        Err(Failure::new(Code::TooLarge, message))
    }

    pub(crate) fn conclude(&self, change: ChangeId, conclusion: &Conclusion) -> Result<(), Failure> {
        self.write(Durability::Lazy, |transaction| {
            for (id, event) in &conclusion.events {
                update_event(transaction, *id, event)?;
            }
            for (row, state) in &conclusion.states {
                let update = "UPDATE steps SET after = ? WHERE rowid = ? AND change = ?";
                transaction.prepare_cached(update)?.execute((serde_json::to_string(state)?, row, change))?;
            }
            transaction
                .prepare_cached("UPDATE events SET concluded_ms = ? WHERE id = ?")?
                .execute((now_ms(), change))?;
            if let Some(reverted) = conclusion.reverted {
                mark_undone(transaction, reverted)?;
            }
            if conclusion.changed_disk { Ok(()) } else { forget_steps(transaction, change) }
        })
    }

    /// For a change whose undo took several rounds, none of which knew that it was the last.
    pub(crate) fn mark_undone(&self, change: ChangeId) -> Result<(), Failure> {
        self.write(Durability::Lazy, |transaction| mark_undone(transaction, change))
    }

    /// Notes that a session's turn in a folder has ended and changed nothing.
    pub(crate) fn end_empty_turn(&self, session: Option<&str>, folder: &std::path::Path) -> Result<(), Failure> {
        self.write(Durability::Lazy, |transaction| {
            let values = (session.unwrap_or_default(), path_bytes(folder), newest_event(transaction)?);
            Ok(transaction.execute("REPLACE INTO empty_turns VALUES (?, ?, ?)", values).map(drop)?)
        })
    }

    /// Starts a new turn of a session after this event.
    pub(crate) fn end_turn(&self, session: Option<&str>, event: i64) -> Result<(), Failure> {
        self.write(Durability::Lazy, |transaction| {
            transaction.execute("REPLACE INTO turn_ends VALUES (?, ?)", params![session.unwrap_or_default(), event])?;
            Ok(())
        })
    }
}

/// Puts what a step replaces into the store.
fn save(saver: &mut Saver<'_>, step: &PlannedStep<'_>) -> Result<NewStep, Failure> {
    let target = step.target;
    let visibility = if target.is_readable() { Visibility::Readable } else { Visibility::Secret };
    let mut before = if step.after == State::Absent { State::before_delete(target)? } else { State::of(target)? };
    let mut version = None;
    if let (State::File(traits), Some(stat)) = (&mut before, target.stat()) {
        if step.keeps_content {
            traits.sha256 = step.after.as_file().and_then(|after| after.sha256.clone());
        } else {
            let saved = match step.previous {
                Some(bytes) => (saver.add_bytes(bytes, visibility)?, bytes.len() as u64),
                None => saver.add(target.open()?, stat.len, visibility)?,
            };
            traits.sha256 = Some(hex::encode(saved.0));
            traits.pages = step.previous.and_then(database::pages_hash_of).map(hex::encode);
            version = Some(saved);
        }
        traits.secret = visibility == Visibility::Secret;
    }
    // A running command may replace it before any snapshot has a copy.
    let is_endangered =
        || saver.journal.checkpoints().is_ok_and(|all| all.iter().any(|open| target.path().starts_with(&open.root)));
    let is_worth_keeping = |next: &&[u8]| {
        let len = next.len() as u64;
        visibility == Visibility::Readable
            && (saver.has_room_for_small(len) || (len <= saver.journal.max_bytes / 2 && is_endangered()))
    };
    let result = step.next.filter(is_worth_keeping).map(|next| saver.add_bytes(next, visibility)).transpose()?;
    let row = NewStep::new(target.path(), &before, &step.after)?.with_content(version, result, visibility);
    Ok(NewStep { incidental: step.incidental, ..row })
}

/// Inserts the events of one attempt under consecutive ids, and returns the first.
pub(super) fn insert_events(
    transaction: &Transaction<'_>,
    events: &[NewEvent],
    origin: Origin<'_>,
) -> Result<ChangeId, Failure> {
    let change = newest_event(transaction)? + 1;
    let mut statement = transaction.prepare_cached(
        "INSERT INTO events (id, change, time_ms, session, call, reverts, batch,
                             kind, action, status, path, summary, detail, stamp, loss, roots)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
                 coalesce((SELECT roots FROM events WHERE id = coalesce(?6, ?7)), ?16))",
    )?;
    // An undo, and a part of a command, belong to the roots of the work that they go with, whoever records them.
    let Origin { session, call, reverts, batch, roots } = origin;
    for (id, event) in (change..).zip(events) {
        let NewEvent { subject, outcome, path, footer, detail, stamp, loss } = event;
        let (kind, action) = subject.columns();
        let (time, status) = (now_ms(), outcome.as_str());
        statement.execute((
            id, change, time, session, call, reverts, batch, kind, action, status, path, footer, detail, stamp, loss,
            roots,
        ))?;
    }
    Ok(change)
}

pub(super) fn newest_event(connection: &rusqlite::Connection) -> Result<i64, Failure> {
    Ok(connection.prepare_cached("SELECT coalesce(max(id), 0) FROM events")?.query_row([], |row| row.get(0))?)
}

pub(super) fn update_event(transaction: &Transaction<'_>, id: i64, event: &NewEvent) -> Result<(), Failure> {
    let update =
        "UPDATE events SET action = ?, status = ?, summary = ?, detail = ?, stamp = ?, loss = coalesce(?, loss)
                  WHERE id = ?";
    let NewEvent { subject, outcome, footer, detail, stamp, loss, .. } = event;
    transaction.prepare_cached(update)?.execute((
        subject.columns().1,
        outcome.as_str(),
        footer,
        detail,
        stamp,
        loss,
        id,
    ))?;
    Ok(())
}

/// Returns the row of the first.
pub(super) fn insert_steps(transaction: &Transaction<'_>, change: ChangeId, steps: &[NewStep]) -> Result<i64, Failure> {
    let mut insert = transaction.prepare_cached("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    let mut first = None;
    for step in steps {
        let (file, size) = step.version.map(|(hash, len)| (hex::encode(hash), len as i64)).unzip();
        let [before, after] = &step.states;
        insert.execute((
            change,
            &step.path,
            &**before,
            &**after,
            step.incidental,
            step.unseen,
            size.unwrap_or(0),
            file,
            step.is_uncertain,
        ))?;
        first.get_or_insert(transaction.last_insert_rowid());
        if let Some(hash) = step.result {
            transaction.prepare_cached("INSERT OR IGNORE INTO results VALUES (?, ?)")?.execute((change, hash))?;
        }
    }
    Ok(first.unwrap_or(0))
}

/// Lets go of all that a change has saved. The next sweep frees what nothing else names.
pub(super) fn forget_steps(transaction: &Transaction<'_>, change: ChangeId) -> Result<(), Failure> {
    transaction.prepare_cached("DELETE FROM steps WHERE change = ?")?.execute([change])?;
    transaction.prepare_cached("DELETE FROM results WHERE change = ?")?.execute([change])?;
    Ok(())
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
