//! Finds the assignments in a dotenv or `.envrc` file.

use std::ops::Range;

use crate::error::{Code, Failure};
use crate::text::{line_at, lines};
use crate::transform::split_bom;

/// `.envrc` is run by a shell. Other files are read by dotenv libraries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Dotenv,
    Shell,
}

impl Dialect {
    pub(crate) fn of(path: &std::path::Path) -> Self {
        let is_shell = path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().contains("envrc"));
        if is_shell { Self::Shell } else { Self::Dotenv }
    }
}

pub(super) struct Assignment {
    /// From the start of its first line to the start of the line after its last.
    pub(super) lines: Range<usize>,
    pub(super) key: Range<usize>,
    pub(super) value: Range<usize>,
    pub(super) exported: bool,
}

pub(super) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

pub(super) fn is_key_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || matches!(byte, b'_' | b'.' | b'-')
}

fn skip(text: &[u8], from: usize, passes: impl Fn(u8) -> bool) -> usize {
    from + text[from..].iter().take_while(|&&byte| passes(byte)).count()
}

fn next_line(text: &[u8], from: usize) -> usize {
    memchr::memchr(b'\n', &text[from..]).map_or(text.len(), |at| from + at + 1)
}

pub(super) fn parse(text: &[u8], dialect: Dialect) -> Result<Vec<Assignment>, Failure> {
    if text.contains(&0) {
        return Err(Failure::new(Code::InvalidInput, "the file holds NUL bytes; if it is UTF-16, save it as UTF-8"));
    }
    if memchr::memchr_iter(b'\r', text).any(|at| text.get(at + 1).is_some_and(|&next| next != b'\n')) {
        return Err(Failure::new(Code::InvalidInput, "a line ends in CR alone; save the file with LF or CRLF"));
    }
    let mut assignments = Vec::new();
    parse_into(text, dialect, &mut assignments)?;
    Ok(assignments)
}

/// On a failure, the assignments before it remain.
pub(super) fn parse_into(text: &[u8], dialect: Dialect, assignments: &mut Vec<Assignment>) -> Result<(), Failure> {
    let mut line = split_bom(text).0.len();
    while line < text.len() {
        let mut start = skip(text, line, is_blank);
        let exported =
            text[start..].strip_prefix(b"export").is_some_and(|rest| rest.first().is_some_and(|&byte| is_blank(byte)));
        if exported {
            start = skip(text, start + "export".len(), is_blank);
        }
        let key = start..skip(text, start, is_key_byte);
        let equals = skip(text, key.end, is_blank);
        let unclosed = move || {
            Failure::new(Code::InvalidInput, format!("line {} opens a quote that is never closed", line_at(text, line)))
        };
        if key.is_empty() || text.get(equals) != Some(&b'=') {
            line = after_line(text, line, dialect).ok_or_else(unclosed)?;
            continue;
        }
        let value = value_at(text, equals + 1, dialect).ok_or_else(unclosed)?;
        let end = after_line(text, value.end, dialect).ok_or_else(unclosed)?;
        assignments.push(Assignment { lines: line..end, key, value, exported });
        line = end;
    }
    Ok(())
}

/// Where the next line starts. A shell's line takes in its quoted text and its here-document.
fn after_line(text: &[u8], from: usize, dialect: Dialect) -> Option<usize> {
    let (mut at, mut delimiter) = (from, None);
    while dialect == Dialect::Shell && at < text.len() {
        at = match text[at..] {
            [b'\n', ..] | [b'\\', b'\r' | b'\n', ..] => break,
            [b'#', ..] if at == from || is_blank(text[at - 1]) || text[at - 1] == b';' => break,
            [b'\\', _, ..] => at + 2,
            [b'"' | b'\'' | b'`', ..] => after_quote(text, at, dialect)?,
            [b'<', b'<', b'<', ..] => at + 3,
            [b'<', b'<', ..] => {
                let start = skip(text, at + 2, |byte| b"- \t\"'\\".contains(&byte));
                delimiter = Some(&text[start..skip(text, start, is_key_byte)]);
                at + 2
            }
            _ => at + 1,
        };
    }
    let mut end = next_line(text, at);
    let Some(delimiter) = delimiter else { return Some(end) };
    for line in lines(&text[end..]) {
        end += line.len();
        if line.trim_ascii() == delimiter {
            return Some(end);
        }
    }
    None
}

/// The offset after the quote that closes the one at `open`.
pub(super) fn after_quote(text: &[u8], open: usize, dialect: Dialect) -> Option<usize> {
    let quote = text[open];
    let mut at = open + 1;
    while *text.get(at)? != quote {
        // In single quotes only some dotenv readers know `\'`, and 'C:\' is as likely.
        let continues = || text.get(at + 2).is_some_and(|byte| !byte.is_ascii_whitespace());
        let is_ansi_c = dialect == Dialect::Shell && text[..open].ends_with(b"$");
        let escapes = text[at] == b'\\' && (quote != b'\'' || is_ansi_c || (dialect == Dialect::Dotenv && continues()));
        at += 1 + usize::from(escapes);
    }
    Some(at + 1)
}

fn value_at(text: &[u8], after_equals: usize, dialect: Dialect) -> Option<Range<usize>> {
    let is_quote = |byte: u8| matches!(byte, b'"' | b'\'' | b'`');
    let start = skip(text, after_equals, is_blank);
    if start > after_equals && (dialect == Dialect::Shell || text.get(start) == Some(&b'#')) {
        return Some(after_equals..after_equals);
    }
    let (mut at, mut end, mut depth) = (start, start, 0usize);
    while let Some(&byte) = text.get(at) {
        let ends_word = dialect == Dialect::Shell && depth == 0 && (is_blank(byte) || b";&|<>".contains(&byte));
        at = match byte {
            b'\n' if depth == 0 => break,
            b'#' if at > end => break,
            _ if ends_word => break,
            _ if is_quote(byte) && (at == start || dialect == Dialect::Shell) => after_quote(text, at, dialect)?,
            b'\\' if dialect == Dialect::Shell => (at + 2).min(text.len()),
            b'(' | b')' | b'{' | b'}' if dialect == Dialect::Shell => {
                depth = if matches!(byte, b'(' | b'{') { depth + 1 } else { depth.saturating_sub(1) };
                at + 1
            }
            _ => at + 1,
        };
        if !byte.is_ascii_whitespace() {
            end = at;
        }
    }
    (depth == 0).then_some(start..end)
}
