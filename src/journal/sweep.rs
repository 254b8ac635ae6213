//! Frees the content that nothing names any more.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::store::{Hash, Pack};
use super::{Durability, Journal};
use crate::error::Failure;

/// What a pack still holds that is in use.
struct Usage {
    bytes: u64,
    holds_secrets: bool,
}

impl Journal {
    /// Does nothing while anyone else is using the store. A later sweep catches up.
    pub(super) fn sweep(&self) -> Result<(), Failure> {
        let lock = self.lock_file("store.lock")?;
        if lock.try_lock().is_err() {
            return Ok(());
        }
        let swept = self.free_unused_content();
        // A child process that is starting up may share the handle.
        let _ = lock.unlock();
        swept
    }

    fn free_unused_content(&self) -> Result<(), Failure> {
        let mut packs = files_in(&self.packs_folder()?);
        packs.retain(|(name, _)| name.starts_with(Pack::PREFIX));
        // Files go only once the rows that named them are gone for good.
        let durability = if packs.is_empty() { Durability::Lazy } else { Durability::Synced };
        let usage = self.write(durability, |transaction| {
            transaction
                .execute("DELETE FROM blobs INDEXED BY unused_blobs WHERE in_history = 0 AND in_trees = 0", [])?;
            transaction.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.count();
            let mut usage = HashMap::new();
            let mut statement = transaction
                .prepare("SELECT pack, sum(size), min(secret) FROM blobs WHERE pack IS NOT NULL GROUP BY pack")?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                usage.insert(
                    row.get::<_, String>(0)?,
                    Usage { bytes: row.get::<_, i64>(1)? as u64, holds_secrets: row.get(2)? },
                );
            }
            transaction.execute(
                "DELETE FROM packs WHERE name NOT IN (SELECT value FROM json_each(?))",
                [serde_json::to_string(&Vec::from_iter(usage.keys()))?],
            )?;
            Ok(usage)
        })?;
        // A pack may stay half empty, unless the journal is short of room.
        let is_tight = self.read(|connection| self.bytes_on_disk(connection))? > self.max_bytes * 3 / 2;
        for (name, len) in packs {
            let enough = if is_tight { len - len / 8 } else { len / 2 };
            match usage.get(&name) {
                Some(used) if used.bytes >= len || (used.bytes >= enough && !used.holds_secrets) => continue,
                Some(_) => self.repack(&name)?,
                None => {}
            }
            fs::remove_file(self.packs_folder()?.join(name))?;
        }
        Ok(())
    }

    /// Moves what is in use to a new pack.
    fn repack(&self, name: &str) -> Result<(), Failure> {
        let mut blobs: Vec<(Hash, i64, i64)> = self.read(|connection| {
            let mut statement =
                connection.prepare("SELECT hash, position, size FROM blobs WHERE pack = ? ORDER BY position")?;
            Ok(statement.query_map([name], |row| row.try_into())?.collect::<Result<_, _>>()?)
        })?;
        let mut old = File::open(self.packs_folder()?.join(name))?;
        let mut new = Pack::create(&self.packs_folder()?)?;
        for (_, position, size) in &mut blobs {
            old.seek(SeekFrom::Start(*position as u64))?;
            *position = new.len as i64;
            new.len += io::copy(&mut (&old).take(*size as u64), &mut new.file)?;
        }
        new.sync()?;
        new.kept = true;
        self.write(Durability::Synced, |transaction| {
            let mut update =
                transaction.prepare("UPDATE blobs SET pack = ?, position = ? WHERE hash = ? AND pack = ?")?;
            for (hash, position, _) in blobs {
                update.execute((&new.name, position, hash, name))?;
            }
            transaction.execute("DELETE FROM packs WHERE name = ?", [name])?;
            new.insert(transaction)
        })
    }
}

/// Each file's name and size.
fn files_in(folder: &Path) -> Vec<(String, u64)> {
    let file = |entry: fs::DirEntry| {
        Some((entry.file_name().into_string().ok()?, entry.metadata().ok().filter(fs::Metadata::is_file)?.len()))
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(file).collect()
}
