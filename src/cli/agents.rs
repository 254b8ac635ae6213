//! `hook`, `install`, `uninstall` and `doctor`.

use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::globals::Globals;
use super::output::{Exit, Output, read_stdin};
use crate::agents::install::{FileChange, Installer};
use crate::agents::known::AGENTS;
use crate::agents::lasting::LastingProgram;
use crate::agents::report::Health;
use crate::agents::{Agent, Setup, dispatch, doctor};
use crate::error::{Code, Failure};
use crate::guard::Guard;
use crate::text::{one_line, utf8};
use crate::transform::diff;

fn known_agent() -> impl TypedValueParser<Value = &'static dyn Agent> {
    let by_name = |name: String| AGENTS.iter().copied().find(|agent| agent.name() == name).ok_or("no such agent");
    PossibleValuesParser::new(AGENTS.iter().map(|agent| agent.name())).try_map(by_name)
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Agents {
    /// Guard an agent's own tools: a plugin for Hermes, and hooks for the others
    #[command(after_help = "Examples:\n  saferoot install hermes --root ~/project --confine\n  \
            saferoot install claude-code --dry-run")]
    Install {
        #[arg(value_parser = known_agent())]
        agent: &'static dyn Agent,
        /// Run Hermes' local terminal commands under the kernel's confinement
        #[arg(long)]
        confine: bool,
        /// Show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove what install added
    Uninstall {
        #[arg(value_parser = known_agent())]
        agent: &'static dyn Agent,
        /// Show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Show what is in force, prove that each installed guard fires, and name common mistakes
    Doctor,
    /// Answer one hook call from an agent, on standard input
    Hook {
        #[arg(value_parser = known_agent())]
        agent: &'static dyn Agent,
    },
}

pub(super) fn run(command: Agents, globals: &Globals, out: &mut Output) -> Result<Exit, Failure> {
    match command {
        Agents::Hook { agent } => {
            let payload = read_stdin("the hook's payload", dispatch::MAX_PAYLOAD_BYTES);
            let output = dispatch::respond(agent, &globals.builder(), payload);
            if let Some(object) = &output.stdout {
                out.object(object);
            }
            if let Some(reason) = &output.stderr {
                out.aside(reason);
            }
            return Ok(Exit(output.exit));
        }
        Agents::Doctor => {
            let report = doctor::examine(globals.guard());
            for found in &report.0 {
                out.either(found, format_args!("{:<8} {:<12} {}", found.status, found.topic, one_line(&found.message)));
            }
            return Ok(Exit::unless(report.0.iter().all(|found| found.status != Health::Problem)));
        }
        Agents::Install { agent, confine, .. } if confine && !agent.can_confine() => {
            return Err(Failure::new(Code::InvalidInput, "--confine is for Hermes alone"));
        }
        Agents::Install { agent, confine, dry_run } => {
            let guard = globals.guard()?;
            let installer = Installer::new(&guard, agent)?;
            let changes = installer.plan_install(&Setup { command: own_command(&guard, globals)?, confine })?;
            if !dry_run {
                installer.install(&changes)?;
            }
            Changed { agent, changes, dry_run }.print(agent.after_install(), out);
        }
        Agents::Uninstall { agent, dry_run } => {
            let installer = Installer::new(&globals.guard()?, agent)?;
            let changes = installer.plan_uninstall()?;
            if !dry_run {
                installer.uninstall(&changes)?;
            }
            Changed { agent, changes, dry_run }.print("Restart the agent to finish.", out);
        }
    }
    Ok(Exit::DONE)
}

/// This program with the same roots and policy files, as it can be run from anywhere.
fn own_command(guard: &Guard, globals: &Globals) -> Result<Vec<String>, Failure> {
    let mut words = vec![LastingProgram::of(guard)?.path()];
    for (flag, paths) in [("--root", &globals.root), ("--policy", &globals.policy)] {
        for path in paths {
            words.extend([flag.to_owned(), utf8(&guard.resolved(path)).into_string()]);
        }
    }
    Ok(words)
}

struct Changed {
    agent: &'static dyn Agent,
    changes: Vec<FileChange>,
    dry_run: bool,
}

impl Changed {
    fn print(&self, next_step: &str, out: &mut Output) {
        let (agent, dry_run) = (self.agent.name(), self.dry_run);
        for change in &self.changes {
            let path = utf8(&change.path);
            let action = match (&change.old, &change.new) {
                (_, None) => "deleted",
                (None, _) => "created",
                _ => "edited",
            };
            let text = format!("{}{action} {}", if dry_run { "would have " } else { "" }, one_line(path.as_str()));
            out.either(&json!({"agent": agent, "path": path, "action": action, "dry_run": dry_run}), text);
            if dry_run && !out.json && path.extension() != Some("py") {
                print_changed_lines(change, out);
            }
        }
        let message = if self.changes.is_empty() {
            "Nothing to change."
        } else if dry_run {
            "Dry run: nothing was changed."
        } else {
            next_step
        };
        out.either(&json!({"agent": agent, "changes": self.changes.len(), "message": message}), message);
    }
}

/// The lines around them are left out, since they may hold keys.
fn print_changed_lines(change: &FileChange, out: &mut Output) {
    let [old, new] = [&change.old, &change.new].map(|text| text.as_deref().unwrap_or_default().as_bytes());
    for line in diff::unified("", old, "", new).lines().skip(2).filter(|line| line.starts_with(['+', '-'])) {
        out.line(format_args!("  {line}"));
    }
}
