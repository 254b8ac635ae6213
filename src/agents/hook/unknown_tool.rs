//! A tool that saferoot does not know is judged by the paths that its arguments name. Agents gain tools every week.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use super::context::Hook;
use crate::agents::payload::Payload;
use crate::decision::Access;
use crate::error::Failure;
use crate::footer;
use crate::guard::agent_tool::{self, Refusal};
use crate::guard::change::Change;

/// The last word of an argument's name, if it holds a path.
const PATH_WORDS: &str = "path paths filepath file files filename dir directory folder notebook source destination";
/// Words of an argument's name that say what is done with it, whatever the tool is called.
const WRITTEN: &str = "output out dest destination save";
const READ: &str = "input source src";
/// Otherwise a tool is taken to write, unless its name has one of these words and none of the next.
const LOOKING: &str = "read get list ls search find grep glob view show open info stat tree diff log status lsp analyze \
    upload attach send hover definition references diagnostics extract inspect describe preview navigate request fetch";
const CHANGING: &str = "write edit replace create update patch delete remove move rename save download";
const MOVING: &str = "move mv rename delete remove";
/// saferoot's own, under whatever name its server has. They work on dotenv files, and show no value.
const OWN_TOOLS: [&str; 2] = ["env_keys", "set_env"];

/// The words of `snake_case` and of `camelCase`, in lower case.
fn words(name: &str) -> Vec<String> {
    static HUMP: LazyLock<Regex> = LazyLock::new(|| Regex::new("([a-z])([A-Z])").expect("the pattern is valid"));
    let spaced = HUMP.replace_all(name, "$1 $2");
    spaced.to_lowercase().split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect()
}

fn has(words: &[String], list: &str) -> bool {
    list.split_whitespace().any(|listed| words.iter().any(|word| word == listed))
}

/// Each path among the arguments, with the words of its name.
fn collect_paths(value: &Value, name: &[String], paths: &mut Vec<(PathBuf, Vec<String>)>) {
    let last_word = &name[name.len().saturating_sub(1)..];
    match value {
        Value::String(text) if text.is_empty() || text.len() > 4096 || text.contains('\0') => {}
        // Under these names, several lines are a file's content.
        Value::String(text) if text.contains('\n') && has(last_word, "source file files notebook") => {}
        Value::String(text) if text.starts_with("file://") => {
            paths.extend(crate::tools::file_uri::to_path(text).map(|path| (path, name.to_vec())));
        }
        Value::String(text) if !text.contains("://") && has(last_word, PATH_WORDS) => {
            paths.push((text.into(), name.to_vec()));
        }
        Value::Array(items) => items.iter().for_each(|item| collect_paths(item, name, paths)),
        Value::Object(fields) => fields.iter().for_each(|(name, inner)| collect_paths(inner, &words(name), paths)),
        _ => {}
    }
}

/// What a tool with these words in its name may do to an argument.
fn access_to(path: &Path, argument: &[String], tool: &[String]) -> Access {
    if has(argument, WRITTEN) {
        return Access::Write;
    }
    if has(argument, READ) && !has(tool, MOVING) {
        return Access::Read;
    }
    // As `/` or `/v1/users` in some API.
    let top: PathBuf = path.components().take(2).collect();
    let may_be_no_file = path.parent().is_none() || (path.has_root() && !top.exists());
    if !has(tool, CHANGING) && (has(tool, LOOKING) || may_be_no_file) { Access::Read } else { Access::Write }
}

/// Why the call is refused, if it is.
pub(crate) fn objection(hook: &Hook<'_>, payload: &Payload) -> Result<Option<String>, Failure> {
    let (name, mut paths) = (payload.tool_name()?, Vec::new());
    collect_paths(&payload.tool_input, &[], &mut paths);
    let is_own = |own: &&str| name.strip_suffix(own).is_some_and(|server| !server.ends_with(char::is_alphanumeric));
    if paths.is_empty() || OWN_TOOLS.iter().any(is_own) {
        return Ok(None);
    }
    // Before that stands the name of an MCP server.
    let tool = words(name.rsplit("__").next().unwrap_or(name));
    let guard = &hook.guard_to_change(payload, &Vec::from_iter(paths.iter().map(|(path, _)| path.clone())))?;
    for (path, argument) in paths {
        let refusal = if access_to(&path, &argument, &tool) == Access::Read {
            agent_tool::admit_search(guard, &path, None).err()
        } else if guard.own_project().resolved(&path).is_dir() {
            let decision = guard.check_folder(&path, Access::Write);
            (!decision.is_allowed()).then(|| Refusal(footer::not_written(&decision.path, decision.explanation())))
        } else {
            agent_tool::admit_change(guard, Change::Edit { path, edits: Vec::new(), expected_sha256: None })?
        };
        if let Some(Refusal(reason)) = refusal {
            return Ok(Some(guard.mask(&reason)));
        }
    }
    Ok(None)
}
