//! The top of the command line. Each group of commands declares its own arguments.

use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};

use super::{agents, approvals, config, explain, files, history, run};

const EXAMPLES: &str = "\
Examples:
  echo hello | saferoot write notes.txt
  saferoot check ~/.ssh/authorized_keys
  git diff | saferoot --root . patch
  saferoot approvals test -- 'git push --force'
  saferoot --root . run -- make test
  saferoot install hermes --root ~/project

Exit status: 0 done or allowed, 1 failed, 2 approval needed, 3 refused.";

/// Guarded, verified file tools and command approvals for AI agents.
#[derive(Parser)]
#[command(name = "saferoot", version, after_help = EXAMPLES)]
pub(super) struct Cli {
    #[command(flatten)]
    pub(super) globals: Globals,
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Globals {
    /// Limit writes to this folder (repeatable). HERMES_WRITE_SAFE_ROOT still applies
    #[arg(long, global = true, value_name = "DIR")]
    pub(super) root: Vec<PathBuf>,
    /// Add the rules in this policy file (repeatable)
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) policy: Vec<PathBuf>,
    /// The session that the journal records [default: $SAFEROOT_SESSION]
    #[arg(long, global = true, value_name = "ID")]
    pub(super) session: Option<String>,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub(super) json: bool,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Command {
    /// Say whether paths may be written or read, and why not
    #[command(after_help = "Examples:\n  saferoot check --read .env\n  git ls-files | saferoot check --json --stdin")]
    Check(explain::Check),
    /// List the rules and roots in force
    Rules,
    #[command(flatten)]
    Look(files::Look),
    #[command(flatten)]
    Change(files::Change),
    #[command(flatten)]
    History(history::History),
    /// Judge shell commands, and propose allowlist entries
    #[command(subcommand)]
    Approvals(approvals::ApprovalsCommand),
    /// Read and change Hermes' config.yaml, keeping its comments
    #[command(subcommand)]
    Config(config::ConfigCommand),
    /// Approve a command, then run it under the kernel's confinement
    #[command(after_help = "Examples:\n  saferoot --root . run -- cargo test\n  saferoot --root . run --explain")]
    Run(run::Run),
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

/// clap turns an empty path away as bad usage, and it is the policy's to refuse.
pub(super) fn any_path() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().map(PathBuf::from)
}
