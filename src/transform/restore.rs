//! Gives back the bytes that a tool loses by reading a file as UTF-8 text with one kind of line ending.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use crate::text::{lines, split_ending};

/// After this long the result is still right, but may keep fewer lines.
const PATIENCE: Duration = Duration::from_secs(2);

/// Whether such a reading loses anything. Plain CRLF is no loss, since tools put that back.
pub(crate) fn is_needed(old: &[u8]) -> bool {
    let count = |byte| memchr::memchr_iter(byte, old).count();
    let pairs = memchr::memmem::find_iter(old, b"\r\n").count();
    str::from_utf8(old).is_err() || pairs != count(b'\r') || (pairs > 0 && pairs != count(b'\n'))
}

/// `new`, in which each line that reads the same as in `old` has its old bytes.
pub(crate) fn unchanged_lines(old: &[u8], new: &str) -> Vec<u8> {
    let [old, new] = [old, new.as_bytes()].map(|bytes| lines(bytes).collect::<Vec<_>>());
    let [old_read, new_read] = [&old, &new].map(|lines| {
        let parts = lines.iter().map(|line| split_ending(line));
        parts.map(|(text, ending)| (String::from_utf8_lossy(text), ending.is_empty())).collect::<Vec<_>>()
    });
    let deadline = Some(Instant::now() + PATIENCE);
    let operations = similar::capture_diff_slices_deadline(Algorithm::Myers, &old_read, &new_read, deadline);
    let piece = |operation: &similar::DiffOp| match operation.tag() {
        DiffTag::Equal => old[operation.old_range()].concat(),
        _ => new[operation.new_range()].concat(),
    };
    operations.iter().flat_map(piece).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_changed_lines_are_taken_from_the_new_text() {
        let old = b"caf\xe9\r\nold\nlast";
        assert!(is_needed(old) && is_needed(b"a\r\nb\n") && !is_needed(b"a\r\nb\r\n") && !is_needed(b"a\n"));
        assert_eq!(unchanged_lines(old, "caf\u{fffd}\nnew\nlast\nmore"), b"caf\xe9\r\nnew\nlast\nmore");
    }
}
