//! One folder as a checkpoint last saw it. The layout is part of the stored format.
//!
//! A snapshot reads every listing of a tree, and most have not changed. So a listing is flat bytes that
//! can be compared with the disk without being taken apart: a stamp, then the entries in order of name.

use std::sync::Arc;

use crate::sys::{Kind, Stamp, Stat};

/// A SHA-256.
pub(crate) type Hash = [u8; 32];

const KINDS: [Kind; 4] = [Kind::File, Kind::Folder, Kind::Link, Kind::Special];

/// What tells whether a folder's names are still the same.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct FolderStamp {
    pub(crate) folder: Stamp,
    /// Its name or a marker in it says that it can be rebuilt, so its entries are not listed.
    pub(crate) is_left_out: bool,
    /// The entries are all that it holds: none was passed over.
    pub(crate) is_complete: bool,
    /// It is left out because it holds too many files.
    pub(crate) is_oversized: bool,
}

/// One entry. `B` is bytes, borrowed from a listing or owned.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Listed<B> {
    pub(crate) name: B,
    pub(crate) kind: Kind,
    pub(crate) mode: u32,
    pub(crate) owner: (u32, u32),
    pub(crate) stamp: Stamp,
    pub(crate) len: u64,
    pub(crate) modified: i64,
    /// The agent may not read it under this name.
    pub(crate) is_unreadable: bool,
    /// Its content is unreadable, or has come from a file that was.
    pub(crate) is_secret: bool,
    /// A file's content, if the store has it.
    pub(crate) hash: Option<Hash>,
    /// It was being written while it was copied.
    pub(crate) is_torn: bool,
    /// It is the log, shared memory or journal of a SQLite database, and so a part of that.
    pub(crate) is_side_file: bool,
    /// A link's text, or the hash of a SQLite database's pages.
    pub(crate) target: B,
}

impl<B: AsRef<[u8]>> Listed<B> {
    /// Whether the entry on the disk is certainly still this one. A folder's content has its own listing.
    pub(crate) fn is_still(&self, now: &Stat) -> bool {
        let has_same_content = self.stamp.vouches_for(now) && self.is_same_content(now);
        (self.kind, self.mode) == (now.kind, now.mode) && (self.kind == Kind::Folder || has_same_content)
    }

    /// By length and time alone.
    pub(crate) fn is_same_content(&self, now: &Stat) -> bool {
        (self.len, self.modified) == (now.len, now.modified as i64)
    }

    pub(crate) fn is_database(&self) -> bool {
        self.kind == Kind::File && !self.target.as_ref().is_empty()
    }

    pub(crate) fn to_owned(&self) -> Listed<Vec<u8>> {
        let Self {
            kind, mode, owner, stamp, len, modified, is_unreadable, is_secret, is_torn, is_side_file, hash, ..
        } = *self;
        let name = self.name.as_ref().to_vec();
        let target = self.target.as_ref().to_vec();
        Listed {
            name,
            kind,
            mode,
            owner,
            stamp,
            len,
            modified,
            is_unreadable,
            is_secret,
            is_torn,
            is_side_file,
            hash,
            target,
        }
    }
}

impl Listed<Vec<u8>> {
    /// An entry of which nothing else is known.
    pub(crate) fn named(name: Vec<u8>, kind: Kind) -> Self {
        Self {
            name,
            kind,
            mode: 0,
            owner: (0, 0),
            stamp: Stamp::default(),
            len: 0,
            modified: 0,
            is_unreadable: false,
            is_secret: false,
            is_torn: false,
            is_side_file: false,
            hash: None,
            target: Vec::new(),
        }
    }

