//! A secret that is known by the name that it is assigned to, in the syntaxes of shells, JSON, YAML, TOML, XML and code.

use std::ops::Range;

use super::noise::after_colours;
use super::probe::{Probe, Risk};
use super::random::{LEAST_GENERATED_BYTES, is_generated};
use super::shapes::LOOK_BACK_BYTES;
use super::values::{is_plain_setting, is_worth_learning, surely_names_a_secret};

/// What is sought in a text, and what its mask is called. Every secret's name has one of these.
pub(super) const CUES: [(&str, &str); 10] = [
    ("key", "KEY"),
    ("token", "TOKEN"),
    ("secret", "SECRET"),
    ("pass", "PASSWORD"),
    ("pwd", "PASSWORD"),
    ("credential", "SECRET"),
    ("auth", "SECRET"),
    ("bearer", "TOKEN"),
    ("salt", "SECRET"),
    ("_pat", "TOKEN"),
];
/// How a dotenv file's name starts, where a search prints it before a line.
pub(super) const DOTENV_CUE: &str = ".env";

/// These bound what a stream holds back.
const MAX_NAME_BYTES: usize = 64;
const MAX_VALUE_BYTES: usize = 2048;
const MOST_BLANKS: usize = 40;
const QUOTES: &[u8] = b"\"'`";
/// What an `Authorization` header puts before its value.
pub(super) const SCHEMES: [&str; 3] = ["bearer ", "basic ", "token "];

/// Reads a text from left to right, past colour codes, and notes whether it ever ran out.
struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    has_run_out: bool,
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

impl<'a> Reader<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0, has_run_out: false }
    }

    fn peek(&mut self) -> Option<u8> {
        let rest = after_colours(&self.text[self.at..]);
        self.has_run_out |= rest.is_empty();
        self.at = self.text.len() - rest.len();
        rest.first().copied()
    }

    /// Up to `most` bytes that pass, without the codes among them, and where they lie.
    fn run(&mut self, most: usize, passes: impl Fn(u8) -> bool) -> (Vec<u8>, Range<usize>) {
        self.peek();
        let (mut bytes, mut place) = (Vec::new(), self.at..self.at);
        while bytes.len() < most
            && let Some(byte) = self.peek().filter(|&byte| passes(byte))
        {
            bytes.push(byte);
            self.at += 1;
            place.end = self.at;
        }
        (bytes, place)
    }

    fn skip(&mut self, most: usize, passes: impl Fn(u8) -> bool) -> usize {
        let mut count = 0;
        while count < most && self.peek().is_some_and(&passes) {
            self.at += 1;
            count += 1;
        }
        count
    }

    fn blanks(&mut self) -> usize {
        self.skip(MOST_BLANKS, |byte| matches!(byte, b' ' | b'\t'))
    }

    /// Takes all of a word, in any case, or nothing.
    fn take(&mut self, word: &str) -> bool {
        let start = self.at;
        let is_there = word.bytes().all(|wanted| self.skip(1, |byte| byte.eq_ignore_ascii_case(&wanted)) == 1);
        self.at = if is_there { self.at } else { start };
        is_there
    }

    /// Inside JSON, a quote has a backslash.
    fn quote(&mut self) -> Option<u8> {
        let start = self.at;
        self.take("\\");
        let quote = self.peek().filter(|byte| QUOTES.contains(byte));
        self.at = if quote.is_some() { self.at + 1 } else { start };
        quote
    }

    /// Passes what joins a name to its value. A blank alone does that only if it `may_be_blank`.
    fn operator(&mut self, may_be_blank: bool) -> bool {
        let was_quoted = self.quote().is_some();
        self.take("]");
        let blanks = self.blanks();
        if self.take(":") {
            // A type, as in `token: &str = "..."`.
            let start = self.at;
            self.blanks();
            self.skip(24, |byte| byte.is_ascii_alphabetic() || b"&'[]?".contains(&byte));
            if !(self.blanks() > 0 && self.take("=")) {
                self.at = start;
                self.take("=");
            }
            return true;
        }
        if self.take("=") {
            self.skip(1, |byte| byte == b'>');
            return true;
        }
        // As in `setenv("TOKEN", "...")`, `<add key="Token" value="...">` and `<token>...`.
        let is_joined = if was_quoted { self.take(",") || self.take("value=") } else { blanks == 0 && self.take(">") };
        is_joined || (may_be_blank && blanks > 0)
    }

    fn value(&mut self, passes_unquoted: fn(u8) -> bool) -> Option<(Vec<u8>, Range<usize>)> {
        self.blanks();
        let quote = self.quote();
        SCHEMES.iter().any(|scheme| self.take(scheme));
        let is_quoted_text = |byte: u8| byte > b' ' && byte != b'\\' && Some(byte) != quote;
        let value = self
            .run(MAX_VALUE_BYTES, |byte| if quote.is_some() { is_quoted_text(byte) } else { passes_unquoted(byte) });
        // A call or an index is code.
        (quote.is_some() || !matches!(self.peek(), Some(b'(' | b'['))).then_some(value)
    }
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=_-.~".contains(&byte)
}

fn may_take_a_blank(name: &str) -> bool {
    name.starts_with("--") || ["bearer", "password"].iter().any(|word| name.eq_ignore_ascii_case(word))
}

/// The part of a name that lies before its cue, less any colour codes. `None` if it is a file's name.
fn start_of_name(before: &[u8]) -> Option<String> {
    let (mut rest, mut plain) = (&before[before.len().saturating_sub(LOOK_BACK_BYTES)..], Vec::new());
    while let [byte, after @ ..] = after_colours(rest) {
        plain.push(*byte);
        rest = after;
    }
    let start = plain.iter().rposition(|&byte| !is_name_byte(byte) && byte != b'.').map_or(0, |at| at + 1);
    let start = start + usize::from(plain[..start].ends_with(b"\\") && start < plain.len());
    (!plain[..start].ends_with(b"/") || plain[..start].ends_with(b"//"))
        .then(|| String::from_utf8_lossy(&plain[start..]).into_owned())
}

