//! A project's SQLite database, which is one unit with its side files.
//!
//! While a database has a log or a journal, its file alone is not the database, and copies of the files taken one after
//! another need not fit together. So it is read and restored through SQLite's backup interface. A quiet one is copied
//! as it is, so that it comes back byte for byte.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};
use sha2::{Digest, Sha256};

use super::store::{Hash, Pack};
use super::{Journal, Version};
use crate::error::{Code, Failure};
use crate::sys;

pub(crate) const SIDE_SUFFIXES: [&str; 3] = ["-wal", "-shm", "-journal"];
pub(crate) const MAGIC: &[u8; 16] = b"SQLite format 3\0";
const HEADER_BYTES: usize = 100;
/// The header's counters, which a backup sets anew: of changes, of the schema, and of the last writer's version.
const COUNTERS: [std::ops::Range<usize>; 3] = [24..28, 40..44, 92..100];
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) fn side_files(path: &Path) -> [PathBuf; 3] {
    SIDE_SUFFIXES.map(|suffix| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        name.into()
    })
}

/// Whether a file starts as a log or a journal does: with its magic number, with zeroes, or not at all.
pub(crate) fn may_be_log(mut file: impl Read) -> bool {
    let mut start = [0; 2];
    file.read_exact(&mut start).is_err() || matches!(start, [0x37, 0x7f] | [0xd9, 0xd5] | [0, 0])
}

/// Whether part of it may lie in a side file.
pub(crate) fn has_log(path: &Path) -> bool {
    let [log, _, journal] = side_files(path);
    let holds_pages =
        |side: &PathBuf| sys::ambient_lstat(side).is_ok_and(|stat| stat.kind == sys::Kind::File && stat.len > 0);
    [log, journal].iter().any(|side| holds_pages(side) && std::fs::File::open(side).map_or(true, may_be_log))
}

/// Whether a program may have it open, and would go on writing to a file that was replaced.
pub(crate) fn may_be_open(path: &Path) -> bool {
    if !cfg!(target_os = "linux") || side_files(path).iter().any(|side| sys::ambient_lstat(side).is_ok()) {
        return true;
    }
    // An idle client holds no lock, unless the database has a log.
    let entries = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut descriptors = entries(Path::new("/proc")).flat_map(|process| entries(&process.join("fd")));
    descriptors.any(|descriptor| std::fs::read_link(descriptor).is_ok_and(|open| open == path))
}

/// A hash that two copies of one database share. `None` if the content is no database.
pub(crate) fn pages_hash(mut content: impl Read) -> io::Result<Option<Hash>> {
    let mut block = Vec::new();
    (&mut content).take(HEADER_BYTES as u64).read_to_end(&mut block)?;
    if block.len() < HEADER_BYTES || !block.starts_with(MAGIC) {
        return Ok(None);
    }
    for counter in COUNTERS {
        block[counter].fill(0);
    }
    let mut hasher = Sha256::new();
    while !block.is_empty() {
        hasher.update(&block);
        block.clear();
        (&mut content).take(256 << 10).read_to_end(&mut block)?;
    }
    Ok(Some(hasher.finalize().into()))
}

pub(crate) fn pages_hash_of(bytes: &[u8]) -> Option<Hash> {
    pages_hash(bytes).ok()?
}

fn failed(error: rusqlite::Error) -> Failure {
    Failure::new(Code::Io, format!("SQLite cannot use the database: {error}"))
}

fn open(path: &Path, access: OpenFlags) -> Result<Connection, Failure> {
    let connection = Connection::open_with_flags(path, access).map_err(failed)?;
    connection.busy_timeout(PATIENCE).map_err(failed)?;
    Ok(connection)
}

/// All pages in one step, so that they are of one moment.
fn back_up(from: &Connection, to: &mut Connection) -> Result<(), Failure> {
    match Backup::new(from, to).and_then(|backup| backup.step(-1)).map_err(failed)? {
        StepResult::Done => Ok(()),
        _ => Err(Failure::new(Code::Busy, "a program keeps the database locked; try again when it is idle")),
    }
}

/// A database in a file of the journal's own, which goes when this is dropped.
pub(crate) struct DatabaseCopy {
    file: Pack,
    /// A sweep would take the file for an unused pack.
    _store: crate::change::Locks,
}

impl DatabaseCopy {
    pub(crate) fn open(&self) -> io::Result<std::fs::File> {
        std::fs::File::open(&self.file.path)
    }

    /// With no log and no journal of its own.
    fn connect(&self) -> Result<Connection, Failure> {
        let connection = open(&self.file.path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF").map_err(failed)?;
        Ok(connection)
    }
}

impl Journal {
    fn empty_copy(&self) -> Result<DatabaseCopy, Failure> {
        let store = self.hold_store()?;
        Ok(DatabaseCopy { file: Pack::create(&self.packs_folder()?)?, _store: store })
    }

    /// The database at a resolved path, as a client would see it now.
    pub(crate) fn copy_database(&self, path: &Path) -> Result<DatabaseCopy, Failure> {
        let copy = self.empty_copy()?;
        back_up(
            &open(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NOFOLLOW)?,
            &mut copy.connect()?,
        )?;
        Ok(copy)
    }

    /// Writes a saved version into the database at a resolved path, in one transaction that its clients see.
    pub(crate) fn restore_database(&self, version: &Version, path: &Path) -> Result<(), Failure> {
        let mut copy = self.empty_copy()?;
        io::copy(&mut version.open()?, &mut copy.file.file)?;
        io::Write::flush(&mut copy.file.file)?;
        back_up(&copy.connect()?, &mut open(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NOFOLLOW)?)
    }
}
