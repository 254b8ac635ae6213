//! Finds the lines that the text after `@@` names.

use std::ops::Range;

use memchr::memmem::{self, Finder};

use super::blocks::{File, block, depth, filled, first_word, stranger_around};
use crate::error::{Code, Failure};
use crate::transform::loose::{MOST_CANDIDATES, too_many_alike};

/// `diff -p` cuts a heading at 40 bytes and git at 80, even inside a word.
const SHORTEST_CUT_HEADING: usize = 36;
/// An inner hint that is outside the outer one's block may have this many readings.
const MOST_STRAY_READINGS: usize = 16;

/// What a V4A hunk's hints name.
#[derive(Default)]
pub(super) struct Hinted {
    /// Every line that the last hint in the file may mean, in order.
    pub(super) lines: Vec<usize>,
    /// Some hint is not in the file.
    pub(super) is_partial: bool,
}

impl Hinted {
    /// Each hint is sought in the block of the one before, else after it but in no other block.
    pub(super) fn find(file: &File<'_>, hints: &[&[u8]]) -> Result<Self, Failure> {
        let mut hinted = Self::default();
        for hint in hints {
            let lines = hinted.narrowed(file, hint)?;
            if lines.is_empty() {
                hinted.is_partial = true;
            } else {
                hinted.lines = lines;
            }
        }
        Ok(hinted)
    }

    fn narrowed(&self, file: &File<'_>, hint: &[u8]) -> Result<Vec<usize>, Failure> {
        let Some(&earliest) = self.lines.first() else { return lines_naming(file, hint, 0..file.len()) };
        let mut inside = Vec::new();
        for block in self.blocks(file) {
            inside.extend(lines_naming(file, hint, block.start + 1..block.end)?);
            if inside.len() > MOST_CANDIDATES {
                return Err(too_many_alike());
            }
        }
        inside.sort_unstable();
        inside.dedup();
        if !inside.is_empty() {
            return Ok(inside);
        }
        let later = lines_naming(file, hint, earliest + 1..file.len())?;
        if later.len() > MOST_STRAY_READINGS {
            return Err(too_many_alike());
        }
        let check = |line: usize| self.require_no_stranger(file, line, "the text after the next `@@`");
        let near: Vec<usize> = later.iter().copied().filter(|&line| check(line).is_ok()).collect();
        match later.first() {
            Some(&line) if near.is_empty() => check(line).map(|()| near),
            _ => Ok(near),
        }
    }

    pub(super) fn blocks<'s>(&'s self, file: &'s File<'_>) -> impl Iterator<Item = Range<usize>> + 's {
        self.lines.iter().filter_map(|&line| block(file, line))
    }

    /// Fails if `line` is in another block than the hinted line before it.
    pub(super) fn require_no_stranger(&self, file: &File<'_>, line: usize, what: &str) -> Result<(), Failure> {
        match self.lines.iter().rfind(|&&hint| hint < line) {
            Some(&hint) if stranger_around(file, hint, line).is_some() => {
                Err(in_another_block(Code::NoMatch, hint, what, line))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn in_another_block(code: Code, hint: usize, what: &str, line: usize) -> Failure {
    let (hint, line) = (hint + 1, line + 1);
    Failure::new(code, format!("the text after `@@` is at line {hint}, but {what} is in another block, at line {line}"))
}

fn holds_as_words(line: &[u8], hint: &[u8]) -> bool {
    let is_word =
        |byte: Option<&u8>| byte.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte > 127);
    memmem::find_iter(line, hint).any(|at| {
        !(is_word(hint.first()) && is_word(line[..at].last())
            || is_word(hint.last()) && is_word(line.get(at + hint.len())))
    })
}

/// The line around an offset.
fn line_at(text: &[u8], at: usize) -> Range<usize> {
    let start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1);
    start..memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |newline| at + newline + 1)
}

/// The lines that are the hint, or else those that hold it as whole words.
fn lines_naming(file: &File<'_>, hint: &[u8], within: Range<usize>) -> Result<Vec<usize>, Failure> {
    let (text, finder) = (&file.bytes()[..file.offset(within.end.max(within.start))], Finder::new(hint));
    let (mut whole, mut in_part) = (Vec::new(), Vec::new());
    let mut offset = file.offset(within.start);
    while let Some(at) = finder.find(&text[offset..]) {
        let span = line_at(text, offset + at);
        offset = span.end;
        let line = text[span.clone()].trim_ascii();
        let found = if line == hint { &mut whole } else { &mut in_part };
        if found.len() <= MOST_CANDIDATES && holds_as_words(line, hint) {
            found.push(file.line_of(span.start));
        }
    }
    let found = if whole.is_empty() { in_part } else { whole };
    if found.len() > MOST_CANDIDATES { Err(too_many_alike()) } else { Ok(found) }
}

/// The text after a unified hunk's line numbers: the last line before it that looked like a function's first.
#[derive(Debug, Clone, Copy)]
pub(super) struct Heading<'a>(pub(super) &'a [u8]);

/// What diff takes for a function's first line, unless it is told the language.
fn starts_with_name(line: &[u8]) -> bool {
    line.first().is_some_and(|&byte| byte.is_ascii_alphabetic() || b"_$".contains(&byte))
}

impl Heading<'_> {
    /// The last line before `end` that has the heading.
    pub(super) fn last_before(self, file: &File<'_>, end: usize) -> Option<usize> {
        let mut text = &file.bytes()[..file.offset(end)];
        loop {
            let span = line_at(text, memmem::rfind(text, self.0)?);
            if self.0.len() >= SHORTEST_CUT_HEADING || holds_as_words(&text[span.clone()], self.0) {
                return Some(file.line_of(span.start));
            }
            text = &text[..span.start];
        }
    }

    /// Whether old text on these lines could have been given this heading.
    pub(super) fn covers(self, file: &File<'_>, lines: Range<usize>) -> bool {
        let Some(own) = self.last_before(file, lines.end) else { return false };
        if own >= lines.start {
            return true;
        }
        let opener = file.get(own).unwrap_or_default();
        let mut between = file.from(own + 1).take(lines.start - own - 1);
        if starts_with_name(opener) && !between.any(starts_with_name) {
            return true;
        }
        if lines.is_empty() {
            // With no old text to go by, only a second definition of the same kind is proof.
            let is_rival = |text: &[u8]| depth(text) <= depth(opener) && first_word(text) == first_word(opener);
            return !file.from(own + 1).take(lines.start - own - 1).any(is_rival);
        }
        let first = filled(file, lines.start).next().map_or(lines.start, |(index, _)| index);
        stranger_around(file, own, first).is_none()
    }
}
