//! Changes one key of a dotenv or `.envrc` file. No message here quotes the file.

mod doubts;
mod parse;
mod read;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(crate) use self::parse::Dialect;
use self::parse::{Assignment, is_blank, is_key_byte, parse};
pub(crate) use self::read::{Keys, keys, values};
use super::split_bom;
use crate::error::{Code, Failure};
use crate::secrets::redactions::is_redaction;
use crate::text::{line_at, split_ending};

pub(crate) const MAX_DOTENV_BYTES: u64 = 4 << 20;

fn quoted(value: &str, dialect: Dialect) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_./:@%+,=-?^!*[]".contains(c);
    // Written as they are, such lines would pass for other keys.
    let escapes_breaks = doubts::holds_assignments(value.as_bytes());
    if value.chars().all(is_plain) {
        value.to_owned()
    } else if dialect == Dialect::Shell {
        let quoted = format!("'{}'", value.replace('\'', r"'\''"));
        if escapes_breaks || value.contains('\r') {
            quoted.replace('\n', r"'$'\n''").replace('\r', r"'$'\r''")
        } else {
            quoted
        }
    } else if !value.contains('\'') && !value.contains(r"\\") && !escapes_breaks {
        format!("'{value}'")
    } else {
        let escaped =
            ['\\', '"', '$', '`'].iter().fold(value.to_owned(), |text, c| text.replace(*c, &format!("\\{c}")));
        format!("\"{}\"", if escapes_breaks { escaped.replace('\n', r"\n").replace('\r', r"\r") } else { escaped })
    }
}

fn masked_failure() -> Failure {
    Failure::new(Code::InvalidInput, "a value looks masked, and would replace the real one; ask the user for the value")
}

/// Refuses whole content that carries a masked value.
pub(crate) fn require_unmasked(text: &[u8]) -> Result<(), Failure> {
    // Line by line, so that one broken line hides no other.
    let value_of = |line: &[u8]| {
        Some(String::from_utf8_lossy(&line[parse(line, Dialect::Dotenv).ok()?.pop()?.value]).into_owned())
    };
    let masked = crate::text::lines(text).filter_map(value_of).any(|value| is_redaction(&value));
    if masked { Err(masked_failure()) } else { Ok(()) }
}

fn require_key(key: &str, dialect: Dialect) -> Result<(), Failure> {
    let fits =
        |byte: u8| byte.is_ascii() && is_key_byte(byte) && (dialect == Dialect::Dotenv || !matches!(byte, b'.' | b'-'));
    if key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && key.bytes().all(fits) {
        return Ok(());
    }
    // A mistaken KEY=VALUE would put the value in the log, so the key is not quoted.
    Err(Failure::new(
        Code::InvalidInput,
        "a key is a letter or underscore, then letters, digits and underscores; the value is given separately",
    ))
}

/// As [`parse`], but refuses a file in which it is not clear what belongs to `key`.
fn parse_for(text: &[u8], key: &str, dialect: Dialect) -> Result<Vec<Assignment>, Failure> {
    let assignments = parse(text, dialect)?;
    doubts::require_clear(text, &assignments, key, dialect)?;
    if dialect == Dialect::Dotenv {
        doubts::require_closed_quotes(text, &assignments, key)?;
        doubts::require_same_lines_in_a_shell(text, &assignments, key)?;
    }
    Ok(assignments)
}

fn shares_line(text: &[u8], assignment: &Assignment) -> Failure {
    Failure::new(Code::InvalidInput, format!("line {} holds more than this key", line_at(text, assignment.lines.start)))
}

/// Why not every reader will see exactly this value, if that is so.
pub(crate) fn caveat(value: &str, dialect: Dialect) -> Option<&'static str> {
    let written = quoted(value, dialect);
    if dialect == Dialect::Shell {
        None
    } else if written.starts_with('"') && written.contains('\\') {
        Some("its value needs backslash escapes, which shells and dotenv libraries do not all read alike")
    } else if value.contains("${") {
        Some("some dotenv libraries expand the ${...} in its value")
    } else {
        value.contains('\r').then_some("dotenv libraries drop the carriage returns in its value")
    }
}

/// The last value of a plain setting, without its quotes.
pub(crate) fn get(text: &[u8], key: &str) -> Option<String> {
    let value = regions_of(text, &parse(text, Dialect::Dotenv).ok()?, key, |assignment| &assignment.value).pop()?;
    Some(String::from_utf8_lossy(&text[value]).trim_matches(['"', '\'']).to_owned())
}

pub(crate) fn has(text: &[u8], key: &str, dialect: Dialect) -> bool {
    parse(text, dialect).is_ok_and(|all| all.iter().any(|assignment| text[assignment.key.clone()] == *key.as_bytes()))
}

