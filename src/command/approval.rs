//! Takes a command through the gate, and begins its row and its checkpoint.

use std::path::PathBuf;
use std::time::Duration;

use crate::approvals::{Approval, Approvals, Checkpointing, CommandVerdict, Judgement, Prompter, Ruling};
use crate::decision::Access;
use crate::error::Failure;
use crate::footer;
use crate::guard::Guard;
use crate::history::{Coverage, Runner, Watch};
use crate::journal::NewEvent;
use crate::text::{one_line, utf8};

/// An agent runs the command when its hook times out, so the reviewer gets well under the shortest limit, Hermes' 30 s.
const REVIEW_PATIENCE: Duration = Duration::from_secs(20);

/// Whether an agent can put a hook's question to its user.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prompt {
    Available,
    Unavailable,
}

/// Who would put a question to a person.
#[derive(Clone, Copy)]
pub(crate) enum Asker<'a> {
    Saferoot(Option<&'a dyn Prompter>),
    Agent(Prompt),
}

pub(crate) enum Clearance<'a> {
    /// It is recorded already.
    Denied(Approval),
    Cleared(Cleared<'a>),
}

/// A command that may run, or will if the agent's user says yes.
pub(crate) struct Cleared<'a> {
    guard: &'a Guard,
    approvals: &'a Approvals,
    ruling: Ruling,
}

pub(crate) fn approve<'a>(
    guard: &'a Guard,
    approvals: &'a Approvals,
    command: &str,
    asker: Asker<'_>,
    checkpointing: Checkpointing,
) -> Result<Clearance<'a>, Failure> {
    let ruling = match asker {
        Asker::Saferoot(prompter) => Ruling::Settled(approvals.decide(command, prompter, checkpointing)?),
        Asker::Agent(prompt) => match approvals.rule_on(command, REVIEW_PATIENCE, checkpointing)? {
            Ruling::NeedsPerson(judgement) if prompt == Prompt::Unavailable => {
                Ruling::Settled(approvals.without_prompt(judgement)?)
            }
            ruling => ruling,
        },
    };
    Ok(match ruling {
        Ruling::Settled(approval) if !approval.is_granted => {
            approvals.record(&approval);
            Clearance::Denied(approval)
        }
        ruling => Clearance::Cleared(Cleared { guard, approvals, ruling }),
    })
}

impl Cleared<'_> {
    pub(crate) fn judgement(&self) -> &Judgement {
        match &self.ruling {
            Ruling::Settled(approval) => &approval.judgement,
            Ruling::NeedsPerson(judgement) => judgement,
        }
    }

    /// What the agent must ask its user first.
    pub(crate) fn question(&self) -> Option<String> {
        let Ruling::NeedsPerson(judgement) = &self.ruling else { return None };
        let paths: Vec<_> = judgement.protected_paths.iter().map(|(path, _)| utf8(path).into_string()).collect();
        let opened = if paths.is_empty() { String::new() } else { format!(" (a yes opens {})", paths.join(", ")) };
        let rule = judgement.rule.as_deref().unwrap_or_default();
        Some(footer::remark(format_args!("{rule}: {}{opened}", judgement.reason_to_ask())))
    }

    pub(crate) fn is_approved_by_checkpoint(&self) -> bool {
        matches!(&self.ruling, Ruling::Settled(approval) if approval.kept_bytes.is_some())
    }

    /// Says who approved it, if it needed approval.
    pub(super) fn approval_remark(&self) -> Option<String> {
        let Ruling::Settled(approval) = &self.ruling else { return None };
        (approval.judgement.verdict != CommandVerdict::Allow).then(|| footer::remark(&approval.message))
    }

    /// The protected paths that a person has agreed to, or is about to be asked about.
    pub(crate) fn opened_paths(&self) -> &[(PathBuf, Access)] {
        match &self.ruling {
            Ruling::Settled(approval) => approval.opened_by_a_person(),
            Ruling::NeedsPerson(judgement) => &judgement.protected_paths,
        }
    }

    /// Records it, and takes its first snapshot if it may change this machine's files. If that fails, an approval that
    /// rested on it is withdrawn.
    pub(crate) fn begin(&self, runner: Runner<'_>, takes_checkpoint: bool) -> Result<Watch, Box<Approval>> {
        let pinned_bytes = if let Ruling::Settled(approval) = &self.ruling { approval.kept_bytes } else { None };
        let judgement = self.judgement();
        let may_write = judgement.may_write && judgement.env_type == "local";
        let coverage = (may_write && takes_checkpoint).then(|| Coverage {
            writes: judgement.writes.clone(),
            granted: self.guard.own_project().work_among(self.approvals.granted().paths(Access::Write)),
            pinned_bytes,
        });
        let watch = self.guard.history().begin_command(self.event(), runner, coverage);
        match pinned_bytes.and_then(|_| self.guard.history().why_not_checkpointed(&watch)) {
            Some(cause) => {
                Err(self.withdraw(watch, &format!("it needs approval, since its checkpoint failed: {cause}")).into())
            }
            None => Ok(watch),
        }
    }

    /// Records it, where its end will not be reported.
    pub(crate) fn record(&self) {
        self.guard.history().record(self.event());
    }

    /// Records that it did not start after all.
    pub(super) fn withdraw(&self, watch: Watch, cause: &str) -> Approval {
        let message = format!("NOT RUN: {}", one_line(cause));
        let refusal = Approval {
            is_granted: false,
            message,
            judgement: self.judgement().clone(),
            approver: None,
            kept_bytes: None,
        };
        self.guard.history().withdraw_command(watch, self.approvals.event_for(&refusal));
        refusal
    }

    fn event(&self) -> NewEvent {
        match &self.ruling {
            Ruling::Settled(approval) => self.approvals.event_for(approval),
            Ruling::NeedsPerson(judgement) => self.approvals.event_for_question(judgement),
        }
    }
}
