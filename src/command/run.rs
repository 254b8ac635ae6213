//! `run`: all of a command's life in one process.

use std::io;
use std::process::ExitStatus;

use super::approval::{Asker, Clearance, approve};
use super::start::{StartFailure, start};
use crate::approvals::{Approval, Approvals, Checkpointing, Prompter};
use crate::error::Failure;
use crate::guard::Guard;
use crate::history::{CommandEnd, Runner};
use crate::run_lock::RunLock;
use crate::sandbox::{self, Invocation, grants};
use crate::text::shell_text;

/// How a run ended.
pub(crate) enum Ending {
    /// With the status as a shell gives it.
    Exited(ExitStatus, u8),
    /// The gate said no, or the level cannot be had.
    Refused(Box<Approval>),
    /// The program cannot be started.
    NoProgram(io::Error, u8),
}

/// Lines for the user go to `tell`, as they come up. With no checkpoint, the command is still logged.
pub(crate) fn run(
    guard: &Guard,
    approvals: Approvals,
    invocation: &Invocation,
    takes_checkpoint: bool,
    prompter: Option<&dyn Prompter>,
    tell: &mut dyn FnMut(&str),
) -> Result<Ending, Failure> {
    let approvals = &approvals.granting(grants::for_invocation(guard.own_project(), invocation)?);
    let checkpointing = if takes_checkpoint { Checkpointing::Follows } else { Checkpointing::None };
    // Whatever is decided gets a masked row, so that is prepared meanwhile.
    let clearance = std::thread::scope(|scope| {
        let _ = std::thread::Builder::new().spawn_scoped(scope, || {
            guard.history().share_last_snapshots();
            guard.own_project().masker();
        });
        approve(guard, approvals, &shell_text(&invocation.words), Asker::Saferoot(prompter), checkpointing)
    })?;
    let cleared = match clearance {
        Clearance::Cleared(cleared) => cleared,
        Clearance::Denied(approval) => return Ok(Ending::Refused(approval.into())),
    };
    if let Some(remark) = cleared.approval_remark() {
        tell(&remark);
    }
    let lock = RunLock::take(guard.environment());
    let watch = match cleared.begin(Runner::Saferoot(&lock), takes_checkpoint) {
        Ok(watch) => watch,
        Err(refusal) => return Ok(Ending::Refused(refusal)),
    };
    let (ending, code) = match start(guard, invocation, cleared.opened_paths(), &lock, tell) {
        Ok(status) => (Ending::Exited(status, sandbox::status_code(status)), sandbox::status_code(status)),
        Err(StartFailure::Program(error)) => {
            let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
            (Ending::NoProgram(error, code), code)
        }
        Err(StartFailure::Sandbox(failure)) => {
            return Ok(Ending::Refused(cleared.withdraw(watch, failure.message()).into()));
        }
        Err(StartFailure::Other(failure)) => {
            let _ = cleared.withdraw(watch, &failure.to_string());
            return Err(failure);
        }
    };
    let footer = guard.history().end_command(watch, CommandEnd::Ran(Some(code.into())));
    footer.iter().flat_map(|footer| footer.lines()).for_each(tell);
    Ok(ending)
}
