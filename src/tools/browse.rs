//! The tools that list, search and describe.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::call::{Arguments, Call, bad_arguments};
use super::reply::Reply;
use crate::decision::Access;
use crate::error::{Error, Failure};
use crate::footer::{self, remark};
use crate::guard::browse::{self, Area, MAX_ENTRIES};
use crate::guard::search::Search;
use crate::guard::{FileKind, ListEntry};
use crate::text::{one_line, timestamp, utf8};

const MAX_MATCHES: usize = 10_000;
const NO_MATCHES: &str = "No matches found";

fn tag(entry: &ListEntry) -> &'static str {
    if entry.kind == FileKind::Directory { "[DIR]" } else { "[FILE]" }
}

fn size(bytes: u64) -> String {
    match (bytes.max(1).ilog2() / 10).min(4) {
        0 => format!("{bytes} B"),
        power => format!(
            "{:.2} {}",
            bytes as f64 / (1u64 << (10 * power)) as f64,
            ["KB", "MB", "GB", "TB"][power as usize - 1]
        ),
    }
}

fn joined(mut lines: Vec<String>) -> String {
    if lines.len() > MAX_ENTRIES {
        lines.truncate(MAX_ENTRIES);
        let advice = "Use search_files with a narrower pattern.";
        lines.push(remark(format_args!("Output was cut after {MAX_ENTRIES} entries. {advice}")));
    }
    lines.join("\n")
}

/// List a directory as `[DIR]` and `[FILE]` lines.
#[derive(Deserialize, JsonSchema)]
pub(super) struct List {
    path: PathBuf,
}

impl Arguments for List {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let line = |entry: &ListEntry| format!("{} {}", tag(entry), one_line(&entry.name));
        Ok(Reply::text(joined(call.guard.list(self.path)?.iter().map(line).collect())))
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum SortBy {
    #[default]
    Name,
    Size,
}

/// List a directory with file sizes and totals.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ListWithSizes {
    path: PathBuf,
    #[serde(default)]
    sort_by: SortBy,
}

impl Arguments for ListWithSizes {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let mut entries = call.guard.list(self.path)?;
        match self.sort_by {
            SortBy::Name => entries.sort_by_cached_key(|entry| entry.name.to_lowercase()),
            SortBy::Size => entries.sort_by_key(|entry| std::cmp::Reverse(entry.bytes)),
        }
        let row = |entry: &ListEntry| {
            let size = entry.bytes.map(|bytes| format!("{:>10}", size(bytes))).unwrap_or_default();
            format!("{} {:<30} {size}", tag(entry), one_line(&entry.name))
        };
        let rows = joined(entries.iter().map(row).collect());
        let folders = entries.iter().filter(|entry| entry.kind == FileKind::Directory).count();
        let files = entries.len() - folders;
        let total = size(entries.iter().filter_map(|entry| entry.bytes).sum());
        Ok(Reply::text(format!("{rows}\n\nTotal: {files} files, {folders} directories\nCombined size: {total}")))
    }
}

/// A directory's tree as JSON.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tree {
    path: PathBuf,
    #[serde(default)]
    exclude_patterns: Vec<String>,
}

impl Arguments for Tree {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        // In this tool alone, the reference server takes a bare name to mean any depth.
        let floating = |glob: String| if glob.contains('*') { glob } else { format!("**/{glob}") };
        let excluded = self.exclude_patterns.into_iter().map(floating).collect();
        let tree = browse::tree(&call.guard, &Area { folder: &self.path, excluded, cancel: &call.cancel })?;
        Ok(Reply::text(serde_json::to_string_pretty(&tree).map_err(Failure::from)?))
    }
}

/// Find files and directories by a glob on the relative path: `*.py` is top level, `**/*.py` recurses.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SearchNames {
    path: PathBuf,
    pattern: String,
    #[serde(default)]
    exclude_patterns: Vec<String>,
}

impl Arguments for SearchNames {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let area = Area { folder: &self.path, excluded: self.exclude_patterns, cancel: &call.cancel };
        let names = browse::find(&call.guard, &area, &self.pattern)?;
        // With matches the text is only paths, as the reference's callers expect.
        let mut lines: Vec<String> = names.paths.iter().map(|path| one_line(path.as_str()).into_owned()).collect();
        if lines.is_empty() {
            lines.push(NO_MATCHES.to_owned());
            if names.protected > 0 {
                lines.push(footer::skipped(names.protected));
            }
        }
        Ok(Reply::text(joined(lines)).with(json!({"protected": names.protected})))
    }
}

