//! Plain pipes, which are read to their end.

use std::io::{self, Read, Write};
use std::os::windows::io::AsHandle;
use std::os::windows::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::thread;

use super::excerpt::Seen;
use crate::sandbox::Sandbox;
use crate::secrets::{Layout, Stream};

/// Returns what `run` does, and whether all of the output was passed on.
pub(super) fn relaying<T>(
    sandbox: &Sandbox<'_>,
    mut command: Command,
    streams: &mut Vec<Seen>,
    run: impl FnOnce(Command) -> T,
) -> io::Result<(T, io::Result<()>)> {
    let ((stdout, stdout_writer), (stderr, stderr_writer)) = (io::pipe()?, io::pipe()?);
    command.stdout(stdout_writer).stderr(stderr_writer);
    Ok(thread::scope(|scope| {
        let relays =
            [scope.spawn(|| copy(sandbox, stdout, io::stdout())), scope.spawn(|| copy(sandbox, stderr, io::stderr()))];
        let status = run(command);
        let joined = relays.map(|relay| relay.join().expect("a relay does not panic"));
        (status, joined.into_iter().try_for_each(|seen| seen.map(|seen| streams.push(seen))))
    }))
}

pub(super) fn standard_output() -> io::Result<std::fs::File> {
    Ok(io::stdout().as_handle().try_clone_to_owned()?.into())
}

pub(crate) fn mask_standard_input(sandbox: &Sandbox<'_>) -> io::Result<()> {
    copy(sandbox, io::stdin(), io::stdout()).map(drop)
}

fn copy(sandbox: &Sandbox<'_>, mut source: impl Read, mut sink: impl Write) -> io::Result<Seen> {
    let mut seen = Seen::default();
    let (mut stream, mut piece) = (Stream::new(Layout::Compact), vec![0; 1 << 16]);
    loop {
        let (len, mut masked) = (source.read(&mut piece)?, Vec::new());
        match len {
            0 => stream.finish(&sandbox.project.masker(), &mut masked),
            _ => stream.push(&sandbox.project.masker(), &piece[..len], &mut masked),
        }
        sink.write_all(&masked)?;
        sink.flush()?;
        seen.excerpt.push(&masked);
        seen.is_binary |= masked.contains(&0);
        if len == 0 {
            return Ok(Seen { was_masked: stream.has_masked(), ..seen });
        }
    }
}

pub(in crate::sandbox) fn failure_status() -> ExitStatus {
    ExitStatus::from_raw(1)
}
