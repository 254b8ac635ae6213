//! Replaces text in bytes, leaving every other byte alone.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem::{self, Finder};

use super::Fit;
use super::lines::Lines;
use super::loose::{Runs, Shift, ambiguous};
use super::miss::nearest_miss;
use super::{MAX_EDIT_BYTES, encoding, split_bom, typography};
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
    pub(crate) old: Vec<u8>,
    pub(crate) new: Vec<u8>,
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
pub(crate) fn apply(original: &[u8], edits: &[Edit], fit: &mut Fit) -> Result<Vec<u8>, Failure> {
    // An old text with NULs is in the file's own encoding already.
    if edits.iter().any(|edit| edit.old.contains(&0)) {
        return apply_to_text(original, edits, fit);
    }
    encoding::change_text(original, |text| apply_to_text(text, edits, fit))
}

fn apply_to_text(original: &[u8], edits: &[Edit], fit: &mut Fit) -> Result<Vec<u8>, Failure> {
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
        content = Cow::Owned(apply_one(&content, edit, fit).map_err(numbered)?);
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

fn apply_one(content: &[u8], edit: &Edit, fit: &mut Fit) -> Result<Vec<u8>, Failure> {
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
                fit.notes.push(format!("{count} places replaced"));
            }
            return Ok(out.finish());
        }
    } else if let Some(region) = text.only_match(content)? {
        out.replace(region, &edit.new)?;
        return Ok(out.finish());
    }
    let found = match match_lines(content, &edit.old, &edit.new)? {
        Some(found) => Some(found),
        None => match_typography(content, edit)?,
    };
    let Some(found) = found else {
        let wanted: Vec<&[u8]> = lines(&edit.old).collect();
        return Err(nearest_miss(&Lines::new(split_bom(content).1), &wanted, "the old text"));
    };
    fit.is_loose = true;
    fit.notes.push(format!(
        "matched at line {} despite different {}",
        line_at(content, found.region.start),
        found.difference
    ));
    out.replace(found.region, &found.new)?;
    Ok(out.finish())
}

/// The one place that is nearly the old text.
struct LooseMatch {
    region: Range<usize>,
    /// The new text, made to suit the file.
    new: Vec<u8>,
    difference: &'static str,
}

