//! Finds the one place where a hunk belongs.
//!
//! Line numbers, hints, order and blank edges each narrow the places where its old text matches. If
//! more than one is left, the hunk fails and names them.

use std::ops::Range;

use super::blocks::filled;
use super::hints::{Hinted, in_another_block};
use super::{Hunk, Line, Sign};
use crate::error::{Code, Failure};
use crate::text::split_ending;
use crate::transform::Fit;
use crate::transform::lines::Lines;
use crate::transform::loose::{Runs, Shift, ambiguous};
use crate::transform::miss::nearest_miss;

const ADD_CONTEXT: &str = "add context lines, or name the function after `@@`";

/// A hunk and its place in the file.
pub(super) struct Placed<'a> {
    pub(super) lines: Vec<Line<'a>>,
    pub(super) start: usize,
    pub(super) shift: Shift<'a>,
    /// Every old byte matched, endings included, so the new lines are taken byte for byte too.
    pub(super) literal: bool,
}

impl Placed<'_> {
    pub(super) fn end(&self) -> usize {
        self.start + self.lines.iter().filter(|line| line.sign != Sign::Added).count()
    }

    pub(super) fn leading_context(&self) -> usize {
        self.lines.iter().take_while(|line| line.is_context()).count()
    }

    pub(super) fn trailing_context(&self) -> usize {
        self.lines.iter().rev().take_while(|line| line.is_context()).count()
    }
}

/// What the hunks before say of this one's place.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// The line after the last change.
    pub(super) after: usize,
    /// How far the last hunk was from its line number.
    pub(super) drift: isize,
}

pub(super) fn place<'a>(
    runs: &Runs<'a>,
    hunk: &Hunk<'a>,
    progress: Progress,
    fit: &mut Fit,
) -> Result<Placed<'a>, Failure> {
    let mut attempt = |lines: Vec<Line<'a>>, at_end: bool| {
        let old: Vec<Line<'a>> = lines.iter().copied().filter(|line| line.sign != Sign::Added).collect();
        let wanted = old.iter().map(|line| line.text).collect();
        let seeker = Seeker { runs, file: runs.lines, hunk, old, wanted, at_end, progress };
        let (start, shift) = seeker.find(fit)?;
        Ok(Placed { lines, start, shift, literal: hunk.is_counted && seeker.is_literal(start) })
    };
    let is_absent =
        |found: &Result<Placed<'a>, Failure>| found.as_ref().is_err_and(|failure| failure.code() == Code::NoMatch);
    let as_written = attempt(hunk.lines.clone(), hunk.at_end);
    if !is_absent(&as_written) || hunk.is_counted {
        return as_written;
    }
    if hunk.lines.iter().any(|line| line.sign == Sign::Gap) {
        let without_gaps =
            attempt(hunk.lines.iter().copied().filter(|line| line.sign != Sign::Gap).collect(), hunk.at_end);
        if !is_absent(&without_gaps) {
            return without_gaps;
        }
    }
    // A model that split the file at its newlines saw an empty line after the last.
    match hunk.lines.split_last() {
        Some((last, rest)) if last.is_context() && last.text.is_empty() => attempt(rest.to_vec(), true).or(as_written),
        _ => as_written,
    }
}

/// The search for one reading of a hunk's lines.
struct Seeker<'s, 'a> {
    runs: &'s Runs<'a>,
    file: &'a Lines<&'a [u8]>,
    hunk: &'s Hunk<'a>,
    old: Vec<Line<'a>>,
    /// The text of `old`.
    wanted: Vec<&'a [u8]>,
    at_end: bool,
    progress: Progress,
}

fn only(mut starts: Vec<usize>, what: &str) -> Result<Option<usize>, Failure> {
    starts.sort_unstable();
    starts.dedup();
    if starts.len() > 1 {
        return Err(ambiguous(what, starts.iter().map(|start| start + 1), ADD_CONTEXT));
    }
    Ok(starts.pop())
}

/// Keeps the starts that pass a test, unless none does.
fn prefer(starts: &mut Vec<usize>, test: impl Fn(usize) -> bool) {
    if starts.iter().any(|&start| test(start)) {
        starts.retain(|&start| test(start));
    }
}

