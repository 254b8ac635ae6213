//! Patches in V4A and unified form, parsed into one shape.

mod blocks;
mod hints;
mod hunks;
mod names;
mod place;
#[cfg(test)]
mod tests;
mod unified;
mod v4a;

use std::path::PathBuf;

pub(crate) use self::hunks::apply;
use crate::error::{Code, Failure, within_limit};
use crate::text::{lines, split_ending};

pub(crate) const MAX_PATCH_BYTES: u64 = 32 << 20;
const MAX_FILES: usize = 5000;

/// What a patch does to one file. With no `from` it is added, and with no `to` deleted.
#[derive(Debug, Default)]
pub(crate) struct Section<'a> {
    pub(crate) from: Option<PathBuf>,
    pub(crate) to: Option<PathBuf>,
    /// `from` stays, although `to` differs.
    pub(crate) copies: bool,
    pub(crate) hunks: Vec<Hunk<'a>>,
    pub(crate) executable: Option<bool>,
    /// The content is a link's target.
    pub(crate) is_link: bool,
    /// Git wrote it, so folders that it empties go too.
    pub(crate) by_git: bool,
    /// A plain diff's names, of which `from` and `to` are the likeliest until [`Self::choose_file`].
    names: Option<names::Names>,
}

#[derive(Debug, Default)]
pub(crate) struct Hunk<'a> {
    /// Where it starts in the patch.
    patch_line: usize,
    /// How many of the file's lines come before it, if the patch says.
    position: Option<usize>,
    /// Text on lines that come before it.
    hints: Vec<&'a [u8]>,
    /// What a unified diff has in place of hints.
    heading: Option<hints::Heading<'a>>,
    /// The hunk before has the same heading, and so has checked it against the line numbers.
    repeats_heading: bool,
    at_end: bool,
    /// It is from a unified diff, whose counts and bytes are exact.
    is_counted: bool,
    /// The wholly empty lines at its edges in V4A, which may be context or may only set it apart.
    empty_before: usize,
    empty_after: usize,
    lines: Vec<Line<'a>>,
}

impl Hunk<'_> {
    fn starts_from_nothing(&self) -> bool {
        self.position == Some(0) && self.lines.iter().all(|line| line.sign == Sign::Added)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Sign {
    Context,
    Removed,
    Added,
    /// A wholly empty line in V4A: blank context to Codex, and nothing to Hermes.
    Gap,
}

#[derive(Debug, Clone, Copy)]
struct Line<'a> {
    sign: Sign,
    /// Without its LF.
    text: &'a [u8],
    has_newline: bool,
}

impl<'a> Line<'a> {
    fn new(sign: Sign, text: &'a [u8]) -> Self {
        Self { sign, text, has_newline: true }
    }

    fn is_context(&self) -> bool {
        matches!(self.sign, Sign::Context | Sign::Gap)
    }
}

fn malformed(index: usize, cause: &str) -> Failure {
    Failure::new(Code::InvalidInput, format!("patch line {}: {cause}", index + 1))
}

/// The files that a patch seems to be for, even if it cannot be parsed.
pub(crate) fn named_files(patch: &[u8]) -> Vec<PathBuf> {
    let names = lines(patch).filter_map(|line| {
        v4a::named_file(line).or_else(|| line.strip_prefix(b"+++ b/")?.split(|&byte| byte == b'\t').next())
    });
    let names: std::collections::BTreeSet<&[u8]> =
        names.map(<[u8]>::trim_ascii).filter(|name| !name.is_empty()).take(MAX_FILES).collect();
    names.into_iter().map(|name| crate::sys::path_from_bytes(name).into_owned()).collect()
}

pub(crate) fn parse(patch: &[u8]) -> Result<Vec<Section<'_>>, Failure> {
    within_limit("the patch", patch.len() as u64, MAX_PATCH_BYTES)?;
    let whole = || lines(super::split_bom(patch).1);
    let opening = whole().find(|line| v4a::is_marker(line) || line.starts_with(b"diff ") || line.starts_with(b"--- "));
    let opening = opening.or_else(|| whole().map(<[u8]>::trim_ascii_start).find(|line| v4a::is_marker(line)));
    let opening = opening
        .ok_or_else(|| malformed(0, "this is no patch; expected `*** Begin Patch`, `diff --git` or `--- FILE`"))?;
    // A CR after a header was added when the patch was saved. Otherwise a CR belongs to the file.
    let saved_with_crlf = opening.ends_with(b"\r\n");
    let bare = whole()
        .map(|line| if saved_with_crlf { split_ending(line).0 } else { line.strip_suffix(b"\n").unwrap_or(line) });
    let bare: Vec<&[u8]> = bare.collect();
    let sections = if v4a::is_marker(opening) { v4a::parse(&bare)? } else { unified::parse(&bare)? };
    match sections.len() {
        0 => Err(malformed(bare.len() - 1, "the patch ends without naming a file")),
        count if count > MAX_FILES => {
            Err(Failure::new(Code::TooLarge, format!("a patch may change at most {MAX_FILES} files")))
        }
        _ => Ok(sections),
    }
}
