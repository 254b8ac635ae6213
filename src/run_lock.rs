//! Shows that a running command's saferoot is alive. After a kill, history and the sandbox both learn from it when
//! the command ended, and so tell its changes from the user's later ones.

#![allow(clippy::disallowed_methods, reason = "the locks are in the journal's folder")]

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use crate::environment::Environment;
use crate::sys;

const HEARTBEAT: Duration = Duration::from_secs(1);
/// What a session or a run has left is removed once it has been unused for this long.
const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);

/// A file that is locked, and stamped with the time every second. Dropping this removes it.
pub(crate) struct RunLock {
    pub(crate) id: String,
    /// By the clock that stamps files, which is coarser than the process's.
    pub(crate) started: SystemTime,
    /// `None` if the state folder cannot be written.
    held: Option<(PathBuf, mpsc::Sender<()>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RunStatus {
    Alive,
    /// It had ended by this time.
    Killed(SystemTime),
    Gone,
}

/// Where runs keep their own files: beside the journal, where no command can reach.
pub(crate) fn runs_folder(environment: &Environment) -> io::Result<PathBuf> {
    let folder = environment.state_folder().map_err(io::Error::other)?.join("runs");
    sys::create_private_folder(&folder)?;
    Ok(folder)
}

pub(crate) fn is_unused(path: &Path) -> bool {
    let modified = path.symlink_metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > KEPT_FOR))
}

impl RunLock {
    pub(crate) fn take(environment: &Environment) -> Self {
        let mut lock = Self { id: crate::text::random_name(), started: SystemTime::now(), held: None };
        if let Err(error) = lock.hold(environment) {
            tracing::warn!("this run holds no lock, so a kill would go unnoticed: {error}");
        }
        lock
    }

    fn hold(&mut self, environment: &Environment) -> io::Result<()> {
        let folder = runs_folder(environment)?;
        for path in fs::read_dir(&folder)?.flatten().map(|entry| entry.path()) {
            if path.extension().is_some_and(|end| end == "lock") && is_unused(&path) {
                fs::remove_file(path)?;
            }
        }
        let path = folder.join(format!("{}.lock", self.id));
        let file = sys::create_private_file(&path)?;
        file.lock()?;
        self.started = file.metadata()?.modified()?;
        self.held = Some((path, start_heartbeat(file)?));
        Ok(())
    }

    pub(crate) fn is_held(&self) -> bool {
        self.held.is_some()
    }

    pub(crate) fn status(environment: &Environment, id: &str) -> RunStatus {
        let path = environment.state_folder().map(|state| state.join("runs").join(format!("{id}.lock")));
        let Some(file) = path.ok().and_then(|path| File::open(path).ok()) else { return RunStatus::Gone };
        if file.try_lock_shared().is_err() {
            return RunStatus::Alive;
        }
        match file.metadata().and_then(|metadata| metadata.modified()) {
            // One beat may have come late.
            Ok(last_beat) => RunStatus::Killed(last_beat + 2 * HEARTBEAT),
            Err(_) => RunStatus::Gone,
        }
    }
}

impl Drop for RunLock {
    fn drop(&mut self) {
        if let Some((path, _)) = &self.held {
            let _ = fs::remove_file(path);
        }
    }
}

/// It stops when the sender is dropped.
fn start_heartbeat(file: File) -> io::Result<mpsc::Sender<()>> {
    let (sender, receiver) = mpsc::channel();
    // Signals are for the thread that waits for the command. A new thread takes on this mask.
    #[cfg(unix)]
    let usual = nix::sys::signal::SigSet::all().thread_swap_mask(nix::sys::signal::SigmaskHow::SIG_BLOCK)?;
    let started = std::thread::Builder::new().spawn(move || {
        while receiver.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
            let _ = file.set_modified(SystemTime::now());
        }
    });
    #[cfg(unix)]
    usual.thread_set_mask()?;
    started.map(|_| sender)
}
