//! Finds the lines that the text after `@@` names, and the blocks that they open.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::error::Failure;
use crate::transform::lines::Lines;
use crate::transform::loose::{MOST_CANDIDATES, columns, too_many_alike};

type File<'a> = Lines<&'a [u8]>;

/// Every line that the last hint may mean. Each hint is sought in the block of the one before, else after it.
pub(super) fn hinted_lines(file: &File<'_>, hints: &[&[u8]]) -> Result<Vec<usize>, Failure> {
    let Some((first, rest)) = hints.split_first() else { return Ok(Vec::new()) };
    let mut found = lines_naming(file, first, 0)?;
    for hint in rest {
        let Some(&earliest) = found.first() else { break };
        let blocks: Vec<Range<usize>> = found.iter().filter_map(|&line| block(file, line)).collect();
        found = lines_naming(file, hint, earliest + 1)?;
        let is_inside = |line: &usize| blocks.iter().any(|block| block.contains(line));
        if found.iter().any(is_inside) {
            found.retain(is_inside);
        }
    }
    Ok(found)
}

/// The lines that are the hint, or else those that hold it as whole words.
fn lines_naming(file: &File<'_>, hint: &[u8], from: usize) -> Result<Vec<usize>, Failure> {
    let is_word =
        |byte: Option<&u8>| byte.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte > 127);
    let (text, finder) = (file.bytes(), Finder::new(hint));
    let (mut whole, mut in_part) = (Vec::new(), Vec::new());
    let mut offset = file.offset(from);
    while let Some(at) = finder.find(&text[offset..]) {
        let start = memchr::memrchr(b'\n', &text[..offset + at]).map_or(0, |newline| newline + 1);
        offset = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |newline| start + newline + 1);
        let line = text[start..offset].trim_ascii();
        let cuts_no_word = |at: usize| {
            !(is_word(hint.first()) && is_word(line[..at].last())
                || is_word(hint.last()) && is_word(line.get(at + hint.len())))
        };
        let found = if line == hint { &mut whole } else { &mut in_part };
        if found.len() <= MOST_CANDIDATES && finder.find_iter(line).any(cuts_no_word) {
            found.push(file.line_of(start));
        }
    }
    let found = if whole.is_empty() { in_part } else { whole };
    if found.len() > MOST_CANDIDATES { Err(too_many_alike()) } else { Ok(found) }
}

pub(super) fn depth(line: &[u8]) -> usize {
    columns(line, 8)
}

/// A line with what is indented beneath it, or a heading with its section. `None` for any other line.
pub(super) fn block(file: &File<'_>, line: usize) -> Option<Range<usize>> {
    let opener = file.get(line)?;
    let mut following = (line + 1..).zip(file.from(line + 1)).filter(|(_, text)| !text.trim_ascii().is_empty());
    if let [mark @ (b'[' | b'#'), ..] = opener {
        let level = |text: &[u8]| text.iter().take_while(|&byte| byte == mark).count();
        let next = following.find(|(_, text)| (1..=level(opener)).contains(&level(text)));
        return Some(line..next.map_or(file.len(), |(index, _)| index));
    }
    let mut has_body = false;
    for (index, text) in following {
        // Brackets, the end of a long signature, and comments may stand level with the opener.
        let carries_on =
            matches!(text.trim_ascii(), [b'{' | b'}' | b')' | b']' | b'#', ..] | [b'/', b'/', ..] | b"where");
        if depth(text) > depth(opener) {
            has_body = true;
        } else if !carries_on {
            return has_body.then_some(line..index);
        }
    }
    has_body.then_some(line..file.len())
}
