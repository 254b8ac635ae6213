//! A tool's answer, as text and as structured content.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::decision::Verdict;
use crate::error::Error;
use crate::receipt::{Receipt, footers};
use crate::secrets::Masker;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    Done,
    Failed,
    Refused,
}

/// What a tool answers.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct ToolResult {
    /// For the model. That of a change ends in its footer.
    pub text: String,
    /// Whether the call was refused or failed.
    pub is_error: bool,
    /// Whether the policy refused it.
    pub is_refusal: bool,
    /// For programs: a receipt's fields, an error's, or a read's `sha256`.
    pub fields: Map<String, Value>,
    /// What `read_media_file` read, as a content block of MCP.
    pub media: Option<Value>,
}

impl From<Reply> for ToolResult {
    fn from(Reply { text, media, fields, severity }: Reply) -> Self {
        Self { text, is_error: severity != Severity::Done, is_refusal: severity == Severity::Refused, fields, media }
    }
}

impl From<&Error> for ToolResult {
    fn from(error: &Error) -> Self {
        Reply::error(error).into()
    }
}

pub(super) struct Reply {
    text: String,
    media: Option<Value>,
    fields: Map<String, Value>,
    severity: Severity,
}

fn severity(error: Option<&Error>) -> Severity {
    match error {
        None => Severity::Done,
        Some(Error::Refused(_)) => Severity::Refused,
        Some(_) => Severity::Failed,
    }
}

/// An error in the words that a model is shown.
pub(super) fn wording(error: &Error) -> String {
    match error {
        Error::Refused(decision) if decision.verdict != Verdict::InvalidPath => format!("Access denied - {error}"),
        Error::Failed(failure) if failure.code() == crate::error::Code::NotFound && failure.path().is_some() => {
            format!("ENOENT: {error}")
        }
        _ => error.to_string(),
    }
}

impl Reply {
    pub(super) fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), media: None, fields: Map::new(), severity: Severity::Done }
    }

    pub(super) fn media(text: String, block: Value) -> Self {
        Self { media: Some(block), ..Self::text(text) }
    }

    /// Adds an object's keys to the structured content.
    pub(super) fn with(mut self, object: impl Serialize) -> Self {
        if let Ok(Value::Object(fields)) = serde_json::to_value(object) {
            self.fields.extend(fields);
        }
        self
    }

    pub(super) fn error(error: &Error) -> Self {
        Self { severity: severity(Some(error)), ..Self::text(wording(error)) }.with(error)
    }

    /// `preface` is what the reference server says, and is shown only if the change went through.
    /// The worst receipt gives the top-level keys, and several are also listed whole.
    pub(super) fn of_receipts(preface: &str, mut receipts: Vec<Receipt>) -> Self {
        for receipt in &mut receipts {
            receipt.diff = None;
        }
        let worst = receipts.iter().rev().max_by_key(|receipt| severity(receipt.error()));
        let severity = severity(worst.and_then(Receipt::error));
        let footer = footers(&receipts);
        let text = if severity == Severity::Done { format!("{preface}{footer}") } else { footer.clone() };
        let reply = Self { severity, ..Self::text(text) }.with(worst);
        if receipts.len() == 1 { reply } else { reply.with(json!({"footer": footer, "receipts": receipts})) }
    }

    /// Content has been masked on its way out of the guard. This covers the rest: names, notes and errors.
    pub(super) fn masked_by(mut self, masker: &Masker) -> Self {
        self.text = masker.mask_text(&self.text);
        for field in self.fields.values_mut() {
            masker.mask_json(field);
        }
        self
    }
}
