//! The store behind history and undo: events, and the versions that changes replaced, in SQLite.
//! It writes only in its own folder, and reads a project's file only through a judged target.
//!
//! A change is written twice: what it is about to do, with the versions it replaces, synced before
//! the disk is touched; then its outcome. A row that is still `started` marks a crash between them.

#![allow(clippy::disallowed_methods, reason = "the journal keeps its own folder")]

mod choose;
mod commands;
mod damage;
pub(crate) mod database;
mod event;
mod hidden;
mod migrations;
mod owner;
mod prune;
mod query;
mod repositories;
mod spill;
mod state;
mod store;
mod sweep;
mod trees;
mod turns;
mod write;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};

pub(crate) use self::choose::Candidate;
pub(crate) use self::commands::{Checkpoint, CommandFacts, Start};
pub use self::event::Event;
pub(crate) use self::event::{ChangeId, NewEvent, Origin, Outcome, Subject};
pub(crate) use self::owner::{Owner, Sight};
pub(crate) use self::query::{Attempt, EventQuery, RecordedStep, Steps};
pub(crate) use self::repositories::{GitDelta, GitFile, GitFiles, KnownRepository, Mark, is_loose};
pub(crate) use self::state::unread;
pub(crate) use self::state::{FileState, RepositoryState, State};
pub(crate) use self::store::Saver;
pub(crate) use self::store::{Version, Visibility, hash_from_hex};
pub(crate) use self::trees::{FileCall, OwnedSteps, SnapshotDelta, Tree};
pub(crate) use self::write::NewStep;
pub(crate) use self::write::{Begun, Conclusion, PlannedStep};
use crate::change::lock_handle;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::sys::{self, Sharing};

const DATABASE_NAME: &str = "journal.db";
const DEFAULT_MAX_DAYS: u64 = 30;
const DEFAULT_MAX_MB: u64 = 512;
const MAX_MB_VARIABLE: &str = "SAFEROOT_JOURNAL_MAX_MB";

#[derive(Debug)]
pub(crate) struct Journal {
    folder: Result<PathBuf, Failure>,
    /// As its events record them.
    pub(crate) roots: String,
    pub(crate) sight: Sight,
    /// The SQL condition for the rows of `events` that are in sight.
    seen: String,
    max_age: Duration,
    max_bytes: u64,
    /// Opened on first use, so that a guard that only reads never pays for it.
    connection: Mutex<Option<(Connection, sys::Identity)>>,
    /// The last try to open it gave up waiting. One change tries twice, and is to wait once.
    has_waited: AtomicBool,
}

#[doc(hidden)]
impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        let advice = match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::NotADatabase | rusqlite::ErrorCode::DatabaseCorrupt) => {
                "; it is corrupt, and moving it aside starts a new one"
            }
            _ => "",
        };
        Self::new(Code::Journal, format!("{error}{advice}"))
    }
}

#[derive(Debug, Clone, Copy)]
enum Durability {
    Synced,
    /// A power cut may lose the transaction, but never tears it.
    Lazy,
}

fn now_ms() -> i64 {
    (sys::now() / 1_000_000) as i64
}

impl Journal {
    pub(crate) fn new(environment: &Environment, owner: &Owner, sight: Sight) -> Result<Self, Failure> {
        let number = |name: &str, default: u64| match environment.text(name) {
            None => Ok(default),
            Some(text) => text
                .parse::<u32>()
                .map(u64::from)
                .map_err(|_| Failure::new(Code::Config, format!("{name} must be a whole number, not {text:?}"))),
        };
        Ok(Self {
            folder: environment.state_folder(),
            roots: owner.stored(),
            sight,
            seen: if sight == Sight::Everyone { "TRUE".to_owned() } else { owner.condition() },
            max_age: Duration::from_secs(number("SAFEROOT_JOURNAL_MAX_DAYS", DEFAULT_MAX_DAYS)? * 86_400),
            max_bytes: number(MAX_MB_VARIABLE, DEFAULT_MAX_MB)? << 20,
            connection: Mutex::new(None),
            has_waited: AtomicBool::new(false),
        })
    }

