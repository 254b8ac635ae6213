//! Finds where each hunk belongs, and applies them all.

use memchr::memmem;

use super::{Hunk, Line, Sign};
use crate::error::{Code, Failure};
use crate::text::{BOM, lines, split_ending};
use crate::transform::loose::{Lines, Shift, ambiguous};
use crate::transform::split_bom;

/// A hunk and its place in the file.
struct Placed<'a> {
    lines: Vec<Line<'a>>,
    start: usize,
    shift: Shift<'a>,
    /// Every old byte matched, endings included, so the new lines are taken byte for byte too.
    literal: bool,
}

impl Placed<'_> {
    /// A diff that adds lines at a file's start or end has context on one side only, and that still
    /// matches once the lines are there.
    fn is_applied_already(&self, file: &[&[u8]]) -> bool {
        let is_added = |line: &&Line<'_>| line.sign == Sign::Added;
        let (leading, trailing) =
            (self.lines.iter().take_while(is_added).count(), self.lines.iter().rev().take_while(is_added).count());
        let is_off_its_edge = (leading > 0 && self.start > 0) || (trailing > 0 && self.end() < file.len());
        let run = self.start.checked_sub(leading).and_then(|start| file.get(start..start + self.lines.len()));
        let is_there = |run: &[&[u8]]| {
            run.iter()
                .zip(&self.lines)
                .all(|(have, line)| line.sign != Sign::Removed && have.trim_ascii_end() == line.text.trim_ascii_end())
        };
        is_off_its_edge && self.end() > self.start && run.is_some_and(is_there)
    }

    fn end(&self) -> usize {
        self.start + self.lines.iter().filter(|line| line.sign != Sign::Added).count()
    }
}

pub(crate) fn apply(content: &[u8], hunks: &[Hunk<'_>], notes: &mut Vec<String>) -> Result<Vec<u8>, Failure> {
    // Only a diff of exact bytes can add or remove a BOM.
    let mut patch_lines = hunks.iter().filter(|hunk| hunk.position.is_some()).flat_map(|hunk| &hunk.lines);
    let names_bom = patch_lines.any(|line| line.text.starts_with(BOM.as_bytes()));
    let (bom, body) = if names_bom { (&b""[..], content) } else { split_bom(content) };
    let file = Lines::new(lines(body).collect());

    let mut placed: Vec<Placed<'_>> = Vec::new();
    let mut drift = 0;
    for hunk in hunks {
        let after = placed.last().map_or(0, Placed::end);
        let found = place(&file, hunk, after, drift, notes);
        let found = found.map_err(|failure| failure.during(format!("hunk at patch line {}", hunk.patch_line)))?;
        if hunk.position.is_some() && found.is_applied_already(&file.lines) {
            return Err(Failure::new(
                Code::NoChange,
                format!("the hunk at patch line {} is applied already", hunk.patch_line),
            ));
        }
        drift = hunk.position.map_or(0, |position| found.start as isize - position as isize);
        placed.push(found);
    }
    placed.sort_by_key(|hunk| hunk.start);
    if placed.windows(2).any(|pair| pair[0].end() > pair[1].start && overlap_changes(&pair[0], &pair[1])) {
        return Err(Failure::new(Code::Ambiguous, "two hunks change the same lines"));
    }
    compose(bom, &file.lines, &placed)
}

/// Neighbours may share context, and nothing else.
fn overlap_changes(first: &Placed<'_>, second: &Placed<'_>) -> bool {
    let is_context = |line: &&Line<'_>| matches!(line.sign, Sign::Context | Sign::Gap);
    let trailing = first.lines.iter().rev().take_while(is_context).count();
    let leading = second.lines.iter().take_while(is_context).count();
    first.end() - second.start > trailing.min(leading)
}

fn place<'a>(
    file: &Lines<'a>,
    hunk: &Hunk<'a>,
    after: usize,
    drift: isize,
    notes: &mut Vec<String>,
) -> Result<Placed<'a>, Failure> {
    let found = place_lines(file, hunk, hunk.lines.clone(), after, drift, notes);
    if found.as_ref().is_err_and(|failure| failure.code() == Code::NoMatch)
        && hunk.lines.iter().any(|line| line.sign == Sign::Gap)
    {
        let closed = hunk.lines.iter().copied().filter(|line| line.sign != Sign::Gap).collect();
        return place_lines(file, hunk, closed, after, drift, notes).or(found);
    }
    found
}

