//! Patterns that load, and cannot match what their author meant.

use super::anchors::split_anchor;

/// What a mistyped pattern plainly means. Empty if it is well written, or its meaning is not plain.
pub(super) fn repairs(pattern: &str) -> Vec<String> {
    let repaired: Vec<String> = listed(pattern).into_iter().map(repair_one).collect();
    if repaired == [pattern] { Vec::new() } else { repaired }
}

/// The parts of `a, b`, `*.a,*.b` or `*.a *.b`.
fn listed(pattern: &str) -> Vec<&str> {
    let is_separator = |c: char| matches!(c, ',' | ';' | '|' | '\n');
    let by = |is_gap: &dyn Fn(char) -> bool| -> Vec<&str> {
        pattern.split(is_gap).map(str::trim).filter(|part| !part.is_empty()).collect()
    };
    let (separated, spaced) = (by(&is_separator), by(&|c| is_separator(c) || c.is_whitespace()));
    let are_patterns = |parts: &[&str], looks_so: fn(&&str) -> bool| parts.len() > 1 && parts.iter().all(looks_so);
    if pattern.contains(['{', '[', '(']) {
        vec![pattern]
    } else if are_patterns(&spaced, |part| part.starts_with(['*', '.', '~', '/']) && *part != "*") {
        spaced
    } else if are_patterns(&separated, |part| !part.contains(' ') && *part != "*") {
        separated
    } else {
        vec![pattern]
    }
}

fn repair_one(pattern: &str) -> String {
    let mut text = pattern.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'));
    for quote in ['"', '\''] {
        text = text.strip_prefix(quote).and_then(|rest| rest.strip_suffix(quote)).unwrap_or(text);
    }
    // Before a letter or a dot a backslash escapes nothing, so it is Windows' separator.
    let separates =
        text.split('\\').skip(1).any(|after| after.starts_with(|c: char| c.is_alphanumeric() || "._".contains(c)));
    if separates && !is_regex(text) { text.replace('\\', "/") } else { text.to_owned() }
}

fn is_regex(pattern: &str) -> bool {
    pattern.starts_with('^') || pattern.ends_with('$') || pattern.contains("*\\.") || pattern.contains(".+")
}

/// Why a pattern is unlikely ever to match.
pub(super) fn suspicion(pattern: &str) -> Option<&'static str> {
    let rest = split_anchor(pattern).map_or(pattern, |(_, rest)| rest);
    let names_variable =
        rest.split('$').skip(1).any(|after| after.starts_with(|c: char| c == '{' || c.is_ascii_uppercase()));
    Some(if names_variable {
        "a variable is expanded only as the whole first name"
    } else if pattern.starts_with('~') && rest == pattern && pattern.contains('/') {
        "only `~/` is expanded; give another home by its absolute path"
    } else if is_regex(pattern) {
        "it looks like a regular expression, and patterns are globs"
    } else if rest.contains('|') || ["@(", "+(", "!("].iter().any(|opening| rest.contains(opening)) {
        "alternatives are written {a,b}"
    } else if rest.contains("\\*") || rest.contains("\\\\") {
        "a backslash escapes the next character; folders are separated by `/`"
    } else if rest.contains(", ") || rest.contains(" #") || rest.contains(" /") || rest.contains("/ ") {
        "its blanks are part of the name"
    } else if rest.contains(char::is_control) {
        "it holds a control character; in double quotes a backslash starts an escape"
    } else if rest.contains("://") || (!cfg!(windows) && matches!(rest.as_bytes(), [_, b':', b'/', ..])) {
        "it is not a path on this system"
    } else {
        return None;
    })
}
