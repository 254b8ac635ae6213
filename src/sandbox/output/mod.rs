//! Stands between a command and this process's stdout and stderr, to mask what passes and to see its errors.

mod excerpt;
#[cfg(unix)]
mod relay;
#[cfg(unix)]
mod terminal;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "portable.rs")]
mod platform;

use std::io::{self, IsTerminal};
use std::process::{Command, ExitStatus};

use self::excerpt::Seen;
pub(super) use self::platform::failure_status;
pub(crate) use self::platform::mask_standard_input;
use super::invocation::Invocation;
use super::kernel::NotStarted;
use crate::error::Failure;
use crate::footer;
use crate::sandbox::Sandbox;

/// Why the output is read, other than by its own reader.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    OnlyToMask,
    ForErrors,
}

/// Has `run` run the command, whose output is masked if the guard masks. Returns an excerpt of what was read.
pub(super) fn around(
    sandbox: &Sandbox<'_>,
    invocation: &Invocation,
    command: Command,
    reading: Reading,
    run: impl FnOnce(Command) -> Result<ExitStatus, NotStarted>,
) -> Result<(ExitStatus, Vec<u8>), NotStarted> {
    // A relayed terminal loses its job control, which a hint is not worth.
    let is_terminal = io::stdout().is_terminal() || io::stderr().is_terminal();
    let reads_errors = cfg!(unix) && reading == Reading::ForErrors && !is_terminal;
    // This first look also learns the values of a file that the command will delete.
    if sandbox.masker().is_none() && !reads_errors {
        return Ok((run(command)?, Vec::new()));
    }
    let mut streams = Vec::new();
    let (status, relayed) = platform::relaying(sandbox, command, &mut streams, run)
        .map_err(|error| Failure::from(error).during("relaying the command's output"))?;
    let mut status = unless_lost(status?, relayed);
    if invocation.masks_unasked && streams.first().is_some_and(is_spoilt_data) {
        let advice = "To get the exact output, the user can use: saferoot run --no-mask -- COMMAND";
        status = fail(
            status,
            &footer::remark(format_args!("a secret was masked in the output, so it is no true copy. {advice}")),
        );
    }
    Ok((status, streams.into_iter().flat_map(|seen| seen.excerpt.into_bytes()).collect()))
}

/// A mask in a file or an archive would go unnoticed until someone needs the data.
fn is_spoilt_data(stdout: &Seen) -> bool {
    let is_file = || platform::standard_output().and_then(|file| file.metadata()).is_ok_and(|found| found.is_file());
    stdout.was_masked && (stdout.is_binary || is_file())
}

/// A command must not pass for a success when its output was lost. A reader that has seen enough is no loss.
fn unless_lost(status: ExitStatus, relayed: io::Result<()>) -> ExitStatus {
    let Some(error) = relayed.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) else { return status };
    fail(status, &format!("saferoot: the command's output was lost: {error}"))
}

fn fail(status: ExitStatus, line: &str) -> ExitStatus {
    let _ = io::Write::write_all(&mut io::stderr(), format!("{line}\n").as_bytes());
    if status.success() { platform::failure_status() } else { status }
}
