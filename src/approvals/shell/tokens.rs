//! Splits code in Python, JavaScript, Perl, Ruby or PHP into names, strings and signs. It is no parser: it only
//! keeps a mention in a string, a comment or a pattern from being taken for a call.

use super::expand::unescape;
use crate::approvals::word::Word;

#[derive(Debug)]
pub(super) enum Token<'a> {
    /// With its dots, as in `os.path.join`. A method of an expression starts with one.
    Name(&'a str),
    Text(Word),
    /// A command in backticks.
    Command(&'a str),
    Sign(char),
}

pub(super) fn tokens<'a>(code: &'a str, language: &str) -> Vec<Token<'a>> {
    let mut reader = Reader { language, tokens: Vec::new(), inserts: Vec::new() };
    reader.read(code);
    // What a string inserts is code too. Strings inside that are not looked into again.
    for insert in std::mem::take(&mut reader.inserts) {
        reader.tokens.push(Token::Sign('\n'));
        reader.read(insert);
    }
    reader.tokens
}

struct Reader<'a, 'l> {
    language: &'l str,
    tokens: Vec<Token<'a>>,
    inserts: Vec<&'a str>,
}

/// The text before the unescaped `end`, and what follows that.
fn until<'a>(text: &'a str, end: &str) -> (&'a str, &'a str) {
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        if letter == '\\' {
            letters.next();
        } else if text[at..].starts_with(end) {
            return (&text[..at], &text[at + end.len()..]);
        }
    }
    (text, "")
}

/// The inside of Perl's `/.../` or `{...}`, and what follows it.
fn delimited(text: &str) -> (&str, &str) {
    let (open, rest) = text.split_at(text.chars().next().map_or(0, char::len_utf8));
    let pairs = [("(", ")"), ("{", "}"), ("[", "]"), ("<", ">")];
    until(rest, pairs.iter().find(|pair| pair.0 == open).map_or(open, |pair| pair.1))
}

impl<'a> Reader<'a, '_> {
    fn read(&mut self, mut rest: &'a str) {
        let has_slash_comments = matches!(self.language, "node" | "bun" | "deno" | "php");
        let is_javascript = has_slash_comments && self.language != "php";
        while let Some(first) = rest.chars().next() {
            let after = &rest[first.len_utf8()..];
            let line_end = || &after[after.find('\n').unwrap_or(after.len())..];
            rest = match first {
                ' ' | '\t' | '\r' => after,
                '#' if !is_javascript => line_end(),
                '/' if has_slash_comments && after.starts_with('/') => line_end(),
                '/' if has_slash_comments && after.starts_with('*') => until(after, "*/").1,
                '/' if self.language != "python" && self.expects_value() => until(after, "/").1,
                '"' | '\'' => self.string(rest),
                '`' if is_javascript => self.string(rest),
                '`' => self.command(rest),
                '%' if self.language == "ruby" && after.starts_with('x') => self.command(&after[1..]),
                '$' if self.language == "perl" && after.starts_with(['#', '\'', '"', '`', '/']) => &after[1..],
                _ if first.is_alphanumeric() || "_$.".contains(first) => self.name(rest),
                _ => {
                    self.tokens.push(Token::Sign(first));
                    after
                }
            };
        }
    }

    /// Whether a slash here starts a pattern, and does not divide.
    fn expects_value(&self) -> bool {
        match self.tokens.last() {
            Some(Token::Name(name)) => {
                matches!(*name, "if" | "unless" | "split" | "and" | "or" | "not" | "grep" | "while")
            }
            Some(Token::Sign(sign)) => !matches!(sign, ')' | ']' | '}'),
            other => other.is_none(),
        }
    }

    fn command(&mut self, text: &'a str) -> &'a str {
        let (command, rest) = delimited(text);
        self.tokens.push(Token::Command(command));
        rest
    }

    fn name(&mut self, text: &'a str) -> &'a str {
        let has_modules = matches!(self.language, "perl" | "ruby");
        let is_part = |c: char| c.is_alphanumeric() || "_$.".contains(c) || (has_modules && c == ':');
        let (name, rest) = text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()));
        let is_quoting = self.language == "perl" && rest.starts_with(|c: char| "/|#!{(@%~,".contains(c));
        match name {
            "qx" if is_quoting => self.command(rest),
            "m" | "qr" | "q" | "qq" | "qw" if is_quoting => delimited(rest).1,
            "s" | "y" | "tr" if is_quoting && rest.starts_with(['{', '(']) => delimited(delimited(rest).1).1,
            "s" | "y" | "tr" if is_quoting => until(delimited(rest).1, &rest[..1]).1,
            _ => {
                self.tokens.push(Token::Name(name));
                rest
            }
        }
    }

    fn string(&mut self, text: &'a str) -> &'a str {
        let is_python = self.language == "python";
        let is_prefix = |token: &mut Token<'_>| {
            is_python && matches!(token, Token::Name("f" | "r" | "b" | "u" | "rb" | "br" | "fr" | "rf"))
        };
        let prefix = match self.tokens.pop_if(is_prefix) {
            Some(Token::Name(prefix)) => prefix,
            _ => "",
        };
        let is_triple = is_python && (text.starts_with("\"\"\"") || text.starts_with("'''"));
        let (quote, inside) = text.split_at(if is_triple { 3 } else { 1 });
        let (mut inside, rest) = until(inside, quote);
        let opens_insert = match self.language {
            "python" if prefix.contains('f') => Some("{"),
            "ruby" if quote == "\"" => Some("#{"),
            _ => (quote == "`").then_some("${"),
        };
        let mut word = Word::default();
        while let Some((plain, insert)) = opens_insert.and_then(|open| inside.split_once(open)) {
            let (insert, after) = insert.split_once('}').unwrap_or((insert, ""));
            word.push(&unescape(plain));
            word.push_value("${_}", &Word::unknown(), true);
            self.inserts.push(insert);
            inside = after;
        }
        word.push(&unescape(inside));
        if matches!(self.language, "perl" | "php") && quote == "\"" {
            word.unknown_at = word.text.find('$');
        }
        self.tokens.push(Token::Text(word));
        rest
    }
}
