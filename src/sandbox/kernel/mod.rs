//! Starts a command under whatever confinement this system has.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod platform;

use std::io;

pub(super) use self::platform::{has_background_jobs, has_processes_of, is_restricted, run_confined, run_unconfined};
pub(crate) use self::platform::{pass_on_signal, status_code};
use crate::error::Failure;

/// Why a command did not start.
pub(crate) enum NotStarted {
    /// The level cannot be had.
    Unconfined(String),
    /// Level `full` cannot be had, since the system allows no namespace here.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    NoNamespaces(String),
    /// The program cannot be run.
    Program(io::Error),
    Failed(Failure),
}

impl From<Failure> for NotStarted {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// What is said on any system but Linux.
pub(super) const CONFINES_NOTHING: &str = "the kernel confines nothing on this system. Commands get approval, \
    checkpoints and masking, and a script can still read or change whatever you can";
