//! The ways in for agents: hooks, MCP, and their installs.

mod choices;
mod hermes_config;
mod hooks;
#[cfg(unix)]
mod install;
mod mcp;
#[cfg(unix)]
mod setup;
