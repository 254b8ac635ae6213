//! Removes a word's quoting, and expands what can be known without running anything.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::delimiters::{closing, closing_quote};
use crate::approvals::word::Word;

/// The most words that braces and loop variables make of one.
const MOST_ALTERNATIVES: usize = 2048;

/// Stands for a temporary folder or file that the command itself makes.
pub(super) const FRESH_FOLDER: &str = "/tmp/tmp.XXXXXXXXXX";

pub(super) type Variables = FxHashMap<String, Vec<Word>>;

/// How much of the shell's syntax applies to a text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Word,
    /// An unquoted heredoc, or arithmetic: only `$`, backticks and a few escapes.
    Body,
}

/// The command inside `$(...)`, `<(...)` or backticks.
pub(super) struct Substitution {
    pub(super) script: String,
    /// Whether the parser gives it as a tree too.
    pub(super) has_tree: bool,
}

pub(super) struct Expansion {
    pub(super) words: Vec<Word>,
    pub(super) substitutions: Vec<Substitution>,
    /// A substitution never ends, or there are too many alternatives to follow.
    pub(super) is_incomplete: bool,
    /// It is one bare variable or substitution, which the shell splits at blanks.
    splits: bool,
    /// Each variable of several values that was used, and how many words in a row share one of its values.
    chosen: Vec<(String, usize)>,
}

pub(super) struct Expander<'a> {
    pub(super) variables: &'a Variables,
    pub(super) cwd: Option<&'a Path>,
}

