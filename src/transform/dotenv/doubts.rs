//! Refuses a change where python-dotenv, Node's dotenv and a shell may not agree on what it touches.
//!
//! No doubt depends on the value that the key has now being equal to the new one, so none confirms a guess.

use super::parse::{Assignment, Dialect, after_quote, is_blank, is_key_byte, parse};
use crate::error::{Code, Failure};
use crate::text::{line_at, lines};

fn doubt(text: &[u8], at: usize, cause: &str) -> Failure {
    Failure::new(Code::InvalidInput, format!("line {} {cause}; ask the user to make this change", line_at(text, at)))
}

/// `NAME=`, unless it is the padded end of some base64.
fn starts_assignment(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    let text = text.strip_prefix(b"export ").unwrap_or(text).trim_ascii_start();
    let (name, rest) = text.split_at(text.iter().take_while(|&&byte| is_key_byte(byte)).count());
    let padding = rest.iter().take_while(|&&byte| byte == b'=').count();
    let is_base64 = (name.len() + padding).is_multiple_of(4)
        && name.iter().all(u8::is_ascii_alphanumeric)
        && (padding == 2 || name.iter().any(u8::is_ascii_lowercase))
        && matches!(rest[padding..], [] | [b'"' | b'\'']);
    name.first().is_some_and(|&first| first != b'-') && rest.trim_ascii_start().starts_with(b"=") && !is_base64
}

/// Whether a value's later lines look like other keys, as they do after a quote that was left open.
pub(super) fn holds_assignments(value: &[u8]) -> bool {
    lines(value).skip(1).any(starts_assignment)
}

/// What follows the closing quote of a quoted value.
pub(super) fn after_quoted(value: &[u8]) -> Option<&[u8]> {
    value.first().filter(|byte| b"\"'`".contains(byte))?;
    value.get(after_quote(value, 0, Dialect::Dotenv)?..)
}

/// Whether a shell sets another key in what the libraries take for one value.
fn hides_assignment(value: &[u8], is_exported: bool) -> bool {
    let rest = after_quoted(value);
    let mut words = rest.unwrap_or(value).split(|&byte| is_blank(byte) || byte == b';');
    let first = words.next().unwrap_or_default();
    if rest.is_some() || is_exported {
        return words.any(starts_assignment);
    }
    // Connection strings are lists of pairs too, as in `host=db port=5432` or `jdbc:h2:mem:a;MODE=x`.
    let is_in_capitals = |word: &[u8]| !word.iter().take_while(|&&byte| byte != b'=').any(u8::is_ascii_lowercase);
    !first.iter().any(|byte| b"=:".contains(byte)) && words.any(|word| starts_assignment(word) && is_in_capitals(word))
}

/// Refuses unless each assignment of `key` is that key's alone, and no other text sets it.
pub(super) fn require_clear(
    text: &[u8],
    assignments: &[Assignment],
    key: &str,
    dialect: Dialect,
) -> Result<(), Failure> {
    let mut passed = 0;
    for assignment in assignments {
        let (value, at) = (&text[assignment.value.clone()], assignment.lines.start);
        let is_ours = text[assignment.key.clone()] == *key.as_bytes();
        let rest = if dialect == Dialect::Dotenv { after_quoted(value) } else { None };
        let runs_on = value.contains(&b'\n') && rest.is_some_and(|rest| !rest.is_empty() && !rest.starts_with(b"#"));
        if runs_on || (is_ours && holds_assignments(value)) {
            return Err(doubt(text, at, "opens a quote that seems to run on over other lines"));
        }
        if is_ours && dialect == Dialect::Dotenv && hides_assignment(value, assignment.exported) {
            return Err(doubt(text, at, "holds more than this key"));
        }
        require_unnamed(text, passed..at, key, dialect)?;
        passed = assignment.value.end;
    }
    require_unnamed(text, passed..text.len(), key, dialect)
}

