//! What a flagged command line would destroy, where its parse tree tells that in full.

use std::path::PathBuf;

/// Every path is resolved.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Stake {
    /// All at and beneath this path.
    Entry(PathBuf),
    /// Git, started in `cwd`, would replace tracked files with their versions in these revisions, or in the index.
    Tracked { cwd: PathBuf, revisions: Vec<String>, within: Vec<PathBuf> },
    /// It would delete the files that it does not track.
    Untracked { cwd: PathBuf, within: Vec<PathBuf>, with_ignored: bool, with_folders: bool },
    /// It would let go of commits.
    History { cwd: PathBuf, cuts_reflog: bool },
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Stakes {
    pub(crate) all: Vec<Stake>,
    /// They are all that makes the line dangerous.
    pub(crate) is_complete: bool,
}
