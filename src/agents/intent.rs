//! What an agent's tool call means to do, whichever agent it comes from.

use serde::Deserialize;
use serde_json::Value;

use super::Agent;
use crate::error::{Code, Failure};
use crate::transform::Edit;

/// The fields that all four protocols share.
#[derive(Deserialize)]
pub(super) struct Payload {
    pub(super) hook_event_name: String,
    pub(super) tool_name: Option<String>,
    #[serde(default)]
    pub(super) tool_input: Value,
    pub(super) session_id: Option<String>,
    pub(super) cwd: Option<String>,
    pub(super) tool_use_id: Option<String>,
    /// Hermes keeps the rest here, and the plugin adds what only Hermes knows.
    #[serde(default)]
    pub(super) extra: Value,
}

pub(super) enum Intent {
    Read(Vec<String>),
    /// A folder or file whose names or content are looked through.
    Search {
        path: String,
        glob: Option<String>,
    },
    Write {
        path: String,
        content: String,
    },
    /// No edits if the tool's arguments do not spell the change out.
    Edit {
        path: String,
        edits: Vec<Edit>,
    },
    Patch(String),
    Command {
        text: String,
        folder: Option<String>,
    },
}

const PATH_KEYS: [&str; 4] = ["file_path", "absolute_path", "notebook_path", "path"];

pub(super) fn malformed(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::InvalidInput, format!("the hook's payload is malformed: {cause}"))
}

fn optional(input: &Value, keys: &[&str]) -> Result<Option<String>, Failure> {
    let mut given = keys.iter().filter(|key| !input[**key].is_null());
    let Some(key) = given.next() else { return Ok(None) };
    // The tool might go by another of the keys than the one judged.
    if given.any(|other| input[*other] != input[*key]) {
        return Err(malformed(format_args!("`{key}` is given twice, under different names")));
    }
    input[*key].as_str().map(|text| Some(text.to_owned())).ok_or_else(|| malformed(format_args!("`{key}` is not text")))
}

fn required(input: &Value, keys: &[&str]) -> Result<String, Failure> {
    optional(input, keys)?.ok_or_else(|| malformed(format_args!("`{}` is missing", keys.join("` or `"))))
}

/// Models send numbers and flags as text too.
pub(super) fn number(value: &Value) -> Option<usize> {
    value.as_u64().map(|number| number as usize).or_else(|| value.as_str()?.trim().parse().ok())
}

fn edit(input: &Value) -> Result<Edit, Failure> {
    let is_set =
        |key: &str| input[key] == true || input[key].as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"));
    let all = is_set("replace_all")
        || is_set("allow_multiple")
        || number(&input["expected_replacements"]).is_some_and(|count| count > 1);
    Ok(Edit::new(required(input, &["old_string"])?, required(input, &["new_string"])?).all_if(all))
}

fn words(value: &Value) -> Option<Vec<String>> {
    value.as_array()?.iter().map(|word| word.as_str().map(str::to_owned)).collect()
}

impl Payload {
    /// `None` for a tool that touches no files.
    pub(super) fn intent(&self, agent: Agent) -> Result<Option<Intent>, Failure> {
        let tool = self.tool_name.as_deref().ok_or_else(|| malformed("`tool_name` is missing"))?;
        let is_alias =
            agent == Agent::Codex && matches!(tool, "shell" | "local_shell" | "exec_command" | "shell_command");
        if !is_alias && !agent.tools().split('|').any(|guarded| guarded == tool) {
            return Ok(None);
        }
        let input = &self.tool_input;
        if !input.is_object() {
            return Err(malformed("`tool_input` is not an object"));
        }
        let path = || required(input, &PATH_KEYS);
        let is_patch = (agent == Agent::Codex && input.get("file_path").is_none()) || input["mode"] == "patch";
        Ok(Some(match tool {
            "apply_patch" | "patch" | "Edit" | "Write" if is_patch => {
                Intent::Patch(required(input, &["command", "patch", "input"])?)
            }
            "Read" | "read_file" => Intent::Read(vec![path()?]),
            "read_many_files" => Intent::Read(
                [&input["paths"], &input["include"]]
                    .into_iter()
                    .filter_map(words)
                    .reduce(|a, b| [a, b].concat())
                    .ok_or_else(|| malformed("no paths"))?,
            ),
            "Write" | "write_file" => Intent::Write { path: path()?, content: required(input, &["content"])? },
            "Edit" | "replace" | "patch" => Intent::Edit { path: path()?, edits: vec![edit(input)?] },
            "MultiEdit" | "NotebookEdit" => Intent::Edit {
                path: path()?,
                edits: input["edits"].as_array().into_iter().flatten().map(edit).collect::<Result<_, _>>()?,
            },
            "Grep" | "Glob" | "search_files" | "grep_search" | "search_file_content" | "glob" | "list_directory" => {
                Intent::Search {
                    path: optional(input, &["path", "dir_path"])?
                        .filter(|path| !path.is_empty())
                        .unwrap_or_else(|| ".".to_owned()),
                    glob: optional(input, &["glob", "file_glob", "include", "include_pattern"])?
                        .filter(|glob| !glob.is_empty()),
                }
            }
            _ => Intent::Command {
                text: words(&input["command"]).map_or_else(
                    || required(input, &["command", "cmd"]),
                    |words| Ok(crate::text::shell_words(&words)),
                )?,
                folder: optional(input, &["workdir", "dir_path", "directory"])?.filter(|folder| !folder.is_empty()),
            },
        }))
    }

    /// Names one call in both of its hooks. Gemini gives no id, so its arguments stand in.
    pub(super) fn call(&self) -> String {
        let id = self.tool_use_id.as_deref().or(self.extra["tool_call_id"].as_str()).filter(|id| !id.is_empty());
        id.map_or_else(|| crate::change::Fingerprint::of(self.tool_input.to_string().as_bytes()).sha256, str::to_owned)
    }
}
