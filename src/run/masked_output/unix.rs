//! Gives the command a pipe for each stream, or a terminal for one that is a terminal, and a thread to each.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::thread;

use nix::sys::signal::{SigSet, SigmaskHow};
use rustix::stdio::{stderr, stdin, stdout};

use super::relay::Relay;
use super::terminal::{self, Keyboard, is_same_file};
use crate::guard::Guard;
use crate::run::same_guard::same_guard_words;

/// Gives a successor the bytes that were held back, in hex.
const HELD_VARIABLE: &str = "SAFEROOT_HELD_OUTPUT";

/// Returns what `run` does, and whether all of the output was passed on.
pub(super) fn masking<T>(
    guard: &Guard,
    mut command: Command,
    run: impl FnOnce(Command) -> T,
) -> io::Result<(T, io::Result<()>)> {
    let (mut relays, mut keyboard) = (Vec::new(), None);
    let (ours, theirs) = channel(stdout())?;
    if terminal::is_interactive() {
        keyboard = Some(Keyboard::connect(&mut command, &ours, &theirs)?);
    }
    relays.push(Relay::new(ours, stdout())?);
    // One channel for both keeps their order.
    if is_same_file(stdout(), stderr()) {
        command.stderr(theirs.try_clone()?);
    } else {
        let (ours, theirs) = channel(stderr())?;
        relays.push(Relay::new(ours, stderr())?);
        command.stderr(theirs);
    }
    command.stdout(theirs);

    let (ended, running) = io::pipe()?;
    let ended = ended.as_fd();
    thread::scope(|scope| {
        // Signals are for the thread that waits for the command. New threads take on this mask.
        let usual = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let relays: Vec<_> =
            relays.into_iter().map(|relay| scope.spawn(move || relay.run(guard, Some(ended)))).collect();
        if let Some(keyboard) = &keyboard {
            scope.spawn(move || keyboard.forward_until(ended));
        }
        let _ = usual.thread_set_mask();
        let status = run(command);
        drop(running);
        let relayed = relays.into_iter().map(|relay| match relay.join().expect("a relay does not panic")? {
            Some(still_open) => hand_over(guard, still_open),
            None => Ok(()),
        });
        Ok((status, relayed.fold(Ok(()), io::Result::and)))
    })
}

/// Our end, and the command's.
fn channel(destination: BorrowedFd<'_>) -> io::Result<(File, OwnedFd)> {
    if destination.is_terminal() {
        return terminal::open_like(destination);
    }
    let (ours, theirs) = io::pipe()?;
    // The command can then go on writing while a batch is masked.
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(&ours, super::relay::PIPE_BYTES);
    Ok((OwnedFd::from(ours).into(), theirs.into()))
}

/// A job has outlived the command, and a closed pipe would kill it. So `saferoot mask` goes on in our place.
fn hand_over(guard: &Guard, relay: Relay) -> io::Result<()> {
    let words = same_guard_words(guard).map_err(io::Error::other)?;
    // Whoever reads the report on descriptor 3 must not have to wait for the job.
    Command::new("/bin/sh")
        .args(["-c", r#"exec "$@" mask 3>&-"#, "sh"])
        .args(words)
        .env(HELD_VARIABLE, hex::encode(relay.held()))
        .stdin(relay.source)
        .stdout(relay.sink)
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .map(drop)
}

pub(crate) fn mask_standard_input(guard: &Guard) -> io::Result<()> {
    let mut relay = Relay::new(stdin().try_clone_to_owned()?.into(), stdout())?;
    let held = guard.environment().vars.get(std::ffi::OsStr::new(HELD_VARIABLE));
    relay
        .pass(&guard.masker(), &held.and_then(|held| hex::decode(held.as_encoded_bytes()).ok()).unwrap_or_default())?;
    relay.run(guard, None).map(drop)
}

pub(super) fn failure_status() -> ExitStatus {
    ExitStatus::from_raw(1 << 8)
}
