//! Notices new content that plainly destroys the old. Nothing here quotes either.
//!
//! A mask or a line number is no harm in itself. It is one where it stands in place of what the old
//! content had, so each check looks for that in the lines that were lost.

use std::ops::Range;
use std::path::Path;

use memchr::memmem;
use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::encoding::{as_text, is_utf16};
use super::{placeholder, split_bom};
use crate::secrets::redactions::{MASK_START, is_elision, masks};
use crate::text::lines;

/// How much of the old file's start says what kind it is.
pub(crate) const HEAD_BYTES: u64 = 512;
/// Larger files are not compared.
pub(crate) const MAX_COMPARED_BYTES: u64 = 16 << 20;
const LARGE_FILE_BYTES: u64 = 4000;
const MOST_MASKS_TRACED: usize = 200;
const MOST_SETTINGS_TRACED: usize = 200;
const MAX_VALUE_BYTES: usize = 8192;
/// How much of what precedes a mask is sought in the old content.
const CONTEXT_BYTES: usize = 24;
const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();

const DOCUMENTS: [(&[u8], &str); 10] = [
    (b"PK\x03\x04", "a document or archive in ZIP form"),
    (b"\xd0\xcf\x11\xe0", "an Office document"),
    (b"%PDF-", "a PDF document"),
    (b"{\\rtf", "an RTF document"),
    (b"\x89PNG", "an image"),
    (b"\xff\xd8\xff", "an image"),
    (b"GIF8", "an image"),
    (b"RIFF", "an image or a recording"),
    (b"\x1f\x8b", "a compressed file"),
    (b"SQLite format 3\0", "a database"),
];
/// Formats known by name, when the content is binary too.
const BINARY_EXTENSIONS: &str = "7z avi avif bmp bz2 class dll dylib exe flac heic ico m4a mkv mov mp3 mp4 npy ogg otf \
    parquet psd rar so tar tif tiff ttf wasm webm woff woff2 xz zst";

/// What a file is, if it is no plain text, and how such files start.
fn document(path: &Path, head: &[u8]) -> Option<(Option<&'static [u8]>, &'static str)> {
    if let Some(&(magic, kind)) = DOCUMENTS.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Some((Some(magic), kind));
    }
    let names: Vec<&str> = BINARY_EXTENSIONS.split_whitespace().collect();
    let is_binary = head.contains(&0) || str::from_utf8(head).is_err_and(|error| error.error_len().is_some());
    (is_binary && has_extension(path, &names)).then_some((None, "a binary file"))
}

/// Harm that the old file's first bytes show.
pub(crate) fn to_document(path: &Path, old_head: &[u8], new: &[u8]) -> Option<String> {
    let (magic, kind) = document(path, old_head)?;
    (magic.is_none_or(|magic| !new.starts_with(magic)) && is_text(new)).then(|| format!("plain text replaces {kind}"))
}

/// Harm that an append does: text after the end of a document or notebook.
pub(crate) fn by_addition(
    path: &Path,
    old_head: &[u8],
    addition: &[u8],
    old: impl FnOnce() -> Option<Vec<u8>>,
) -> Option<String> {
    let kind = match document(path, old_head) {
        Some((_, kind)) => kind,
        None if has_extension(path, &["ipynb"]) && is_notebook(&old()?) => "a notebook",
        None => return None,
    };
    (is_text(addition) && !addition.trim_ascii().is_empty())
        .then(|| format!("plain text is added to the end of {kind}"))
}

fn is_text(bytes: &[u8]) -> bool {
    !bytes.contains(&0) && str::from_utf8(bytes).is_ok()
}

fn has_extension(path: &Path, names: &[&str]) -> bool {
    path.extension().is_some_and(|own| names.iter().any(|name| own.eq_ignore_ascii_case(name)))
}

pub(crate) fn lost_encoding(old_head: &[u8], new: &[u8]) -> Option<String> {
    (is_utf16(old_head) && !is_utf16(new) && !new.is_empty())
        .then(|| "the file was UTF-16, and no longer is".to_owned())
}

