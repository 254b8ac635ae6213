//! The one exit for files' content. Reads, searches, diffs and excerpts all leave through here, so whether
//! they are masked is decided once, by [`Guard::exit_masker`].

use std::borrow::Cow;
use std::io::{self, BufRead, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use crate::change::read_at_most;
use crate::error::{Code, Failure};
use crate::guard::Guard;
use crate::secrets::redactions::MASK_START;
use crate::secrets::{Layout, Masker, Stream};
use crate::transform::{MAX_EDIT_BYTES, diff, encoding, masked_file};

/// A file's content, masked as it is read. Its lines keep their numbers.
#[derive(Debug)]
pub(in crate::guard) struct Masking<R> {
    source: R,
    masker: Arc<Masker>,
    /// `None` once the source has ended.
    stream: Option<Stream>,
    is_at_start: bool,
    ready: Cursor<Vec<u8>>,
}

impl<R: BufRead> Masking<R> {
    pub(in crate::guard) fn new(source: R, masker: Arc<Masker>) -> Self {
        let stream = Some(Stream::new(Layout::SameLines));
        Self { source, masker, stream, is_at_start: true, ready: Cursor::default() }
    }

    fn refill(&mut self) -> io::Result<()> {
        let Some(stream) = &mut self.stream else { return Ok(()) };
        self.ready.set_position(0);
        let ready = self.ready.get_mut();
        ready.clear();
        let piece = self.source.fill_buf()?;
        if std::mem::take(&mut self.is_at_start) && encoding::is_utf16(piece) {
            let file = read_at_most(&mut self.source, 0, MAX_EDIT_BYTES).map_err(io::Error::other)?;
            *ready = masked_file(&self.masker, &file).into_owned();
            self.stream = None;
        } else if piece.is_empty() {
            stream.finish(&self.masker, ready);
            self.stream = None;
        } else {
            stream.push(&self.masker, piece, ready);
            let len = piece.len();
            self.source.consume(len);
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Masking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.stream.is_some() && self.ready.fill_buf()?.is_empty() {
            self.refill()?;
        }
        self.ready.read(buffer)
    }
}

impl Guard {
    /// Both sides are masked first: a diff's context and its cuts would hide what a secret is part of.
    pub(in crate::guard) fn shown_diff(&self, old_name: &str, old: &[u8], new_name: &str, new: &[u8]) -> String {
        match self.exit_masker() {
            Some(masker) => diff::unified(old_name, &masked_file(&masker, old), new_name, &masked_file(&masker, new)),
            None => diff::unified(old_name, old, new_name, new),
        }
    }

    /// Makes a change to a file's content in memory. If it fails, what it quotes is of the file as a read shows it.
    pub(in crate::guard) fn change_content(
        &self,
        path: &Path,
        file: &[u8],
        mut change: impl FnMut(&[u8]) -> Result<Vec<u8>, Failure>,
    ) -> Result<Vec<u8>, Failure> {
        let failure = match change(file) {
            Ok(changed) => return Ok(changed),
            Err(failure) => failure.at(path),
        };
        let Some(Cow::Owned(shown)) = self.exit_masker().map(|masker| masked_file(&masker, file)) else {
            return Err(failure);
        };
        match change(&shown) {
            _ if failure.code() != Code::NoMatch => Err(failure),
            Err(as_shown) => Err(as_shown.at(path)),
            Ok(_) => {
                let cause = format!(
                    "the old text holds a {MASK_START}…], where the file has the real value; \
                     change only the text before or after it"
                );
                Err(Failure::new(Code::NoMatch, cause).at(path))
            }
        }
    }
}
