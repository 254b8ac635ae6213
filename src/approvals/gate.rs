//! The live gate: from a verdict to yes or no, by settings, a reviewer or a person.

use std::sync::PoisonError;
use std::time::Duration;

use super::mask::masked;
use super::settings::{Mode, Settings, is_on};
use super::{Approvals, CommandVerdict, Judgement, config};
use crate::error::Failure;
use crate::text::one_line;

const DO_NOT_RETRY: &str = "Do not retry this command, reword it, or reach the same end another way.";

/// What a person is asked.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Question {
    /// The command, with secrets masked.
    pub command: String,
    /// Why it needs approval.
    pub detail: String,
    /// What [`Answer::Session`] and [`Answer::Always`] would approve. If empty, they count as once.
    pub categories: Vec<String>,
    /// How long to wait before answering [`Answer::TimedOut`].
    pub timeout: Duration,
}

/// What a person says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// Run it this time.
    Once,
    /// Run its categories until the [`Approvals`] is dropped.
    Session,
    /// Also save its categories to `command_allowlist`.
    Always,
    /// Do not run it.
    Deny,
    /// Nobody answered in time, which denies.
    TimedOut,
}

/// A way to ask a person. Any `Fn(&Question) -> Answer` is one.
pub trait Prompter {
    /// Shows the question and waits for the answer.
    fn ask(&self, question: &Question) -> Answer;
}

impl<F: Fn(&Question) -> Answer> Prompter for F {
    fn ask(&self, question: &Question) -> Answer {
        self(question)
    }
}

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
}

pub(super) enum Review {
    Approve,
    Deny,
    Escalate,
}

impl Approval {
    pub(crate) fn granted(judgement: Judgement, message: impl Into<String>) -> Self {
        Self { is_granted: true, message: message.into(), judgement }
    }

    pub(crate) fn denied(judgement: Judgement, cause: &str) -> Self {
        let rule = judgement.rule.as_deref().unwrap_or_default();
        let message =
            format!("BLOCKED ({}, {rule}): {}. {DO_NOT_RETRY}", judgement.verdict, cause.trim_end_matches('.'));
        Self { is_granted: false, message: one_line(&message).into_owned(), judgement }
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
        self.decide(command, prompter).inspect(|approval| self.record(approval))
    }

    /// As [`Self::approve`], for a caller that records the decision itself.
    pub(crate) fn decide(&self, command: &str, prompter: Option<&dyn Prompter>) -> Result<Approval, Failure> {
        let settings = self.settings()?;
        let judgement = self.judge(command, &settings);
        Ok(match judgement.verdict {
            CommandVerdict::Allow => Approval::granted(judgement, "no approval was needed"),
            CommandVerdict::AskApproval => self.seek_approval(judgement, &settings, prompter),
            _ => Approval::denied(judgement.clone(), &judgement.detail),
        })
    }

