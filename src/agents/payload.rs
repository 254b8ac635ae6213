//! What an agent's tool call means to do, whichever agent it comes from.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::protocol::Tool;
use crate::approvals::Checkpointing;
use crate::error::{Code, Failure};
use crate::guard::change::{self, Change, Source};
use crate::guard::{Guard, WriteOptions};
use crate::text::{BOM, sha256_hex, shell_words};
use crate::transform::Edit;

/// The fields that all protocols share.
#[derive(Default, Deserialize)]
pub(crate) struct Payload {
    pub(super) hook_event_name: String,
    pub(super) tool_name: Option<String>,
    #[serde(default)]
    pub(super) tool_input: Value,
    #[serde(default, alias = "tool_result", alias = "tool_output")]
    pub(super) tool_response: Value,
    /// The calls of one reply, in an event that is about them all.
    #[serde(default)]
    pub(super) tool_calls: Vec<Value>,
    pub(super) transcript_path: Option<PathBuf>,
    /// Why the tool failed.
    #[serde(default)]
    pub(super) error: Value,
    /// What the user has typed, in the event that starts a turn.
    #[serde(default)]
    pub(super) prompt: Value,
    pub(super) session_id: Option<String>,
    /// Copilot gives a sub-agent a session of its own. Its work belongs to this one, which started it.
    pub(super) parent_agent_id: Option<String>,
    pub(super) cwd: Option<String>,
    pub(super) tool_use_id: Option<String>,
    pub(super) permission_mode: Option<String>,
    /// For how long the tool ran, without the wait for its user's approval.
    #[serde(default)]
    pub(super) duration_ms: Value,
    /// Cursor runs Claude Code's hooks too.
    pub(super) cursor_version: Option<String>,
    /// Hermes keeps the rest here, and the plugin adds what only Hermes knows.
    #[serde(default)]
    pub(super) extra: Value,
}

/// What a tool call means to do.
pub(super) enum Intent {
    Read(PathBuf),
    /// Paths and globs.
    ReadMany(Vec<String>),
    /// Folders or files whose names or content are looked through. There is at least one.
    Search {
        paths: Vec<PathBuf>,
        glob: Option<String>,
    },
    Change(Change),
    Command(String),
}

const PATH_KEYS: [&str; 5] = ["file_path", "filePath", "absolute_path", "notebook_path", "path"];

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

/// The number on the last line of `text` that starts with `label`.
pub(super) fn number_after(text: &Value, label: &str) -> Option<i64> {
    text.as_str()?.lines().rev().find_map(|line| line.strip_prefix(label)?.trim().parse().ok())
}

pub(super) fn is_set(flag: &Value) -> bool {
    flag == true || flag.as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"))
}

fn edit(input: &Value) -> Result<Edit, Failure> {
    let all = is_set(&input["replace_all"])
        || is_set(&input["replaceAll"])
        || is_set(&input["allow_multiple"])
        || number(&input["expected_replacements"]).is_some_and(|count| count > 1);
    let old = required(input, &["old_string", "old_str", "oldString"])?;
    Ok(Edit::new(old, required(input, &["new_string", "new_str", "newString"])?).all_if(all))
}

fn words(value: &Value) -> Option<Vec<String>> {
    value.as_array()?.iter().map(|word| word.as_str().map(str::to_owned)).collect()
}

/// Models send empty text for an argument that they mean to leave out.
fn unless_empty(input: &Value, keys: &[&str]) -> Result<Option<String>, Failure> {
    Ok(optional(input, keys)?.filter(|text| !text.is_empty()))
}

/// An agent may cut a result inside a character, and JavaScript then writes the half that is left as an escape.
fn without_half_characters(json: &[u8]) -> String {
    let escapes =
        regex_lite::Regex::new(r"(?i)\\(\\|ud[89ab]..\\ud[c-f]..|ud[89a-f]..)").expect("the pattern is valid");
    let mend = |found: &regex_lite::Captures<'_>| if found[0].len() == 6 { r"\ufffd" } else { &found[0] }.to_owned();
    escapes.replace_all(&String::from_utf8_lossy(json), mend).into_owned()
}

impl Payload {
    /// A call that returns at once leaves its command to run on after the checkpoint.
    pub(super) fn checkpointing(&self) -> Checkpointing {
        let input = &self.tool_input;
        let is_on = |key: &&str| !matches!(input[*key], Value::Null | Value::Bool(false));
        let runs_on = ["run_in_background", "is_background", "background", "detach"].iter().any(is_on)
            || input["mode"] == "async"
            || matches!(self.tool_name.as_deref(), Some("Monitor" | "monitor" | "process" | "process_manage"));
        if runs_on { Checkpointing::None } else { Checkpointing::Follows }
    }

    /// After a call: whether its command is still running. Claude Code also moves one that takes too long to the background.
    pub(super) fn has_left_it_running(&self) -> bool {
        self.checkpointing() == Checkpointing::None || self.tool_response["backgroundTaskId"].is_string()
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Failure> {
        // The error's own text could quote a secret.
        let bytes = bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes);
        serde_json::from_slice(bytes)
            .or_else(|_| serde_json::from_str(&without_half_characters(bytes)))
            .map_err(|error| malformed(format_args!("line {}, column {}", error.line(), error.column())))
    }

