//! Other systems have no confinement that saferoot can use.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use super::NotStarted;
use crate::run::layout::Layout;

pub(in crate::run) fn run_unconfined(mut command: Command) -> Result<ExitStatus, NotStarted> {
    command.status().map_err(NotStarted::Program)
}

pub(in crate::run) fn status_code(status: ExitStatus) -> u8 {
    status.code().map_or(1, |code| code.try_into().unwrap_or(1))
}

pub(crate) fn pass_on_signal(_status: ExitStatus) {}

pub(in crate::run) fn run_confined(
    _command: Command,
    _plan: &Layout,
    _temp: &Path,
    _cwd: &Path,
    _each_second: &mut dyn FnMut(Option<&Path>),
) -> Result<(ExitStatus, Option<PathBuf>), NotStarted> {
    Err(NotStarted::Unconfined(format!(
        "{}. For more, use a Linux virtual machine or container",
        super::CONFINES_NOTHING
    )))
}

pub(in crate::run) fn has_background_jobs() -> bool {
    false
}

pub(in crate::run) fn has_processes_of(_run: &str) -> bool {
    false
}

pub(in crate::run) fn is_restricted() -> bool {
    false
}
