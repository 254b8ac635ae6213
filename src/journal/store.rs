//! Content, kept once under its SHA-256.
//!
//! A little content goes into the database with the rows that name it, and costs no sync of its own.
//! More goes into a pack: one new file for the whole change, written and synced before SQLite's write
//! lock is taken. Secrets get a pack of their own, so that removing one leaves no trace in free pages.
//!
//! Whoever writes or reads a pack holds the store's lock shared. Unused content is removed only under
//! the same lock held alone, so nothing goes between being found and being named.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{OptionalExtension, Row, Transaction};

use super::Journal;
use crate::change::{Fingerprint, Locks, lock_handle};
use crate::error::{Code, Failure};
use crate::sys::{self, Sharing};

/// The most that one change puts into the database itself.
pub(super) const MOST_SMALL_BYTES: u64 = 128 << 10;
/// A larger file is hashed on its way into the pack.
const MOST_BYTES_IN_MEMORY: u64 = 1 << 20;

pub(super) const UNDO_LOCK: &str = "undo.lock";

pub(crate) use crate::project::Hash;

pub(crate) fn hash_from_hex(hex: &str) -> Option<Hash> {
    hex::FromHex::from_hex(hex).ok()
}

/// Whether the agent may see some content.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visibility {
    Readable,
    Secret,
}

/// Content that the journal holds.
#[derive(Debug, Clone)]
pub(crate) struct Version {
    pub(crate) len: u64,
    pub(crate) visibility: Visibility,
    pub(super) location: Location,
}

#[derive(Debug, Clone)]
pub(super) enum Location {
    Row(Arc<[u8]>),
    File { path: Box<Path>, offset: u64 },
}

fn damaged(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::Journal, format!("the saved version is damaged: {cause}"))
}

impl Version {
    /// The caller checks the hash of what it reads.
    pub(crate) fn open(&self) -> Result<Box<dyn Read>, Failure> {
        match &self.location {
            Location::Row(bytes) => Ok(Box::new(io::Cursor::new(Arc::clone(bytes)))),
            Location::File { path, offset } => {
                let mut file = File::open(path).map_err(damaged)?;
                file.seek(SeekFrom::Start(*offset)).map_err(damaged)?;
                Ok(Box::new(file.take(self.len)))
            }
        }
    }

    pub(crate) fn fingerprint(&self) -> Result<Fingerprint, Failure> {
        let found = Fingerprint::of_stream(self.open()?).map_err(damaged)?;
        if found.len == self.len { Ok(found) } else { Err(damaged("it has been cut short")) }
    }

    pub(crate) fn check(&self, sha256: &str) -> Result<(), Failure> {
        if self.fingerprint()?.sha256 == sha256 { Ok(()) } else { Err(damaged("it does not have its hash")) }
    }
}

/// What [`Journal::version_in`] reads, from `blobs` joined by [`SMALL_BLOBS`].
pub(super) const VERSION_COLUMNS: &str = "blobs.size, blobs.secret, blobs.pack, blobs.position, small_blobs.content";
pub(super) const SMALL_BLOBS: &str = "LEFT JOIN small_blobs ON blobs.pack IS NULL AND small_blobs.id = blobs.position";

impl Journal {
    pub(super) fn packs_folder(&self) -> Result<PathBuf, Failure> {
        Ok(self.versions_folder()?.join("packs"))
    }

    /// Opens one of the empty files that serve as locks. NFS gives a lock alone only to a file that is open for writing.
    pub(super) fn lock_file(&self, name: &str) -> Result<File, Failure> {
        let open = || {
            let path = self.packs_folder()?.join(name);
            let existing = || File::options().read(true).write(true).open(&path).or_else(|_| File::open(&path));
            if let Ok(file) = existing() {
                return Ok(file);
            }
            sys::create_private_folder(&self.packs_folder()?)?;
            let created = sys::create_private_file(&path);
            Ok(existing().or(created)?)
        };
        open().map_err(|failure: Failure| self.blame(&failure))
    }

    /// Keeps every version where it is until the result is dropped.
    pub(crate) fn hold_store(&self) -> Result<Locks, Failure> {
        lock_handle(self.lock_file("store.lock")?, Sharing::Shared)
    }

    /// Keeps other undos out of a project, so that two cannot choose the same change, and keeps what is chosen from
    /// being pruned.
    pub(crate) fn lock_undo(&self, project: &Path) -> Result<[Locks; 2], Failure> {
        let name = format!("undo-{}.lock", &crate::text::sha256_hex(&sys::path_bytes(project))[..2]);
        Ok([
            lock_handle(self.lock_file(&name)?, Sharing::Alone)?,
            lock_handle(self.lock_file(UNDO_LOCK)?, Sharing::Shared)?,
        ])
    }

