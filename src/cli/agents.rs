//! `hook`, `install`, `uninstall` and `doctor`.

use clap::Subcommand;
use serde_json::json;

use super::args::Globals;
use super::output::{Exit, Output, read_stdin};
use crate::agents::doctor::{self, Health};
use crate::agents::install::{self, Setup};
use crate::agents::{Agent, hook};
use crate::error::{Code, Failure};
use crate::resolve::Follow;
use crate::text::{one_line, utf8};
use crate::transform::diff;

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Agents {
    /// Guard an agent's own tools: a plugin for Hermes, and hooks for the others
    #[command(
        after_help = "Examples:\n  saferoot install hermes --root ~/project --confine\n  saferoot install claude-code --dry-run"
    )]
    Install {
        agent: Agent,
        /// Run Hermes' local terminal commands under the kernel's confinement
        #[arg(long)]
        confine: bool,
        /// Show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove what install added
    Uninstall {
        agent: Agent,
        /// Show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Show what is in force, prove that each installed guard fires, and name common mistakes
    Doctor,
    /// Answer one hook call from an agent, on standard input
    Hook { agent: Agent },
}

pub(super) fn run(command: Agents, globals: &Globals, out: &mut Output) -> Result<Exit, Failure> {
    match command {
        Agents::Hook { agent } => {
            let reply =
                hook::respond(agent, globals.builder(), read_stdin("the hook's payload", hook::MAX_PAYLOAD_BYTES));
            reply.stdout.iter().for_each(|object| out.object(object));
            reply.stderr.iter().for_each(|reason| out.aside(reason));
            Ok(Exit(reply.exit))
        }
        Agents::Doctor => {
            let findings = doctor::examine(globals.guard());
            for finding in &findings {
                let status = json!(finding.status);
                out.either(
                    finding,
                    format_args!(
                        "{:<8} {:<12} {}",
                        status.as_str().unwrap_or_default(),
                        finding.topic,
                        one_line(&finding.message)
                    ),
                );
            }
            Ok(Exit::unless(findings.iter().all(|finding| finding.status != Health::Problem)))
        }
        Agents::Install { agent, confine: true, .. } if agent != Agent::Hermes => {
            Err(Failure::new(Code::InvalidInput, "--confine is for Hermes alone"))
        }
        Agents::Install { agent, confine, dry_run } => change(globals, agent, Some(confine), dry_run, out),
        Agents::Uninstall { agent, dry_run } => change(globals, agent, None, dry_run, out),
    }
}

/// `confine` is `None` for an uninstall.
fn change(
    globals: &Globals,
    agent: Agent,
    confine: Option<bool>,
    dry_run: bool,
    out: &mut Output,
) -> Result<Exit, Failure> {
    let guard = globals.guard()?;
    let named =
        globals.root.iter().map(|path| ("--root", path)).chain(globals.policy.iter().map(|path| ("--policy", path)));
    let flags: Vec<String> = named
        .flat_map(|(flag, path)| [flag.to_owned(), utf8(&guard.resolver().resolved(path, Follow::All)).into_string()])
        .collect();
    let changes = install::apply(&guard, agent, confine.map(|confine| Setup { flags, confine }).as_ref(), dry_run)?;
    for change in &changes {
        let (path, action) = (
            utf8(&change.path),
            if change.new.is_none() {
                "deleted"
            } else if change.old.is_none() {
                "created"
            } else {
                "edited"
            },
        );
        let text = format!("{}{action} {}", if dry_run { "would have " } else { "" }, one_line(path.as_str()));
        out.either(&json!({"agent": agent, "path": path, "action": action, "dry_run": dry_run}), text);
        if dry_run && !out.json && path.extension() != Some("py") {
            let [old, new] = [&change.old, &change.new].map(|text| text.as_deref().unwrap_or_default().as_bytes());
            // Only what changes is shown, since the lines around it may hold keys.
            diff::unified("", old, "", new)
                .lines()
                .skip(2)
                .filter(|line| line.starts_with(['+', '-']))
                .for_each(|line| out.line(format_args!("  {line}")));
        }
    }
    let next = match (confine, agent) {
        _ if changes.is_empty() => "Nothing to change.",
        _ if dry_run => "Dry run: nothing was changed.",
        (None, _) => "Restart the agent to finish.",
        (Some(_), Agent::Codex) => {
            "Restart Codex and trust the new hooks in /hooks. Then check with `saferoot doctor`."
        }
        (Some(_), _) => "Restart the agent. Then check with `saferoot doctor`.",
    };
    out.either(&json!({"agent": agent, "changes": changes.len(), "message": next}), next);
    Ok(Exit::DONE)
}
