//! `setup`, `install`, `uninstall`, `doctor`, and what an install runs: `hook` and `enter`.

use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::globals::Globals;
use super::install;
use super::output::{Exit, Output, read_start_of_stdin};
use crate::agents::hook::dispatch;
use crate::agents::hook::enter::{Entry, enter};
use crate::agents::install::doctor;
use crate::agents::known::{self, AGENTS};
use crate::agents::report::Health;
use crate::agents::{Agent, Options};
use crate::environment::Environment;
use crate::error::Failure;
use crate::text::one_line;

fn known_agent() -> impl TypedValueParser<Value = &'static dyn Agent> {
    let by_name = |name: String| AGENTS.iter().copied().find(|agent| agent.name() == name).ok_or("no such agent");
    PossibleValuesParser::new(AGENTS.iter().map(|agent| agent.name())).try_map(by_name)
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Agents {
    /// Guard every agent that is in use here, in every project, as well as this machine allows
    Setup {
        /// Do not ask before changing the agents' settings
        #[arg(long, short)]
        yes: bool,
        /// Show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Guard one agent, as setup would or with the choices given
    #[command(after_help = "Examples:\n  saferoot install claude-code\n  \
            saferoot install hermes --root ~/project --hide-dotenv --dry-run")]
    Install {
        #[arg(value_parser = known_agent())]
        agent: &'static dyn Agent,
        #[command(flatten)]
        options: Options,
        /// Show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove what install added
    Uninstall {
        #[arg(value_parser = known_agent(), required_unless_present = "all")]
        agent: Option<&'static dyn Agent>,
        /// From every agent
        #[arg(long, conflicts_with = "agent")]
        all: bool,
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
        #[command(flatten)]
        options: Options,
    },
    /// Confine an agent's shell, whose command a hook has cleared
    #[command(hide = true)]
    Enter {
        #[arg(value_parser = known_agent())]
        agent: &'static dyn Agent,
        #[command(flatten)]
        entry: Entry,
    },
}

pub(super) fn run(mut command: Agents, globals: &Globals, out: &mut Output) -> Result<Exit, Failure> {
    if let Agents::Install { options, .. }
    | Agents::Hook { options, .. }
    | Agents::Enter { entry: Entry { options, .. }, .. } = &mut command
    {
        options.no_mask = globals.no_mask;
    }
    match command {
        Agents::Hook { agent, options } => {
            let payload = read_start_of_stdin(dispatch::MAX_PAYLOAD_BYTES);
            let output = dispatch::respond(
                agent,
                known::answer,
                &globals.builder(),
                Environment::from_process(),
                options,
                payload,
            );
            if let Some(object) = &output.stdout {
                out.object(object);
            }
            if let Some(reason) = &output.stderr {
                out.aside(reason);
            }
            Ok(Exit(output.exit))
        }
        Agents::Enter { agent, entry } => {
            Ok(match enter(agent, &globals.builder(), entry, &mut |line| out.aside(line)) {
                Ok((status, code)) => {
                    crate::sandbox::pass_on_signal(status);
                    Exit(code)
                }
                Err(failure) => out.error(&failure.into()).max(Exit::REFUSED),
            })
        }
        Agents::Doctor => Ok(diagnose(globals, out)),
        Agents::Setup { yes, dry_run } => {
            let exit = install::setup(globals, yes, dry_run, out)?;
            Ok(if dry_run { exit } else { exit.max(diagnose(globals, out)) })
        }
        Agents::Install { agent, options, dry_run } => install::install(globals, agent, options, dry_run, out),
        Agents::Uninstall { agent, dry_run, .. } => install::uninstall(globals, agent, dry_run, out),
    }
}

fn diagnose(globals: &Globals, out: &mut Output) -> Exit {
    let report = doctor::examine(globals.guard());
    for found in &report.0 {
        out.either(found, format_args!("{:<8} {:<12} {}", found.status, found.topic, one_line(&found.message)));
    }
    Exit::unless(report.0.iter().all(|found| found.status != Health::Problem))
}
