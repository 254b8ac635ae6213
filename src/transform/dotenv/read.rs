//! Reads a dotenv file that may be malformed: its keys with no part of a value, and its values to mask them.

use super::doubts::{after_quoted, holds_assignments};
use super::parse::{Assignment, Dialect, parse, parse_into};
use crate::secrets::{is_secret_name, looks_random};
use crate::text::lines;
use crate::transform::encoding::as_text;

/// The keys of a file, in order.
#[derive(Default)]
pub(crate) struct Keys {
    /// Each with whether its last value is empty.
    pub(crate) listed: Vec<(String, bool)>,
    /// The numbers of the lines that are neither blank, a comment nor plainly a key's.
    pub(crate) unclear_lines: Vec<usize>,
}

/// As UTF-8, with LF for a CR that stands alone, and no NUL.
fn normalised(file: &[u8]) -> Vec<u8> {
    let text = as_text(file);
    let mend = |(at, &byte): (usize, &u8)| match byte {
        0 => None,
        b'\r' if text.get(at + 1) != Some(&b'\n') => Some(b'\n'),
        _ => Some(byte),
    };
    crate::transform::split_bom(&text.iter().enumerate().filter_map(mend).collect::<Vec<_>>()).1.to_vec()
}

/// Whether a key can be nothing but a name. Padded base64 and base32 read as assignments too.
fn is_name(key: &[u8], value: &[u8], is_in_doubt: bool) -> bool {
    let is_conventional = key.iter().all(|&byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    let is_all_capitals = key.iter().all(u8::is_ascii_uppercase);
    let could_be_padded = matches!(value, [] | [b'"' | b'\'' | b'`'] | [b'=', ..]) && !key.contains(&b'_');
    key.first().is_some_and(|&first| first.is_ascii_alphabetic() || first == b'_')
        && key.len() <= 100
        && !(looks_random(key) && !(is_conventional && key.contains(&b'_')))
        && (is_conventional || !is_in_doubt)
        && !(could_be_padded && (is_in_doubt || !value.is_empty() || (!is_all_capitals && key.len() % 4 == 3)))
}

/// Whether some reader takes the lines after this value for more of it.
fn may_run_on(value: &[u8], dialect: Dialect) -> bool {
    if dialect == Dialect::Shell {
        return false;
    }
    match after_quoted(value) {
        Some(rest) => !rest.is_empty() && (value.contains(&b'\n') || has_open_quote(rest) || holds_assignments(value)),
        None => value.ends_with(b"\\") || has_open_quote(value) || value.ends_with(b"-----") || value.ends_with(b"{"),
    }
}

fn has_open_quote(text: &[u8]) -> bool {
    b"\"'`".iter().any(|&quote| memchr::memchr_iter(quote, text).count() % 2 == 1)
}

fn is_remark(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [] | [b'#', ..])
}

pub(crate) fn keys(file: &[u8], dialect: Dialect) -> Keys {
    let text = normalised(file);
    let mut assignments = Vec::new();
    // After a quote that is never closed, any line may be a value's.
    let _ = parse_into(&text, dialect, &mut assignments);
    let mut keys = Keys::default();
    let mut places = std::collections::HashMap::new();
    let (mut passed, mut number) = (0, 1);
    let mut follows_open_value = false;
    let mut pass_over = |end: usize, is_key: bool, unclear: &mut Vec<usize>| {
        for line in lines(&text[passed..end]) {
            unclear.extend((!is_key && !is_remark(line)).then_some(number));
            number += 1;
        }
        passed = end;
    };
    let mut is_in_doubt = false;
    for assignment in &assignments {
        pass_over(assignment.lines.start, false, &mut keys.unclear_lines);
        is_in_doubt |= dialect == Dialect::Dotenv && !keys.unclear_lines.is_empty();
        let (key, value) = (&text[assignment.key.clone()], &text[assignment.value.clone()]);
        let is_continued = crate::text::split_ending(&text[..assignment.lines.start]).0.ends_with(b"\\");
        let is_key =
            is_name(key, value, is_in_doubt) && !is_continued && !(follows_open_value && has_open_quote(value));
        pass_over(assignment.lines.end, is_key, &mut keys.unclear_lines);
        if is_key {
            let place = *places.entry(key).or_insert(keys.listed.len());
            if place == keys.listed.len() {
                keys.listed.push((String::from_utf8_lossy(key).into_owned(), false));
            }
            keys.listed[place].1 = matches!(value, [] | b"''" | b"\"\"");
        }
        follows_open_value |= may_run_on(value, dialect);
        is_in_doubt |= follows_open_value;
    }
    pass_over(text.len(), false, &mut keys.unclear_lines);
    keys
}

