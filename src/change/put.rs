//! Gives one file new content.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, Write};

use super::lock::Locking;
use super::stage::{Fingerprint, Staged};
use crate::error::{Code, Failure};
use crate::resolve::Target;
use crate::sys::{self, Stat, sync};

const PRIVATE: u32 = 0o600;
const SET_ID: u32 = 0o6000;
pub(super) const NOT_SYNCED: &str = "not synced: a power cut could take this change back";

/// Where new content comes from.
pub(crate) enum Content<'a> {
    Bytes(Cow<'a, [u8]>),
    /// Opened when it is needed, so that a large change holds few descriptors.
    Stream(Box<dyn FnOnce() -> Result<Box<dyn Read + 'a>, Failure> + 'a>),
    /// Written already, by [`Content::spool`].
    Spooled(Staged, Fingerprint),
    /// Taken by [`Put::stage`].
    Taken,
}

impl Content<'_> {
    /// Writes a stream beside `target`. No lock is needed, so a slow source holds up nobody.
    pub(crate) fn spool(target: &Target, content: impl Read) -> Result<Self, Failure> {
        let mut staged = create(target, target.is_mount_point()?)?;
        let fingerprint = Fingerprint::of_copy(content, &mut staged.file)?;
        Ok(Self::Spooled(staged, fingerprint))
    }
}

impl<'a> Content<'a> {
    pub(crate) fn into_stream(self) -> Result<Box<dyn Read + 'a>, Failure> {
        Ok(match self {
            Self::Bytes(bytes) => Box::new(io::Cursor::new(bytes)),
            Self::Stream(open) => open()?,
            Self::Spooled(staged, _) => Box::new(staged.rewound()?.try_clone()?),
            Self::Taken => return Err(Failure::new(Code::Io, "the content was used up by an earlier attempt")),
        })
    }
}

/// The metadata that a file is to have.
#[derive(Debug, Clone, Default)]
pub(crate) struct Metadata {
    /// Takes owner, mode and extended attributes from this file, by default from the one replaced.
    pub(crate) like: Option<Target>,
    pub(crate) mode: Option<u32>,
    pub(crate) owner: Option<(u32, u32)>,
    pub(crate) attributes: Option<sys::Attributes>,
    pub(crate) modified: Option<i128>,
    /// Sets or clears the execute bits, as a git patch asks.
    pub(crate) executable: Option<bool>,
}

pub(crate) struct Put<'a> {
    pub(super) content: Content<'a>,
    metadata: Metadata,
    staged: Option<Staged>,
    in_place: bool,
    is_durable: bool,
    is_read_late: bool,
    /// What a stream must turn out to hold, where that is known beforehand.
    expected: Option<Fingerprint>,
    /// Known once the content is staged.
    pub(crate) intended: Option<(Fingerprint, u32)>,
}

fn create(target: &Target, in_place: bool) -> Result<Staged, Failure> {
    // An ordinary new file gets its mode from the umask and the folder's default ACL.
    let mode = if target.stat().is_none() && target.is_readable() { 0o666 } else { PRIVATE };
    Ok(if in_place { Staged::scratch()? } else { Staged::create(&target.open_existing_ancestor()?, mode)? })
}

/// Fails as writing into the file would, since a rename would replace it regardless.
pub(crate) fn require_writable(target: &Target) -> Result<(), Failure> {
    let Some(stat) = target.stat() else { return Ok(()) };
    if stat.mode & 0o222 == 0 {
        return Err(Failure::new(Code::ReadOnly, format!("the file is read-only (mode {:o})", stat.mode)));
    }
    let place = target.place()?;
    Ok(sys::require_writable(&place.dir, place.name)?)
}

