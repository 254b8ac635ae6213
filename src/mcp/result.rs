//! A tool's result, as MCP gives one.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::json;

use crate::tools::ToolResult;

/// How a refusal is given to the client.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusals {
    AsErrors,
    /// For clients that disable a server after errors.
    AsResults,
}

pub(super) fn for_client(given: ToolResult, refusals: Refusals) -> serde_json::Result<CallToolResult> {
    let ToolResult { text, is_error, is_refusal, mut fields, media } = given;
    fields.insert("content".to_owned(), media.as_ref().map_or_else(|| json!(text), |block| json!([block])));
    let block = media.map_or_else(|| Ok(ContentBlock::text(text)), serde_json::from_value)?;
    let mut result = CallToolResult::success(vec![block]);
    result.structured_content = Some(fields.into());
    result.is_error = (is_error && !(is_refusal && refusals == Refusals::AsResults)).then_some(true);
    Ok(result)
}
