//! `run`: approve, then start under confinement.

use std::io::ErrorKind;

use clap::Args;
use serde_json::json;

use super::output::{Exit, Output};
use super::prompt::Terminal;
use crate::approvals::{Approval, Approvals, Prompter};
use crate::error::Failure;
use crate::footer;
use crate::guard::Guard;
use crate::run::{Ending, Invocation, Level};
use crate::text::one_line;

#[derive(Args)]
pub(super) struct Run {
    /// Do not ask. Denials still hold
    #[arg(long)]
    yolo: bool,
    /// How much the kernel enforces. If that cannot be had, nothing runs
    #[arg(long, value_name = "LEVEL", default_value = "full")]
    confine: Level,
    /// Print what would be writable, hidden and read-only, and run nothing
    #[arg(long)]
    explain: bool,
    /// For the Hermes plugin, which follows a command's `cd`
    #[arg(long, hide = true)]
    report_folder: bool,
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
pub(super) fn run(guard: Result<Guard, Failure>, arguments: Run, out: &mut Output) -> Exit {
    guard
        .and_then(|guard| start(&guard, arguments, out))
        .unwrap_or_else(|failure| out.error(&failure.into()).max(Exit::REFUSED))
}

fn start(guard: &Guard, arguments: Run, out: &mut Output) -> Result<Exit, Failure> {
    let invocation =
        Invocation { words: arguments.command, level: arguments.confine, reports_folder: arguments.report_folder };
    if arguments.explain {
        let layout = crate::run::explain(guard, &invocation)?;
        out.either(&layout.to_json(), &layout);
        return Ok(Exit::DONE);
    }
    let approvals = Approvals::new(guard);
    if arguments.yolo {
        approvals.set_yolo(true);
    }
    let terminal = Terminal::open();
    let prompter = terminal.as_ref().map(|terminal| terminal as &dyn Prompter);
    Ok(match crate::run::run(guard, &approvals, &invocation, prompter, &mut |line| out.aside(line))? {
        Ending::Exited(status) => Exit(status),
        Ending::Refused(approval) => refuse(&approval, out),
        Ending::NoProgram(error) => {
            out.aside(format_args!("saferoot: {}: {error}", one_line(&invocation.words[0])));
            Exit(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
        }
    })
}
