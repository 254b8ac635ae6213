//! `trust`.

use clap::Args;
use serde_json::json;

use super::output::{Exit, Output};
use crate::approvals::Approvals;
use crate::error::Failure;
use crate::guard::Guard;
use crate::text::{one_line, utf8};

#[derive(Args)]
pub(super) struct Trust {
    /// Show what would be loosened, and record nothing
    #[arg(long)]
    dry_run: bool,
    /// Take the trust back
    #[arg(long, conflicts_with = "dry_run")]
    revoke: bool,
}

pub(super) fn run(guard: &Guard, trust: &Trust, out: &mut Output) -> Result<Exit, Failure> {
    let policies = &guard.own_project().policy().loosenings;
    if policies.is_empty() {
        let message = "No project policy here loosens anything, so there is nothing to trust.";
        out.either(&json!({"message": message}), message);
        return Ok(Exit::DONE);
    }
    if !trust.revoke {
        Approvals::new(guard).check_policy()?;
    }
    if !trust.dry_run {
        crate::settings::trust::record(guard.environment(), policies, !trust.revoke)?;
    }
    for policy in policies {
        let (path, is_trusted) = (utf8(&policy.file), if trust.dry_run { policy.is_trusted } else { !trust.revoke });
        if out.json {
            out.object(&json!({"path": path, "sha256": policy.sha256, "trusted": is_trusted, "loosens": policy.parts}));
            continue;
        }
        let state = if is_trusted {
            "is trusted until it changes, and loosens"
        } else {
            "is not trusted. With `saferoot trust` it would loosen"
        };
        out.line(format_args!("{} {state}:", one_line(path.as_str())));
        for part in &policy.parts {
            out.line(format_args!("  {}", one_line(part)));
        }
    }
    Ok(Exit::DONE)
}
