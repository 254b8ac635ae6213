//! What a search asks, and what it answers.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use camino::Utf8PathBuf;
use serde::Serialize;

#[derive(Debug, Clone)]
pub(super) enum Pattern {
    Regex(String),
    Text(String),
}

/// What to search for.
///
/// ```
/// # let project = tempfile::tempdir()?;
/// # std::fs::write(project.path().join("a.rs"), "// TODO\n")?;
/// # std::fs::write(project.path().join(".env"), "TODO=secret\n")?;
/// let found = saferoot::Guard::from_env()?.search(&project, &saferoot::Search::regex("TODO"))?;
/// assert_eq!((found.matches.len(), found.protected), (1, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Search {
    pub(super) content: Option<Pattern>,
    pub(super) glob: Option<String>,
    pub(super) ignore_case: bool,
    pub(super) include_ignored: bool,
    pub(super) offset: usize,
    pub(super) limit: Option<usize>,
    pub(super) cancel: Arc<AtomicBool>,
}

impl Search {
    /// Lines that match a regular expression, in ripgrep's syntax.
    pub fn regex(pattern: impl Into<String>) -> Self {
        Self { content: Some(Pattern::Regex(pattern.into())), ..Self::default() }
    }

    /// Lines that hold this text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: Some(Pattern::Text(text.into())), ..Self::default() }
    }

    /// Files whose names match a glob. See [`Self::glob`].
    pub fn names(glob: impl Into<String>) -> Self {
        Self::default().glob(glob)
    }

    /// Looks only at these files. With no `/` the glob is matched against the name, at any depth.
    /// A leading `!` leaves out the files and folders that match. In a search of content it is as
    /// `rg -g`: letter case counts, and a file that it names is searched even if it is ignored.
    pub fn glob(self, glob: impl Into<String>) -> Self {
        Self { glob: Some(glob.into()), ..self }
    }

    /// Ignores letter case.
    pub fn ignore_case(self, ignore_case: bool) -> Self {
        Self { ignore_case, ..self }
    }

    /// Looks in `.git` and in what `.gitignore` excludes, too.
    pub fn include_ignored(self, include_ignored: bool) -> Self {
        Self { include_ignored, ..self }
    }

    /// Skips this many matches, as [`Found::next_offset`] gives.
    pub fn offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// Returns at most this many matches. The default is 1,000.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Stops with [`Code::Cancelled`](crate::Code::Cancelled) once this flag is set.
    pub fn cancelled_by(self, cancel: Arc<AtomicBool>) -> Self {
        Self { cancel, ..self }
    }
}

/// One matching line, or one matching file.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Match {
    /// The absolute path.
    pub path: Utf8PathBuf,
    /// The line's number, from 1. Absent in a search by name.
    pub line: Option<u64>,
    /// The line, or 500 bytes of it around the match.
    pub text: Option<String>,
}

/// One page of matches, in order of path and line.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// The matches.
    pub matches: Vec<Match>,
    /// How many protected files and folders were passed over.
    pub protected: usize,
    /// The offset of the next page, if there is one.
    pub next_offset: Option<usize>,
    /// The first files and folders that could not be searched, and why.
    pub problems: Vec<String>,
}
