//! PowerShell's syntax, as far as agents' command lines use it.
//!
//! Values are not computed. Whatever stands in brackets becomes a substitution, so that the commands in it are judged.

use super::spelling::{Sequence, Spelling, Translation, UNKNOWN, quoted};
use super::table::{TABLE, identifier};
use crate::approvals::arguments::is_one_of;
use crate::approvals::shell::MAX_DEPTH;

const KEYWORDS: &str =
    "if|elseif|else|try|catch|finally|while|do|until|for|switch|function|filter|param|begin|process|end|default|trap";

pub(super) fn translate(text: &str) -> Result<Translation, String> {
    // PowerShell takes typographic quotes and dashes for plain ones.
    let plain = text.replace(['‘', '’', '‚', '‛'], "'").replace(['“', '”', '„'], "\"").replace(['–', '—', '―'], "-");
    let mut reader = Reader { rest: &plain, depth: 0, doubt: None };
    let text = reader.statements(None)?;
    Ok(Translation { text, doubt: reader.doubt })
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
    doubt: Option<String>,
}

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The name that a variable has in the translation.
fn variable_name(name: &str) -> String {
    let name = name.to_lowercase();
    match name.rsplit_once(':') {
        Some(("env", name)) => identifier(name).to_uppercase(),
        scoped => format!("ps_{}", identifier(scoped.map_or(&name, |(_, name)| name))),
    }
}

