//! The command line. It parses and prints; every decision is made below it.

mod agents;
mod allow;
mod approvals;
mod args;
mod change;
mod channel;
mod config;
mod explain;
mod globals;
mod help;
mod history;
mod install;
mod log;
mod logging;
mod look;
mod output;
mod progress;
mod prompt;
mod run;
mod trust;
mod uncertain;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command};
use self::globals::Globals;
use self::output::{Exit, Output};
use crate::error::{Code, Error, Failure};
use crate::mcp::{self, Offer, Refusals};

/// Runs the `saferoot` command. Not part of the library's interface.
pub fn main() -> ExitCode {
    logging::start();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            // The top page of help takes time to make, so only a line that has failed is read again with it.
            let cli = help::with_top_page(Cli::command(), std::env::args_os());
            return usage(&cli.try_get_matches().err().unwrap_or(error));
        }
    };
    let mut out = Output::new(cli.globals.json);
    let exit = dispatch(cli.command, &cli.globals, &mut out).unwrap_or_else(|error| out.error(&error));
    out.finish(exit)
}

/// clap's own status for bad usage is 2, which here means that approval is needed.
fn usage(error: &clap::Error) -> ExitCode {
    let _ = error.print();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    let mut out = Output::new(std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json"));
    let subcommand = intended_subcommand();
    if error.kind() == clap::error::ErrorKind::UnknownArgument
        && matches!(subcommand.as_deref(), Some("approvals" | "run"))
    {
        out.aside("hint: put `--` before the command, as in: saferoot approvals test -- git push --force");
    }
    if out.json {
        let message = error.to_string();
        out.error(&Failure::new(Code::InvalidInput, message.lines().next().unwrap_or_default()).into());
    }
    // An agent runs its tool after any other status.
    out.finish(if subcommand.as_deref() == Some("hook") { Exit(2) } else { Exit::FAILED })
}

/// The subcommand of a line that clap has given up on: the first word that names one and is no option's value.
fn intended_subcommand() -> Option<String> {
    let cli = Cli::command();
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    while let Some(word) = words.next() {
        if cli.find_subcommand(&word).is_some() {
            return Some(word);
        }
        let option = cli
            .get_arguments()
            .find(|option| option.get_long().is_some_and(|long| word.strip_prefix("--") == Some(long)));
        if option.is_some_and(|option| option.get_action().takes_values()) {
            words.next();
        }
    }
    None
}

fn dispatch(command: Command, globals: &Globals, out: &mut Output) -> Result<Exit, Error> {
    if matches!(command, Command::History(_)) {
        crate::sandbox::require_journal()?;
    }
    match command {
        // The process is about to end, so the rules need not be taken apart, nor a watcher waited for.
        Command::Check(check) => explain::check(&std::mem::ManuallyDrop::new(globals.guard()?), &check, out),
        Command::Rules => Ok(explain::rules(&globals.guard()?, out)),
        Command::Trust(arguments) => Ok(trust::run(&globals.guard()?, &arguments, out)?),
        Command::Allow(arguments) => Ok(allow::run(&globals.guard()?, &arguments, out)?),
        Command::Look(look) => look::run(&globals.guard()?, look, out),
        Command::Change(change::ChangeCommand::Env(change::Env::Keys { file })) => {
            look::keys(&globals.guard()?, &file, out)
        }
        Command::Change(change) => Ok(change::run(globals.guard(), change, out)),
        Command::History(history) => history::run(&globals.guard()?, history, out),
        Command::Approvals(command) => Ok(approvals::run(&globals.guard()?, command, out)?),
        Command::Config(command) => Ok(config::run(command, out)?),
        Command::Run(arguments) => Ok(run::run(globals, arguments, out)),
        Command::Mask => {
            crate::sandbox::mask_standard_input(&crate::command::sandbox(&globals.guard()?.masking()))
                .map_err(Failure::from)?;
            Ok(Exit::DONE)
        }
        Command::Agents(command) => Ok(agents::run(command, globals, out)?),
        Command::Mcp { folders, read_only, refusals_as_results } => {
            let offer = if read_only { Offer::ReadOnly } else { Offer::Everything };
            let refusals = if refusals_as_results { Refusals::AsResults } else { Refusals::AsErrors };
            mcp::serve(globals.masking_builder(), &folders, offer, refusals)?;
            Ok(Exit::DONE)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "saferoot", &mut script);
            out.bytes(&script);
            Ok(Exit::DONE)
        }
    }
}
