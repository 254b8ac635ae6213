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
    /// `${binary}`
    pub(crate) binary: Option<PathBuf>,
    /// `${NAME}`. A pattern whose variable is absent matches nothing.
    pub(crate) variables: BTreeMap<String, Vec<PathBuf>>,
}

/// The `NAME` of a pattern that starts with `${NAME}`.
pub(super) fn variable_in(pattern: &str) -> Option<&str> {
    pattern.split('/').next()?.strip_prefix("${")?.strip_suffix('}')
}
