//! The top of the command line. Each group of commands declares its own arguments.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::globals::Globals;
use super::{agents, allow, approvals, change, config, explain, history, look, run, trust};

/// Keeps an AI agent inside your project and away from your secrets, and can undo what it did.
#[derive(Parser)]
#[command(name = "saferoot", version)]
pub(super) struct Cli {
    #[command(flatten)]
    pub(super) globals: Globals,
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Command {
    /// Say whether paths may be written or read, and why not
    #[command(after_help = "Examples:\n  saferoot check --read .env\n  git ls-files | saferoot check --json --stdin")]
    Check(explain::Check),
    /// List the rules and roots in force
    Rules,
    /// Show what this project's policy would loosen, and put that in force until the file changes
    Trust(trust::Trust),
    /// Add a folder to the roots of this project, for agents and `run`
    #[command(after_help = "Examples:\n  saferoot allow ../api\n  saferoot allow --remove ../api")]
    Allow(allow::Allow),
    #[command(flatten)]
    Look(look::Look),
    #[command(flatten)]
    Change(change::ChangeCommand),
    #[command(flatten)]
    History(history::History),
    /// Judge shell commands, and propose allowlist entries
    #[command(subcommand)]
    Approvals(approvals::ApprovalsCommand),
    /// Read and change Hermes' config.yaml, keeping its comments
    #[command(subcommand)]
    Config(config::ConfigCommand),
    /// Approve a command, then run it under the kernel's confinement
    #[command(after_help = "Examples:\n  saferoot run -- cargo test\n  saferoot run --explain")]
    Run(run::Run),
    /// Copy standard input to standard output, masked. `run` leaves this behind for a background job
    #[command(hide = true)]
    Mask,
    #[command(flatten)]
    Agents(agents::Agents),
    /// Serve the file tools to an MCP client on standard input and output
    #[command(after_help = "Example:\n  saferoot mcp ~/project ~/notes")]
    Mcp {
        /// The folders that may be read and written. With none, the client's roots are used
        #[arg(value_name = "DIR")]
        folders: Vec<PathBuf>,
        /// Hide the tools that change things
        #[arg(long)]
        read_only: bool,
        /// Report refusals as ordinary results, for clients that disable a server after errors
        #[arg(long)]
        refusals_as_results: bool,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}