pub(crate) fn lost_bulk(old_len: u64, new_len: u64) -> Option<String> {
    (old_len >= LARGE_FILE_BYTES && new_len < old_len / 3)
        .then(|| format!("most of the file is gone: it shrank from {old_len} to {new_len} bytes"))
}

/// Harm that only the old content shows. `old` is asked for only if the name or the new content gives cause.
pub(crate) fn to_content<B: AsRef<[u8]>>(path: &Path, new: &[u8], old: impl FnOnce() -> Option<B>) -> Option<String> {
    if new.len() as u64 > MAX_COMPARED_BYTES {
        return None;
    }
    let new = &*as_text(new);
    let is_no_notebook = has_extension(path, &["ipynb"]) && !is_notebook(new);
    // A table may well gain a column of numbers.
    let is_numbered =
        lines(new).take(5).any(|line| without_number(line).is_some()) && !has_extension(path, &["tsv", "psv"]);
    let has_stand_ins = memmem::find(new, REPLACEMENT).is_some() || masks(new).next().is_some();
    let has_placeholder = trimmed_lines(new).any(placeholder::is_one);
    if !is_no_notebook && !is_numbered && !has_stand_ins && !has_placeholder {
        return None;
    }
    let old = old().filter(|old| old.as_ref().len() as u64 <= MAX_COMPARED_BYTES)?;
    let was_utf16 = is_utf16(old.as_ref());
    let old = &*as_text(old.as_ref());
    let (lost, gained) = (lines_only_in(old, new), lines_only_in(new, old));
    let harm = if is_no_notebook && is_notebook(old) {
        "text that is not a notebook's JSON replaces a notebook"
    } else if is_numbered && repeats_with_numbers(old, new, &gained) {
        "the lines start with the line numbers of a read, which are no part of the file"
    } else if replaces_bytes(&lost, &gained) || (was_utf16 && split_bom(new).1.starts_with(REPLACEMENT)) {
        "U+FFFD stands where the file had real bytes, which a read could not decode"
    } else if masks(&gained).take(MOST_MASKS_TRACED).any(|mask| hides_value(&gained, mask, &lost, new)) {
        "a mask stands where the file had a real value"
    } else if has_placeholder
        && placeholder::stands_for_lines(&Vec::from_iter(trimmed_lines(old)), &Vec::from_iter(trimmed_lines(new)))
    {
        "a remark such as \"rest of the file unchanged\" stands where the file had lines. Send those too, or reword it"
    } else {
        return None;
    };
    Some(harm.to_owned())
}

/// Whether one of saferoot's own masks stands where the old text had some value.
pub(crate) fn own_mask_hides_value(old: &[u8], new: &[u8]) -> bool {
    let (lost, gained) = (lines_only_in(old, new), lines_only_in(new, old));
    let mut own = memmem::find_iter(&gained, MASK_START).take(MOST_MASKS_TRACED);
    own.any(|at| hides_value(&gained, at..at + MASK_START.len(), &lost, new))
}

fn is_notebook(bytes: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Notebook {
        #[serde(rename = "cells", alias = "worksheets")]
        _cells: Vec<IgnoredAny>,
    }
    serde_json::from_slice::<Notebook>(split_bom(bytes).1).is_ok()
}

fn trimmed_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    lines(split_bom(bytes).1).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
}

/// Each trimmed, and ended with a newline.
fn lines_only_in(one: &[u8], other: &[u8]) -> Vec<u8> {
    let shared: FxHashSet<&[u8]> = trimmed_lines(other).collect();
    trimmed_lines(one).filter(|line| !shared.contains(line)).flat_map(|line| [line, b"\n"]).flatten().copied().collect()
}

/// The text after `12|`, `    12→`, `12 | `, `12: `, `L12:` or `    12<tab>`.
fn without_number(line: &[u8]) -> Option<&[u8]> {
    let line = split_bom(line).1.trim_ascii_start();
    let line = line.strip_prefix(b"L").unwrap_or(line);
    let digits = line.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if digits == 0 {
        return None;
    }
    let marks = ["|", " |", "│", " │", "\t", "→", ":"];
    marks.iter().find_map(|mark| line[digits..].strip_prefix(mark.as_bytes()))
}

