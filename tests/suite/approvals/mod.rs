//! Which shell commands may run, and who is asked.

mod everyday;
#[cfg(target_os = "linux")]
mod gate;
mod team_policy;
pub mod verdicts;
mod windows_shells;
