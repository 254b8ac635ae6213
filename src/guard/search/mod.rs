//! Search by name and by content.

mod globs;
mod query;
mod walk;

use std::path::Path;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};

pub(crate) use self::globs::compile_glob;
use self::query::Pattern;
pub use self::query::{Found, Match, Search};
use self::walk::Searching;
use super::Guard;
use crate::error::{Code, Error, Failure};
use crate::sys::Kind;

const DEFAULT_LIMIT: usize = 1000;
const MAX_LIMIT: usize = 100_000;
const MAX_OFFSET: usize = 1_000_000;
const MOST_PROBLEMS: usize = 20;

pub(crate) fn cancelled() -> Failure {
    Failure::new(Code::Cancelled, "the search was cancelled")
}

impl Guard {
    /// Searches a folder or a file, in parallel. Hidden files are searched. Links, binary files and
    /// what `.ignore` or git's ignore files exclude are not, and protected files are only counted.
    pub fn search(&self, path: impl AsRef<Path>, search: &Search) -> Result<Found, Error> {
        let path = path.as_ref();
        let limit = search.limit.unwrap_or(DEFAULT_LIMIT);
        if limit == 0 || limit > MAX_LIMIT || search.offset > MAX_OFFSET {
            let message = format!("the limit must be from 1 to {MAX_LIMIT}, and the offset at most {MAX_OFFSET}");
            return Err(Failure::new(Code::TooLarge, message).into());
        }
        // One more than the page's end, to learn whether another page follows.
        let wanted = search.offset + limit + 1;
        let masker = search.content.as_ref().and_then(|_| self.exit_masker());
        let searching = Searching::new(&self.resolver, search, wanted, masker);
        let mut found = match matcher(search)? {
            None => searching.list_names(&self.judge_folder(path)?)?,
            Some(matcher) => {
                let top = self.judge_existing(path)?;
                if top.kind() == Some(Kind::Folder) {
                    searching.scan_tree(&top, &matcher)?
                } else {
                    searching.scan_file(&self.open_file(path)?.0, top.path(), &matcher)
                }
            }
        };
        if searching.is_cancelled() {
            return Err(cancelled().into());
        }
        found.next_offset = (found.matches.len() >= wanted).then_some(search.offset + limit);
        found.matches = found.matches.into_iter().skip(search.offset).take(limit).collect();
        found.problems.truncate(MOST_PROBLEMS);
        Ok(found)
    }
}

/// `None` in a search by name.
fn matcher(search: &Search) -> Result<Option<RegexMatcher>, Failure> {
    let Some(pattern @ (Pattern::Regex(text) | Pattern::Text(text))) = &search.content else { return Ok(None) };
    let built = RegexMatcherBuilder::new()
        .fixed_strings(matches!(pattern, Pattern::Text(_)))
        .case_insensitive(search.ignore_case)
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(text);
    built.map(Some).map_err(|error| {
        let cause = error.to_string();
        Failure::new(Code::InvalidInput, format!("bad pattern: {}", cause.lines().last().unwrap_or_default()))
    })
}
