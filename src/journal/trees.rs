//! The trees that checkpoints cover, as they were last seen.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use rusqlite::{OptionalExtension, Transaction};
use rustc_hash::FxHashMap;

use super::commands::{Checkpoint, update_facts};
use super::event::{ChangeId, NewEvent, Origin, Outcome, Subject};
use super::repositories::{Mark, marks, store_marks};
use super::state::State;
use super::store::{Hash, Saver};
use super::write::{Begun, NewStep, insert_events, insert_steps, newest_event};
use super::{Durability, Journal, now_ms};
use crate::change::{Locks, lock_handle};
use crate::error::Failure;
use crate::project::Listing;
use crate::sys::{Sharing, path_bytes, path_from_bytes};

/// How far back a file tool's call is sought that was under way at some moment.
pub(super) const RECENT_EVENTS: i64 = 256;
/// About what the rows of one step take.
const STEP_BYTES: u64 = 448;

/// A tree as it was last seen. Nobody else looks at it while this lives.
#[derive(Default)]
pub(crate) struct Tree {
    pub(crate) root: PathBuf,
    /// By each folder's path below the root, with `/` between names.
    pub(crate) listings: FxHashMap<Vec<u8>, Listing>,
    pub(crate) kept_bytes: u64,
    pub(crate) is_new: bool,
    pub(crate) marks: Vec<Mark>,
    /// The marks are all of its repositories, so any other is new.
    pub(crate) knows_git: bool,
    /// The content that the listings name and the store has lost.
    pub(crate) lost: HashSet<Hash>,
    seen_event: i64,
    seen_ms: i64,
    /// When this snapshot began.
    locked_ms: i64,
    _lock: Option<Locks>,
}

impl Tree {
    /// One that was never seen, for a scan that will not be recorded.
    pub(crate) fn unseen(root: &Path) -> Self {
        Self { root: root.to_owned(), is_new: true, ..Self::default() }
    }

    /// When the last snapshot began, in nanoseconds.
    pub(crate) fn seen_at(&self) -> i64 {
        self.seen_ms * 1_000_000
    }
}

/// What one of saferoot's verbs, or an agent's file tool, has done to a path.
pub(crate) struct FileCall {
    pub(crate) change: ChangeId,
    pub(crate) before: State,
    pub(crate) after: State,
    /// It may not have landed.
    pub(crate) is_unconfirmed: bool,
    /// It was under way at the last snapshot, which may have seen its result.
    pub(crate) is_earlier: bool,
}

/// Steps that are put down to one command.
pub(crate) struct OwnedSteps<'a> {
    pub(crate) owner: &'a Checkpoint,
    /// They came before this file tool's call, so they are undone after it.
    pub(crate) precede: Option<ChangeId>,
    pub(crate) steps: Vec<NewStep>,
}

/// What one snapshot at a tree has found.
pub(crate) struct SnapshotDelta<'a> {
    pub(crate) saver: Saver<'a>,
    /// The listings that differ. `None` for a folder that is gone.
    pub(crate) listings: Vec<(Vec<u8>, Option<Listing>)>,
    pub(crate) owned: Vec<OwnedSteps<'a>>,
    /// The tree's repositories, whose files are stored already.
    pub(crate) marks: Vec<Mark>,
    /// What those have added to the store.
    pub(crate) git_bytes: u64,
}