fn place_lines<'a>(
    file: &Lines<'a>,
    hunk: &Hunk<'a>,
    lines: Vec<Line<'a>>,
    after: usize,
    drift: isize,
    notes: &mut Vec<String>,
) -> Result<Placed<'a>, Failure> {
    let old: Vec<Line<'a>> = lines.iter().copied().filter(|line| line.sign != Sign::Added).collect();
    let wanted: Vec<&[u8]> = old.iter().map(|line| line.text).collect();
    let total = file.lines.len();
    let all_from = |start: usize, same: fn(&[u8], &Line<'_>) -> bool| {
        file.lines
            .get(start..start + old.len())
            .is_some_and(|run| run.iter().zip(&old).all(|(have, want)| same(have, want)))
    };
    let is_literal = |start| {
        all_from(start, |have, want| {
            have.strip_suffix(if want.has_newline { &b"\n"[..] } else { b"" }) == Some(want.text)
        })
    };
    let is_exact = |start| {
        all_from(start, |have, want| split_ending(have).0 == want.text.strip_suffix(b"\r").unwrap_or(want.text))
    };
    let at = |start: usize, shift| Placed {
        lines: lines.clone(),
        start,
        shift,
        literal: hunk.position.is_some() && is_literal(start),
    };

    let stated = hunk.position.and_then(|position| position.checked_add_signed(drift));
    if let Some(start) = stated.filter(|&start| is_literal(start) || is_exact(start)) {
        return Ok(at(start, Shift::NONE));
    }
    let hinted = follow_hints(file, &hunk.hints, after).or_else(|| follow_hints(file, &hunk.hints, 0));
    if old.is_empty() {
        return match hinted {
            _ if hunk.position.is_some() => Err(Failure::new(Code::NoMatch, "it starts past the end of the file")),
            None if !hunk.hints.is_empty() => Err(file.nearest_miss(&hunk.hints, "the text after `@@`")),
            Some(line) if !hunk.at_end => Ok(at(line + 1, Shift::NONE)),
            _ => Ok(at(total, Shift::NONE)),
        };
    }

    // Where the patch says that the hunk belongs, a match anywhere else is the wrong one. The hinted
    // line may be one of the hunk's own.
    let scopes = match hinted {
        _ if hunk.at_end => vec![total.saturating_sub(old.len())],
        Some(line) => vec![line, (line + 1).saturating_sub(old.len())],
        None => vec![after, 0],
    };
    for from in scopes {
        let candidates = file.candidates(&wanted, from..total)?;
        let mut runs: Vec<_> =
            candidates.iter().filter(|&&start| is_exact(start)).map(|&start| (start, Shift::NONE)).collect();
        let is_loose = runs.is_empty();
        if is_loose {
            runs = candidates.iter().filter_map(|&start| Some((start, file.shift(start, &wanted)?))).collect();
        }
        let Some(&(start, shift)) = runs.first() else { continue };
        // A hint says which is meant: the first after it.
        if runs.len() > 1 && hinted.is_none() {
            return Err(ambiguous(
                "it",
                runs.iter().map(|run| run.0 + 1),
                "add context lines, or name the function after `@@`",
            ));
        }
        if is_loose {
            notes.push(format!("a hunk matched at line {} despite different blanks", start + 1));
        }
        if hinted.is_none() && !hunk.hints.is_empty() {
            notes.push(format!("the text after `@@` was not found; the hunk matched once, at line {}", start + 1));
        }
        return Ok(at(start, shift));
    }
    Err(file.nearest_miss(&wanted, "its old text"))
}

/// The line of the last hint, each being sought from the one before. A whole line beats a part.
fn follow_hints(file: &Lines<'_>, hints: &[&[u8]], from: usize) -> Option<usize> {
    let mut found = None;
    for hint in hints {
        let from = found.map_or(from, |line| line + 1);
        let rest = file.lines.get(from..)?;
        let whole = rest.iter().position(|line| line.trim_ascii() == *hint);
        found = Some(from + whole.or_else(|| rest.iter().position(|line| memmem::find(line, hint).is_some()))?);
    }
    found
}

fn compose(bom: &[u8], file: &[&[u8]], hunks: &[Placed<'_>]) -> Result<Vec<u8>, Failure> {
    let ending_near = |index: usize| {
        let nearby =
            [index, index.wrapping_sub(1), index.wrapping_sub(2)].into_iter().filter_map(|index| file.get(index));
        nearby.map(|line| split_ending(line).1).find(|ending| !ending.is_empty()).unwrap_or(b"\n")
    };
    let mut out = bom.to_vec();
    let mut copied = 0;
    let mut lacks_final_newline = file.last().is_some_and(|line| !line.ends_with(b"\n"));
    let start_line = |out: &mut Vec<u8>, index: usize| {
        if out.len() > bom.len() && !out.ends_with(b"\n") {
            out.extend(ending_near(index));
        }
    };
    let copy = |out: &mut Vec<u8>, copied: &mut usize, to: usize| {
        for (index, line) in file[..to].iter().enumerate().skip(std::mem::replace(copied, to.max(*copied))) {
            start_line(out, index);
            out.extend(*line);
        }
    };
    for hunk in hunks {
        let mut index = hunk.start;
        copy(&mut out, &mut copied, index);
        for line in &hunk.lines {
            if line.sign != Sign::Added {
                index += 1;
                if line.sign == Sign::Removed {
                    copied = index;
                    lacks_final_newline &= line.has_newline;
                }
                copy(&mut out, &mut copied, index);
                continue;
            }
            start_line(&mut out, index);
            hunk.shift.write(line.text, &mut out)?;
            if line.has_newline {
                let is_whole = hunk.literal || line.text.ends_with(b"\r");
                out.extend(if is_whole {
                    b"\n"
                } else {
                    ending_near(index.saturating_sub(usize::from(index > hunk.start)))
                });
            }
        }
    }
    copy(&mut out, &mut copied, file.len());
    // A blank last line is nothing but its ending.
    if lacks_final_newline && !split_ending(&out).0.ends_with(b"\n") {
        out.truncate(split_ending(&out).0.len());
    }
    Ok(out)
}
