//! Unified diffs for receipts.

use std::fmt::Write;
use std::time::{Duration, Instant};

use similar::{Algorithm, ChangeTag};

use super::encoding::as_text;
use crate::text::{line_at, lines, one_line, shortened};

const CONTEXT_LINES: usize = 4;
const MAX_DIFF_BYTES: usize = 256 << 10;
/// A line costs more to compare than it may take in the file.
const MOST_LINES_COMPARED: usize = 250_000;
const LEFT_OUT: &str = "\\ The rest of the diff is left out\n";
const MAX_LINE_BYTES: usize = 4 << 10;
/// After this long the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(200);

pub(crate) fn unified(old_name: &str, old: &[u8], new_name: &str, new: &[u8]) -> String {
    let (old, new) = (&*as_text(old), &*as_text(new));
    // Only the span that differs is split into lines, so a small edit of a large file stays cheap.
    let same_start = shared(old.chunks(256), new.chunks(256));
    let start = memchr::memrchr_iter(b'\n', &old[..same_start]).nth(CONTEXT_LINES).map_or(0, |at| at + 1);
    let same_end = shared(old[same_start..].rchunks(256), new[same_start..].rchunks(256));
    let cut =
        memchr::memchr_iter(b'\n', &old[old.len() - same_end..]).nth(CONTEXT_LINES).map_or(0, |at| same_end - at - 1);
    let [old_lines, new_lines] =
        [old, new].map(|bytes| lines(&bytes[start..bytes.len() - cut]).take(MOST_LINES_COMPARED).collect::<Vec<_>>());
    let is_cut_short = old_lines.len().max(new_lines.len()) == MOST_LINES_COMPARED;
    let skipped = line_at(old, start) - 1;

    let operations = similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &old_lines,
        &new_lines,
        Some(Instant::now() + PATIENCE),
    );
    let mut diff = format!("--- {}\n+++ {}\n", one_line(old_name), one_line(new_name));
    for hunk in similar::group_diff_ops(operations, CONTEXT_LINES) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        // What differs at the cut may be only where the two sides were cut.
        if is_cut_short && first.old_range().start > 0 && last.old_range().end == old_lines.len() {
            break;
        }
        let span = |from: usize, to: usize| format!("{},{}", skipped + from + usize::from(to > from), to - from);
        let (before, after) =
            (span(first.old_range().start, last.old_range().end), span(first.new_range().start, last.new_range().end));
        let _ = writeln!(diff, "@@ -{before} +{after} @@");
        for change in hunk.iter().flat_map(|operation| operation.iter_changes(&old_lines, &new_lines)) {
            if diff.len() > MAX_DIFF_BYTES {
                return diff + LEFT_OUT;
            }
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            let line: &[u8] = change.value();
            let text = line.strip_suffix(b"\n").unwrap_or(line);
            let shown = String::from_utf8_lossy(&text[..text.len().min(MAX_LINE_BYTES + 4)]);
            let _ = writeln!(diff, "{sign}{}", shortened(&shown, MAX_LINE_BYTES));
            if text.len() == line.len() {
                diff.push_str("\\ No newline at end of file\n");
            }
        }
    }
    if is_cut_short { diff + LEFT_OUT } else { diff }
}

fn shared<'a>(old: impl Iterator<Item = &'a [u8]>, new: impl Iterator<Item = &'a [u8]>) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).map(|(chunk, _)| chunk.len()).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_lines_of_the_whole_file() {
        let old: String = (1..=1000).map(|number| format!("{number}\n")).collect();
        let new = old.replace("\n500\n", "\nx\ny\n");
        let expected =
            "--- a\n+++ b\n@@ -496,9 +496,10 @@\n 496\n 497\n 498\n 499\n-500\n+x\n+y\n 501\n 502\n 503\n 504\n";
        assert_eq!(super::unified("a", old.as_bytes(), "b", new.as_bytes()), expected);
    }

    #[test]
    fn marks_a_missing_final_newline() {
        assert_eq!(
            super::unified("a", b"", "b", b"x"),
            "--- a\n+++ b\n@@ -0,0 +1,1 @@\n+x\n\\ No newline at end of file\n"
        );
    }
}
