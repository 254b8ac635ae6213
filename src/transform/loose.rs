//! Finds runs of whole lines, allowing for trailing blanks and one common indent.

use std::ops::Range;

use memchr::memmem::Finder;
use rustc_hash::FxHashMap;

use crate::error::{Code, Failure};
use crate::text::split_ending;

/// Past this many look-alikes, a run is not unique enough to be worth comparing further.
const MOST_CANDIDATES: usize = 1000;

/// How the file's indent differs from the caller's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shift<'a> {
    Add(&'a [u8]),
    Remove(&'a [u8]),
}

impl Shift<'_> {
    pub(super) const NONE: Self = Self::Add(b"");

    /// Appends `line` with the file's indent.
    pub(super) fn write(self, line: &[u8], out: &mut Vec<u8>) -> Result<(), Failure> {
        match self {
            _ if line.trim_ascii().is_empty() => out.extend(line),
            Self::Add(indent) => out.extend([indent, line].concat()),
            Self::Remove(indent) => out.extend(line.strip_prefix(indent).ok_or_else(|| {
                Failure::new(
                    Code::NoMatch,
                    "the old text matches only with less indent, and the new text has too little to lose",
                )
            })?),
        }
        Ok(())
    }
}

/// A file's lines, searchable by their trimmed text.
pub(super) struct Lines<'a> {
    pub(super) lines: Vec<&'a [u8]>,
    /// Each trimmed line between newlines.
    trimmed: Vec<u8>,
    /// Where the newline before each line is in `trimmed`.
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub(super) fn new(lines: Vec<&'a [u8]>) -> Self {
        let (mut trimmed, mut starts) = (vec![b'\n'], Vec::with_capacity(lines.len()));
        for line in &lines {
            starts.push(trimmed.len() - 1);
            trimmed.extend(line.trim_ascii());
            trimmed.push(b'\n');
        }
        Self { lines, trimmed, starts }
    }

    /// The lines in `range` from which `wanted` follows, blanks at both ends of each line aside.
    pub(super) fn candidates(&self, wanted: &[&[u8]], range: Range<usize>) -> Result<Vec<usize>, Failure> {
        let needle = Lines::new(wanted.to_vec()).trimmed;
        let finder = Finder::new(&needle);
        let offset = |line: usize| self.starts.get(line).copied().unwrap_or(self.trimmed.len() - 1);
        let (mut from, end) = (offset(range.start), offset(range.end) + 1);
        let mut found = Vec::new();
        while let Some(at) = self.trimmed.get(from..end).and_then(|rest| finder.find(rest)) {
            if found.len() == MOST_CANDIDATES {
                return Err(Failure::new(
                    Code::Ambiguous,
                    format!("more than {MOST_CANDIDATES} places look alike; include more of the surrounding lines"),
                ));
            }
            found.push(self.starts.partition_point(|&start| start < from + at));
            from += at + 1;
        }
        Ok(found)
    }

    /// The one indent by which the lines from `start` differ from `wanted`, if there is one.
    pub(super) fn shift<'w>(&self, start: usize, wanted: &[&'w [u8]]) -> Option<Shift<'w>>
    where
        'a: 'w,
    {
        let pairs =
            self.lines[start..].iter().zip(wanted).map(|(have, want)| (have.trim_ascii_end(), want.trim_ascii_end()));
        let mut shifts = pairs.filter(|(have, _)| !have.is_empty()).map(|(have, want)| {
            have.strip_suffix(want).map(Shift::Add).or_else(|| want.strip_suffix(have).map(Shift::Remove))
        });
        let first = shifts.next().unwrap_or(Some(Shift::NONE));
        first.filter(|_| shifts.all(|shift| shift == first))
    }

    /// Says that `wanted` is absent, and shows where the closest run first differs.
    pub(super) fn nearest_miss(&self, wanted: &[&[u8]], what: &str) -> Failure {
        let differing = |start: usize| {
            let same = |(have, want): (&&[u8], &&[u8])| split_ending(have).0 == split_ending(want).0;
            let offset = self.lines[start..].iter().zip(wanted).position(|pair| !same(pair));
            start + offset.unwrap_or(0)
        };
        match self.most_shared_lines(wanted).map(differing).or_else(|| self.most_similar_line(wanted)) {
            Some(index) => {
                Failure::new(Code::NoMatch, format!("{what} was not found; the nearest miss is at line {}", index + 1))
                    .quoting(split_ending(self.lines[index]).0)
            }
            None => Failure::new(Code::NoMatch, format!("{what} was not found, nor anything like it")),
        }
    }

    /// The start of the run with the most lines in common, longer lines counting for more.
    fn most_shared_lines(&self, wanted: &[&[u8]]) -> Option<usize> {
        let offsets: FxHashMap<&[u8], usize> =
            wanted.iter().enumerate().rev().map(|(offset, line)| (line.trim_ascii(), offset)).collect();
        let mut votes: FxHashMap<usize, usize> = FxHashMap::default();
        for (index, line) in self.lines.iter().enumerate() {
            let line = line.trim_ascii();
            if let Some(start) =
                offsets.get(line).and_then(|&offset| index.checked_sub(offset)).filter(|_| !line.is_empty())
            {
                *votes.entry(start).or_default() += line.len();
            }
        }
        votes.into_iter().max_by_key(|&(start, weight)| (weight, std::cmp::Reverse(start))).map(|(start, _)| start)
    }

    /// The line that shares the most pairs of letters with the longest wanted line.
    fn most_similar_line(&self, wanted: &[&[u8]]) -> Option<usize> {
        let model = wanted.iter().map(|line| line.trim_ascii()).max_by_key(|line| line.len())?;
        let key =
            |pair: &[u8]| usize::from(pair[0].to_ascii_lowercase()) << 8 | usize::from(pair[1].to_ascii_lowercase());
        let mut pairs = vec![false; 1 << 16];
        for pair in model.windows(2) {
            pairs[key(pair)] = true;
        }
        let percent = |line: &[u8]| {
            let shared = line.windows(2).filter(|pair| pairs[key(pair)]).count().min(model.len());
            200 * shared / (line.len() + model.len()).max(1)
        };
        let scored =
            self.lines.iter().enumerate().map(|(index, line)| (percent(line.trim_ascii()), std::cmp::Reverse(index)));
        scored.max().filter(|&(percent, _)| percent >= 25).map(|(_, index)| index.0)
    }
}

/// Says where the places are that all match.
pub(super) fn ambiguous(what: &str, lines: impl Iterator<Item = usize>, advice: &str) -> Failure {
    let lines: Vec<String> = lines.take(6).map(|line| line.to_string()).collect();
    let more = if lines.len() > 5 { " and more" } else { "" };
    let lines = lines[..lines.len().min(5)].join(", ");
    Failure::new(Code::Ambiguous, format!("{what} matches more than once, at lines {lines}{more}; {advice}"))
}
