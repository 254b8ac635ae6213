//! A glob over one folded name.

use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobMatcher};

use super::fold::fold;
use crate::sys;

const SPECIAL: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

pub(super) fn is_literal(segment: &str) -> bool {
    !segment.contains(SPECIAL)
}

/// Compiling a glob costs more than a whole verdict, so the literal ends are compared first, and
/// settle the matter when only one `*` lies between them.
#[derive(Debug, Clone)]
pub(super) struct Wildcard {
    pub(super) text: String,
    prefix_len: usize,
    suffix_start: usize,
    middle: Option<(Glob, OnceLock<GlobMatcher>)>,
}

impl Wildcard {
    pub(super) fn new(segment: &str) -> Result<Self, String> {
        let text = String::from_utf8_lossy(&fold(segment.as_bytes())).into_owned();
        let prefix_len = text.find(SPECIAL).unwrap_or(0);
        let suffix_start = text.rfind(SPECIAL).map_or(text.len(), |last| last + 1);
        let middle = if &text[prefix_len..suffix_start] == "*" {
            None
        } else {
            let glob = GlobBuilder::new(&text).backslash_escape(true).empty_alternates(true).build();
            Some((glob.map_err(|error| error.kind().to_string())?, OnceLock::new()))
        };
        Ok(Self { text, prefix_len, suffix_start, middle })
    }

    #[inline]
    pub(super) fn matches(&self, folded: &[u8]) -> bool {
        let text = self.text.as_bytes();
        // Every name in a tree meets dozens of patterns, and one byte turns most away.
        let starts_otherwise = self.prefix_len > 0 && folded.first() != text.first();
        if starts_otherwise || (self.suffix_start < text.len() && folded.last() != text.last()) {
            return false;
        }
        let rest = folded.strip_prefix(&text[..self.prefix_len]);
        rest.is_some_and(|rest| rest.ends_with(&text[self.suffix_start..]))
            && self.middle.as_ref().is_none_or(|(glob, compiled)| {
                compiled.get_or_init(|| glob.compile_matcher()).is_match(sys::path_from_bytes(folded))
            })
    }
}
