//! Applies all of a file's hunks.

use super::place::{Placed, Progress, place};
use super::{Hunk, Line, Sign};
use crate::error::{Code, Failure};
use crate::text::{BOM, split_ending};
use crate::transform::Fit;
use crate::transform::lines::Lines;
use crate::transform::loose::Runs;
use crate::transform::{encoding, split_bom};

pub(crate) fn apply(content: &[u8], hunks: &[Hunk<'_>], fit: &mut Fit) -> Result<Vec<u8>, Failure> {
    // A diff with NULs is of the file's bytes, and not of its text.
    if hunks.iter().flat_map(|hunk| &hunk.lines).any(|line| line.text.contains(&0)) {
        return apply_to_text(content, hunks, fit);
    }
    encoding::change_text(content, |text| apply_to_text(text, hunks, fit))
}

fn apply_to_text(content: &[u8], hunks: &[Hunk<'_>], fit: &mut Fit) -> Result<Vec<u8>, Failure> {
    // Only a diff of exact bytes can add or remove a BOM.
    let mut patch_lines = hunks.iter().filter(|hunk| hunk.is_counted).flat_map(|hunk| &hunk.lines);
    let names_bom = patch_lines.any(|line| line.text.starts_with(BOM.as_bytes()));
    let (bom, body) = if names_bom { (&b""[..], content) } else { split_bom(content) };
    let file = Lines::new(body);
    let placed = place_all(&file, hunks, fit)?;
    compose(bom, &file, &placed)
}

/// The hunks in the file's order.
fn place_all<'a>(file: &'a Lines<&'a [u8]>, hunks: &[Hunk<'a>], fit: &mut Fit) -> Result<Vec<Placed<'a>>, Failure> {
    let runs = Runs::new(file);
    let mut placed = Vec::new();
    let mut progress = Progress::default();
    for hunk in hunks {
        let found = place(&runs, hunk, progress, fit);
        let found = found.map_err(|failure| failure.during(format!("hunk at patch line {}", hunk.patch_line)))?;
        if hunk.is_counted && is_applied_already(&found, file) {
            let message = format!("the hunk at patch line {} is applied already", hunk.patch_line);
            return Err(Failure::new(Code::NoChange, message));
        }
        fit.notes.extend(off_its_edge(hunk, &found, file));
        // A hunk that is all context changes nothing, and says that the next comes after it.
        let changes = found.trailing_context() < found.lines.len();
        progress = Progress {
            after: found.end() - if changes { found.trailing_context() } else { 0 },
            drift: hunk.position.map_or(0, |position| found.start as isize - position as isize),
        };
        placed.push(found);
    }
    placed.sort_by_key(|hunk| (hunk.start, hunk.end()));
    if placed.windows(2).any(|pair| overlap_changes(&pair[0], &pair[1])) {
        return Err(Failure::new(Code::Ambiguous, "two hunks change the same lines"));
    }
    Ok(placed)
}

/// A note for a hunk that was made at a file's start or end, and matches only further in.
fn off_its_edge(hunk: &Hunk<'_>, found: &Placed<'_>, file: &Lines<&[u8]>) -> Option<String> {
    let is_added = |line: &Line<'_>| line.sign == Sign::Added;
    if hunk.is_counted && hunk.position == Some(0) && found.start > 0 && found.lines.first().is_some_and(is_added) {
        return Some(format!("a hunk was to start the file, and matched only at line {}", found.start + 1));
    }
    let has_last_line = found.lines.iter().any(|line| is_added(line) && !line.has_newline);
    (has_last_line && found.end() < file.len())
        .then(|| format!("a hunk was to end the file, which goes on after line {}", found.end()))
}

/// A diff that adds lines at a file's start or end has context on one side only, and that still
/// matches once the lines are there. So does one that makes the whole file.
fn is_applied_already(hunk: &Placed<'_>, file: &Lines<&[u8]>) -> bool {
    let is_added = |line: &&Line<'_>| line.sign == Sign::Added;
    let is_there_from = |start: usize| {
        let is_same = |(have, line): (&[u8], &Line<'_>)| {
            line.sign != Sign::Removed && have.trim_ascii_end() == line.text.trim_ascii_end()
        };
        start + hunk.lines.len() <= file.len() && file.from(start).zip(&hunk.lines).all(is_same)
    };
    if hunk.end() == hunk.start {
        return hunk.start == 0 && hunk.lines.len() == file.len() && is_there_from(0);
    }
    let leading = hunk.lines.iter().take_while(is_added).count();
    let trailing = hunk.lines.iter().rev().take_while(is_added).count();
    let is_off_its_edge = (leading > 0 && hunk.start > 0) || (trailing > 0 && hunk.end() < file.len());
    is_off_its_edge && hunk.start.checked_sub(leading).is_some_and(is_there_from)
}

/// Neighbours may share context, and nothing else.
fn overlap_changes(first: &Placed<'_>, second: &Placed<'_>) -> bool {
    first.end().saturating_sub(second.start) > first.trailing_context().min(second.leading_context())
}

/// The new file, as far as it has been made.
struct Output<'a> {
    file: &'a Lines<&'a [u8]>,
    bytes: Vec<u8>,
    bom_len: usize,
    /// How many of the file's lines have been copied or dropped.
    passed: usize,
}

impl<'a> Output<'a> {
    fn ending_near(&self, line: usize) -> &'a [u8] {
        let nearby = (line.saturating_sub(2)..=line).rev().filter_map(|line| self.file.get(line));
        nearby.map(|text| split_ending(text).1).find(|ending| !ending.is_empty()).unwrap_or(b"\n")
    }

    /// Ends the line before, if it was the last and had no ending.
    fn start_line(&mut self, line: usize) {
        if self.bytes.len() > self.bom_len && !self.bytes.ends_with(b"\n") {
            self.bytes.extend(self.ending_near(line));
        }
    }

    fn copy_up_to(&mut self, line: usize) {
        if line > self.passed {
            self.start_line(self.passed);
            self.bytes.extend_from_slice(self.file.span(self.passed..line));
            self.passed = line;
        }
    }
}

fn compose(bom: &[u8], file: &Lines<&[u8]>, hunks: &[Placed<'_>]) -> Result<Vec<u8>, Failure> {
    let mut out = Output { file, bytes: bom.to_vec(), bom_len: bom.len(), passed: 0 };
    let mut lacks_final_newline = file.bytes().last().is_some_and(|&byte| byte != b'\n');
    for hunk in hunks {
        let mut index = hunk.start;
        for line in &hunk.lines {
            if line.is_context() {
                index += 1;
                continue;
            }
            out.copy_up_to(index);
            if line.sign == Sign::Removed {
                index += 1;
                out.passed = index;
                lacks_final_newline &= line.has_newline;
                continue;
            }
            out.start_line(index);
            hunk.shift.write(line.text, &mut out.bytes)?;
            if line.has_newline {
                let is_whole = hunk.literal || line.text.ends_with(b"\r");
                let ending = if is_whole { b"\n" } else { out.ending_near(index - usize::from(index > hunk.start)) };
                out.bytes.extend(ending);
            }
        }
    }
    out.copy_up_to(file.len());
    let mut bytes = out.bytes;
    // A blank last line is nothing but its ending.
    if lacks_final_newline && !split_ending(&bytes).0.ends_with(b"\n") {
        bytes.truncate(split_ending(&bytes).0.len());
    }
    Ok(bytes)
}
