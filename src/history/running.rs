//! Commands between their announcement and their report: when one really starts, and when it is given up on.

use std::time::Duration;

use super::History;
use super::command::CommandEnd;
use super::snapshot::Phase;
use crate::error::Failure;
use crate::journal::{ChangeId, Checkpoint, Journal, Start};
use crate::project::Writes;
use crate::run_lock::{RunLock, RunStatus};
use crate::text::sha256_hex;

/// After this long, an agent's call that has not reported back is taken to be over.
const LONGEST_CALL: Duration = Duration::from_secs(6 * 3600);
/// An agent reports a command within this time of its shell's end, unless it was stopped.
const LONGEST_REPORT_MS: i64 = 3000;
/// The most that is allowed for between a command's end and the start of the hook that reports it.
const LONGEST_DELAY_MS: i64 = 1500;
/// A command that starts later than this has waited for a person, who may have saved a file meanwhile.
const LONGEST_START: Duration = Duration::from_secs(2);

impl History {
    /// A confined shell is starting the command that has this text. Returns its call, if it is known.
    pub(crate) fn command_starts(&self, text: Option<&str>, lock: &RunLock) -> Result<Option<ChangeId>, Failure> {
        let journal = self.journal()?;
        let mut waiting = journal.checkpoints()?;
        waiting
            .retain(|open| matches!(open.facts.start, Start::Awaited(_)) && open.session.as_deref() == self.session());
        let awaited = text.map(|text| Start::Awaited(sha256_hex(text.as_bytes())));
        let Some(change) =
            waiting.iter().rfind(|open| Some(&open.facts.start) == awaited.as_ref()).map(|open| open.change)
        else {
            // It may be any of them.
            for open in &waiting {
                journal.update_facts(open.change, |facts| facts.start = Start::Unknown)?;
            }
            return Ok(None);
        };
        journal.forget_steps_of_command(change)?;
        for open in waiting.iter().filter(|open| open.change == change && open.age > LONGEST_START) {
            self.take_snapshot(&open.root, Phase::Starting(open))?;
        }
        let is_where_announced = journal.event(change)?.is_some_and(|event| event.path == self.project.cwd());
        journal.update_facts(change, |facts| {
            facts.start = Start::Seen(Journal::now_ms(), lock.is_held().then(|| lock.id.clone()));
            if !is_where_announced {
                facts.writes = Writes::default();
            }
        })?;
        Ok(Some(change))
    }

    /// The agent says for how long a call ran. Where no confined shell saw its start, that tells when it was.
    pub(crate) fn call_lasted(&self, call: &str, duration_ms: i64) -> Result<(), Failure> {
        let start = Journal::now_ms().saturating_sub(duration_ms).saturating_sub(LONGEST_DELAY_MS);
        let journal = self.journal()?;
        let Some(change) = journal.command_of_call(self.session(), call)? else { return Ok(()) };
        let facts = journal.facts(change)?;
        if facts.trees.is_empty() || matches!(facts.start, Start::Seen(..)) {
            return Ok(());
        }
        journal.update_facts(change, |facts| facts.not_before_ms = Some(start))
    }

    /// Its shell has ended. The agent reports that next, unless it has been stopped.
    pub(crate) fn shell_ended(&self, command: ChangeId) -> Result<(), Failure> {
        self.journal()?.update_facts(command, |facts| facts.ended_ms = Some(Journal::now_ms()))
    }

    /// What the lock of its `run` or its confined shell says. `None` if it has neither.
    pub(super) fn status_of(&self, open: &Checkpoint) -> Option<RunStatus> {
        let shell = if let Start::Seen(_, lock) = &open.facts.start { lock.as_ref() } else { None };
        open.lock.as_ref().or(shell).map(|lock| RunLock::status(self.project.environment(), lock))
    }

    /// Ends the commands under the roots whose `run` was killed, or whose agent went away.
    pub(crate) fn settle_killed_commands(&self) -> Result<(), Failure> {
        if self.journal().is_err() {
            return Ok(());
        }
        self.settle(|open| match (self.status_of(open), open.facts.ended_ms) {
            (_, Some(ended)) => open.facts.is_in_background || Journal::now_ms() - ended > LONGEST_REPORT_MS,
            (Some(status), None) => status != RunStatus::Alive,
            (None, None) => open.age > LONGEST_CALL,
        })
    }

    /// Ends this session's calls, except those that are known to run on.
    pub(super) fn settle_turn(&self) -> Result<(), Failure> {
        let is_own = |open: &Checkpoint| open.session.as_deref() == self.session();
        // What the user changes from now on must not be put down to a call that was declined.
        self.settle(|open| is_own(open) && open.lock.is_none() && self.status_of(open) != Some(RunStatus::Alive))?;
        let journal = self.journal()?;
        for open in self.running()?.iter().filter(|open| is_own(open) && !open.facts.has_outlived_turn) {
            if let Err(failure) = self.take_snapshot(&open.root, Phase::Meanwhile) {
                tracing::warn!("{} was not looked at when the turn ended: {failure}", open.root.display());
            }
            journal.update_facts(open.change, |facts| facts.has_outlived_turn = true)?;
        }
        Ok(())
    }

    /// The checkpoints of the commands under the roots. Another project's are left for a guard that has its rules.
    pub(super) fn running(&self) -> Result<Vec<Checkpoint>, Failure> {
        let mut running = self.journal()?.checkpoints()?;
        let trees = self.project.trees();
        running.retain(|open| trees.iter().any(|root| root.starts_with(&open.root) || open.root.starts_with(root)));
        Ok(running)
    }

    /// Ends the chosen commands.
    pub(super) fn settle(&self, is_over: impl Fn(&Checkpoint) -> bool) -> Result<(), Failure> {
        let mut over = self.running()?;
        over.retain(is_over);
        over.dedup_by_key(|open| open.change);
        // The newest is the likeliest author of what has not been seen yet.
        for open in over.into_iter().rev() {
            let end = match open.lock {
                Some(_) => CommandEnd::Killed,
                None if open.facts.is_in_background => CommandEnd::InBackground,
                None => CommandEnd::Unreported,
            };
            self.close_command(open.change, end)?;
        }
        Ok(())
    }
}
