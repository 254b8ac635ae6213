//! saferoot's own verbs, when a confined command uses them.

use std::path::Path;
use std::process::Command;

use super::Sandbox;
use super::invocation::CONFINED_VARIABLE;
use crate::approvals::Outline;
use crate::error::{Code, Failure};
use crate::project::Project;
use crate::sys;

/// These need the journal or a hidden file. They keep to the policy by themselves, and start no other program.
const NEED_REAL_FILES: [&str; 7] = ["status", "diff", "undo", "log", "why", "footer", "env"];
/// These would make it another guard than the one that confines the command.
const GUARDS_FLAGS: [&str; 3] = ["--root", "--policy", "--session"];

pub(crate) fn is_inside() -> bool {
    std::env::var_os(CONFINED_VARIABLE).is_some() && super::kernel::is_restricted()
}

/// The command to run unconfined, if the whole command line is one of those verbs.
pub(super) fn own_verb(sandbox: &Sandbox<'_>, outline: &Outline) -> Option<Command> {
    let (program, arguments) = outline.plain_words.as_ref()?.split_first()?;
    let (own_program, own_flags) = sandbox.own_command.as_ref().ok()?.split_first()?;
    let verb = arguments.iter().find(|word| !["--json", "--mask"].contains(&word.as_str()))?;
    let is_own = program == "saferoot" || program == own_program;
    let keeps_guard = !arguments.iter().any(|word| GUARDS_FLAGS.iter().any(|flag| word.starts_with(flag)));
    if !(is_own && keeps_guard && NEED_REAL_FILES.contains(&verb.as_str())) {
        return None;
    }
    let environment = sandbox.project.environment();
    let mut command = Command::new(own_program);
    command.args(own_flags).env_clear().envs(&environment.vars).current_dir(&environment.cwd);
    command.args(arguments.iter().filter(|word| *word != "--mask" || !sandbox.masks));
    Some(command)
}

fn out_of_reach(what: impl std::fmt::Display) -> Failure {
    let advice =
        "Where status, diff, undo, log, why, footer or env is the whole command, with no pipe or chain, it works";
    Failure::new(Code::Unsupported, format!("{what} inside `saferoot run`. {advice}"))
}

pub(crate) fn require_journal() -> Result<(), Failure> {
    if is_inside() { Err(out_of_reach("the journal is hidden")) } else { Ok(()) }
}

/// A stand-in would pass for a file with no keys.
pub(crate) fn require_real_file(project: &Project, file: &Path) -> Result<(), Failure> {
    let is_covered = || {
        let path = project.resolved(file);
        Some(sys::is_mount_point(&sys::open_root(path.parent()?).ok()?, path.file_name()?))
    };
    if is_inside() && is_covered() == Some(true) {
        return Err(out_of_reach("this file is hidden or read-only").at(file));
    }
    Ok(())
}
