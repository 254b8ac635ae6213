//! The gate: from a verdict to yes or no, by settings, a reviewer or a person. The library, `run`,
//! the hooks and the Hermes plugin all pass through this one.

#[cfg(feature = "journal")]
mod checkpoint;
mod question;
#[cfg(feature = "journal")]
mod record;
#[cfg(feature = "reviewer")]
mod reviewer;

use std::collections::BTreeSet;
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

pub use self::question::{Answer, Prompter, Question};
use super::{Approvals, Approver, CommandVerdict, Judgement, entries, fnmatch};
use crate::error::Failure;
use crate::secrets::Masker;
use crate::settings::approvals::{self as settings, Settings, Unattended};
use crate::text::{one_line, utf8};

// What the agent is told to do next.
const DO_NOT_RETRY: &str = "Do not retry this command, reword it, or reach the same end another way.";
const FIND_ANOTHER_WAY: &str =
    "Do not retry or reword this command. Find another way that is permitted, or report that you could not.";
const STAY_INSIDE: &str = "Keep the work inside the safe roots, or report that you could not.";
const ASK_THE_USER: &str = "Ask the user to run it or to allow it, or find another way that is permitted.";

/// The gate's decision.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[must_use = "the command may have been denied"]
pub struct Approval {
    /// Whether the command may run now.
    pub is_granted: bool,
    /// Who or what decided. A denial starts with `BLOCKED` and is written for the agent.
    pub message: String,
    /// The verdict that the gate started from.
    pub judgement: Judgement,
    pub(crate) approver: Option<Approver>,
    /// If the checkpoint approved, about how much it has to hold for that.
    pub(crate) kept_bytes: Option<u64>,
}

/// Whether the caller will run the command within a checkpoint, from its start to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Checkpointing {
    Follows,
    None,
}

/// How far the gate gets without a person.
pub(crate) enum Ruling {
    Settled(Approval),
    /// The caller puts this to a person, or says that it cannot.
    NeedsPerson(Judgement),
}

impl Approval {
    fn granted(judgement: Judgement, approver: Approver, message: impl Into<String>) -> Self {
        Self { is_granted: true, message: message.into(), judgement, approver: Some(approver), kept_bytes: None }
    }

    /// The protected paths that a person agreed to have read or changed. No mode, list or reviewer can.
    pub(crate) fn opened_by_a_person(&self) -> &[(std::path::PathBuf, crate::decision::Access)] {
        if self.approver == Some(Approver::User) { &self.judgement.protected_paths } else { &[] }
    }

    fn denied(judgement: Judgement, cause: &str, advice: &str) -> Self {
        let (verdict, rule) = (judgement.verdict, judgement.rule.as_deref().unwrap_or_default());
        let id = judgement.category.as_ref().filter(|id| !rule.contains(*id)).map(|id| format!(" [{id}]"));
        let failure = judgement.reviewer_failure.as_ref().map(|failure| format!(" The reviewer failed: {failure}."));
        let (id, cause, failure) = (id.unwrap_or_default(), cause.trim_end_matches('.'), failure.unwrap_or_default());
        let loss = judgement.loss.as_ref().map(|loss| format!(" It {loss}.")).unwrap_or_default();
        let message = format!("BLOCKED ({verdict}, {rule}){id}: {cause}.{loss}{failure} {advice}");
        Self {
            is_granted: false,
            message: one_line(&message).into_owned(),
            judgement,
            approver: None,
            kept_bytes: None,
        }
    }
}

impl Approvals {
    /// Decides whether a command may run now, asking the reviewer or `prompter` if need be, and
    /// records the decision in the guard's journal. With no prompter, `approvals.unattended_mode` decides.
    ///
    /// ```
    /// use saferoot::{Answer, Approvals, Environment, Guard, Question};
    ///
    /// # let home = tempfile::tempdir()?;
    /// # let environment = Environment::new(home.path()).with_var("HOME", home.path());
    /// let approvals = Approvals::new(&Guard::builder().environment(environment).build()?);
    /// assert!(approvals.approve("rm -r build", Some(&|_: &Question| Answer::Once))?.is_granted);
    /// assert!(approvals.approve("rm -r build", None)?.message.starts_with("BLOCKED"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If `config.yaml` cannot be read or parsed. Do not run the command then.
    pub fn approve(&self, command: &str, prompter: Option<&dyn Prompter>) -> Result<Approval, Failure> {
        let approval = self.decide(command, prompter, Checkpointing::None)?;
        #[cfg(feature = "journal")]
        self.record(&approval);
        Ok(approval)
    }

