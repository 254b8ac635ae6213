//! What a path holds, as the journal stores it. All of this is part of the stored format.

use serde::{Deserialize, Serialize};

use crate::change::Fingerprint;
use crate::error::{Code, Failure};
use crate::resolve::Target;
use crate::sys::{self, Kind, Stat, path_bytes};

/// Starts what stands in for the hash of a file that was not read.
const UNREAD: &str = "unread:";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum State {
    Absent,
    File(FileState),
    Folder(FileState),
    Link {
        target: Vec<u8>,
    },
    Special,
    MovedFrom {
        path: Vec<u8>,
        /// What was moved.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        holds: Option<Box<State>>,
    },
    /// The outcome was never seen.
    Unknown,
    /// The path is a git folder's `HEAD`, and stands for all of that folder. The folder's own path may have a step too,
    /// since a `.git` can turn from a folder into a file.
    Repository(RepositoryState),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RepositoryState {
    pub(crate) revision: i64,
    /// The checkouts outside the command's trees. What happened in them is someone else's work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) others: Vec<String>,
    /// The step changed a hook, or a setting that may start a program.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_protected: bool,
}

/// What is known of a file or folder.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FileState {
    pub(crate) mode: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) owner: Option<(u32, u32)>,
    /// A file's hash, or [`unread`] in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sha256: Option<String>,
    /// For a SQLite database, the hash of its pages, wherever they are: in the file or in its log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pages: Option<String>,
    /// It was being written while it was copied.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) torn: bool,
    /// This and the time are kept only before a delete. A file that is replaced hands its attributes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) attributes: Option<sys::Attributes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) modified: Option<i64>,
    /// The content has been unreadable under some name, and is never shown.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) secret: bool,
}

/// Stands in for the hash of a file that is too large to read, or that the system will not open.
pub(crate) fn unread(len: u64, modified: i128) -> String {
    format!("{UNREAD}{len}:{modified}")
}

impl FileState {
    pub(crate) fn is_unread(&self) -> bool {
        self.sha256.as_ref().is_some_and(|hash| hash.starts_with(UNREAD))
    }

    fn of(stat: &Stat) -> Self {
        Self { mode: Some(stat.mode), owner: Some(stat.owner), ..Self::default() }
    }
}

impl State {
    /// A file that is known by its hash.
    pub(crate) fn file(mode: Option<u32>, sha256: Option<String>) -> Self {
        Self::File(FileState { mode, sha256, ..FileState::default() })
    }

    pub(crate) fn folder(mode: Option<u32>) -> Self {
        Self::Folder(FileState { mode, ..FileState::default() })
    }

    pub(crate) fn repository(revision: i64) -> Self {
        Self::Repository(RepositoryState { revision, ..RepositoryState::default() })
    }

    pub(crate) fn as_file(&self) -> Option<&FileState> {
        if let Self::File(traits) = self { Some(traits) } else { None }
    }

    /// What a target holds, without a file's content.
    pub(crate) fn of(target: &Target) -> Result<Self, Failure> {
        let Some(stat) = target.stat() else { return Ok(Self::Absent) };
        Ok(match stat.kind {
            Kind::File => Self::File(FileState::of(stat)),
            Kind::Folder => Self::Folder(FileState::of(stat)),
            Kind::Link => Self::Link { target: path_bytes(&target.link_text()?) },
            Kind::Special => Self::Special,
        })
    }

    /// What a target holds, in a form that can be compared with `expected`.
    pub(crate) fn observed(target: &Target, expected: &Self) -> Result<Self, Failure> {
        let mut state = Self::of(target)?;
        if let (Self::File(traits), Some(stat)) = (&mut state, target.stat()) {
            traits.sha256 = match target.open() {
                _ if expected.as_file().is_some_and(FileState::is_unread) => Some(unread(stat.len, stat.modified)),
                Err(failure) if failure.code() == Code::PermissionDenied => Some(unread(stat.len, stat.modified)),
                file => Some(Fingerprint::of_stream(file?)?.sha256),
            };
        }
        Ok(state)
    }

    /// What a target holds, closely enough to know it again under another name.
    pub(crate) fn before_move(target: &Target) -> Result<Self, Failure> {
        // A rename takes no time, and reading a large file would.
        const MOST_BYTES_HASHED: u64 = 16 << 20;
        let is_large = target.existing()?.len > MOST_BYTES_HASHED;
        Self::observed(target, &Self::file(None, is_large.then(|| UNREAD.to_owned())))
    }

    /// What a target holds, with all that it takes to make it again after a delete.
    pub(crate) fn before_delete(target: &Target) -> Result<Self, Failure> {
        let mut state = Self::of(target)?;
        let (traits, handle) = match &mut state {
            Self::File(traits) => (traits, Some(target.open()?)),
            Self::Folder(traits) => (traits, sys::open_for_sync(&target.open_as_folder()?).ok()),
            _ => return Ok(state),
        };
        traits.attributes = handle.and_then(|handle| sys::attributes(&handle).ok()).filter(|found| !found.is_empty());
        traits.modified = target.stat().and_then(|stat| stat.modified.try_into().ok());
        Ok(state)
    }

    /// Whether `now` has this content and, where both are known, this mode.
    pub(crate) fn describes(&self, now: &Self) -> bool {
        let same_mode =
            |one: &FileState, other: &FileState| one.mode.zip(other.mode).is_none_or(|(one, other)| one == other);
        match (self, now) {
            (Self::File(then), Self::File(now)) => {
                let is_same = match (&then.pages, &now.pages) {
                    (Some(then), Some(now)) => then == now,
                    _ => then.sha256.is_some() && then.sha256 == now.sha256,
                };
                is_same && same_mode(then, now)
            }
            (Self::Folder(then), Self::Folder(now)) => same_mode(then, now),
            (Self::MovedFrom { holds: Some(moved), .. }, _) => moved.describes(now),
            (Self::MovedFrom { holds: None, .. }, _) => *now != Self::Absent,
            (Self::Unknown, _) => false,
            _ => self == now,
        }
    }
}
