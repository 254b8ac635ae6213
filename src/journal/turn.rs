//! The end-of-turn footer: which of a session's attempts did not land.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use rusqlite::params;

use super::record::STARTED;
use super::state::stamp;
use crate::error::Failure;
use crate::guard::Guard;
use crate::text::counted;

/// The files whose last attempt did not land. `Display` gives the footer, which is empty if all did.
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct TurnReport {
    /// Each such file's `NOT WRITTEN` or `MISMATCH` line, in the order of the attempts.
    pub lines: Vec<String>,
}

impl TurnReport {
    /// Whether every attempted change landed.
    pub fn all_landed(&self) -> bool {
        self.lines.is_empty()
    }
}

impl fmt::Display for TurnReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.all_landed() {
            write!(
                f,
                "[saferoot] {} did not land:\n{}",
                counted(self.lines.len(), "file change"),
                self.lines.join("\n")
            )?;
        }
        Ok(())
    }
}

struct Attempt {
    id: i64,
    change: i64,
    status: String,
    path: String,
    summary: String,
    stamp: Option<String>,
    /// The path that it moved away or deleted, with all beneath it.
    vacated: Option<String>,
}

impl Guard {
    /// Metadata at the disk again and reports what this session tried and did not achieve, since its
    /// last [`Self::end_turn`].
    pub fn turn_report(&self) -> Result<TurnReport, Failure> {
        Ok(self.review_turn()?.0)
    }

    /// As [`Self::turn_report`], and starts a new turn.
    pub fn end_turn(&self) -> Result<TurnReport, Failure> {
        let (report, last) = self.review_turn()?;
        if let Some(last) = last {
            let session = self.session.as_deref().unwrap_or_default();
            self.require_journal()?.write(false, |transaction| {
                Ok(transaction.execute("REPLACE INTO turns VALUES (?, ?)", params![session, last])?)
            })?;
        }
        Ok(report)
    }

    fn review_turn(&self) -> Result<(TurnReport, Option<i64>), Failure> {
        let journal = self.require_journal()?;
        let attempts: Vec<Attempt> = journal.read(|connection| {
            let mut statement = connection.prepare(&format!(
                "SELECT id, change, status, path, summary, stamp,
                        CASE WHEN status != 'verified' THEN NULL WHEN action = 'deleted' THEN path ELSE detail ->> 'from' END
                 FROM events
                 WHERE session {} ?1 AND kind = 'change' AND id > coalesce((SELECT event FROM turns WHERE session = coalesce(?1, '')), 0)
                 ORDER BY id",
                if self.session.is_some() { "=" } else { "IS" }
            ))?;
            let attempts = statement.query_map([&self.session], |row| {
                Ok(Attempt { id: row.get(0)?, change: row.get(1)?, status: row.get(2)?, path: row.get(3)?, summary: row.get(4)?, stamp: row.get(5)?, vacated: row.get(6)?, })
            })?;
            Ok(attempts.collect::<Result<_, _>>()?)
        })?;
        let last_by_path: BTreeMap<&str, i64> =
            attempts.iter().map(|attempt| (attempt.path.as_str(), attempt.id)).collect();
        let last_vacated: BTreeMap<&Path, i64> =
            attempts.iter().filter_map(|attempt| Some((Path::new(attempt.vacated.as_ref()?), attempt.id))).collect();
        let mut report = TurnReport::default();
        for attempt in attempts.iter().filter(|attempt| {
            !["verified", super::foreign::CHANGED].contains(&attempt.status.as_str())
                && last_by_path[attempt.path.as_str()] == attempt.id
        }) {
            let path = Path::new(&attempt.path);
            let is_superseded =
                path.ancestors().any(|above| last_vacated.get(above).is_some_and(|&id| id > attempt.id));
            if is_superseded || (attempt.status == STARTED && self.has_landed(journal, attempt.change, path)?) {
                continue;
            }
            let changed_since = attempt.stamp.as_ref().is_some_and(|then| *then != stamp(path));
            report.lines.push(format!(
                "{}{}",
                attempt.summary,
                if changed_since { " [changed since by other means]" } else { "" }
            ));
        }
        Ok((report, attempts.last().map(|attempt| attempt.id)))
    }
}
