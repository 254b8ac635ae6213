//! One row of the history, as it is written and as it is read. The words here are part of the stored format.

use std::time::SystemTime;

use camino::Utf8PathBuf;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};

use crate::receipt::Action;

/// The id of an attempt's first event, which all of its events and steps carry.
pub(crate) type ChangeId = i64;

/// What an event is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    Change(Action),
    Read,
    Command,
    /// Changes that a command made after some other change had come between.
    PartOfCommand,
    /// A protected name was `created`, `changed` or `removed` while a command ran.
    ProtectedName(&'static str),
}

impl Subject {
    /// The `kind` and `action` columns.
    pub(super) fn columns(self) -> (&'static str, String) {
        match self {
            Self::Change(action) => ("change", action.to_string()),
            Self::Read => ("read", "read".to_owned()),
            Self::Command => ("command", "command".to_owned()),
            Self::PartOfCommand => ("command", "edited".to_owned()),
            Self::ProtectedName(verb) => ("command", verb.to_owned()),
        }
    }
}

/// How an event ended: the `status` column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Verified,
    Refused,
    Failed,
    Mismatch,
    /// saferoot began it, and has not recorded the outcome.
    Started,
    /// An agent said that it would do this, and has not reported back. Its user may have declined.
    Announced,
    /// It happened, and nothing says what it should have left.
    Changed,
    /// A command was let through.
    Allowed,
}

impl Outcome {
    pub(crate) const ALL: [Self; 8] = [
        Self::Verified,
        Self::Refused,
        Self::Failed,
        Self::Mismatch,
        Self::Started,
        Self::Announced,
        Self::Changed,
        Self::Allowed,
    ];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Refused => "refused",
            Self::Failed => "failed",
            Self::Mismatch => "mismatch",
            Self::Started => "started",
            Self::Announced => "announced",
            Self::Changed => "changed",
            Self::Allowed => "allowed",
        }
    }
}

impl FromSql for Outcome {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let text = value.as_str()?;
        Self::ALL.into_iter().find(|outcome| outcome.as_str() == text).ok_or(FromSqlError::InvalidType)
    }
}

/// An event to record.
#[derive(Debug, Clone)]
pub(crate) struct NewEvent {
    pub(crate) subject: Subject,
    pub(crate) outcome: Outcome,
    pub(crate) path: String,
    pub(crate) footer: String,
    /// JSON.
    pub(crate) detail: String,
    /// How the path looked after an attempt that did not land.
    pub(crate) stamp: Option<String>,
    /// Why it cannot be taken back.
    pub(crate) loss: Option<String>,
}

/// Where an attempt came from.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Origin<'a> {
    pub(crate) session: Option<&'a str>,
    /// Names an agent's own tool call, between its two hooks.
    pub(crate) call: Option<&'a str>,
    /// The change that this one takes back.
    pub(crate) reverts: Option<ChangeId>,
    /// The first of the changes that are taken back together with this one.
    pub(crate) batch: Option<ChangeId>,
    /// The guard's, as a JSON list.
    pub(crate) roots: Option<&'a str>,
}

/// One entry of the history. It never holds a file's content.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Event {
    /// The number that undo accepts. The files of one patch share it.
    pub id: u64,
    /// When it began.
    pub time: SystemTime,
    /// The session that it belongs to.
    pub session: Option<String>,
    /// A receipt's action, `read` or `command`.
    pub action: String,
    /// A receipt's status, `allowed` for a command, `changed` for a change by other means that could not
    /// be verified, `announced` for an agent's own call that has not reported back, or `started` if
    /// the outcome was never recorded.
    pub status: String,
    /// The resolved path. For a command, its working directory.
    pub path: Utf8PathBuf,
    /// One line that says what happened.
    pub footer: String,
    /// Whether the change has been taken back.
    pub undone: bool,
    #[serde(skip)]
    pub(crate) roots: super::Owner,
    /// For an undo, the change that it took back.
    pub reverts: Option<u64>,
    /// Why the change cannot be taken back, or not whole.
    pub no_undo: Option<String>,
    /// The receipt, refusal or command verdict, as JSON.
    pub detail: serde_json::Value,
}

impl Event {
    /// Its status as a receipt's, if it is one of those.
    pub fn receipt_status(&self) -> Option<crate::receipt::Status> {
        use crate::receipt::Status;

        let pairs = [
            (Outcome::Verified, Status::Verified),
            (Outcome::Refused, Status::Refused),
            (Outcome::Failed, Status::Failed),
            (Outcome::Mismatch, Status::Mismatch),
        ];
        pairs.into_iter().find(|(outcome, _)| outcome.as_str() == self.status).map(|(_, status)| status)
    }

    /// The rule that refused it, or that a command was judged by.
    pub fn rule(&self) -> Option<&str> {
        self.detail["rule"].as_str()
    }

    /// What to do instead, after a refusal.
    pub fn remedy(&self) -> Option<&str> {
        self.detail["remedy"].as_str()
    }
}