/// Whether most lines are new and numbered, and some of those are the old file's once the number is off.
fn repeats_with_numbers(old: &[u8], new: &[u8], gained: &[u8]) -> bool {
    let old_lines: FxHashSet<&[u8]> = trimmed_lines(old).collect();
    let numbered = || lines(gained).filter_map(without_number).map(<[u8]>::trim_ascii).filter(|text| !text.is_empty());
    let is_only_a_number = |line: &[u8]| line.iter().all(u8::is_ascii_digit) || without_number(line) == Some(b"");
    let with_text = trimmed_lines(new).filter(|line| !is_only_a_number(line)).count();
    2 * numbered().count() > with_text && numbered().any(|text| old_lines.contains(text))
}

/// What precedes an offset on its line.
fn context(text: &[u8], at: usize) -> &[u8] {
    let before = &text[at.saturating_sub(CONTEXT_BYTES)..at];
    &before[memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1)..]
}

/// What follows each place in `lost` that has this context. With none, that is each line's start.
fn following<'a>(lost: &'a [u8], context: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let starts = memmem::find_iter(lost, if context.is_empty() { &b"\n"[..] } else { context })
        .map(|at| at + context.len().max(1));
    context.is_empty().then_some(0).into_iter().chain(starts).take(8).map(|start| &lost[start..])
}

fn replaces_bytes(lost: &[u8], gained: &[u8]) -> bool {
    let count = |text: &[u8]| memmem::find_iter(text, REPLACEMENT).count();
    let had_character = |at: usize| {
        following(lost, context(gained, at))
            .any(|rest| rest.first().is_some_and(|byte| !byte.is_ascii()) && !rest.starts_with(REPLACEMENT))
    };
    count(gained) > count(lost)
        && (str::from_utf8(lost).is_err()
            || memmem::find_iter(gained, REPLACEMENT).take(MOST_MASKS_TRACED).any(had_character))
}

/// Whether a lost line had a value where `gained` has this mask, and that value is now nowhere.
fn hides_value(gained: &[u8], mask: Range<usize>, lost: &[u8], new: &[u8]) -> bool {
    let has_key = |text: &[u8]| memmem::find(text, b"PRIVATE KEY-----").is_some();
    if gained[mask.start..].starts_with(b"[REDACTED PRIVATE KEY]") && has_key(lost) && !has_key(new) {
        return true;
    }
    let context = context(gained, mask.start);
    let is_assigned = ends_in_assignment(context);
    let is_elided = is_elision(&gained[mask.clone()]);
    let fits = |value: &[u8], is_assigned: bool| {
        let is_value = if is_elided {
            value.len() > 8 && memmem::find(value, &gained[mask.end..mask.end + 4]).is_some()
        } else {
            looks_random(value) || (is_assigned && value.first().is_some_and(|byte| !b"${".contains(byte)))
        };
        is_value && masks(value).next().is_none()
    };
    let is_gone = |text: &[u8]| memmem::find(new, text).is_none();
    if following(lost, context)
        .map(value_at)
        .any(|value| fits(value, is_assigned) && is_gone(&[context, value].concat()))
    {
        return true;
    }
    // The rest of the line may have changed too. Then the word before the mask ties it to a value.
    let before_head = &context[..context.iter().rposition(|byte| !is_word_byte(byte)).map_or(0, |at| at + 1)];
    let key = before_head.rsplit(|byte| !is_word_byte(byte)).find(|word| !word.is_empty()).unwrap_or_default();
    let is_assigned = ends_in_assignment(before_head);
    let mut under_key = following(lost, key).filter_map(|rest| {
        let (gap, rest) = rest.split_at(rest.iter().take_while(|byte| b" \t\"'=:".contains(byte)).count());
        (!key.is_empty() && !gap.is_empty()).then(|| (value_at(rest), is_assigned && ends_in_assignment(gap)))
    });
    if under_key.any(|(value, is_assigned)| fits(value, is_assigned) && is_gone(value)) {
        return true;
    }
    // So may that word. Then only a setting that looks like a key is proof, and only if the masks are new.
    let settings = memchr::memchr2_iter(b'=', b':', lost).map(|at| {
        let rest = &lost[at + 1..];
        value_at(&rest[rest.iter().take_while(|byte| b" \t\"'".contains(byte)).count()..])
    });
    let is_key =
        |value: &&[u8]| value.len() >= 12 && value.iter().all(is_word_byte) && value.iter().any(u8::is_ascii_digit);
    let mut keys = settings.take(MOST_SETTINGS_TRACED).filter(is_key).take(8);
    is_assigned && keys.any(|value| fits(value, false) && is_gone(value)) && masks(lost).next().is_none()
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_".contains(byte)
}

