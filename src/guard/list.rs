//! Listings and file information.

use std::path::Path;
use std::time::SystemTime;

use camino::Utf8PathBuf;
use serde::Serialize;

use super::Guard;
use crate::decision::Access;
use crate::error::{At, Code, Error, Failure};
use crate::resolve::{Expect, Target, Visit};
use crate::sys::{Kind, Stat};
use crate::text::utf8;

/// What an entry is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FileKind {
    /// A regular file.
    File,
    /// A folder.
    Directory,
    /// A symbolic link.
    Link,
    /// A FIFO, socket or device.
    Special,
}

impl FileKind {
    fn of(kind: Kind) -> Self {
        match kind {
            Kind::File => Self::File,
            Kind::Folder => Self::Directory,
            Kind::Link => Self::Link,
            Kind::Special => Self::Special,
        }
    }
}

/// One entry of a folder.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ListEntry {
    /// The name. Bytes that are not UTF-8 appear as `\xNN`.
    pub name: String,
    /// What it is. A link is not followed.
    pub kind: FileKind,
    /// A file's size, unless it is protected.
    pub bytes: Option<u64>,
    /// Whether a rule denies reading it under this name.
    pub protected: bool,
}

/// A file's or folder's metadata.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FileInfo {
    /// The absolute, resolved path.
    pub path: Utf8PathBuf,
    /// What the path leads to.
    pub kind: FileKind,
    /// The size.
    pub bytes: u64,
    /// The Unix permission bits.
    pub mode: u32,
    /// When it was made, where the file system keeps that.
    pub created: Option<SystemTime>,
    /// When the content last changed.
    pub modified: Option<SystemTime>,
    /// When it was last read.
    pub accessed: Option<SystemTime>,
}

impl Guard {
    /// A folder's entries, by name. Protected ones are named and marked, and nothing more is told.
    pub fn list(&self, path: impl AsRef<Path>) -> Result<Vec<ListEntry>, Error> {
        let mut entries = Vec::new();
        self.resolver.walk(&self.judge_folder(path.as_ref())?, Access::Read, |entry, dir| {
            let name = entry.path.file_name().unwrap_or_default();
            let stat =
                (entry.kind == Kind::File && !entry.is_protected()).then(|| Stat::of_entry(dir, name).ok()).flatten();
            let (name, kind) = (utf8(name.as_ref()).into_string(), FileKind::of(entry.kind));
            entries.push(ListEntry { name, kind, bytes: stat.map(|stat| stat.len), protected: entry.is_protected() });
            Ok(Visit::Skip)
        })?;
        Ok(entries)
    }

    /// The metadata of what a path leads to, like [`std::fs::metadata`]. It needs read access.
    pub fn info(&self, path: impl AsRef<Path>) -> Result<FileInfo, Error> {
        let target = self.judge_existing(path.as_ref())?;
        let place = target.place()?;
        let metadata = place.dir.symlink_metadata(place.name).at(&path)?;
        let stat = Stat::from(&metadata);
        let time =
            |time: std::io::Result<cap_std::time::SystemTime>| time.ok().map(cap_std::time::SystemTime::into_std);
        Ok(FileInfo {
            path: utf8(target.path()),
            kind: FileKind::of(stat.kind),
            bytes: stat.len,
            mode: stat.mode,
            created: time(metadata.created()),
            modified: time(metadata.modified()),
            accessed: time(metadata.accessed()),
        })
    }

    pub(super) fn judge_existing(&self, path: &Path) -> Result<Target, Error> {
        let target = self
            .resolver
            .judge(path, Access::Read, Expect::Anything)
            .inspect_err(|error| self.committer.record_refusal(error))?;
        target.existing()?;
        Ok(target)
    }

    pub(crate) fn judge_folder(&self, path: &Path) -> Result<Target, Error> {
        let target = self.judge_existing(path)?;
        match target.kind() {
            Some(Kind::Folder) => Ok(target),
            _ => Err(Failure::new(Code::InvalidInput, "this is not a directory").at(path).into()),
        }
    }
}