impl<'a> Reader<'a> {
    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn take_while(&mut self, fits: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !fits(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn take_until(&mut self, end: &str) -> Result<&'a str, String> {
        let (taken, rest) = self.rest.split_once(end).ok_or_else(|| format!("{end:?} is missing"))?;
        self.rest = rest;
        Ok(taken)
    }

    /// Blanks, comments and continued lines.
    fn skip_blanks(&mut self) -> Result<(), String> {
        loop {
            self.take_while(|c| c.is_whitespace() && !matches!(c, '\n' | '\r'));
            if self.eat("<#") {
                self.take_until("#>")?;
            } else if self.eat("#") {
                self.take_while(|c| !matches!(c, '\n' | '\r'));
            } else if !self.eat("`\n") {
                return Ok(());
            }
        }
    }

    fn statements(&mut self, closing: Option<char>) -> Result<String, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err("it nests too deeply".to_owned());
        }
        let mut sequence = Sequence::default();
        loop {
            self.skip_blanks()?;
            let operators = [("&&", "&&"), ("||", "||"), ("|", "|"), (";", ";"), ("\n", ";"), ("\r", ";")];
            if let Some((_, operator)) = operators.into_iter().find(|(written, _)| self.eat(written)) {
                sequence.operator(operator);
            } else if self.rest.is_empty() || self.rest.starts_with([')', '}']) {
                self.depth -= 1;
                let is_closed = self.next() == closing;
                return if is_closed { Ok(sequence.finish()) } else { Err("its brackets do not match".to_owned()) };
            } else if let Some(statement) = self.statement()? {
                sequence.command(&statement);
            }
        }
    }

    /// `None` for a beginning that a whole statement follows, such as `return` or a key in a table.
    fn statement(&mut self) -> Result<Option<String>, String> {
        let start = self.rest;
        let is_variable = self.eat("$");
        let name = self.take_while(|c| is_name(c) || c == ':' || (c == '-' && !is_variable));
        let is_whole_word = self.rest.is_empty() || self.rest.starts_with([' ', '\t', '\n', '(', '{', ';']);
        self.skip_blanks()?;
        if is_variable && (self.eat("=") || self.eat("+=") || self.eat("in ")) {
            return self.assignment(&variable_name(name)).map(Some);
        }
        if !is_variable && !name.is_empty() {
            if self.eat("=") || (is_whole_word && is_one_of(name, "return|throw")) {
                return Ok(None);
            }
            let is_loop = name.eq_ignore_ascii_case("foreach") && self.rest.starts_with('(');
            if is_loop || (is_whole_word && is_one_of(name, KEYWORDS)) {
                return self.clause().map(Some);
            }
        }
        self.rest = start;
        self.command().map(Some)
    }

    /// What follows a keyword, up to the end of its block. The block may or may not run.
    fn clause(&mut self) -> Result<String, String> {
        let mut parts = Sequence::default();
        loop {
            self.take_while(|c| !"(){};|&$'\"#".contains(c));
            if self.eat("(") {
                parts.command(&self.statements(Some(')'))?);
                if self.rest.trim_start().starts_with('{') {
                    continue;
                }
            } else if self.eat("{") {
                parts.command(&self.statements(Some('}'))?);
            } else {
                return Err("a keyword has no block".to_owned());
            }
            return Ok(format!("if :; then {}; fi", parts.finish()));
        }
    }

    /// A value that is one word is kept. Any other is the output of its commands.
    fn assignment(&mut self, name: &str) -> Result<String, String> {
        self.rest = self.rest.trim_start();
        if self.rest.starts_with(['\'', '"']) {
            let (start, value) = (self.rest, self.word(true)?);
            self.skip_blanks()?;
            if self.rest.is_empty() || self.rest.starts_with([';', '\n', '\r', ')', '}']) {
                return Ok(format!("{name}={}", value.finish()));
            }
            if value.has_expansion {
                let rest = self.arguments(vec!["echo".to_owned(), value.finish()], true)?;
                return Ok(format!("{name}=\"$( {rest} )\""));
            }
            self.rest = start;
        }
        let is_keyword = is_one_of(self.rest.split([' ', '(']).next().unwrap_or_default(), KEYWORDS);
        if is_keyword {
            return Ok(format!("{name}={UNKNOWN}"));
        }
        let mut pipeline = vec![self.command()?];
        while !self.rest.starts_with("||") && self.eat("|") {
            self.rest = self.rest.trim_start();
            pipeline.push(self.command()?);
        }
        Ok(format!("{name}=\"$( {} )\"", pipeline.join(" | ")))
    }

    fn command(&mut self) -> Result<String, String> {
        let is_called = self.eat("&") || self.eat(". ");
        self.skip_blanks()?;
        if is_called && self.eat("{") {
            return Ok(format!("( {} )", self.statements(Some('}'))?));
        }
        if self.rest.is_empty() || self.rest.starts_with([';', '\n', '\r', '|', ')', '}', '&']) {
            return Ok(":".to_owned());
        }
        let is_number = self.rest.split([' ', ';', ')']).next().is_some_and(|word| word.parse::<f64>().is_ok());
        if !is_called && (is_number || self.rest.starts_with(['$', '(', '[', '{', '\'', '"', '@', '-', '!', ',', '+']))
        {
            return self.arguments(vec!["echo".to_owned()], true);
        }
        let name = self.word(false)?;
        if name.has_expansion {
            self.doubt = Some("a variable names the program".to_owned());
        }
        self.arguments(vec![name.finish()], false)
    }

    fn arguments(&mut self, mut words: Vec<String>, is_expression: bool) -> Result<String, String> {
        loop {
            self.skip_blanks()?;
            if self.rest.is_empty() || self.rest.starts_with([';', '\n', '\r', '|', ')', '}', '&']) {
                return Ok(words.join(" "));
            }
            if self.eat(",") {
                words.push(",".to_owned());
                self.rest = self.rest.trim_start();
            } else if let Some(redirect) = self.redirect()? {
                words.push(redirect);
            } else if is_expression && self.rest.starts_with('=') {
                // `[string]$a = ...` and `$a.b = ...`: what follows is a statement of its own.
                self.next();
                return Ok(words.join(" "));
            } else {
                words.push(self.word(is_expression)?.finish());
            }
        }
    }

    fn redirect(&mut self) -> Result<Option<String>, String> {
        let after_stream = self.rest.strip_prefix(['1', '2', '3', '4', '5', '6', '*']).unwrap_or(self.rest);
        let Some(after) = after_stream.strip_prefix('>') else { return Ok(None) };
        let stream = if self.rest.starts_with(['>', '1', '*']) { "" } else { "2" };
        self.rest = after;
        if self.eat("&1") {
            return Ok(Some("2>&1".to_owned()));
        }
        let operator = if self.eat(">") { ">>" } else { ">" };
        self.skip_blanks()?;
        Ok(Some(format!("{stream}{operator}{}", self.word(false)?.finish())))
    }

    fn word(&mut self, is_expression: bool) -> Result<Spelling, String> {
        let (mut word, length) = (Spelling::default(), self.rest.len());
        if self.rest.starts_with('<') {
            return Err("PowerShell has no `<`".to_owned());
        }
        if self.rest.starts_with("--%") || self.rest.strip_prefix('@').is_some_and(|rest| rest.starts_with(is_name)) {
            self.doubt = Some("its arguments cannot be followed".to_owned());
        }
        while let Some(c) = self.rest.chars().next() {
            let is_first = self.rest.len() == length;
            if c.is_whitespace() || ";|)},&".contains(c) || (!is_first && "({>".contains(c)) {
                break;
            }
            if is_first && self.here_string(&mut word)? {
                break;
            }
            if is_first && (self.eat("(") || self.eat("@(")) {
                word.expand(&self.group()?);
                self.members(&mut word, "")?;
            } else if is_first && (self.eat("{") || self.eat("@{")) {
                word.expand(&format!("\"$( {} )\"", self.statements(Some('}'))?));
            } else if is_first && is_expression && self.eat("[") {
                let class = self.take_until("]")?.rsplit('.').next().unwrap_or_default();
                self.members(&mut word, class)?;
            } else {
                self.next();
                match c {
                    '\'' | '"' => self.string(c, &mut word, is_expression)?,
                    '`' => self.next().into_iter().for_each(|escaped| word.push(escaped)),
                    '$' if self.variable(&mut word)? && is_first => self.members(&mut word, "")?,
                    '$' => {}
                    _ => word.push(c),
                }
            }
        }
        if self.rest.len() == length { Err("a word is missing".to_owned()) } else { Ok(word) }
    }

    /// After `(`. `Join-Path` is how PowerShell spells a path, so its value is worked out.
    fn group(&mut self) -> Result<String, String> {
        let inner = self.statements(Some(')'))?;
        let joined = inner.get(..12).filter(|name| name.eq_ignore_ascii_case("'join-path' ")).map(|_| &inner[12..]);
        let is_plain = |part: &&str| part.matches('\'').count().is_multiple_of(2) && part.starts_with(['\'', '"']);
        let parts: Vec<&str> = joined.into_iter().flat_map(|rest| rest.split(' ')).collect();
        if joined.is_some_and(|rest| !rest.contains("$(") && !rest.contains("'-")) && parts.iter().all(is_plain) {
            return Ok(parts.join("/"));
        }
        Ok(format!("\"$( {inner} )\""))
    }

    /// `.Property` and `.Method(...)` after a value, or `::Method(...)` after a class.
    fn members(&mut self, word: &mut Spelling, mut class: &str) -> Result<(), String> {
        while self.eat("::") || (self.rest.get(1..).is_some_and(|rest| rest.starts_with(is_name)) && self.eat(".")) {
            let name = self.take_while(is_name);
            word.expand(UNKNOWN);
            if self.eat("(") {
                let call = format!("{class}::{name}");
                let inner = match TABLE.calls.iter().find(|(calls, _)| is_one_of(&call, calls)) {
                    Some((_, cmdlet)) => self.call_as(cmdlet)?,
                    None => {
                        if !is_one_of(name, &TABLE.plain_methods) || class.eq_ignore_ascii_case("file") {
                            self.doubt = Some(format!("the method {name} is not known"));
                        }
                        self.statements(Some(')'))?
                    }
                };
                word.expand(&format!("\"$( {inner} )\""));
            }
            class = "";
        }
        Ok(())
    }

    /// A method's arguments, up to its closing bracket, as those of a cmdlet.
    fn call_as(&mut self, cmdlet: &str) -> Result<String, String> {
        let arguments = self.statements(Some(')'))?;
        let arguments = arguments.strip_prefix("echo ").ok_or("a method's arguments cannot be read")?;
        Ok(format!("{cmdlet} {}", arguments.replacen(" , ", " ", 1)))
    }

    /// After `$`. Returns whether it was one.
    fn variable(&mut self, word: &mut Spelling) -> Result<bool, String> {
        if self.eat("(") {
            word.expand(&self.group()?);
            return Ok(true);
        }
        let name = if self.eat("{") { self.take_until("}")? } else { self.take_while(|c| is_name(c) || c == ':') };
        let lower = name.to_lowercase();
        match lower.strip_prefix("env:").ok_or(lower.as_str()) {
            Ok(name) | Err(name @ ("home" | "pwd" | "profile")) => word.expand(&TABLE.variable(name)),
            Err("") => word.push('$'),
            Err("null") => word.expand("/dev/null"),
            Err(name @ ("true" | "false")) => word.expand(&quoted(name)),
            // `${C:\a}` is that file's content.
            Err(name) if name.contains(['/', '\\', '.']) => return Err("a variable names a file".to_owned()),
            Err(name) => word.expand(&format!("\"${{{}}}\"", variable_name(name))),
        }
        Ok(!name.is_empty())
    }

    /// After the opening quote.
    fn string(&mut self, quote: char, word: &mut Spelling, is_expression: bool) -> Result<(), String> {
        loop {
            match self.next().ok_or("a quote is not closed")? {
                c if c == quote && !self.rest.starts_with(quote) => break,
                c if c == quote => word.push(self.next().unwrap_or(c)),
                c if quote == '"' => self.expandable(c, word)?,
                c => word.push(c),
            }
        }
        if is_expression { self.members(word, "") } else { Ok(()) }
    }

    fn expandable(&mut self, c: char, word: &mut Spelling) -> Result<(), String> {
        match c {
            '$' => drop(self.variable(word)?),
            '`' => word.push(self.next().map_or(c, |escaped| if escaped == 'n' { '\n' } else { escaped })),
            _ => word.push(c),
        }
        Ok(())
    }

    fn here_string(&mut self, word: &mut Spelling) -> Result<bool, String> {
        if self.eat("@'\n") {
            self.take_until("\n'@")?.chars().for_each(|c| word.push(c));
        } else if self.eat("@\"\n") {
            while !self.eat("\n\"@") {
                let c = self.next().ok_or("a here-string is not closed")?;
                self.expandable(c, word)?;
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}
