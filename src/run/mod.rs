//! `run`: approves a command, starts it under the kernel's confinement, and says what it did.

mod backend;
#[allow(dead_code)]
mod cleared;
mod facts;
mod grants;
mod hint;
mod invocation;
mod layout;
mod masked_output;
mod same_guard;
mod tools;

use std::io;
use std::path::Path;
use std::process::ExitStatus;

use self::backend::NotStarted;
pub(crate) use self::backend::pass_on_signal;
#[allow(unused_imports)]
pub(crate) use self::cleared::{run_cleared, with_grants};
pub(crate) use self::grants::ineffective as ineffective_grants;
pub(crate) use self::invocation::{Invocation, Level, Watching};
pub(crate) use self::layout::Layout;
pub(crate) use self::masked_output::mask_standard_input;
pub(crate) use self::same_guard::same_guard_words;
use crate::approvals::{Approval, Approvals, CommandVerdict, Granted, Prompter};
use crate::decision::Access;
use crate::error::{Code, Failure};
use crate::footer;
use crate::guard::{CommandEnd, Guard, ProtectedNames, Runner, Watch};
use crate::text::{one_line, shell_text};

/// How a run ended.
pub(crate) enum Ending {
    /// With the status as a shell gives it.
    Exited(ExitStatus, u8),
    /// The gate said no, or the level cannot be had.
    Refused(Box<Approval>),
    /// The program cannot be started.
    NoProgram(io::Error, u8),
}

/// Lines for the user go to `tell`, as they come up.
pub(crate) fn run(
    guard: &Guard,
    approvals: Approvals,
    invocation: &Invocation,
    prompter: Option<&dyn Prompter>,
    tell: &mut dyn FnMut(&str),
) -> Result<Ending, Failure> {
    let mut granted = grants::for_invocation(guard, invocation)?;
    let approvals = &approvals.granting(granted.clone());
    let approval = approvals.decide(&shell_text(&invocation.words), prompter)?;
    if !approval.is_granted {
        approvals.record(&approval);
        return Ok(Ending::Refused(approval.into()));
    }
    if approval.judgement.verdict != CommandVerdict::Allow {
        tell(&footer::remark(&approval.message));
    }
    granted.0.extend(approval.opened_by_a_person().iter().map(|path| grants::once(guard, path.clone(), Access::Write)));
    let is_checkpointed = approval.judgement.may_write && invocation.watch == Watching::Checkpoint;
    let watch = (invocation.watch != Watching::ByCaller)
        .then(|| guard.begin_command(approvals.event_for(&approval), Runner::Saferoot, is_checkpointed));
    let (ending, code) = match start(guard, invocation, &granted, tell) {
        Ok(status) => (Ending::Exited(status, backend::status_code(status)), backend::status_code(status)),
        Err(NotStarted::Program(error)) => {
            let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
            (Ending::NoProgram(error, code), code)
        }
        Err(NotStarted::Failed(failure)) => {
            let _ = withdraw(guard, approvals, watch, approval, &failure.to_string());
            return Err(failure);
        }
        Err(NotStarted::Unconfined(cause)) => {
            let cause = with_offer(guard, invocation.level, &cause);
            return Ok(Ending::Refused(withdraw(guard, approvals, watch, approval, &cause).into()));
        }
    };
    let footer = watch.and_then(|watch| guard.end_command(watch, CommandEnd::Ran(Some(code.into()))));
    footer.iter().flat_map(|footer| footer.lines()).for_each(tell);
    Ok(ending)
}

/// Records that an approved command did not start after all.
fn withdraw(guard: &Guard, approvals: &Approvals, watch: Option<Watch>, approval: Approval, cause: &str) -> Approval {
    let refusal = Approval { is_granted: false, message: format!("NOT RUN: {}", one_line(cause)), ..approval };
    match watch {
        Some(watch) => guard.withdraw_command(watch, approvals.event_for(&refusal)),
        None => approvals.record(&refusal),
    }
    refusal
}

