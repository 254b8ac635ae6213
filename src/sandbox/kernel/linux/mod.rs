//! Starts the child, passes signals on to it, and waits. This process stays outside, to
//! look at the disk afterwards.

mod confinement;
mod readable;
mod stand_ins;

use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use nix::sys::signal::{self, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use nix::unistd::Pid;

use rustix::event::{PollFd, PollFlags};

use self::confinement::{Confinement, Obstacle};
use super::NotStarted;
use crate::error::Failure;
use crate::sandbox::invocation::CONFINED_VARIABLE;
use crate::sandbox::plan::layout::Layout;

/// Another thread may take the signal that tells of the command's end, so no wait is longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const RELAYED: [Signal; 6] =
    [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGUSR1, Signal::SIGUSR2];

pub(in crate::sandbox) fn run_unconfined(command: Command) -> Result<ExitStatus, NotStarted> {
    supervise(command, || Ok(()))
}

pub(in crate::sandbox) fn run_confined(
    mut command: Command,
    layout: &Layout,
    temp: &Path,
    cwd: &Path,
) -> Result<ExitStatus, NotStarted> {
    let mut confinement = Confinement::prepare(layout, temp, cwd).map_err(NotStarted::Unconfined)?;
    command.env("TMPDIR", layout.temp_inside(temp));
    crate::sandbox::tools::keep_daemons_apart(&mut command, layout.temp_inside(temp));
    supervise(command, move || confinement.enter())
}

/// Whether some process of an earlier run is still there.
pub(in crate::sandbox) fn has_processes_of(run: &str) -> bool {
    let mark = format!("{CONFINED_VARIABLE}={run}");
    let is_marked = |entry: std::fs::DirEntry| {
        let is_process = entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit);
        is_process
            && std::fs::read(entry.path().join("environ"))
                .is_ok_and(|variables| memchr::memmem::find(&variables, mark.as_bytes()).is_some())
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().any(is_marked)
}

/// Whether this process has given up gaining privileges, as each confined one has.
pub(in crate::sandbox) fn is_restricted() -> bool {
    rustix::thread::no_new_privs().unwrap_or(false)
}

/// `prepare` runs in the child. Its error says why the command cannot be confined.
fn supervise(
    mut command: Command,
    mut prepare: impl FnMut() -> Result<(), Obstacle> + Send + Sync + 'static,
) -> Result<ExitStatus, NotStarted> {
    let failed = |error: io::Error| NotStarted::Failed(Failure::from(error));
    let awaited: SigSet = RELAYED.into_iter().chain([Signal::SIGCHLD]).collect();
    let usual = awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK).map_err(|errno| failed(errno.into()))?;
    // Only an errno crosses from a child that fails before exec, so the cause takes a pipe of its own.
    let (mut causes, mut cause_writer) = io::pipe().map_err(failed)?;
    let enter = move || {
        usual.thread_set_mask()?;
        prepare().map_err(|cause| {
            let _ = serde_json::to_writer(&mut cause_writer, &cause);
            io::Error::from(io::ErrorKind::PermissionDenied)
        })?;
        // Whoever kills saferoot means the command.
        Ok(rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?)
    };
    // SAFETY: the closure runs between fork and exec, where a lock held by another thread would never
    // be released. It takes none but the allocator's, which libc resets in the child.
    unsafe { command.pre_exec(enter) };
    // Jobs that outlive the command become our children, which is how they are noticed.
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let spawned = command.spawn();
    drop(command);
    let status = spawned.map(|child| wait(child, &awaited));
    let _ = usual.thread_set_mask();
    match status {
        Ok(status) => status.map_err(failed),
        Err(error) => {
            let mut cause = String::new();
            causes.read_to_string(&mut cause).map_err(failed)?;
            Err(match serde_json::from_str(&cause) {
                Ok(Obstacle::NoNamespaces(cause)) => NotStarted::NoNamespaces(cause),
                Ok(Obstacle::Other(cause)) => NotStarted::Unconfined(cause),
                Err(_) => NotStarted::Program(error),
            })
        }
    }
}

/// The status as a shell gives it.
pub(crate) fn status_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Ends this process by the signal that ended the command: only then does a shell leave its loop.
pub(crate) fn pass_on_signal(status: ExitStatus) {
    if let Some(signal) = status.signal().and_then(|number| Signal::try_from(number).ok()) {
        let _ = signal::raise(signal);
    }
}

/// Whether the command left a job running. One that ends at once, as git's maintenance does, is waited for.
pub(in crate::sandbox) fn has_background_jobs() -> bool {
    (0..25).all(|_| {
        let mut reaped = std::iter::repeat_with(|| rustix::process::wait(rustix::process::WaitOptions::NOHANG));
        let has_job = reaped.find(|result| !matches!(result, Ok(Some(_)))).is_some_and(|result| result.is_ok());
        if has_job {
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        has_job
    })
}

/// Collects orphans that have ended, and leaves the command itself for its own wait.
fn reap_orphans(command: Pid) {
    let ended = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    while let Some(orphan) = waitid(Id::All, ended).ok().and_then(|status| status.pid()).filter(|&pid| pid != command) {
        let _ = waitpid(orphan, None);
    }
}

fn wait(mut child: Child, awaited: &SigSet) -> io::Result<ExitStatus> {
    // Another thread may take a signal between the poll and the read.
    let signals = SignalFd::with_flags(awaited, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    // A parent that ignores SIGCHLD passes that on, and then none would come.
    // SAFETY: the default action runs no code of ours.
    unsafe { signal::signal(Signal::SIGCHLD, signal::SigHandler::SigDfl) }?;
    let mut received = SigSet::from(Signal::SIGINT);
    loop {
        if let Some(status) = child.try_wait()? {
            // A crash of the command's own must not look like one of saferoot's.
            let is_passed_on = received.iter().any(|signal| status.signal() == Some(signal as i32));
            return Ok(if is_passed_on { status } else { ExitStatus::from_raw(i32::from(status_code(status)) << 8) });
        }
        reap_orphans(Pid::from_raw(child.id() as i32));
        let patience = LONGEST_WAIT.try_into().ok();
        let ready = rustix::event::poll(&mut [PollFd::new(&signals, PollFlags::IN)], patience.as_ref());
        if ready != Ok(1) {
            continue;
        }
        // What the terminal sends has reached the child already.
        let sent = signals.read_signal()?.filter(|info| info.ssi_code != nix::libc::SI_KERNEL);
        if let Some(signal) =
            sent.and_then(|info| Signal::try_from(info.ssi_signo as i32).ok()).filter(|signal| RELAYED.contains(signal))
        {
            received.add(signal);
            let _ = signal::kill(Pid::from_raw(child.id() as i32), signal);
        }
    }
}
