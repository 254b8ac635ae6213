//! Points to the nearest miss of a text that was not found, with invisible differences made visible.

use std::cmp::Reverse;
use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::lines::Lines;
use crate::error::{Code, Failure};
use crate::text::split_ending;

/// Bounds the memory that a file of like lines can take.
const MOST_RUNS_WEIGHED: usize = 100_000;
/// More than a failure quotes.
const MOST_BYTES_SHOWN: usize = 256;

/// Says that `wanted` is absent, and shows where the closest run first differs.
pub(super) fn nearest_miss(file: &Lines<&[u8]>, wanted: &[&[u8]], what: &str) -> Failure {
    let differing = |start: usize| {
        let differs = |(have, want): (&[u8], &&[u8])| split_ending(have).0 != split_ending(want).0;
        start + file.from(start).zip(wanted).position(differs).unwrap_or(0)
    };
    let sought = String::from_utf8_lossy(&wanted.concat()).into_owned();
    let what = match sought.chars().find(|&c| is_invisible(c)) {
        Some(c) => format!("{what}, which holds {},", c.escape_unicode()),
        None => what.to_owned(),
    };
    match most_shared_lines(file, wanted).map(differing).or_else(|| most_similar_line(file, wanted)) {
        Some(index) => {
            let line = split_ending(file.get(index).unwrap_or_default()).0;
            Failure::new(Code::NoMatch, format!("{what} was not found; the nearest miss is at line {}", index + 1))
                .quoting(visible(line, &sought).as_bytes())
        }
        None => Failure::new(Code::NoMatch, format!("{what} was not found, nor anything like it")),
    }
}

/// Blanks other than ASCII's, characters of no width, and accents that join the letter before.
fn is_invisible(c: char) -> bool {
    (c.is_whitespace() && !c.is_ascii())
        || matches!(c, '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{fe0f}' | '\u{feff}')
}

/// Escapes what cannot be seen. Where ASCII was sought, so is all else, since it may only look like ASCII.
fn visible(line: &[u8], sought: &str) -> String {
    let (mut shown, sought_ascii) = (String::new(), sought.is_ascii());
    for chunk in line[..line.len().min(MOST_BYTES_SHOWN)].utf8_chunks() {
        for c in chunk.valid().chars() {
            if is_invisible(c) || c.is_control() || (sought_ascii && !c.is_ascii()) {
                shown.extend(c.escape_default());
            } else {
                shown.push(c);
            }
        }
        let _ = write!(shown, "{}", chunk.invalid().escape_ascii());
    }
    shown
}

/// The start of the run with the most lines in common, longer lines counting for more.
fn most_shared_lines(file: &Lines<&[u8]>, wanted: &[&[u8]]) -> Option<usize> {
    let offsets: FxHashMap<&[u8], usize> =
        wanted.iter().enumerate().rev().map(|(offset, line)| (line.trim_ascii(), offset)).collect();
    let mut votes: FxHashMap<usize, usize> = FxHashMap::default();
    for (index, line) in file.from(0).map(<[u8]>::trim_ascii).enumerate().filter(|(_, line)| !line.is_empty()) {
        if let Some(start) = offsets.get(line).and_then(|&offset| index.checked_sub(offset)) {
            *votes.entry(start).or_default() += line.len();
        }
        if votes.len() == MOST_RUNS_WEIGHED {
            break;
        }
    }
    votes.into_iter().max_by_key(|&(start, weight)| (weight, Reverse(start))).map(|(start, _)| start)
}

/// The line that shares the most pairs of letters with the longest wanted line.
fn most_similar_line(file: &Lines<&[u8]>, wanted: &[&[u8]]) -> Option<usize> {
    let model = wanted.iter().map(|line| line.trim_ascii()).max_by_key(|line| line.len())?;
    let key = |pair: &[u8]| usize::from(pair[0].to_ascii_lowercase()) << 8 | usize::from(pair[1].to_ascii_lowercase());
    let mut pairs = vec![false; 1 << 16];
    for pair in model.windows(2) {
        pairs[key(pair)] = true;
    }
    let percent = |line: &[u8]| {
        let shared = line.windows(2).filter(|pair| pairs[key(pair)]).count().min(model.len());
        200 * shared / (line.len() + model.len()).max(1)
    };
    let scored = file.from(0).enumerate().map(|(index, line)| (percent(line.trim_ascii()), Reverse(index)));
    scored.max().filter(|&(percent, _)| percent >= 25).map(|(_, index)| index.0)
}