impl Expander<'_> {
    pub(super) fn expand(&self, raw: &str, syntax: Syntax) -> Expansion {
        let mut out = Expansion {
            words: vec![Word::default()],
            substitutions: Vec::new(),
            is_incomplete: false,
            splits: false,
            chosen: Vec::new(),
        };
        let (mut rest, mut in_quotes) = (raw, syntax == Syntax::Body);
        while !rest.is_empty() {
            let plain = rest.find(['\\', '\'', '"', '$', '`', '~', '{', '*', '?', '[', '<', '>']).unwrap_or(rest.len());
            let before = &raw[..raw.len() - rest.len()];
            let taken = if plain > 0 {
                out.push(&rest[..plain])
            } else {
                self.special(rest, before, syntax, &mut in_quotes, &mut out)
            };
            rest = &rest[taken.min(rest.len())..];
        }
        for word in out.words.iter_mut().skip(1) {
            word.is_alternative = true;
        }
        if out.splits
            && syntax == Syntax::Word
            && out.words.iter().any(|word| word.text.contains(' ') && word.unknown_at.is_none())
        {
            let split = |word: Word| {
                word.text
                    .split_whitespace()
                    .map(|text| Word { text: text.to_owned(), written: None, ..word })
                    .collect::<Vec<_>>()
            };
            out.words = std::mem::take(&mut out.words).into_iter().flat_map(split).collect();
        }
        out
    }

    /// Handles the construct that `rest` starts with, and returns its length.
    fn special(&self, rest: &str, before: &str, syntax: Syntax, in_quotes: &mut bool, out: &mut Expansion) -> usize {
        let after = &rest[1..];
        match rest.as_bytes() {
            [b'\\', b'\n', ..] => 2,
            [b'\\', next, ..] if !*in_quotes || b"$`\\".contains(next) || (*next == b'"' && syntax == Syntax::Word) => {
                1 + out.push(&after[..after.chars().next().map_or(0, char::len_utf8)])
            }
            [b'"', ..] if syntax == Syntax::Word => {
                *in_quotes = !*in_quotes;
                1
            }
            [b'`', ..] => {
                let Some(end) = closing_quote(after, b'`') else { return out.give_up(rest) };
                let script = after[..end].replace("\\`", "`").replace("\\$", "$").replace("\\\\", "\\");
                self.substitute(&rest[..end + 2], Substitution { script, has_tree: false }, *in_quotes, out)
            }
            [b'$', b'(', b'(', ..] if closing(&rest[3..], b')').is_some_and(|end| rest[end + 4..].starts_with(')')) => {
                let length = closing(&rest[3..], b')').unwrap_or(0) + 5;
                self.look_inside(&rest[3..length - 2], out);
                out.push_unknown(&rest[..length])
            }
            [sign @ (b'$' | b'<' | b'>'), b'(', ..] if *sign == b'$' || !*in_quotes => {
                match closing(&rest[2..], b')') {
                    Some(end) => {
                        let found = Substitution { script: rest[2..end + 2].to_owned(), has_tree: true };
                        self.substitute(&rest[..end + 3], found, *in_quotes, out)
                    }
                    None => out.give_up(rest),
                }
            }
            [b'$', b'{', ..] => match closing(&rest[2..], b'}') {
                Some(end) => self.variable(&rest[..end + 3], &rest[2..end + 2], *in_quotes, out),
                None => out.give_up(rest),
            },
            [b'$', next, ..] if next.is_ascii_alphanumeric() || b"_@*#?$!".contains(next) => {
                let length = if next.is_ascii_alphabetic() || *next == b'_' { name_length(after) } else { 1 };
                self.variable(&rest[..=length], &after[..length], *in_quotes, out)
            }
            _ if *in_quotes => out.push(&rest[..1]),
            [b'\'', ..] => 2 + out.push(&after[..after.find('\'').unwrap_or(after.len())]),
            [b'$', b'"', ..] => 1,
            [b'$', b'\'', ..] => {
                let end = closing_quote(&rest[2..], b'\'').unwrap_or(rest.len() - 2);
                out.push(&unescape(&rest[2..end + 2]));
                end + 3
            }
            [b'~', ..] if before.is_empty() || (before.ends_with('=') && name_length(before) + 1 == before.len()) => {
                self.tilde(rest, out)
            }
            [b'{', ..] => self.braces(rest, out),
            [byte, ..] => {
                let is_wildcard = matches!(byte, b'*' | b'?') || (*byte == b'[' && after.contains(']'));
                for word in &mut out.words {
                    word.has_wildcard |= is_wildcard;
                }
                out.push(&rest[..1])
            }
            [] => 0,
        }
    }

    /// Finds the substitutions in text whose own value is not needed.
    fn look_inside(&self, text: &str, out: &mut Expansion) {
        let inner = self.expand(text, Syntax::Body);
        out.substitutions
            .extend(inner.substitutions.into_iter().map(|found| Substitution { has_tree: false, ..found }));
        out.is_incomplete |= inner.is_incomplete;
    }

    fn substitute(&self, source: &str, found: Substitution, is_quoted: bool, out: &mut Expansion) -> usize {
        let is_plain = |text: &str| text.chars().all(|c| c.is_alphanumeric() || " -_./=".contains(c));
        let script = found.script.trim();
        let value = match script.split_once(' ').unwrap_or((script, "")) {
            _ if source.starts_with(['<', '>']) => None,
            ("pwd", "" | "-P") => self.cwd.map(|cwd| cwd.to_string_lossy().into_owned()),
            ("mktemp", rest) if is_plain(rest) => temporary_name(rest),
            ("echo" | "which", rest) if is_plain(rest) && !rest.starts_with('-') => Some(rest.to_owned()),
            ("command", rest) => rest.strip_prefix("-v ").filter(|name| is_plain(name)).map(str::to_owned),
            _ => None,
        };
        out.substitutions.push(found);
        match value {
            Some(value) => out.push_values(source, &[Word::literal(value)], is_quoted),
            None => out.push_unknown(source),
        }
    }

    fn variable(&self, source: &str, inside: &str, is_quoted: bool, out: &mut Expansion) -> usize {
        let (name, operation) = inside.split_at(name_length(inside));
        self.look_inside(operation, out);
        let keeps_value =
            operation.is_empty() || operation.trim_start_matches(':').starts_with(['-', '?', '=']) || operation == "%/";
        let own = match name {
            "PWD" => self.cwd.map(|cwd| vec![Word::literal(cwd.to_string_lossy())]),
            "TMPDIR" if operation == ":-/tmp" && !self.variables.contains_key(name) => {
                Some(vec![Word::literal("/tmp")])
            }
            "IFS" => Some(vec![Word::literal(" ")]),
            _ => None,
        };
        match own.as_ref().or_else(|| self.variables.get(name)).filter(|values| keeps_value && !values.is_empty()) {
            Some(values) => out.push_variable(name, source, values, is_quoted),
            None => out.push_unknown(source),
        }
    }

    fn tilde(&self, rest: &str, out: &mut Expansion) -> usize {
        let source = &rest[..rest.find('/').unwrap_or(rest.len())];
        let account =
            || crate::sys::account_home(Some(&source[1..])).map(|home| vec![Word::literal(home.to_string_lossy())]);
        match if source == "~" { self.variables.get("HOME").cloned() } else { account() } {
            Some(home) => out.push_values(source, &home, true),
            None => out.push("~"),
        }
    }

    fn braces(&self, rest: &str, out: &mut Expansion) -> usize {
        let (mut depth, mut cuts) = (0, vec![0]);
        let end = rest.bytes().enumerate().take(4096).find(|&(at, byte)| {
            depth += i32::from(byte == b'{') - i32::from(byte == b'}');
            if (byte == b',' && depth == 1) || depth == 0 {
                cuts.push(at);
            }
            depth == 0 || depth > super::MAX_DEPTH as i32
        });
        let Some((end, _)) = end.filter(|_| depth == 0 && cuts.len() > 2) else { return out.push("{") };
        let mut values = Vec::new();
        for cut in cuts.windows(2) {
            let inner = self.expand(&rest[cut[0] + 1..cut[1]], Syntax::Word);
            values.extend(inner.words);
            out.substitutions.extend(inner.substitutions);
            out.is_incomplete |= inner.is_incomplete;
        }
        out.push_values("", &values, true);
        for word in &mut out.words {
            word.written = None;
        }
        end + 1
    }
}