    pub(crate) fn folder(&self) -> Result<&PathBuf, Failure> {
        self.folder.as_ref().map_err(Failure::clone)
    }

    /// The most that previous versions may take, and that the copy of one checkpointed tree may.
    pub(crate) fn max_bytes(&self) -> u64 {
        self.max_bytes
    }

    /// Fails if nothing could have been recorded, so that an empty answer is not taken for a clean one.
    pub(crate) fn require_usable(&self) -> Result<(), Failure> {
        self.with_connection(|_| Ok(()))
    }

    /// The next use opens it again.
    pub(crate) fn close(&self) {
        let mut slot = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((connection, _)) = slot.take() {
            close_leaving_log(connection);
        }
    }

    fn versions_folder(&self) -> Result<PathBuf, Failure> {
        Ok(self.folder()?.join("versions"))
    }

    fn blame(&self, failure: &Failure) -> Failure {
        let place =
            self.folder.as_deref().map(|folder| format!(" at {}", crate::text::utf8(folder))).unwrap_or_default();
        Failure::new(Code::Journal, format!("the journal{place} cannot be used: {}", failure.message()))
    }

    fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T, Failure>) -> Result<T, Failure> {
        let mut slot = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        // What is written to a journal that has been removed could never be read again.
        let on_disk = sys::ambient_lstat(&self.folder()?.join(DATABASE_NAME)).ok().map(|stat| stat.identity);
        if let Some((stale, _)) = slot.take_if(|(_, opened)| Some(*opened) != on_disk) {
            close_leaving_log(stale);
        }
        let (connection, _) = match &mut *slot {
            Some(connection) => connection,
            None => slot.insert(self.connect().map_err(|failure| self.blame(&failure))?),
        };
        work(connection).map_err(|failure| if failure.code() == Code::Journal { self.blame(&failure) } else { failure })
    }

    /// Runs a query. Looking does not create a journal: with none, the answer is empty.
    fn read<T: Default>(&self, work: impl FnOnce(&Connection) -> Result<T, Failure>) -> Result<T, Failure> {
        if sys::ambient_lstat(&self.folder()?.join(DATABASE_NAME))
            .is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
        {
            return Ok(T::default());
        }
        self.with_connection(|connection| work(connection))
    }

    /// Runs one transaction.
    fn write<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Transaction<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.with_connection(|connection| {
            connection.execute_batch(match durability {
                Durability::Synced => "PRAGMA synchronous = FULL",
                Durability::Lazy => "PRAGMA synchronous = NORMAL",
            })?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        })
    }

    fn connect(&self) -> Result<(Connection, sys::Identity), Failure> {
        let folder = self.folder()?;
        sys::create_private_folder(&self.versions_folder()?)?;
        // SQLite does not wait for a rival while it switches a new file to WAL.
        let mut gate = sys::Lockable::folder(&sys::open_root(folder)?).ok();
        if self.has_waited.load(Ordering::Relaxed)
            && gate.as_mut().is_some_and(|gate| gate.try_lock(Sharing::Alone).is_err())
        {
            return Err(Failure::new(Code::Busy, "another writer still keeps the folder locked"));
        }
        let gate = gate.map(|gate| lock_handle(gate, Sharing::Alone)).transpose();
        self.has_waited.store(gate.is_err(), Ordering::Relaxed);
        let _gate = gate?;
        let path = folder.join(DATABASE_NAME);
        Ok((open_database(&path, &self.versions_folder()?)?, sys::ambient_lstat(&path)?.identity))
    }
}

/// A plain close removes the write-ahead log by name, and that may by now be a new journal's.
fn close_leaving_log(connection: Connection) {
    let _ = connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
}

fn open_database(path: &Path, versions: &Path) -> Result<Connection, Failure> {
    match sys::create_private_file(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
        _ => {}
    }
    let mut connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    migrations::migrate(&mut connection, versions)?;
    connection.execute_batch("PRAGMA journal_size_limit = 8388608")?;
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}
