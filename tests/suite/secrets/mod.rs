//! Hidden files, and the masks over their values.

#[cfg(unix)]
mod exposure;
mod log;
mod masked_hook_results;
#[cfg(target_os = "linux")]
mod masked_run_output;
pub mod masked_verbs;
#[cfg(feature = "cli")]
mod other_sources;
#[cfg(unix)]
mod write_only_files;
