//! Moves the versions that format 1 saved into the store. It kept each with its step: in the row, or in a file of its own.

use std::fs::{self, File};
use std::path::Path;

use rusqlite::Transaction;

use crate::change::Fingerprint;
use crate::error::Failure;
use crate::sys;

/// A step's row, its version's file or content, and whether that is hidden.
type OldStep = (i64, Option<String>, Option<Vec<u8>>, bool);

pub(super) fn move_versions(transaction: &Transaction<'_>, versions: &Path) -> Result<(), Failure> {
    sys::create_private_folder(&versions.join("packs"))?;
    // Each file becomes a pack. After a crash, some have been renamed already.
    for entry in fs::read_dir(versions)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            fs::rename(entry.path(), versions.join("packs").join(pack_name(&entry.file_name().to_string_lossy())))?;
        }
    }
    let query = "SELECT rowid FROM steps WHERE length(file) < 64 OR content IS NOT NULL";
    let rows: Vec<i64> = transaction.prepare(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    for row in rows {
        let query = "SELECT rowid, file, content, unseen FROM steps WHERE rowid = ?";
        move_version(transaction, versions, transaction.query_row(query, [row], |row| row.try_into())?)?;
    }
    Ok(())
}

fn pack_name(file: &str) -> String {
    format!("pack-{file}")
}

fn move_version(transaction: &Transaction<'_>, versions: &Path, step: OldStep) -> Result<(), Failure> {
    let (row, file, content, is_hidden) = step;
    let pack = file.as_deref().map(pack_name);
    let content = content.unwrap_or_default();
    let found = match pack.as_ref().map(|pack| File::open(versions.join("packs").join(pack))) {
        None => Fingerprint::of(&content),
        // Undo will say that the content was not kept.
        Some(Err(error)) if sys::is_absent(&error) => {
            return Ok(transaction.execute("UPDATE steps SET file = NULL WHERE rowid = ?", [row]).map(drop)?);
        }
        Some(opened) => Fingerprint::of_stream(opened?)?,
    };
    let named = "UPDATE blobs SET in_history = in_history + 1, secret = secret OR ? WHERE hash = unhex(?)";
    if transaction.execute(named, (is_hidden, &found.sha256))? == 0 {
        let mut position = 0;
        if pack.is_none() {
            transaction.execute("INSERT INTO small_blobs (content) VALUES (?)", [&content])?;
            position = transaction.last_insert_rowid();
        }
        let insert =
            "INSERT INTO blobs (hash, size, pack, position, secret, in_history) VALUES (unhex(?), ?, ?, ?, ?, 1)";
        transaction.execute(insert, (&found.sha256, found.len as i64, pack, position, is_hidden))?;
    }
    let update = "UPDATE steps SET file = ?1, before = json_set(before, '$.sha256', ?1) WHERE rowid = ?2";
    transaction.execute(update, (&found.sha256, row))?;
    Ok(())
}
