//! `run`: approves a command, starts it under the kernel's confinement, and says what it did.

mod aftermath;
mod backend;
mod blame;
mod cleared;
mod confined;
mod covers;
mod dotenv_notice;
mod entrusted;
mod facts;
mod git;
mod grant_faults;
mod grants;
mod hint;
mod inside;
mod invocation;
mod layout;
mod levels;
mod local_values;
mod masked_output;
mod record;
mod same_guard;
mod span;
mod stand_in;
mod temp;
mod tools;

use std::io;
use std::process::ExitStatus;

use self::backend::NotStarted;
pub(crate) use self::backend::pass_on_signal;
pub(crate) use self::cleared::{run_cleared, with_grants};
pub(crate) use self::confined::explain;
pub(crate) use self::grant_faults::ineffective as ineffective_grants;
pub(crate) use self::inside::{is_inside, require_journal, require_real_file};
pub(crate) use self::invocation::{Dotenv, Invocation, Level};
pub(crate) use self::levels::best_level;
use self::levels::with_offer;
use self::local_values::LocalValues;
use self::masked_output::Reading;
pub(crate) use self::masked_output::mask_standard_input;
pub(crate) use self::temp::{SESSION_PREFIX as SESSION_TEMP_PREFIX, of_session as session_temp};
use crate::approvals::{Approval, Approvals, CommandVerdict, Granted, Prompter};
use crate::error::Failure;
use crate::footer;
use crate::guard::{CommandEnd, Guard, Runner, Watch};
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
    // Whatever is decided gets a masked row, so that is prepared meanwhile.
    let approval = std::thread::scope(|scope| {
        let _ = std::thread::Builder::new().spawn_scoped(scope, || guard.prime_masker());
        approvals.decide(&shell_text(&invocation.words), prompter)
    })?;
    if !approval.is_granted {
        approvals.record(&approval);
        return Ok(Ending::Refused(approval.into()));
    }
    if approval.judgement.verdict != CommandVerdict::Allow {
        tell(&footer::remark(&approval.message));
    }
    granted
        .0
        .extend(approval.opened_by_a_person().iter().map(|(path, access)| grants::once(guard, path.clone(), *access)));
    let is_checkpointed = approval.judgement.may_write && invocation.takes_checkpoint;
    let watch = guard.begin_command(approvals.event_for(&approval), Runner::Saferoot, is_checkpointed);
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
        Err(NotStarted::Unconfined(cause) | NotStarted::NoNamespaces(cause)) => {
            let cause = with_offer(guard, invocation.level, &cause);
            return Ok(Ending::Refused(withdraw(guard, approvals, watch, approval, &cause).into()));
        }
    };
    let footer = guard.end_command(watch, CommandEnd::Ran(Some(code.into())));
    footer.iter().flat_map(|footer| footer.lines()).for_each(tell);
    Ok(ending)
}

/// Records that an approved command did not start after all.
fn withdraw(guard: &Guard, approvals: &Approvals, watch: Watch, approval: Approval, cause: &str) -> Approval {
    let refusal = Approval { is_granted: false, message: format!("NOT RUN: {}", one_line(cause)), ..approval };
    guard.withdraw_command(watch, approvals.event_for(&refusal));
    refusal
}

fn start(
    guard: &Guard,
    invocation: &Invocation,
    granted: &Granted,
    tell: &mut dyn FnMut(&str),
) -> Result<ExitStatus, NotStarted> {
    if !Level::IS_ENFORCED && invocation.level == Level::None {
        tell(&footer::remark(backend::CONFINES_NOTHING));
    }
    let unconfined = |command| {
        masked_output::around(guard, invocation, command, Reading::OnlyToMask, backend::run_unconfined)
            .map(|(status, _)| status)
    };
    if invocation.level == Level::None {
        let mut command = invocation.command();
        let local_values = LocalValues::unconfined(guard, invocation, granted, &mut command)?;
        let status = unconfined(command)?;
        local_values.finish(guard, backend::has_background_jobs()).iter().for_each(|line| tell(line));
        return Ok(status);
    }
    if let Some(command) = inside::own_verb(guard, invocation) {
        return unconfined(command);
    }
    match confined::run(guard, invocation, granted, tell) {
        // Any other obstacle could be of a command's own making, so it never buys a weaker level.
        Err(NotStarted::NoNamespaces(_)) if invocation.or_weaker && !is_inside() => {
            let status =
                confined::run(guard, &Invocation { level: Level::Writes, ..invocation.clone() }, granted, tell)?;
            levels::fallback_notice(guard).iter().for_each(|line| tell(line));
            Ok(status)
        }
        outcome => outcome,
    }
}
