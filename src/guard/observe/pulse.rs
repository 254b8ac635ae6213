//! Shows that a `run` is alive, so that after a kill its changes can be told from the user's later ones.

use std::fs::File;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};

const INTERVAL: Duration = Duration::from_secs(1);

/// Stamps a file with the time, for as long as this lives.
pub(super) struct Pulse {
    _stops_when_dropped: mpsc::Sender<()>,
}

impl Pulse {
    pub(super) fn start(file: File) -> std::io::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        // Signals are for the thread that waits for the command. A new thread takes on this mask.
        #[cfg(unix)]
        let usual = nix::sys::signal::SigSet::all().thread_swap_mask(nix::sys::signal::SigmaskHow::SIG_BLOCK)?;
        let started = std::thread::Builder::new().spawn(move || {
            while receiver.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let _ = file.set_modified(SystemTime::now());
            }
        });
        #[cfg(unix)]
        usual.thread_set_mask()?;
        started?;
        Ok(Self { _stops_when_dropped: sender })
    }
}

/// By when a process had ended that last stamped its file at this time. One stamp may have come late.
pub(super) fn ended_by(last_stamp: SystemTime) -> SystemTime {
    last_stamp + 2 * INTERVAL
}
