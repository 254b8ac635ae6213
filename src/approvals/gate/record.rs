//! A command's row in the log.

use super::Approval;
use crate::approvals::{Approvals, Approver, Judgement};
use crate::footer;
use crate::journal::{NewEvent, Outcome, Subject};
use crate::secrets::Masker;
use crate::text::{shortened, utf8};

impl Approvals {
    /// The decision stands whether or not it can be recorded.
    pub(crate) fn record(&self, approval: &Approval) {
        self.guard.history().record(self.event_for(approval));
    }

    pub(crate) fn event_for(&self, approval: &Approval) -> NewEvent {
        let outcome = if approval.is_granted { Outcome::Allowed } else { Outcome::Refused };
        self.event(&approval.judgement, outcome, &approval.message, approval.approver)
    }

    /// For a command that the agent will put to its user.
    pub(crate) fn event_for_question(&self, judgement: &Judgement) -> NewEvent {
        self.event(judgement, Outcome::Announced, judgement.rule.as_deref().unwrap_or_default(), None)
    }

    fn event(&self, judgement: &Judgement, outcome: Outcome, why: &str, approver: Option<Approver>) -> NewEvent {
        self.guard.history().share_last_snapshots();
        let masker = self.guard.own_project().masker();
        let (command, why) = (text_for_log(judgement, &masker), &masker.mask_text(why));
        let detail = serde_json::json!({
            "command": command, "env_type": judgement.env_type, "verdict": judgement.verdict, "rule": judgement.rule,
            "detail": masker.mask_text(&judgement.detail), "outcome": why, "agent": self.agent, "approver": approver,
        });
        let footer = match outcome {
            Outcome::Allowed => footer::allowed(&command, why),
            Outcome::Announced => footer::asked(&command, why),
            _ => footer::not_run(&command, why),
        };
        let path = utf8(&self.guard.environment().cwd).into_string();
        NewEvent {
            subject: Subject::Command,
            outcome,
            path,
            footer,
            detail: detail.to_string(),
            stamp: None,
            loss: None,
        }
    }
}

fn text_for_log(judgement: &Judgement, masker: &Masker) -> String {
    if !judgement.may_hold_secret {
        // Masked before the last cut, which could halve a value.
        return shortened(&masker.mask_command(&shortened(&judgement.command, 20_000)), 2000).into_owned();
    }
    let first_word = judgement.command.split_whitespace().next().filter(|word| !word.contains('=')).unwrap_or_default();
    format!("{} … (the rest may hold a secret)", shortened(&masker.mask_text(first_word), 100))
}