    /// An entry whose content is still to be read.
    pub(crate) fn new(name: Vec<u8>, stat: &Stat, now: i128) -> Self {
        let Stat { mode, owner, len, .. } = *stat;
        Self {
            mode,
            owner,
            len,
            stamp: Stamp::of(stat, now),
            modified: stat.modified as i64,
            ..Self::named(name, stat.kind)
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Listing(pub(crate) Arc<[u8]>);

/// Reads fields off the front of some bytes.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    fn flags<const N: usize>(&mut self) -> Option<[bool; N]> {
        let [bits] = self.take()?;
        Some(std::array::from_fn(|bit| bits & 1 << bit != 0))
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = u16::from_le_bytes(self.take()?);
        self.0.split_off(..usize::from(len))
    }

    fn stamp(&mut self) -> Option<FolderStamp> {
        let [is_unsettled, is_left_out, is_complete, is_oversized] = self.flags()?;
        let (inode, changed) = (u64::from_le_bytes(self.take()?), i64::from_le_bytes(self.take()?));
        Some(FolderStamp { folder: Stamp { inode, changed, is_unsettled }, is_left_out, is_complete, is_oversized })
    }

    fn entry(&mut self) -> Option<Listed<&'a [u8]>> {
        let [is_unsettled, is_unreadable, is_secret, has_hash, is_torn, is_side_file] = self.flags()?;
        let kind = *KINDS.get(usize::from(self.take::<1>()?[0]))?;
        let mode = u32::from_le_bytes(self.take()?);
        let owner = (u32::from_le_bytes(self.take()?), u32::from_le_bytes(self.take()?));
        let inode = u64::from_le_bytes(self.take()?);
        Some(Listed {
            is_unreadable,
            is_secret,
            is_torn,
            is_side_file,
            kind,
            mode,
            owner,
            len: u64::from_le_bytes(self.take()?),
            modified: i64::from_le_bytes(self.take()?),
            stamp: Stamp { inode, changed: i64::from_le_bytes(self.take()?), is_unsettled },
            hash: if has_hash { Some(self.take()?) } else { None },
            name: self.bytes()?,
            target: self.bytes()?,
        })
    }
}

fn flags(flags: &[bool]) -> u8 {
    flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u8::from(flag))
}

impl Listing {
    pub(crate) fn new(stamp: FolderStamp, entries: &[Listed<Vec<u8>>]) -> Self {
        let mut bytes =
            vec![flags(&[stamp.folder.is_unsettled, stamp.is_left_out, stamp.is_complete, stamp.is_oversized])];
        bytes.extend(stamp.folder.inode.to_le_bytes());
        bytes.extend(stamp.folder.changed.to_le_bytes());
        for entry in entries {
            bytes.push(flags(&[
                entry.stamp.is_unsettled,
                entry.is_unreadable,
                entry.is_secret,
                entry.hash.is_some(),
                entry.is_torn,
                entry.is_side_file,
            ]));
            bytes.push(KINDS.iter().position(|&kind| kind == entry.kind).unwrap_or_default() as u8);
            for number in [entry.mode, entry.owner.0, entry.owner.1] {
                bytes.extend(number.to_le_bytes());
            }
            for number in [entry.stamp.inode, entry.len, entry.modified as u64, entry.stamp.changed as u64] {
                bytes.extend(number.to_le_bytes());
            }
            bytes.extend(entry.hash.iter().flatten());
            for text in [&entry.name, &entry.target] {
                bytes.extend((text.len() as u16).to_le_bytes());
                bytes.extend(text);
            }
        }
        Self(bytes.into())
    }

    /// Whether the two are one reading of a folder.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn stamp(&self) -> FolderStamp {
        Fields(&self.0).stamp().unwrap_or_default()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Listed<&[u8]>> {
        let mut fields = Fields(&self.0);
        fields.stamp();
        std::iter::from_fn(move || fields.entry())
    }

    /// The stored content that it names, with the sizes.
    pub(crate) fn kept(&self) -> impl Iterator<Item = (Hash, u64)> {
        self.entries().filter_map(|entry| Some((entry.hash?, entry.len)))
    }
}
