//! Why a path is refused, before it is put into words.

use crate::policy::{Hit, Roots};

pub(super) enum Objection<'a> {
    Invalid(String),
    Protected(Denial),
    /// The change would take the protection from this other path.
    Exposes(Denial, camino::Utf8PathBuf),
    /// A link here decides where a root is.
    LeadsToRoot(&'a Roots),
    Folder,
    Special,
    Outside(&'a Roots),
    /// Removing or renaming a root changes the folder above it.
    IsRoot(&'a Roots),
}

/// A rule that denies, and how it comes to apply when the resolved name does not show it.
#[derive(Debug)]
pub(super) struct Denial {
    pub(super) hit: Hit,
    pub(super) because: Option<String>,
}

impl From<Hit> for Denial {
    fn from(hit: Hit) -> Self {
        Self { hit, because: None }
    }
}
