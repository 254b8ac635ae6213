//! The previous versions of files.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use super::{Journal, MAX_MB_VARIABLE};
use crate::change::read_whole;
use crate::error::{Code, Failure};
use crate::resolve::Target;
use crate::sys;

/// A larger version gets a file of its own, where it is written once and not twice.
const MOST_BYTES_IN_A_ROW: u64 = 128 << 10;

/// The content that a file had.
#[derive(Debug, Clone)]
pub(crate) struct Version {
    pub(crate) len: u64,
    pub(crate) location: Location,
}

#[derive(Debug, Clone)]
pub(crate) enum Location {
    Row(Vec<u8>),
    File(PathBuf),
}

impl Version {
    pub(crate) fn open(&self) -> Result<Box<dyn Read>, Failure> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Failure::new(Code::Journal, format!("the saved version is damaged: {cause}"))
        };
        match &self.location {
            Location::Row(bytes) => Ok(Box::new(io::Cursor::new(bytes.clone()))),
            Location::File(path) => match File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))) {
                Ok((len, file)) if len == self.len => Ok(Box::new(file)),
                Ok(_) => Err(damaged(&"its size has changed")),
                Err(error) => Err(damaged(&error)),
            },
        }
    }

    pub(crate) fn discard(&self) {
        if let Location::File(path) = &self.location {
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
            return Ok(Version { len: bytes.len() as u64, location: Location::Row(bytes) });
        }
        let path = self.versions_folder()?.join(crate::resolve::random_name());
        let mut original = target.open()?;
        let copied = sys::create_private_file(&path)
            .and_then(|mut copy| Ok((io::copy(&mut original, &mut copy)?, copy.sync_data()?)));
        let version = Version { len: copied.as_ref().map_or(0, |(len, ())| *len), location: Location::File(path) };
        copied.inspect_err(|_| version.discard())?;
        Ok(version)
    }
}
