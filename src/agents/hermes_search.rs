//! Hermes' `search_files`, in its own result shape.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::intent::{malformed, number};
use crate::decision::Access;
use crate::error::{Error, Failure};
use crate::guard::{Guard, Match, Search};
use crate::text::{counted, shortened};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 2000;
/// How many lines are looked at to list or count the files that match.
const MOST_COUNTED: usize = 100_000;
const MAX_CONTEXT_LINES: usize = 20;

pub(super) fn search(guard: &Guard, path: &str, glob: Option<&str>, arguments: &Value) -> Result<Value, Error> {
    let pattern = arguments["pattern"].as_str().ok_or_else(|| malformed("`pattern` is missing"))?;
    let (offset, limit) = (
        number(&arguments["offset"]).unwrap_or(0),
        number(&arguments["limit"]).unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT),
    );
    let by_name = matches!(arguments["target"].as_str(), Some("files" | "find"));
    let by_file = arguments["output_mode"].as_str().filter(|mode| !by_name && matches!(*mode, "files_only" | "count"));
    let search = match by_name {
        // Hermes matches a bare name at the end of a file's name.
        true if !pattern.contains('/') && !pattern.starts_with('*') => Search::names(format!("*{pattern}")),
        true => Search::names(pattern),
        false => glob.into_iter().fold(Search::regex(pattern), Search::glob),
    };
    let found = guard.search(
        path,
        &if by_file.is_some() { search.limit(MOST_COUNTED) } else { search.offset(offset).limit(limit) },
    )?;

    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    found.matches.iter().for_each(|found| *counts.entry(found.path.as_str()).or_default() += 1);
    let page = counts.iter().skip(offset).take(limit);
    let mut result = match by_file {
        Some("count") => json!({"total_count": found.matches.len(), "counts": page.collect::<BTreeMap<_, _>>()}),
        Some(_) => json!({"total_count": counts.len(), "files": page.map(|(path, _)| path).collect::<Vec<_>>()}),
        None if by_name => {
            json!({"total_count": offset + counts.len(), "files": found.matches.iter().map(|found| &found.path).collect::<Vec<_>>()})
        }
        None => {
            json!({"total_count": offset + found.matches.len(), "matches": with_context(guard, &found.matches, number(&arguments["context"]).unwrap_or(0))})
        }
    };
    if found.next_offset.is_some() || (by_file.is_some() && counts.len() > offset + limit) {
        (result["truncated"], result["_hint"]) =
            (json!(true), json!(format!("There is more. Continue with offset={}.", offset + limit)));
    }
    if found.protected > 0 {
        result["_omitted"] = json!(format!("{} skipped", counted(found.protected, "protected file")));
    }
    if !found.problems.is_empty() {
        result["_warning"] = json!(format!("Not searched: {}", found.problems.join("; ")));
    }
    Ok(result)
}

fn with_context(guard: &Guard, matches: &[Match], context: usize) -> Vec<Value> {
    let context = context.min(MAX_CONTEXT_LINES) as u64;
    let mut lines: BTreeMap<(&str, u64), String> = BTreeMap::new();
    for (found, line) in matches.iter().filter_map(|found| Some((found, found.line?))) {
        let (first, mut bytes) = (line.saturating_sub(context).max(1), Vec::new());
        if context > 0
            && let Ok(reader) = guard.open(&found.path)
        {
            let _ =
                reader.from_line(first).at_most_lines(line + context + 1 - first).take(1 << 20).read_to_end(&mut bytes);
        }
        for (number, text) in (first..).zip(String::from_utf8_lossy(&bytes).lines()) {
            lines.entry((found.path.as_str(), number)).or_insert_with(|| shortened(text, 500).into_owned());
        }
        lines.insert((found.path.as_str(), line), found.text.clone().unwrap_or_default());
    }
    lines.into_iter().map(|((path, line), content)| json!({"path": path, "line": line, "content": content})).collect()
}

/// Drops the hits in files with protected names from a search that Hermes ran on another machine.
pub(super) fn without_protected(guard: &Guard, result: &str) -> Result<Value, Failure> {
    // Hermes may put plain text after the JSON.
    let first = serde_json::Deserializer::from_str(result).into_iter::<Map<String, Value>>().next();
    let mut result = first.ok_or_else(|| malformed("the search has no result"))??;
    let is_open = |path: &str| guard.resolver().check_name(Path::new(path), false, Access::Read).is_allowed();
    for (key, value) in &mut result {
        match value {
            Value::Array(hits) => hits.retain(|hit| hit.as_str().or(hit["path"].as_str()).is_some_and(is_open)),
            Value::Object(counts) => counts.retain(|path, _| is_open(path)),
            // A path on its own line, then its matches, indented.
            Value::String(text) if key == "matches_text" => {
                let mut keeps = false;
                let kept = text.lines().filter(|line| {
                    keeps = if line.starts_with("  ") { keeps } else { is_open(line) };
                    keeps
                });
                *text = kept.collect::<Vec<_>>().join("\n");
            }
            _ => {}
        }
    }
    // The total would tell whether a guess matched a secret.
    result.shift_remove("total_count");
    Ok(result.into())
}
