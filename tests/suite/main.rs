//! Tests on real files and processes. They share one binary, since linking is the slow part.

#![cfg(unix)]

mod cli;
mod commands;
mod config;
#[cfg(target_os = "linux")]
mod confine;
#[cfg(target_os = "linux")]
mod gate;
mod hooks;
mod install;
mod journal;
mod mcp;
mod patches;
mod paths;
mod races;
mod search;
mod secrets;
mod support;
mod tree;
mod writes;