/// Whether the name at the start of `text` is surely followed by no value. Most cues are words in a sentence or names in
/// code, and this is much quicker than a [`Reader`].
fn is_surely_unassigned(text: &[u8]) -> bool {
    let name = text.iter().take(MAX_NAME_BYTES).take_while(|&&byte| is_name_byte(byte)).count();
    match &text[name..] {
        [b' ', rest @ ..] => {
            let word = rest.iter().take(LEAST_GENERATED_BYTES).take_while(|byte| byte.is_ascii_alphabetic()).count();
            let is_scheme =
                SCHEMES.iter().any(|scheme| rest[..word].eq_ignore_ascii_case(scheme.trim_end().as_bytes()));
            (1..LEAST_GENERATED_BYTES).contains(&word)
                && !is_scheme
                && matches!(rest.get(word), Some(b' ' | b'\n' | b','))
        }
        [b'\n' | b',' | b'.' | b';' | b'(' | b')' | b'/', ..] => true,
        _ => false,
    }
}

/// `text` starts with what may be a cue.
pub(super) fn probe(cue: &[u8], key: &'static str, before: &[u8], text: &[u8], is_last: bool) -> Probe<'static> {
    if !text.starts_with(cue) {
        return Probe::undecided_if(!is_last && cue.starts_with(text), Risk::Slight);
    }
    if is_surely_unassigned(text) {
        return Probe::Nothing;
    }
    let mut reader = Reader::new(text);
    reader.skip(MAX_NAME_BYTES, is_name_byte);
    let value = reader.operator(true).then(|| reader.value(is_token_byte)).flatten().unwrap_or_default();
    if reader.has_run_out && !is_last {
        return Probe::Undecided(if value.0.len() < 8 { Risk::Slight } else { Risk::Real });
    }
    let (value, place) = value;
    let is_named = || {
        let mut reader = Reader::new(text);
        let name = start_of_name(before)? + &String::from_utf8_lossy(&reader.run(MAX_NAME_BYTES, is_name_byte).0);
        let is_secret = name.eq_ignore_ascii_case("bearer") || surely_names_a_secret(&name, &value);
        Some(is_secret && reader.operator(may_take_a_blank(&name)))
    };
    if is_generated(&value) && is_named() == Some(true) {
        return Probe::Secret { skip: place.start, len: place.end, key };
    }
    Probe::Nothing
}

/// A line that a search has printed after the name of a dotenv file, as in `../shop/.env:3:KEY=value`.
pub(super) fn probe_found_line(text: &[u8], is_last: bool) -> Probe<'static> {
    let mut reader = Reader::new(text);
    let mut read = || {
        let file =
            reader.take(DOTENV_CUE).then(|| reader.run(MAX_NAME_BYTES, |byte| is_name_byte(byte) || byte == b'.').0)?;
        let file = String::from_utf8_lossy(&file).to_lowercase();
        let is_example =
            ["example", "sample", "template", "dist", "defaults", "schema"].iter().any(|word| file.contains(word));
        let is_code = [".ts", ".js", ".mjs", ".py", ".rs", ".go", ".md"].iter().any(|end| file.ends_with(end));
        if is_example || is_code || !(file.is_empty() || file == "rc" || file.starts_with(['.', '-'])) {
            return None;
        }
        // A line of context has dashes for the colons, so its key was read as part of the file's name.
        let name = if reader.take(":") {
            if reader.skip(8, |byte| byte.is_ascii_digit()) > 0 && !reader.take(":") {
                return None;
            }
            reader.take("export ");
            String::from_utf8_lossy(&reader.run(MAX_NAME_BYTES, is_name_byte).0).into_owned()
        } else {
            file.rsplit_once('-').filter(|(rest, _)| rest.ends_with(|c: char| c.is_ascii_digit()))?.1.to_owned()
        };
        let (value, place) =
            (!name.is_empty() && reader.take("=")).then(|| reader.run(MAX_VALUE_BYTES, |byte| byte >= b' '))?;
        let value = String::from_utf8_lossy(&value);
        (!is_plain_setting(&name, value.trim().trim_matches(['"', '\'']))).then_some(place)
    };
    match read() {
        _ if reader.has_run_out && !is_last => Probe::Undecided(if reader.at < 16 { Risk::Slight } else { Risk::Real }),
        Some(place) => Probe::Secret { skip: place.start, len: place.end, key: "SECRET" },
        None => Probe::Nothing,
    }
}

/// The settings that hold a secret, in a file of any syntax that is known to be there for that.
pub(crate) fn secret_assignments(text: &[u8]) -> Vec<(String, String)> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(start) = text[at..].iter().position(|&byte| is_name_byte(byte)).map(|start| at + start) {
        let len = text[start..].iter().take_while(|&&byte| is_name_byte(byte)).count();
        at = start + len;
        let name = String::from_utf8_lossy(&text[start..at]);
        let mut reader = Reader::new(&text[at..]);
        if len > MAX_NAME_BYTES || !reader.operator(may_take_a_blank(&name)) {
            continue;
        }

        let Some((value, _)) = reader.value(|byte| byte > b' ' && !b"<,;\"'".contains(&byte)) else { continue };
        let value = String::from_utf8_lossy(&value);
        if is_worth_learning(&name, &value) {
            found.push((name.into_owned(), value.into_owned()));
        }
    }
    found
}
