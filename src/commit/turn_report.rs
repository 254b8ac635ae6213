//! The end-of-turn footer, and what a guard with no journal remembers for it.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use camino::Utf8PathBuf;

use crate::error::Error;
use crate::footer;
use crate::receipt::{Action, Receipt};
use crate::text::counted;

/// For a program that never ends a turn. Past this, the oldest are forgotten.
const MOST_REMEMBERED: usize = 1000;

/// The files whose last attempt did not land, and the commands that were blocked. `Display` gives the footer, which is empty if all did.
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct TurnReport {
    /// Each such file's `NOT WRITTEN` or `MISMATCH` line, in the order of the attempts. Then each such command's `NOT RUN`.
    pub lines: Vec<String>,
    #[serde(skip)]
    pub(crate) commands: usize,
}

impl TurnReport {
    /// Whether every attempted change landed.
    pub fn all_landed(&self) -> bool {
        self.lines.is_empty()
    }
}

impl fmt::Display for TurnReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.all_landed() {
            return Ok(());
        }
        let changes =
            format!("{} did not land", counted(self.lines.len().saturating_sub(self.commands), "file change"));
        let commands = format!("{} did not run", counted(self.commands, "command"));
        let heading = match self.commands {
            0 => changes,
            all if all == self.lines.len() => commands,
            _ => format!("{changes}, and {commands}"),
        };
        write!(f, "{}\n{}", footer::remark(format_args!("{heading}:")), self.lines.join("\n"))
    }
}

/// Each session's changes that did not land, with their footers. A guard's clones share it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Unlanded(Arc<Mutex<BySession>>);

type BySession = HashMap<Option<String>, Vec<(Utf8PathBuf, String)>>;

impl Unlanded {
    fn sessions(&self) -> MutexGuard<'_, BySession> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Only a path's last attempt counts.
    pub(super) fn note(&self, session: Option<&str>, receipts: &[Receipt]) {
        let mut sessions = self.sessions();
        let key = session.map(str::to_owned);
        let mut lines = sessions.remove(&key).unwrap_or_default();
        for receipt in receipts {
            let is_gone = receipt.is_verified() && receipt.action == Action::Deleted;
            lines.retain(|(path, _)| *path != receipt.path && !(is_gone && path.starts_with(&receipt.path)));
            if receipt.error.is_some() {
                let mut receipt = receipt.clone();
                if let Some(Error::Failed(failure)) = &mut receipt.error {
                    failure.drop_excerpt();
                }
                lines.push((receipt.path.clone(), receipt.footer()));
            }
        }
        lines.drain(..lines.len().saturating_sub(MOST_REMEMBERED));
        if !lines.is_empty() {
            sessions.insert(key, lines);
        }
    }

    pub(crate) fn footers(&self, session: Option<&str>, ends_turn: bool) -> Vec<String> {
        let (mut sessions, key) = (self.sessions(), session.map(str::to_owned));
        let lines = if ends_turn { sessions.remove(&key) } else { sessions.get(&key).cloned() };
        lines.into_iter().flatten().map(|(_, footer)| footer).collect()
    }
}
