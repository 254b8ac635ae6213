//! Hands an approved command to the sandbox.

use std::path::PathBuf;
use std::process::ExitStatus;

use crate::decision::Access;
use crate::error::{Code, Failure};
use crate::guard::Guard;
use crate::guard::own_command::same_guard_words;
use crate::journal::{NewEvent, Outcome, Subject};
use crate::run_lock::RunLock;
use crate::sandbox::{Invocation, NotStarted, Notice, Sandbox, grants};
use crate::text::utf8;

/// The sandbox for a guard's commands.
pub(crate) fn sandbox(guard: &Guard) -> Sandbox<'_> {
    Sandbox {
        project: guard.own_project(),
        session: guard.session(),
        masks: guard.masks(),
        own_command: same_guard_words(guard),
    }
}

/// Why a command that was approved did not start.
pub(crate) enum StartFailure {
    /// The program cannot be run.
    Program(std::io::Error),
    /// The level cannot be had.
    Sandbox(Failure),
    Other(Failure),
}

/// Runs an approved command to its end. `opened` are the protected paths that a person agreed to.
pub(crate) fn start(
    guard: &Guard,
    invocation: &Invocation,
    opened: &[(PathBuf, Access)],
    lock: &RunLock,
    tell: &mut dyn FnMut(&str),
) -> Result<ExitStatus, StartFailure> {
    let mut granted = grants::for_invocation(guard.own_project(), invocation).map_err(StartFailure::Other)?;
    granted.0.extend(opened.iter().map(|(path, access)| grants::once(guard.own_project(), path.clone(), *access)));
    guard.history().share_last_snapshots();

    let sandbox = sandbox(guard);
    let mut pass_on = |notice: Notice| {
        tell(&notice.line);
        record(guard, notice);
    };
    sandbox.start(invocation, &granted, lock, &mut pass_on).map_err(|cause| match cause {
        NotStarted::Program(error) => StartFailure::Program(error),
        NotStarted::Failed(failure) => StartFailure::Other(failure),
        NotStarted::Unconfined(cause) | NotStarted::NoNamespaces(cause) => {
            StartFailure::Sandbox(Failure::new(Code::Unsupported, sandbox.with_offer(invocation.level, &cause)))
        }
    })
}

fn record(guard: &Guard, notice: Notice) {
    let Some(name) = notice.protected_name else { return };
    guard.history().record(NewEvent {
        subject: Subject::ProtectedName(name.verb),
        outcome: Outcome::Changed,
        path: utf8(&name.path).into_string(),
        footer: notice.line,
        detail: serde_json::json!({"rule": name.rule}).to_string(),
        stamp: None,
        loss: None,
    });
}
