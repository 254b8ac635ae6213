//! A shell command from its start to its end: its row in the history, and the checkpoint around it.

use std::time::Duration;

use serde_json::json;

use super::snapshot::Phase;
use super::summary::Summary;
use crate::error::{Code, Failure};
use crate::footer;
use crate::history::History;
use crate::journal::{ChangeId, Checkpoint, NewEvent, Origin, Outcome, Subject};
use crate::project::Repository;
use crate::run_lock::{RunLock, RunStatus};
use crate::text::utf8;

const OFF_SWITCH: &str = "SAFEROOT_CHECKPOINTS";
/// After this long, an agent's call that has not reported back is taken to be over.
const LONGEST_CALL: Duration = Duration::from_secs(6 * 3600);

/// Who runs a command.
#[derive(Clone, Copy)]
pub(crate) enum Runner<'a> {
    Saferoot(&'a RunLock),
    /// An agent's own tool, in the call of this name.
    Agent(&'a str),
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CommandEnd {
    /// With its exit status, if that is known.
    Ran(Option<i64>),
    /// `run` was killed before it saw the end.
    Killed,
    /// The agent never reported back.
    Unreported,
}

/// A command that has begun.
pub(crate) struct Watch {
    change: Result<ChangeId, Failure>,
    is_wanted: bool,
}

impl History {
    /// Whether the user has left checkpoints on.
    pub(crate) fn keeps_checkpoints(&self) -> bool {
        let is_off = self
            .project
            .environment()
            .text(OFF_SWITCH)
            .is_some_and(|value| ["off", "0", "false", "no"].contains(&&*value.to_lowercase()));
        !is_off && self.project.resolver().policy().run.checkpoints != Some(false)
    }

    /// Records a command that is about to start, and takes a checkpoint if it `may_write`. Whatever
    /// goes wrong here is told when it ends.
    pub(crate) fn begin_command(&self, event: NewEvent, runner: Runner<'_>, may_write: bool) -> Watch {
        let is_wanted = may_write && self.keeps_checkpoints();
        let begin = || -> Result<ChangeId, Failure> {
            let journal = self.journal()?;
            self.settle_killed_commands()?;
            let (outcome, call, lock) = match runner {
                Runner::Saferoot(lock) => (Outcome::Started, None, lock.is_held().then(|| lock.id.clone())),
                Runner::Agent(call) => (Outcome::Announced, Some(call), None),
            };
            let change = journal
                .append(&[NewEvent { outcome, ..event }], Origin { call, ..self.committer.recorder.origin() })?;
            if !is_wanted {
                return Ok(change);
            }
            for root in self.project.trees() {
                let (head, session) = (head_of(&root), self.committer.recorder.session.clone());
                let checkpoint = Checkpoint { change, root, lock: lock.clone(), head, session, age: Duration::ZERO };
                if let Err(failure) = self.take_snapshot(&checkpoint.root, Phase::Before(&checkpoint)) {
                    journal.mark_loss(change, &not_checkpointed(&checkpoint, &failure))?;
                }
            }
            Ok(change)
        };
        Watch { change: begin(), is_wanted }
    }

    /// Looks again, and completes the command's row. Returns the footer, unless nothing changed.
    pub(crate) fn end_command(&self, watch: Watch, end: CommandEnd) -> Option<String> {
        match watch.change.and_then(|change| self.close_command(change, end)) {
            Ok(footer) => footer,
            Err(failure) if watch.is_wanted => Some(footer::not_checkpointed(failure)),
            Err(failure) => Some(footer::remark(format_args!("the command was not recorded: {failure}"))),
        }
    }

    /// Replaces the row of a command that could not be started after all.
    pub(crate) fn withdraw_command(&self, watch: Watch, refusal: NewEvent) {
        if watch.change.and_then(|change| self.journal()?.close_command(change, &refusal)).is_err() {
            self.record(refusal);
        }
    }

    /// As [`Self::end_command`], for the command that an agent announced as `call`.
    pub(crate) fn end_call(&self, call: &str, exit_status: Option<i64>) -> Option<String> {
        let find = || {
            let journal = self.journal()?;
            journal.require_usable()?;
            journal
                .command_of_call(self.session(), call)?
                .ok_or_else(|| Failure::new(Code::NotFound, "the command was not seen before it ran"))
        };
        self.end_command(Watch { change: find(), is_wanted: self.keeps_checkpoints() }, CommandEnd::Ran(exit_status))
    }

    /// Ends the commands under the roots whose `run` was killed, or whose agent went away.
    pub(crate) fn settle_killed_commands(&self) -> Result<(), Failure> {
        if self.journal().is_err() {
            return Ok(());
        }
        self.settle(|open| match &open.lock {
            Some(lock) => RunLock::status(self.project.environment(), lock) != RunStatus::Alive,
            None => open.age > LONGEST_CALL,
        })
    }

    /// Ends the chosen commands. Another project's are left for a guard that has its rules.
    pub(crate) fn settle(&self, is_over: impl Fn(&Checkpoint) -> bool) -> Result<(), Failure> {
        let mut over: Vec<_> = self.journal()?.checkpoints()?.into_iter().filter(is_over).collect();
        over.retain(|open| {
            self.project.trees().iter().any(|root| root.starts_with(&open.root) || open.root.starts_with(root))
        });
        over.dedup_by_key(|open| open.change);
        // The newest is the likeliest author of what has not been seen yet.
        for open in over.into_iter().rev() {
            self.close_command(
                open.change,
                if open.lock.is_some() { CommandEnd::Killed } else { CommandEnd::Unreported },
            )?;
        }
        Ok(())
    }

    fn close_command(&self, change: ChangeId, end: CommandEnd) -> Result<Option<String>, Failure> {
        let journal = self.journal()?;
        let is_open = |status: &str| [Outcome::Started, Outcome::Announced].map(Outcome::as_str).contains(&status);
        let Some(mut event) = journal.event(change)?.filter(|event| is_open(&event.status)) else { return Ok(None) };
        for open in journal.checkpoints()?.into_iter().filter(|open| open.change == change) {
            let ended = match open.lock.as_ref().map(|lock| RunLock::status(self.project.environment(), lock)) {
                Some(RunStatus::Killed(ended)) => Some(ended),
                _ => None,
            };
            if let Err(failure) = self.take_snapshot(&open.root, Phase::After { change, ended }) {
                event.no_undo = Some(not_checkpointed(&open, &failure));
            }
            if head_of(&open.root) != open.head {
                event.detail["moved_head"] = json!(true);
            }
        }
        // The look may have added to the row.
        if let Some(other) = journal.event(change)?.and_then(|event| event.detail["ran_beside"].as_i64()) {
            event.detail["ran_beside"] = json!(other);
        }
        let summary = Summary::of(self, change)?;
        let mut lines: Vec<String> = summary.footer(change, &event.detail).into_iter().collect();
        lines.extend(
            event.no_undo.as_deref().map(|cause| footer::not_checkpointed(cause.trim_start_matches(NOT_CHECKPOINTED))),
        );
        let (outcome, ending) = match end {
            CommandEnd::Ran(status) => (Outcome::Allowed, status.map(|status| format!("exit {status}"))),
            CommandEnd::Killed => (Outcome::Allowed, Some("saferoot was killed before it ended".to_owned())),
            CommandEnd::Unreported => (Outcome::Announced, Some("it never reported back".to_owned())),
        };
        event.detail["exit_status"] = json!(if let CommandEnd::Ran(status) = end { status } else { None });
        // The agent put it to its user, and it ran.
        if matches!(end, CommandEnd::Ran(_))
            && event.detail["verdict"] == "ask-approval"
            && event.detail["approver"].is_null()
        {
            event.detail["approver"] = json!("user");
        }
        summary.describe(&mut event.detail);
        for note in ending.into_iter().chain(summary.list()) {
            event.footer += &footer::note(note);
        }
        let (path, detail) = (event.path.into_string(), event.detail.to_string());
        let loss = event.no_undo.or_else(|| summary.loss());
        journal.close_command(
            change,
            &NewEvent { subject: Subject::Command, outcome, path, footer: event.footer, detail, stamp: None, loss },
        )?;
        Ok(Some(lines.join("\n")).filter(|footer| !footer.is_empty()))
    }
}

fn head_of(root: &std::path::Path) -> Option<String> {
    Repository::around(root)?.head()
}

const NOT_CHECKPOINTED: &str = "not checkpointed: ";

fn not_checkpointed(checkpoint: &Checkpoint, failure: &Failure) -> String {
    match failure.path() {
        Some(_) => format!("{NOT_CHECKPOINTED}{failure}"),
        None => format!("{NOT_CHECKPOINTED}{}: {failure}", utf8(&checkpoint.root)),
    }
}