/// Find lines, as path:line:text. Skips protected, binary and git-ignored files.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SearchContent {
    path: PathBuf,
    query: String,
    /// File glob, such as *.rs
    pattern: Option<String>,
    #[serde(default)]
    is_regex: bool,
    #[serde(default)]
    ignore_case: bool,
    #[serde(default)]
    include_ignored: bool,
    #[serde(default)]
    offset: usize,
    /// Default 1000
    limit: Option<usize>,
}

impl Arguments for SearchContent {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let mut search = if self.is_regex { Search::regex(self.query) } else { Search::text(self.query) };
        search = search.ignore_case(self.ignore_case).include_ignored(self.include_ignored).offset(self.offset);
        if let Some(glob) = self.pattern.filter(|glob| !glob.is_empty()) {
            search = search.glob(glob);
        }
        if let Some(limit) = self.limit {
            search = search.limit(limit.min(MAX_MATCHES));
        }
        let found = call.guard.search(self.path, &search.cancelled_by(Arc::clone(&call.cancel)))?;
        let mut lines = Vec::new();
        for hit in &found.matches {
            let text = hit.text.as_deref().unwrap_or_default();
            lines.push(format!("{}:{}:{text}", one_line(hit.path.as_str()), hit.line.unwrap_or(0)));
        }
        if lines.is_empty() {
            lines.push(NO_MATCHES.to_owned());
        }
        lines.extend(found.problems.iter().map(|problem| remark(format_args!("Not searched: {problem}"))));
        if let Some(next) = found.next_offset {
            lines.push(remark(format_args!("There is more. Continue with offset={next}.")));
        }
        if found.protected > 0 {
            lines.push(footer::skipped(found.protected));
        }
        Ok(Reply::text(lines.join("\n")).with(json!({"protected": found.protected, "next_offset": found.next_offset})))
    }
}

/// A file's or directory's size, times, type and permissions.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Info {
    path: PathBuf,
}

impl Arguments for Info {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let info = call.guard.info(self.path)?;
        let time = |time: Option<_>| time.map(timestamp).unwrap_or_default();
        let lines = [
            format!("size: {}", info.bytes),
            format!("created: {}", time(info.created.or(info.modified))),
            format!("modified: {}", time(info.modified)),
            format!("accessed: {}", time(info.accessed)),
            format!("isDirectory: {}", info.kind == FileKind::Directory),
            format!("isFile: {}", info.kind == FileKind::File),
            format!("permissions: {:03o}", info.mode & 0o777),
        ];
        Ok(Reply::text(lines.join("\n")))
    }
}

/// The directories that these tools can reach.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Allowed {}

impl Arguments for Allowed {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let folders = |access| -> Vec<String> {
            crate::policy::roots::common(call.guard.roots(), access)
                .iter()
                .flatten()
                .map(|folder| utf8(folder).into_string())
                .collect()
        };
        let limits_reads = call.guard.roots().iter().any(|roots| roots.access == Access::Read);
        let text = format!(
            "Allowed directories:\n{}",
            folders(if limits_reads { Access::Read } else { Access::Write }).join("\n")
        );
        Ok(Reply::text(text).with(json!({"writable": folders(Access::Write)})))
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Asked {
    Read,
    #[default]
    Write,
    Delete,
    Move,
}

/// Say whether a path may be written, read, deleted or moved, and why not. Changes nothing.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Check {
    path: PathBuf,
    #[serde(default)]
    access: Asked,
    /// Where a move would go
    destination: Option<PathBuf>,
    /// Ask about the path as a directory
    #[serde(default)]
    directory: bool,
}

impl Arguments for Check {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let access = if matches!(self.access, Asked::Read) { Access::Read } else { Access::Write };
        let decision = match (self.access, self.destination) {
            (Asked::Move, Some(destination)) => call.guard.check_rename(self.path, destination),
            (Asked::Move, None) | (_, Some(_)) => {
                return Err(bad_arguments("`destination` goes with the access \"move\"").into());
            }
            (Asked::Delete, None) => call.guard.check_remove(self.path),
            _ if self.directory => call.guard.check_folder(self.path, access),
            _ => call.guard.check(self.path, access),
        };
        Ok(Reply::text(format!("{}: {decision}", decision.verdict)).with(decision))
    }
}
