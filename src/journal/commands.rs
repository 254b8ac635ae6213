//! The commands that are running, and what is known of each. The names of the facts are part of the stored format.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use super::event::{ChangeId, NewEvent};
use super::write::{forget_steps, update_event};
use super::{Durability, Journal, now_ms};
use crate::error::Failure;
use crate::project::Writes;
use crate::sys::path_from_bytes;

/// What is known of a command's start. An agent announces a command before its user has agreed to it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Start {
    /// Nothing will tell.
    #[default]
    Unknown,
    /// Its confined shell will say so, and has not yet. The command's text has this hash.
    Awaited(String),
    /// At this time, in milliseconds, by the holder of this lock.
    Seen(i64, Option<String>),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CommandFacts {
    pub(crate) writes: Writes,
    pub(crate) start: Start,
    /// It had not started by this time, to judge by how long its agent says that it ran.
    pub(crate) not_before_ms: Option<i64>,
    /// When its confined shell ended.
    pub(crate) ended_ms: Option<i64>,
    pub(crate) has_outlived_turn: bool,
    /// Its agent has reported back, and left it running.
    pub(crate) is_in_background: bool,
    /// An undo has left part of it, as it was told to. This was the newest undo then, or 0. A file tool's change can have it too.
    pub(crate) passed_over_by: Option<ChangeId>,
    /// Another session's command that ran in the same tree meanwhile.
    pub(crate) ran_beside: Option<ChangeId>,
    pub(crate) moved_head: bool,
    /// The checkpoint approved it, on the strength of about this much content, which is not pruned for room.
    pub(crate) pinned_bytes: Option<u64>,
    /// The trees that it has a checkpoint in.
    pub(crate) trees: Vec<PathBuf>,
    /// The folders outside the roots that it was allowed to write.
    pub(crate) granted: Vec<PathBuf>,
    /// Why a tree has none.
    pub(crate) not_checkpointed: Option<String>,
    /// Folders that hold too many files to be covered.
    pub(crate) oversized: Vec<PathBuf>,
}

impl CommandFacts {
    /// The other command that may have made some of what is put down to this one.
    pub(crate) fn possible_other_author(&self) -> Option<ChangeId> {
        if self.writes.is_complete { None } else { self.ran_beside }
    }
}

/// A command that has been announced in a tree, and whose end has not been seen.
#[derive(Debug, Clone)]
pub(crate) struct Checkpoint {
    pub(crate) change: ChangeId,
    pub(crate) root: PathBuf,
    /// The id of the lock that its `run` holds. An agent's own tool holds none.
    pub(crate) lock: Option<String>,
    pub(crate) head: Option<String>,
    pub(crate) session: Option<String>,
    /// Since it started, or if that is not known since it was announced.
    pub(crate) age: Duration,
    pub(crate) facts: CommandFacts,
}

fn parsed(facts: Option<String>) -> CommandFacts {
    facts.and_then(|facts| serde_json::from_str(&facts).ok()).unwrap_or_default()
}

fn facts_of(connection: &Connection, change: ChangeId) -> Result<CommandFacts, Failure> {
    let mut statement = connection.prepare_cached("SELECT facts FROM commands WHERE change = ?")?;
    Ok(parsed(statement.query_row([change], |row| row.get(0)).optional()?))
}

pub(super) fn update_facts(
    connection: &Connection,
    change: ChangeId,
    update: impl FnOnce(&mut CommandFacts),
) -> Result<(), Failure> {
    let mut facts = facts_of(connection, change)?;
    update(&mut facts);
    // JSON has no room for a name that is not Unicode.
    let is_text = |path: &PathBuf| path.to_str().is_some();
    if !facts.writes.named.iter().all(is_text) {
        facts.writes = Writes::default();
    }
    facts.trees.retain(is_text);
    facts.granted.retain(is_text);
    facts.oversized.retain(is_text);
    connection
        .prepare_cached("REPLACE INTO commands VALUES (?, ?)")?
        .execute((change, serde_json::to_string(&facts)?))?;
    Ok(())
}

impl Journal {
    pub(crate) fn now_ms() -> i64 {
        now_ms()
    }

    /// Oldest first.
    pub(crate) fn checkpoints(&self) -> Result<Vec<Checkpoint>, Failure> {
        let query = "SELECT checkpoints.change, root, lock, head, session, time_ms, facts
             FROM checkpoints JOIN events ON id = checkpoints.change LEFT JOIN commands ON commands.change = id ORDER BY 1";
        self.rows(query, [], |row| {
            let (change, root, lock, head, session, announced, facts): (_, Vec<u8>, _, _, _, i64, _) =
                row.try_into()?;
            let facts = parsed(facts);
            let since = if let Start::Seen(started, _) = facts.start {
                started
            } else {
                facts.not_before_ms.unwrap_or(0).max(announced)
            };
            let age = Duration::from_millis((now_ms() - since).max(0) as u64);
            Ok(Checkpoint { change, root: path_from_bytes(&root).into_owned(), lock, head, session, age, facts })
        })
    }

    pub(crate) fn facts(&self, change: ChangeId) -> Result<CommandFacts, Failure> {
        self.read(|connection| facts_of(connection, change))
    }

    pub(crate) fn update_facts(&self, change: ChangeId, update: impl FnOnce(&mut CommandFacts)) -> Result<(), Failure> {
        self.write(Durability::Lazy, |transaction| update_facts(transaction, change, update))
    }

    /// The command that a change is a part of, or that it undoes or redoes.
    pub(crate) fn command_behind(&self, change: ChangeId) -> Result<ChangeId, Failure> {
        let query = "WITH RECURSIVE chain (id) AS (SELECT ? UNION SELECT reverts FROM events JOIN chain USING (id) WHERE reverts < id)
                     SELECT coalesce(batch, id) FROM events WHERE id = (SELECT min(id) FROM chain)";
        Ok(self.rows(query, [change], |row| row.get(0))?.pop().unwrap_or(change))
    }

    /// The commands from this id on that moved a repository's `HEAD`, with the folders that they ran in.
    pub(crate) fn head_moves(&self, from: ChangeId) -> Result<Vec<(ChangeId, String)>, Failure> {
        let query = "SELECT id, path FROM commands JOIN events ON id = commands.change WHERE commands.change >= ? AND facts ->> 'moved_head'";
        self.rows(query, [from], |row| row.try_into())
    }

    /// Drops what was put down to a command that had not started.
    pub(crate) fn forget_steps_of_command(&self, command: ChangeId) -> Result<(), Failure> {
        let parts = self.batch_of(command)?.unwrap_or_default();
        if parts.is_empty() {
            return Ok(());
        }
        self.write(Durability::Lazy, |transaction| {
            parts.iter().try_for_each(|part| forget_steps(transaction, part.change))
        })
    }

    /// Rewrites a command's event, and ends its checkpoints.
    pub(crate) fn close_command(&self, change: ChangeId, event: &NewEvent) -> Result<(), Failure> {
        self.write(Durability::Lazy, |transaction| {
            update_event(transaction, change, event)?;
            transaction.prepare_cached("DELETE FROM checkpoints WHERE change = ?")?.execute([change])?;
            Ok(())
        })
    }
}
