//! Plain pipes, which are read to their end.

use std::io::{self, Read, Write};
use std::os::windows::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::thread;

use crate::guard::Guard;
use crate::secrets::{Layout, Stream};

/// Returns what `run` does, and whether all of the output was passed on.
pub(super) fn relaying<T>(
    guard: &Guard,
    mut command: Command,
    _excerpt: &mut Vec<u8>,
    run: impl FnOnce(Command) -> T,
) -> io::Result<(T, io::Result<()>)> {
    let ((stdout, stdout_writer), (stderr, stderr_writer)) = (io::pipe()?, io::pipe()?);
    command.stdout(stdout_writer).stderr(stderr_writer);
    Ok(thread::scope(|scope| {
        let relays =
            [scope.spawn(|| copy(guard, stdout, io::stdout())), scope.spawn(|| copy(guard, stderr, io::stderr()))];
        let status = run(command);
        let relayed = relays.into_iter().try_for_each(|relay| relay.join().expect("a relay does not panic"));
        (status, relayed)
    }))
}

pub(crate) fn mask_standard_input(guard: &Guard) -> io::Result<()> {
    copy(guard, io::stdin(), io::stdout())
}

fn copy(guard: &Guard, mut source: impl Read, mut sink: impl Write) -> io::Result<()> {
    let (mut stream, mut piece) = (Stream::new(Layout::Compact), vec![0; 1 << 16]);
    loop {
        let (len, mut masked) = (source.read(&mut piece)?, Vec::new());
        match len {
            0 => stream.finish(&guard.masker(), &mut masked),
            _ => stream.push(&guard.masker(), &piece[..len], &mut masked),
        }
        sink.write_all(&masked)?;
        sink.flush()?;
        if len == 0 {
            return Ok(());
        }
    }
}

pub(in crate::run) fn failure_status() -> ExitStatus {
    ExitStatus::from_raw(1)
}
