//! Tests on real files and processes. They share one binary, since linking is the slow part.

#![cfg(unix)]
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod layers;
mod paths;
mod races;
mod reasons;
mod released_api;
mod setup;
mod support;
mod text_files;
mod tree;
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
#[cfg(feature = "cli")]
mod copies;
#[cfg(feature = "cli")]
mod everyday;
#[cfg(feature = "cli")]
mod exposure;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod faults;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod gate;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod grants;
#[cfg(feature = "cli")]
mod hooks;
#[cfg(feature = "cli")]
mod ignore_files;
#[cfg(feature = "cli")]
mod install;
#[cfg(feature = "cli")]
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
#[cfg(feature = "cli")]
mod packages;
mod patches;
#[cfg(feature = "cli")]
mod released;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod released_surface;
#[cfg(feature = "cli")]
mod search;
#[cfg(feature = "cli")]
mod secrets;
#[cfg(feature = "cli")]
mod team_policy;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod turns;
#[cfg(feature = "cli")]
mod undo;
