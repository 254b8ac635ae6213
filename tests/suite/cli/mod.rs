//! The command: its verbs, its defaults, its manual, and the systems that it runs on.

mod contract;
#[cfg(unix)]
mod copies;
#[cfg(target_os = "linux")]
mod defaults;
#[cfg(target_os = "linux")]
mod docs;
#[cfg(target_os = "linux")]
pub mod faults;
#[cfg(unix)]
mod ignore_files;
mod ignoring_case;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(unix)]
mod packages;
mod portable;
#[cfg(unix)]
mod processes;
mod search;
#[cfg(target_os = "linux")]
mod snapshots;
#[cfg(windows)]
mod windows;
