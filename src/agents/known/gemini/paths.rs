//! Gemini repairs a path after its hooks have seen it. So the hook makes the same repairs first, and
//! hands back a path that leaves nothing to repair.

use std::path::{Path, PathBuf};

use path_clean::PathClean;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::agents::payload::malformed;
use crate::agents::protocol::Tool;
use crate::error::Failure;
use crate::guard::Guard;
use crate::guard::search::Search;

pub(super) fn exact_input(guard: &Guard, input: &Value, tool: Tool) -> Result<Option<Value>, Failure> {
    let key = if tool == Tool::Search { "dir_path" } else { "file_path" };
    let Some(given) = input[key].as_str() else { return Ok(None) };
    let folder = &guard.environment().cwd;
    let name = repaired(folder, given)?;
    let direct = folder.join(&name).clean();
    let is_looked_up =
        tool == Tool::Edit && input["old_string"] != "" && Path::new(&name).is_relative() && !direct.exists();
    let exact = if is_looked_up {
        plan_named(guard, &name).or_else(|| only_file_named(guard, &name)).unwrap_or(direct)
    } else if direct == folder.join(given) && !given.starts_with('~') {
        return Ok(None);
    } else {
        direct
    };
    let mut input = input.clone();
    input[key] = json!(exact);
    Ok(Some(input))
}

fn repaired(folder: &Path, given: &str) -> Result<String, Failure> {
    let name = given.replace('\0', "");
    let is_literal = || name.split(['/', '\\']).next().is_some_and(|first| first != "@" && folder.join(first).exists());
    let bare = name.strip_prefix('@').filter(|_| !is_literal()).map(|rest| rest.trim_start_matches(['/', '\\']));
    let name = bare.filter(|bare| !bare.is_empty()).unwrap_or(&name);
    let name = decoded(name.strip_prefix("file://").unwrap_or(name));
    if decoded(&name) != name {
        return Err(malformed("the path is percent-encoded twice"));
    }
    Ok(name)
}

/// As JavaScript's `decodeURIComponent`, after whose error Gemini keeps the name.
fn decoded(name: &str) -> String {
    let is_escape =
        |rest: &str| rest.get(..2).is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
    let text = if name.split('%').skip(1).all(is_escape) { percent_decode_str(name).decode_utf8().ok() } else { None };
    text.map_or_else(|| name.to_owned(), String::from)
}

/// In plan mode, a relative name means a file in the session's folder of plans.
pub(super) fn plan_named(guard: &Guard, name: &str) -> Option<PathBuf> {
    let plan = guard.environment().path("GEMINI_PLANS_DIR")?.join(name);
    (Path::new(name).is_relative() && plan.is_file()).then_some(plan)
}

/// A search leaves out what may not be read.
fn only_file_named(guard: &Guard, name: &str) -> Option<PathBuf> {
    let folder = &guard.environment().cwd;
    let found = guard.search(folder, &Search::names(format!("**/{}", globset::escape(name))).limit(2)).ok()?;
    match &found.matches[..] {
        [only] if found.protected == 0 => Some(folder.join(&only.path)),
        _ => None,
    }
}
