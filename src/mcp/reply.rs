//! A tool's answer, as text and as structured content.

use rmcp::model::{CallToolResult, ContentBlock};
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

/// How a refusal is given to the client.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusals {
    AsErrors,
    /// For clients that disable a server after errors.
    AsResults,
}

pub(super) struct Reply {
    text: String,
    /// Stands in for the text.
    media: Option<ContentBlock>,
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

    pub(super) fn media(block: ContentBlock) -> Self {
        Self { media: Some(block), ..Self::text("") }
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

    pub(super) fn into_result(mut self, refusals: Refusals) -> CallToolResult {
        let content = self.media.as_ref().map_or_else(|| json!(self.text), |block| json!([block]));
        self.fields.insert("content".to_owned(), content);
        let mut result = CallToolResult::success(vec![self.media.unwrap_or_else(|| ContentBlock::text(self.text))]);
        result.structured_content = Some(self.fields.into());
        result.is_error = (self.severity == Severity::Failed
            || (self.severity == Severity::Refused && refusals == Refusals::AsErrors))
            .then_some(true);
        result
    }
}