impl Expansion {
    fn push(&mut self, text: &str) -> usize {
        for word in &mut self.words {
            word.push(text);
        }
        text.len()
    }

    fn push_unknown(&mut self, source: &str) -> usize {
        for word in &mut self.words {
            word.unknown_at = word.unknown_at.or(Some(word.text.len()));
        }
        self.push(source)
    }

    fn give_up(&mut self, rest: &str) -> usize {
        self.is_incomplete = true;
        self.push_unknown(rest)
    }

    /// A variable that is used twice has the same value both times.
    fn push_variable(&mut self, name: &str, source: &str, values: &[Word], is_quoted: bool) -> usize {
        let Some(&(_, run)) = self.chosen.iter().find(|(known, _)| known == name) else {
            let length = self.push_values(source, values, is_quoted);
            self.chosen.extend((values.len() > 1).then(|| (name.to_owned(), 1)));
            return length;
        };
        let longest = values.iter().map(|value| value.text.len()).max().unwrap_or(0);
        if self.words.iter().map(|word| word.text.len() + longest).sum::<usize>() > 2 * super::MAX_COMMAND_BYTES {
            return self.give_up(source);
        }
        for (at, word) in self.words.iter_mut().enumerate() {
            word.push_value(source, &values[at / run % values.len()], is_quoted);
        }
        source.len()
    }

    fn push_values(&mut self, source: &str, values: &[Word], is_quoted: bool) -> usize {
        let size = |words: &[Word]| words.iter().map(|word| word.text.len()).sum::<usize>();
        let bytes = size(&self.words) * values.len() + size(values) * self.words.len();
        if self.words.len() * values.len() > MOST_ALTERNATIVES || bytes > 2 * super::MAX_COMMAND_BYTES {
            return self.give_up(source);
        }
        self.splits |= !is_quoted;
        if let [value] = values {
            for word in &mut self.words {
                word.push_value(source, value, is_quoted);
            }
            return source.len();
        }
        for (_, run) in &mut self.chosen {
            *run *= values.len().max(1);
        }
        let joined = |(word, value): (&Word, &Word)| {
            let mut word = word.clone();
            word.push_value(source, value, is_quoted);
            word
        };
        self.words =
            self.words.iter().flat_map(|word| values.iter().map(move |value| (word, value))).map(joined).collect();
        source.len()
    }
}

/// A name like the one that `mktemp` prints when given these arguments.
fn temporary_name(arguments: &str) -> Option<String> {
    let words: Vec<&str> = arguments.split_whitespace().collect();
    let is_in_default_folder = words.iter().any(|word| matches!(*word, "-t" | "-dt" | "--tmpdir"));
    match words.iter().find(|word| !word.starts_with('-')) {
        _ if words.iter().any(|word| word.starts_with("--tmpdir=") || matches!(*word, "-p" | "-dp")) => None,
        Some(template) if !is_in_default_folder => Some((*template).to_owned()),
        _ => Some(FRESH_FOLDER.to_owned()),
    }
}

pub(in crate::approvals) fn name_length(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

/// Reads the escapes of `$'...'`, `printf` and `echo -e`.
pub(super) fn unescape(text: &str) -> String {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        out.push_str(plain);
        let number = |skip: usize, radix: u32, most: usize| {
            let digits = escape[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
            Some((char::from_u32(u32::from_str_radix(&escape[skip..skip + digits], radix).ok()?)?, skip + digits))
        };
        let read = match escape.chars().next() {
            Some('x') => number(1, 16, 2),
            Some('u') => number(1, 16, 4),
            Some('U') => number(1, 16, 8),
            Some('0'..='7') => number(0, 8, 3),
            Some('n') => Some(('\n', 1)),
            Some('t') => Some(('\t', 1)),
            Some(c @ ('\\' | '\'' | '"')) => Some((c, 1)),
            _ => None,
        };
        let (c, length) = read.unwrap_or(('\\', 0));
        out.push(c);
        rest = &escape[length..];
    }
    out + rest
}