impl<'a> Seeker<'_, 'a> {
    fn find(&self, fit: &mut Fit) -> Result<(usize, Shift<'a>), Failure> {
        if self.old.is_empty() {
            return Ok((self.insertion_point()?, Shift::NONE));
        }
        if self.hunk.is_counted
            && let Some(start) = self.by_line_number()?
        {
            self.require_no_rival_under_heading(start)?;
            return Ok((start, Shift::NONE));
        }
        let hinted = Hinted::find(self.file, &self.hunk.hints)?;
        let mut starts = if self.at_end {
            self.matches(self.last_start()..self.file.len())?
        } else if hinted.lines.is_empty() {
            self.matches(0..self.file.len())?
        } else {
            self.matches_under(&hinted)?
        };
        let is_stated = |start: usize| self.stated().any(|stated| stated == start);
        self.narrow_by_heading(&mut starts)?;
        // A program's diff has the blanks right, so an exact match elsewhere weighs as much as its line number.
        if self.hunk.is_counted && starts.iter().any(|&start| is_stated(start)) {
            only(starts.iter().copied().filter(|&start| is_stated(start) || self.is_exact(start)).collect(), "it")?;
        }
        prefer(&mut starts, is_stated);
        prefer(&mut starts, |start| self.is_exact(start));
        prefer(&mut starts, |start| start >= self.progress.after);
        prefer(&mut starts, |start| self.has_blank_edges(start));
        let start = only(starts, "it")?.ok_or_else(|| nearest_miss(self.file, &self.wanted, "its old text"))?;
        if !hinted.lines.iter().any(|line| (start..start + self.old.len()).contains(line)) {
            let first = filled(self.file, start).next().map_or(start, |(line, _)| line);
            if !hinted.blocks(self.file).any(|block| block.contains(&start)) {
                hinted.require_no_stranger(self.file, first, "the old text")?;
            }
        }
        if !self.is_exact(start) {
            fit.is_loose = true;
            fit.notes.push(format!("a hunk matched at line {} despite different blanks", start + 1));
        }
        if hinted.is_partial {
            fit.notes.push(format!("the text after `@@` was not found; the hunk matched once, at line {}", start + 1));
        }
        Ok((start, self.shift(start).unwrap_or(Shift::NONE)))
    }

    /// The hunk's line number, as written and as moved with the hunk before.
    fn stated(&self) -> impl Iterator<Item = usize> {
        let moved = self.hunk.position.and_then(|position| position.checked_add_signed(self.progress.drift));
        self.hunk.position.into_iter().chain(moved)
    }

    fn last_start(&self) -> usize {
        self.file.len().saturating_sub(self.old.len())
    }

    fn by_line_number(&self) -> Result<Option<usize>, Failure> {
        let fits = |start: &usize| self.is_literal(*start) || self.is_exact(*start);
        let mut starts: Vec<usize> = self.stated().filter(fits).collect();
        // diff leaves out the context after a change only at the end of the file.
        let has_context = |line: Option<&Line<'_>>| line.is_some_and(Line::is_context);
        if !starts.is_empty() && has_context(self.hunk.lines.first()) && !has_context(self.hunk.lines.last()) {
            starts.extend(Some(self.last_start()).filter(fits));
        }
        only(starts, "it")
    }

    fn is_under_heading(&self, start: usize) -> bool {
        self.hunk.heading.is_none_or(|heading| heading.covers(self.file, start..start + self.old.len()))
    }

    /// Where the heading is. One that the file does not have says nothing.
    fn heading_line(&self) -> Option<usize> {
        self.hunk.heading?.last_before(self.file, self.file.len())
    }

    /// Fails if the line number points to one match and the heading to another.
    fn require_no_rival_under_heading(&self, start: usize) -> Result<(), Failure> {
        if self.hunk.repeats_heading || self.is_under_heading(start) || self.heading_line().is_none() {
            return Ok(());
        }
        let mut starts = self.matches(0..self.file.len())?;
        starts.retain(|&other| self.is_under_heading(other));
        starts.push(start);
        only(starts, "it").map(drop)
    }

    /// Keeps the matches under the heading, for a hunk that its line number alone did not place.
    fn narrow_by_heading(&self, starts: &mut Vec<usize>) -> Result<(), Failure> {
        let (Some(&first), Some(heading)) = (starts.first(), self.heading_line()) else { return Ok(()) };
        if let Some(stated) = self.stated().find(|stated| starts.contains(stated)) {
            return self.require_no_rival_under_heading(stated);
        }
        starts.retain(|&start| self.is_under_heading(start));
        if starts.is_empty() { Err(in_another_block(Code::Ambiguous, heading, "the old text", first)) } else { Ok(()) }
    }

    /// Where a hunk with no old text goes.
    fn insertion_point(&self) -> Result<usize, Failure> {
        if self.hunk.position.is_some() {
            let mut starts: Vec<usize> = self.stated().filter(|&start| start <= self.file.len()).collect();
            // Only a file's last line has no ending.
            if !starts.is_empty() && self.hunk.lines.last().is_some_and(|line| !line.has_newline) {
                starts.push(self.file.len());
            }
            let start = only(starts, "its line number")?;
            let start = start.ok_or_else(|| Failure::new(Code::NoMatch, "it starts past the end of the file"))?;
            if !self.hunk.repeats_heading
                && !self.is_under_heading(start)
                && let Some(heading) = self.heading_line()
            {
                return Err(in_another_block(Code::Ambiguous, heading, "its line number", start));
            }
            return Ok(start);
        }
        let hinted = Hinted::find(self.file, &self.hunk.hints)?;
        if hinted.is_partial {
            return Err(nearest_miss(self.file, &self.hunk.hints, "the text after `@@`"));
        }
        if self.at_end {
            return Ok(self.file.len());
        }
        let Some(line) = only(hinted.lines, "the text after `@@`")? else { return Ok(self.file.len()) };
        let mut starts = vec![line + 1];
        // An empty first line may be context, which puts the new lines after the next blank one.
        if self.hunk.empty_before > 0 {
            starts.extend(
                self.file.from(line).position(|text| text.trim_ascii().is_empty()).map(|blank| line + blank + 1),
            );
        }
        Ok(only(starts, "it")?.unwrap_or(line + 1))
    }

    fn matches(&self, starts: Range<usize>) -> Result<Vec<usize>, Failure> {
        let mut found = self.runs.candidates(&self.wanted, starts)?;
        found.retain(|&start| self.shift(start).is_some());
        Ok(found)
    }

    /// The matches in the blocks that the hinted lines open, or else after them. A hinted line may be the hunk's own.
    fn matches_under(&self, hinted: &Hinted) -> Result<Vec<usize>, Failure> {
        let reaching = |line: usize| (line + 1).saturating_sub(self.old.len());
        let mut inside = Vec::new();
        for block in hinted.blocks(self.file) {
            inside.extend(self.matches(reaching(block.start)..block.end)?);
        }
        if inside.is_empty() { self.matches(reaching(hinted.lines[0])..self.file.len()) } else { Ok(inside) }
    }

    fn shift(&self, start: usize) -> Option<Shift<'a>> {
        Shift::between(self.file.from(start), &self.wanted)
    }

    fn has_blank_edges(&self, start: usize) -> bool {
        let end = start + self.old.len();
        let is_blank = |lines: Range<usize>| self.file.span(lines).trim_ascii().is_empty();
        start.checked_sub(self.hunk.empty_before).is_some_and(|first| is_blank(first..start))
            && is_blank(end..end + self.hunk.empty_after)
    }

    fn all_from(&self, start: usize, same: fn(&[u8], &Line<'_>) -> bool) -> bool {
        start + self.old.len() <= self.file.len()
            && self.file.from(start).zip(&self.old).all(|(have, want)| same(have, want))
    }

    fn is_literal(&self, start: usize) -> bool {
        self.all_from(start, |have, want| {
            have.strip_suffix(if want.has_newline { &b"\n"[..] } else { b"" }) == Some(want.text)
        })
    }

    /// The same, line endings aside.
    fn is_exact(&self, start: usize) -> bool {
        self.all_from(start, |have, want| split_ending(have).0 == want.text.strip_suffix(b"\r").unwrap_or(want.text))
    }
}