    pub(crate) fn version(&self, hash: &Hash) -> Result<Option<Version>, Failure> {
        let query = format!("SELECT {VERSION_COLUMNS} FROM blobs {SMALL_BLOBS} WHERE hash = ?");
        let packs = self.packs_folder()?;
        self.read(|connection| {
            Ok(connection
                .prepare_cached(&query)?
                .query_row([hash], |row| Self::version_in(row, 0, &packs))
                .optional()?
                .flatten())
        })
    }

    pub(super) fn version_in(row: &Row<'_>, first: usize, packs: &Path) -> rusqlite::Result<Option<Version>> {
        let Some(len) = row.get::<_, Option<i64>>(first)? else { return Ok(None) };
        let visibility = if row.get(first + 1)? { Visibility::Secret } else { Visibility::Readable };
        let location = match row.get::<_, Option<String>>(first + 2)? {
            Some(pack) => {
                Location::File { path: packs.join(pack).into(), offset: row.get::<_, i64>(first + 3)? as u64 }
            }
            None => Location::Row(row.get::<_, Option<Vec<u8>>>(first + 4)?.unwrap_or_default().into()),
        };
        Ok(Some(Version { len: len as u64, visibility, location }))
    }
}

/// A pack that is being written. Unless it is `kept`, dropping it removes it.
pub(super) struct Pack {
    pub(super) path: PathBuf,
    pub(super) name: String,
    pub(super) file: BufWriter<File>,
    pub(super) len: u64,
    pub(super) kept: bool,
}

impl Pack {
    pub(super) const PREFIX: &str = "pack-";

    pub(super) fn create(folder: &Path) -> io::Result<Self> {
        let name = format!("{}{}", Self::PREFIX, crate::text::random_name());
        let path = folder.join(&name);
        let file = BufWriter::with_capacity(256 << 10, sys::create_private_file(&path)?);
        Ok(Self { path, name, file, len: 0, kept: false })
    }

    /// Its row is how a pack that has gone is noticed.
    pub(super) fn insert(&self, transaction: &Transaction<'_>) -> Result<(), Failure> {
        transaction.prepare_cached("REPLACE INTO packs VALUES (?, ?)")?.execute((&self.name, self.len as i64))?;
        Ok(())
    }

    pub(super) fn sync(&mut self) -> io::Result<()> {
        self.file.flush()?;
        self.file.get_ref().set_len(self.len)?;
        sys::sync(self.file.get_ref())?;
        match sys::open_for_sync(&sys::open_root(self.path.parent().unwrap_or(&self.path))?) {
            Ok(folder) => sys::sync(&folder).map(drop),
            Err(_) => Ok(()),
        }
    }
}

