//! Gives the command a pipe for each stream, or a terminal for one that is a terminal, and a thread to each.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::thread;

use nix::sys::signal::{SigSet, SigmaskHow};
use rustix::stdio::{stderr, stdin, stdout};

use super::excerpt::Seen;
use super::relay::Relay;
use super::terminal::{self, Keyboard, is_same_file};
use crate::sandbox::Sandbox;

/// Gives a successor the bytes that were held back, in hex.
const HELD_VARIABLE: &str = "SAFEROOT_HELD_OUTPUT";

/// Returns what `run` does, and whether all of the output was passed on. `streams` gets standard output first.
pub(super) fn relaying<T>(
    sandbox: &Sandbox<'_>,
    mut command: Command,
    streams: &mut Vec<Seen>,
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
        let relays: Vec<_> = relays
            .into_iter()
            .map(|relay| {
                scope.spawn(move || {
                    let mut seen = Seen::default();
                    (relay.run(sandbox, Some(ended), &mut seen), seen)
                })
            })
            .collect();
        if let Some(keyboard) = &keyboard {
            scope.spawn(move || keyboard.forward_until(ended));
        }
        let _ = usual.thread_set_mask();
        let status = run(command);
        drop(running);
        let relayed = relays.into_iter().map(|relay| {
            let (relayed, seen) = relay.join().expect("a relay does not panic");
            streams.push(seen);
            relayed?.map_or(Ok(()), |still_open| hand_over(sandbox, still_open))
        });
        Ok((status, relayed.fold(Ok(()), io::Result::and)))
    })
}

pub(super) fn standard_output() -> io::Result<File> {
    Ok(stdout().try_clone_to_owned()?.into())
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

/// A job has outlived the command, and a closed pipe would kill it. So `saferoot mask` or `cat` goes on in our place.
fn hand_over(sandbox: &Sandbox<'_>, relay: Relay) -> io::Result<()> {
    let words = if sandbox.masks {
        [sandbox.own_command.clone().map_err(io::Error::other)?, vec!["mask".to_owned()]].concat()
    } else {
        // Not from `PATH`, where the command may have put one of its own.
        ["command", "-p", "cat"].map(str::to_owned).into()
    };
    // Whoever reads the report on descriptor 3 must not have to wait for the job.
    Command::new("/bin/sh")
        .args(["-c", r#"exec 3>&-; "$@""#, "sh"])
        .args(words)
        .env(HELD_VARIABLE, hex::encode(relay.held()))
        .stdin(relay.source)
        .stdout(relay.sink)
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .map(drop)
}

pub(crate) fn mask_standard_input(sandbox: &Sandbox<'_>) -> io::Result<()> {
    let mut relay = Relay::new(stdin().try_clone_to_owned()?.into(), stdout())?;
    let held = sandbox.project.environment().vars.get(std::ffi::OsStr::new(HELD_VARIABLE));
    let (held, mut seen) = (held.and_then(|held| hex::decode(held.as_encoded_bytes()).ok()), Seen::default());
    relay.pass(Some(&sandbox.project.masker()), &held.unwrap_or_default(), &mut seen)?;
    relay.run(sandbox, None, &mut seen).map(drop)
}

pub(in crate::sandbox) fn failure_status() -> ExitStatus {
    ExitStatus::from_raw(1 << 8)
}
