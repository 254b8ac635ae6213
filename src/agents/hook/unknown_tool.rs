//! A tool that saferoot does not know is judged by the paths that its arguments name. Agents gain tools every week.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::context::Hook;
use crate::agents::payload::Payload;
use crate::decision::Access;
use crate::error::Failure;
use crate::guard::agent_tool::{self, Refusal};
use crate::guard::change::Change;

/// The last word of an argument's name, if it holds a path.
const PATH_WORDS: [&str; 12] = [
    "path",
    "paths",
    "filepath",
    "file",
    "files",
    "filename",
    "dir",
    "directory",
    "folder",
    "notebook",
    "source",
    "destination",
];
/// A tool is taken to write unless its name has one of these words, and none of the next.
const LOOKING: [&str; 22] = [
    "read", "get", "list", "ls", "search", "find", "grep", "glob", "view", "show", "open", "info", "stat", "tree",
    "diff", "log", "status", "lsp", "analyze", "upload", "attach", "send",
];
const CHANGING: [&str; 12] =
    ["write", "edit", "replace", "create", "update", "patch", "delete", "remove", "move", "rename", "save", "download"];
/// saferoot's own, under whatever name its server has. They work on dotenv files, and show no value.
const OWN_TOOLS: [&str; 2] = ["env_keys", "set_env"];

/// The words of `snake_case` and of `camelCase`, in lower case.
fn words(name: &str) -> Vec<String> {
    let spaced = regex_lite::Regex::new("([a-z])([A-Z])").expect("the pattern is valid").replace_all(name, "$1 $2");
    spaced.to_lowercase().split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect()
}

/// Not a URL, a file's content, or a path in some API such as `/v1/users`.
fn could_be_here(text: &str) -> bool {
    let top = Path::new(text).components().take(2).collect::<PathBuf>();
    !text.is_empty()
        && text.len() < 4096
        && !text.contains("://")
        && !text.contains(['\n', '\0'])
        && (top.is_relative() || top.exists())
}

fn collect_paths(value: &Value, is_path: bool, paths: &mut Vec<PathBuf>) {
    match value {
        Value::String(text) if is_path => {
            let text = text.strip_prefix("file://").unwrap_or(text);
            paths.extend(could_be_here(text).then(|| text.into()));
        }
        Value::Array(items) => items.iter().for_each(|item| collect_paths(item, is_path, paths)),
        Value::Object(fields) => {
            for (name, inner) in fields {
                collect_paths(inner, words(name).last().is_some_and(|word| PATH_WORDS.contains(&word.as_str())), paths);
            }
        }
        _ => {}
    }
}

/// Why the call is refused, if it is.
pub(crate) fn objection(hook: &Hook<'_>, payload: &Payload) -> Result<Option<String>, Failure> {
    let (name, mut paths) = (payload.tool_name()?, Vec::new());
    collect_paths(&payload.tool_input, false, &mut paths);
    if paths.is_empty() || OWN_TOOLS.iter().any(|own| name.ends_with(own)) {
        return Ok(None);
    }
    // Before that stands the name of an MCP server.
    let words = words(name.rsplit("__").next().unwrap_or(name));
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    let guard = &hook.guard_to_change(payload, &paths)?;
    for path in paths {
        let refusal = if has(&LOOKING) && !has(&CHANGING) {
            agent_tool::admit_search(guard, &path, None).err()
        } else if guard.check_folder(&path, Access::Write).is_allowed() && guard.own_project().resolved(&path).is_dir()
        {
            None
        } else {
            agent_tool::admit_change(guard, Change::Edit { path, edits: Vec::new(), expected_sha256: None })?
        };
        if let Some(Refusal(reason)) = refusal {
            return Ok(Some(guard.mask(&reason)));
        }
    }
    Ok(None)
}
