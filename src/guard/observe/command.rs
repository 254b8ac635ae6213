//! A shell command from its start to its end: its row in the history, and the checkpoint around it.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::checkpoint::Occasion;
use super::pulse::{self, Pulse};
use super::summary::Summary;
use crate::change::Locks;
use crate::decision::Access;
use crate::error::{Code, Failure};
use crate::footer;
use crate::guard::{Guard, repository};
use crate::journal::{ChangeId, Checkpoint, NewEvent, Origin, Outcome, Subject};
use crate::text::utf8;

const OFF_SWITCH: &str = "SAFEROOT_CHECKPOINTS";
/// After this long, an agent's call that has not reported back is taken to be over.
const LONGEST_CALL: Duration = Duration::from_secs(6 * 3600);

/// Who runs a command.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Runner<'a> {
    Saferoot,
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

/// A command that has begun. While this lives, nobody takes its `run` for killed.
pub(crate) struct Watch {
    change: Result<ChangeId, Failure>,
    is_wanted: bool,
    _lock: Option<(Locks, Pulse)>,
}

impl Guard {
    /// Whether the user has left checkpoints on.
    pub(crate) fn keeps_checkpoints(&self) -> bool {
        let is_off = self
            .environment()
            .text(OFF_SWITCH)
            .is_some_and(|value| ["off", "0", "false", "no"].contains(&&*value.to_lowercase()));
        !is_off && self.resolver.policy().run.checkpoints != Some(false)
    }

    /// The safe roots, less an agent's own places. `None` if writes are not limited.
    pub(crate) fn project_roots(&self) -> Option<Vec<PathBuf>> {
        let mut roots = self.common_roots(Access::Write)?;
        roots.retain(|root| !self.scratch.contains(root));
        Some(roots)
    }

    /// The safe roots. The project stands in for none, and for the whole disk.
    pub(crate) fn checkpoint_roots(&self) -> Vec<PathBuf> {
        let project = || repository::project(&self.environment().cwd, self.environment()).to_owned();
        let mut roots = self.project_roots().unwrap_or_else(|| vec![project()]);
        for root in roots.iter_mut().filter(|root| root.parent().is_none()) {
            *root = project();
        }
        let mut outermost: Vec<_> = roots
            .iter()
            .filter(|root| !roots.iter().any(|other| other != *root && root.starts_with(other)))
            .cloned()
            .collect();
        outermost.sort();
        outermost.dedup();
        outermost
    }

    /// Records a command that is about to start, and takes a checkpoint if it `may_write`. Whatever
    /// goes wrong here is told when it ends.
    pub(crate) fn begin_command(&self, event: NewEvent, runner: Runner<'_>, may_write: bool) -> Watch {
        let is_wanted = may_write && self.keeps_checkpoints();
        let mut lock = None;
        let begin = || -> Result<ChangeId, Failure> {
            let journal = self.journal()?;
            self.settle_killed_commands()?;
            let (outcome, call) = match runner {
                Runner::Saferoot => (Outcome::Started, None),
                Runner::Agent(call) => (Outcome::Announced, Some(call)),
            };
            let change = journal.append(&[NewEvent { outcome, ..event }], Origin { call, ..self.recorder.origin() })?;
            if !is_wanted {
                return Ok(change);
            }
            let mut lock_name = None;
            if call.is_none() {
                let (name, held, file) = journal.hold_run_lock()?;
                (lock_name, lock) = (Some(name), Some((held, Pulse::start(file)?)));
            }
            for root in self.checkpoint_roots() {
                let (head, session) = (repository::head(&root), self.recorder.session.clone());
                let checkpoint =
                    Checkpoint { change, root, lock: lock_name.clone(), head, session, age: Duration::ZERO };
                if let Err(failure) = self.look(&checkpoint.root, Occasion::Before(&checkpoint)) {
                    journal.mark_loss(change, &not_checkpointed(&checkpoint, &failure))?;
                }
            }
            Ok(change)
        };
        Watch { change: begin(), is_wanted, _lock: lock }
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
            self.record_command(refusal);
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
        self.end_command(
            Watch { change: find(), is_wanted: self.keeps_checkpoints(), _lock: None },
            CommandEnd::Ran(exit_status),
        )
    }

    /// Ends the commands under the roots whose `run` was killed, or whose agent went away.
    pub(in crate::guard) fn settle_killed_commands(&self) -> Result<(), Failure> {
        let Ok(journal) = self.journal() else { return Ok(()) };
        self.settle(|open| match &open.lock {
            Some(lock) => !journal.is_run_alive(lock),
            None => open.age > LONGEST_CALL,
        })
    }

    /// Ends the chosen commands. Another project's are left for a guard that has its rules.
    pub(in crate::guard) fn settle(&self, is_over: impl Fn(&Checkpoint) -> bool) -> Result<(), Failure> {
        let mut over: Vec<_> = self.journal()?.checkpoints()?.into_iter().filter(is_over).collect();
        over.retain(|open| {
            self.checkpoint_roots().iter().any(|root| root.starts_with(&open.root) || open.root.starts_with(root))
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
            let last_sign = open.lock.as_ref().filter(|_| end == CommandEnd::Killed);
            let ended = last_sign.and_then(|lock| journal.last_sign_of_run(lock)).map(pulse::ended_by);
            if let Err(failure) = self.look(&open.root, Occasion::After { change, ended }) {
                event.no_undo = Some(not_checkpointed(&open, &failure));
            }
            if repository::head(&open.root) != open.head {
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

const NOT_CHECKPOINTED: &str = "not checkpointed: ";

fn not_checkpointed(checkpoint: &Checkpoint, failure: &Failure) -> String {
    match failure.path() {
        Some(_) => format!("{NOT_CHECKPOINTED}{failure}"),
        None => format!("{NOT_CHECKPOINTED}{}: {failure}", utf8(&checkpoint.root)),
    }
}
