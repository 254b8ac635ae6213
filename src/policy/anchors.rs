//! The places that patterns may start from, worked out by the caller.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// What a pattern's first name stands for. Every path is absolute.
#[derive(Debug, Default)]
pub(crate) struct Anchors {
    /// `~`
    pub(crate) homes: Vec<PathBuf>,
    /// `${hermes}`
    pub(crate) hermes_homes: Vec<PathBuf>,
    /// `${binary}`: the program, and any link by which it was started.
    pub(crate) binary: Vec<PathBuf>,
    /// `${git_includes}`: the files that git's configuration includes.
    pub(crate) git_includes: Vec<PathBuf>,
    /// `${NAME}`. A pattern whose variable is absent matches nothing.
    pub(crate) variables: BTreeMap<String, Vec<PathBuf>>,
}

/// What a path in a policy file starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Anchor<'a> {
    Home,
    Variable(&'a str),
}

/// Splits off a first name of `~`, `${NAME}`, `$NAME` or `%NAME%`. Rules and `[run]` both read paths so.
pub(crate) fn split_anchor(text: &str) -> Option<(Anchor<'_>, &str)> {
    let (first, rest) = text.split_once('/').unwrap_or((text, ""));
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let braced = first.strip_prefix("${").and_then(|name| name.strip_suffix('}'));
    let bare = first.strip_prefix('$').or_else(|| first.strip_prefix('%')?.strip_suffix('%')).filter(is_name);
    match braced.or(bare) {
        Some(name) => Some((Anchor::Variable(name), rest)),
        None => (first == "~").then_some((Anchor::Home, rest)),
    }
}
