//! A hidden file's `KEY=value`, wherever it turns up. Beside its key, even a plain word is known to be that file's value.

use std::sync::OnceLock;

use super::noise::{Agreement, after_colours, agreement, coloured_heads};
use super::probe::{HEAD_BYTES, Probe, Risk};
use super::spellings;

/// Of a longer value only the start is sought here, which bounds what a stream holds back.
const MAX_VALUE_BYTES: usize = 4 << 10;
/// Room for a column of aligned `=` signs.
const MOST_BLANKS: usize = 80;
const QUOTES: &[u8] = b"\"'`";

pub(super) struct Pair {
    key: String,
    value: String,
    /// Made when the key first turns up, which most never do.
    spellings: OnceLock<Vec<String>>,
}

impl Pair {
    pub(super) fn new(key: &str, value: &str) -> Self {
        let value = value[..value.floor_char_boundary(MAX_VALUE_BYTES)].to_owned();
        Self { key: key.to_owned(), value, spellings: OnceLock::new() }
    }

    /// The ways in which the value may be written, longest first.
    fn spellings(&self) -> &[String] {
        self.spellings.get_or_init(|| {
            let mut spellings = spellings::escaped(&self.value);
            spellings.push(self.value.clone());
            // A search prints the first line alone.
            spellings.extend(self.value.lines().next().map(str::to_owned));
            spellings.retain(|spelling| !spelling.is_empty());
            spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
            spellings.dedup();
            spellings
        })
    }

    pub(super) fn key(&self) -> &[u8] {
        self.key.as_bytes()
    }

    /// What the pair starts with. A short key is filled up with what may follow it.
    pub(super) fn starts(&self) -> Vec<Vec<u8>> {
        if let Some(head) = self.key.as_bytes().get(..HEAD_BYTES) {
            return [coloured_heads(head), vec![head.to_vec()]].concat();
        }
        let usual = ["=\"", "='", " =", "= "].map(|sign| format!("{}{sign}", self.key));
        let bare = self.spellings().iter().map(|value| format!("{}={value}", self.key));
        bare.chain(usual).map(String::into_bytes).collect()
    }

    pub(super) fn probe(&self, before: &[u8], text: &[u8], is_last: bool) -> Probe<'_> {
        if continues_a_name(before) {
            return Probe::Nothing;
        }
        let key = agreement(text, self.key.as_bytes(), false);
        if key.matched < self.key.len() {
            return Probe::undecided_if(!is_last && key.is_open, Risk::Slight);
        }
        let rest = after_blanks(after_quote(after_colours(&text[key.len..])));
        let [b'=' | b':', rest @ ..] = rest else {
            return Probe::undecided_if(!is_last && matches!(rest, [] | [b'\\']), Risk::Slight);
        };
        let bare = after_blanks(rest);
        if !is_last && matches!(after_quote(bare), [] | [b'\\']) {
            return Probe::Undecided(Risk::Slight);
        }
        let mut found = Probe::Nothing;
        for value in [after_colours(after_quote(bare)), bare] {
            found = found.or(self.probe_value(value, text.len() - value.len(), is_last));
        }
        found
    }

    fn probe_value(&self, text: &[u8], skip: usize, is_last: bool) -> Probe<'_> {
        for spelling in self.spellings().iter().map(String::as_bytes) {
            let Agreement { matched, len, is_open } = agreement(text, spelling, false);
            let after = &text[len..];
            if !is_last && (is_open || after.is_empty()) {
                return Probe::Undecided(Risk::Real);
            }
            if matched < spelling.len() {
                continue;
            }
            let is_cut = spelling.len() + char::MAX_LEN_UTF8 > MAX_VALUE_BYTES;
            if is_cut || !after.first().is_some_and(|&next| next.is_ascii_alphanumeric() || next == b'_') {
                return Probe::Secret { skip, len: skip + len, key: &self.key };
            }
        }
        Probe::Nothing
    }
}

/// `NAME=app` is not in `HOSTNAME=app`. A small letter may end an escape, as in `\n`, and `K` a colour code.
fn continues_a_name(before: &[u8]) -> bool {
    matches!(before.last(), Some(b'A'..=b'Z' | b'_')) && !before.ends_with(b"\x1b[K")
}

fn after_blanks(text: &[u8]) -> &[u8] {
    let blanks = text.iter().take(MOST_BLANKS).take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    after_colours(&text[blanks..])
}

/// Inside JSON, a quote has a backslash.
fn after_quote(text: &[u8]) -> &[u8] {
    match text {
        [b'\\', quote, rest @ ..] | [quote, rest @ ..] if QUOTES.contains(quote) => rest,
        _ => text,
    }
}