/// Gives every assignment of `key` the value, or adds one at the end.
pub(crate) fn set(text: &[u8], key: &str, value: &str, dialect: Dialect) -> Result<Vec<u8>, Failure> {
    require_key(key, dialect)?;
    if is_redaction(value) {
        return Err(masked_failure());
    }
    if value.contains('\0') {
        return Err(Failure::new(Code::InvalidInput, "a value cannot hold a NUL"));
    }
    if dialect == Dialect::Dotenv && value.ends_with('\\') {
        let cause =
            "a value that ends in a backslash makes some readers lose the keys after it; leave the backslash off";
        return Err(Failure::new(Code::InvalidInput, cause));
    }
    let assignments = parse_for(text, key, dialect)?;
    let existing = regions_of(text, &assignments, key, |assignment| &assignment.value);
    // python-dotenv takes the comment in `KEY= # comment` for the value.
    let has_comment = |region: &Range<usize>| {
        text[region.end..].iter().find(|&&byte| !is_blank(byte)).is_some_and(|&byte| byte == b'#')
    };
    let value =
        if value.is_empty() && existing.iter().any(has_comment) { "''".to_owned() } else { quoted(value, dialect) };
    let new = if existing.is_empty() {
        require_own_line(text, text.len(), dialect)?;
        appended(text, &assignments, &format!("{key}={value}"), dialect)
    } else {
        replaced(text, &existing, value.as_bytes())
    };
    // Nobody sees the file, so nobody else would notice a value that its surroundings swallow.
    let written = regions_of(&new, &parse(&new, dialect).unwrap_or_default(), key, |assignment| &assignment.value);
    if written.len() != existing.len().max(1) || written.into_iter().any(|region| new[region] != *value.as_bytes()) {
        return Err(Failure::new(Code::InvalidInput, "the value would not read back as given from this file"));
    }
    parse_for(&new, key, dialect)?;
    Ok(new)
}

/// Refuses to add or remove a shell line at `at` if the line before runs on into it.
fn require_own_line(text: &[u8], at: usize, dialect: Dialect) -> Result<(), Failure> {
    let before = split_ending(&text[..at]).0;
    let line = &before[memchr::memrchr(b'\n', before).map_or(0, |end| end + 1)..];
    let backslashes = line.iter().rev().take_while(|&&byte| byte == b'\\').count();
    if dialect == Dialect::Shell && backslashes % 2 == 1 && !line.trim_ascii_start().starts_with(b"#") {
        let number = line_at(text, before.len() - 1);
        return Err(Failure::new(Code::InvalidInput, format!("line {number} ends in a backslash and runs on")));
    }
    Ok(())
}

fn appended(text: &[u8], assignments: &[Assignment], assignment: &str, dialect: Dialect) -> Vec<u8> {
    let last_break = memchr::memrchr(b'\n', text).map(|at| split_ending(&text[..=at]).1);
    let ending = last_break.unwrap_or(b"\n");
    let separator = if split_bom(text).1.is_empty() || text.ends_with(b"\n") { &b""[..] } else { ending };
    let exports = dialect == Dialect::Shell
        || (!assignments.is_empty() && assignments.iter().all(|assignment| assignment.exported));
    [text, separator, if exports { b"export " } else { b"" }, assignment.as_bytes(), ending].concat()
}

/// Removes every assignment of `key`, if it has any.
pub(crate) fn unset(text: &[u8], key: &str, dialect: Dialect) -> Result<Vec<u8>, Failure> {
    require_key(key, dialect)?;
    let assignments = parse_for(text, key, dialect)?;
    for assignment in assignments.iter().filter(|assignment| text[assignment.key.clone()] == *key.as_bytes()) {
        require_own_line(text, assignment.lines.start, dialect)?;
        if dialect == Dialect::Shell {
            doubts::require_removable(text, assignment)?;
        }
        let rest = text[assignment.value.end..assignment.lines.end].trim_ascii();
        if !matches!(rest, [] | [b';'] | [b'#', ..]) {
            return Err(shares_line(text, assignment));
        }
    }
    Ok(replaced(text, &regions_of(text, &assignments, key, |assignment| &assignment.lines), b""))
}

fn regions_of(
    text: &[u8],
    assignments: &[Assignment],
    key: &str,
    part: fn(&Assignment) -> &Range<usize>,
) -> Vec<Range<usize>> {
    assignments
        .iter()
        .filter(|assignment| text[assignment.key.clone()] == *key.as_bytes())
        .map(|assignment| part(assignment).clone())
        .collect()
}

fn replaced(text: &[u8], regions: &[Range<usize>], new: &[u8]) -> Vec<u8> {
    let (mut out, mut copied) = (Vec::new(), 0);
    for region in regions {
        out.extend(&text[copied..region.start]);
        out.extend(new);
        copied = region.end;
    }
    out.extend(&text[copied..]);
    out
}
