//! The tools that read files. Each answers in bounded time and memory.

use std::fmt::Write;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use base64::Engine;
use serde_json::json;

use super::reply::{Reply, wording};
use super::{Call, bad_arguments};
use crate::change::Fingerprint;
use crate::change::read_at_most;
use crate::error::{At, Error, Failure};
use crate::guard::{Guard, span_of_lines};

const MAX_TEXT_BYTES: usize = 4 << 20;
const MAX_PAGE_BYTES: usize = 256 << 10;
const MAX_MEDIA_BYTES: u64 = 8 << 20;
const MAX_HASHED_BYTES: u64 = 128 << 20;
const MAX_PATHS: usize = 1000;
const DEFAULT_PAGE_LINES: u64 = 2000;
const SEEK_PATIENCE: Duration = Duration::from_secs(1);

/// JSON takes six bytes for each of these.
fn is_escaped_long(byte: u8) -> bool {
    (byte < b' ') & (byte != b'\n') & (byte != b'\t') & (byte != b'\r')
}

/// Part of a file.
struct Slice {
    bytes: Vec<u8>,
    start: u64,
    /// The size limit ended it, and not the caller's count or the file's end.
    is_cut: bool,
}

impl Slice {
    /// Up to `lines` lines from `start`, within `budget` bytes once written as JSON.
    fn read(mut file: &File, len: u64, start: u64, lines: u64, budget: usize) -> io::Result<Self> {
        if start > 0 {
            file.seek(SeekFrom::Start(start.min(len)))?;
        }
        let mut bytes = Vec::with_capacity(budget.min(len as usize) + 1);
        file.take(budget as u64 + 1).read_to_end(&mut bytes)?;
        bytes.truncate(span_of_lines(&bytes, lines).0);
        let cost = |byte: &u8| 1 + 5 * usize::from(is_escaped_long(*byte));
        if bytes.len() * 6 <= budget
            || bytes.len() + 5 * bytes.iter().filter(|byte| is_escaped_long(**byte)).count() <= budget
        {
            return Ok(Self { bytes, start, is_cut: false });
        }
        let spent = bytes.iter().scan(0, |spent, byte| {
            *spent += cost(byte);
            Some(*spent)
        });
        let limit = spent.take_while(|&spent| spent <= budget).count();
        let character = (limit.saturating_sub(3)..=limit).rev().find(|&at| bytes[at] & 0xc0 != 0x80).unwrap_or(limit);
        bytes.truncate(memchr::memrchr(b'\n', &bytes[..limit]).map_or(character, |at| at + 1));
        Ok(Self { bytes, start, is_cut: true })
    }

    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// The text, and whether bytes had to be replaced to make it.
    fn text(&self) -> (String, bool) {
        str::from_utf8(&self.bytes)
            .map_or_else(|_| (String::from_utf8_lossy(&self.bytes).into_owned(), true), |text| (text.to_owned(), false))
    }
}

const LOSSY: &str = "\n[saferoot] Bytes that are not UTF-8 are shown as U+FFFD. Change this file with edit_file: writing this text back would corrupt it.";

fn count(call: &mut Call, name: &str) -> Result<Option<u64>, Failure> {
    match call.take::<Option<f64>>(name)? {
        Some(number) if number < 0.0 => Err(bad_arguments(format_args!("`{name}` cannot be negative"))),
        number => Ok(number.map(|number| number as u64).filter(|&number| number > 0)),
    }
}

pub(super) fn text(call: &mut Call) -> Result<Reply, Error> {
    let (path, head, tail) = (call.path()?, count(call, "head")?, count(call, "tail")?);
    if head.is_some() && tail.is_some() {
        return Err(bad_arguments("Cannot specify both head and tail parameters simultaneously").into());
    }
    let (text, sha256) = read_text(&call.guard, &path, head, tail, MAX_TEXT_BYTES)?;
    Ok(Reply::text(text).with(sha256.map(|sha256| json!({"sha256": sha256}))))
}

/// The text with any notices, and the hash if the text is the whole file.
fn read_text(
    guard: &Guard,
    path: &str,
    head: Option<u64>,
    tail: Option<u64>,
    budget: usize,
) -> Result<(String, Option<String>), Error> {
    let (file, target) = guard.open_file(Path::new(path))?;
    let len = target.existing()?.len;
    let (start, is_tail_cut) = tail.map_or(Ok((0, false)), |lines| start_of_tail(&file, len, lines)).at(path)?;
    let slice = Slice::read(&file, len, start, head.unwrap_or(u64::MAX), budget).at(path)?;
    let (mut text, is_lossy) = slice.text();
    if head.is_some() && !slice.is_cut && text.ends_with('\n') {
        text.pop();
    }
    if is_lossy {
        text.push_str(LOSSY);
    }
    if is_tail_cut {
        let _ = write!(
            text,
            "\n[saferoot] Output was cut: it starts at byte {start}. Use read_file_page with a smaller byte_offset for what comes before."
        );
    }
    if slice.is_cut {
        let _ = write!(
            text,
            "\n[saferoot] Output was cut at byte {0} of {len}. Continue with read_file_page and byte_offset={0}.",
            slice.end()
        );
    }
    let is_whole = slice.start == 0 && slice.end() == len && !slice.is_cut;
    Ok((text, is_whole.then(|| Fingerprint::of(&slice.bytes).sha256)))
}

