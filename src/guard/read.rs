//! Reads, whole or streamed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use super::Guard;
use super::secrets::Masking;
use crate::change::Fingerprint;
use crate::change::read_at_most;
use crate::error::{At, Code, Error, Failure};
use crate::resolve::Target;
use crate::secrets::Masker;
use crate::transform::encoding;
use crate::transform::masked_file;

const MAX_WHOLE_READ_BYTES: u64 = 256 << 20;

/// An allowed file, open for reading in bounded memory.
#[derive(Debug)]
pub struct Reader {
    file: BufReader<Bytes>,
    lines_to_skip: u64,
    lines_left: Option<u64>,
}

/// What a [`Reader`] reads.
#[derive(Debug)]
enum Bytes {
    OnDisk(File),
    Masked(Box<Masking<BufReader<Bytes>>>),
    Decoded(io::Cursor<String>),
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::OnDisk(file) => file.read(buffer),
            Self::Masked(masking) => masking.read(buffer),
            Self::Decoded(text) => text.read(buffer),
        }
    }
}

impl Seek for Bytes {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match self {
            Self::OnDisk(file) => file.seek(to),
            Self::Masked(_) => Err(io::ErrorKind::NotSeekable.into()),
            Self::Decoded(text) => text.seek(to),
        }
    }
}

/// A file as the text tools see it.
pub(crate) struct Text {
    /// Exact, so that positions are the file's own. What is shown comes from [`Text::whole`] or [`Text::part`].
    pub(crate) reader: Reader,
    masker: Option<Arc<Masker>>,
    /// Of what the reader gives.
    pub(crate) len: u64,
    /// If the reader gives decoded UTF-16, the size and hash of the file itself.
    pub(crate) encoded: Option<Fingerprint>,
}

impl Text {
    pub(crate) fn whole(self) -> Reader {
        self.reader.through(self.masker)
    }

    /// What to show for `bytes`, which the reader gave from the position `start`.
    pub(crate) fn part(&mut self, start: u64, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        /// More than any secret that could reach into the part.
        const MARGIN: u64 = 64 << 10;
        let Some(masker) = &self.masker else { return Ok(bytes) };
        let mut around = Vec::new();
        self.reader.jump_to(start.saturating_sub(MARGIN))?;
        (&mut self.reader).take(start.min(MARGIN)).read_to_end(&mut around)?;
        let part = around.len()..around.len() + bytes.len();
        around.extend(&bytes);
        self.reader.jump_to(start + bytes.len() as u64)?;
        (&mut self.reader).take(MARGIN).read_to_end(&mut around)?;
        Ok(masker.mask_part(&around, part).into_owned())
    }
}

impl Reader {
    fn through(self, masker: Option<Arc<Masker>>) -> Self {
        match masker {
            Some(masker) => Self::new(Bytes::Masked(Box::new(Masking::new(self.file, masker)))),
            None => self,
        }
    }

    fn new(bytes: Bytes) -> Self {
        Self { file: BufReader::with_capacity(64 << 10, bytes), lines_to_skip: 0, lines_left: None }
    }

    /// Starts at this line. The first is 1.
    #[must_use]
    pub fn from_line(self, line: u64) -> Self {
        Self { lines_to_skip: line.saturating_sub(1), ..self }
    }

    /// Ends after this many lines.
    #[must_use]
    pub fn at_most_lines(self, count: u64) -> Self {
        Self { lines_left: Some(count), ..self }
    }
}

/// How many bytes hold the first `lines` lines of `bytes`, and how many lines end in them.
fn span_of_lines(bytes: &[u8], lines: u64) -> (usize, u64) {
    let present = memchr::memchr_iter(b'\n', bytes).count() as u64;
    match lines.checked_sub(1) {
        _ if present < lines => (bytes.len(), present),
        Some(last) => (memchr::memchr_iter(b'\n', bytes).nth(last as usize).map_or(0, |at| at + 1), lines),
        None => (0, 0),
    }
}

impl Reader {
    /// Passes over the lines still to skip that one buffer holds. Returns how many bytes that was.
    fn skip_some_lines(&mut self) -> io::Result<u64> {
        let (bytes, lines) = span_of_lines(self.file.fill_buf()?, self.lines_to_skip);
        self.file.consume(bytes);
        self.lines_to_skip = if bytes == 0 { 0 } else { self.lines_to_skip - lines };
        Ok(bytes as u64)
    }
}

/// Reading by position, for the paged reads of the request layer.
impl Reader {
    /// Goes on from this byte, with no limit on lines.
    pub(crate) fn jump_to(&mut self, byte: u64) -> io::Result<()> {
        self.lines_to_skip = 0;
        self.lines_left = None;
        self.file.seek(SeekFrom::Start(byte)).map(drop)
    }

    pub(crate) fn end_after_lines(&mut self, count: u64) {
        self.lines_left = Some(count);
    }

