//! Finds runs of whole lines, allowing for trailing blanks, one common indent, and tabs against spaces.

use std::cell::OnceCell;
use std::ops::Range;

use memchr::memmem::Finder;

use super::lines::Lines;
use crate::error::{Code, Failure};

/// Past this many look-alikes, a run is not unique enough to be worth comparing further.
pub(super) const MOST_CANDIDATES: usize = 1000;
/// The likeliest first.
const TAB_WIDTHS: [usize; 5] = [4, 2, 8, 3, 1];

/// How the file's indent differs from the caller's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shift<'a> {
    Add(&'a [u8]),
    Remove(&'a [u8]),
    /// The file has a tab where the caller has this many spaces.
    ToTabs(usize),
    /// The file has this many spaces where the caller has a tab.
    ToSpaces(usize),
}

pub(super) fn indent(line: &[u8]) -> &[u8] {
    &line[..line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()]
}

pub(super) fn columns(line: &[u8], tab: usize) -> usize {
    indent(line).iter().fold(0, |column, &byte| if byte == b'\t' { column + tab - column % tab } else { column + 1 })
}

impl<'a> Shift<'a> {
    pub(super) const NONE: Self = Self::Add(b"");

    /// The one way in which the file's lines are indented unlike `wanted`, if there is one.
    pub(super) fn between(file: impl Iterator<Item = &'a [u8]>, wanted: &[&'a [u8]]) -> Option<Self> {
        let pairs = file.zip(wanted).filter(|(have, _)| !have.trim_ascii().is_empty());
        let indents: Vec<(&[u8], &[u8])> = pairs.map(|(have, want)| (indent(have), indent(want))).collect();
        let has_tabs = indents.iter().any(|(have, _)| have.contains(&b'\t'));
        let wants_tabs = indents.iter().any(|(_, want)| want.contains(&b'\t'));
        if has_tabs != wants_tabs {
            for tab in TAB_WIDTHS {
                if indents.iter().all(|(have, want)| columns(have, tab) == columns(want, tab)) {
                    return Some(if has_tabs { Self::ToTabs(tab) } else { Self::ToSpaces(tab) });
                }
            }
        }
        let mut shifts = indents.iter().map(|(have, want)| {
            have.strip_suffix(*want).map(Self::Add).or_else(|| want.strip_suffix(*have).map(Self::Remove))
        });
        let first = shifts.next().unwrap_or(Some(Self::NONE));
        if shifts.all(|shift| shift == first) { first } else { None }
    }

    /// Appends `line` with the file's indent.
    pub(super) fn write(self, line: &[u8], out: &mut Vec<u8>) -> Result<(), Failure> {
        let text = &line[indent(line).len()..];
        match self {
            _ if line.trim_ascii().is_empty() => out.extend(line),
            Self::Add(indent) => out.extend([indent, line].concat()),
            Self::Remove(indent) => out.extend(line.strip_prefix(indent).ok_or_else(|| {
                Failure::new(
                    Code::NoMatch,
                    "the old text matches only with less indent, and the new text has too little to lose",
                )
            })?),
            Self::ToTabs(tab) => {
                let width = columns(line, tab);
                out.extend([&b"\t".repeat(width / tab), &b" ".repeat(width % tab), text].concat());
            }
            Self::ToSpaces(tab) => out.extend([&b" ".repeat(columns(line, tab)), text].concat()),
        }
        Ok(())
    }

    /// What differed, for a note.
    pub(super) fn difference(self) -> &'static str {
        match self {
            Self::Add([]) => "trailing blanks",
            Self::Add(_) | Self::Remove(_) => "indent, which the new text was given too",
            Self::ToTabs(_) => "indent: the file has tabs, which the new text was given too",
            Self::ToSpaces(_) => "indent: the file has spaces for tabs, which the new text was given too",
        }
    }
}

/// A file's lines, searchable by their trimmed text.
pub(super) struct Runs<'a> {
    pub(super) lines: &'a Lines<&'a [u8]>,
    /// Made at the first search, since it can be as large as the file.
    trimmed: OnceCell<Lines<Vec<u8>>>,
}

/// Each trimmed line between newlines.
fn trimmed<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut trimmed = vec![b'\n'];
    for line in lines {
        trimmed.extend_from_slice(line.trim_ascii());
        trimmed.push(b'\n');
    }
    trimmed
}

impl<'a> Runs<'a> {
    pub(super) fn new(lines: &'a Lines<&'a [u8]>) -> Self {
        Self { lines, trimmed: OnceCell::new() }
    }

    /// The lines in `starts` from which `wanted` follows, blanks at both ends of each line aside.
    pub(super) fn candidates(&self, wanted: &[&[u8]], starts: Range<usize>) -> Result<Vec<usize>, Failure> {
        let haystack = self.trimmed.get_or_init(|| Lines::new(trimmed(self.lines.from(0))));
        let needle = trimmed(wanted.iter().copied());
        let finder = Finder::new(&needle);
        // The haystack has one more line at its start, so its newline N comes before the file's line N.
        let (mut from, end) = (haystack.offset(starts.start + 1) - 1, haystack.offset(starts.end + wanted.len()));
        let mut found = Vec::new();
        while let Some(at) = haystack.bytes().get(from..end).and_then(|rest| finder.find(rest)) {
            if found.len() == MOST_CANDIDATES {
                return Err(too_many_alike());
            }
            found.push(haystack.line_of(from + at));
            from += at + 1;
        }
        Ok(found)
    }
}

pub(super) fn too_many_alike() -> Failure {
    let message = format!("more than {MOST_CANDIDATES} places look alike; include more of the surrounding lines");
    Failure::new(Code::Ambiguous, message)
}

/// Says where the places are that all match.
pub(super) fn ambiguous(what: &str, lines: impl Iterator<Item = usize>, advice: &str) -> Failure {
    let lines: Vec<String> = lines.take(6).map(|line| line.to_string()).collect();
    let more = if lines.len() > 5 { " and more" } else { "" };
    let lines = lines[..lines.len().min(5)].join(", ");
    Failure::new(Code::Ambiguous, format!("{what} matches more than once, at lines {lines}{more}; {advice}"))
}
