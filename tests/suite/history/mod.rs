//! The journal, checkpoints and undo.

#[cfg(target_os = "linux")]
mod checkpoints;
#[cfg(unix)]
mod journal;
#[cfg(target_os = "linux")]
mod turns;
#[cfg(unix)]
mod undo;
