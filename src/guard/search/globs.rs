//! Globs that choose files by name.

use std::path::Path;

use ignore::Match;
use ignore::overrides::{Override, OverrideBuilder};

use super::query::Search;
use crate::error::{Code, Failure};

fn bad_glob(error: impl ToString) -> Failure {
    Failure::new(Code::InvalidInput, error.to_string())
}

/// Rewrites a shell's `@(a|b)` as `{a,b}`, and refuses the extended globs that have no such form.
fn plain_glob(glob: &str) -> Result<String, Failure> {
    let (mut plain, mut rest) = (String::new(), glob);
    while let Some((before, after)) = rest.split_once('(')
        && let Some((inside, after)) = after.split_once(')')
    {
        let is_simple = !inside.contains(['(', '{', ',', '/']);
        match before.chars().last() {
            Some('@') if is_simple => {
                plain += &format!("{}{{{}}}", &before[..before.len() - 1], inside.replace('|', ","))
            }
            // `*(1).txt` is more likely a name with brackets.
            Some(sign) if "@!+".contains(sign) || ("*?".contains(sign) && inside.contains('|')) => {
                return Err(bad_glob(format!("the extended glob {sign}({inside}) is not supported; use {{a,b}}")));
            }
            _ => plain += &format!("{before}({inside})"),
        }
        rest = after;
    }
    Ok(plain + rest)
}

/// A glob for a whole relative path. `*` stays within one name, and `folder/` is that folder.
pub(crate) fn compile_glob(glob: &str) -> Result<globset::GlobMatcher, Failure> {
    let glob = plain_glob(glob.strip_prefix("./").unwrap_or(glob).trim_end_matches('/'))?;
    Ok(globset::GlobBuilder::new(&glob).literal_separator(true).build().map_err(bad_glob)?.compile_matcher())
}

/// What [`Search::glob`] says of an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Choice {
    Excluded,
    /// Wanted, unless an ignore file excludes it.
    Open,
    /// Wanted, whatever ignore files say.
    Named,
}

/// The files that [`Search::glob`] selects, as `rg -g` does.
pub(super) struct Selection<'a> {
    glob: Override,
    top: &'a Path,
    /// ripgrep takes a glob's folders from here, and a tool's caller from `top`. Either will do.
    working_directory: &'a Path,
    searches_content: bool,
}

impl<'a> Selection<'a> {
    pub(super) fn new(search: &Search, top: &'a Path, working_directory: &'a Path) -> Result<Self, Failure> {
        let searches_content = search.content.is_some();
        let mut builder = OverrideBuilder::new(".");
        builder.case_insensitive(search.ignore_case && !searches_content).map_err(bad_glob)?;
        if let Some(glob) = &search.glob {
            let glob = plain_glob(glob)?;
            let (sign, glob) = glob.split_at(usize::from(glob.starts_with('!')));
            let glob = glob.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(glob);
            let escape = if glob.starts_with('#') { "\\" } else { "" };
            builder.add(&format!("{sign}{escape}{glob}")).map_err(bad_glob)?;
        }
        Ok(Self { glob: builder.build().map_err(bad_glob)?, top, working_directory, searches_content })
    }

    pub(super) fn choice(&self, path: &Path, is_folder: bool) -> Choice {
        if self.glob.is_empty() {
            return Choice::Open;
        }
        let matches = [self.top, self.working_directory]
            .map(|base| path.strip_prefix(base).map_or(Match::None, |relative| self.glob.matched(relative, is_folder)));
        if matches.iter().any(Match::is_whitelist) {
            // In a search by name the glob is the question, so it lifts nothing.
            if self.searches_content { Choice::Named } else { Choice::Open }
        } else if matches.iter().any(Match::is_ignore) {
            Choice::Excluded
        } else {
            Choice::Open
        }
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::compile_glob;

    #[test]
    fn folders_and_extended_globs() {
        for (glob, path) in [("build/", "build"), ("**/*.@(js|ts)", "a/b.ts"), ("(a)/*(1).txt", "(a)/b(1).txt")] {
            assert!(compile_glob(glob).unwrap().is_match(path), "{glob}");
        }
        assert!(compile_glob("!(a).js").unwrap_err().message().contains("extended glob !(a)"));
    }
}
