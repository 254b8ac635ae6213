//! Changes one key of a dotenv or `.envrc` file. No message here quotes the file.

use std::ops::Range;

use super::split_bom;
use crate::error::{Code, Failure};
use crate::text::{line_at, split_ending};

/// `.envrc` is run by a shell. Other files are read by dotenv libraries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Dotenv,
    Shell,
}

struct Assignment {
    /// From the start of its first line to the start of the line after its last.
    lines: Range<usize>,
    key: Range<usize>,
    value: Range<usize>,
    exported: bool,
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn is_key_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-')
}

fn skip(text: &[u8], from: usize, passes: impl Fn(u8) -> bool) -> usize {
    from + text[from..].iter().take_while(|&&byte| passes(byte)).count()
}

fn next_line(text: &[u8], from: usize) -> usize {
    memchr::memchr(b'\n', &text[from..]).map_or(text.len(), |at| from + at + 1)
}

fn parse(text: &[u8], dialect: Dialect) -> Result<Vec<Assignment>, Failure> {
    if text.contains(&0) {
        return Err(Failure::new(Code::InvalidInput, "the file holds NUL bytes; if it is UTF-16, save it as UTF-8"));
    }
    if text.contains(&b'\r') && !text.contains(&b'\n') {
        return Err(Failure::new(Code::InvalidInput, "the file's lines end in CR alone; save it with LF or CRLF"));
    }
    let mut assignments = Vec::new();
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
        if key.is_empty() || text.get(equals) != Some(&b'=') {
            line = next_line(text, line);
            continue;
        }
        let value = value_at(text, equals + 1, dialect).ok_or_else(|| {
            Failure::new(Code::InvalidInput, format!("line {} opens a quote that is never closed", line_at(text, line)))
        })?;
        let end = next_line(text, value.end);
        assignments.push(Assignment { lines: line..end, key, value, exported });
        line = end;
    }
    Ok(assignments)
}

