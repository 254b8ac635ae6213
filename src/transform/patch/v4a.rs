//! The V4A format, in Hermes' dialect and in Codex's.

use std::path::PathBuf;

use memchr::memmem;

use super::unified::ranges;
use super::{Hunk, Line, Section, Sign, malformed};
use crate::error::Failure;
use crate::sys::path_from_bytes;

enum Marker<'a> {
    Begin,
    End,
    EndOfFile,
    Add(&'a [u8]),
    Update(&'a [u8]),
    Delete(&'a [u8]),
    Move(&'a [u8]),
    MoveTo(&'a [u8]),
}

/// The text after `words`, with any blanks before and between them.
fn after<'a>(text: &'a [u8], words: &[&str]) -> Option<&'a [u8]> {
    words
        .iter()
        .try_fold(text, |rest, word| rest.trim_ascii_start().strip_prefix(word.as_bytes()))
        .map(<[u8]>::trim_ascii)
}

fn marker(line: &[u8]) -> Option<Marker<'_>> {
    let rest = line.strip_prefix(b"***")?;
    let file = |verb| after(rest, &[verb, "File:"]);
    (after(rest, &["Begin", "Patch"]).map(|_| Marker::Begin))
        .or_else(|| after(rest, &["End", "Patch"]).map(|_| Marker::End))
        .or_else(|| after(rest, &["End", "of", "File"]).map(|_| Marker::EndOfFile))
        .or_else(|| file("Add").map(Marker::Add))
        .or_else(|| file("Update").map(Marker::Update))
        .or_else(|| file("Delete").map(Marker::Delete))
        .or_else(|| file("Move").map(Marker::Move))
        .or_else(|| after(rest, &["Move", "to:"]).map(Marker::MoveTo))
}

pub(super) fn is_marker(line: &[u8]) -> bool {
    marker(line).is_some()
}

/// The file that a header line names.
pub(super) fn named_file(line: &[u8]) -> Option<&[u8]> {
    match marker(line)? {
        Marker::Add(name) | Marker::Update(name) | Marker::Delete(name) => Some(name),
        _ => None,
    }
}

pub(super) fn parse<'a>(lines: &[&'a [u8]]) -> Result<Vec<Section<'a>>, Failure> {
    let mut sections: Vec<(usize, Section<'a>)> = Vec::new();
    // Outside a section, text is what a model wraps around its patch.
    let (mut in_section, mut in_envelope) = (false, false);
    let last_end = lines.iter().rposition(|line| matches!(marker(line.trim_ascii_start()), Some(Marker::End)));
    for (index, &line) in lines.iter().enumerate() {
        let path = |text: &[u8]| match text.trim_ascii() {
            [] => Err(malformed(index, "the header names no file")),
            name => Ok(Some(PathBuf::from(&*path_from_bytes(name)))),
        };
        let current = if in_section { sections.last_mut().map(|(_, section)| section) } else { None };
        // An indented marker counts wherever it cannot be a line of context.
        let takes_context = current.as_ref().is_some_and(|section| section.from.is_some() && section.to.is_some());
        let indented = marker(line.trim_ascii_start()).filter(|marker| {
            if in_envelope {
                !takes_context || Some(index) == last_end
            } else {
                !in_section && matches!(marker, Marker::Begin)
            }
        });
        let (from, to) = match (marker(line).or(indented), current) {
            (Some(edge @ (Marker::Begin | Marker::End)), _) => {
                in_section = false;
                in_envelope = matches!(edge, Marker::Begin);
                continue;
            }
            (Some(Marker::Add(name)), _) => (None, path(name)?),
            (Some(Marker::Update(name)), _) => (path(name)?, path(name)?),
            (Some(Marker::Delete(name)), _) => (path(name)?, None),
            (Some(Marker::Move(names)), _) => {
                let arrow = memmem::find(names, b"->")
                    .ok_or_else(|| malformed(index, "expected `*** Move File: OLD -> NEW`"))?;
                (path(&names[..arrow])?, path(&names[arrow + 2..])?)
            }
            (Some(Marker::MoveTo(name)), Some(section)) if section.from.is_some() && section.from == section.to => {
                section.to = path(name)?;
                continue;
            }
            (Some(Marker::EndOfFile), Some(section)) => {
                if let Some(hunk) = section.hunks.last_mut() {
                    hunk.at_end = true;
                }
                continue;
            }
            (Some(_), _) => return Err(malformed(index, "this marker must follow `*** Update File:`")),
            (None, _) if line.starts_with(b"***") && (in_section || in_envelope) => {
                return Err(malformed(index, "unknown `***` header"));
            }
            (None, Some(section)) => {
                add_line(section, line, index)?;
                continue;
            }
            (None, None) if in_envelope && !line.trim_ascii().is_empty() => {
                return Err(malformed(index, "expected a file header such as `*** Update File: PATH`"));
            }
            (None, None) => continue,
        };
        in_section = true;
        sections.push((index, Section { from, to, ..Section::default() }));
    }
    if in_envelope {
        return Err(malformed(lines.len() - 1, "`*** End Patch` is missing, so the patch may be cut short"));
    }
    sections.into_iter().map(|(index, section)| finish(section, index)).collect()
}