    /// Passes over lines until the deadline. Returns the bytes passed, and the lines still to pass.
    pub(crate) fn skip_lines(&mut self, lines: u64, deadline: std::time::Instant) -> io::Result<(u64, u64)> {
        self.lines_to_skip = lines;
        let mut passed = 0;
        while self.lines_to_skip > 0 && std::time::Instant::now() < deadline {
            passed += self.skip_some_lines()?;
        }
        Ok((passed, std::mem::take(&mut self.lines_to_skip)))
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.lines_to_skip > 0 {
            self.skip_some_lines()?;
        }
        let filled = if self.lines_left == Some(0) { 0 } else { self.file.read(buffer)? };
        let Some(left) = &mut self.lines_left else { return Ok(filled) };
        let (bytes, lines) = span_of_lines(&buffer[..filled], *left);
        *left -= lines;
        Ok(bytes)
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.lines_to_skip > 0 {
            self.skip_some_lines()?;
        }
        if self.lines_left == Some(0) {
            return Ok(&[]);
        }
        let buffer = self.file.fill_buf()?;
        Ok(self.lines_left.map_or(buffer, |left| &buffer[..span_of_lines(buffer, left).0]))
    }

    fn consume(&mut self, amount: usize) {
        if let Some(left) = &mut self.lines_left {
            let buffer = self.file.buffer();
            *left -= span_of_lines(&buffer[..amount.min(buffer.len())], *left).1;
        }
        self.file.consume(amount);
    }
}

impl Guard {
    /// Opens a file for streaming, whole or by line range.
    ///
    /// ```
    /// # let project = tempfile::tempdir()?;
    /// # let path = project.path().join("a.txt");
    /// # std::fs::write(&path, "1\n2\n3\n4\n")?;
    /// let lines = saferoot::Guard::from_env()?.open(path)?.from_line(2).at_most_lines(2);
    /// assert_eq!(std::io::read_to_string(lines)?, "2\n3\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Reader, Error> {
        Ok(self.open_sized(path.as_ref())?.0)
    }

    /// Reads a whole file of up to 256 MB, like [`std::fs::read`].
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>, Error> {
        let (file, target) = self.open_file(path.as_ref())?;
        let bytes = read_at_most(file, target.existing()?.len, MAX_WHOLE_READ_BYTES).at(path)?;
        Ok(match self.exit_masker() {
            Some(masker) => masked_file(&masker, &bytes).into_owned(),
            None => bytes,
        })
    }

    /// Reads a whole UTF-8 file of up to 256 MB, like [`std::fs::read_to_string`].
    pub fn read_to_string(&self, path: impl AsRef<Path>) -> Result<String, Error> {
        let not_text = |_| Failure::new(Code::InvalidInput, "the file is not UTF-8 text").at(&path).into();
        String::from_utf8(self.read(&path)?).map_err(not_text)
    }

    /// As [`Self::read_to_string`], but UTF-16 with a byte order mark is decoded too.
    pub fn read_text(&self, path: impl AsRef<Path>) -> Result<String, Error> {
        Ok(encoding::decode(&self.read(&path)?).at(path)?)
    }

    /// As [`Self::read_text`], with the SHA-256 that a later write can [expect](crate::WriteOptions::expect_sha256).
    /// That is the hash of the file itself, and not of the masked or decoded text.
    pub fn read_text_with_hash(&self, path: impl AsRef<Path>) -> Result<(String, String), Error> {
        let (file, target) = self.open_file(path.as_ref())?;
        let bytes = read_at_most(file, target.existing()?.len, MAX_WHOLE_READ_BYTES).at(&path)?;
        let shown = self.exit_masker().map_or(bytes.as_slice().into(), |masker| masked_file(&masker, &bytes));
        Ok((encoding::decode(&shown).at(path)?, crate::text::sha256_hex(&bytes)))
    }

    /// As [`Self::open`], with the file's size.
    pub(crate) fn open_sized(&self, path: &Path) -> Result<(Reader, u64), Error> {
        let (reader, len) = self.open_exact(path)?;
        Ok((reader.through(self.exit_masker()), len))
    }

    fn open_exact(&self, path: &Path) -> Result<(Reader, u64), Error> {
        let (file, target) = self.open_file(path)?;
        Ok((Reader::new(Bytes::OnDisk(file)), target.existing()?.len))
    }

    /// Opens a file for a text tool. UTF-16 is decoded, if it is well-formed and small enough to edit.
    pub(crate) fn open_text(&self, path: &Path) -> Result<Text, Error> {
        let (mut reader, len) = self.open_exact(path)?;
        let masker = self.exit_masker();
        let limit = crate::transform::MAX_EDIT_BYTES;
        if len <= limit && encoding::is_utf16(reader.file.fill_buf().at(path)?) {
            let bytes = read_at_most(&mut reader, len, limit).at(path)?;
            if let Ok(text) = encoding::decode(&bytes) {
                let len = text.len() as u64;
                let reader = Reader::new(Bytes::Decoded(io::Cursor::new(text)));
                return Ok(Text { reader, masker, len, encoded: Some(Fingerprint::of(&bytes)) });
            }
            reader.jump_to(0).at(path)?;
        }
        Ok(Text { reader, masker, len, encoded: None })
    }

    pub(super) fn open_file(&self, path: &Path) -> Result<(File, Target), Error> {
        self.resolver.open(path).inspect_err(|error| self.committer.record_refusal(error))
    }
}
