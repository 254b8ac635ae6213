//! A shell command from its start to its end: its row in the history, and the checkpoint around it.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::snapshot::{Ending, Phase};
use super::summary::Summary;
use crate::error::{Code, Failure};
use crate::footer;
use crate::history::History;
use crate::journal::{ChangeId, Checkpoint, CommandFacts, Event, Journal, NewEvent, Origin, Outcome, Start, Subject};
use crate::project::{Repository, Writes, outermost};
use crate::run_lock::RunLock;
use crate::text::{sha256_hex, utf8};

const OFF_SWITCH: &str = "SAFEROOT_CHECKPOINTS";
const NEVER_REPORTED: &str = "it never reported back";

/// Who runs a command.
#[derive(Clone, Copy)]
pub(crate) enum Runner<'a> {
    Saferoot(&'a RunLock),
    /// An agent's own tool, in the call of this name.
    Agent(&'a str),
    /// The same, with a confined shell that will say when it starts the command that has this text.
    ConfinedAgent(&'a str, &'a str),
}

/// What a command's checkpoint must cover.
pub(crate) struct Coverage {
    pub(crate) writes: Writes,
    /// Folders outside the roots that it may write.
    pub(crate) granted: Vec<PathBuf>,
    /// Set if the checkpoint itself has approved it.
    pub(crate) pinned_bytes: Option<u64>,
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
    /// It ran on after its agent had reported back.
    InBackground,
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

    /// The size of the largest file that a checkpoint can keep. `None` if there are no checkpoints.
    pub(crate) fn largest_kept(&self) -> Option<u64> {
        let journal = self.journal().ok()?;
        self.keeps_checkpoints().then(|| journal.max_bytes())
    }

    /// Records a command that is about to start, and takes a checkpoint if it has something to cover. Whatever goes
    /// wrong here is told when it ends.
    pub(crate) fn begin_command(&self, event: NewEvent, runner: Runner<'_>, coverage: Option<Coverage>) -> Watch {
        let coverage = if self.keeps_checkpoints() { coverage } else { None };
        Watch { is_wanted: coverage.is_some(), change: self.open_command(event, runner, coverage) }
    }

    fn open_command(
        &self,
        event: NewEvent,
        runner: Runner<'_>,
        coverage: Option<Coverage>,
    ) -> Result<ChangeId, Failure> {
        let journal = self.journal()?;
        self.settle_killed_commands()?;
        let (outcome, call, lock, start) = match runner {
            Runner::Saferoot(lock) => {
                let id = lock.is_held().then(|| lock.id.clone());
                (Outcome::Started, None, id, Start::Seen(Journal::now_ms(), None))
            }
            Runner::Agent(call) => (Outcome::Announced, Some(call), None, Start::Unknown),
            Runner::ConfinedAgent(call, text) => {
                (Outcome::Announced, Some(call), None, Start::Awaited(sha256_hex(text.as_bytes())))
            }
        };
        let origin = Origin { call, ..self.committer.recorder.origin() };
        let change = journal.append(&[NewEvent { outcome, ..event }], origin)?;
        let Some(Coverage { writes, granted, pinned_bytes }) = coverage else { return Ok(change) };
        let facts = CommandFacts { writes, start, granted: granted.clone(), pinned_bytes, ..CommandFacts::default() };
        for root in outermost([self.project.trees(), granted].concat()) {
            let checkpoint = Checkpoint {
                change,
                head: uncovered_head(&root),
                root,
                lock: lock.clone(),
                session: self.committer.recorder.session.clone(),
                age: Duration::ZERO,
                facts: facts.clone(),
            };
            match self.take_snapshot(&checkpoint.root, Phase::Before(&checkpoint)) {
                Ok(grown) => journal.prune_if_due(grown),
                Err(failure) => self.mark_not_checkpointed(&checkpoint, &failure)?,
            }
        }
        // A first snapshot can take a while, which is not the command's time.
        if matches!(runner, Runner::Saferoot(_))
            && matches!(facts.start, Start::Seen(then, _) if Journal::now_ms() - then > 200)
        {
            journal.update_facts(change, |facts| facts.start = Start::Seen(Journal::now_ms(), None))?;
        }
        Ok(change)
    }

    pub(crate) fn why_not_checkpointed(&self, watch: &Watch) -> Option<String> {
        match watch.change.clone().and_then(|change| self.journal()?.facts(change)) {
            Ok(facts) => facts.not_checkpointed,
            Err(failure) => Some(failure.to_string()),
        }
    }

    pub(super) fn mark_not_checkpointed(&self, checkpoint: &Checkpoint, failure: &Failure) -> Result<(), Failure> {
        let cause = match failure.path() {
            Some(_) => failure.to_string(),
            None => format!("{}: {failure}", utf8(&checkpoint.root)),
        };
        self.journal()?.update_facts(checkpoint.change, |facts| facts.not_checkpointed = Some(cause))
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

    /// The agent has left this call's command running, so its checkpoint stays open until its shell ends. Returns whether
    /// it has one.
    pub(crate) fn leave_running(&self, call: &str) -> Result<bool, Failure> {
        let journal = self.journal()?;
        let Some(change) = journal.command_of_call(self.session(), call)? else { return Ok(false) };
        let facts = journal.facts(change)?;
        let runs_on = !facts.trees.is_empty() && facts.ended_ms.is_none();
        if runs_on {
            journal.update_facts(change, |facts| facts.is_in_background = true)?;
        }
        Ok(runs_on)
    }

    pub(super) fn close_command(&self, change: ChangeId, end: CommandEnd) -> Result<Option<String>, Failure> {
        let journal = self.journal()?;
        let is_open = |status: &str| [Outcome::Started, Outcome::Announced].map(Outcome::as_str).contains(&status);
        let Some(event) = journal.event(change)?.filter(|event| is_open(&event.status)) else { return Ok(None) };
        let is_reported = matches!(end, CommandEnd::Ran(_));
        let mut checkpoints = journal.checkpoints()?;
        checkpoints.retain(|open| open.change == change);
        let is_late = checkpoints.is_empty() && is_reported;
        if is_late {
            checkpoints = reopened(&event, journal.facts(change)?);
        }
        if is_late && !checkpoints.is_empty() {
            journal.update_facts(change, |facts| facts.has_outlived_turn = true)?;
        }
        let mut growth = Vec::new();
        for open in &checkpoints {
            let time = if is_reported { None } else { self.end_time(open) };
            let phase = if is_late {
                Phase::Late(open)
            } else {
                Phase::After(Ending { change, is_reported: is_reported || end == CommandEnd::InBackground, time })
            };
            match self.take_snapshot(&open.root, phase) {
                Ok(grown) => growth.push(grown),
                Err(failure) => self.mark_not_checkpointed(open, &failure)?,
            }
            if open.head.is_some() && uncovered_head(&open.root) != open.head {
                journal.update_facts(change, |facts| facts.moved_head = true)?;
            }
        }
        let facts = journal.facts(change)?;
        if !is_reported && end != CommandEnd::InBackground && matches!(facts.start, Start::Awaited(_)) {
            journal.forget_steps_of_command(change)?;
        }
        let summary = Summary::of(self, change, facts)?;
        journal.close_command(change, &final_event(event, end, &summary))?;
        for grown in growth {
            journal.prune_if_due(grown);
        }
        Ok(summary.footer(change))
    }

    /// When a command ended that nobody saw end, if its lock or its shell tells.
    fn end_time(&self, open: &Checkpoint) -> Option<SystemTime> {
        match (open.facts.ended_ms, self.status_of(open)) {
            (Some(ended), _) => Some(SystemTime::UNIX_EPOCH + Duration::from_millis(ended as u64 + 1)),
            (None, Some(crate::run_lock::RunStatus::Killed(ended))) => Some(ended),
            _ => None,
        }
    }
}

/// The checkpoints of a command that was given up on, and has reported back after all.
fn reopened(event: &Event, facts: CommandFacts) -> Vec<Checkpoint> {
    let checkpoint = |root: &PathBuf| Checkpoint {
        change: event.id as ChangeId,
        root: root.clone(),
        lock: None,
        head: None,
        session: event.session.clone(),
        age: Duration::ZERO,
        facts: CommandFacts { has_outlived_turn: true, ..facts.clone() },
    };
    facts.trees.iter().map(checkpoint).collect()
}

fn final_event(mut event: Event, end: CommandEnd, summary: &Summary<'_>) -> NewEvent {
    let (outcome, ending) = match end {
        CommandEnd::Ran(status) => (Outcome::Allowed, status.map(|status| format!("exit {status}"))),
        CommandEnd::Killed => (Outcome::Allowed, Some("saferoot was killed before it ended".to_owned())),
        CommandEnd::InBackground => (Outcome::Allowed, Some("in the background".to_owned())),
        CommandEnd::Unreported => (Outcome::Announced, Some(NEVER_REPORTED.to_owned())),
    };
    event.detail["exit_status"] = json!(if let CommandEnd::Ran(status) = end { status } else { None });
    // The agent put it to its user, and it ran.
    if matches!(end, CommandEnd::Ran(_) | CommandEnd::InBackground)
        && event.detail["verdict"] == "ask-approval"
        && event.detail["approver"].is_null()
    {
        event.detail["approver"] = json!("user");
    }
    if end == CommandEnd::Unreported {
        event.detail["started"] = json!(summary.has_started());
    }
    summary.describe(&mut event.detail);
    for note in ending.into_iter().chain(summary.list()) {
        event.footer += &footer::note(note);
    }
    NewEvent {
        subject: Subject::Command,
        outcome,
        path: event.path.into_string(),
        footer: event.footer,
        detail: event.detail.to_string(),
        stamp: None,
        loss: summary.not_checkpointed().map(|cause| format!("not checkpointed: {cause}")).or_else(|| summary.loss()),
    }
}

/// The `HEAD` of a repository that lies around a tree, and so is not in its checkpoint.
fn uncovered_head(root: &Path) -> Option<String> {
    let is_covered = |it: &Repository| it.top == root && (it.shared.starts_with(root) || it.points_back());
    Repository::around(root).filter(|it| !is_covered(it))?.head()
}
