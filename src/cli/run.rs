//! `run`: approve, then start under confinement.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::channel::Channel;
use super::globals::Globals;
use super::output::{Exit, Output};
use super::prompt::Terminal;
use crate::approvals::{Approval, Approvals, Prompter};
use crate::command::{self, Ending};
use crate::environment::Environment;
use crate::error::Failure;
use crate::footer;
use crate::sandbox::{Dotenv, Invocation, Level};
use crate::text::one_line;

#[derive(Args)]
pub(super) struct Run {
    /// Do not ask. Denials still hold
    #[arg(long)]
    yolo: bool,
    /// How much the kernel enforces. If that cannot be had, nothing runs [default: the best that it can enforce]
    #[arg(long, value_name = "LEVEL")]
    confine: Option<Level>,
    #[command(flatten)]
    dotenv: Dotenv,
    /// Let this command read a path that an unlocked rule hides (repeatable)
    #[arg(long, value_name = "PATH")]
    allow_read: Vec<PathBuf>,
    /// Let this command change a path that an unlocked rule protects, or a folder outside the roots (repeatable)
    #[arg(long, value_name = "PATH")]
    allow_write: Vec<PathBuf>,
    /// Print what would be writable, hidden and read-only, and run nothing
    #[arg(long)]
    explain: bool,
    /// Keep nothing of what the command changes, so that it has no undo
    #[arg(long)]
    no_checkpoint: bool,
    /// For a binding: standard input is a socket for saferoot's own output, and perhaps for its questions
    #[arg(long, hide = true, value_parser = ["tell", "ask"])]
    channel: Option<String>,
    /// One word is a whole shell command. Several are an argument list, run with no shell
    #[arg(required_unless_present = "explain")]
    command: Vec<String>,
}

fn refuse(approval: &Approval, out: &mut Output) -> Exit {
    if out.json {
        let mut object = json!(approval.judgement);
        object["status"] = json!("refused");
        object["reason"] = json!(approval.message);
        object["exit_code"] = json!(Exit::REFUSED.0);
        out.object(&object);
    } else {
        out.aside(footer::remark(&approval.message));
    }
    Exit::REFUSED
}

/// Whatever keeps the command from starting is a refusal, so that it cannot pass for the command's own failure.
pub(super) fn run(globals: &Globals, arguments: Run, out: &mut Output) -> Exit {
    if arguments.channel.is_some() {
        match Channel::take_stdin() {
            Ok(channel) => out.channel = Some(channel.into()),
            Err(error) => return out.error(&Failure::from(error).into()).max(Exit::REFUSED),
        }
    }
    start(globals, arguments, out).unwrap_or_else(|failure| out.error(&failure.into()).max(Exit::REFUSED))
}

fn start(globals: &Globals, arguments: Run, out: &mut Output) -> Result<Exit, Failure> {
    let environment = Environment::from_process()?;
    let builder = globals.builder().or_project_root(&environment).environment(environment);
    let guard = builder.build()?.with_progress(super::progress::on_terminal());
    let masks_unasked = !guard.masks() && !globals.no_mask;
    let guard = &if masks_unasked { guard.masking() } else { guard };
    let invocation = Invocation {
        words: arguments.command,
        wrapped: None,
        level: arguments.confine.unwrap_or(Level::DEFAULT),
        or_weaker: arguments.confine.is_none(),
        dotenv: arguments.dotenv,
        masks_unasked: masks_unasked && !arguments.dotenv.is_shown,
        allow_read: arguments.allow_read,
        allow_write: arguments.allow_write,
        reports_folder: false,
    };
    if arguments.explain {
        let layout = command::sandbox(guard).explain(&invocation)?;
        out.either(&layout.to_json(), &layout);
        return Ok(Exit::DONE);
    }
    let approvals = Approvals::new(guard);
    if arguments.yolo {
        approvals.set_yolo(true);
    }
    let (terminal, channel) = (Terminal::open(), out.channel.clone());
    let prompter = match arguments.channel.as_deref() {
        None => terminal.as_ref().map(|terminal| terminal as &dyn Prompter),
        Some("ask") => channel.as_deref().map(|channel| channel as &dyn Prompter),
        Some(_) => None,
    };
    Ok(
        match command::run(guard, approvals, &invocation, !arguments.no_checkpoint, prompter, &mut |line| {
            out.aside(line)
        })? {
            Ending::Exited(status, code) => {
                crate::sandbox::pass_on_signal(status);
                Exit(code)
            }
            Ending::Refused(approval) => refuse(&approval, out),
            Ending::NoProgram(error, code) => {
                out.aside(format_args!("saferoot: {}: {error}", one_line(&invocation.words[0])));
                Exit(code)
            }
        },
    )
}
