//! Globs that choose files by name.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use super::query::Search;
use crate::error::{Code, Failure};

/// `*` stays within one name.
fn builder(glob: &str) -> GlobBuilder<'_> {
    let mut builder = GlobBuilder::new(glob.strip_prefix("./").unwrap_or(glob));
    builder.literal_separator(true);
    builder
}

fn built(builder: &GlobBuilder<'_>) -> Result<GlobMatcher, Failure> {
    Ok(builder.build().map_err(|error| Failure::new(Code::InvalidInput, error.to_string()))?.compile_matcher())
}

/// A glob for a whole relative path.
#[cfg(feature = "cli")]
pub(crate) fn compile_glob(glob: &str) -> Result<GlobMatcher, Failure> {
    built(&builder(glob))
}

/// The files that [`Search::glob`] selects.
pub(super) struct Selection {
    glob: GlobMatcher,
    has_slash: bool,
    is_negated: bool,
}

impl Selection {
    pub(super) fn of(search: &Search) -> Result<Option<Self>, Failure> {
        let Some(text) = &search.glob else { return Ok(None) };
        let glob = built(builder(text.strip_prefix('!').unwrap_or(text)).case_insensitive(search.ignore_case))?;
        Ok(Some(Self { glob, has_slash: text.contains('/'), is_negated: text.starts_with('!') }))
    }

    pub(super) fn includes(&self, relative: &Path) -> bool {
        let name = if self.has_slash { relative } else { relative.file_name().unwrap_or_default().as_ref() };
        self.glob.is_match(name) != self.is_negated
    }
}
