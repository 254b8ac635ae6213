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
        std::thread::Builder::new().spawn(move || {
            // Signals are for the thread that waits for the command.
            #[cfg(unix)]
            let _ = nix::sys::signal::SigSet::all().thread_block();
            while receiver.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let _ = file.set_modified(SystemTime::now());
            }
        })?;
        Ok(Self { _stops_when_dropped: sender })
    }
}

/// By when a process had ended that last stamped its file at this time. One stamp may have come late.
pub(super) fn ended_by(last_stamp: SystemTime) -> SystemTime {
    last_stamp + 2 * INTERVAL
}
