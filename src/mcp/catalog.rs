//! The list of tools, from `tools.json`.

use std::sync::LazyLock;

use rmcp::model::Tool;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
enum Effect {
    Read,
    /// Destroys nothing, and repeating it changes nothing more.
    Ensure,
    Add,
    /// Repeating it changes nothing more.
    Replace,
    Change,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    title: String,
    description: String,
    effect: Effect,
    required: Vec<String>,
    properties: Value,
}

static ENTRIES: LazyLock<Vec<Entry>> =
    LazyLock::new(|| serde_json::from_str(include_str!("tools.json")).unwrap_or_default());

/// Whether a tool changes things. `None` if there is no such tool.
pub(super) fn changes_things(name: &str) -> Option<bool> {
    ENTRIES.iter().find(|entry| entry.name == name).map(|entry| entry.effect != Effect::Read)
}

/// An argument that a tool which changes things does not know. A misspelt `dryRun` must not write.
pub(super) fn stray_argument<'a>(name: &str, mut given: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let entry = ENTRIES.iter().find(|entry| entry.name == name && entry.effect != Effect::Read)?;
    given.find(|argument| entry.properties.get(argument).is_none())
}

pub(super) fn tools(read_only: bool) -> serde_json::Result<Vec<Tool>> {
    let offered = ENTRIES.iter().filter(|entry| !read_only || entry.effect == Effect::Read);
    offered.map(|entry| serde_json::from_value(describe(entry))).collect()
}

fn describe(entry: &Entry) -> Value {
    let text = json!({"type": "string"});
    let mut annotations = json!({"readOnlyHint": entry.effect == Effect::Read, "openWorldHint": false});
    // A refusal that is given as a result has text where the media would be.
    let content = if entry.name == "read_media_file" {
        json!({"anyOf": [{"type": "array", "items": {"type": "object"}}, text]})
    } else {
        text.clone()
    };
    let mut output = json!({"content": content});
    if entry.effect != Effect::Read {
        annotations["idempotentHint"] = json!(matches!(entry.effect, Effect::Ensure | Effect::Replace));
        annotations["destructiveHint"] = json!(matches!(entry.effect, Effect::Replace | Effect::Change));
        (output["status"], output["footer"]) = (text.clone(), text);
    }
    json!({
        "name": entry.name,
        "title": entry.title,
        "description": entry.description,
        "inputSchema": {"type": "object", "properties": entry.properties, "required": entry.required},
        "outputSchema": {"type": "object", "properties": output, "required": ["content"]},
        "annotations": annotations,
    })
}
