//! Keeps the journal within its age and size.
//!
//! Room is made file by file, in the order of [`Tier`], and within a tier the oldest first. A step that has lost its
//! version stays, so that undo can say what it cannot take back. Rows go by age, or when they take the room themselves.
//!
//! History gets one budget, and the copies of trees get another. Content that both name counts for the trees.

use std::collections::HashSet;
use std::fs::TryLockError;

use rusqlite::{Connection, Transaction};

use super::event::ChangeId;
use super::store::{Hash, UNDO_LOCK};
use super::write::{Begun, forget_steps};
use super::{Durability, Journal, now_ms};
use crate::error::Failure;
use crate::sys::{Lockable, Sharing};

/// Pruning runs once in this many events, and after a change that saved this share of the budget.
const EVENTS_BETWEEN_PRUNES: i64 = 64;
/// About what an event's row takes.
const ROW_BYTES: i64 = 512;
/// The same for a step, with the row of its content.
const STEP_BYTES: i64 = 448;
/// A version is large if it takes more than this share of the budget.
const LARGE_SHARE: u64 = 64;
/// For this long, what the checkpoint kept in order to approve a command is not pruned for room.
const PINNED_MS: i64 = 7 * 86_400_000;
const PRUNED: &str = "its saved versions were pruned to keep the journal within its size";

/// The pinned changes since the time `?1`, with their later parts. One that is undone has nothing left to lose.
const PINNED: &str = "SELECT part.id FROM commands JOIN events AS command ON command.id = commands.change
    JOIN events AS part ON part.id = command.id OR part.batch = command.id
    WHERE facts ->> 'pinned_bytes' IS NOT NULL AND command.time_ms > ?1 AND NOT part.undone";

/// What is let go of first comes first. A result only serves to show or merge a change, and a version to undo it.
/// Hidden content may exist nowhere else.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    LargeResult,
    LargeVersion,
    LargeHiddenVersion,
    SmallResult,
    SmallVersion,
    SmallHiddenVersion,
}

/// What names some content.
enum Holder {
    /// The step in this row.
    Step(i64),
    Result,
    /// The files of git folders that are no longer on the disk. A spare one is as a rule not needed.
    GitFile {
        is_spare: bool,
    },
}

/// One use of stored content by a change.
struct Held {
    tier: Tier,
    change: ChangeId,
    holder: Holder,
    hash: Hash,
}

/// The oldest change after some id.
struct Oldest {
    change: ChangeId,
    is_expired: bool,
}

impl Journal {
    /// A failure here loses nothing, and the next prune tries again.
    pub(crate) fn prune_if_due(&self, Begun { change, events, added_bytes, .. }: Begun) {
        let is_due = (change - 1) / EVENTS_BETWEEN_PRUNES != (change - 1 + events as i64) / EVENTS_BETWEEN_PRUNES
            || added_bytes > self.max_bytes / EVENTS_BETWEEN_PRUNES as u64;
        // A journal that is seldom written must still let go of old secrets on time.
        let has_expired = || {
            self.with_connection(|connection| self.oldest(connection, 0, change))
                .is_ok_and(|oldest| oldest.is_some_and(|oldest| oldest.is_expired))
        };
        if is_due || has_expired() {
            self.prune_now();
        }
    }

    pub(crate) fn prune_now(&self) {
        if let Err(failure) = self.prune_and_sweep() {
            tracing::warn!("the journal was not pruned: {failure}");
        }
    }

    fn prune_and_sweep(&self) -> Result<(), Failure> {
        // The oldest versions are the very ones that a running undo is about to restore.
        let mut undo_lock = Lockable::from(self.lock_file(UNDO_LOCK)?);
        if matches!(undo_lock.try_lock(Sharing::Alone), Err(TryLockError::WouldBlock)) {
            return Ok(());
        }
        self.write(Durability::Lazy, |transaction| self.prune(transaction))?;
        drop(undo_lock);
        self.sweep()
    }