    /// As [`Self::approve`], for a caller that records the decision itself.
    pub(crate) fn decide(
        &self,
        command: &str,
        prompter: Option<&dyn Prompter>,
        checkpointing: Checkpointing,
    ) -> Result<Approval, Failure> {
        match (self.rule_on(command, Duration::MAX, checkpointing)?, prompter) {
            (Ruling::Settled(approval), _) => Ok(approval),
            (Ruling::NeedsPerson(judgement), Some(prompter)) => Ok(self.ask(prompter, judgement, &*self.settings()?)),
            (Ruling::NeedsPerson(judgement), None) => {
                Ok(without_person(judgement, &*self.settings()?, Unattended::Other))
            }
        }
    }

    /// Every step that comes before a person: the verdict, Hermes' marks on an unattended session,
    /// this session's earlier answers, the checkpoint, and the reviewer, who is waited for no longer than `patience`.
    pub(crate) fn rule_on(
        &self,
        command: &str,
        patience: Duration,
        checkpointing: Checkpointing,
    ) -> Result<Ruling, Failure> {
        let settings = self.settings()?;
        let mut judgement = self.judge(command, &settings);
        let unattended = Unattended::of(self.guard.environment());
        let approval = if judgement.verdict == CommandVerdict::Allow {
            Approval {
                is_granted: true,
                message: "no approval was needed".to_owned(),
                approver: judgement.waived_by,
                kept_bytes: None,
                judgement,
            }
        } else if judgement.verdict != CommandVerdict::AskApproval {
            let or_add = crate::policy::roots::how_to_add(self.guard.roots());
            let stay_inside = format!("{STAY_INSIDE}{}", if judgement.detail.contains(or_add) { "" } else { or_add });
            let advice = match (judgement.verdict, unattended) {
                (CommandVerdict::OutsideRoot, _) => &stay_inside,
                (_, Some(_)) => FIND_ANOTHER_WAY,
                (_, None) => DO_NOT_RETRY,
            };
            let cause = judgement.detail.clone();
            Approval::denied(judgement, &cause, advice)
        } else if let Some(unattended) = unattended {
            without_person(judgement, &settings, unattended)
        } else if !judgement.is_asked_each_time()
            && judgement.categories.iter().all(|category| self.approved().contains(category))
        {
            Approval::granted(judgement, Approver::Session, "approved earlier for this session")
        } else if let Some(approval) = self.ask_checkpoint(&mut judgement, &settings, checkpointing) {
            approval
        } else if judgement.is_asked_each_time() {
            return Ok(Ruling::NeedsPerson(judgement));
        } else {
            return Ok(self.review(judgement, &settings, patience));
        };
        Ok(Ruling::Settled(approval))
    }

    #[cfg(not(feature = "journal"))]
    fn ask_checkpoint(&self, _: &mut Judgement, _: &Settings, _: Checkpointing) -> Option<Approval> {
        None
    }

    #[cfg(feature = "reviewer")]
    fn review(&self, mut judgement: Judgement, settings: &Settings, patience: Duration) -> Ruling {
        let question = question(&self.guard.own_project().masker(), &judgement, settings);
        match reviewer::review(self.guard.environment(), settings, &question, patience) {
            Ok(reviewer::Review::Approve) => {
                Ruling::Settled(Approval::granted(judgement, Approver::Reviewer, "approved once by the reviewer"))
            }
            Ok(reviewer::Review::Deny) => {
                Ruling::Settled(Approval::denied(judgement, "the reviewer judged it dangerous", DO_NOT_RETRY))
            }
            Ok(reviewer::Review::Escalate) => Ruling::NeedsPerson(judgement),
            Err(failure) => {
                judgement.detail =
                    format!("{}. The reviewer failed: {failure}", judgement.detail.trim_end_matches('.'));
                judgement.reviewer_failure = Some(failure);
                Ruling::NeedsPerson(judgement)
            }
        }
    }

