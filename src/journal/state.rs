//! What a path holds, as the journal stores it, and the previous versions of files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Journal, MAX_MB_VARIABLE};
use crate::change::read_whole;
use crate::change::{Fingerprint, Op, Step};
use crate::error::{Code, Failure};
use crate::resolve::Target;
use crate::sys::{self, Kind};

/// A larger version gets a file of its own, where it is written once and not twice.
const MOST_BYTES_IN_A_ROW: u64 = 128 << 10;

/// Part of the stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(super) enum State {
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

pub(super) fn path_bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_encoded_bytes().to_vec()
}

impl State {
    pub(super) fn of(target: &Target) -> Result<Self, Failure> {
        let Some(stat) = target.stat() else { return Ok(Self::Absent) };
        Ok(match stat.kind {
            Kind::File => Self::File { mode: Some(stat.mode), owner: Some(stat.owner), sha256: None, attributes: None },
            Kind::Folder => Self::Folder { mode: Some(stat.mode) },
            Kind::Link => Self::Link { target: path_bytes(&target.link_text()?) },
            Kind::Special => Self::Special,
        })
    }

    pub(super) fn before(target: &Target, after: &Self) -> Result<Self, Failure> {
        let mut state = Self::of(target)?;
        if let (Self::File { attributes, .. }, Self::Absent) = (&mut state, after) {
            *attributes = sys::attributes(&target.open()?).ok().filter(|attributes| !attributes.is_empty());
        }
        Ok(state)
    }

    pub(super) fn after(step: &Step<'_>) -> Self {
        match &step.op {
            Op::Remove => Self::Absent,
            Op::Folder { mode } => Self::Folder { mode: *mode },
            Op::Link(text) => Self::Link { target: path_bytes(text) },
            Op::Move { from, .. } => Self::MovedFrom { path: path_bytes(from.path()) },
            Op::Put(put) => match put.fingerprint() {
                Some(content) => Self::File {
                    mode: put.intended.as_ref().map(|(_, mode)| *mode),
                    owner: None,
                    sha256: Some(content.sha256),
                    attributes: None,
                },
                None => Self::Unknown,
            },
        }
    }

    /// Whether the target is in this state. A file is known by its hash, else by `version`.
    pub(super) fn describes(&self, target: &Target, version: Option<&Version>) -> Result<bool, Failure> {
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

/// The content that a file had.
#[derive(Debug, Clone)]
pub(super) struct Version {
    pub(super) len: u64,
    pub(super) store: Store,
}

#[derive(Debug, Clone)]
pub(super) enum Store {
    Row(Vec<u8>),
    File(PathBuf),
}

impl Version {
    pub(super) fn open(&self) -> Result<Box<dyn Read>, Failure> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Failure::new(Code::Journal, format!("the saved version is damaged: {cause}"))
        };
        match &self.store {
            Store::Row(bytes) => Ok(Box::new(io::Cursor::new(bytes.clone()))),
            Store::File(path) => match File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))) {
                Ok((len, file)) if len == self.len => Ok(Box::new(file)),
                Ok(_) => Err(damaged(&"its size has changed")),
                Err(error) => Err(damaged(&error)),
            },
        }
    }

    pub(super) fn discard(&self) {
        if let Store::File(path) = &self.store {
            let _ = std::fs::remove_file(path);
        }
    }
}

impl Journal {
    pub(super) fn require_room(&self, bytes: u64) -> Result<(), Failure> {
        if bytes <= self.max_bytes {
            return Ok(());
        }
        Err(Failure::new(
            Code::TooLarge,
            format!("it is larger than the journal's {} MB ({MAX_MB_VARIABLE})", self.max_bytes >> 20),
        ))
    }

    /// Takes a copy of a file. Unseen content always gets a file, so that removing it leaves no
    /// trace in the database's free pages.
    pub(super) fn save(&self, target: &Target, in_memory: Option<&[u8]>) -> Result<Version, Failure> {
        let len = target.existing()?.len;
        if len <= MOST_BYTES_IN_A_ROW && target.is_readable() {
            let bytes =
                in_memory.map_or_else(|| read_whole(target, MOST_BYTES_IN_A_ROW), |bytes| Ok(bytes.to_vec()))?;
            return Ok(Version { len: bytes.len() as u64, store: Store::Row(bytes) });
        }
        let path = self.versions_folder()?.join(crate::resolve::random_name());
        let mut original = target.open()?;
        let copied = sys::create_private_file(&path)
            .and_then(|mut copy| Ok((io::copy(&mut original, &mut copy)?, copy.sync_data()?)));
        let version = Version { len: copied.as_ref().map_or(0, |(len, ())| *len), store: Store::File(path) };
        copied.inspect_err(|_| version.discard())?;
        Ok(version)
    }
}

/// A summary of a path's metadata that changes when the file does.
pub(super) fn stamp(path: &Path) -> String {
    match sys::ambient_lstat(path) {
        Ok(stat) if stat.kind == Kind::Folder => "folder".to_owned(),
        Ok(stat) => format!("{} {} {}", stat.identity.1, stat.len, stat.modified),
        Err(_) => "absent".to_owned(),
    }
}
