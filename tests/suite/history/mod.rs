//! The journal, checkpoints and undo.

#[cfg(target_os = "linux")]
mod approved;
#[cfg(target_os = "linux")]
mod budget;
#[cfg(target_os = "linux")]
mod checkpoints;
#[cfg(target_os = "linux")]
pub mod git;
#[cfg(target_os = "linux")]
mod git_afterwards;
#[cfg(target_os = "linux")]
mod git_model;
#[cfg(unix)]
mod journal;
#[cfg(target_os = "linux")]
mod model;
#[cfg(target_os = "linux")]
mod moved_files;
#[cfg(target_os = "linux")]
mod report;
#[cfg(target_os = "linux")]
mod restoring;
#[cfg(target_os = "linux")]
mod turns;
#[cfg(unix)]
mod undo;
#[cfg(target_os = "linux")]
mod whose_work;