    /// Whether this much more can be pinned.
    pub(crate) fn can_pin(&self, bytes: u64) -> Result<bool, Failure> {
        let held = self.read(|connection| {
            let query = format!(
                "SELECT coalesce(sum(size), 0) FROM blobs WHERE in_trees = 0 AND hash IN (
                     SELECT unhex(file) FROM steps WHERE change IN ({PINNED})
                     UNION SELECT hash FROM git_steps JOIN git_files USING (repository)
                     WHERE change IN ({PINNED}) AND since <= before AND before < until)"
            );
            number(connection, &query, [now_ms() - PINNED_MS])
        })?;
        Ok(bytes == 0 || held as u64 + bytes <= self.max_bytes)
    }

    pub(super) fn cutoff(&self) -> i64 {
        now_ms().saturating_sub(self.max_age.as_millis() as i64)
    }

    /// The newest change always stays, which also keeps ids from being used twice. A row from the future is passed
    /// over, or it would keep all that follow from expiring.
    fn oldest(&self, connection: &Connection, after: ChangeId, newest: ChangeId) -> Result<Option<Oldest>, Failure> {
        let query = "SELECT id, time_ms < ? FROM events WHERE id > ? AND id < ? AND id = change AND time_ms <= ?
                     ORDER BY id LIMIT 1";
        let mut statement = connection.prepare_cached(query)?;
        let mut rows = statement.query_map((self.cutoff(), after, newest, now_ms()), |row| {
            Ok(Oldest { change: row.get(0)?, is_expired: row.get(1)? })
        })?;
        Ok(rows.next().transpose()?)
    }

    pub(super) fn bytes_on_disk(&self, connection: &Connection) -> Result<u64, Failure> {
        let pages = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let mut bytes = number(connection, pages, [])? as u64;
        let files = std::fs::read_dir(self.packs_folder()?).into_iter().flatten().flatten();
        bytes += files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum::<u64>();
        Ok(bytes)
    }

    fn prune(&self, transaction: &Transaction<'_>) -> Result<(), Failure> {
        let newest =
            number(transaction, "SELECT coalesce((SELECT change FROM events ORDER BY id DESC LIMIT 1), 0)", [])?;
        while let Some(Oldest { change, is_expired: true }) = self.oldest(transaction, 0, newest)? {
            forget_change(transaction, change)?;
        }
        self.forget_idle_trees(transaction)?;
        super::repositories::forget_unused(transaction)?;
        // Counting is slow, and needless while the files themselves are within the budget.
        if self.bytes_on_disk(transaction)? > self.max_bytes {
            self.make_room(transaction, newest)?;
        }
        transaction.execute_batch(
            "DELETE FROM turn_ends WHERE event < (SELECT min(id) FROM events);
             DELETE FROM told WHERE event < (SELECT min(id) FROM events);
             DELETE FROM numbered_turns AS turn WHERE start < (SELECT min(id) FROM events)
                 AND number < (SELECT max(number) - 16 FROM numbered_turns)
                 AND NOT EXISTS (SELECT 1 FROM events WHERE session IS nullif(turn.session, '') AND id > turn.start
                     AND id <= coalesce((SELECT min(start) FROM numbered_turns WHERE session = turn.session AND start > turn.start), id));
             DELETE FROM empty_turns WHERE event < (SELECT min(id) FROM events);
             DELETE FROM forgotten WHERE session != '' AND NOT EXISTS (SELECT 1 FROM events WHERE events.session = forgotten.session)",
        )?;
        Ok(())
    }

    fn make_room(&self, transaction: &Transaction<'_>, newest: ChangeId) -> Result<(), Failure> {
        let budget = self.max_bytes as i64;
        if used_bytes(transaction)? <= budget {
            return Ok(());
        }
        let spared = oldest_spared(transaction)?;
        let pinned: HashSet<ChangeId> = transaction
            .prepare(PINNED)?
            .query_map([now_ms() - PINNED_MS], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        // Rows that take under half of the room stay, whatever the versions take.
        let mut spare_rows = row_bytes(transaction)? - budget / 2;
        let mut after = 0;
        while spare_rows > 0
            && let Some(Oldest { change, .. }) = self.oldest(transaction, after, newest)?
        {
            let steps = number(transaction, "SELECT count(*) FROM steps WHERE change = ?", [change])?;
            if (change < spared || steps == 0) && !pinned.contains(&change) && may_forget(transaction, change)? {
                spare_rows -= steps * STEP_BYTES + forget_change(transaction, change)? * ROW_BYTES;
            }
            after = change;
        }
        let mut excess = used_bytes(transaction)? - budget;
        for held in held_content(transaction, self.max_bytes / LARGE_SHARE)? {
            if excess <= 0 {
                break;
            }
            if matches!(held.holder, Holder::Result) || (held.change < spared && !pinned.contains(&held.change)) {
                excess -= let_go(transaction, &held)?;
            }
        }
        Ok(())
    }
}

