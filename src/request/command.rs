//! A shell command that an agent is about to run itself.

use crate::approvals::{Approval, Approvals, Judgement, Ruling};
use crate::error::Failure;
use crate::guard::{Guard, Runner};
use crate::text::utf8;

/// An agent runs the command when its hook times out, so the reviewer gets well under a hook's minute.
const REVIEW_PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

/// Whether an agent can put a hook's question to its user.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prompt {
    Available,
    Unavailable,
}

pub(crate) enum Clearance {
    Granted(Approval),
    /// With the message for the agent.
    Denied(String),
    Ask(Judgement),
}

/// Takes a command through the gate. A denial is recorded here, and the rest by [`begin`] or [`record`].
pub(crate) fn clear(approvals: &Approvals, command: &str, prompt: Prompt) -> Result<Clearance, Failure> {
    let approval = match approvals.rule_on(command, REVIEW_PATIENCE)? {
        Ruling::Settled(approval) => approval,
        Ruling::NeedsPerson(judgement) if prompt == Prompt::Available => return Ok(Clearance::Ask(judgement)),
        Ruling::NeedsPerson(judgement) => approvals.without_prompt(judgement)?,
    };
    if approval.is_granted {
        return Ok(Clearance::Granted(approval));
    }
    approvals.record(&approval);
    Ok(Clearance::Denied(approval.message))
}

/// Records a cleared command under the name `call`, and takes its checkpoint if it runs on this machine.
pub(crate) fn begin(guard: &Guard, approvals: &Approvals, clearance: &Clearance, call: &str) {
    let (event, judgement) = match clearance {
        Clearance::Granted(approval) => (approvals.event_for(approval), &approval.judgement),
        Clearance::Ask(judgement) => (approvals.event_for_question(judgement), judgement),
        Clearance::Denied(_) => return,
    };
    guard.begin_command(event, Runner::Agent(call), judgement.may_write && judgement.env_type == "local");
}

/// Records a cleared command whose end will not be reported.
pub(crate) fn record(guard: &Guard, approvals: &Approvals, clearance: &Clearance) {
    match clearance {
        Clearance::Granted(approval) => approvals.record(approval),
        Clearance::Ask(judgement) => guard.record_command(approvals.event_for_question(judgement)),
        Clearance::Denied(_) => {}
    }
}

/// What the agent shows its user, for [`Clearance::Ask`].
pub(crate) fn question(judgement: &Judgement) -> String {
    let paths: Vec<_> = judgement.protected_paths.iter().map(|(path, _)| utf8(path).into_string()).collect();
    let opened = if paths.is_empty() { String::new() } else { format!(" (a yes opens {})", paths.join(", ")) };
    let rule = judgement.rule.as_deref().unwrap_or_default();
    crate::footer::remark(format_args!("{rule}: {}{opened}", judgement.detail))
}