    #[cfg(not(feature = "reviewer"))]
    fn review(&self, judgement: Judgement, _: &Settings, _: Duration) -> Ruling {
        Ruling::NeedsPerson(judgement)
    }

    /// Settles what needs a person in an agent that has one, but gives its hooks no way to ask.
    pub(crate) fn without_prompt(&self, judgement: Judgement) -> Result<Approval, Failure> {
        let approval = without_person(judgement, &*self.settings()?, Unattended::Other);
        if approval.is_granted {
            return Ok(approval);
        }
        Ok(Approval::denied(approval.judgement, "it needs a person's approval, and this hook cannot ask", ASK_THE_USER))
    }

    fn approved(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.approved.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ask(&self, prompter: &dyn Prompter, judgement: Judgement, settings: &Settings) -> Approval {
        let answer = prompter.ask(&question(&self.guard.own_project().masker(), &judgement, settings));
        if matches!(answer, Answer::Session | Answer::Always) {
            self.approved().extend(judgement.categories.iter().cloned());
        }
        let entries = match answer {
            Answer::Deny => return Approval::denied(judgement, "the user denied it", DO_NOT_RETRY),
            Answer::TimedOut => {
                let seconds = settings.timeout.as_secs_f64();
                let cause = format!("it timed out: nobody answered within approvals.timeout ({seconds} s)");
                return Approval::denied(judgement, &cause, FIND_ANOTHER_WAY);
            }
            Answer::Always if !judgement.is_asked_each_time() => judgement.categories.clone(),
            Answer::AlwaysThisCommand if !judgement.is_asked_each_time() => vec![self.entry_for(&judgement)],
            _ => return Approval::granted(judgement, Approver::User, "approved by the user"),
        };
        let message = match settings::allow(self.guard.environment(), &entries) {
            Ok(_) => "approved by the user, and saved to command_allowlist".to_owned(),
            Err(failure) => format!("approved by the user, but not saved: {failure}"),
        };
        Approval::granted(judgement, Approver::User, message)
    }

    /// The allowlist entry for one command line: its text, unless that would mean more or would store a secret.
    fn entry_for(&self, judgement: &Judgement) -> String {
        let command = judgement.command.trim();
        let has_secret =
            judgement.may_hold_secret || self.guard.own_project().masker().mask_command_for_review(command) != command;
        if judgement.is_simple && !has_secret && !command.contains(['$', '\n']) {
            fnmatch::escaped(command)
        } else {
            entries::fingerprint(command)
        }
    }
}

impl Judgement {
    /// Why it needs approval, and what it would destroy.
    pub(crate) fn reason_to_ask(&self) -> String {
        match &self.loss {
            Some(loss) => format!("{}. It {loss}", self.detail.trim_end_matches('.')),
            None => self.detail.clone(),
        }
    }

    /// Whether no answer is remembered for it.
    pub(crate) fn is_asked_each_time(&self) -> bool {
        self.is_for_a_person_alone || self.is_asked_by_policy
    }
}

fn question(masker: &Masker, judgement: &Judgement, settings: &Settings) -> Question {
    Question {
        command: masker.mask_command_for_review(&judgement.command),
        detail: masker.mask_command_for_review(&judgement.reason_to_ask()),
        categories: judgement.categories.clone(),
        protected_paths: judgement.protected_paths.iter().map(|(path, _)| utf8(path)).collect(),
        timeout: settings.timeout,
    }
}

fn without_person(judgement: Judgement, settings: &Settings, unattended: Unattended) -> Approval {
    let key = unattended.key();
    if judgement.is_for_a_person_alone {
        let cause = format!("{}, and nobody is there to ask", judgement.detail);
        Approval::denied(judgement, &cause, FIND_ANOTHER_WAY)
    } else if settings.approves(unattended) {
        Approval::granted(judgement, Approver::Unattended, format!("approved by approvals.{key}"))
    } else {
        let cause = format!("it needs approval, nobody is there to ask, and approvals.{key} is deny");
        Approval::denied(judgement, &cause, FIND_ANOTHER_WAY)
    }
}
