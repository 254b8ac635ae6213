//! Keeps the journal within its age and size.

use std::collections::HashSet;

use rusqlite::Transaction;

use super::write::{Begun, forget_steps};
use super::{Durability, Journal, now_ms};
use crate::error::Failure;

/// Pruning runs once in this many events, and after each version that needed a file.
const EVENTS_BETWEEN_PRUNES: i64 = 64;
/// About what an event's row takes.
const ROW_BYTES: i64 = 512;

impl Journal {
    /// A failure here loses nothing, and the next prune tries again.
    pub(crate) fn prune_if_due(&self, Begun { change, events, saved_files }: Begun) {
        let is_due = (change - 1) / EVENTS_BETWEEN_PRUNES != (change - 1 + events as i64) / EVENTS_BETWEEN_PRUNES;
        if (is_due || saved_files || self.oldest_has_expired(change))
            && let Ok(unused) = self.write(Durability::Lazy, |transaction| self.prune(transaction, change))
        {
            self.remove_versions(&unused);
        }
    }

    fn cutoff(&self) -> i64 {
        now_ms().saturating_sub(self.max_age.as_millis() as i64)
    }

    /// A journal that is seldom written must still let go of old secrets on time.
    fn oldest_has_expired(&self, newest: i64) -> bool {
        let expired = self.with_connection(|connection| {
            let mut statement =
                connection.prepare_cached("SELECT time_ms < ? AND change < ? FROM events ORDER BY id LIMIT 1")?;
            Ok(statement.query_row([self.cutoff(), newest], |row| row.get(0))?)
        });
        expired.unwrap_or(false)
    }

    /// Removes the oldest changes, whole. Unseen content may exist nowhere else, so it leaves by age
    /// alone. The newest change always stays, which also keeps ids from being used twice.
    fn prune(&self, transaction: &Transaction<'_>, newest: i64) -> Result<Vec<String>, Failure> {
        let used: i64 = transaction.query_row(
            "SELECT (page_count - freelist_count) * page_size + (SELECT coalesce(sum(size), 0) FROM steps WHERE file IS NOT NULL AND unseen = 0)
             FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
            [],
            |row| row.get(0),
        )?;
        let mut excess = used - self.max_bytes as i64;
        let mut oldest =
            transaction.prepare_cached("SELECT id, change, time_ms FROM events WHERE change < ? ORDER BY id")?;
        let mut weigh = transaction
            .prepare_cached("SELECT coalesce(sum(size), 0), coalesce(max(unseen), 0) FROM steps WHERE change = ?")?;
        let (mut ids, mut changes, mut any_expired) = (Vec::new(), Vec::new(), false);
        let mut rows = oldest.query([newest])?;
        while let Some(row) = rows.next()? {
            let (id, change, expired): (i64, i64, bool) =
                (row.get(0)?, row.get(1)?, row.get::<_, i64>(2)? < self.cutoff());
            if id == change {
                if !expired && excess <= 0 {
                    break;
                }
                let (size, unseen): (i64, bool) = weigh.query_row([change], |row| Ok((row.get(0)?, row.get(1)?)))?;
                if expired || !unseen {
                    changes.push(change);
                    excess -= if unseen { 0 } else { size };
                    any_expired |= expired;
                }
            }
            if changes.last() == Some(&change) {
                ids.push(id);
                excess -= ROW_BYTES;
            }
        }
        drop(rows);
        let mut unused = Vec::new();
        for change in &changes {
            unused.extend(forget_steps(transaction, *change)?);
        }
        for id in ids {
            transaction.prepare_cached("DELETE FROM events WHERE id = ?")?.execute([id])?;
        }
        if !changes.is_empty() {
            transaction.execute("DELETE FROM turns WHERE event < (SELECT min(id) FROM events)", [])?;
            transaction.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.count();
        }
        if any_expired && newest % EVENTS_BETWEEN_PRUNES == 0 {
            unused.extend(self.strays(transaction)?);
        }
        Ok(unused)
    }

    /// Version files that a crash left without a row. Versions are saved inside a transaction, so
    /// none is under way now.
    fn strays(&self, transaction: &Transaction<'_>) -> Result<Vec<String>, Failure> {
        let mut statement = transaction.prepare("SELECT file FROM steps WHERE file IS NOT NULL")?;
        let known: HashSet<String> = statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let names = std::fs::read_dir(self.versions_folder()?)?
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        Ok(names.filter(|name| !known.contains(name)).collect())
    }

    pub(super) fn remove_versions(&self, names: &[String]) {
        if let Ok(folder) = self.versions_folder() {
            for name in names {
                let _ = std::fs::remove_file(folder.join(name));
            }
        }
    }
}
