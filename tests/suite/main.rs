//! Tests on real files and processes. They share one binary, since linking is the slow part.

#![cfg_attr(not(all(feature = "cli", target_os = "linux")), allow(dead_code, unused_imports))]

mod layers;
#[cfg(unix)]
mod paths;
#[cfg(unix)]
mod races;
#[cfg(unix)]
mod reasons;
#[cfg(all(feature = "cli", unix))]
mod setup;
mod support;
mod text_files;
#[cfg(unix)]
mod tree;
#[cfg(unix)]
mod writes;

#[cfg(all(feature = "cli", target_os = "linux"))]
mod checkpoints;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod commands;
#[cfg(feature = "cli")]
mod config;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod confine;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod confined_git;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod confined_work;
#[cfg(all(feature = "cli", unix))]
mod copies;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod defaults;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod docs;
#[cfg(feature = "cli")]
mod everyday;
#[cfg(all(feature = "cli", unix))]
mod exposure;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod faults;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod gate;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod grants;
#[cfg(feature = "cli")]
mod hooks;
#[cfg(all(feature = "cli", unix))]
mod ignore_files;
#[cfg(feature = "cli")]
mod ignoring_case;
#[cfg(all(feature = "cli", unix))]
mod install;
#[cfg(all(feature = "cli", unix))]
mod journal;
#[cfg(feature = "cli")]
mod masked_results;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod masked_run;
#[cfg(feature = "cli")]
mod masking;
#[cfg(feature = "cli")]
mod mcp;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod mounts;
#[cfg(all(feature = "cli", unix))]
mod packages;
#[cfg(all(feature = "journal", unix))]
mod patches;
#[cfg(feature = "cli")]
mod portable;
#[cfg(all(feature = "cli", unix))]
mod released;
#[cfg(all(feature = "cli", unix))]
mod released_format_2;
#[cfg(feature = "cli")]
mod search;
#[cfg(all(feature = "cli", unix))]
mod secrets;
#[cfg(feature = "cli")]
mod team_policy;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod turns;
#[cfg(all(feature = "cli", unix))]
mod undo;
#[cfg(all(feature = "cli", windows))]
mod windows;
#[cfg(feature = "cli")]
mod windows_shells;