fn number(connection: &Connection, query: &str, values: impl rusqlite::Params) -> Result<i64, Failure> {
    Ok(connection.prepare_cached(query)?.query_row(values, |row| row.get(0))?)
}

fn row_bytes(connection: &Connection) -> Result<i64, Failure> {
    let query = "SELECT (SELECT count(*) FROM events) * ? + (SELECT count(*) FROM steps) * ?";
    number(connection, query, (ROW_BYTES, STEP_BYTES))
}

/// What counts against history's budget: rows, and the content that only history names.
fn used_bytes(connection: &Connection) -> Result<i64, Failure> {
    let stored = "SELECT coalesce(sum(size), 0) FROM blobs WHERE in_history > 0 AND in_trees = 0";
    Ok(row_bytes(connection)? + number(connection, stored, [])?)
}

/// The last change that has steps keeps its versions, in all its parts, since its footer has just offered an undo.
fn oldest_spared(connection: &Connection) -> Result<ChangeId, Failure> {
    let query =
        "SELECT coalesce((SELECT coalesce(batch, id) FROM events WHERE id = (SELECT max(change) FROM steps)), 0)";
    number(connection, query, [])
}

/// The uses of content that no tree names, in the order in which they are let go of.
fn held_content(connection: &Connection, large: u64) -> Result<Vec<Held>, Failure> {
    let query = "SELECT change, steps.rowid, hash, blobs.size > ?1, unseen FROM steps JOIN blobs ON hash = unhex(file)
                 WHERE in_trees = 0
                 UNION ALL
                 SELECT change, NULL, hash, size > ?1, 0 FROM results JOIN blobs USING (hash) WHERE in_trees = 0";
    let held = |row: &rusqlite::Row<'_>| {
        let (change, step, hash, is_large, is_hidden): (_, Option<i64>, _, bool, bool) = row.try_into()?;
        let tier = match (step, is_large, is_hidden) {
            (None, true, _) => Tier::LargeResult,
            (None, false, _) => Tier::SmallResult,
            (Some(_), true, false) => Tier::LargeVersion,
            (Some(_), true, true) => Tier::LargeHiddenVersion,
            (Some(_), false, false) => Tier::SmallVersion,
            (Some(_), false, true) => Tier::SmallHiddenVersion,
        };
        Ok(Held { tier, change, holder: step.map_or(Holder::Result, Holder::Step), hash })
    };
    let mut all: Vec<Held> = connection.prepare(query)?.query_map([large as i64], held)?.collect::<Result<_, _>>()?;

    // A meaning stays for as long as its step does.
    let query = format!(
        "SELECT max(change), hash, size > ?2, min(is_spare) FROM git_files JOIN blobs USING (hash)
         JOIN git_steps ON git_steps.repository = git_files.repository AND after >= since AND before < until
         WHERE until > 0 AND length(name) > 0 AND in_trees = 0 GROUP BY hash HAVING NOT max(change IN ({PINNED}))"
    );
    let held_by_git = |row: &rusqlite::Row<'_>| {
        let (change, hash, is_large, is_spare) = row.try_into()?;
        let tier = match (is_large, is_spare) {
            (true, true) => Tier::LargeResult,
            (false, true) => Tier::SmallResult,
            (true, false) => Tier::LargeHiddenVersion,
            (false, false) => Tier::SmallHiddenVersion,
        };
        Ok(Held { tier, change, holder: Holder::GitFile { is_spare }, hash })
    };
    for held in connection.prepare(&query)?.query_map([now_ms() - PINNED_MS, large as i64], held_by_git)? {
        all.push(held?);
    }
    all.sort_by_key(|held| (held.tier, held.change));
    Ok(all)
}

