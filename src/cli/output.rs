//! Standard output, standard input and the exit status.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::process::ExitCode;
use std::rc::Rc;

use serde::Serialize;

use super::channel::Channel;
use crate::decision::Decision;
use crate::error::{Error, Failure, within_limit};
use crate::receipt::{Receipt, Status};
use crate::text::{one_line, split_ending};

/// With several outcomes, the highest counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Exit(pub(super) u8);

impl Exit {
    pub(super) const DONE: Self = Self(0);
    pub(super) const FAILED: Self = Self(1);
    pub(super) const REFUSED: Self = Self(3);

    pub(super) fn of(decision: &Decision) -> Self {
        if decision.is_allowed() { Self::DONE } else { Self::REFUSED }
    }

    pub(super) fn unless(is_fine: bool) -> Self {
        if is_fine { Self::DONE } else { Self::FAILED }
    }
}

pub(super) struct Output {
    pub(super) json: bool,
    stdout: BufWriter<io::Stdout>,
    /// The first failure to write. Nothing is written after it.
    broken: Option<io::Error>,
    /// Takes the objects and asides in place of the standard streams.
    pub(super) channel: Option<Rc<Channel>>,
}

impl Output {
    pub(super) fn new(json: bool) -> Self {
        Self { json, stdout: BufWriter::with_capacity(32 << 10, io::stdout()), broken: None, channel: None }
    }

    fn attempt(&mut self, write: impl FnOnce(&mut BufWriter<io::Stdout>) -> io::Result<()>) {
        if self.broken.is_none() {
            self.broken = write(&mut self.stdout).err();
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.broken.is_some()
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.attempt(|stdout| stdout.write_all(bytes));
    }

    pub(super) fn line(&mut self, text: impl Display) {
        self.attempt(|stdout| writeln!(stdout, "{text}"));
    }

    pub(super) fn object(&mut self, value: &impl Serialize) {
        if let Some(channel) = &self.channel {
            if let Err(error) = channel.send(value) {
                tracing::warn!("the caller did not get a message: {error}");
            }
            return;
        }
        self.attempt(|stdout| {
            serde_json::to_writer(&mut *stdout, value).map_err(io::Error::from).and_then(|()| stdout.write_all(b"\n"))
        });
    }

    /// The object with `--json`, and otherwise the text.
    pub(super) fn either(&mut self, value: &impl Serialize, text: impl Display) {
        if self.json { self.object(value) } else { self.line(text) }
    }

    /// One `name : value` line of an explanation.
    pub(super) fn field(&mut self, name: &str, value: &str) {
        self.line(format_args!("{name:<8}: {}", one_line(value)));
    }

    /// A remark for a person, kept out of what a program reads.
    pub(super) fn aside(&mut self, text: impl Display) {
        if self.channel.is_some() {
            return self.object(&serde_json::json!({"remark": text.to_string()}));
        }
        self.flush();
        let _ = writeln!(io::stderr(), "{text}");
    }

    pub(super) fn flush(&mut self) {
        self.attempt(Write::flush);
    }

    pub(super) fn has_colours(&self) -> bool {
        !self.json && io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none()
    }

    pub(super) fn receipts(&mut self, receipts: &[Receipt]) -> Exit {
        let colours = self.has_colours();
        let mut exit = Exit::DONE;
        for receipt in receipts {
            let own = match receipt.status() {
                Status::Verified | Status::DryRun => Exit::DONE,
                Status::Refused => Exit::REFUSED,
                Status::Failed | Status::Mismatch => Exit::FAILED,
            };
            exit = exit.max(own);
            for line in receipt.diff().filter(|_| !self.json).into_iter().flat_map(str::lines) {
                self.line(line.split('\t').map(one_line).collect::<Vec<_>>().join("\t"));
            }
            if colours {
                self.line(format_args!("\x1b[{}m{receipt}\x1b[0m", if own == Exit::DONE { 32 } else { 31 }));
            } else {
                self.either(receipt, receipt);
            }
        }
        exit
    }

    /// Reports an error that has no receipt.
    pub(super) fn error(&mut self, error: &Error) -> Exit {
        if self.json {
            self.object(error);
        } else {
            self.aside(format_args!("saferoot: {error}"));
        }
        match error {
            Error::Refused(_) => Exit::REFUSED,
            Error::Failed(_) => Exit::FAILED,
        }
    }

    /// A reader that has seen enough is no failure, and must not hide the real outcome.
    pub(super) fn finish(mut self, exit: Exit) -> ExitCode {
        self.flush();
        let lost = self.broken.take().filter(|error| error.kind() != io::ErrorKind::BrokenPipe);
        if let Some(error) = &lost {
            self.aside(format_args!("saferoot: cannot write to standard output: {error}"));
        }
        exit.max(Exit::unless(lost.is_none())).0.into()
    }

    /// Answers each line of standard input in order. A caller that waits for each answer gets it.
    pub(super) fn for_each_line(
        &mut self,
        longest: u64,
        mut answer: impl FnMut(&[u8], &mut Self) -> Exit,
    ) -> Result<Exit, Failure> {
        let mut input = BufReader::with_capacity(64 << 10, io::stdin());
        let (mut line, mut exit, mut is_first) = (Vec::new(), Exit::DONE, true);
        while !self.is_closed() {
            if !input.buffer().contains(&b'\n') {
                self.flush();
            }
            line.clear();
            // What is past the limit is dropped, and the answer refuses the rest for its length.
            if (&mut input).take(longest + 8).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            if !line.ends_with(b"\n") && line.len() as u64 > longest {
                input.skip_until(b'\n')?;
            }
            let text = split_ending(&line).0;
            let without_bom = if is_first { text.strip_prefix(crate::text::BOM.as_bytes()) } else { None };
            exit = exit.max(answer(without_bom.unwrap_or(text), self));
            is_first = false;
        }
        Ok(exit)
    }
}

pub(super) fn read_stdin(what: &str, limit: u64) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    io::stdin().take(limit + 1).read_to_end(&mut bytes)?;
    within_limit(what, bytes.len() as u64, limit)?;
    Ok(bytes)
}

/// Up to one byte past the limit. The rest is passed over, so that its writer does not fail.
pub(super) fn read_start_of_stdin(limit: u64) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    io::stdin().take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        io::copy(&mut io::stdin().take(limit * 16), &mut io::sink())?;
    }
    Ok(bytes)
}