/// Matches whole lines that differ in their indent or trailing blanks.
fn match_lines(content: &[u8], old: &[u8], new: &[u8]) -> Result<Option<LooseMatch>, Failure> {
    if old.trim_ascii().is_empty() {
        return Ok(None);
    }
    let (bom, body) = split_bom(content);
    let file = Lines::new(body);
    let wanted: Vec<&[u8]> = lines(old).collect();
    let candidates = Runs::new(&file).candidates(&wanted, 0..file.len())?;
    let runs: Vec<(usize, Shift<'_>)> =
        candidates.into_iter().filter_map(|start| Some((start, Shift::between(file.from(start), &wanted)?))).collect();
    let (start, shift) = match runs[..] {
        [] => return Ok(None),
        [run] => run,
        _ => {
            return Err(ambiguous(
                "apart from blanks, the old text",
                runs.iter().map(|run| run.0 + 1),
                "give it exactly",
            ));
        }
    };
    let run = file.span(start..start + wanted.len());
    let (without_ending, ending) = split_ending(run);
    let from = bom.len() + file.offset(start);
    let to = from + if old.ends_with(b"\n") { run.len() } else { without_ending.len() };
    let mut shifted = Vec::new();
    for line in lines(new) {
        shift.write(line, &mut shifted)?;
    }
    if old.ends_with(b"\n") && ending.is_empty() {
        shifted.truncate(split_ending(&shifted).0.len());
    }
    Ok(Some(LooseMatch { region: from..to, new: shifted, difference: shift.difference() }))
}

/// Matches again with quotes, dashes and blanks made plain on both sides.
fn match_typography(content: &[u8], edit: &Edit) -> Result<Option<LooseMatch>, Failure> {
    let (plain, plain_old) = (typography::plain(content), typography::plain(&edit.old));
    if plain_old.trim_ascii().is_empty() || (plain == content && plain_old == edit.old) {
        return Ok(None);
    }
    let loosely = |failure: Failure| failure.during("apart from quotes, dashes and blanks");
    let (region, new) = match Unified::new(&plain, &plain_old).only_match(&plain).map_err(loosely)? {
        Some(region) => (region, edit.new.clone()),
        None => match match_lines(&plain, &plain_old, &edit.new).map_err(loosely)? {
            Some(found) => (found.region, found.new),
            None => return Ok(None),
        },
    };
    let Some(region) = typography::region_as_written(content, region) else { return Ok(None) };
    let in_file = &content[region.clone()];
    Ok(typography::is_spaced_alike(in_file, &edit.old).then(|| LooseMatch {
        region,
        new: typography::respelled(in_file, &edit.old, &new),
        difference: "quotes, dashes or blanks; the file's own were kept",
    }))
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

    fn only_match(&self, content: &[u8]) -> Result<Option<Range<usize>>, Failure> {
        let mut regions: Vec<Range<usize>> = self.matches(Overlaps::Count).take(6).collect();
        if regions.len() > 1 {
            return Err(ambiguous("the old text", regions.iter().map(|region| line_at(content, region.start)), WIDEN));
        }
        Ok(regions.pop())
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
        assert_eq!(apply(file, &[Edit::new(old, new)], &mut Default::default()).unwrap(), expected);
    }

    #[rstest]
    #[case::to_tabs("if a:\n\tb\n", "if a:\n    b", "if a:\n    if c:\n        b", "if a:\n\tif c:\n\t\tb\n")]
    #[case::to_spaces("a\n  b\n", "a\n\tb", "a\n\t\tc", "a\n    c\n")]
    #[case::inner_tab("k\t\t1\nz\n", "k  1", "k  2", "k\t\t2\nz\n")]
    #[case::quotes("“a” said: it’s ok – yes\r\n", "it's ok - yes", "it's fine - yes", "“a” said: it’s fine – yes\r\n")]
    #[case::plain_file("it's 5 km\n", "it’s 5\u{a0}km", "it’s 6\u{a0}km", "it's 6 km\n")]
    #[case::with_tabs("a\n\tsay “x”…\n", "a\n    say \"x\"...", "a\n    ask \"x\"...", "a\n\task “x”…\n")]
    fn matches_across_spellings(#[case] file: &str, #[case] old: &str, #[case] new: &str, #[case] expected: &str) {
        let mut fit = super::Fit::default();
        let edited = apply(file.as_bytes(), &[Edit::new(old, new)], &mut fit).unwrap();
        assert_eq!((str::from_utf8(&edited).unwrap(), fit.notes.len(), fit.is_loose), (expected, 1, true));
    }

    #[rstest]
    #[case("total\u{200b} = 1\n", "total = 1", r"`total\u{200b} = 1`")]
    #[case("total = 1\n", "total\u{200b} = 1", r"holds \u{200b}")]
    #[case("cafe\u{301} noir\n", "café noir", r"`cafe\u{301} noir`")]
    fn a_miss_shows_what_cannot_be_seen(#[case] file: &str, #[case] old: &str, #[case] shown: &str) {
        let failure = apply(file.as_bytes(), &[Edit::new(old, "x")], &mut Default::default()).unwrap_err();
        assert!(failure.message().contains(shown), "{failure}");
    }

    #[rstest]
    #[case("aaaa", "aa", "b", "bb")]
    #[case("a a", "a", "aa", "aa aa")]
    #[case("a\nb\r\na\r\nb", "a\nb", "x\ny", "x\ny\r\nx\r\ny")]
    fn replaces_all(#[case] file: &str, #[case] old: &str, #[case] new: &str, #[case] expected: &str) {
        assert_eq!(
            apply(file.as_bytes(), &[Edit::new(old, new).all()], &mut Default::default()).unwrap(),
            expected.as_bytes()
        );
    }

    #[rstest]
    #[case::twice("a\na\n", "a", "b", Code::Ambiguous)]
    #[case::overlapping("aaa", "aa", "b", Code::Ambiguous)]
    #[case::both_spellings("a\nb a\r\nb", "a\nb", "c", Code::Ambiguous)]
    #[case::loosely_twice(" a\n b\n\ta\n\tb\n", "a\nb", "c", Code::Ambiguous)]
    #[case::typographic_twice("it’s it‘s", "it's", "c", Code::Ambiguous)]
    #[case::uneven_indent(" a\n   b\n", "a\nb", "c", Code::NoMatch)]
    #[case::inner_space("a  b\n", "a b", "c", Code::NoMatch)]
    #[case::blank_only("a\n\nb\n", "  ", "c", Code::NoMatch)]
    #[case::empty("a", "", "b", Code::InvalidInput)]
    #[case::same("a\r\nb", "a\r\nb", "a\nb", Code::NoChange)]
    fn fails(#[case] file: &str, #[case] old: &str, #[case] new: &str, #[case] code: Code) {
        assert_eq!(apply(file.as_bytes(), &[Edit::new(old, new)], &mut Default::default()).unwrap_err().code(), code);
    }

    #[rstest]
    #[case("fn total(items)", "line 2: `fn total(item) {`")]
    #[case("fn total(item) {\n    sum + 2\n}", "line 3: `    sum + 1`")]
    fn points_to_the_nearest_miss(#[case] old: &str, #[case] pointer: &str) {
        let file = b"// sums\nfn total(item) {\n    sum + 1\n}\n";
        let failure = apply(file, &[Edit::new(old, "x")], &mut Default::default()).unwrap_err();
        assert!(failure.message().ends_with(pointer), "{failure}");
    }
}
