//! What a command line may write, as far as its parse tree tells.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The journal stores this with a command.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Writes {
    /// The paths that it names for writing, resolved. Each stands for all beneath it.
    pub(crate) named: Vec<PathBuf>,
    /// It can write nothing else.
    pub(crate) is_complete: bool,
}

impl Writes {
    pub(crate) fn names(&self, path: &Path) -> bool {
        self.named.iter().any(|named| path.starts_with(named))
    }

    /// Whether a folder is one that it would make on the way.
    pub(crate) fn passes_through(&self, folder: &Path) -> bool {
        self.named.iter().any(|named| named.starts_with(folder))
    }
}
