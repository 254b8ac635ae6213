//! Git folders, as each snapshot has seen them. A step names two revisions, and these rows say what each held.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, Params, Transaction};

use super::store::{Hash, Saver};
use super::{Durability, Journal};
use crate::change::{Locks, lock_handle};
use crate::error::Failure;
use crate::project::{FolderStamp, Listed, Listing};
use crate::sys::{Sharing, path_bytes, path_from_bytes};

/// An entry of a git folder. Its name is its path in there, with `/` between the parts.
pub(crate) type GitFile = Listed<Vec<u8>>;
pub(crate) type GitFiles = BTreeMap<Vec<u8>, GitFile>;

/// A git folder as it was last seen. Nobody else looks at it, or takes it back, while this lives.
pub(crate) struct KnownRepository {
    id: i64,
    pub(crate) folder: PathBuf,
    pub(crate) revision: i64,
    pub(crate) kept_bytes: u64,
    pub(crate) loose_count: u64,
    _lock: Locks,
}

/// What a snapshot has found in a git folder.
#[derive(Default)]
pub(crate) struct GitDelta {
    /// These are new, or hold something else.
    pub(crate) changed: Vec<GitFile>,
    /// These hold the same, and have another stamp, or have gained or lost their copy.
    pub(crate) refreshed: Vec<GitFile>,
    pub(crate) gone: Vec<Vec<u8>>,
    /// The objects that are gone were only packed anew.
    pub(crate) is_repacked: bool,
}

/// One of a tree's repositories.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Mark {
    pub(crate) folder: PathBuf,
    /// The folder of the tree that led to it.
    pub(crate) top: PathBuf,
    /// `None` if the snapshot did not cover it.
    pub(crate) revision: Option<i64>,
}

/// Whether a name is that of a loose object, or of anything else in their folders.
pub(crate) fn is_loose(name: &[u8]) -> bool {
    matches!(name.strip_prefix(b"objects/"), Some([_, _, b'/', ..]))
}

fn encoded(file: &GitFile) -> Listing {
    Listing::new(FolderStamp::default(), &[GitFile { hash: None, ..file.clone() }])
}

fn files(connection: &Connection, condition: &str, values: impl Params) -> Result<GitFiles, Failure> {
    let mut statement = connection.prepare_cached(&format!("SELECT entry, hash FROM git_files WHERE {condition}"))?;
    let mut rows = statement.query(values)?;
    let mut files = Vec::new();
    while let Some(row) = rows.next()? {
        let (entry, hash): (Vec<u8>, Option<Hash>) = row.try_into()?;
        files.extend(Listing(entry.into()).entries().map(|entry| GitFile { hash, ..entry.to_owned() }));
    }
    Ok(files.into_iter().map(|file| (file.name.clone(), file)).collect())
}

impl Journal {
    pub(crate) fn lock_repository(&self, folder: &Path) -> Result<KnownRepository, Failure> {
        let name = path_bytes(folder);
        let lock_name = format!("git-{}.lock", &crate::text::sha256_hex(&name)[..2]);
        let _lock = lock_handle(self.lock_file(&lock_name)?, Sharing::Alone)?;
        let query = "SELECT id, revision, kept_bytes, loose_count FROM repositories WHERE folder = ?";
        let (id, revision, kept_bytes, loose_count): (i64, i64, i64, i64) =
            self.rows(query, [&name], |row| row.try_into())?.pop().unwrap_or_default();
        let (kept_bytes, loose_count) = (kept_bytes as u64, loose_count as u64);
        Ok(KnownRepository { id, folder: folder.to_owned(), revision, kept_bytes, loose_count, _lock })
    }

    /// What was last seen, but for the loose objects.
    pub(crate) fn git_files(&self, known: &KnownRepository) -> Result<GitFiles, Failure> {
        self.read(|connection| files(connection, "repository = ? AND until = 0 AND is_loose = 0", [known.id]))
    }

    /// The loose objects that were last seen in a folder: `objects`, or one in it.
    pub(crate) fn loose_objects(&self, known: &KnownRepository, folder: &[u8]) -> Result<GitFiles, Failure> {
        let condition = "repository = ? AND until = 0 AND is_loose = 1 AND name > ? AND name < ?";
        // `0` is the character after `/`.
        self.read(|connection| {
            files(connection, condition, (known.id, [folder, b"/"].concat(), [folder, b"0"].concat()))
        })
    }

