//! A shell command that an agent is about to run itself.

use crate::approvals::{Approvals, CommandVerdict, Judgement, Ruling};
use crate::error::Failure;

/// An agent runs the command when its hook times out, so the reviewer gets well under a hook's minute.
const REVIEW_PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

/// Whether an agent can put a hook's question to its user.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prompt {
    Available,
    Unavailable,
}

pub(crate) enum Clearance {
    Granted,
    /// With the message for the agent.
    Denied(String),
    Ask(Judgement),
}

/// Takes a command through the gate. What is settled here is recorded; the agent's own prompt is not seen.
pub(crate) fn clear(approvals: &Approvals, command: &str, prompt: Prompt) -> Result<Clearance, Failure> {
    let approval = match approvals.rule_on(command, REVIEW_PATIENCE)? {
        Ruling::Settled(approval) if approval.judgement.verdict == CommandVerdict::Allow => {
            return Ok(Clearance::Granted);
        }
        Ruling::Settled(approval) => approval,
        Ruling::NeedsPerson(judgement) if prompt == Prompt::Available => return Ok(Clearance::Ask(judgement)),
        Ruling::NeedsPerson(judgement) => approvals.without_prompt(judgement)?,
    };
    approvals.record(&approval);
    Ok(if approval.is_granted { Clearance::Granted } else { Clearance::Denied(approval.message) })
}

/// What the agent shows its user, for [`Clearance::Ask`].
pub(crate) fn question(judgement: &Judgement) -> String {
    crate::footer::remark(format_args!("{}: {}", judgement.rule.as_deref().unwrap_or_default(), judgement.detail))
}
