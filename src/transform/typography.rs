//! Reads typographic quotes, dashes and spaces as their plain forms, and blanks inside a line as one space.

use std::ops::Range;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use similar::{Algorithm, DiffTag};

use super::loose::indent;
use crate::text::lines;

const PATIENCE: Duration = Duration::from_millis(200);

/// A word, a run of blanks or one other character.
struct Token<'a> {
    written: &'a [u8],
    plain: &'a [u8],
}

/// The length and the plain form of the typographic character that `text` starts with.
fn typographic(text: &[u8]) -> Option<(usize, &'static [u8])> {
    if text.first()?.is_ascii() {
        return None;
    }
    let c = text[..text.len().min(3)].utf8_chunks().next()?.valid().chars().next()?;
    let plain: &[u8] = match c {
        '\u{2018}'..='\u{201b}' => b"'",
        '\u{201c}'..='\u{201f}' => b"\"",
        '\u{2010}'..='\u{2015}' | '\u{2212}' => b"-",
        '\u{2026}' => b"...",
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => b" ",
        _ => return None,
    };
    Some((c.len_utf8(), plain))
}

fn tokens(text: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = text.get(at..).filter(|rest| !rest.is_empty())?;
        let blanks = indent(rest);
        let starts_line = at == 0 || text[at - 1] == b'\n';
        let (len, plain) = if !blanks.is_empty() {
            (blanks.len(), if starts_line { blanks } else { b" " })
        } else if let Some(found) = typographic(rest) {
            found
        } else if rest.starts_with(b"...") {
            (3, &rest[..3])
        } else {
            let len = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count().max(1);
            (len, &rest[..len])
        };
        at += len;
        Some(Token { written: &rest[..len], plain })
    })
}

pub(super) fn plain(text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    for token in tokens(text) {
        plain.extend_from_slice(token.plain);
    }
    plain
}

/// The part of `text` that became `region` of its plain form. `None` if that cuts a character.
pub(super) fn region_as_written(text: &[u8], region: Range<usize>) -> Option<Range<usize>> {
    let offset_as_written = |wanted: usize| {
        let (mut plain, mut written) = (0, 0);
        for token in tokens(text) {
            if wanted < plain + token.plain.len() {
                return (wanted == plain || token.plain == token.written).then_some(written + wanted - plain);
            }
            plain += token.plain.len();
            written += token.written.len();
        }
        Some(written)
    };
    Some(offset_as_written(region.start)?..offset_as_written(region.end)?)
}

fn inner_blanks(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let tokens = lines(text).flat_map(|line| tokens(line.trim_ascii()));
    tokens.filter(|token| token.plain == b" ").map(|token| token.written)
}

/// A tab may stand for any number of spaces, but one space never stands for two.
pub(super) fn is_spaced_alike(one: &[u8], other: &[u8]) -> bool {
    let is_alike = |(one, other): (&[u8], &[u8])| {
        one.contains(&b'\t') || other.contains(&b'\t') || indent(one).len().max(1) == indent(other).len().max(1)
    };
    inner_blanks(one).zip(inner_blanks(other)).all(is_alike)
}

/// `new`, with the file's own characters wherever the caller only repeated those of `old`.
pub(super) fn respelled(in_file: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let repeated: FxHashSet<&[u8]> = tokens(old).map(|token| token.written).collect();
    let [have, want] = [in_file, new].map(|text| tokens(text).collect::<Vec<_>>());
    let [have_plain, want_plain] =
        [&have, &want].map(|tokens| tokens.iter().map(|token| token.plain).collect::<Vec<_>>());
    let deadline = Some(Instant::now() + PATIENCE);
    let mut out = Vec::new();
    for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, &have_plain, &want_plain, deadline) {
        for (offset, token) in want[operation.new_range()].iter().enumerate() {
            let is_kept = operation.tag() == DiffTag::Equal && repeated.contains(token.written);
            out.extend(if is_kept { have[operation.old_range().start + offset].written } else { token.written });
        }
    }
    out
}
