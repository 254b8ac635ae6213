//! The tools that list, search and describe.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::reply::Reply;
use super::{Call, bad_arguments};
use crate::decision::Access;
use crate::error::{Code, Error, Failure};
use crate::guard::{FileKind, ListEntry, Search, cancelled, compile_glob};
use crate::policy::roots;
use crate::resolve::{Entry, Visit};
use crate::sys::Kind;
use crate::text::{counted, one_line, timestamp, utf8};

/// The most entries in one listing, tree or search by name.
const MAX_ENTRIES: usize = 20_000;
const MAX_MATCHES: usize = 10_000;

fn tag(entry: &ListEntry) -> &'static str {
    if entry.kind == FileKind::Directory { "[DIR]" } else { "[FILE]" }
}

fn joined(lines: impl ExactSizeIterator<Item = String>) -> String {
    let is_cut = lines.len() > MAX_ENTRIES;
    let notice = is_cut.then(|| {
        format!("[saferoot] Output was cut after {MAX_ENTRIES} entries. Use search_files with a narrower pattern.")
    });
    lines.take(MAX_ENTRIES).chain(notice).collect::<Vec<_>>().join("\n")
}

pub(super) fn list(call: &mut Call) -> Result<Reply, Error> {
    let path = call.path()?;
    Ok(Reply::text(joined(
        call.guard.list(path)?.iter().map(|entry| format!("{} {}", tag(entry), one_line(&entry.name))),
    )))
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

pub(super) fn list_with_sizes(call: &mut Call) -> Result<Reply, Error> {
    let (path, order): (_, Option<String>) = (call.path()?, call.take("sortBy")?);
    let mut entries = call.guard.list(path)?;
    match order.as_deref() {
        None | Some("name") => entries.sort_by_cached_key(|entry| entry.name.to_lowercase()),
        Some("size") => entries.sort_by_key(|entry| std::cmp::Reverse(entry.bytes)),
        Some(_) => return Err(bad_arguments("`sortBy` is \"name\" or \"size\"").into()),
    }
    let row = |entry: &ListEntry| {
        format!(
            "{} {:<30} {}",
            tag(entry),
            one_line(&entry.name),
            entry.bytes.map(|bytes| format!("{:>10}", size(bytes))).unwrap_or_default()
        )
    };
    let folders = entries.iter().filter(|entry| entry.kind == FileKind::Directory).count();
    let (files, total) = (entries.len() - folders, size(entries.iter().filter_map(|entry| entry.bytes).sum()));
    Ok(Reply::text(format!(
        "{}\n\nTotal: {files} files, {folders} directories\nCombined size: {total}",
        joined(entries.iter().map(row))
    )))
}

/// Walks `path`, less what `excludePatterns` names, until `visit` says to stop. Protected folders are not entered.
fn walk(call: &mut Call, bare_names_float: bool, mut visit: impl FnMut(&Entry, &Path) -> bool) -> Result<(), Error> {
    let (path, patterns): (_, Option<Vec<String>>) = (call.path()?, call.take("excludePatterns")?);
    let floating =
        |pattern: String| if bare_names_float && !pattern.contains('*') { format!("**/{pattern}") } else { pattern };
    let excluded = patterns
        .into_iter()
        .flatten()
        .map(|pattern| compile_glob(&floating(pattern), false))
        .collect::<Result<Vec<_>, _>>()?;
    let top = call.guard.judge_folder(Path::new(&path))?;
    call.guard.resolver().walk(&top, Access::Read, |entry, _| {
        let relative = entry.path.strip_prefix(top.path()).unwrap_or(&entry.path);
        if call.cancel.load(Ordering::Relaxed) {
            Err(cancelled().into())
        } else if excluded.iter().any(|glob| glob.is_match(relative)) {
            Ok(Visit::Skip)
        } else if !visit(entry, relative) {
            Ok(Visit::Stop)
        } else {
            Ok(if entry.is_protected() { Visit::Skip } else { Visit::Enter })
        }
    })?;
    Ok(())
}

pub(super) fn tree(call: &mut Call) -> Result<Reply, Error> {
    // The entries found so far at each depth of the present branch.
    let (mut levels, mut count): (Vec<Vec<Value>>, _) = (vec![Vec::new()], 0);
    let close = |levels: &mut Vec<Vec<Value>>, depth: usize| {
        while let Some(children) = (levels.len() > depth).then(|| levels.pop()).flatten() {
            levels
                .last_mut()
                .and_then(|level| level.last_mut())
                .into_iter()
                .for_each(|folder| folder["children"] = json!(children));
        }
    };
    walk(call, true, |entry, _| {
        close(&mut levels, entry.depth);
        let (name, is_folder) = (utf8(entry.path.file_name().unwrap_or_default().as_ref()), entry.kind == Kind::Folder);
        levels[entry.depth - 1].push(json!({"name": name, "type": if is_folder { "directory" } else { "file" }}));
        levels.extend(is_folder.then(Vec::new));
        count += 1;
        count <= MAX_ENTRIES
    })?;
    if count > MAX_ENTRIES {
        return Err(Failure::new(
            Code::TooLarge,
            format!("the tree has more than {MAX_ENTRIES} entries; name a subdirectory, or use excludePatterns"),
        )
        .into());
    }
    close(&mut levels, 1);
    Ok(Reply::text(serde_json::to_string_pretty(&levels[0]).map_err(Failure::from)?))
}

fn with_skipped(mut text: String, protected: usize) -> Reply {
    if protected > 0 {
        let _ = write!(text, "\n[saferoot] {} skipped", counted(protected, "protected file"));
    }
    Reply::text(text).with(json!({"protected": protected}))
}

pub(super) fn search_names(call: &mut Call) -> Result<Reply, Error> {
    let glob = compile_glob(&call.take::<String>("pattern")?, false)?;
    let (mut paths, mut protected) = (Vec::new(), 0);
    walk(call, false, |entry, relative| {
        match (glob.is_match(relative), entry.is_protected()) {
            (true, true) => protected += 1,
            (true, false) => paths.push(one_line(utf8(&entry.path).as_str()).into_owned()),
            (false, _) => {}
        }
        paths.len() <= MAX_ENTRIES
    })?;
    if paths.is_empty() {
        return Ok(with_skipped("No matches found".to_owned(), protected));
    }
    // The text is only paths, as the reference's callers expect.
    Ok(Reply::text(joined(paths.into_iter())).with(json!({"protected": protected})))
}

pub(super) fn search_content(call: &mut Call) -> Result<Reply, Error> {
    let (path, query): (_, String) = (call.path()?, call.take("query")?);
    let search = if call.flag("is_regex")? { Search::regex(query) } else { Search::text(query) };
    let search =
        call.take::<Option<String>>("pattern")?.into_iter().filter(|glob| !glob.is_empty()).fold(search, Search::glob);
    let search = call.take::<Option<usize>>("offset")?.into_iter().fold(search, Search::offset);
    let search = call
        .take::<Option<usize>>("limit")?
        .into_iter()
        .map(|limit| limit.min(MAX_MATCHES))
        .fold(search, Search::limit);
    let search = search.ignore_case(call.flag("ignore_case")?).include_ignored(call.flag("include_ignored")?);
    let found = call.guard.search(path, &search.cancelled_by(Arc::clone(&call.cancel)))?;
    let line = |found: &crate::Match| {
        format!("{}:{}:{}", one_line(found.path.as_str()), found.line.unwrap_or(0), found.text.as_deref().unwrap_or(""))
    };
    let mut lines: Vec<String> = found.matches.iter().map(line).collect();
    lines.extend(lines.is_empty().then(|| "No matches found".to_owned()));
    lines.extend(found.problems.iter().map(|problem| format!("[saferoot] Not searched: {problem}")));
    lines.extend(found.next_offset.map(|next| format!("[saferoot] There is more. Continue with offset={next}.")));
    Ok(with_skipped(lines.join("\n"), found.protected).with(json!({"next_offset": found.next_offset})))
}

pub(super) fn info(call: &mut Call) -> Result<Reply, Error> {
    let path = call.path()?;
    let info = call.guard.info(path)?;
    let [created, modified, accessed] = [info.created.or(info.modified), info.modified, info.accessed]
        .map(|time| time.map(timestamp).unwrap_or_default());
    Ok(Reply::text(format!(
        "size: {}\ncreated: {created}\nmodified: {modified}\naccessed: {accessed}\nisDirectory: {}\nisFile: {}\npermissions: {:03o}",
        info.bytes,
        info.kind == FileKind::Directory,
        info.kind == FileKind::File,
        info.mode & 0o777
    )))
}

pub(super) fn allowed(call: &mut Call) -> Result<Reply, Error> {
    let [readable, writable] =
        [Access::Read, Access::Write].map(|access| roots::common(call.guard.roots(), access).unwrap_or_default());
    let text = format!("Allowed directories:\n{}", roots::listed(&readable, "\n"));
    Ok(Reply::text(text).with(json!({"writable": writable.iter().map(|folder| utf8(folder)).collect::<Vec<_>>()})))
}

pub(super) fn check(call: &mut Call) -> Result<Reply, Error> {
    let (path, access): (_, Option<Access>) = (call.path()?, call.take("access")?);
    let decision = call.guard.check(path, access.unwrap_or(Access::Write));
    Ok(Reply::text(format!("{}: {decision}", decision.verdict)).with(decision))
}
