//! The turns' numbers and labels, and what their agents have been told.

use super::event::ChangeId;
use super::{Durability, Journal};
use crate::error::Failure;

#[derive(Debug, Clone, Default)]
pub(crate) struct TurnLabel {
    pub(crate) number: i64,
    pub(crate) session: Option<String>,
    /// Its events come after this one.
    pub(crate) start: i64,
    pub(crate) agent: Option<String>,
    pub(crate) prompt: Option<String>,
}

/// A session has one agent, so any of its turns can name it.
const LABELS: &str = "SELECT number, nullif(session, ''), start,
        (SELECT max(agent) FROM numbered_turns WHERE session = turn.session), prompt FROM numbered_turns AS turn";

fn label(row: &rusqlite::Row<'_>) -> rusqlite::Result<TurnLabel> {
    let (number, session, start, agent, prompt) = row.try_into()?;
    Ok(TurnLabel { number, session, start, agent, prompt })
}

impl Journal {
    /// Labels a session's open turn. A turn that does nothing leaves its number to the next.
    pub(crate) fn label_turn(&self, session: Option<&str>, agent: &str, prompt: Option<&str>) -> Result<(), Failure> {
        let upsert = "INSERT INTO numbered_turns (session, start, agent, prompt)
             SELECT ?1, coalesce(max(event), 0), ?2, ?3 FROM turn_ends WHERE session = ?1
             ON CONFLICT DO UPDATE SET agent = ?2, prompt = coalesce(?3, prompt)";
        self.write(Durability::Lazy, |transaction| {
            Ok(transaction.execute(upsert, (session.unwrap_or_default(), agent, prompt)).map(drop)?)
        })
    }

    pub(crate) fn turn_numbered(&self, number: i64) -> Result<Option<TurnLabel>, Failure> {
        Ok(self.rows(&format!("{LABELS} WHERE number = ?"), [number], label)?.pop())
    }

    pub(crate) fn turn_holding(&self, session: Option<&str>, event: i64) -> Result<Option<TurnLabel>, Failure> {
        let query = format!("{LABELS} WHERE session = ? AND start < ? ORDER BY start DESC LIMIT 1");
        Ok(self.rows(&query, (session.unwrap_or_default(), event), label)?.pop())
    }

    /// The first few sessions whose names start so, the shortest first.
    pub(crate) fn sessions_starting(&self, start: &str) -> Result<Vec<String>, Failure> {
        let query = "SELECT DISTINCT session FROM events WHERE session >= ?1 AND session < ?1 || char(1114111) ORDER BY session LIMIT 5";
        self.rows(query, [start], |row| row.get(0))
    }

    /// The paths of the undos of a session's changes that its agent has not been told of. Each is given once.
    pub(crate) fn take_untold_undos(&self, session: &str) -> Result<Vec<String>, Failure> {
        let query = "SELECT undo.id, undo.path FROM events AS undo INDEXED BY events_by_reverts
                 CROSS JOIN events AS work ON work.id = undo.reverts CROSS JOIN events AS first ON first.id = undo.change
             WHERE undo.reverts IS NOT NULL AND undo.id > coalesce((SELECT event FROM told WHERE session = ?1), 0)
               AND work.session = ?1 AND work.reverts IS NULL AND undo.status = 'verified' AND undo.action != 'unchanged'
               AND NOT first.undone";
        let untold: Vec<(ChangeId, String)> = self.rows(query, [session], |row| row.try_into())?;
        if let Some(newest) = untold.iter().map(|(id, _)| *id).max() {
            let replace = "REPLACE INTO told VALUES (?, ?)";
            self.write(Durability::Lazy, |transaction| {
                Ok(transaction.execute(replace, (session, newest)).map(drop)?)
            })?;
        }
        Ok(untold.into_iter().map(|(_, path)| path).collect())
    }
}
