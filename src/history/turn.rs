//! The end-of-turn footer: which of a session's attempts did not land.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use crate::decision::Access;
use crate::error::Failure;
use crate::footer;
use crate::history::History;
use crate::journal::{Attempt, Outcome, State};
use crate::resolve::Expect;
use crate::sys::{FOLDER_STAMP, stored_stamp};
use crate::text::counted;

/// The files whose last attempt did not land, and the commands that were blocked. `Display` gives the footer, which is empty if all did.
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct TurnReport {
    /// Each such file's `NOT WRITTEN` or `MISMATCH` line, in the order of the attempts. Then each such command's `NOT RUN`.
    pub lines: Vec<String>,
    #[serde(skip)]
    commands: usize,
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

impl History {
    /// Looks at the disk again and reports what this session tried and did not achieve, since its
    /// last [`Self::end_turn`].
    pub(crate) fn turn_report(&self) -> Result<TurnReport, Failure> {
        self.review(&self.settled_journal()?.attempts_of_turn(self.session())?)
    }

    /// As [`Self::turn_report`], and starts a new turn.
    pub(crate) fn end_turn(&self) -> Result<TurnReport, Failure> {
        let journal = self.settled_journal()?;
        self.settle_turn()?;
        let attempts = journal.attempts_of_turn(self.session())?;
        let report = self.review(&attempts)?;
        if let Some(last) = attempts.last() {
            journal.end_turn(self.session(), last.id)?;
        }
        if self.changed_nothing(&attempts)? {
            journal.end_empty_turn(self.session(), self.project.cwd())?;
        }
        journal.clear_spilled(self.session());
        Ok(report)
    }

    /// A new prompt ends a turn that was cut short. Returns that turn's report.
    pub(crate) fn end_open_turn(&self) -> Result<TurnReport, Failure> {
        if self.journal()?.attempts_of_turn(self.session())?.is_empty() {
            return Ok(TurnReport::default());
        }
        self.end_turn()
    }

    fn changed_nothing(&self, attempts: &[Attempt]) -> Result<bool, Failure> {
        let (journal, running) = (self.journal()?, self.running()?);
        for attempt in attempts {
            let is_running = running.iter().any(|open| open.change == attempt.change);
            if is_running || journal.batch_of(attempt.change)?.is_some_and(|parts| !parts.is_empty()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn review(&self, attempts: &[Attempt]) -> Result<TurnReport, Failure> {
        let journal = self.journal()?;
        journal.require_usable()?;
        let (commands, changes): (Vec<_>, Vec<_>) = attempts.iter().partition(|attempt| attempt.command.is_some());
        let mut lines = self.not_landed(&changes)?;
        lines.extend(journal.spilled(self.session())?);
        // As with files, only the last attempt counts.
        let last_by_text: BTreeMap<_, _> = commands.iter().map(|attempt| (&attempt.command, attempt.id)).collect();
        let blocked = commands
            .iter()
            .filter(|attempt| attempt.outcome == Outcome::Refused && last_by_text[&attempt.command] == attempt.id);
        let files = lines.len();
        lines.extend(blocked.map(|attempt| attempt.footer.clone()));
        Ok(TurnReport { commands: lines.len() - files, lines })
    }

    fn not_landed(&self, attempts: &[&Attempt]) -> Result<Vec<String>, Failure> {
        let mut last_by_path = BTreeMap::new();
        let mut last_vacated = BTreeMap::new();
        for attempt in attempts {
            last_by_path.insert(&attempt.path, attempt.id);
            if let Some(vacated) = &attempt.vacated {
                last_vacated.insert(Path::new(vacated), attempt.id);
            }
        }
        let mut lines = Vec::new();
        for attempt in attempts {
            let path = Path::new(&attempt.path);
            let is_superseded = last_by_path[&attempt.path] > attempt.id
                || path.ancestors().any(|above| last_vacated.get(above).is_some_and(|&id| id > attempt.id));
            // An attempt that named no file stands at a folder, and any later success there is its retry.
            let is_retry = |later: &&Attempt| {
                later.id > attempt.id && later.outcome == Outcome::Verified && Path::new(&later.path).starts_with(path)
            };
            let is_retried =
                attempt.is_unusable && attempt.stamp.as_deref() == Some(FOLDER_STAMP) && attempts.iter().any(is_retry);
            if is_superseded || is_retried || self.has_landed(attempt)? {
                continue;
            }
            let mut line = attempt.footer.clone();
            if attempt.stamp.as_ref().is_some_and(|then| *then != stored_stamp(path)) {
                line.push_str(" [changed since by other means]");
            }
            lines.push(line);
        }
        Ok(lines)
    }

    fn has_landed(&self, attempt: &Attempt) -> Result<bool, Failure> {
        if !matches!(attempt.outcome, Outcome::Started | Outcome::Announced) {
            return Ok(matches!(attempt.outcome, Outcome::Verified | Outcome::Changed));
        }
        // It was never confirmed, so only the disk can tell.
        let path = Path::new(&attempt.path);
        let steps = self.journal()?.steps(attempt.change)?;
        match (steps.get(path), self.project.resolver().judge(path, Access::Write, Expect::Planned { is_folder: true }))
        {
            (Some(step), Ok(target)) => {
                Ok(State::observed(&target, &step.after).is_ok_and(|now| step.after.describes(&now)))
            }
            _ => Ok(false),
        }
    }
}
