//! What an agent's tool call means to do, whichever agent it comes from.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::protocol::Tool;
use crate::error::{Code, Failure};
use crate::guard::{Guard, GuardBuilder, WriteOptions};
use crate::request::{self, Change, Source};
use crate::text::{BOM, sha256_hex, shell_words};
use crate::transform::Edit;

/// The fields that all protocols share.
#[derive(Deserialize)]
pub(crate) struct Payload {
    pub(super) hook_event_name: String,
    pub(super) tool_name: Option<String>,
    #[serde(default)]
    pub(super) tool_input: Value,
    #[serde(default)]
    pub(super) tool_response: Value,
    /// Why the tool failed.
    #[serde(default)]
    pub(super) error: Value,
    pub(super) session_id: Option<String>,
    pub(super) cwd: Option<String>,
    pub(super) tool_use_id: Option<String>,
    /// Hermes keeps the rest here, and the plugin adds what only Hermes knows.
    #[serde(default)]
    pub(super) extra: Value,
}

/// What a tool call means to do.
pub(super) enum Intent {
    Read(PathBuf),
    /// Paths and globs.
    ReadMany(Vec<String>),
    /// A folder or file whose names or content are looked through.
    Search {
        path: PathBuf,
        glob: Option<String>,
    },
    Change(Change),
    Command(String),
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

/// The number on the last line of `text` that starts with `label`.
pub(super) fn number_after(text: &Value, label: &str) -> Option<i64> {
    text.as_str()?.lines().rev().find_map(|line| line.strip_prefix(label)?.trim().parse().ok())
}

pub(super) fn is_set(flag: &Value) -> bool {
    flag == true || flag.as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"))
}

fn edit(input: &Value) -> Result<Edit, Failure> {
    let all = is_set(&input["replace_all"])
        || is_set(&input["allow_multiple"])
        || number(&input["expected_replacements"]).is_some_and(|count| count > 1);
    Ok(Edit::new(required(input, &["old_string"])?, required(input, &["new_string"])?).all_if(all))
}

fn words(value: &Value) -> Option<Vec<String>> {
    value.as_array()?.iter().map(|word| word.as_str().map(str::to_owned)).collect()
}

/// Models send empty text for an argument that they mean to leave out.
fn unless_empty(input: &Value, keys: &[&str]) -> Result<Option<String>, Failure> {
    Ok(optional(input, keys)?.filter(|text| !text.is_empty()))
}

impl Payload {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Failure> {
        // The error's own text could quote a secret.
        serde_json::from_slice(bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes))
            .map_err(|error| malformed(format_args!("line {}, column {}", error.line(), error.column())))
    }

    pub(super) fn tool_name(&self) -> Result<&str, Failure> {
        self.tool_name.as_deref().ok_or_else(|| malformed("`tool_name` is missing"))
    }

    /// What the call means to do. A change that cannot be understood is recorded as an attempt.
    pub(super) fn intent(&self, tool: Tool, guard: &Guard) -> Result<Intent, Failure> {
        let intent = self.parse_intent(tool);
        if let (Err(failure), Tool::Write | Tool::Edit | Tool::EditMany | Tool::Patch) = (&intent, tool) {
            let path = PATH_KEYS.iter().find_map(|key| self.tool_input[key].as_str()).unwrap_or(".");
            // The failure itself blocks the call, and is what the agent is shown.
            let _ = request::reject(guard, path.as_ref(), failure.clone());
        }
        intent
    }

    fn parse_intent(&self, tool: Tool) -> Result<Intent, Failure> {
        let input = &self.tool_input;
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
            Tool::Search => Ok(Intent::Search {
                path: unless_empty(input, &["path", "dir_path"])?.as_deref().unwrap_or(".").into(),
                glob: unless_empty(input, &["glob", "file_glob", "include", "include_pattern"])?,
            }),
            Tool::Write => {
                let path = path()?;
                let content = Source::Bytes(required(input, &["content"])?.into_bytes());
                let options = WriteOptions::new().careful(!is_set(&input["force"]));
                Ok(Intent::Change(Change::Write { path, content, options }))
            }
            Tool::Edit => editing(vec![edit(input)?]),
            Tool::EditMany => {
                editing(input["edits"].as_array().into_iter().flatten().map(edit).collect::<Result<_, _>>()?)
            }
            Tool::Patch => {
                Ok(Intent::Change(Change::Patch(required(input, &["command", "patch", "input"])?.into_bytes())))
            }
            Tool::Shell => match words(&input["command"]) {
                Some(words) => Ok(Intent::Command(shell_words(&words))),
                None => Ok(Intent::Command(required(input, &["command", "cmd"])?)),
            },
        }
    }

    /// A guard for the call's session, in the folder where its tool will work. All that it lets
    /// out is on its way to a model, so it masks.
    pub(super) fn guard(&self, builder: &GuardBuilder, tool: Option<Tool>) -> Result<Guard, Failure> {
        let mut folder = Path::new(self.cwd.as_deref().filter(|cwd| !cwd.is_empty()).unwrap_or(".")).to_owned();
        if tool == Some(Tool::Shell)
            && let Some(inner) = unless_empty(&self.tool_input, &["workdir", "dir_path", "directory"])?
        {
            folder = if inner.starts_with('~') { inner.into() } else { folder.join(inner) };
        }
        let mut builder = builder.clone().working_directory(folder).mask();
        if let Some(session) = self.session_id.clone().filter(|session| !session.is_empty()) {
            builder = builder.default_session(session);
        }
        builder.build()
    }

    /// Names one call in both of its hooks. Gemini gives no id, so its arguments stand in.
    pub(super) fn call(&self) -> String {
        let id = self.tool_use_id.as_deref().or(self.extra["tool_call_id"].as_str()).filter(|id| !id.is_empty());
        id.map_or_else(|| sha256_hex(self.tool_input.to_string().as_bytes()), str::to_owned)
    }
}