    pub(crate) fn git_files_at(&self, folder: &Path, revision: i64) -> Result<GitFiles, Failure> {
        let condition = "repository = (SELECT id FROM repositories WHERE folder = ?1) AND since <= ?2 AND (until = 0 OR until > ?2)";
        self.read(|connection| files(connection, condition, (path_bytes(folder), revision)))
    }

    /// Stores what a snapshot has found, and holds the revision for the tree at `root`. Returns how much the store grew by.
    pub(crate) fn record_repository(
        &self,
        known: &mut KnownRepository,
        (delta, mut saver): (GitDelta, Saver<'_>),
        root: Option<&Path>,
    ) -> Result<u64, Failure> {
        let is_new_revision = !delta.changed.is_empty() || !delta.gone.is_empty();
        if !is_new_revision && delta.refreshed.is_empty() {
            return Ok(0);
        }
        saver.sync()?;
        let revision = known.revision + i64::from(is_new_revision);
        let durability = if is_new_revision { Durability::Synced } else { Durability::Lazy };
        let (id, kept_bytes, loose_count): (i64, i64, i64) = self.write(durability, |transaction| {
            saver.insert(transaction)?;
            let id = repository_id(transaction, &known.folder)?;
            store_delta(transaction, id, revision, &delta)?;
            if let Some(root) = root {
                let hold = "INSERT INTO git_marks VALUES (?1, ?2, ?1, NULL, ?3) ON CONFLICT DO UPDATE SET newest = ?3";
                transaction.prepare_cached(hold)?.execute((path_bytes(root), id, revision))?;
            }
            let update = "UPDATE repositories SET revision = ?2, (kept_bytes, loose_count) =
                    (SELECT coalesce(sum(size), 0), coalesce(sum(is_loose), 0) FROM git_files LEFT JOIN blobs USING (hash)
                     WHERE repository = ?1 AND until = 0)
                 WHERE id = ?1 RETURNING id, kept_bytes, loose_count";
            Ok(transaction.prepare_cached(update)?.query_row((id, revision), |row| row.try_into())?)
        })?;
        let released = known.kept_bytes.saturating_sub(kept_bytes as u64);
        known.id = id;
        known.revision = revision;
        known.kept_bytes = kept_bytes as u64;
        known.loose_count = loose_count as u64;
        Ok(saver.added_bytes() + released)
    }

    /// Keeps an undo from being taken for the work of a command that is running.
    pub(crate) fn advance_marks(&self, known: &KnownRepository, from: i64) -> Result<(), Failure> {
        let update = "UPDATE git_marks SET revision = ?1, newest = ?1 WHERE repository = ?2 AND revision = ?3";
        let roots = self.rows("SELECT root FROM trees", [], |row| row.get::<_, Vec<u8>>(0))?;
        self.write(Durability::Lazy, |transaction| {
            transaction.execute(update, (known.revision, known.id, from))?;
            // A repository that has come back has no mark, and would pass for a new one.
            for root in roots.iter().filter(|root| known.folder.starts_with(path_from_bytes(root))) {
                transaction.execute(
                    "INSERT OR IGNORE INTO git_marks VALUES (?1, ?2, ?1, ?3, ?3)",
                    (root, known.id, known.revision),
                )?;
            }
            Ok(())
        })
    }

    /// The repositories that a change has steps in.
    pub(crate) fn git_folders(&self, change: i64) -> Result<Vec<PathBuf>, Failure> {
        let query = "SELECT DISTINCT folder FROM git_steps JOIN repositories ON id = repository WHERE change = ?";
        self.rows(query, [change], |row| Ok(path_from_bytes(&row.get::<_, Vec<u8>>(0)?).into_owned()))
    }

    /// Whether a hook, or a setting that starts a program, was changed in the batch of this id, or with none by a
    /// command that still stands.
    pub(crate) fn has_protected_git_step(
        &self,
        id: Option<i64>,
        near: impl Fn(&Path) -> bool,
    ) -> Result<bool, Failure> {
        let query = "SELECT events.path FROM git_steps JOIN events ON events.id = git_steps.change
             WHERE is_protected AND CASE WHEN ?1 IS NULL THEN kind = 'command' AND NOT undone
                 ELSE coalesce(batch, events.id) = (SELECT coalesce(batch, id) FROM events WHERE id = ?1) END";
        Ok(self.rows(query, [id], |row| row.get::<_, String>(0))?.iter().any(|path| near(path.as_ref())))
    }
}

fn repository_id(transaction: &Transaction<'_>, folder: &Path) -> Result<i64, Failure> {
    let upsert = "INSERT INTO repositories (folder) VALUES (?) ON CONFLICT DO UPDATE SET folder = folder RETURNING id";
    Ok(transaction.prepare_cached(upsert)?.query_row([path_bytes(folder)], |row| row.get(0))?)
}

fn store_delta(transaction: &Transaction<'_>, id: i64, revision: i64, delta: &GitDelta) -> Result<(), Failure> {
    const LIVE: &str = "repository = ? AND until = 0 AND is_loose = ? AND name = ?";
    let mut retire =
        transaction.prepare_cached(&format!("UPDATE git_files SET until = ?, is_spare = ? WHERE {LIVE}"))?;
    for name in delta.gone.iter().chain(delta.changed.iter().map(|file| &file.name)) {
        retire.execute((revision, delta.is_repacked && name.starts_with(b"objects/"), id, is_loose(name), name))?;
    }
    let mut insert = transaction.prepare_cached("INSERT INTO git_files VALUES (?, 0, ?, ?, ?, ?, ?, 0)")?;
    for file in &delta.changed {
        insert.execute((id, is_loose(&file.name), &file.name, revision, &encoded(file).0[..], file.hash))?;
    }
    let mut refresh = transaction.prepare_cached(&format!("UPDATE git_files SET entry = ?, hash = ? WHERE {LIVE}"))?;
    for file in &delta.refreshed {
        refresh.execute((&encoded(file).0[..], file.hash, id, is_loose(&file.name), &file.name))?;
    }
    Ok(())
}

pub(super) fn marks(connection: &Connection, root: &Path) -> Result<Vec<Mark>, Failure> {
    let query =
        "SELECT folder, top, git_marks.revision FROM git_marks JOIN repositories ON id = repository WHERE root = ?";
    let mut statement = connection.prepare_cached(query)?;
    let rows = statement.query_map([path_bytes(root)], |row| {
        let (folder, top, revision): (Vec<u8>, Vec<u8>, _) = row.try_into()?;
        Ok(Mark { folder: path_from_bytes(&folder).into_owned(), top: path_from_bytes(&top).into_owned(), revision })
    })?;
    let mut marks: Vec<Mark> = rows.collect::<Result<_, _>>()?;
    marks.sort_by(|one, other| one.folder.cmp(&other.folder));
    Ok(marks)
}

pub(super) fn store_marks(transaction: &Transaction<'_>, root: &Path, marks: &[Mark]) -> Result<(), Failure> {
    transaction.prepare_cached("DELETE FROM git_marks WHERE root = ?")?.execute([path_bytes(root)])?;
    for Mark { folder, top, revision } in marks {
        let values = (path_bytes(root), repository_id(transaction, folder)?, path_bytes(top), revision);
        transaction
            .prepare_cached("INSERT INTO git_marks VALUES (?1, ?2, ?3, ?4, coalesce(?4, 0))")?
            .execute(values)?;
    }
    Ok(())
}

/// Lets go of the repositories that no tree has, and of the files of revisions that nothing names.
pub(super) fn forget_unused(transaction: &Transaction<'_>) -> Result<(), Failure> {
    Ok(transaction.execute_batch(
        "UPDATE repositories SET revision = revision + 1, kept_bytes = 0, loose_count = 0
         WHERE id NOT IN (SELECT repository FROM git_marks)
           AND EXISTS (SELECT 1 FROM git_files WHERE repository = id AND until = 0);
         UPDATE git_files SET until = (SELECT revision FROM repositories WHERE id = repository)
         WHERE until = 0 AND repository IN (SELECT id FROM repositories EXCEPT SELECT repository FROM git_marks);
         WITH named (repository, revision) AS MATERIALIZED (
             SELECT repository, before FROM git_steps UNION SELECT repository, after FROM git_steps
             UNION SELECT repository, revision FROM git_marks UNION SELECT repository, newest FROM git_marks)
         DELETE FROM git_files WHERE repository IN (SELECT id FROM repositories) AND until > 0 AND NOT EXISTS (
             SELECT 1 FROM named WHERE named.repository = git_files.repository AND revision >= since AND revision < until);
         DELETE FROM repositories WHERE NOT EXISTS (SELECT 1 FROM git_files WHERE repository = id)
           AND id NOT IN (SELECT repository FROM git_marks UNION SELECT repository FROM git_steps)",
    )?)
}
