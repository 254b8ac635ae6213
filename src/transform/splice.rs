//! Replaces text in bytes, leaving every other byte alone.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem::{self, Finder};

use super::loose::{Lines, Shift, ambiguous};
use super::{MAX_EDIT_BYTES, split_bom};
use crate::error::{Code, Failure, within_limit};
use crate::text::{BOM, line_at, lines, split_ending};

const MAX_EDITS: usize = 1000;
const WIDEN: &str = "include more of the surrounding text, or replace all";

/// One replacement. A line break in either text stands for CRLF where the file uses CRLF.
///
/// ```
/// use saferoot::Edit;
///
/// let edits = [Edit::new("let x = 1;", "let x = 2;"), Edit::new("colour", "color").all()];
/// # let _ = edits;
/// ```
#[derive(Debug, Clone)]
pub struct Edit {
    old: Vec<u8>,
    new: Vec<u8>,
    all: bool,
}

impl Edit {
    /// Replaces `old`, which must occur exactly once.
    pub fn new(old: impl Into<Vec<u8>>, new: impl Into<Vec<u8>>) -> Self {
        Self { old: old.into(), new: new.into(), all: false }
    }

    /// Replaces every occurrence instead. Inserted text is not searched again.
    #[must_use]
    pub fn all(self) -> Self {
        self.all_if(true)
    }

    pub(crate) fn all_if(self, all: bool) -> Self {
        Self { all, ..self }
    }
}

/// Applies each edit to the result of the one before.
pub(crate) fn apply(original: &[u8], edits: &[Edit], notes: &mut Vec<String>) -> Result<Vec<u8>, Failure> {
    if edits.is_empty() {
        return Err(Failure::new(Code::InvalidInput, "no edit was given"));
    }
    if edits.len() > MAX_EDITS {
        return Err(Failure::new(Code::TooLarge, format!("one call takes at most {MAX_EDITS} edits")));
    }
    let mut content = Cow::Borrowed(original);
    for (index, edit) in edits.iter().enumerate() {
        let numbered =
            |failure: Failure| if edits.len() > 1 { failure.during(format!("edit {}", index + 1)) } else { failure };
        content = Cow::Owned(apply_one(&content, edit, notes).map_err(numbered)?);
    }
    // A model that read the file echoes its BOM.
    if content.starts_with(BOM.repeat(2).as_bytes()) && !original.starts_with(BOM.repeat(2).as_bytes()) {
        content.to_mut().drain(..BOM.len());
    }
    if *content == *original {
        return Err(Failure::new(Code::NoChange, "the edit changes no byte"));
    }
    Ok(content.into_owned())
}

fn apply_one(content: &[u8], edit: &Edit, notes: &mut Vec<String>) -> Result<Vec<u8>, Failure> {
    if edit.old.is_empty() {
        return Err(Failure::new(Code::InvalidInput, "the old text is empty"));
    }
    let text = Unified::new(content, &edit.old);
    let mut out = Splicer::new(content);
    if edit.all {
        let mut count = 0;
        for region in text.matches(Overlaps::Skip) {
            out.replace(region, &edit.new)?;
            count += 1;
        }
        if count > 0 {
            if count > 1 {
                notes.push(format!("{count} places replaced"));
            }
            return Ok(out.finish());
        }
    } else {
        let regions: Vec<Range<usize>> = text.matches(Overlaps::Count).take(6).collect();
        if regions.len() > 1 {
            return Err(ambiguous("the old text", regions.iter().map(|region| line_at(content, region.start)), WIDEN));
        }
        if let Some(region) = regions.into_iter().next() {
            out.replace(region, &edit.new)?;
            return Ok(out.finish());
        }
    }
    let (region, new) = match_loosely(content, edit, notes)?;
    out.replace(region, &new)?;
    Ok(out.finish())
}

