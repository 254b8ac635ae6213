//! The table of tools.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::call::{Arguments, Call, bad_arguments};
use super::reply::Reply;
use super::{JsonObject, browse, change, history, read, schema};
use crate::error::Failure;
use crate::guard::change::reject;
use crate::text::shortened;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Read,
    /// Destroys nothing, and repeating it changes nothing more.
    Ensure,
    Add,
    /// Repeating it changes nothing more.
    Replace,
    Change,
}

/// Whether the tools that change things are offered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Offer {
    Everything,
    ReadOnly,
}

struct Tool {
    name: &'static str,
    title: &'static str,
    effect: Effect,
    schema: fn() -> JsonObject,
    /// Fails only if the arguments cannot be read.
    run: fn(JsonObject, &Call) -> Result<Reply, Failure>,
}

const fn tool<A: Arguments>(name: &'static str, title: &'static str, effect: Effect) -> Tool {
    Tool { name, title, effect, schema: schema::of::<A>, run: parse_and_run::<A> }
}

const TOOLS: &[Tool] = &[
    tool::<read::Text>("read_text_file", "Read text file", Effect::Read),
    tool::<read::OldName>("read_file", "Read file (deprecated)", Effect::Read),
    tool::<read::Page>("read_file_page", "Read part of a file", Effect::Read),
    tool::<read::Media>("read_media_file", "Read media file", Effect::Read),
    tool::<read::Several>("read_multiple_files", "Read several files", Effect::Read),
    tool::<change::Write>("write_file", "Write file", Effect::Replace),
    tool::<change::Append>("append_file", "Append to file", Effect::Add),
    tool::<change::EditFile>("edit_file", "Edit file", Effect::Change),
    tool::<change::Patch>("apply_patch", "Apply patch", Effect::Change),
    tool::<read::EnvKeys>("env_keys", "List dotenv keys", Effect::Read),
    tool::<change::SetEnv>("set_env", "Set dotenv key", Effect::Replace),
    tool::<change::CreateDirectory>("create_directory", "Create directory", Effect::Ensure),
    tool::<change::Move>("move_file", "Move file", Effect::Change),
    tool::<change::CopyFile>("copy_file", "Copy file", Effect::Replace),
    tool::<change::Delete>("delete_file", "Delete file", Effect::Replace),
    tool::<history::TakeBack>("undo", "Undo", Effect::Change),
    tool::<history::Diff>("diff", "Show changes", Effect::Read),
    tool::<history::Status>("status", "Recent turns", Effect::Read),
    tool::<browse::List>("list_directory", "List directory", Effect::Read),
    tool::<browse::ListWithSizes>("list_directory_with_sizes", "List directory with sizes", Effect::Read),
    tool::<browse::Tree>("directory_tree", "Directory tree", Effect::Read),
    tool::<browse::SearchNames>("search_files", "Search file names", Effect::Read),
    tool::<browse::SearchContent>("search_files_content", "Search file contents", Effect::Read),
    tool::<browse::Info>("get_file_info", "Get file info", Effect::Read),
    tool::<browse::Allowed>("list_allowed_directories", "List allowed directories", Effect::Read),
    tool::<browse::Check>("check_access", "Check access", Effect::Read),
    tool::<history::TurnFooter>("turn_footer", "End-of-turn footer", Effect::Read),
];

fn parse_and_run<A: Arguments>(mut arguments: JsonObject, call: &Call) -> Result<Reply, Failure> {
    // Models write null for an argument that they mean to leave out.
    arguments.retain(|_, value| !value.is_null());
    let given: Vec<String> = arguments.keys().cloned().collect();
    let arguments: A = serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| {
        let schema = schema::of::<A>();
        let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        match required.find(|name| !given.iter().any(|given| given == name)) {
            Some(missing) => bad_arguments(format_args!("`{missing}` is required")),
            None => bad_arguments(format_args!(
                "`{}`: {}",
                error.path(),
                shortened(without_value(&error.inner().to_string()), 300)
            )),
        }
    })?;
    Ok(arguments.run(call).unwrap_or_else(|error| Reply::error(&error)))
}

/// serde quotes the value that it could not use, which may be a secret on its way to the journal.
fn without_value(message: &str) -> &str {
    match message.rfind(", expected ") {
        Some(at) if !message.starts_with("unknown field") => &message[at + 2..],
        _ => message,
    }
}

pub(super) fn run(name: &str, arguments: JsonObject, offer: Offer, call: &Call) -> Reply {
    let Some(tool) = TOOLS.iter().find(|tool| tool.name == name) else {
        return Reply::error(&bad_arguments(format_args!("Tool {name} not found")).into());
    };
    if !tool.is_in(offer) {
        return Reply::error(&bad_arguments(format_args!("Tool {name} not found: this server is read-only")).into());
    }
    let named = ["path", "destination", "source"].into_iter().find_map(|key| arguments.get(key)?.as_str());
    let path = PathBuf::from(named.unwrap_or("."));
    let is_dry_run = arguments.get("dryRun") == Some(&Value::Bool(true));
    let is_change = tool.effect != Effect::Read && !is_dry_run;
    (tool.run)(arguments, call).unwrap_or_else(|failure| unusable(is_change, &path, failure, call))
}

/// A change whose arguments cannot be used belongs in the turn's footer.
pub(super) fn unusable(is_change: bool, path: &Path, failure: Failure, call: &Call) -> Reply {
    if is_change {
        Reply::of_receipts("", vec![reject(&call.guard, path, failure)])
    } else {
        Reply::error(&failure.into())
    }
}

pub(crate) fn changes_files(name: &str) -> bool {
    TOOLS.iter().any(|tool| tool.name == name && tool.effect != Effect::Read)
}

/// Each tool as MCP describes one.
pub(crate) fn descriptions(offer: Offer) -> impl Iterator<Item = Value> {
    TOOLS.iter().filter(move |tool| tool.is_in(offer)).map(Tool::describe)
}

impl Tool {
    fn is_in(&self, offer: Offer) -> bool {
        offer == Offer::Everything || self.effect == Effect::Read
    }

    fn describe(&self) -> Value {
        let text = json!({"type": "string"});
        let mut output = json!({"content": text});
        if self.name == "read_media_file" {
            // A refusal that is given as a result has text where the media would be.
            output["content"] = json!({"anyOf": [{"type": "array", "items": {"type": "object"}}, text]});
        }
        let mut annotations = json!({"readOnlyHint": self.effect == Effect::Read, "openWorldHint": false});
        if self.effect != Effect::Read {
            annotations["idempotentHint"] = json!(matches!(self.effect, Effect::Ensure | Effect::Replace));
            annotations["destructiveHint"] = json!(matches!(self.effect, Effect::Replace | Effect::Change));
            output["status"] = text.clone();
            output["footer"] = text;
        }
        let mut input = (self.schema)();
        let description = input.remove("description");
        json!({
            "name": self.name,
            "title": self.title,
            "description": description,
            "inputSchema": input,
            "outputSchema": {"type": "object", "properties": output, "required": ["content"]},
            "annotations": annotations,
        })
    }
}