/// Refuses text between the assignments that sets `key` in a way that only some readers know.
fn require_unnamed(text: &[u8], region: std::ops::Range<usize>, key: &str, dialect: Dialect) -> Result<(), Failure> {
    let mut at = region.start;
    for line in lines(&text[region]) {
        let words =
            crate::transform::split_bom(line).1.split(|&byte| byte.is_ascii_whitespace() || b";&|(".contains(&byte));
        let mut words =
            words.filter(|word| !word.is_empty() && *word != b"export").take_while(|word| !word.starts_with(b"#"));
        let sets_key = |word: &[u8]| {
            let rest = word.strip_prefix(b"'").unwrap_or(word).strip_prefix(key.as_bytes());
            match dialect {
                Dialect::Dotenv => matches!(rest, Some([b':' | b'\'', ..])),
                Dialect::Shell => matches!(rest, Some([b'=', ..] | [b'+', b'=', ..])),
            }
        };
        let is_set = if dialect == Dialect::Shell { words.any(sets_key) } else { words.next().is_some_and(sets_key) };
        if is_set {
            return Err(doubt(text, at, "sets this key in another form, or among other things"));
        }
        at += line.len();
    }
    Ok(())
}

/// Refuses a change at or after a value whose closing quote some readers take as escaped, if they
/// would find another to close it with. They read the keys in between as part of that value.
pub(super) fn require_closed_quotes(text: &[u8], assignments: &[Assignment], key: &str) -> Result<(), Failure> {
    let last = assignments.iter().rposition(|assignment| text[assignment.key.clone()] == *key.as_bytes());
    for assignment in &assignments[..last.map_or(assignments.len(), |last| last + 1)] {
        let value = &text[assignment.value.clone()];
        let [quote @ (b'"' | b'\'' | b'`'), .., b'\\', closing] = value else { continue };
        if quote == closing && text[assignment.value.end..].contains(quote) {
            let cause = "has a backslash before its closing quote, so some readers run on past it";
            return Err(doubt(text, assignment.lines.start, cause));
        }
    }
    Ok(())
}

/// Refuses if a shell, which pairs quotes inside a word and joins lines at a backslash, gives `key` other
/// lines than the libraries do. A file that no shell can read is left to the libraries.
pub(super) fn require_same_lines_in_a_shell(text: &[u8], assignments: &[Assignment], key: &str) -> Result<(), Failure> {
    let Ok(in_shell) = parse(text, Dialect::Shell) else { return Ok(()) };
    for ours in assignments.iter().filter(|assignment| text[assignment.key.clone()] == *key.as_bytes()) {
        let around = in_shell.get(in_shell.partition_point(|other| other.lines.end <= ours.lines.start));
        if let Some(other) = around.filter(|other| other.lines.start <= ours.lines.start && other.lines != ours.lines) {
            return Err(doubt(text, other.lines.start, "has a quote or backslash at which a shell reads on"));
        }
    }
    Ok(())
}

/// Refuses to remove a shell line that the lines around it need.
pub(super) fn require_removable(text: &[u8], assignment: &Assignment) -> Result<(), Failure> {
    let is_code = |line: &&[u8]| !matches!(line, [] | [b'#', ..]);
    let before = lines(&text[..assignment.lines.start]).map(<[u8]>::trim_ascii).rfind(is_code).unwrap_or_default();
    let after = lines(&text[assignment.lines.end..]).map(<[u8]>::trim_ascii).find(is_code).unwrap_or_default();
    let last_word = before.rsplit(|&byte| is_blank(byte) || byte == b';').next().unwrap_or_default();
    let first_word = after.split(|&byte| is_blank(byte) || byte == b';').next().unwrap_or_default();
    let empties_block = matches!(last_word, b"then" | b"else" | b"do" | b"{")
        && matches!(first_word, b"fi" | b"else" | b"elif" | b"done" | b"}");
    if empties_block || before.ends_with(b"&&") || before.ends_with(b"|") {
        return Err(doubt(text, assignment.lines.start, "is part of a longer command"));
    }
    Ok(())
}
