//! A tool's answer, as text and as structured content.

use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Options;
use crate::decision::Verdict;
use crate::error::Error;
use crate::receipt::Receipt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Done,
    Failed,
    Refused,
}

pub(super) struct Reply {
    text: String,
    /// Stands in for the text.
    media: Option<ContentBlock>,
    fields: Map<String, Value>,
    outcome: Outcome,
}

fn outcome(error: Option<&Error>) -> Outcome {
    match error {
        None => Outcome::Done,
        Some(Error::Refused(_)) => Outcome::Refused,
        Some(_) => Outcome::Failed,
    }
}

/// An error in the words that a model is shown.
pub(super) fn wording(error: &Error) -> String {
    match error {
        Error::Refused(decision) if decision.verdict != Verdict::InvalidPath => format!("Access denied - {error}"),
        Error::Failed(failure) if failure.code() == crate::Code::NotFound && failure.path().is_some() => {
            format!("ENOENT: {error}")
        }
        _ => error.to_string(),
    }
}

impl Reply {
    pub(super) fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), media: None, fields: Map::new(), outcome: Outcome::Done }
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
        Self { outcome: outcome(Some(error)), ..Self::text(wording(error)) }.with(error)
    }

    /// `preface` is what the reference server says, and is shown only if the change went through.
    /// The worst receipt gives the top-level keys, and several are also listed whole.
    pub(super) fn of_receipts(preface: &str, mut receipts: Vec<Receipt>) -> Self {
        receipts.iter_mut().for_each(|receipt| receipt.diff = None);
        let worst = receipts.iter().rev().max_by_key(|receipt| outcome(receipt.error()));
        let outcome = outcome(worst.and_then(Receipt::error));
        let footer = receipts.iter().map(Receipt::footer).collect::<Vec<_>>().join("\n");
        let text = if outcome == Outcome::Done { format!("{preface}{footer}") } else { footer.clone() };
        let reply = Self { outcome, ..Self::text(text) }.with(worst);
        if receipts.len() == 1 { reply } else { reply.with(json!({"footer": footer, "receipts": receipts})) }
    }

    pub(super) fn into_result(mut self, options: Options) -> CallToolResult {
        let content = self.media.as_ref().map_or_else(|| json!(self.text), |block| json!([block]));
        self.fields.insert("content".to_owned(), content);
        let mut result = CallToolResult::success(vec![self.media.unwrap_or_else(|| ContentBlock::text(self.text))]);
        result.structured_content = Some(self.fields.into());
        result.is_error = (self.outcome == Outcome::Failed
            || (self.outcome == Outcome::Refused && !options.refusals_as_results))
            .then_some(true);
        result
    }
}
