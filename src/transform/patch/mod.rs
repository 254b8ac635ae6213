//! Patches in V4A and unified form, parsed into one shape.

mod hunks;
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
}

#[derive(Debug, Default)]
pub(crate) struct Hunk<'a> {
    /// Where it starts in the patch.
    patch_line: usize,
    /// How many of the file's lines come before it, if the patch says.
    position: Option<usize>,
    /// Text on lines that come before it.
    hints: Vec<&'a [u8]>,
    at_end: bool,
    lines: Vec<Line<'a>>,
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
    let whole: Vec<&[u8]> = lines(super::split_bom(patch).1).collect();
    let opening =
        whole.iter().find(|line| v4a::is_marker(line) || line.starts_with(b"diff ") || line.starts_with(b"--- "));
    let opening = opening
        .ok_or_else(|| malformed(0, "this is no patch; expected `*** Begin Patch`, `diff --git` or `--- FILE`"))?;
    // A CR after a header was added when the patch was saved. Otherwise a CR belongs to the file.
    let saved_with_crlf = opening.ends_with(b"\r\n");
    let bare = whole
        .iter()
        .map(|&line| if saved_with_crlf { split_ending(line).0 } else { line.strip_suffix(b"\n").unwrap_or(line) });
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
