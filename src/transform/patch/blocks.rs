//! Tells where a function, section or heading ends, in a file of any language.

use std::ops::Range;

use crate::transform::lines::Lines;
use crate::transform::loose::columns;

pub(super) type File<'a> = Lines<&'a [u8]>;

/// Words that start a definition, perhaps after a modifier or two.
const DEFINERS: [&str; 16] = [
    "def",
    "class",
    "fn",
    "func",
    "function",
    "fun",
    "sub",
    "proc",
    "procedure",
    "struct",
    "enum",
    "impl",
    "trait",
    "interface",
    "module",
    "namespace",
];

pub(super) fn depth(line: &[u8]) -> usize {
    columns(line, 8)
}

pub(super) fn first_word(line: &[u8]) -> &[u8] {
    line.trim_ascii().split(u8::is_ascii_whitespace).next().unwrap_or_default()
}

/// The lines that are not blank, from one on, with their numbers.
pub(super) fn filled<'a>(file: &'a File<'_>, from: usize) -> impl Iterator<Item = (usize, &'a [u8])> {
    (from..).zip(file.from(from)).filter(|(_, text)| !text.trim_ascii().is_empty())
}

/// `[name]` or `[[name]]`, and not a row of an array.
fn is_section(line: &[u8]) -> bool {
    let bare = line.split(|byte| b"#;".contains(byte)).next().unwrap_or(line).trim_ascii();
    bare.starts_with(b"[") && bare.ends_with(b"]") && !bare.contains(&b',')
}

/// The level of `## Title`, or of a title that the next line underlines.
fn heading_level(line: &[u8], next: Option<&[u8]>) -> Option<usize> {
    let marks = line.iter().take_while(|&&byte| byte == b'#').count();
    if marks > 0 {
        return (line.get(marks) == Some(&b' ')).then_some(marks);
    }
    let (title, underline) = (line.trim_ascii_end(), next?.trim_ascii_end());
    let level = b"=-~^".iter().position(|mark| underline.iter().all(|byte| byte == mark))?;
    // A shorter `---` parts YAML documents.
    (title.first()?.is_ascii_alphanumeric() && underline.len() >= title.len().max(3)).then_some(level + 1)
}

fn is_heading(file: &File<'_>, line: usize) -> bool {
    let mut lines = file.from(line);
    lines.next().is_some_and(|text| heading_level(text, lines.next()).is_some())
}

fn is_definition(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    let mut words = line.split(u8::is_ascii_whitespace).take(3);
    words.any(|word| DEFINERS.iter().any(|definer| word.eq_ignore_ascii_case(definer.as_bytes())))
        || matches!(line, [.., b':' | b'{' | b'}'] | [.., b'}', b';' | b','] if !line.starts_with(b"}"))
}

fn is_comment(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [b'#', ..] | [b'/', b'/', ..])
}

/// A line with all that belongs to it: a section, a heading's text, or a body. `None` for any other line.
pub(super) fn block(file: &File<'_>, line: usize) -> Option<Range<usize>> {
    let opener = file.get(line)?;
    let end = if is_section(opener) {
        filled(file, line + 1).find(|(_, text)| is_section(text)).map_or(file.len(), |(index, _)| index)
    } else if let Some(level) = heading_level(opener, file.get(line + 1)) {
        end_of_heading(file, line, level)
    } else {
        end_of_body(file, line)?
    };
    Some(line..end)
}

fn end_of_heading(file: &File<'_>, line: usize, level: usize) -> usize {
    let mut lines = (line + 1..).zip(file.from(line + 1)).peekable();
    let mut is_fenced = false;
    while let Some((index, text)) = lines.next() {
        is_fenced ^= text.trim_ascii_start().starts_with(b"```");
        if !is_fenced && heading_level(text, lines.peek().map(|next| next.1)).is_some_and(|other| other <= level) {
            return index;
        }
    }
    file.len()
}

fn end_of_body(file: &File<'_>, line: usize) -> Option<usize> {
    let opener = file.get(line)?;
    let mut has_body = false;
    for (index, text) in filled(file, line + 1) {
        // Brackets, the end of a long signature, and comments may stand level with the opener.
        let carries_on = is_comment(text) || matches!(text.trim_ascii(), [b'{' | b'}' | b')' | b']', ..] | b"where");
        if depth(text) > depth(opener) {
            has_body = true;
        } else if !carries_on {
            return if has_body { Some(index) } else { end_of_flat_body(file, line) };
        }
    }
    has_body.then_some(file.len())
}

/// A body that is not indented ends with its brace, or else where the next definition starts.
fn end_of_flat_body(file: &File<'_>, line: usize) -> Option<usize> {
    let opener = file.get(line)?.trim_ascii_end();
    let mut following = filled(file, line + 1).peekable();
    if opener.ends_with(b"{") || following.peek().is_some_and(|(_, text)| text.trim_ascii() == b"{") {
        let mut open = 0;
        let closing = filled(file, line).find(|(_, text)| {
            open += text.iter().map(|&byte| isize::from(byte == b'{') - isize::from(byte == b'}')).sum::<isize>();
            open <= 0 && text.contains(&b'}')
        });
        return Some(closing.map_or(file.len(), |(index, _)| index + 1));
    }
    if !is_definition(opener) {
        return None;
    }
    let mut before = (line, opener);
    for (index, text) in following {
        if depth(text) > depth(opener) {
            return Some(before.0.max(line + 1));
        } else if depth(text) < depth(opener) || is_definition(text) || is_section(text) {
            return Some(index);
        }
        before = (index, text);
    }
    Some(file.len())
}

/// The block that holds `line` and is a stranger to the earlier line `hint`, by its first line.
///
/// After a function or a section, every other block is a stranger. A plain line leads on into the
/// blocks that are level with it, as an import does into a function, but not into another section.
pub(super) fn stranger_around(file: &File<'_>, hint: usize, line: usize) -> Option<usize> {
    let (hinted, text_at_line) = (file.get(hint)?, file.get(line)?);
    let own = block(file, hint);
    let (is_plain, is_titled) = (own.is_none(), is_heading(file, hint));
    let mut passed = own.map_or(hint + 1, |own| own.end);
    for (index, text) in filled(file, passed).take_while(|(index, _)| *index < line) {
        // In code, `# ` starts a comment.
        if index < passed || (!is_titled && is_comment(text)) {
            continue;
        }
        let Some(other) = block(file, index) else { continue };
        passed = other.end;
        let is_next_ones_comment = !is_titled && is_comment(text_at_line) && depth(text_at_line) <= depth(text);
        if other.contains(&line) && (is_section(text) || !is_next_ones_comment) {
            let is_stranger =
                !is_plain || is_section(text) || depth(text) < depth(hinted) || first_word(text) == first_word(hinted);
            return is_stranger.then_some(index);
        }
    }
    None
}