impl<'a> Put<'a> {
    pub(crate) fn op(content: Content<'a>, metadata: Metadata) -> super::Op<'a> {
        super::Op::Put(Box::new(Self {
            content,
            metadata,
            staged: None,
            in_place: false,
            is_durable: false,
            is_read_late: false,
            expected: None,
            intended: None,
        }))
    }

    /// For a saved version, which is checked against its hash before it lands.
    pub(crate) fn checked(content: Content<'a>, metadata: Metadata, expected: Fingerprint) -> super::Op<'a> {
        let mut op = Self::op(content, metadata);
        if let super::Op::Put(put) = &mut op {
            put.expected = Some(expected);
        }
        op
    }

    /// The mode that the file will have, if that is known yet.
    pub(crate) fn mode(&self) -> Option<u32> {
        self.intended.as_ref().map(|(_, mode)| *mode).or(self.metadata.mode)
    }

    pub(crate) fn bytes_in_memory(&self) -> Option<&[u8]> {
        if let Content::Bytes(bytes) = &self.content { Some(bytes) } else { None }
    }

    /// Whether the content was still unknown when the plan began to land.
    pub(crate) fn was_read_late(&self) -> bool {
        self.is_read_late
    }

    /// Called when the plan stages no further, and this has not had its turn.
    pub(super) fn postpone(&mut self) {
        self.is_read_late = matches!(self.content, Content::Stream(_)) && self.expected.is_none();
    }

    pub(crate) fn bytes(bytes: impl Into<Cow<'a, [u8]>>) -> super::Op<'a> {
        Self::op(Content::Bytes(bytes.into()), Metadata::default())
    }

    pub(crate) fn fingerprint(&self) -> Option<Fingerprint> {
        match (&self.intended, &self.content) {
            (Some((fingerprint, _)), _) | (_, Content::Spooled(_, fingerprint)) => Some(fingerprint.clone()),
            (_, Content::Bytes(bytes)) => Some(Fingerprint::of(bytes)),
            _ => self.expected.clone(),
        }
    }

    /// Makes the new file whole, without touching the target.
    pub(super) fn stage(&mut self, target: &Target, notes: &mut Vec<String>) -> Result<(), Failure> {
        if self.intended.is_some() {
            return Ok(());
        }
        self.in_place = target.is_mount_point()?;
        let (staged, fingerprint) = match std::mem::replace(&mut self.content, Content::Taken) {
            Content::Spooled(staged, fingerprint) => (staged, fingerprint),
            Content::Bytes(bytes) => {
                let mut staged = create(target, self.in_place)?;
                staged.file.write_all(&bytes)?;
                sys::start_writeback(&staged.file);
                let fingerprint = Fingerprint::of(&bytes);
                self.content = Content::Bytes(bytes);
                (staged, fingerprint)
            }
            stream => {
                let mut staged = create(target, self.in_place)?;
                let fingerprint = Fingerprint::of_copy(stream.into_stream()?, &mut staged.file)?;
                (staged, fingerprint)
            }
        };
        if self.expected.take().is_some_and(|expected| expected != fingerprint) {
            return Err(Failure::new(Code::Journal, "the saved version is damaged: it does not have its hash"));
        }
        if let Some(time) = self.metadata.modified {
            // A wrong time is no reason to fail.
            let _ = staged.file.set_modified(sys::time_of(time));
        }
        let mode = match target.stat().filter(|_| self.in_place) {
            Some(stat) => stat.mode,
            None => self.apply_metadata(&staged.file, target, notes)?,
        };
        self.staged = Some(staged);
        self.intended = Some((fingerprint, mode));
        Ok(())
    }

    /// Syncs the staged file with all else on its file system, unless that is among `synced` already.
    pub(super) fn sync_in_bulk(&mut self, synced: &mut super::SyncedSystems) {
        self.is_durable |= self.staged.as_ref().is_some_and(|staged| synced.covers(&staged.file));
    }

    /// Kept apart from staging: once the journal has synced, the disk has little left to do for this.
    pub(super) fn make_durable(&mut self, notes: &mut Vec<String>) -> Result<(), Failure> {
        if let Some(staged) = self.staged.as_ref().filter(|_| !self.in_place && !self.is_durable) {
            if !sync(&staged.file)? {
                notes.push(NOT_SYNCED.to_owned());
            }
            self.is_durable = true;
        }
        Ok(())
    }

    /// Carries over owner, attributes and mode. Returns the mode.
    fn apply_metadata(&self, file: &File, target: &Target, notes: &mut Vec<String>) -> Result<u32, Failure> {
        let model = self.metadata.like.as_ref().unwrap_or(target);
        let fresh = Stat::of_file(file)?;
        let owner = self.metadata.owner.or(model.stat().map(|stat| stat.owner));
        if let Some(owner) = owner.filter(|&owner| owner != fresh.owner)
            && sys::set_owner(file, owner).is_err()
        {
            notes.push(format!("owner not kept: it was {}:{}", owner.0, owner.1));
        }
        let mut mode = fresh.mode;
        let inherited = || model.stat().map(|_| sys::attributes(&model.open().map_err(io::Error::other)?));
        let attributes = self.metadata.attributes.clone().map(Ok).or_else(inherited);
        if attributes
            .is_some_and(|attributes| attributes.and_then(|attributes| sys::set_attributes(file, &attributes)).is_err())
        {
            notes.push("extended attributes not kept, nor any ACL".to_owned());
        }
        if let Some(stat) = model.stat() {
            mode = stat.mode & !SET_ID;
            if mode != stat.mode && self.metadata.mode.is_none() {
                notes.push("set-id bits cleared, since the content changed".to_owned());
            }
        }
        mode = match (self.metadata.mode, self.metadata.executable) {
            (Some(exact), _) => exact,
            (None, Some(true)) => mode | (mode & 0o444) >> 2,
            (None, Some(false)) => mode & !0o111,
            (None, None) => mode,
        };
        if mode != fresh.mode
            && let Err(error) = sys::set_mode(file, mode)
        {
            // A file system with no modes is put up with, unless others could then see the content.
            if !sys::means_unsupported(&error) || (fresh.mode & !mode & 0o077 != 0 && model.stat().is_some()) {
                return Err(Failure::from(error).during(format_args!("the file's mode ({mode:o}) cannot be kept")));
            }
            notes.push(format!("mode not kept: it is {:o}, not {mode:o}", fresh.mode));
            return Ok(fresh.mode);
        }
        Ok(mode)
    }

    pub(super) fn land(&mut self, target: &Target, locking: Locking, notes: &mut Vec<String>) -> Result<(), Failure> {
        self.stage(target, notes)?;
        self.make_durable(notes)?;
        let staged = self.staged.take().ok_or_else(|| Failure::new(Code::Io, "nothing was staged"))?;
        let place = target.unchanged_place()?;
        if self.in_place {
            notes.push("not atomic: the file is a mount point, so it was written in place".to_owned());
            return write_in_place(target, &staged);
        }
        staged.publish(&place, locking)?;
        if let Some(others) = place.stat.map(|stat| stat.link_count.saturating_sub(1)).filter(|&others| others > 0) {
            notes.push(format!(
                "hard link detached: the old content stays under {}",
                crate::text::counted(others as usize, "other name")
            ));
        }
        Ok(())
    }
}

fn write_in_place(target: &Target, new: &Staged) -> Result<(), Failure> {
    let mut old = Staged::scratch()?;
    io::copy(&mut target.open()?, &mut old.file)?;
    let mut file = target.open_to_write()?;
    let mut fill = |from: &Staged| -> io::Result<()> {
        file.rewind()?;
        let len = io::copy(&mut from.rewound()?, &mut file)?;
        file.set_len(len)?;
        sync(&file).map(drop)
    };
    fill(new).map_err(|error| match fill(&old) {
        Ok(()) => error.into(),
        Err(_) => Failure::new(Code::Partial, format!("{error}; the old content could not be put back")),
    })
}