    /// The setting that decides because Hermes has marked the session as having no person.
    pub(crate) fn unattended_setting(&self) -> Option<&'static str> {
        let environment = self.guard.environment();
        let platform = environment.text("HERMES_SESSION_PLATFORM").unwrap_or_default().to_lowercase();
        let markers = [
            (is_on(environment, "HERMES_SINGLE_QUERY_SESSION"), "single_query_mode"),
            (is_on(environment, "HERMES_CRON_SESSION"), "cron_mode"),
            (matches!(platform.as_str(), "webhook" | "msgraph_webhook" | "api_server"), "unattended_mode"),
        ];
        markers.into_iter().find(|(is_set, _)| *is_set).map(|(_, setting)| setting)
    }

    pub(crate) fn decide_unattended(&self, judgement: Judgement, settings: &Settings, setting: &str) -> Approval {
        if judgement.categories.is_empty() {
            Approval::denied(judgement.clone(), &format!("{}, and nobody is there to ask", judgement.detail))
        } else if settings.approves_unattended(setting) {
            Approval::granted(judgement, format!("approved by approvals.{setting}"))
        } else {
            Approval::denied(
                judgement,
                &format!("it needs approval, nobody is there to ask, and approvals.{setting} is deny"),
            )
        }
    }

    fn seek_approval(&self, judgement: Judgement, settings: &Settings, prompter: Option<&dyn Prompter>) -> Approval {
        if let Some(setting) = self.unattended_setting() {
            return self.decide_unattended(judgement, settings, setting);
        }
        let approved = || self.approved.lock().unwrap_or_else(PoisonError::into_inner);
        let was_parsed = !judgement.categories.is_empty();
        if was_parsed && judgement.categories.iter().all(|category| approved().contains(category)) {
            return Approval::granted(judgement, "approved earlier for this session");
        }
        let question = Question {
            command: masked(&judgement.command),
            detail: judgement.detail.clone(),
            categories: judgement.categories.clone(),
            timeout: settings.timeout,
        };
        match if was_parsed && settings.mode == Mode::Smart { review(settings, &question) } else { Review::Escalate } {
            Review::Approve => return Approval::granted(judgement, "approved once by the reviewer"),
            Review::Deny => return Approval::denied(judgement, "the reviewer judged it dangerous"),
            Review::Escalate => {}
        }
        let Some(prompter) = prompter else { return self.decide_unattended(judgement, settings, "unattended_mode") };
        let answer = prompter.ask(&question);
        if matches!(answer, Answer::Session | Answer::Always) {
            approved().extend(question.categories.iter().cloned());
        }
        match answer {
            Answer::Deny => Approval::denied(judgement, "the user denied it"),
            Answer::TimedOut => Approval::denied(
                judgement,
                &format!(
                    "it timed out: nobody answered within approvals.timeout ({} s)",
                    settings.timeout.as_secs_f64()
                ),
            ),
            Answer::Always if was_parsed => match config::allow(self.guard.environment(), &question.categories) {
                Ok(_) => Approval::granted(judgement, "approved by the user, and saved to command_allowlist"),
                Err(failure) => Approval::granted(judgement, format!("approved by the user, but not saved: {failure}")),
            },
            _ => Approval::granted(judgement, "approved by the user"),
        }
    }

    /// The decision stands whether or not it can be recorded.
    #[cfg(feature = "journal")]
    pub(crate) fn record(&self, approval: &Approval) {
        let (Some(journal), judgement) = (&self.guard.journal, &approval.judgement) else { return };
        let first_word =
            judgement.command.split_whitespace().next().filter(|word| !word.contains('=')).unwrap_or_default();
        let command = match judgement.may_hold_secret {
            true => format!("{} … (the rest may hold a secret)", crate::text::shortened(first_word, 100)),
            false => masked(&crate::text::shortened(&judgement.command, 2000)),
        };
        let detail = serde_json::json!({
            "command": command, "env_type": judgement.env_type, "verdict": judgement.verdict, "rule": judgement.rule,
            "detail": judgement.detail, "outcome": approval.message,
        });
        let row = crate::journal::Row {
            kind: "command",
            action: "command".to_owned(),
            status: if approval.is_granted { "allowed" } else { "refused" }.to_owned(),
            path: crate::text::utf8(&self.guard.environment().cwd).into_string(),
            summary: one_line(&format!(
                "[saferoot] {} {command}: {}",
                if approval.is_granted { "ALLOWED" } else { "NOT RUN" },
                approval.message
            ))
            .into_owned(),
            detail: detail.to_string(),
            stamp: None,
        };
        let _ = journal.append(&[row], self.guard.session.as_deref());
    }

    #[cfg(not(feature = "journal"))]
    fn record(&self, _approval: &Approval) {}
}

#[cfg(feature = "reviewer")]
use super::reviewer::review;

#[cfg(not(feature = "reviewer"))]
fn review(_settings: &Settings, _question: &Question) -> Review {
    Review::Escalate
}