    /// The event of a payload whose rest cannot be read. A turn must be able to end even then.
    pub(super) fn event_of(bytes: &[u8]) -> String {
        let name = || {
            let key = br#""hook_event_name""#;
            let rest = &bytes[memchr::memmem::find(bytes, key)? + key.len()..];
            let name = rest.trim_ascii_start().strip_prefix(b":")?.trim_ascii_start().strip_prefix(b"\"")?;
            Some(String::from_utf8_lossy(&name[..memchr::memchr(b'"', name)?]).into_owned())
        };
        name().unwrap_or_default()
    }

    pub(super) fn tool_name(&self) -> Result<&str, Failure> {
        self.tool_name.as_deref().ok_or_else(|| malformed("`tool_name` is missing"))
    }

    /// What the call means to do. A change that cannot be understood is recorded as an attempt.
    pub(super) fn intent(&self, tool: Tool, guard: &Guard) -> Result<Intent, Failure> {
        let intent = self.parse_intent(tool);
        if let Err(failure) = &intent
            && tool.changes_files()
        {
            let path = PATH_KEYS.iter().find_map(|key| self.tool_input[key].as_str()).unwrap_or(".");
            // The failure itself blocks the call, and is what the agent is shown.
            let _ = change::reject(guard, path.as_ref(), failure.clone());
        }
        intent
    }

    /// The paths that the call would change, as it names them.
    pub(super) fn changed_paths(&self, tool: Tool) -> Vec<PathBuf> {
        match self.parse_intent(tool) {
            Ok(Intent::Change(change)) => change.paths().unwrap_or_default(),
            _ => Vec::new(),
        }
    }

    pub(super) fn parse_intent(&self, tool: Tool) -> Result<Intent, Failure> {
        let input = &self.tool_input;
        if let (Tool::Patch, Some(text)) = (tool, input.as_str()) {
            return Ok(Intent::Change(Change::Patch(text.into())));
        }
        if !input.is_object() {
            return Err(malformed("`tool_input` is not an object"));
        }
        let path = || required(input, &PATH_KEYS).map(PathBuf::from);
        let editing = |edits| Ok(Intent::Change(Change::Edit { path: path()?, edits, expected_sha256: None }));
        match tool {
            Tool::Read => Ok(Intent::Read(path()?)),
            Tool::ReadMany => match (words(&input["paths"]), words(&input["include"])) {
                (None, None) => Err(malformed("no paths")),
                (paths, globs) => Ok(Intent::ReadMany(paths.into_iter().chain(globs).flatten().collect())),
            },
            Tool::Search => {
                let mut paths = match words(&input["paths"]) {
                    Some(listed) => listed,
                    None => Vec::from_iter(unless_empty(input, &["paths"])?),
                };
                let single = unless_empty(input, &["path", "dir_path", "filePath"])?;
                paths.extend(single.or(paths.is_empty().then(|| ".".to_owned())));
                let glob = unless_empty(input, &["glob", "file_glob", "include", "include_pattern"])?;
                Ok(Intent::Search { paths: paths.into_iter().map(PathBuf::from).collect(), glob })
            }
            Tool::Write => {
                let path = path()?;
                let content = Source::Bytes(required(input, &["content", "file_text"])?.into_bytes());
                let options = WriteOptions::new().careful(!is_set(&input["force"]));
                Ok(Intent::Change(Change::Write { path, content, options }))
            }
            Tool::Edit => editing(vec![edit(input)?]),
            Tool::EditMany => {
                editing(input["edits"].as_array().into_iter().flatten().map(edit).collect::<Result<_, _>>()?)
            }
            Tool::Patch => Ok(Intent::Change(Change::Patch(
                required(input, &["command", "patch", "patchText", "input"])?.into_bytes(),
            ))),
            Tool::Shell => match words(&input["command"]) {
                Some(words) => Ok(Intent::Command(shell_words(&words))),
                None => Ok(Intent::Command(required(input, &["command", "cmd"])?)),
            },
        }
    }

    /// The agent's working directory.
    pub(super) fn folder(&self) -> &Path {
        Path::new(self.cwd.as_deref().filter(|cwd| !cwd.is_empty()).unwrap_or("."))
    }

    /// Where the call's tool will work.
    pub(super) fn working_folder(&self, tool: Option<Tool>) -> Result<PathBuf, Failure> {
        if tool == Some(Tool::Shell)
            && let Some(inner) = unless_empty(&self.tool_input, &["workdir", "dir_path", "directory"])?
        {
            return Ok(if inner.starts_with('~') { inner.into() } else { self.folder().join(inner) });
        }
        Ok(self.folder().to_owned())
    }

    /// Names one call in both of its hooks. Where an agent gives no id, the arguments stand in.
    pub(super) fn call(&self) -> String {
        let id = self.tool_use_id.as_deref().or(self.extra["tool_call_id"].as_str()).filter(|id| !id.is_empty());
        id.map(str::to_owned).unwrap_or_else(|| {
            // Arguments that a hook has rewritten may come back in another order.
            let mut input = self.tool_input.clone();
            input.sort_all_objects();
            sha256_hex(input.to_string().as_bytes())
        })
    }
}
