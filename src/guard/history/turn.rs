//! The end-of-turn footer: which of a session's attempts did not land.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use crate::decision::Access;
use crate::error::Failure;
use crate::footer;
use crate::guard::Guard;
use crate::guard::recorder::stamp;
use crate::journal::{Attempt, Outcome};
use crate::resolve::Expect;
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
        if self.all_landed() {
            return Ok(());
        }
        let count = counted(self.lines.len(), "file change");
        write!(f, "{}\n{}", footer::remark(format_args!("{count} did not land:")), self.lines.join("\n"))
    }
}

impl Guard {
    /// Metadata at the disk again and reports what this session tried and did not achieve, since its
    /// last [`Self::end_turn`].
    pub fn turn_report(&self) -> Result<TurnReport, Failure> {
        self.review(&self.journal()?.attempts_of_turn(self.session())?)
    }

    /// As [`Self::turn_report`], and starts a new turn.
    pub fn end_turn(&self) -> Result<TurnReport, Failure> {
        let journal = self.journal()?;
        let attempts = journal.attempts_of_turn(self.session())?;
        let report = self.review(&attempts)?;
        if let Some(last) = attempts.last() {
            journal.end_turn(self.session(), last.id)?;
        }
        Ok(report)
    }

    fn review(&self, attempts: &[Attempt]) -> Result<TurnReport, Failure> {
        let mut last_by_path = BTreeMap::new();
        let mut last_vacated = BTreeMap::new();
        for attempt in attempts {
            last_by_path.insert(&attempt.path, attempt.id);
            if let Some(vacated) = &attempt.vacated {
                last_vacated.insert(Path::new(vacated), attempt.id);
            }
        }
        let mut report = TurnReport::default();
        for attempt in attempts {
            let path = Path::new(&attempt.path);
            let is_superseded = last_by_path[&attempt.path] > attempt.id
                || path.ancestors().any(|above| last_vacated.get(above).is_some_and(|&id| id > attempt.id));
            // An attempt that named no file stands at a folder, and any later success there is its retry.
            let is_retry = |later: &Attempt| {
                later.id > attempt.id && later.outcome == Outcome::Verified && Path::new(&later.path).starts_with(path)
            };
            let is_retried =
                attempt.is_unusable && attempt.stamp.as_deref() == Some("folder") && attempts.iter().any(is_retry);
            if is_superseded || is_retried || self.has_landed(attempt)? {
                continue;
            }
            let mut line = attempt.footer.clone();
            if attempt.stamp.as_ref().is_some_and(|then| *then != stamp(path)) {
                line.push_str(" [changed since by other means]");
            }
            report.lines.push(line);
        }
        Ok(report)
    }

    fn has_landed(&self, attempt: &Attempt) -> Result<bool, Failure> {
        if attempt.outcome != Outcome::Started {
            return Ok(matches!(attempt.outcome, Outcome::Verified | Outcome::Changed));
        }
        // It was never confirmed, so only the disk can tell.
        let path = Path::new(&attempt.path);
        let steps = self.journal()?.steps(attempt.change)?;
        match (steps.get(path), self.resolver.judge(path, Access::Write, Expect::Planned { is_folder: true })) {
            (Some(step), Ok(target)) => Ok(step.after.describes(&target, None).unwrap_or(false)),
            _ => Ok(false),
        }
    }
}
