//! What a person or the reviewer is asked, and what they can answer.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// What a person is asked.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Question {
    /// The command, with secrets masked.
    pub command: String,
    /// Why it needs approval.
    pub detail: String,
    /// What [`Answer::Session`] and [`Answer::Always`] would approve. If empty, every yes counts as once.
    pub categories: Vec<String>,
    /// The protected paths that it reads or changes. Show them: under `run`, a yes opens them for this command.
    pub protected_paths: Vec<camino::Utf8PathBuf>,
    /// How long to wait before answering [`Answer::TimedOut`].
    pub timeout: Duration,
}

/// What a person says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Answer {
    /// Run it this time.
    Once,
    /// Run its categories until the [`Approvals`](crate::Approvals) is dropped.
    Session,
    /// Also save its categories to `command_allowlist`, which allows every command in them.
    Always,
    /// Do not run it.
    Deny,
    /// Nobody answered in time, which denies.
    TimedOut,
    /// Run it, and save this exact command to `command_allowlist`. It is the narrowest lasting answer.
    AlwaysThisCommand,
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
