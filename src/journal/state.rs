//! What a path holds, as the journal stores it.

use serde::{Deserialize, Serialize};

use super::versions::Version;
use crate::change::Fingerprint;
use crate::error::Failure;
use crate::resolve::Target;
use crate::sys::{self, Kind, path_bytes};

/// Part of the stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum State {
    Absent,
    /// Before a step the content is saved beside the state. After it, only the hash is known.
    File {
        mode: Option<u32>,
        owner: Option<(u32, u32)>,
        sha256: Option<String>,
        /// Kept only before a delete. A file that is replaced hands them on.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        attributes: Option<sys::Attributes>,
    },
    Folder {
        mode: Option<u32>,
    },
    Link {
        target: Vec<u8>,
    },
    Special,
    MovedFrom {
        path: Vec<u8>,
    },
    /// The outcome was never seen.
    Unknown,
}

impl State {
    /// A file that is known by its hash.
    pub(crate) fn file(mode: Option<u32>, sha256: String) -> Self {
        Self::File { mode, owner: None, sha256: Some(sha256), attributes: None }
    }

    pub(crate) fn of(target: &Target) -> Result<Self, Failure> {
        let Some(stat) = target.stat() else { return Ok(Self::Absent) };
        Ok(match stat.kind {
            Kind::File => Self::File { mode: Some(stat.mode), owner: Some(stat.owner), sha256: None, attributes: None },
            Kind::Folder => Self::Folder { mode: Some(stat.mode) },
            Kind::Link => Self::Link { target: path_bytes(&target.link_text()?) },
            Kind::Special => Self::Special,
        })
    }

    pub(crate) fn before(target: &Target, after: &Self) -> Result<Self, Failure> {
        let mut state = Self::of(target)?;
        if let (Self::File { attributes, .. }, Self::Absent) = (&mut state, after) {
            *attributes = sys::attributes(&target.open()?).ok().filter(|attributes| !attributes.is_empty());
        }
        Ok(state)
    }

    /// Whether the target is in this state. A file is known by its hash, else by `version`.
    pub(crate) fn describes(&self, target: &Target, version: Option<&Version>) -> Result<bool, Failure> {
        let Self::File { mode, sha256, .. } = self else {
            return Ok(match self {
                Self::Folder { .. } => target.kind() == Some(Kind::Folder),
                Self::MovedFrom { .. } => target.stat().is_some(),
                _ => *self == Self::of(target)?,
            });
        };
        let Some(stat) =
            target.stat().filter(|stat| stat.kind == Kind::File && mode.is_none_or(|mode| mode == stat.mode))
        else {
            return Ok(false);
        };
        let expected = match (sha256, version) {
            (Some(sha256), _) => sha256.clone(),
            (None, Some(version)) if version.len == stat.len => Fingerprint::of_stream(version.open()?)?.sha256,
            _ => return Ok(false),
        };
        Ok(Fingerprint::of_stream(target.open()?)?.sha256 == expected)
    }
}
