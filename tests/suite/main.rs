//! Tests on real files and processes. They share one binary, since linking is the slow part.

#![allow(clippy::disallowed_methods, reason = "tests look at the disk for themselves")]
#![cfg_attr(not(all(feature = "cli", target_os = "linux")), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
mod agents;
#[cfg(feature = "cli")]
mod approvals;
#[cfg(feature = "cli")]
mod cli;
mod files;
#[cfg(feature = "cli")]
mod history;
mod layers;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod sandbox;
#[cfg(feature = "cli")]
mod secrets;
mod support;
#[cfg(all(feature = "cli", unix))]
mod upgrades;
