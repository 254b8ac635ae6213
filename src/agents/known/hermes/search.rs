//! Hermes' `search_files`, in its own result shape.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::agents::payload::{malformed, number};
use crate::error::{Error, Failure};
use crate::guard::Guard;
use crate::guard::agent_tool::remote;
use crate::guard::content;
use crate::guard::search::{Match, Search};
use crate::text::{counted, shortened};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 2000;
/// How many lines are looked at to list or count the files that match.
const MOST_COUNTED: usize = 100_000;
const MAX_CONTEXT_LINES: usize = 20;

/// What the result lists.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Listing {
    Names,
    Lines,
    MatchingFiles,
    Counts,
}

pub(super) fn search(guard: &Guard, path: &Path, glob: Option<&str>, arguments: &Value) -> Result<Value, Error> {
    let pattern = arguments["pattern"].as_str().ok_or_else(|| malformed("`pattern` is missing"))?;
    let offset = number(&arguments["offset"]).unwrap_or(0);
    let limit = number(&arguments["limit"]).unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT);
    let listing = match (arguments["target"].as_str(), arguments["output_mode"].as_str()) {
        (Some("files" | "find"), _) => Listing::Names,
        (_, Some("files_only")) => Listing::MatchingFiles,
        (_, Some("count")) => Listing::Counts,
        _ => Listing::Lines,
    };
    let search = match (listing, glob) {
        // Hermes matches a bare name at the end of a file's name.
        (Listing::Names, _) if !pattern.contains('/') && !pattern.starts_with('*') => {
            Search::names(format!("*{pattern}"))
        }
        (Listing::Names, _) => Search::names(pattern),
        (_, Some(glob)) => Search::regex(pattern).glob(glob),
        (_, None) => Search::regex(pattern),
    };
    let pages_by_file = matches!(listing, Listing::MatchingFiles | Listing::Counts);
    let search = if pages_by_file { search.limit(MOST_COUNTED) } else { search.offset(offset).limit(limit) };
    let found = guard.search(path, &search)?;
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for hit in &found.matches {
        *counts.entry(hit.path.as_str()).or_default() += 1;
    }
    let page: BTreeMap<_, _> = counts.iter().skip(offset).take(limit).collect();
    let mut result = match listing {
        Listing::Counts => json!({"total_count": found.matches.len(), "counts": page}),
        Listing::MatchingFiles => json!({"total_count": counts.len(), "files": page.keys().collect::<Vec<_>>()}),
        Listing::Names => {
            let files: Vec<_> = found.matches.iter().map(|hit| &hit.path).collect();
            json!({"total_count": offset + counts.len(), "files": files})
        }
        Listing::Lines => {
            let matches = with_context(guard, &found.matches, number(&arguments["context"]).unwrap_or(0));
            json!({"total_count": offset + found.matches.len(), "matches": matches})
        }
    };
    if found.next_offset.is_some() || (pages_by_file && counts.len() > offset + limit) {
        result["truncated"] = json!(true);
        result["_hint"] = json!(format!("There is more. Continue with offset={}.", offset + limit));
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
        let first = line.saturating_sub(context).max(1);
        let mut bytes = Vec::new();
        if context > 0
            && let Ok(reader) = content::lines(guard, found.path.as_ref(), first, Some(line + context + 1 - first))
            && let Err(error) = reader.take(1 << 20).read_to_end(&mut bytes)
        {
            tracing::warn!("a file that matched was read only in part: {error}");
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
    let is_open = |path: &str| remote::is_readable(guard, Path::new(path));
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
    result.remove("total_count");
    Ok(result.into())
}