/// What a run would make writable, hidden and read-only. Nothing is made or started.
pub(crate) fn explain(guard: &Guard, invocation: &Invocation) -> Result<Layout, Failure> {
    let granted = grants::for_invocation(guard, invocation)?;
    Ok(Layout::new(invocation.level, &facts::gather(guard, invocation, &granted)))
}

fn start(
    guard: &Guard,
    invocation: &Invocation,
    granted: &Granted,
    tell: &mut dyn FnMut(&str),
) -> Result<ExitStatus, NotStarted> {
    let guard = &if invocation.opens_dotenv(guard) { guard.masking() } else { guard.clone() };
    if invocation.level == Level::None {
        return masked_output::around(guard, invocation.command(), backend::run_unconfined);
    }
    facts::make_missing_folders(guard, invocation);
    let facts = facts::gather(guard, invocation, granted);
    let layout = Layout::new(invocation.level, &facts);
    let guard = &if facts.opens_secret_for_writing { guard.masking() } else { guard.clone() };
    if let Some(warning) = layout.scan_warning() {
        tell(&footer::remark(warning));
    }
    let mut temp = private_folder()?;
    let git_configs = hint::GitConfigs::watch(&layout, &invocation.words);
    let status = masked_output::around(guard, invocation.command(), |command| {
        backend::run_confined(command, &layout, temp.path(), &guard.environment().cwd)
    })?;
    temp.disable_cleanup(backend::has_background_jobs());
    if invocation.reports_folder {
        let _ = invocation::report_folder(temp.path());
    }
    let names = ProtectedNames { projects: &facts::projects(guard), before: &facts.protected };
    for line in guard
        .check_protected_names(&names, |path| layout.may_write(path) && !layout.covers(path) && !facts.is_granted(path))
    {
        tell(&line);
    }
    if git_configs.were_attempted() {
        tell(&hint::for_git_config(guard));
    } else if !status.success() {
        tell(&hint::for_failure(guard, &layout));
    }
    Ok(status)
}

fn with_offer(guard: &Guard, level: Level, cause: &str) -> String {
    let offer = if level == Level::Full && probe(guard, Level::Writes).is_ok() {
        "`--confine writes` limits writes, but hides no secret"
    } else {
        "`--confine none` only asks for approval"
    };
    format!("confinement level {level} cannot be had: {cause}. On offer: {offer}.")
}

/// In `/tmp` where that works, since `TMPDIR` may lie in the project.
fn private_folder() -> Result<tempfile::TempDir, Failure> {
    let create = |parent: &Path| {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        builder.prefix("saferoot-run-").tempdir_in(parent)
    };
    create(Path::new("/tmp"))
        .or_else(|_| create(&std::env::temp_dir()))
        .map_err(|error| Failure::new(Code::Io, format!("no temp folder can be made: {error}")))
}

/// Sets a level up in a throwaway child.
fn probe(guard: &Guard, level: Level) -> Result<(), String> {
    let invocation = Invocation {
        words: ["/bin/sh", "-c", ":"].map(str::to_owned).into(),
        level,
        dotenv: false,
        allow_read: Vec::new(),
        allow_write: Vec::new(),
        reports_folder: false,
        watch: Watching::ByCaller,
    };
    let layout = explain(guard, &invocation).map_err(|failure| failure.to_string())?;
    let temp = private_folder().map_err(|failure| failure.to_string())?;
    match backend::run_confined(invocation.command(), &layout, temp.path(), Path::new("/")) {
        Err(NotStarted::Unconfined(cause)) => Err(cause),
        Err(NotStarted::Failed(failure)) => Err(failure.to_string()),
        _ => Ok(()),
    }
}

/// The strongest level that this machine gives, and why it gives no stronger one.
pub(crate) fn best_level(guard: &Guard) -> (Level, Option<String>) {
    match probe(guard, Level::Full) {
        Ok(()) => (Level::Full, None),
        Err(cause) => (if probe(guard, Level::Writes).is_ok() { Level::Writes } else { Level::None }, Some(cause)),
    }
}