/// Returns how much that frees.
fn let_go(transaction: &Transaction<'_>, held: &Held) -> Result<i64, Failure> {
    match held.holder {
        Holder::GitFile { is_spare } => {
            let mark = "UPDATE events SET loss = ?1 WHERE id IN (SELECT change FROM git_files JOIN git_steps USING (repository)
                        WHERE hash = ?2 AND until > 0 AND since <= before AND before < until AND until <= after)";
            if !is_spare {
                transaction.prepare_cached(mark)?.execute((PRUNED, held.hash))?;
            }
            let update = "UPDATE git_files SET hash = NULL WHERE hash = ? AND until > 0";
            transaction.prepare_cached(update)?.execute([held.hash])?
        }
        Holder::Step(row) => {
            transaction.prepare_cached("UPDATE steps SET file = NULL WHERE rowid = ?")?.execute([row])?;
            transaction.prepare_cached("UPDATE events SET loss = ? WHERE id = ?")?.execute((PRUNED, held.change))?
        }
        Holder::Result => transaction
            .prepare_cached("DELETE FROM results WHERE change = ? AND hash = ?")?
            .execute((held.change, held.hash))?,
    };
    number(transaction, "SELECT coalesce(sum(size), 0) FROM blobs WHERE hash = ? AND in_history = 0", [held.hash])
}

fn holds_unseen(connection: &Connection, change: ChangeId) -> Result<bool, Failure> {
    Ok(connection
        .prepare_cached("SELECT 1 FROM steps WHERE change = ? AND unseen AND file IS NOT NULL")?
        .exists([change])?)
}

fn may_forget(connection: &Connection, change: ChangeId) -> Result<bool, Failure> {
    let is_awaited =
        "SELECT 1 FROM events WHERE id = ? AND kind != 'read' AND status NOT IN ('verified', 'changed', 'allowed')
         AND id > coalesce((SELECT max(event) FROM turn_ends WHERE turn_ends.session = coalesce(events.session, '')), 0)";
    let is_running = "SELECT 1 FROM checkpoints WHERE change = ?";
    Ok(!connection.prepare_cached(is_awaited)?.exists([change])?
        && !connection.prepare_cached(is_running)?.exists([change])?
        && !holds_unseen(connection, change)?)
}

/// Removes a change whole, and remembers that its session had it. Returns how many rows that was.
fn forget_change(transaction: &Transaction<'_>, change: ChangeId) -> Result<i64, Failure> {
    let remember = "REPLACE INTO forgotten SELECT coalesce(session, ''), id FROM events
         WHERE id = ?1 AND reverts IS NULL AND NOT undone AND (loss IS NOT NULL OR EXISTS (SELECT 1 FROM steps WHERE change = ?1))";
    transaction.prepare_cached(remember)?.execute([change])?;
    forget_steps(transaction, change)?;
    transaction.prepare_cached("DELETE FROM checkpoints WHERE change = ?")?.execute([change])?;
    transaction.prepare_cached("DELETE FROM commands WHERE change = ?")?.execute([change])?;
    let mut delete = transaction.prepare_cached("DELETE FROM events WHERE id = ? AND change = ?")?;
    let mut rows = 0;
    while delete.execute((change + rows, change))? > 0 {
        rows += 1;
    }
    Ok(rows)
}