fn match_loosely(content: &[u8], edit: &Edit, notes: &mut Vec<String>) -> Result<(Range<usize>, Vec<u8>), Failure> {
    let (bom, body) = split_bom(content);
    let file = Lines::new(lines(body).collect());
    let wanted: Vec<&[u8]> = lines(&edit.old).collect();
    let candidates =
        if edit.old.trim_ascii().is_empty() { Vec::new() } else { file.candidates(&wanted, 0..file.lines.len())? };
    let runs: Vec<(usize, Shift<'_>)> =
        candidates.into_iter().filter_map(|start| Some((start, file.shift(start, &wanted)?))).collect();
    let (start, shift) = match runs[..] {
        [] => return Err(file.nearest_miss(&wanted, "the old text")),
        [run] => run,
        _ => {
            return Err(ambiguous(
                "apart from blanks, the old text",
                runs.iter().map(|run| run.0 + 1),
                "give it exactly",
            ));
        }
    };
    let length = |lines: &[&[u8]]| lines.iter().map(|line| line.len()).sum::<usize>();
    let run = &file.lines[start..start + wanted.len()];
    let last_ending = run.last().map_or(0, |line| split_ending(line).1.len());
    let from = bom.len() + length(&file.lines[..start]);
    let to = from + length(run) - if edit.old.ends_with(b"\n") { 0 } else { last_ending };
    let mut new = Vec::new();
    for line in lines(&edit.new) {
        shift.write(line, &mut new)?;
    }
    if edit.old.ends_with(b"\n") && last_ending == 0 {
        new.truncate(split_ending(&new).0.len());
    }
    let difference = if shift == Shift::NONE { "trailing blanks" } else { "indent, which the new text was given too" };
    notes.push(format!("matched at line {} despite different {difference}", start + 1));
    Ok((from..to, new))
}

/// A file and an old text with CRLF read as LF, and the way back to the file's own offsets.
struct Unified<'a> {
    haystack: Cow<'a, [u8]>,
    needle: Cow<'a, [u8]>,
    /// The offsets in `haystack` of each LF that lost a CR.
    returns: Vec<usize>,
    /// The same for `needle`. A CR that the caller wrote must be in the file.
    required: Vec<usize>,
}

fn without_returns(bytes: &[u8]) -> (Cow<'_, [u8]>, Vec<usize>) {
    let (mut kept, mut returns, mut from) = (Vec::new(), Vec::new(), 0);
    for at in memmem::find_iter(bytes, b"\r\n") {
        kept.extend(&bytes[from..at]);
        returns.push(kept.len());
        from = at + 1;
    }
    if returns.is_empty() {
        return (Cow::Borrowed(bytes), returns);
    }
    kept.extend(&bytes[from..]);
    (Cow::Owned(kept), returns)
}

/// Whether `aa` occurs twice in `aaa`, or once.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Overlaps {
    Count,
    Skip,
}

impl<'a> Unified<'a> {
    fn new(content: &'a [u8], old: &'a [u8]) -> Self {
        if !old.contains(&b'\n') || old.ends_with(b"\r") {
            return Self { haystack: content.into(), needle: old.into(), returns: Vec::new(), required: Vec::new() };
        }
        let ((haystack, returns), (needle, required)) = (without_returns(content), without_returns(old));
        Self { haystack, needle, returns, required }
    }

    fn matches(&self, overlaps: Overlaps) -> impl Iterator<Item = Range<usize>> {
        let finder = Finder::new(&*self.needle);
        let in_file = |offset: usize| offset + self.returns.partition_point(|&lost| lost < offset);
        let mut from = 0;
        std::iter::from_fn(move || {
            loop {
                let start = from + finder.find(self.haystack.get(from..)?)?;
                let fits = self.required.iter().all(|offset| self.returns.binary_search(&(start + offset)).is_ok());
                // A misfit skips its whole length, which keeps the search linear.
                from = start + if overlaps == Overlaps::Count && fits { 1 } else { self.needle.len() };
                if fits {
                    return Some(in_file(start)..in_file(start + self.needle.len()));
                }
            }
        })
    }
}

/// Copies a file, replacing regions in order.
struct Splicer<'a> {
    content: &'a [u8],
    out: Vec<u8>,
    copied: usize,
    /// The end of the line last looked at, and that line's ending.
    line: Option<(usize, &'static [u8])>,
}

impl<'a> Splicer<'a> {
    fn new(content: &'a [u8]) -> Self {
        Self { content, out: Vec::with_capacity(content.len() + 256), copied: 0, line: None }
    }

