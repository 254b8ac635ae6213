//! What a revision's files hold: in the journal, or in memory for those that an undo has drafted.

use std::collections::HashMap;
use std::io::{Read, Write};

use crate::change::Fingerprint;
use crate::error::{Code, Failure};
use crate::journal::{GitFile, Journal};
use crate::project::Hash;
use crate::sys::Kind;

pub(in crate::history) struct Contents<'a> {
    journal: &'a Journal,
    drafted: HashMap<Hash, Vec<u8>>,
}

impl<'a> Contents<'a> {
    pub(in crate::history) fn new(journal: &'a Journal) -> Self {
        Self { journal, drafted: HashMap::new() }
    }

    /// Fails unless what it wrote has the file's hash.
    pub(super) fn copy(&self, file: &GitFile, sink: &mut impl Write) -> Result<(), Failure> {
        let lost = || {
            let name = String::from_utf8_lossy(&file.name);
            Failure::new(Code::NotFound, format!("the journal has no whole copy of git's {name}"))
        };
        let hash = file.hash.ok_or_else(lost)?;
        let source: Box<dyn Read> = match self.drafted.get(&hash) {
            Some(bytes) => Box::new(&bytes[..]),
            None => self.journal.version(&hash)?.ok_or_else(lost)?.open()?,
        };
        if Fingerprint::of_copy(source, sink)?.sha256 == hex::encode(hash) { Ok(()) } else { Err(lost()) }
    }

    pub(super) fn bytes(&self, file: &GitFile) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        self.copy(file, &mut bytes)?;
        Ok(bytes)
    }

    /// Empty if there is no such file.
    pub(super) fn text(&self, file: Option<&GitFile>) -> Result<String, Failure> {
        let bytes = file.map(|file| self.bytes(file)).transpose()?.unwrap_or_default();
        String::from_utf8(bytes).map_err(|_| Failure::new(Code::InvalidInput, "git's settings are not UTF-8"))
    }

    /// A file that holds these bytes, and is otherwise like `model`.
    pub(super) fn draft(&mut self, model: &GitFile, bytes: Vec<u8>) -> GitFile {
        let hash: Hash = <sha2::Sha256 as sha2::Digest>::digest(&bytes).into();
        let file = GitFile { kind: Kind::File, len: bytes.len() as u64, hash: Some(hash), ..model.clone() };
        self.drafted.insert(hash, bytes);
        file
    }
}