fn listing(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<Listing> {
    Ok(Listing(row.get_ref(column)?.as_blob()?.into()))
}

fn listings(connection: &rusqlite::Connection, root: &Path) -> Result<FxHashMap<Vec<u8>, Listing>, Failure> {
    let query = "SELECT folder, entries FROM listings WHERE tree = (SELECT id FROM trees WHERE root = ?)";
    let mut statement = connection.prepare_cached(query)?;
    let rows = statement.query_map([path_bytes(root)], |row| Ok((row.get(0)?, listing(row, 1)?)))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

impl Journal {
    /// Trees share a few hundred lock files, so that these never need removing.
    fn tree_lock(&self, root: &[u8]) -> Result<File, Failure> {
        self.lock_file(&format!("tree-{}.lock", &crate::text::sha256_hex(root)[..2]))
    }

    pub(crate) fn lock_tree(&self, root: &Path) -> Result<Tree, Failure> {
        self.require_usable()?;
        let lock = lock_handle(self.tree_lock(&path_bytes(root))?, Sharing::Alone)?;
        let lost = self.lost_content()?;
        self.with_connection(|connection| {
            let snapshot = connection.transaction()?;
            let query = "SELECT seen_ms, seen_event, kept_bytes, knows_git FROM trees WHERE root = ?";
            let found: Option<(i64, i64, i64, bool)> =
                snapshot.prepare_cached(query)?.query_row([path_bytes(root)], |row| row.try_into()).optional()?;
            let (seen_ms, seen_event, kept_bytes, knows_git) = found.unwrap_or_default();
            Ok(Tree {
                root: root.to_owned(),
                listings: listings(&snapshot, root)?,
                kept_bytes: kept_bytes as u64,
                is_new: found.is_none(),
                marks: marks(&snapshot, root)?,
                knows_git,
                lost,
                seen_event,
                seen_ms,
                locked_ms: now_ms(),
                _lock: Some(lock),
            })
        })
    }

    /// A tree's listings as they are now, with no lock.
    pub(crate) fn listings(&self, root: &Path) -> Result<FxHashMap<Vec<u8>, Listing>, Failure> {
        self.read(|connection| listings(connection, root))
    }

    /// The file tools' calls since a tree was last seen, for each path in their order.
    pub(crate) fn file_calls_since(&self, tree: &Tree) -> Result<HashMap<PathBuf, Vec<FileCall>>, Failure> {
        let query = "SELECT steps.path, id, before, after, status IN ('announced', 'started')
             FROM events CROSS JOIN steps ON steps.change = id
             WHERE id > ?1 - ?3 AND kind = 'change' AND (id > ?1 OR concluded_ms >= ?2 OR status IN ('announced', 'started'))
             ORDER BY steps.rowid";
        self.read(|connection| {
            let mut statement = connection.prepare_cached(query)?;
            let mut rows = statement.query((tree.seen_event, tree.seen_ms, RECENT_EVENTS))?;
            let mut calls: HashMap<PathBuf, Vec<FileCall>> = HashMap::new();
            while let Some(row) = rows.next()? {
                let (path, change, before, after, is_unconfirmed): (Vec<u8>, _, String, String, _) = row.try_into()?;
                let is_earlier = change <= tree.seen_event;
                let mut add = |path: &[u8], before, after| {
                    let call = FileCall { change, before, after, is_unconfirmed, is_earlier };
                    calls.entry(path_from_bytes(path).into_owned()).or_default().push(call);
                };
                let after: State = serde_json::from_str(&after)?;
                if let State::MovedFrom { path: from, .. } = &after {
                    add(from, State::Unknown, State::Absent);
                }
                add(&path, serde_json::from_str(&before)?, after);
            }
            Ok(calls)
        })
    }

    /// Stores what a snapshot has found. With `opens`, a command is about to start, so it is made durable.
    pub(crate) fn record_snapshot(
        &self,
        tree: &Tree,
        mut delta: SnapshotDelta<'_>,
        opens: Option<&Checkpoint>,
    ) -> Result<Begun, Failure> {
        delta.saver.sync()?;
        let durability =
            if opens.is_some() && !delta.listings.is_empty() { Durability::Synced } else { Durability::Lazy };
        let newest = self.write(durability, |transaction| {
            delta.saver.insert(transaction)?;
            for owned in &delta.owned {
                insert_steps(transaction, part_for_steps(transaction, owned)?, &owned.steps)?;
            }
            store_listings(transaction, tree, &delta.listings)?;
            if marks(transaction, &tree.root)? != delta.marks {
                store_marks(transaction, &tree.root, &delta.marks)?;
            }
            if let Some(Checkpoint { change, root, lock, head, facts, .. }) = opens {
                let insert = "REPLACE INTO checkpoints VALUES (?, ?, ?, ?)";
                transaction.prepare_cached(insert)?.execute((change, path_bytes(root), lock, head))?;
                update_facts(transaction, *change, |known| {
                    if known.trees.is_empty() {
                        known.start = facts.start.clone();
                        known.granted = facts.granted.clone();
                        known.writes = facts.writes.clone();
                        known.pinned_bytes = facts.pinned_bytes;
                    }
                    known.trees.push(root.clone());
                })?;
            }
            newest_event(transaction)
        })?;
        let steps: usize = delta.owned.iter().map(|owned| owned.steps.len()).sum();
        let released: u64 = delta.owned.iter().flat_map(|owned| &owned.steps).map(NewStep::version_bytes).sum();
        let added_bytes = delta.saver.added_bytes() + delta.git_bytes + steps as u64 * STEP_BYTES + released;
        Ok(Begun { change: newest, first_step: 0, added_bytes, events: 0 })
    }

    /// Drops the copies of trees that have not been seen within the journal's age, and of the longest
    /// unused while all together are over its size. The one seen last stays.
    pub(super) fn forget_idle_trees(&self, transaction: &Transaction<'_>) -> Result<(), Failure> {
        let mut statement = transaction.prepare_cached(
            "SELECT id, root FROM (SELECT id, root, seen_ms, row_number() OVER newer AS place,
                                          sum(kept_bytes + (SELECT total(repositories.kept_bytes) FROM git_marks
                                              JOIN repositories ON repositories.id = repository WHERE git_marks.root = trees.root))
                                          OVER newer AS total
                                   FROM trees WINDOW newer AS (ORDER BY seen_ms DESC, id DESC))
             WHERE (seen_ms < ? OR (total > ? AND place > 1)) AND root NOT IN (SELECT root FROM checkpoints)",
        )?;
        let idle: Vec<(i64, Vec<u8>)> = statement
            .query_map((self.cutoff(), self.max_bytes as i64), |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        for (id, root) in idle {
            // Someone may be looking at it right now.
            let lock = self.tree_lock(&root)?;
            if lock.try_lock().is_err() {
                continue;
            }
            let mut uses = BTreeMap::new();
            let mut delete = transaction.prepare_cached("DELETE FROM listings WHERE tree = ? RETURNING entries")?;
            for listing in delete.query_map([id], |row| listing(row, 0))? {
                count_uses(&mut uses, Some(&listing?), -1);
            }
            store_uses(transaction, uses)?;
            transaction.execute("DELETE FROM trees WHERE id = ?", [id])?;
            transaction.execute("DELETE FROM git_marks WHERE root = ?", [root])?;
        }
        Ok(())
    }
}

/// The change that a command's new steps go under. Undo goes by the order of ids, so if another change
/// has come since the command's last part, this starts a new part.
fn part_for_steps(transaction: &Transaction<'_>, owned: &OwnedSteps<'_>) -> Result<ChangeId, Failure> {
    let checkpoint = owned.owner;
    if let Some(call) = owned.precede {
        let query = "SELECT coalesce(max(id), ?1) FROM events WHERE batch = ?1 AND id < ?2";
        return Ok(transaction.query_row(query, (checkpoint.change, call), |row| row.get(0))?);
    }
    let query = "SELECT id, coalesce(batch, id) FROM events WHERE id = (SELECT max(change) FROM steps)";
    let newest: Option<(ChangeId, ChangeId)> =
        transaction.prepare_cached(query)?.query_row([], |row| row.try_into()).optional()?;
    match newest {
        Some((part, batch)) if batch == checkpoint.change => return Ok(part),
        Some((other, _)) if other > checkpoint.change => {}
        _ => return Ok(checkpoint.change),
    }
    let part = NewEvent {
        subject: Subject::PartOfCommand,
        outcome: Outcome::Changed,
        path: crate::text::utf8(&checkpoint.root).into_string(),
        footer: crate::footer::changed(format_args!("files, as part of command {}", checkpoint.change)),
        detail: serde_json::json!({"part_of": checkpoint.change}).to_string(),
        stamp: None,
        loss: None,
    };
    let origin = Origin { session: checkpoint.session.as_deref(), batch: Some(checkpoint.change), ..Origin::default() };
    insert_events(transaction, &[part], origin)
}

fn store_listings(
    transaction: &Transaction<'_>,
    tree: &Tree,
    listings: &[(Vec<u8>, Option<Listing>)],
) -> Result<(), Failure> {
    let mut uses = BTreeMap::new();
    let mut kept_bytes = tree.kept_bytes as i64;
    for (folder, listing) in listings {
        kept_bytes += count_uses(&mut uses, tree.listings.get(folder), -1) + count_uses(&mut uses, listing.as_ref(), 1);
    }
    store_uses(transaction, uses)?;
    let upsert = "INSERT INTO trees (root, seen_ms, seen_event, kept_bytes, knows_git) VALUES (?1, ?2, ?3, ?4, 1)
         ON CONFLICT DO UPDATE SET seen_ms = ?2, seen_event = ?3, kept_bytes = ?4, knows_git = 1 RETURNING id";
    let values = (path_bytes(&tree.root), tree.locked_ms, newest_event(transaction)?, kept_bytes);
    let id: i64 = transaction.prepare_cached(upsert)?.query_row(values, |row| row.get(0))?;
    for (folder, listing) in listings {
        match listing {
            Some(listing) => {
                let upsert = "INSERT INTO listings VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET entries = ?3";
                transaction.prepare_cached(upsert)?.execute((id, folder, &listing.0[..]))?
            }
            None => transaction
                .prepare_cached("DELETE FROM listings WHERE tree = ? AND folder = ?")?
                .execute((id, folder))?,
        };
    }
    Ok(())
}

/// Adds `sign` to the count of each content that a listing names. Returns their size, times `sign`.
fn count_uses(uses: &mut BTreeMap<Hash, i64>, listing: Option<&Listing>, sign: i64) -> i64 {
    let mut bytes = 0;
    for (hash, len) in listing.iter().flat_map(|listing| listing.kept()) {
        *uses.entry(hash).or_default() += sign;
        bytes += sign * len as i64;
    }
    bytes
}

fn store_uses(transaction: &Transaction<'_>, uses: BTreeMap<Hash, i64>) -> Result<(), Failure> {
    let mut update = transaction.prepare_cached("UPDATE blobs SET in_trees = in_trees + ? WHERE hash = ?")?;
    for (hash, change) in uses.into_iter().filter(|(_, change)| *change != 0) {
        update.execute((change, hash))?;
    }
    Ok(())
}
