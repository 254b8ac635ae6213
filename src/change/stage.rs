//! New content, written beside its target and not yet visible there.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};

use cap_std::fs::Dir;
use sha2::{Digest, Sha256};

use super::lock::Locking;
use crate::resolve::{Place, STAGING_NAME, staging_name};
use crate::sys;

const CHUNK_BYTES: usize = 64 << 10;

/// The length and SHA-256 of some content.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    pub(crate) len: u64,
    pub(crate) sha256: String,
}

impl Fingerprint {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self { len: bytes.len() as u64, sha256: crate::text::sha256_hex(bytes) }
    }

    pub(crate) fn of_stream(content: impl Read) -> io::Result<Self> {
        Self::of_copy(content, &mut io::sink())
    }

    pub(crate) fn of_copy(content: impl Read, to: &mut impl Write) -> io::Result<Self> {
        let mut hashing = Hashing { to, hasher: Sha256::new() };
        let len = io::copy(&mut io::BufReader::with_capacity(CHUNK_BYTES, content), &mut hashing)?;
        Ok(Self { len, sha256: hex::encode(hashing.hasher.finalize()) })
    }
}

struct Hashing<'a, W> {
    to: &'a mut W,
    hasher: Sha256,
}

impl<W: Write> Write for Hashing<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.to.write_all(bytes)?;
        self.hasher.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

/// Dropping it leaves nothing behind.
#[derive(Debug)]
pub(crate) struct Staged {
    pub(crate) file: File,
    /// Its folder and name, where the file system has no unnamed files.
    named: Option<(Dir, OsString)>,
}

impl Staged {
    pub(crate) fn create(dir: &Dir, mode: u32) -> io::Result<Self> {
        if let Some(file) = sys::create_unnamed(dir, mode) {
            return Ok(Self { file, named: None });
        }
        Self::create_named(dir, mode)
    }

    fn create_named(dir: &Dir, mode: u32) -> io::Result<Self> {
        let (dir, name) = (dir.try_clone()?, OsString::from(staging_name()));
        Ok(Self { file: sys::create_new(&dir, &name, mode)?, named: Some((dir, name)) })
    }

    /// A private file elsewhere, for content that will be copied and not renamed.
    pub(crate) fn scratch() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, named: None })
    }

    pub(crate) fn rewound(&self) -> io::Result<&File> {
        (&self.file).rewind()?;
        Ok(&self.file)
    }

    /// Gives the content its final name in one step.
    pub(super) fn publish(mut self, place: &Place<'_>, locking: Locking) -> io::Result<()> {
        if self.named.is_none() {
            let linked = match place.stat {
                None => sys::give_name(&self.file, &place.dir, place.name),
                Some(_) => self.name_in(&place.dir, locking),
            };
            match linked {
                // Some file systems and sandboxes have unnamed files, and no hard links to name them with.
                Err(error) if sys::means_unsupported(&error) => self = self.named_copy(&place.dir)?,
                Ok(()) if place.stat.is_some() => {}
                done => return done,
            }
        }
        if let Some((dir, name)) = &self.named {
            match place.stat {
                Some(_) => sys::rename(dir, name, &place.dir, place.name)?,
                None => sys::rename_new(dir, name, &place.dir, place.name)?,
            }
        }
        self.named = None;
        Ok(())
    }

    /// The same content and metadata under a staging name, synced.
    fn named_copy(&self, dir: &Dir) -> io::Result<Self> {
        let (original, mut copy) = (sys::Stat::of_file(&self.file)?, Self::create_named(dir, 0o600)?);
        io::copy(&mut self.rewound()?, &mut copy.file)?;
        if sys::Stat::of_file(&copy.file)?.owner != original.owner {
            sys::set_owner(&copy.file, original.owner)?;
        }
        sys::set_attributes(&copy.file, &sys::attributes(&self.file)?)?;
        sys::set_mode(&copy.file, original.mode)?;
        sys::sync(&copy.file)?;
        Ok(copy)
    }

    /// A link cannot replace a name, so the file needs one of its own first. Under the folder's lock
    /// that is always the same name, and each write clears what a crash left there.
    fn name_in(&mut self, dir: &Dir, locking: Locking) -> io::Result<()> {
        let name = OsString::from(if locking == Locking::Held { STAGING_NAME.to_owned() } else { staging_name() });
        let dir = dir.try_clone()?;
        let give_name = |name: &OsStr| sys::give_name(&self.file, &dir, name);
        match give_name(&name) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                dir.remove_file(&name).and_then(|()| give_name(&name))?
            }
            other => other?,
        }
        self.named = Some((dir, name));
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let Some((dir, name)) = &self.named {
            let _ = dir.remove_file(name);
        }
    }
}
