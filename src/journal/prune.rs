//! Keeps the journal within its age and size.
//!
//! For size, the oldest versions go first and their rows stay, marked, so that undo can say what it
//! cannot take back. Rows go by age, or when they take the room themselves. Unseen content may exist
//! nowhere else, so it leaves by age alone, and so do the rows of a turn that has not ended.

use std::fs::TryLockError;

use rusqlite::{Connection, Transaction};

use super::event::ChangeId;
use super::store::UNDO_LOCK;
use super::write::{Begun, forget_steps};
use super::{Durability, Journal, now_ms};
use crate::error::Failure;
use crate::sys::{Lockable, Sharing};

/// Pruning runs once in this many events, and after a change that saved this share of the budget.
const EVENTS_BETWEEN_PRUNES: i64 = 64;
/// About what an event's row takes.
const ROW_BYTES: i64 = 512;
const PRUNED: &str = "its saved versions were pruned to keep the journal within its size";

/// The oldest change after some id.
struct Oldest {
    change: ChangeId,
    is_expired: bool,
}

impl Journal {
    /// A failure here loses nothing, and the next prune tries again.
    pub(crate) fn prune_if_due(&self, Begun { change, events, packed_bytes, .. }: Begun) {
        let is_due = (change - 1) / EVENTS_BETWEEN_PRUNES != (change - 1 + events as i64) / EVENTS_BETWEEN_PRUNES
            || packed_bytes > self.max_bytes / EVENTS_BETWEEN_PRUNES as u64;
        // A journal that is seldom written must still let go of old secrets on time.
        let has_expired = || {
            self.with_connection(|connection| self.oldest(connection, 0, change))
                .is_ok_and(|oldest| oldest.is_some_and(|oldest| oldest.is_expired))
        };
        if is_due || has_expired() {
            let _ = self.prune_and_sweep(change);
        }
    }

    /// Makes up for the pruning that was put off while an undo ran.
    pub(crate) fn prune_after_undo(&self) {
        let newest = "SELECT coalesce(max(change), 0) FROM steps";
        let _ = self.read(|connection| number(connection, newest, [])).and_then(|newest| self.prune_and_sweep(newest));
    }

    fn prune_and_sweep(&self, newest: ChangeId) -> Result<(), Failure> {
        // The oldest versions are the very ones that a running undo is about to restore.
        let mut undo_lock = Lockable::from(self.lock_file(UNDO_LOCK)?);
        if matches!(undo_lock.try_lock(Sharing::Shared), Err(TryLockError::WouldBlock)) {
            return Ok(());
        }
        self.write(Durability::Lazy, |transaction| self.prune(transaction, newest))?;
        drop(undo_lock);
        self.sweep()
    }

    pub(super) fn cutoff(&self) -> i64 {
        now_ms().saturating_sub(self.max_age.as_millis() as i64)
    }

    /// The newest change always stays, which also keeps ids from being used twice.
    fn oldest(&self, connection: &Connection, after: ChangeId, newest: ChangeId) -> Result<Option<Oldest>, Failure> {
        let query = "SELECT id, time_ms < ? FROM events WHERE id > ? AND id < ? AND id = change ORDER BY id LIMIT 1";
        let mut statement = connection.prepare_cached(query)?;
        let mut rows = statement.query_map((self.cutoff(), after, newest), |row| {
            Ok(Oldest { change: row.get(0)?, is_expired: row.get(1)? })
        })?;
        Ok(rows.next().transpose()?)
    }

    fn bytes_on_disk(&self, connection: &Connection) -> Result<u64, Failure> {
        let pages = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let mut bytes = number(connection, pages, [])? as u64;
        let files = std::fs::read_dir(self.packs_folder()?).into_iter().flatten().flatten();
        bytes += files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum::<u64>();
        Ok(bytes)
    }

    fn prune(&self, transaction: &Transaction<'_>, newest: ChangeId) -> Result<(), Failure> {
        while let Some(Oldest { change, is_expired: true }) = self.oldest(transaction, 0, newest)? {
            forget_change(transaction, change)?;
        }
        self.forget_idle_trees(transaction)?;
        // Counting is slow, and needless while the files themselves are within the budget.
        let mut excess = if self.bytes_on_disk(transaction)? > self.max_bytes {
            used_bytes(transaction)? - self.max_bytes as i64
        } else {
            0
        };
        let mut after = 0;
        // Rows that take under half of the room stay, whatever the versions take.
        let mut spare_rows = if excess > 0 { row_bytes(transaction)? - self.max_bytes as i64 / 2 } else { 0 };
        while excess > 0 {
            let next = if spare_rows > 0 {
                self.oldest(transaction, after, newest)?.map(|oldest| oldest.change)
            } else {
                next_with_versions(transaction, after, newest)?
            };
            let Some(change) = next else { break };
            excess -= drop_versions(transaction, change)?;
            if spare_rows > 0 && may_forget(transaction, change)? {
                let freed = forget_change(transaction, change)? * ROW_BYTES;
                excess -= freed;
                spare_rows -= freed;
            }
            after = change;
        }
        transaction.execute_batch(
            "DELETE FROM turn_ends WHERE event < (SELECT min(id) FROM events);
             DELETE FROM forgotten WHERE session != '' AND NOT EXISTS (SELECT 1 FROM events WHERE events.session = forgotten.session)",
        )?;
        Ok(())
    }
}

