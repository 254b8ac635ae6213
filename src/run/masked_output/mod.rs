//! Stands between a command and this process's stdout and stderr, and masks what passes.

#[cfg(unix)]
mod relay;
#[cfg(unix)]
mod terminal;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "portable.rs")]
mod platform;

use std::io;
use std::process::{Command, ExitStatus};

pub(crate) use self::platform::mask_standard_input;
use super::backend::NotStarted;
use crate::error::Failure;
use crate::guard::Guard;

/// Has `run` run the command, whose output is masked if the guard masks.
pub(super) fn around(
    guard: &Guard,
    command: Command,
    run: impl FnOnce(Command) -> Result<ExitStatus, NotStarted>,
) -> Result<ExitStatus, NotStarted> {
    // This first look also learns the values of a file that the command will delete.
    if guard.exit_masker().is_none() {
        return run(command);
    }
    let (status, relayed) = platform::masking(guard, command, run)
        .map_err(|error| Failure::from(error).during("masking the command's output"))?;
    Ok(unless_lost(status?, relayed))
}

/// A command must not pass for a success when its output was lost. A reader that has seen enough is no loss.
fn unless_lost(status: ExitStatus, relayed: io::Result<()>) -> ExitStatus {
    let Some(error) = relayed.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) else { return status };
    let _ = io::Write::write_all(
        &mut io::stderr(),
        format!("saferoot: the command's output was lost: {error}\n").as_bytes(),
    );
    if status.success() { platform::failure_status() } else { status }
}
