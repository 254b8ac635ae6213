//! A second terminal for the command, so that it keeps its colours, prompts and full-screen views.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::FdFlags;
use rustix::process::Signal;
use rustix::pty::{self, OpenptFlags};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, OutputModes, Termios};

use super::relay::{Awaited, await_input};

/// How often the window's size is passed on.
const RESIZE_INTERVAL: Duration = Duration::from_millis(100);

/// Our end and the command's of a new terminal, for output. The real one will translate its line ends.
pub(super) fn open_like(real: BorrowedFd<'_>) -> io::Result<(File, OwnedFd)> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    let mut modes = termios::tcgetattr(real)?;
    modes.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&theirs, termios::tcgetwinsize(real)?)?;
    Ok((ours.into(), theirs))
}

/// Whether the keys are meant for the command. In a pipeline or in the background they are another's.
pub(super) fn is_interactive() -> bool {
    let is_in_background = termios::tcgetpgrp(stdin()).is_ok_and(|group| group != rustix::process::getpgrp());
    stdin().is_terminal() && is_same_file(stdin(), stdout()) && !is_in_background
}

/// Passes each key on as it is, for the command's terminal to echo, edit or turn into a signal.
/// The real terminal is raw until this is dropped.
pub(super) struct Keyboard {
    terminal: File,
    usual: Termios,
}

impl Keyboard {
    /// Makes the new terminal the command's input and its `/dev/tty`.
    pub(super) fn connect(command: &mut Command, ours: &File, theirs: &OwnedFd) -> io::Result<Self> {
        let keyboard = Self { terminal: ours.try_clone()?, usual: termios::tcgetattr(stdin())? };
        termios::tcsetattr(theirs, OptionalActions::Now, &keyboard.usual)?;
        command.stdin(theirs.try_clone()?);
        let take_terminal = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(stdin())?)
        };
        // SAFETY: between fork and exec this makes two system calls, and takes no lock.
        unsafe { command.pre_exec(take_terminal) };
        let mut raw = keyboard.usual.clone();
        raw.make_raw();
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        Ok(keyboard)
    }

    pub(super) fn forward_until(&self, ended: BorrowedFd<'_>) -> io::Result<()> {
        let mut keys = [0; 1024];
        loop {
            // The kernel tells the command only if the size is a new one.
            let _ = termios::tcgetwinsize(stdin()).and_then(|size| termios::tcsetwinsize(&self.terminal, size));
            match await_input(stdin(), Some(ended), Some(RESIZE_INTERVAL))? {
                Awaited::CommandEnded => return Ok(()),
                Awaited::Silence => {}
                Awaited::Input => match rustix::io::read(stdin(), &mut keys) {
                    Ok(0) | Err(rustix::io::Errno::IO) => return self.hang_up(),
                    Ok(len) => (&self.terminal).write_all(&keys[..len])?,
                    Err(_) => {}
                },
            }
        }
    }

    fn hang_up(&self) -> io::Result<()> {
        Ok(rustix::process::kill_process_group(termios::tcgetpgrp(&self.terminal)?, Signal::HUP)?)
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.usual);
    }
}

pub(super) fn is_same_file(one: BorrowedFd<'_>, other: BorrowedFd<'_>) -> bool {
    let identity = |file| rustix::fs::fstat(file).ok().map(|stat| (stat.st_dev, stat.st_ino));
    identity(one).is_some() && identity(one) == identity(other)
}
