//! Other systems have no confinement that saferoot can use.

use std::path::Path;
use std::process::{Command, ExitStatus};

use super::NotStarted;
use crate::sandbox::plan::layout::Layout;

pub(in crate::sandbox) fn run_unconfined(mut command: Command) -> Result<ExitStatus, NotStarted> {
    command.status().map_err(NotStarted::Program)
}

pub(crate) fn status_code(status: ExitStatus) -> u8 {
    status.code().map_or(1, |code| code.try_into().unwrap_or(1))
}

pub(crate) fn pass_on_signal(_status: ExitStatus) {}

pub(in crate::sandbox) fn run_confined(
    _command: Command,
    _plan: &Layout,
    _temp: &Path,
    _cwd: &Path,
) -> Result<ExitStatus, NotStarted> {
    Err(NotStarted::Unconfined(format!(
        "{}. For more, use a Linux virtual machine or container",
        super::CONFINES_NOTHING
    )))
}

pub(in crate::sandbox) fn has_background_jobs() -> bool {
    false
}

pub(in crate::sandbox) fn has_processes_of(_run: &str) -> bool {
    false
}

pub(in crate::sandbox) fn is_restricted() -> bool {
    false
}