fn number(connection: &Connection, query: &str, values: impl rusqlite::Params) -> Result<i64, Failure> {
    Ok(connection.prepare_cached(query)?.query_row(values, |row| row.get(0))?)
}

fn row_bytes(connection: &Connection) -> Result<i64, Failure> {
    Ok(number(connection, "SELECT count(*) FROM events", [])? * ROW_BYTES)
}

/// What counts against the budget: rows, and the readable versions that history names.
fn used_bytes(connection: &Connection) -> Result<i64, Failure> {
    let stored = "SELECT coalesce(sum(size + ?), 0) FROM blobs WHERE in_history > 0 AND NOT secret";
    Ok(row_bytes(connection)? + number(connection, stored, [ROW_BYTES])?)
}

fn next_with_versions(connection: &Connection, after: ChangeId, newest: ChangeId) -> Result<Option<ChangeId>, Failure> {
    let query = "SELECT coalesce(min(change), 0) FROM steps WHERE change > ? AND change < ?";
    Ok(Some(number(connection, query, (after, newest))?).filter(|&change| change > 0))
}

/// Lets go of a change's readable versions, and marks it. Returns about how much that frees.
fn drop_versions(transaction: &Transaction<'_>, change: ChangeId) -> Result<i64, Failure> {
    let mut hashes = transaction.prepare_cached(
        "SELECT unhex(file) FROM steps WHERE change = ?1 AND length(file) = 64 AND NOT unseen
         UNION SELECT hash FROM results WHERE change = ?1",
    )?;
    let hashes: Vec<Vec<u8>> = hashes.query_map([change], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let mut freed = 0;
    transaction.prepare_cached("DELETE FROM results WHERE change = ?")?.execute([change])?;
    let emptied = "UPDATE steps SET file = NULL WHERE change = ? AND NOT unseen AND file IS NOT NULL";
    if transaction.prepare_cached(emptied)?.execute([change])? > 0 {
        transaction.prepare_cached("UPDATE events SET loss = ? WHERE id = ?")?.execute((PRUNED, change))?;
        if !holds_unseen(transaction, change)? {
            forget_steps(transaction, change)?;
        }
    }
    for hash in hashes {
        let unused = "SELECT coalesce(sum(size + ?), 0) FROM blobs WHERE hash = ? AND in_history = 0 AND NOT secret";
        freed += number(transaction, unused, (ROW_BYTES, hash))?;
    }
    Ok(freed)
}

fn holds_unseen(connection: &Connection, change: ChangeId) -> Result<bool, Failure> {
    Ok(connection.prepare_cached("SELECT 1 FROM steps WHERE change = ? AND unseen")?.exists([change])?)
}

fn may_forget(connection: &Connection, change: ChangeId) -> Result<bool, Failure> {
    let is_awaited =
        "SELECT 1 FROM events WHERE id = ? AND kind != 'read' AND status NOT IN ('verified', 'changed', 'allowed')
         AND id > coalesce((SELECT max(event) FROM turn_ends WHERE turn_ends.session = coalesce(events.session, '')), 0)";
    Ok(!connection.prepare_cached(is_awaited)?.exists([change])? && !holds_unseen(connection, change)?)
}

/// Removes a change whole, and remembers that its session had it. Returns how many rows that was.
fn forget_change(transaction: &Transaction<'_>, change: ChangeId) -> Result<i64, Failure> {
    let remember = "REPLACE INTO forgotten SELECT coalesce(session, ''), id FROM events
         WHERE id = ?1 AND reverts IS NULL AND NOT undone AND (loss IS NOT NULL OR EXISTS (SELECT 1 FROM steps WHERE change = ?1))";
    transaction.prepare_cached(remember)?.execute([change])?;
    forget_steps(transaction, change)?;
    transaction.prepare_cached("DELETE FROM checkpoints WHERE change = ?")?.execute([change])?;
    let mut delete = transaction.prepare_cached("DELETE FROM events WHERE id = ? AND change = ?")?;
    let mut rows = 0;
    while delete.execute((change + rows, change))? > 0 {
        rows += 1;
    }
    Ok(rows)
}