/// The offset after the quote that closes the one at `open`.
fn after_quote(text: &[u8], open: usize, dialect: Dialect) -> Option<usize> {
    let quote = text[open];
    let mut at = open + 1;
    while *text.get(at)? != quote {
        // In single quotes only some dotenv readers know `\'`, and 'C:\' is as likely.
        let continues = || text.get(at + 2).is_some_and(|byte| !byte.is_ascii_whitespace());
        let escapes = text[at] == b'\\' && (quote != b'\'' || (dialect == Dialect::Dotenv && continues()));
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
        let ends_word = dialect == Dialect::Shell && depth == 0 && (is_blank(byte) || byte == b';');
        at = match byte {
            b'\n' if depth == 0 => break,
            b'#' if at > end => break,
            _ if ends_word => break,
            _ if is_quote(byte) && (at == start || dialect == Dialect::Shell) => after_quote(text, at, dialect)?,
            b'\\' if dialect == Dialect::Shell => (at + 2).min(text.len()),
            b'(' | b')' if dialect == Dialect::Shell => {
                depth = if byte == b'(' { depth + 1 } else { depth.saturating_sub(1) };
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

fn quoted(value: &str, dialect: Dialect) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_./:@%+,=-?^!*[]".contains(c);
    if value.chars().all(is_plain) {
        value.to_owned()
    } else if dialect == Dialect::Shell {
        format!("'{}'", value.replace('\'', r"'\''"))
    } else if !value.contains('\'') && !value.contains(r"\\") && !value.ends_with('\\') {
        format!("'{value}'")
    } else {
        let escaped =
            ['\\', '"', '$', '`'].iter().fold(value.to_owned(), |text, c| text.replace(*c, &format!("\\{c}")));
        format!("\"{escaped}\"")
    }
}

/// Whether a value looks like what a redactor leaves of a secret.
fn is_masked(value: &str) -> bool {
    let value = value.trim().trim_matches(['"', '\'']);
    let bracketed = value.strip_prefix(['[', '<', '«']).unwrap_or(value).to_ascii_lowercase();
    let elided = value.split_once("...").or_else(|| value.split_once('…'));
    let is_stub = |part: &str| {
        (1..=10).contains(&part.len()) && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    value.contains("***")
        || value.contains("•••")
        || ["redacted", "masked"].iter().any(|word| {
            bracketed.strip_prefix(word).is_some_and(|rest| rest.is_empty() || bracketed.len() < value.len())
        })
        || elided.is_some_and(|(head, tail)| is_stub(head) && is_stub(tail) && tail.len() == 4)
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
    let masked = crate::text::lines(text).filter_map(value_of).any(|value| is_masked(&value));
    if masked { Err(masked_failure()) } else { Ok(()) }
}

fn require_key(key: &str, dialect: Dialect) -> Result<(), Failure> {
    let fits = |byte: u8| is_key_byte(byte) && (dialect == Dialect::Dotenv || !matches!(byte, b'.' | b'-'));
    if key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && key.bytes().all(fits) {
        return Ok(());
    }
    // A mistaken KEY=VALUE would put the value in the log, so the key is not quoted.
    Err(Failure::new(
        Code::InvalidInput,
        "a key is a letter or underscore, then letters, digits and underscores; the value is given separately",
    ))
}

/// As [`parse`], but refuses a shell line that sets `key` after something else, where it would be missed.
fn parse_for(text: &[u8], key: &str, dialect: Dialect) -> Result<Vec<Assignment>, Failure> {
    let assignments = parse(text, dialect)?;
    let sets_key = |word: &[u8]| word.strip_prefix(key.as_bytes()).is_some_and(|rest| rest.starts_with(b"="));
    let hides_key = |assignment: &&Assignment| {
        let words = text[assignment.value.end..assignment.lines.end].split(|&byte| is_blank(byte) || byte == b';');
        words.take_while(|word| !word.starts_with(b"#")).any(sets_key)
    };
    match assignments.iter().find(hides_key) {
        Some(assignment) => Err(shares_line(text, assignment)),
        None => Ok(assignments),
    }
}

fn shares_line(text: &[u8], assignment: &Assignment) -> Failure {
    Failure::new(Code::InvalidInput, format!("line {} holds more than this key", line_at(text, assignment.lines.start)))
}

/// Whether a value needs escapes, which dotenv libraries do not all read alike.
pub(crate) fn needs_escapes(value: &str, dialect: Dialect) -> bool {
    let written = quoted(value, dialect);
    written.starts_with('"') && written.contains('\\')
}

/// The last value of a plain setting, without its quotes.
#[cfg(feature = "cli")]
pub(crate) fn get(text: &[u8], key: &str) -> Option<String> {
    let value = regions_of(text, &parse(text, Dialect::Dotenv).ok()?, key, |assignment| &assignment.value).pop()?;
    Some(String::from_utf8_lossy(&text[value]).trim_matches(['"', '\'']).to_owned())
}

/// Gives every assignment of `key` the value, or adds one at the end.
pub(crate) fn set(text: &[u8], key: &str, value: &str, dialect: Dialect) -> Result<Vec<u8>, Failure> {
    require_key(key, dialect)?;
    if is_masked(value) {
        return Err(masked_failure());
    }
    if value.contains('\0') {
        return Err(Failure::new(Code::InvalidInput, "a value cannot hold a NUL"));
    }
    let assignments = parse_for(text, key, dialect)?;
    let value = quoted(value, dialect);
    let existing = regions_of(text, &assignments, key, |assignment| &assignment.value);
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

pub(crate) fn unset(text: &[u8], key: &str, dialect: Dialect) -> Result<Vec<u8>, Failure> {
    require_key(key, dialect)?;
    let assignments = parse_for(text, key, dialect)?;
    for assignment in assignments.iter().filter(|assignment| text[assignment.key.clone()] == *key.as_bytes()) {
        require_own_line(text, assignment.lines.start, dialect)?;
        let rest = text[assignment.value.end..assignment.lines.end].trim_ascii();
        if !matches!(rest, [] | [b';'] | [b'#', ..]) {
            return Err(shares_line(text, assignment));
        }
    }
    match &regions_of(text, &assignments, key, |assignment| &assignment.lines)[..] {
        [] => Err(Failure::new(Code::NoMatch, format!("{key} is not set in the file"))),
        regions => Ok(replaced(text, regions, b"")),
    }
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

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Dialect::{Dotenv, Shell};
    use super::{Code, Dialect, set, unset};

    #[rstest]
    #[case("", Dotenv, "K=v\n")]
    #[case("# c\nA=1\nK=old # why\nB=2\n", Dotenv, "# c\nA=1\nK=v # why\nB=2\n")]
    #[case("\u{feff}K = a b\r\nB=2", Dotenv, "\u{feff}K = v\r\nB=2")]
    #[case("A=1\r\nB=2", Dotenv, "A=1\r\nB=2\r\nK=v\r\n")]
    #[case("export A=1\n", Dotenv, "export A=1\nexport K=v\n")]
    #[case("K=\"a\nb\\\"\nc\"\nB=2\n", Dotenv, "K=v\nB=2\n")]
    #[case("A='x\nK=inside\n'\n#K=off\nKK=1\n", Dotenv, "A='x\nK=inside\n'\n#K=off\nKK=1\nK=v\n")]
    #[case("K=1\nK=2\n", Dotenv, "K=v\nK=v\n")]
    #[case("K= # none\nA=it's\nB='C:\\'\n", Dotenv, "K=v # none\nA=it's\nB='C:\\'\n")]
    #[case("use nix\nexport K=$(pass show\n x)'y z' B=2\n", Shell, "use nix\nexport K=v B=2\n")]
    #[case("use nix\n", Shell, "use nix\nexport K=v\n")]
    fn sets(#[case] before: &str, #[case] dialect: Dialect, #[case] after: &str) {
        assert_eq!(String::from_utf8(set(before.as_bytes(), "K", "v", dialect).unwrap()).unwrap(), after);
    }

    #[rstest]
    #[case("postgres://u:p@h/db", "postgres://u:p@h/db")]
    #[case("", "")]
    #[case("a b#c$d", "'a b#c$d'")]
    #[case("it's", "\"it's\"")]
    #[case("a\nb", "'a\nb'")]
    fn quotes_only_when_needed(#[case] value: &str, #[case] written: &str) {
        assert_eq!(set(b"", "K", value, Dotenv).unwrap(), format!("K={written}\n").as_bytes());
    }

    #[rstest]
    fn refuses_masks(
        #[values("***", "sk-****abcd", "sk-pro...wxyz", "[REDACTED]", "<masked>", "••••")] value: &str
    ) {
        assert_eq!(set(b"K=real\n", "K", value, Dotenv).unwrap_err().code(), Code::InvalidInput);
    }

    #[test]
    fn unsets_whole_lines() {
        assert_eq!(unset(b"A=1\r\nexport K='a\r\nb' # c\r\nB=2", "K", Dotenv).unwrap(), b"A=1\r\nB=2");
        assert_eq!(unset(b"A=1\n", "K", Dotenv).unwrap_err().code(), Code::NoMatch);
        assert_eq!(unset(b"export K=1 B=2\n", "K", Shell).unwrap_err().code(), Code::InvalidInput);
    }

    #[rstest]
    #[case("export A=1 K=old\n", Shell)]
    #[case("K=a\rB=2\r", Dotenv)]
    fn a_key_that_cannot_be_told_apart_is_refused(#[case] text: &str, #[case] dialect: Dialect) {
        assert_eq!(set(text.as_bytes(), "K", "v", dialect).unwrap_err().code(), Code::InvalidInput);
    }

    #[rstest]
    #[case("x=\\", "line 1 ends in a backslash and runs on")]
    #[case("A=1\r\nuse flake \\\r\n", "line 2 ends in a backslash and runs on")]
    fn a_shell_line_that_runs_on_gets_nothing_after_it(#[case] text: &str, #[case] message: &str) {
        assert_eq!(set(text.as_bytes(), "K", "v", Shell).unwrap_err().message(), message);
        assert!(set(text.as_bytes(), "K", "v", Dotenv).is_ok());
    }

    #[test]
    fn a_continued_line_can_be_changed_but_not_removed() {
        let text = b"export A=1 \\\n  K=2\nuse nix\n";
        assert_eq!(set(text, "K", "v", Shell).unwrap(), b"export A=1 \\\n  K=v\nuse nix\n");
        assert_eq!(unset(text, "K", Shell).unwrap_err().message(), "line 1 ends in a backslash and runs on");
        assert_eq!(unset(b"# C:\\\nK=1\nA=\\\\\nK=2\n", "K", Shell).unwrap(), b"# C:\\\nA=\\\\\n");
    }

    #[test]
    fn a_value_that_would_not_read_back_is_refused() {
        assert!(set(b"K=1", "K", "a\rb", Dotenv).unwrap_err().message().contains("would not read back"));
    }

    #[test]
    fn a_broken_line_hides_no_mask() {
        assert!(super::require_unmasked(b"A=***\nB=\"x\n").is_err());
    }

    #[test]
    fn an_open_quote_is_named_by_line_alone() {
        assert_eq!(
            set(b"A=1\nB=\"secret\n", "K", "v", Dotenv).unwrap_err().message(),
            "line 2 opens a quote that is never closed"
        );
    }
}
