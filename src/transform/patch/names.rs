//! Which file a plain diff is for. Its two names may differ, and their top folders may or may not be part of them.

use std::path::{Path, PathBuf};

use super::Section;
use crate::error::{Code, Failure};
use crate::text::utf8;

/// The names after `---` and `+++`, less any `/dev/null`.
#[derive(Debug)]
pub(super) struct Names {
    written: Vec<PathBuf>,
    /// Without their top folders, if those look like prefixes.
    unprefixed: Vec<PathBuf>,
    /// The prefixes are git's `a/` and `b/`.
    is_conventional: bool,
}

fn without_top(name: &Path) -> Option<PathBuf> {
    Some(name.iter().skip(1).collect::<PathBuf>()).filter(|rest| name.is_relative() && *rest != Path::new(""))
}

/// What people and editors add to the name of a copy. Any other suffix makes another file, as in `Dockerfile.dev`.
const COPY_MARKS: [&str; 14] = [
    "orig", "original", "old", "new", "bak", "backup", "copy", "save", "tmp", "prev", "before", "after", "modified",
    "patched",
];

fn marks_a_copy(suffix: &[u8]) -> bool {
    match suffix {
        [b'~'] | [b'.', b'~', .., b'~'] => true,
        [b'.' | b'-' | b'_', mark @ ..] => COPY_MARKS.iter().any(|known| mark.eq_ignore_ascii_case(known.as_bytes())),
        _ => false,
    }
}

/// Whether `copy` is `name` with such a suffix on one part, as `a.c.orig` or `src.new/a.c` are.
fn is_copy_of(copy: &Path, name: &Path) -> bool {
    let mut differing = copy.iter().zip(name).filter(|(one, other)| one != other);
    let (Some((longer, shorter)), None) = (differing.next(), differing.next()) else { return false };
    let suffix = longer.as_encoded_bytes().strip_prefix(shorter.as_encoded_bytes());
    copy.iter().count() == name.iter().count() && suffix.is_some_and(marks_a_copy)
}

/// Drops repeats, and copies of other names.
fn originals(names: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut names: Vec<PathBuf> = names.collect();
    names.dedup();
    names.iter().filter(|copy| !names.iter().any(|name| is_copy_of(copy, name))).cloned().collect()
}

impl Names {
    pub(super) fn new(old: Option<PathBuf>, new: Option<PathBuf>) -> Self {
        let is_under = |name: &Option<PathBuf>, top: &str| name.as_ref().is_none_or(|name| name.starts_with(top));
        let is_conventional = is_under(&old, "a") && is_under(&new, "b");
        // `-` is diff's name for its standard input.
        let written: Vec<PathBuf> = [old, new].into_iter().flatten().filter(|name| name != Path::new("-")).collect();
        let mut unprefixed: Vec<PathBuf> = written.iter().filter_map(|name| without_top(name)).collect();
        // `diff -r old new` names each file under both trees.
        let compares_trees = matches!(&unprefixed[..], [one, other] if one == other) && written[0] != written[1];
        if !is_conventional && !compares_trees {
            unprefixed.clear();
        }
        Self { written, unprefixed, is_conventional }
    }

    /// The name to go by without a look at the disk.
    pub(super) fn likeliest(&self) -> Option<PathBuf> {
        originals(if self.unprefixed.is_empty() { &self.written } else { &self.unprefixed }.iter().cloned()).pop()
    }

    /// The names whose tree is on the disk.
    fn in_existing_trees(&self, exists: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        if self.is_conventional || self.unprefixed.is_empty() {
            return Vec::new();
        }
        originals(
            self.written.iter().filter(|name| name.iter().next().is_some_and(|top| exists(top.as_ref()))).cloned(),
        )
    }
}

impl Section<'_> {
    /// Settles a plain diff's file by what is on the disk, and fails if that leaves two.
    pub(crate) fn choose_file(&mut self, exists: impl Fn(&Path) -> bool) -> Result<(), Failure> {
        let Some(names) = self.names.take() else { return Ok(()) };
        let mut files = originals(names.unprefixed.iter().chain(&names.written).filter(|name| exists(name)).cloned());
        if files.is_empty() && self.to.is_some() && matches!(&self.hunks[..], [hunk] if hunk.starts_from_nothing()) {
            self.from = None;
        }
        if self.from.is_none() {
            files = names.in_existing_trees(exists);
        }
        match &files[..] {
            [] => {}
            [file] => {
                for name in [&mut self.from, &mut self.to].into_iter().flatten() {
                    name.clone_from(file);
                }
            }
            [one, other, ..] => {
                let message = format!(
                    "the diff may be for {} or for {}; give the one path after both `---` and `+++`",
                    utf8(one),
                    utf8(other)
                );
                return Err(Failure::new(Code::Ambiguous, message).at(self
                    .to
                    .as_ref()
                    .or(self.from.as_ref())
                    .unwrap_or(one)));
            }
        }
        Ok(())
    }
}
