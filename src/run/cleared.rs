//! Starts a command that an agent's hook has judged already, and whose checkpoint that hook takes.

use std::path::PathBuf;
use std::process::ExitStatus;

use super::backend::{self, NotStarted};
use super::{Invocation, grants, start, with_offer};
use crate::approvals::Approvals;
use crate::decision::Access;
use crate::error::{Code, Failure};
use crate::guard::Guard;

/// The gate for a hook whose commands will be confined, and so get the policy's grants.
pub(crate) fn with_grants(guard: &Guard, approvals: Approvals) -> Result<Approvals, Failure> {
    Ok(approvals.granting(grants::by_policy(guard)?))
}

/// `approved` are the protected paths that a person agreed to have opened. Returns the status, also as a shell gives it.
pub(crate) fn run_cleared(
    guard: &Guard,
    invocation: &Invocation,
    approved: &[(PathBuf, Access)],
    tell: &mut dyn FnMut(&str),
) -> Result<(ExitStatus, u8), Failure> {
    let mut granted = grants::for_invocation(guard, invocation)?;
    granted.0.extend(approved.iter().map(|(path, access)| grants::once(guard, path.clone(), *access)));
    match start(guard, invocation, &granted, tell) {
        Ok(status) => Ok((status, backend::status_code(status))),
        Err(NotStarted::Program(error)) => Err(Failure::io(&invocation.words[0], &error)),
        Err(NotStarted::Failed(failure)) => Err(failure),
        Err(NotStarted::Unconfined(cause) | NotStarted::NoNamespaces(cause)) => {
            Err(Failure::new(Code::Unsupported, with_offer(guard, invocation.level, &cause)))
        }
    }
}
