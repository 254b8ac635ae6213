//! Makes names and other untrusted text safe to print.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

use camino::Utf8PathBuf;

/// Escapes whatever could end a line, move the cursor or reorder text, so that a name cannot forge
/// a footer.
pub(crate) fn one_line(text: &str) -> Cow<'_, str> {
    let unsafe_to_show = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(unsafe_to_show) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if unsafe_to_show(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// The path as callers see it. Bytes that are not UTF-8 become `\xNN`, so distinct names stay
/// distinct.
pub(crate) fn utf8(path: &Path) -> Utf8PathBuf {
    let bytes = dunce::simplified(path).as_os_str().as_encoded_bytes();
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text.into()
}

/// At most `limit` bytes of `text`, with an ellipsis where it was cut.
pub(crate) fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", &text[..text.floor_char_boundary(limit)]))
}

/// "1 file", "2 files".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first `most` items with commas between them, and how many more there are.
pub(crate) fn listed(mut items: impl Iterator<Item = String>, most: usize) -> String {
    let shown = items.by_ref().take(most).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

pub(crate) const BOM: &str = "\u{feff}";

pub(crate) fn without_bom(text: &str) -> &str {
    text.strip_prefix(BOM).unwrap_or(text)
}

/// Splits a line into its text and its ending: CRLF, LF or nothing.
pub(crate) fn split_ending(line: &[u8]) -> (&[u8], &[u8]) {
    let ending = match line {
        [.., b'\r', b'\n'] => 2,
        [.., b'\n'] => 1,
        _ => 0,
    };
    line.split_at(line.len() - ending)
}

/// The lines of `bytes`, each with its ending.
pub(crate) fn lines(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

/// The number, from 1, of the line that holds `offset`.
pub(crate) fn line_at(bytes: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &bytes[..offset.min(bytes.len())]).count() + 1
}

/// RFC 3339, in UTC.
#[cfg(feature = "tools")]
pub(crate) fn timestamp(time: std::time::SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default())
}

/// The text to judge. One word is a whole command. Several are quoted, so that what runs is what was judged.
pub(crate) fn shell_text(words: &[String]) -> String {
    if let [whole] = words { whole.clone() } else { shell_words(words) }
}

/// Words quoted so that a shell reads them back as they are.
pub(crate) fn shell_words(words: &[String]) -> String {
    let quoted = |(index, word): (usize, &String)| {
        // A first word must not read as an assignment.
        let is_plain = |c: char| c.is_alphanumeric() || "-_./:@%+,".contains(c) || (c == '=' && index > 0);
        if !word.is_empty() && word.chars().all(is_plain) {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.iter().enumerate().map(quoted).collect::<Vec<_>>().join(" ")
}

pub(crate) fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}

pub(crate) fn random_name() -> String {
    format!("{:016x}", getrandom::u64().expect("the system has a source of random numbers"))
}
