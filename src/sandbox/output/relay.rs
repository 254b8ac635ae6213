//! Copies one stream of a running command, masked if the guard masks.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use super::excerpt::Seen;
use crate::sandbox::Sandbox;
use crate::secrets::{Layout, Masker, Stream};

/// The most that a pipe holds.
pub(super) const PIPE_BYTES: usize = 1 << 20;
const MAX_BATCH_BYTES: usize = 4 << 20;
const PIECE_BYTES: usize = 128 << 10;
/// After this much silence, what is held back is taken for a prompt.
const SILENCE: Duration = Duration::from_millis(40);
const LONGEST_GATHERING: Duration = Duration::from_millis(25);

pub(super) struct Relay {
    pub(super) source: File,
    pub(super) sink: File,
    stream: Stream,
    masked: Vec<u8>,
}

pub(super) enum Awaited {
    Input,
    Silence,
    CommandEnded,
}

/// `ended` becomes readable when the command has ended.
pub(super) fn await_input(
    source: BorrowedFd<'_>,
    ended: Option<BorrowedFd<'_>>,
    patience: Option<Duration>,
) -> io::Result<Awaited> {
    let mut watched: Vec<_> =
        [source].into_iter().chain(ended).map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN)).collect();
    let patience = patience.and_then(|patience| patience.try_into().ok());
    Ok(match rustix::io::retry_on_intr(|| poll(&mut watched, patience.as_ref()))? {
        0 => Awaited::Silence,
        _ if watched.get(1).is_some_and(|ended| !ended.revents().is_empty()) => Awaited::CommandEnded,
        _ => Awaited::Input,
    })
}

impl Relay {
    pub(super) fn new(source: File, sink: BorrowedFd<'_>) -> io::Result<Self> {
        let sink = sink.try_clone_to_owned()?.into();
        Ok(Self { source, sink, stream: Stream::new(Layout::Compact), masked: Vec::new() })
    }

    /// Runs until the stream or the command ends. Gives itself back if some job still has the stream open.
    ///
    /// A command may write a dotenv file and print it at once, so the files are looked at after each read.
    /// In a large project that takes time, which is shared by gathering more output for each look.
    pub(super) fn run(
        mut self,
        sandbox: &Sandbox<'_>,
        ended: Option<BorrowedFd<'_>>,
        seen: &mut Seen,
    ) -> io::Result<Option<Self>> {
        let (mut batch, mut last_look) = (Vec::with_capacity(MAX_BATCH_BYTES), Duration::ZERO);
        let mut masker = sandbox.masker();
        let mut patience = None;
        loop {
            let has_ended = match await_input(self.source.as_fd(), ended, patience.take())? {
                Awaited::Input => false,
                Awaited::CommandEnded => true,
                Awaited::Silence => {
                    if let Some(masker) = &masker {
                        self.stream.pause(masker, self.source.is_terminal(), &mut self.masked);
                    }
                    self.flush(seen)?;
                    continue;
                }
            };
            batch.clear();
            let is_open = if has_ended {
                self.drain(&mut batch)?
            } else {
                self.gather(&mut batch, LONGEST_GATHERING.min(last_look * 8))?
            };
            if !batch.is_empty() {
                let started = Instant::now();
                masker = sandbox.masker();
                last_look = started.elapsed();
            }
            self.pass(masker.as_deref(), &batch, seen)?;
            if !is_open {
                if let Some(masker) = &masker {
                    self.stream.finish(masker, &mut self.masked);
                }
                return self.flush(seen).map(|()| None);
            }
            if has_ended {
                return Ok(Some(self));
            }
            patience = (!self.held().is_empty()).then_some(SILENCE);
        }
    }

    /// Reads what is waiting, and what more comes in this time. Returns whether the stream is still open.
    fn gather(&self, batch: &mut Vec<u8>, time: Duration) -> io::Result<bool> {
        let deadline = Instant::now() + time;
        while self.read(batch)? {
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() || batch.len() == batch.capacity() || !self.has_input_within(left)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Reads all that the command itself left. Returns whether the stream is still open.
    fn drain(&self, batch: &mut Vec<u8>) -> io::Result<bool> {
        while batch.len() <= PIPE_BYTES && self.has_input_within(Duration::ZERO)? {
            if !self.read(batch)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has_input_within(&self, time: Duration) -> io::Result<bool> {
        Ok(matches!(await_input(self.source.as_fd(), None, Some(time))?, Awaited::Input))
    }

    /// Returns whether the stream is still open.
    fn read(&self, batch: &mut Vec<u8>) -> io::Result<bool> {
        match rustix::io::read(&self.source, spare_capacity(batch)) {
            // A terminal whose other end is closed gives EIO.
            Ok(0) | Err(Errno::IO) => Ok(false),
            Ok(_) | Err(Errno::INTR | Errno::AGAIN) => Ok(true),
            Err(errno) => Err(errno.into()),
        }
    }

    pub(super) fn pass(&mut self, masker: Option<&Masker>, bytes: &[u8], seen: &mut Seen) -> io::Result<()> {
        let Some(masker) = masker else { return self.write(bytes, seen) };
        for piece in bytes.chunks(PIECE_BYTES) {
            self.stream.push(masker, piece, &mut self.masked);
            self.flush(seen)?;
        }
        Ok(())
    }

    /// What was read, and may yet turn out to begin a secret.
    pub(super) fn held(&self) -> &[u8] {
        self.stream.held()
    }

    fn flush(&mut self, seen: &mut Seen) -> io::Result<()> {
        self.write(&self.masked, seen)?;
        self.masked.clear();
        Ok(())
    }

    fn write(&self, mut rest: &[u8], seen: &mut Seen) -> io::Result<()> {
        seen.excerpt.push(rest);
        seen.is_binary = seen.is_binary || memchr::memchr(0, rest).is_some();
        seen.was_masked = self.stream.has_masked();
        while !rest.is_empty() {
            match rustix::io::write(&self.sink, rest) {
                Ok(written) => rest = &rest[written..],
                // Node gives its children streams that do not block.
                Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::new(&self.sink, PollFlags::OUT)], None)),
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }
}