/// As in the reference server, the empty piece after a final newline counts as a line.
fn start_of_tail(mut file: &File, len: u64, lines: u64) -> io::Result<(u64, bool)> {
    let window = len.saturating_sub(MAX_TEXT_BYTES as u64);
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(window))?;
    file.take(MAX_TEXT_BYTES as u64).read_to_end(&mut bytes)?;
    file.rewind()?;
    let newline = memchr::memrchr_iter(b'\n', &bytes).nth(lines as usize - 1);
    Ok(newline.map_or((window, window > 0), |at| (window + at as u64 + 1, false)))
}

pub(super) fn several(call: &mut Call) -> Result<Reply, Error> {
    let paths: Vec<String> = call.take("paths")?;
    if paths.is_empty() || paths.len() > MAX_PATHS {
        return Err(bad_arguments(format_args!("`paths` takes from 1 to {MAX_PATHS} paths")).into());
    }
    let mut budget = MAX_TEXT_BYTES;
    let parts = paths.iter().map(|path| match read_text(&call.guard, path, None, None, budget) {
        Ok((text, _)) => {
            budget = budget.saturating_sub(text.len() + 5 * text.bytes().filter(|&byte| is_escaped_long(byte)).count());
            format!("{path}:\n{text}\n")
        }
        Err(error) => format!("{path}: Error - {}", wording(&error)),
    });
    Ok(Reply::text(parts.collect::<Vec<_>>().join("\n---\n")))
}

/// Passes over lines for a while. Returns where it stopped, and how many are still to pass.
fn skip_lines(mut file: &File, mut position: u64, mut lines: u64) -> io::Result<(u64, u64)> {
    let deadline = Instant::now() + SEEK_PATIENCE;
    file.seek(SeekFrom::Start(position))?;
    let mut reader = BufReader::with_capacity(256 << 10, file);
    while lines > 0 && Instant::now() < deadline {
        let (bytes, passed) = span_of_lines(reader.fill_buf()?, lines);
        reader.consume(bytes);
        (position, lines) = (position + bytes as u64, if bytes == 0 { 0 } else { lines - passed });
    }
    file.rewind()?;
    Ok((position, lines))
}

pub(super) fn page(call: &mut Call) -> Result<Reply, Error> {
    let (path, first, limit) = (call.path()?, count(call, "offset")?.unwrap_or(1), count(call, "limit")?);
    let from = count(call, "byte_offset")?.unwrap_or(0);
    let (mut file, target) = call.guard.open_file(Path::new(&path))?;
    let len = target.existing()?.len;
    let (start, unpassed) = skip_lines(&file, from.min(len), first - 1).at(&path)?;
    let lines = if unpassed > 0 { 0 } else { limit.unwrap_or(DEFAULT_PAGE_LINES) };
    let slice = Slice::read(&file, len, start, lines, MAX_PAGE_BYTES).at(&path)?;
    file.rewind().at(&path)?;
    let sha256 = (len <= MAX_HASHED_BYTES)
        .then(|| Fingerprint::of_stream(&file))
        .transpose()
        .at(&path)?
        .map(|content| content.sha256);

    let (mut text, is_lossy) = slice.text();
    let next = (slice.end() < len).then(|| slice.end());
    let _ = write!(text, "\n[saferoot] Bytes {start} to {} of {len}.", slice.end());
    text.extend(sha256.iter().map(|sha256| format!(" The file's sha256 is {sha256}.")));
    if let Some(next) = next {
        let line = if unpassed > 0 { format!(" and offset={}", unpassed + 1) } else { String::new() };
        let _ = write!(text, " Continue with byte_offset={next}{line}.");
    }
    text.push_str(if is_lossy { LOSSY } else { "" });
    Ok(Reply::text(text).with(json!({"sha256": sha256, "bytes": len, "next_byte_offset": next})))
}

pub(super) fn media(call: &mut Call) -> Result<Reply, Error> {
    let path = call.path()?;
    let (file, target) = call.guard.open_file(Path::new(&path))?;
    let data =
        base64::prelude::BASE64_STANDARD.encode(read_at_most(file, target.existing()?.len, MAX_MEDIA_BYTES).at(&path)?);
    let extension =
        target.path().extension().map(|extension| extension.to_string_lossy().to_lowercase()).unwrap_or_default();
    let (kind, subtype) = match extension.as_str() {
        "png" | "jpeg" | "gif" | "webp" | "bmp" => ("image", extension.as_str()),
        "jpg" => ("image", "jpeg"),
        "svg" => ("image", "svg+xml"),
        "wav" | "ogg" | "flac" => ("audio", extension.as_str()),
        "mp3" => ("audio", "mpeg"),
        _ => ("application", "octet-stream"),
    };
    let mime_type = format!("{kind}/{subtype}");
    let block = match url::Url::from_file_path(target.path()) {
        Ok(uri) if kind == "application" => {
            json!({"type": "resource", "resource": {"uri": uri.as_str(), "mimeType": mime_type, "blob": data}})
        }
        _ => json!({"type": kind, "mimeType": mime_type, "data": data}),
    };
    Ok(Reply::media(serde_json::from_value(block).map_err(Failure::from)?))
}