impl Drop for Pack {
    fn drop(&mut self) {
        if !self.kept {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

enum Place {
    Small(Vec<u8>),
    /// An offset in the pack for its visibility.
    Packed(u64),
    /// The store has it already.
    Stored,
}

/// Content on its way into the store.
pub(crate) struct Saver<'a> {
    pub(super) journal: &'a Journal,
    blobs: Vec<(Hash, u64, Visibility, Place)>,
    seen: HashSet<(Hash, bool)>,
    small_bytes: u64,
    /// One for each [`Visibility`].
    packs: [Option<Pack>; 2],
    lock: Option<Locks>,
}

impl<'a> Saver<'a> {
    pub(crate) fn new(journal: &'a Journal) -> Self {
        Self { journal, blobs: Vec::new(), seen: HashSet::new(), small_bytes: 0, packs: [None, None], lock: None }
    }

    /// Saves a stream that is expected to be `len` long. Returns its hash and its real length.
    pub(crate) fn add(
        &mut self,
        mut content: impl Read,
        len: u64,
        visibility: Visibility,
    ) -> Result<(Hash, u64), Failure> {
        let mut head = Vec::with_capacity(len.min(MOST_BYTES_IN_MEMORY) as usize + 1);
        (&mut content).take(MOST_BYTES_IN_MEMORY + 1).read_to_end(&mut head)?;
        if head.len() as u64 <= MOST_BYTES_IN_MEMORY {
            return Ok((self.add_bytes(&head, visibility)?, head.len() as u64));
        }
        let pack = self.pack(visibility)?;
        let (offset, copied) = (pack.len, Fingerprint::of_copy(head.as_slice().chain(content), &mut pack.file)?);
        let hash = hash_from_hex(&copied.sha256).unwrap_or_default();
        let is_new = self.is_new(hash, copied.len, visibility)?;
        let pack = self.pack(visibility)?;
        if is_new {
            pack.len += copied.len;
            self.blobs.push((hash, copied.len, visibility, Place::Packed(offset)));
        } else {
            pack.file.seek(SeekFrom::Start(offset))?;
        }
        Ok((hash, copied.len))
    }

    pub(crate) fn add_bytes(&mut self, bytes: &[u8], visibility: Visibility) -> Result<Hash, Failure> {
        let (hash, len): (Hash, _) = (<sha2::Sha256 as sha2::Digest>::digest(bytes).into(), bytes.len() as u64);
        // An empty file gives nothing away, and all empty files share one hash.
        let visibility = if len == 0 { Visibility::Readable } else { visibility };
        if visibility == Visibility::Readable && self.has_room_for_small(len) {
            if self.seen.insert((hash, false)) {
                // Each row counts for something, so that many tiny files go into a pack too.
                self.small_bytes += len + 256;
                self.blobs.push((hash, len, visibility, Place::Small(bytes.to_vec())));
            }
            return Ok(hash);
        }
        if self.is_new(hash, len, visibility)? {
            let pack = self.pack(visibility)?;
            pack.file.write_all(bytes)?;
            let offset = pack.len;
            pack.len += len;
            self.blobs.push((hash, len, visibility, Place::Packed(offset)));
        }
        Ok(hash)
    }

    pub(super) fn has_room_for_small(&self, len: u64) -> bool {
        self.small_bytes + len <= MOST_SMALL_BYTES
    }

    /// Whether the content still needs a place. A stored copy serves only if it is undamaged.
    fn is_new(&mut self, hash: Hash, len: u64, visibility: Visibility) -> Result<bool, Failure> {
        if !self.seen.insert((hash, visibility == Visibility::Secret)) {
            return Ok(false);
        }
        self.hold()?;
        let is_stored = self.journal.version(&hash)?.is_some_and(|stored| stored.check(&hex::encode(hash)).is_ok());
        if is_stored && visibility == Visibility::Secret {
            self.blobs.push((hash, len, visibility, Place::Stored));
        }
        Ok(!is_stored)
    }

    fn hold(&mut self) -> Result<(), Failure> {
        if self.lock.is_none() {
            self.lock = Some(self.journal.hold_store()?);
        }
        Ok(())
    }

    fn pack(&mut self, visibility: Visibility) -> Result<&mut Pack, Failure> {
        self.hold()?;
        match &mut self.packs[visibility as usize] {
            Some(pack) => Ok(pack),
            slot => Ok(slot.insert(Pack::create(&self.journal.packs_folder()?)?)),
        }
    }

    pub(super) fn added_bytes(&self) -> u64 {
        self.small_bytes + self.packs.iter().flatten().map(|pack| pack.len).sum::<u64>()
    }

    /// Makes the packs durable. It comes before the transaction that names their content.
    pub(super) fn sync(&mut self) -> Result<(), Failure> {
        for pack in self.packs.iter_mut().flatten().filter(|pack| pack.len > 0) {
            pack.sync()?;
            // Should the transaction fail, the next sweep finds the pack unused.
            pack.kept = true;
        }
        self.blobs.sort_unstable_by_key(|(hash, ..)| *hash);
        Ok(())
    }

    pub(super) fn insert(&self, transaction: &Transaction<'_>) -> Result<(), Failure> {
        let mut upsert = transaction.prepare_cached(
            "INSERT INTO blobs (hash, size, pack, position, secret) VALUES (?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET pack = excluded.pack, position = excluded.position, secret = secret OR excluded.secret",
        )?;
        for pack in self.packs.iter().flatten().filter(|pack| pack.len > 0) {
            pack.insert(transaction)?;
        }
        for (hash, len, visibility, place) in &self.blobs {
            let (len, is_secret) = (*len as i64, *visibility == Visibility::Secret);
            match place {
                Place::Packed(offset) => {
                    let pack = self.packs[*visibility as usize].as_ref().map(|pack| &pack.name);
                    upsert.execute((hash, len, pack, *offset as i64, is_secret))?;
                }
                Place::Small(bytes) => {
                    let is_there = "SELECT 1 FROM blobs WHERE hash = ? AND (pack IS NULL OR secret)";
                    if !transaction.prepare_cached(is_there)?.exists([hash])? {
                        transaction.prepare_cached("INSERT INTO small_blobs (content) VALUES (?)")?.execute([bytes])?;
                        upsert.execute((hash, len, None::<&str>, transaction.last_insert_rowid(), false))?;
                    }
                }
                Place::Stored => {
                    transaction.prepare_cached("UPDATE blobs SET secret = 1 WHERE hash = ?")?.execute([hash])?;
                }
            }
        }
        Ok(())
    }
}
