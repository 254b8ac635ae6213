//! Files' content, as the guard lets it out: whole, by lines or by pages, each in bounded time and memory.

use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::change::{Fingerprint, read_at_most};
use crate::error::{At, Error};
use crate::guard::{Guard, Reader, Text};

const MAX_HASHED_BYTES: u64 = 128 << 20;
const SEEK_PATIENCE: Duration = Duration::from_secs(1);

/// Some lines of a file's text, as a stream. The first line is 1.
pub(crate) fn lines(guard: &Guard, path: &Path, first: u64, count: Option<u64>) -> Result<Reader, Error> {
    let reader = guard.open_text(path)?.whole().from_line(first);
    Ok(match count {
        Some(count) => reader.at_most_lines(count),
        None => reader,
    })
}

/// A whole file, unless it is over the limit.
pub(crate) fn bytes(guard: &Guard, path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let (reader, len) = guard.open_sized(path)?;
    Ok(read_at_most(reader, len, limit).at(path)?)
}

/// Which lines to read.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Span {
    Whole,
    Head(u64),
    /// As in the reference MCP server, the empty piece after a final newline counts as a line.
    Tail(u64),
    /// `lines` lines, after passing over `skip` lines from the byte `from`.
    Page {
        from: u64,
        skip: u64,
        lines: u64,
    },
}

/// The whole text of a UTF-16 file, with the file's size. `None` for any other file.
pub(crate) fn utf16_text(guard: &Guard, path: &Path) -> Result<Option<(String, u64)>, Error> {
    let text = guard.open_text(path)?;
    let Some(len) = text.encoded.as_ref().map(|file| file.len) else { return Ok(None) };
    Ok(Some((io::read_to_string(text.whole()).at(path)?, len)))
}

/// Part of a file, as text. In a UTF-16 file, positions count the bytes of the decoded text.
pub(crate) struct Slice {
    pub(crate) text: String,
    /// Bytes had to be replaced to make the text.
    pub(crate) is_lossy: bool,
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) file_len: u64,
    /// The budget, and not the span, decided where it starts.
    pub(crate) is_cut_at_start: bool,
    /// The budget, and not the span, decided where it ends.
    pub(crate) is_cut_at_end: bool,
    /// Of a page's lines to pass over, how many there was no time for.
    pub(crate) lines_unpassed: u64,
    /// Of the whole file. Known if the slice is the whole file, and for a page of a file of up to 128 MB.
    pub(crate) sha256: Option<String>,
}

/// Reads a span, within `budget` bytes once it is written as JSON.
pub(crate) fn slice(guard: &Guard, path: &Path, span: Span, budget: usize) -> Result<Slice, Error> {
    let mut text = guard.open_text(path)?;
    let mut slice = read_slice(&mut text, span, budget).at(path)?;
    if let Some(file) = text.encoded {
        // A write that expects this hash compares it with the disk.
        slice.sha256 = Some(file.sha256);
    }
    Ok(slice)
}

fn read_slice(file: &mut Text, span: Span, budget: usize) -> io::Result<Slice> {
    let (reader, file_len) = (&mut file.reader, file.len);
    let mut start = 0;
    let mut is_cut_at_start = false;
    let mut lines_unpassed = 0;
    match span {
        Span::Whole => {}
        Span::Head(lines) => reader.end_after_lines(lines),
        Span::Tail(lines) => {
            let window = file_len.saturating_sub(budget as u64);
            let found = start_of_tail(reader, window, budget, lines)?;
            is_cut_at_start = found.is_none() && window > 0;
            start = found.unwrap_or(window);
            reader.jump_to(start)?;
        }
        Span::Page { from, skip, lines } => {
            reader.jump_to(from.min(file_len))?;
            let (passed, unpassed) = reader.skip_lines(skip, Instant::now() + SEEK_PATIENCE)?;
            start = from.min(file_len) + passed;
            lines_unpassed = unpassed;
            reader.end_after_lines(if unpassed > 0 { 0 } else { lines });
        }
    }
    let mut bytes = Vec::with_capacity(budget.min(file_len as usize) + 1);
    reader.take(budget as u64 + 1).read_to_end(&mut bytes)?;
    let is_cut_at_end = cut_to_budget(&mut bytes, budget);
    let end = start + bytes.len() as u64;
    let sha256 = if start == 0 && end == file_len && !is_cut_at_end {
        Some(Fingerprint::of(&bytes).sha256)
    } else if matches!(span, Span::Page { .. }) && file_len <= MAX_HASHED_BYTES {
        reader.jump_to(0)?;
        Some(Fingerprint::of_stream(reader)?.sha256)
    } else {
        None
    };
    let (text, is_lossy) = match String::from_utf8(file.part(start, bytes)?) {
        Ok(text) => (text, false),
        Err(error) => (String::from_utf8_lossy(error.as_bytes()).into_owned(), true),
    };
    Ok(Slice { text, is_lossy, start, end, file_len, is_cut_at_start, is_cut_at_end, lines_unpassed, sha256 })
}

/// Where the last `lines` lines start, if that is at or after `window`.
fn start_of_tail(reader: &mut Reader, window: u64, budget: usize, lines: u64) -> io::Result<Option<u64>> {
    let mut bytes = Vec::new();
    reader.jump_to(window)?;
    reader.take(budget as u64).read_to_end(&mut bytes)?;
    let newline = memchr::memrchr_iter(b'\n', &bytes).nth(lines.saturating_sub(1) as usize);
    Ok(newline.map(|at| window + at as u64 + 1))
}

/// How many bytes JSON takes for some text, at most. It takes six for most control characters.
pub(crate) fn json_cost(bytes: &[u8]) -> usize {
    let is_escaped_long = |byte: u8| (byte < b' ') & (byte != b'\n') & (byte != b'\t') & (byte != b'\r');
    // Counts that fit a byte are made many at a time.
    let count = |block: &[u8]| usize::from(block.iter().map(|&byte| u8::from(is_escaped_long(byte))).sum::<u8>());
    bytes.len() + 5 * bytes.chunks(128).map(count).sum::<usize>()
}

/// Cuts at a line's end, or else between characters. Returns whether anything was cut.
fn cut_to_budget(bytes: &mut Vec<u8>, budget: usize) -> bool {
    if bytes.len() * 6 <= budget || json_cost(bytes) <= budget {
        return false;
    }
    let mut limit = 0;
    let mut spent = json_cost(&bytes[..1]);
    while spent <= budget {
        limit += 1;
        spent += json_cost(&bytes[limit..=limit]);
    }
    let character = (limit.saturating_sub(3)..=limit).rev().find(|&at| bytes[at] & 0xc0 != 0x80).unwrap_or(limit);
    bytes.truncate(memchr::memrchr(b'\n', &bytes[..limit]).map_or(character, |at| at + 1));
    true
}
