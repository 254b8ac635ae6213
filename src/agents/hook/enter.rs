//! `enter`: runs the shell that an agent has started, under its session's guard.

#![allow(clippy::disallowed_methods, reason = "it makes the agent's report file before the sandbox starts")]

use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use clap::Args;

use super::evidence::{Evidence, SPOKEN_PROOF};
use super::session::{Records, Session, command_key};
use crate::agents::agent::Agent;
use crate::agents::options::Options;
use crate::agents::shell::step;
use crate::command::{self, StartFailure};
use crate::environment::Environment;
use crate::error::{Code, Failure, OrWarn};
use crate::guard::GuardBuilder;
use crate::run_lock::RunLock;
use crate::sandbox::{self, Invocation, Level};

/// Codex hands on a slower command's output in pieces, and shows the hook only the last.
const SHORTEST_WAIT: Duration = Duration::from_millis(200);

/// A shell that asks to be confined.
#[derive(Args)]
pub(crate) struct Entry {
    #[command(flatten)]
    pub(crate) options: Options,
    /// saferoot's folder among the agent's settings
    #[arg(long)]
    records: PathBuf,
    /// Names the session's record
    #[arg(long)]
    key: String,
    /// The command as the hook judged it, if the script does not show that
    #[arg(long)]
    command: Option<String>,
    /// A file or folder of the agent's own that this command needs
    #[arg(long)]
    writable: Vec<PathBuf>,
    /// Leave the output as it is, since the hook after the call masks it
    #[arg(long)]
    masked_later: bool,
    /// Write the folder that the shell ended in to descriptor 3
    #[arg(long)]
    report_folder: bool,
    /// The last one is the script
    #[arg(required = true)]
    words: Vec<String>,
}

/// The hooks around it judge the command and take its checkpoint.
pub(crate) fn enter(
    agent: &dyn Agent,
    builder: &GuardBuilder,
    mut entry: Entry,
    tell: &mut dyn FnMut(&str),
) -> Result<(ExitStatus, u8), Failure> {
    let environment = Environment::from_process()?;
    let script = entry.words.last_mut().ok_or_else(|| Failure::new(Code::InvalidInput, "there is no command"))?;
    for key in [&*entry.key, ""] {
        *script = script.replacen(&step(&agent.script_in_step(&entry.records), key), "", 1);
    }
    let records = Records::within(&entry.records);
    let command = entry.command.or_else(|| agent.command_in(script));
    let is_noted = Evidence::within(&entry.records).shell_started(&entry.key, command.as_deref()).is_ok();
    // The agent's sandbox would not have let that be written.
    if is_noted && entry.options.is_by_agent() {
        let advice = "The user must start it with no flag that replaces its sandbox settings";
        return Err(Failure::new(Code::Config, format!("NOT RUN: {}'s own sandbox is off. {advice}", agent.name())));
    }
    let (must_say, began) = (!is_noted && entry.options.has_sandbox(), Instant::now());
    if must_say {
        tell(SPOKEN_PROOF);
    }
    let approval = command.as_ref().map(|command| records.load(&command_key(&entry.key, command)));
    // With no record, as for a command that the user types into the agent, the session starts here.
    let session = match approval.transpose()?.flatten() {
        Some(session) => session,
        None => records.load(&entry.key)?.unwrap_or(Session { start: environment.cwd.clone(), ..Session::default() }),
    };
    let guard = session.builder(builder, entry.options, &environment).build()?;
    let guard = guard.masking_if(guard.masks() && !entry.masked_later);
    // The command writes the file, and the agent reads and removes it.
    let report = agent.report_file(script).filter(|file| std::fs::File::create_new(file).is_ok());
    if let [script] = &mut entry.words[..]
        && let Some(resuming) = agent.resuming(script, entry.report_folder)
    {
        *script = resuming;
    }
    let invocation = Invocation {
        level: entry.options.level().unwrap_or(Level::Full),
        or_weaker: entry.options.or_weaker,
        dotenv: entry.options.dotenv,
        masks_unasked: false,
        allow_read: Vec::new(),
        allow_write: report.iter().cloned().chain(entry.writable).collect(),
        reports_folder: entry.report_folder,
        words: entry.words,
        wrapped: command,
    };
    let lock = RunLock::take(guard.environment());
    let call = guard.history().command_starts(invocation.wrapped.as_deref(), &lock).unwrap_or_else(|failure| {
        tracing::warn!("the command's start was not recorded: {failure}");
        None
    });
    let ending = match command::start(&guard, &invocation, &session.approved, &lock, tell) {
        Ok(status) => Ok((status, sandbox::status_code(status))),
        Err(StartFailure::Program(error)) => Err(Failure::io(&invocation.words[0], &error)),
        Err(StartFailure::Sandbox(failure) | StartFailure::Other(failure)) => Err(failure),
    };
    if must_say && began.elapsed() > SHORTEST_WAIT {
        tell(SPOKEN_PROOF);
    }
    if let Some(Err(failure)) = call.map(|call| guard.history().shell_ended(call)) {
        tracing::warn!("the command's end was not recorded: {failure}");
    }
    // An agent would take an empty one for a report.
    if let Some(file) = report.filter(|file| file.metadata().is_ok_and(|found| found.len() == 0)) {
        std::fs::remove_file(&file).or_warn("an empty report was not removed", &file);
    }
    ending
}
