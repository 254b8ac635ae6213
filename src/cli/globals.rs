//! The flags that every command takes, and the guard that they describe.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::decision::Access;
use crate::error::Failure;
use crate::guard::{Guard, GuardBuilder};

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
    /// Replace secrets with [masked:KEY] in all that is read, found or printed by a command
    #[arg(long, global = true)]
    pub(super) mask: bool,
    /// Do not mask, where that is the default: under run, mcp and an agent's install
    #[arg(long, global = true, conflicts_with = "mask")]
    pub(super) no_mask: bool,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub(super) json: bool,
}

impl Globals {
    pub(super) fn builder(&self) -> GuardBuilder {
        // Inside `run` the journal is out of reach, and the run's own checkpoint sees every change.
        let mut builder = Guard::builder().for_person(!crate::sandbox::is_inside());
        for file in &self.policy {
            builder = builder.policy_file(file);
        }
        if !self.root.is_empty() {
            builder = builder.limit("--root", Access::Write, self.root.iter().cloned());
        }
        if let Some(session) = &self.session {
            builder = builder.session(session);
        }
        if self.mask { builder.mask() } else { builder }
    }

    /// For a way in whose output goes to a model.
    pub(super) fn masking_builder(&self) -> GuardBuilder {
        if self.no_mask { self.builder() } else { self.builder().mask() }
    }

    pub(super) fn guard(&self) -> Result<Guard, Failure> {
        Ok(self.builder().build()?.with_progress(super::progress::on_terminal()))
    }
}

/// clap turns an empty path away as bad usage, and it is the policy's to refuse.
pub(super) fn any_path() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().map(PathBuf::from)
}