fn add_line<'a>(section: &mut Section<'a>, line: &'a [u8], index: usize) -> Result<(), Failure> {
    let fresh = || Hunk { patch_line: index + 1, ..Hunk::default() };
    if section.to.is_none() {
        return if line.trim_ascii().is_empty() {
            Ok(())
        } else {
            Err(malformed(index, "a deleted file takes no lines"))
        };
    }
    let is_header = line.starts_with(b"@@");
    if section.hunks.last().is_none_or(|hunk| is_header && section.from.is_some() && !hunk.lines.is_empty()) {
        section.hunks.push(fresh());
    }
    let Some(hunk) = section.hunks.last_mut() else { return Ok(()) };
    let line = match line {
        [b'@', b'@', rest @ ..] => {
            if section.from.is_some() {
                read_hunk_header(hunk, line, rest);
            }
            return Ok(());
        }
        [b'\\', b' ', ..] => {
            if let Some(last) = hunk.lines.last_mut() {
                last.has_newline = false;
            }
            return Ok(());
        }
        [b'+', text @ ..] => Line::new(Sign::Added, text),
        [] if hunk.lines.is_empty() => {
            hunk.empty_before += 1;
            return Ok(());
        }
        [] => Line::new(Sign::Gap, line),
        _ if section.from.is_none() => return Err(malformed(index, "each line of an added file must start with `+`")),
        [b'-', text @ ..] => Line::new(Sign::Removed, text),
        [b' ', text @ ..] => Line::new(Sign::Context, text),
        _ => Line::new(Sign::Context, line),
    };
    // A model that read the file echoes its BOM, which stays where it is.
    let text = if section.from.is_some() { crate::transform::split_bom(line.text).1 } else { line.text };
    hunk.lines.push(Line { text, ..line });
    Ok(())
}

/// Takes the line numbers and the hint from `@@ -1,2 +1,2 @@ hint`, `@@ hint @@` or `@@ hint`.
fn read_hunk_header<'a>(hunk: &mut Hunk<'a>, line: &[u8], mut rest: &'a [u8]) {
    if let Some([(position, _), _]) = ranges(line) {
        hunk.position = Some(position);
        rest = memmem::find(rest, b"@@").map_or(b"", |at| &rest[at + 2..]);
    }
    let hint = rest.trim_ascii();
    let hint = hint.strip_suffix(b"@@").unwrap_or(hint).trim_ascii();
    if !hint.is_empty() {
        hunk.hints.push(hint);
    }
    hunk.empty_before = 0;
}

fn finish(mut section: Section<'_>, index: usize) -> Result<Section<'_>, Failure> {
    for hunk in &mut section.hunks {
        while hunk.lines.pop_if(|line| line.sign == Sign::Gap).is_some() {
            hunk.empty_after += 1;
        }
        // A blank line amid new lines is a new line whose `+` was forgotten.
        if hunk.lines.iter().all(|line| matches!(line.sign, Sign::Added | Sign::Gap)) {
            for line in &mut hunk.lines {
                line.sign = Sign::Added;
            }
        }
    }
    section.hunks.retain(|hunk| !hunk.lines.is_empty());
    if section.from == section.to && section.hunks.is_empty() {
        return Err(malformed(index, "the update has no hunk"));
    }
    Ok(section)
}
