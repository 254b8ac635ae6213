//! An agent's whole set of file tools, for any model's API. The MCP server offers these.

mod browse;
mod call;
mod change;
pub(crate) mod file_uri;
mod history;
mod read;
mod reply;
mod schema;
mod table;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::Serialize;
use serde_json::{Map, Value, json};

pub(crate) use self::call::OwnChanges;
use self::call::{Call, bad_arguments};
use self::reply::Reply;
pub use self::reply::ToolResult;
pub(crate) use self::table::{Offer, changes_files, descriptions};
use crate::guard::Guard;

type JsonObject = Map<String, Value>;

/// The tools of the [MCP server](https://modelcontextprotocol.io), under the same names, as plain calls.
///
/// Results are masked and writes are careful, however the guard was built. `undo` and `diff` reach only what was
/// done through this set and its clones.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let environment = saferoot::Environment::new(folder.path()).with_var("HOME", folder.path());
/// # let guard = saferoot::Guard::builder().environment(environment).build()?;
/// let tools = guard.tools();
/// let result = tools.call("write_file", r#"{"path": "a.txt", "content": "one"}"#);
/// assert!(result.text.contains("VERIFIED") && !result.is_error);
/// assert!(tools.call("read_text_file", r#"{"path": ".env"}"#).is_error);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Tools {
    call: Call,
    offer: Offer,
}

/// What a model is told about one tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolSchema {
    /// What [`Tools::call`] takes.
    pub name: String,
    /// What the tool does.
    pub description: String,
    /// The JSON schema of its arguments.
    pub parameters: Value,
}

impl Guard {
    /// The whole set of file tools, for a model.
    pub fn tools(&self) -> Tools {
        Tools::new(&self.masking(), Arc::default(), self.cancel_flag().unwrap_or_default(), Offer::Everything)
    }
}

impl Tools {
    /// It masks only if the guard does.
    pub(crate) fn new(guard: &Guard, own: Arc<OwnChanges>, cancel: Arc<AtomicBool>, offer: Offer) -> Self {
        Self { call: Call { guard: guard.careful().cancelled_by(Arc::clone(&cancel)), own, cancel }, offer }
    }

    /// The same set, less the tools that change things.
    #[must_use]
    pub fn read_only(&self) -> Self {
        Self { offer: Offer::ReadOnly, ..self.clone() }
    }

    /// One for each tool.
    pub fn schemas(&self) -> Vec<ToolSchema> {
        let schema = |mut tool: Value| ToolSchema {
            name: tool["name"].as_str().unwrap_or_default().to_owned(),
            description: tool["description"].as_str().unwrap_or_default().to_owned(),
            parameters: tool["inputSchema"].take(),
        };
        let works =
            |tool: &ToolSchema| self.call.guard.has_journal() || !["undo", "diff", "status"].contains(&&*tool.name);
        descriptions(self.offer).map(schema).filter(works).collect()
    }

    /// The `tools` of a request to OpenAI's Chat Completions.
    pub fn openai(&self) -> Vec<Value> {
        self.schemas().into_iter().map(|schema| json!({"type": "function", "function": schema})).collect()
    }

    /// The `tools` of a request to Anthropic's Messages.
    pub fn anthropic(&self) -> Vec<Value> {
        let tool =
            |it: ToolSchema| json!({"name": it.name, "description": it.description, "input_schema": it.parameters});
        self.schemas().into_iter().map(tool).collect()
    }

    /// Calls a tool with the JSON text that the model sent. Whatever goes wrong is a result too.
    pub fn call(&self, name: &str, arguments: &str) -> ToolResult {
        // For a tool with no arguments, some models send nothing.
        match serde_json::from_str(if arguments.trim().is_empty() { "{}" } else { arguments }) {
            Ok(arguments) => self.call_value(name, arguments),
            Err(error) => self.unusable(name, format_args!("the arguments are not JSON: {error}")),
        }
    }

    /// As [`Self::call`], with arguments that are parsed already.
    pub fn call_value(&self, name: &str, arguments: Value) -> ToolResult {
        match arguments {
            Value::Object(arguments) => self.finish(table::run(name, arguments, self.offer, &self.call)),
            _ => self.unusable(name, format_args!("the arguments are not a JSON object")),
        }
    }

    fn unusable(&self, name: &str, cause: std::fmt::Arguments<'_>) -> ToolResult {
        let is_change = changes_files(name) && self.offer == Offer::Everything;
        self.finish(table::unusable(is_change, ".".as_ref(), bad_arguments(cause), &self.call))
    }

    fn finish(&self, reply: Reply) -> ToolResult {
        match self.call.guard.exit_masker() {
            Some(masker) => reply.masked_by(&masker).into(),
            None => reply.into(),
        }
    }
}