/// Each key with each reading of its value. Text that is no plain assignment has an empty key.
pub(crate) fn values(file: &[u8], dialect: Dialect) -> Vec<(String, String)> {
    let text = normalised(file);
    let mut values = values_in(&text, dialect);
    if str::from_utf8(&text).is_err() {
        values.extend(values_in(encoding_rs::WINDOWS_1252.decode(&text).0.as_bytes(), dialect));
    }
    values
}

fn values_in(text: &[u8], dialect: Dialect) -> Vec<(String, String)> {
    let mut assignments = Vec::new();
    let _ = parse_into(text, dialect, &mut assignments);
    let mut values = Vec::new();
    let mut passed = 0;
    for assignment in &assignments {
        add_loose(&text[passed..assignment.lines.start], &mut values);
        add_readings(text, assignment, &mut values);
        // A quote that was left open swallows the keys after it.
        let value = &text[assignment.value.clone()];
        if holds_assignments(value) {
            add_loose(&text[assignment.lines.clone()], &mut values);
        }
        passed = assignment.value.end;
    }
    add_loose(&text[passed..], &mut values);
    values
}

fn add_readings(text: &[u8], assignment: &Assignment, values: &mut Vec<(String, String)>) {
    let (key, written) = (&text[assignment.key.clone()], &text[assignment.value.clone()]);
    if !is_name(key, written, false) {
        let line = &text[assignment.key.start..assignment.value.end];
        values.push((String::new(), String::from_utf8_lossy(line).into_owned()));
        return;
    }
    let written = String::from_utf8_lossy(written);
    let inner = match written.as_bytes() {
        [open @ (b'"' | b'\'' | b'`'), .., close] if open == close => &written[1..written.len() - 1],
        _ => &written,
    };
    let mut readings = vec![inner.replace("\r\n", "\n")];
    if inner.contains(['\\', '\'', '"']) {
        // As Node reads it, as Python does, and as a shell does.
        readings.extend([inner.replace("\\n", "\n"), unescaped(inner), as_shell_word(&written)]);
    }
    // Node ends a value at any `#`, a shell at `;`, and a word processor's quotes are meant as quotes.
    if inner.len() == written.len() {
        readings.extend(inner.split_once(['#', ';']).map(|(value, _)| value.trim_matches(['"', '\'']).to_owned()));
    }
    readings.push(inner.trim_matches(['“', '”', '‘', '’']).to_owned());
    let default = inner.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')?.split_once(['-', '=']));
    readings.extend(default.map(|(_, value)| value.trim_matches(['"', '\'']).to_owned()));
    readings.dedup();
    values.extend(readings.into_iter().map(|reading| (String::from_utf8_lossy(key).into_owned(), reading)));
}

fn unescaped(text: &str) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars());
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            None => plain.push(c),
            Some('n') => plain.push('\n'),
            Some('r') => plain.push('\r'),
            Some('t') => plain.push('\t'),
            Some(escaped @ ('\\' | '"' | '\'')) => plain.push(escaped),
            Some(other) => plain.extend([c, other]),
        }
    }
    plain
}

fn as_shell_word(written: &str) -> String {
    let (mut word, mut chars, mut quote) = (String::new(), written.chars().peekable(), None);
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, '\\') => word.extend(chars.next()),
            (Some('"'), '\\') => word.push(chars.next_if(|next| "\\\"$`".contains(*next)).unwrap_or(c)),
            _ => word.push(c),
        }
    }
    word
}

/// Line by line: keys that are commented out or written as `KEY: value`, and whatever else is there.
fn add_loose(text: &[u8], values: &mut Vec<(String, String)>) {
    for line in lines(text) {
        let line = String::from_utf8_lossy(line);
        let line = line.trim().trim_start_matches(['#', ' ']);
        let whole = line.replacen(": ", " ", 1);
        let is_key = |key: &str| key.bytes().all(super::parse::is_key_byte);
        let line = match line.split_once(": ") {
            Some((key, value)) if is_key(key) && (!key.contains(char::is_lowercase) || is_secret_name(key)) => {
                format!("{key}={value}")
            }
            // What comes before the key in `[ -z "$A" ] || export A=b` and in `set A=b`.
            _ => ["export ", "set ", "SET ", "$env:"]
                .iter()
                .find_map(|word| line.rsplit_once(word))
                .map_or(line, |it| it.1)
                .to_owned(),
        };
        let closed = line.replace(['"', '\'', '`'], "");
        let parsed = [&line, &closed]
            .into_iter()
            .find_map(|line| Some((line, parse(line.as_bytes(), Dialect::Dotenv).ok()?.pop()?)));
        match parsed {
            Some((line, assignment)) => add_readings(line.as_bytes(), &assignment, values),
            None => values.extend(
                whole.replace(['"', '\'', '`'], "").split_whitespace().map(|word| (String::new(), word.to_owned())),
            ),
        }
    }
}