    /// The ending of the line that holds `offset`. A last line without one takes the one before.
    fn ending_at(&mut self, offset: usize) -> &'static [u8] {
        if let Some((_, ending)) = self.line.filter(|&(end, _)| offset <= end) {
            return ending;
        }
        let next = memchr::memchr(b'\n', &self.content[offset..]).map(|at| offset + at);
        let newline = next.or_else(|| memchr::memrchr(b'\n', self.content));
        let ending: &[u8] = if newline.is_some_and(|at| self.content[..at].ends_with(b"\r")) { b"\r\n" } else { b"\n" };
        self.line = Some((next.unwrap_or(self.content.len()), ending));
        ending
    }

    /// Each LF in `new` takes the ending of the region's line in the same position, or of its last.
    fn replace(&mut self, region: Range<usize>, new: &[u8]) -> Result<(), Failure> {
        let content = self.content;
        self.out.extend(&content[self.copied..region.start]);
        let mut endings =
            lines(&content[region.clone()]).map(|line| split_ending(line).1).filter(|ending| !ending.is_empty());
        let mut current = None;
        for line in lines(new) {
            let (text, ending) = split_ending(line);
            current = endings.next().or(current);
            let ending = if ending == b"\n" { current.unwrap_or_else(|| self.ending_at(region.end)) } else { ending };
            self.out.extend(text);
            self.out.extend(ending);
        }
        self.copied = region.end;
        within_limit("the edited file", (self.out.len() + content.len() - self.copied) as u64, MAX_EDIT_BYTES)
    }

    fn finish(mut self) -> Vec<u8> {
        self.out.extend(&self.content[self.copied..]);
        self.out
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{Code, Edit, apply};

    #[rstest]
    #[case::crlf_region(b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n")]
    #[case::crlf_line(b"a\r\nb\r\n", "a", "a\nx", b"a\r\nx\r\nb\r\n")]
    #[case::crlf_last_line(b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc")]
    #[case::crlf_line_removed(b"a\r\nb\r\nc\r\n", "b\n", "", b"a\r\nc\r\n")]
    #[case::crlf_leading_break(b"a\r\nb\r\n", "\nb", "", b"a\r\n")]
    #[case::explicit_crlf(b"a\r\nb\r\n", "a\r\n", "x\r\ny\r\n", b"x\r\ny\r\nb\r\n")]
    #[case::mixed(b"a\r\nb\nc\r\n", "a\nb\nc", "A\nB\nC", b"A\r\nB\nC\r\n")]
    #[case::other_bytes(b"\xef\xbb\xbfa\n\x99", "a", "$$5 $& \\n", b"\xef\xbb\xbf$$5 $& \\n\n\x99")]
    #[case::one_bom(b"\xef\xbb\xbfa", "a", "\u{feff}b", b"\xef\xbb\xbfb")]
    #[case::trailing_blanks(b"a  \nb\t\nc\n", "a\nb\n", "x\n", b"x\nc\n")]
    #[case::indent_added(b"  if a:\r\n    b\r\n", "if a:\n  b", "if c:\n\n  d", b"  if c:\r\n\r\n    d\r\n")]
    #[case::indent_removed(b"a\n b\n", "  a\n   b\n", "  c\n", b"c\n")]
    #[case::indent_after_bom(b"\xef\xbb\xbf a\n b", "a\nb\n", "c\n", b"\xef\xbb\xbf c")]
    fn replaces(#[case] file: &[u8], #[case] old: &str, #[case] new: &str, #[case] expected: &[u8]) {
        assert_eq!(apply(file, &[Edit::new(old, new)], &mut Vec::new()).unwrap(), expected);
    }

    #[rstest]
    #[case("aaaa", "aa", "b", "bb")]
    #[case("a a", "a", "aa", "aa aa")]
    #[case("a\nb\r\na\r\nb", "a\nb", "x\ny", "x\ny\r\nx\r\ny")]
    fn replaces_all(#[case] file: &str, #[case] old: &str, #[case] new: &str, #[case] expected: &str) {
        assert_eq!(apply(file.as_bytes(), &[Edit::new(old, new).all()], &mut Vec::new()).unwrap(), expected.as_bytes());
    }

    #[rstest]
    #[case::twice("a\na\n", "a", "b", Code::Ambiguous)]
    #[case::overlapping("aaa", "aa", "b", Code::Ambiguous)]
    #[case::both_spellings("a\nb a\r\nb", "a\nb", "c", Code::Ambiguous)]
    #[case::loosely_twice(" a\n b\n\ta\n\tb\n", "a\nb", "c", Code::Ambiguous)]
    #[case::uneven_indent(" a\n   b\n", "a\nb", "c", Code::NoMatch)]
    #[case::inner_space("a  b\n", "a b", "c", Code::NoMatch)]
    #[case::blank_only("a\n\nb\n", "  ", "c", Code::NoMatch)]
    #[case::empty("a", "", "b", Code::InvalidInput)]
    #[case::same("a\r\nb", "a\r\nb", "a\nb", Code::NoChange)]
    fn fails(#[case] file: &str, #[case] old: &str, #[case] new: &str, #[case] code: Code) {
        assert_eq!(apply(file.as_bytes(), &[Edit::new(old, new)], &mut Vec::new()).unwrap_err().code(), code);
    }

    #[rstest]
    #[case("fn total(items)", "line 2: `fn total(item) {`")]
    #[case("fn total(item) {\n    sum + 2\n}", "line 3: `    sum + 1`")]
    fn points_to_the_nearest_miss(#[case] old: &str, #[case] pointer: &str) {
        let file = b"// sums\nfn total(item) {\n    sum + 1\n}\n";
        let failure = apply(file, &[Edit::new(old, "x")], &mut Vec::new()).unwrap_err();
        assert!(failure.message().ends_with(pointer), "{failure}");
    }
}
