//! The end-of-turn footer: which of a session's attempts did not land.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::commit::TurnReport;
use crate::decision::Access;
use crate::error::Failure;
use crate::footer;
use crate::history::History;
use crate::journal::{Attempt, ChangeId, Checkpoint, Event, Outcome, Start, State};
use crate::resolve::Expect;
use crate::sys::{FOLDER_STAMP, stored_stamp};
use crate::text::{listed, shortened, utf8};

/// How many of the paths that were taken back an agent is told by name.
const MOST_TOLD: usize = 20;

impl History {
    /// Looks at the disk again and reports what this session tried and did not achieve, since its
    /// last [`Self::end_turn`].
    pub(crate) fn turn_report(&self) -> Result<TurnReport, Failure> {
        self.review(&self.settled_journal()?.attempts_of_turn(self.session())?)
    }

    /// With no session named, the report of the last turn under the roots, whether or not that has ended.
    pub(crate) fn last_turn_report(&self) -> Result<TurnReport, Failure> {
        let journal = self.settled_journal()?;
        let last = if self.session().is_some() { None } else { self.last_active()? };
        let Some((Some(session), event)) = last else { return self.turn_report() };
        let start = journal.turn_ends(Some(&session))?.into_iter().rfind(|&end| end < event).unwrap_or(0);
        let mut committer = self.committer.clone();
        committer.recorder.session = Some(session.clone());
        Self::new(committer, self.masks).review(&journal.attempts_after(&session, start)?)
    }

    /// Names the open turn's agent, and gives it the first line of its prompt.
    pub(crate) fn label_turn(&self, agent: &str, prompt: Option<&str>) -> Result<(), Failure> {
        // Masked before it is cut, which could halve a value.
        let masked = prompt.map(|prompt| self.project.masker().mask_text(&shortened(prompt, 20_000)));
        let first = masked.as_deref().and_then(|text| text.lines().map(str::trim).find(|line| !line.is_empty()));
        self.journal()?.label_turn(self.session(), agent, first.map(|line| shortened(line, 200)).as_deref())
    }

    /// Tells the agent, once, what has been taken back of its session's work.
    pub(crate) fn news_of_undos(&self) -> Result<Option<String>, Failure> {
        let Some(session) = self.session() else { return Ok(None) };
        let paths: BTreeSet<String> = self.journal()?.take_untold_undos(session)?.into_iter().collect();
        let name = |path: &String| match Path::new(path).strip_prefix(self.project.top()) {
            _ if Path::new(path).ends_with(".git") => "git's branches, commits or index".to_owned(),
            Ok(inner) => utf8(inner).into_string(),
            Err(_) => path.clone(),
        };
        let names = listed(paths.iter().map(name), MOST_TOLD);
        let advice = "Look again before you build on them, and do not redo that work unless the user asks";
        Ok((!paths.is_empty()).then(|| {
            footer::remark(format_args!(
                "Your changes to these were taken back with `saferoot undo`: {names}. {advice}."
            ))
        }))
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
        let files = lines.len();
        for attempt in commands.iter().filter(|attempt| last_by_text[&attempt.command] == attempt.id) {
            if attempt.outcome == Outcome::Refused {
                lines.push(attempt.footer.clone());
            } else if attempt.outcome == Outcome::Announced
                && let Some(event) = journal.event(attempt.id)?
                && self.did_not_run(&event)?
            {
                lines.push(footer::not_run(
                    attempt.command.as_deref().unwrap_or_default(),
                    "it was declined, or never started",
                ));
            }
        }
        Ok(TurnReport { commands: lines.len() - files, lines })
    }

    /// Whether a command was announced, and by all signs was then declined.
    pub(super) fn did_not_run(&self, command: &Event) -> Result<bool, Failure> {
        if command.action != "command" || command.status != Outcome::Announced.as_str() {
            return Ok(false);
        }
        let was_asked = command.detail["verdict"] == "ask-approval" && command.detail["approver"].is_null();
        let is_open =
            |open: &Checkpoint| open.change as u64 == command.id && !matches!(open.facts.start, Start::Awaited(_));
        Ok(match command.detail["started"].as_bool() {
            Some(has_started) => !has_started,
            None => was_asked && !self.journal()?.checkpoints()?.iter().any(is_open),
        })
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
            if is_superseded || is_retried || self.has_landed(attempt.outcome, attempt.change, path)? {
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

    pub(super) fn has_landed(&self, outcome: Outcome, change: ChangeId, path: &Path) -> Result<bool, Failure> {
        if !matches!(outcome, Outcome::Started | Outcome::Announced) {
            return Ok(matches!(outcome, Outcome::Verified | Outcome::Changed));
        }
        // It was never confirmed, so only the disk can tell.
        let steps = self.journal()?.steps(change)?;
        match (steps.get(path), self.project.resolver().judge(path, Access::Write, Expect::Planned { is_folder: true }))
        {
            (Some(step), Ok(target)) => {
                Ok(State::observed(&target, &step.after).is_ok_and(|now| step.after.describes(&now)))
            }
            _ => Ok(false),
        }
    }
}
