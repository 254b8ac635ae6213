//! Footers that the database would not take, as when it is locked or the disk is full. They wait in a
//! plain file for their session, so that the end of the turn does not say that all landed.

use std::io::Write;
use std::path::PathBuf;

use super::Journal;
use crate::error::Failure;
use crate::{footer, sys, text};

impl Journal {
    fn spill_path(&self, session: Option<&str>) -> Result<PathBuf, Failure> {
        let apart = if self.sight == super::Sight::SameRoots { self.roots.as_str() } else { "" };
        let name = text::sha256_hex([session.unwrap_or_default(), apart].concat().as_bytes());
        Ok(self.folder()?.join(format!("unrecorded-{}", &name[..16])))
    }

    /// If this fails too, the journal's folder cannot be used, and the end of the turn says that.
    pub(crate) fn spill(&self, session: Option<&str>, footer: &str) {
        let Ok(path) = self.spill_path(session) else { return };
        let _ = sys::create_private_file(&path);
        let _ = std::fs::File::options()
            .append(true)
            .open(path)
            .and_then(|mut file| file.write_all(format!("{footer}\n").as_bytes()));
    }

    pub(crate) fn spilled(&self, session: Option<&str>) -> Result<Vec<String>, Failure> {
        Ok(match sys::read_settings(&self.spill_path(session)?, self.max_bytes.max(1 << 20))? {
            // A full disk still has room for a name.
            Some(text) if text.is_empty() => vec![footer::not_written("a file", "the attempt could not be recorded")],
            text => text.unwrap_or_default().lines().map(str::to_owned).collect(),
        })
    }

    pub(crate) fn clear_spilled(&self, session: Option<&str>) {
        if let Ok(path) = self.spill_path(session) {
            let _ = std::fs::remove_file(path);
        }
    }
}
