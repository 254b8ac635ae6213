//! cmd's syntax.

use super::spelling::{Sequence, Spelling, Translation, UNKNOWN};
use super::table::{TABLE, identifier};

pub(super) fn translate(text: &str) -> Result<Translation, String> {
    let (mut rest, mut sequence, mut doubt) = (text, Sequence::default(), None);
    let mut open_groups = 0usize;
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r', '@']);
        let Some(next) = rest.chars().next() else { return Ok(Translation { text: sequence.finish(), doubt }) };
        let operators = [("&&", "&&"), ("||", "||"), ("|", "|"), ("&", ";"), ("\n", ";")];
        if let Some((written, operator)) = operators.into_iter().find(|(written, _)| rest.starts_with(written)) {
            sequence.operator(operator);
            rest = &rest[written.len()..];
        } else if matches!(next, '(' | ')') {
            open_groups = if next == '(' { open_groups + 1 } else { open_groups.saturating_sub(1) };
            rest = &rest[1..];
        } else if let Some(command) = command(&mut rest, open_groups > 0, &mut doubt)? {
            sequence.command(&command);
        }
    }
}

/// `None` for a comment, or for words such as `if exist a`, which the real command follows.
fn command(rest: &mut &str, is_in_group: bool, doubt: &mut Option<String>) -> Result<Option<String>, String> {
    let (mut words, mut redirects) = (Vec::<Spelling>::new(), String::new());
    loop {
        *rest = rest.trim_start_matches([' ', '\t', '\r']);
        let after_number = rest.strip_prefix(['1', '2']).unwrap_or(rest);
        if let Some(operator) = [">&1", ">&2", ">>", ">", "<"].into_iter().find(|it| after_number.starts_with(it)) {
            let (operator_and_number, after) = rest.split_at(rest.len() - after_number.len() + operator.len());
            redirects += &format!(" {operator_and_number}");
            *rest = after.trim_start_matches(' ');
            if !operator.contains('&') {
                redirects += &word(rest, is_in_group, false).ok_or("a redirection has no file")?.finish();
            }
            continue;
        }
        let Some(next) = word(rest, is_in_group, words.is_empty()) else { break };
        words.push(next);
        let lower: Vec<String> = words.iter().take(6).map(|it| it.as_literal().unwrap_or("%").to_lowercase()).collect();
        let mut lower = lower.iter().map(String::as_str).filter(|word| !matches!(*word, "not" | "/i"));
        match (lower.next(), lower.next(), lower.next(), lower.next()) {
            (Some("rem" | "::"), ..) => {
                *rest = rest.find('\n').map_or("", |end| &rest[end..]);
                return Ok(None);
            }
            (Some("else" | "call"), ..) | (Some("if"), Some("exist" | "defined" | "errorlevel"), Some(_), _) => {
                return Ok(redirects_alone(redirects));
            }
            (Some("if"), Some(_), Some(_), Some(_)) => {
                *doubt = Some("its `if` cannot be followed".to_owned());
                return Ok(redirects_alone(redirects));
            }
            (Some("if"), Some(test), None, _) if test.contains("==") && !test.ends_with('=') => {
                return Ok(redirects_alone(redirects));
            }
            _ => {}
        }
    }
    match words.first().map(|name| name.as_literal().map(str::to_lowercase)) {
        Some(None) => *doubt = Some("a variable names the program".to_owned()),
        Some(Some(name)) if name == "if" => *doubt = Some("its `if` cannot be followed".to_owned()),
        Some(Some(name)) if name == "set" && words.len() > 1 => return Ok(Some(assignment(words) + &redirects)),
        _ => {}
    }
    Ok(Some(words.into_iter().map(Spelling::finish).collect::<Vec<_>>().join(" ") + &redirects))
}

fn redirects_alone(redirects: String) -> Option<String> {
    (!redirects.is_empty()).then_some(redirects)
}

/// `set NAME=value`. cmd ignores the case of the name.
fn assignment(words: Vec<Spelling>) -> String {
    let text = words.into_iter().skip(1).map(Spelling::finish).collect::<Vec<_>>().join("' '");
    match text.strip_prefix('\'').and_then(|text| text.split_once('=')).filter(|(name, _)| !name.contains('\'')) {
        Some((name, value)) => format!("export {}='{value}", identifier(name).to_uppercase()),
        None => format!("printenv {text}"),
    }
}

/// A command's own name also ends at a switch, as in `rd/s`.
fn word(rest: &mut &str, is_in_group: bool, is_name: bool) -> Option<Spelling> {
    let (mut word, mut is_quoted, length) = (Spelling::default(), false, rest.len());
    while let Some(c) = rest.chars().next() {
        let starts_switch = c == '/' && is_name && word.as_literal().is_some_and(is_bare_name);
        let ends = matches!(c, ' ' | '\t' | '&' | '|' | '<' | '>') || (c == ')' && is_in_group) || starts_switch;
        if matches!(c, '\n' | '\r') || (ends && !is_quoted) {
            break;
        }
        *rest = &rest[c.len_utf8()..];
        match c {
            '"' => is_quoted = !is_quoted,
            '^' if !is_quoted => {
                let mut after = rest.chars();
                after.next().into_iter().filter(|escaped| *escaped != '\n').for_each(|escaped| word.push(escaped));
                *rest = after.as_str();
            }
            '%' | '!' => match variable_name(rest, c) {
                Some(name) => {
                    word.expand(&if name.contains(':') { UNKNOWN.to_owned() } else { TABLE.variable(name) });
                    *rest = &rest[name.len() + 1..];
                }
                None => word.push(c),
            },
            _ => word.push(c),
        }
    }
    (rest.len() < length).then_some(word)
}

fn is_bare_name(text: &str) -> bool {
    (2..9).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphabetic())
}

fn variable_name(rest: &str, closing: char) -> Option<&str> {
    let end = rest.find([closing, ' ', '"', '&', '|', '>', '<', '\n'])?;
    (end > 0 && rest[end..].starts_with(closing)).then(|| &rest[..end])
}