fn ends_in_assignment(text: &[u8]) -> bool {
    text.iter().rfind(|byte| !b" \t\"'".contains(byte)).is_some_and(|byte| b"=:".contains(byte))
}

fn value_at(text: &[u8]) -> &[u8] {
    let text = &text[..text.len().min(MAX_VALUE_BYTES)];
    let ends_value = |byte: &u8| byte.is_ascii_whitespace() || b"\"'`,;<@".contains(byte);
    &text[..text.iter().position(ends_value).unwrap_or(text.len())]
}

fn looks_random(value: &[u8]) -> bool {
    value.len() >= 20 || (value.len() >= 10 && value.iter().any(u8::is_ascii_digit))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    fn harm(name: &str, old: &[u8], new: &str) -> Option<String> {
        super::to_document(name.as_ref(), old, new.as_bytes())
            .or_else(|| super::to_content(name.as_ref(), new.as_bytes(), || Some(old)))
    }

    #[rstest]
    fn a_mask_over_a_value(
        #[values("***", "[masked:KEY]", "«redacted:tk_…»", "tk_9a8...3c2d", "tk_****3c2d", "[REDACTED]", "••••")] mask: &str,
        #[values("key: {}\r\n", "{\"a\":1,\"key\":\"{}\"}", "curl -H 'Bearer {}' x\n", "{}\n")] form: &str,
    ) {
        let old = form.replace("{}", "tk_9a8b7c6d5e4f3c2d");
        assert!(harm("a", old.as_bytes(), &form.replace("{}", mask)).unwrap().contains("a mask"));
    }

    #[rstest]
    #[case("a", b"caf\xe9\n", "caf\u{fffd}\nmore\n", "U+FFFD")]
    #[case("a", "café\n".as_bytes(), "caf\u{fffd}\n", "U+FFFD")]
    #[case("a", b"one\n\ntwo\n", "1|one\n2|\n3|TWO\n4|", "line numbers")]
    #[case("a", b"one\ntwo\n", "     1→one\n     2→two\n", "line numbers")]
    #[case("a", b"one\n\n\n\ntwo\n", "     1\tone\n     2\t\n     3\t\n     4\t\n     5\ttwo\n", "line numbers")]
    #[case("a", b"-----BEGIN PRIVATE KEY-----\nabc\n", "[REDACTED PRIVATE KEY]\n", "a mask")]
    #[case("a.pdf", b"%PDF-1.7\n", "Dear all\n", "PDF")]
    #[case("a.ipynb", b"{\"cells\": []}", "print(1)\n", "notebook")]
    #[case("a", b"one\ntwo\n", "1: one\n2: two\n", "line numbers")]
    #[case("a", b"one\ntwo\n", " 1 | one\n 2 | two\n", "line numbers")]
    #[case("a", b"one\ntwo\n", "L1: one\nL2: two\n", "line numbers")]
    #[case("a", b"db(port=1, password='swordfish')\n", "db(port=2, password=\"***\")\n", "a mask")]
    #[case("a", b"curl -s -H 'Bearer tk_9a8b7c6d5e'\n", "curl -v -H 'Bearer [REDACTED]'\n", "a mask")]
    #[case("a", b"old_name = tk_9a8b7c6d5e4f\n", "NEW: tk_9...5e4f\n", "a mask")]
    #[case("a", b"old_name = tk_9a8b7c6d5e4f\n", "NEW: ***\n", "a mask")]
    #[case("a.webp", b"RIFF\0\0\0\0WEBP", "text\n", "an image")]
    #[case("a.tgz", b"\x1f\x8b\x08", "text\n", "compressed")]
    #[case("a.rtf", b"{\\rtf1 a}", "text\n", "RTF")]
    #[case("a.mp4", b"\0\0\0 ftyp", "text\n", "binary")]
    #[case("a", b"one\ntwo\nthree\nfour\n", "ONE\n# ... rest of the file unchanged ...\n", "remark")]
    #[case("a", b"a\nb\nc\nd\ne\n", "a\n  // ... existing code ...\r\ne\nf\ng\nh\ni\nj\n", "remark")]
    #[case("a", b"a\nb\nc\nd\ne\n", "a\n{/* Rest of the component remains the same */}\n", "remark")]
    #[case("a", b"a\nb\nc\nd\ne\n", "[\u{2026} previous sections omitted]\ne\n", "remark")]
    #[case("a", b"a\nb\nc\nd\n", "a\n    pass  # ... rest unchanged\n", "remark")]
    #[case("a", b"a\nb\nc\nd\n", "a\n# The rest of your code goes here\n", "remark")]
    #[case("a", b"a\nb\nc\nd\n", "a\n# Keep existing implementation\nd\n", "remark")]
    #[case("a", b"a\nb\nc\nd\n", "a\n# ...\n", "remark")]
    #[case("a", b"a\nb\nc\nd\n", "// ... (truncated)\nnew\n", "remark")]
    fn harmful(#[case] name: &str, #[case] old: &[u8], #[case] new: &str, #[case] cause: &str) {
        assert!(harm(name, old, new).unwrap().contains(cause));
    }

    #[rstest]
    #[case("a", "key: ***\nn: 1\n", "key: ***\nn: 2\n")]
    #[case("a", "key: *** # old\n", "key: *** # new\n")]
    #[case("a", "key: abc\n", "key: abc\nA log shows key: [masked:KEY] instead.\n")]
    #[case("a", "Note: mind\n\ntext\n", "Note: ***mind***\n\n***\n\nwait...what\n")]
    #[case("a", "It is hidden\n", "It is [REDACTED]\n")]
    #[case("a", "é\n", "é\nBad bytes become \u{fffd}.\n")]
    #[case("a", "1|a\n2|b\n", "1|a\n2|c\n3|d\n")]
    #[case("a.tsv", "a\nb\n", "1\ta\n2\tb\n")]
    #[case("a.pdf", "%PDF-1.4\n", "%PDF-1.7\n")]
    #[case("a.ipynb", "{\"cells\": []}", "{\"cells\": [{}]}")]
    #[case("a.rtf", "{\\rtf1 a}", "{\\rtf1 b}")]
    #[case("a", "10:00 up\n11:00 out\n", "10:30 up\n11:30 out\n")]
    #[case("a", "name: tk_9a8b7c6d5e4f\n", "id: tk_9a8b7c6d5e4f\nlog: ***\n")]
    #[case("a", "a\nb\n", "a\n// ... existing code ...\nb\n")]
    #[case("a", "# ... existing code ...\nb\nc\nd\ne\n", "# ... existing code ...\ne\n")]
    #[case("a", "a\nb\nc\nd\ne\n", "a\nf(...rest)\n...rest,\n# the rest of it is parsed lazily\n")]
    #[case("a", "a\nb\nc\nd\ne\nf\n", "a\n# ... other options ...\nb\nf\n")]
    #[case("a", "a\nb\nc\nd\ne\nf\n", "a\n# All other keys remain the same\nr = dict(d)\nf\n")]
    #[case("a", "a\nb\nc\nd\ne\nf\n", "a\n# Parse the rest of the file...\nparse()\n")]
    fn harmless(#[case] name: &str, #[case] old: &str, #[case] new: &str) {
        assert_eq!(harm(name, old.as_bytes(), new), None);
    }
}
