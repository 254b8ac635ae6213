//! `run`: approve, then start under confinement.

use std::io::ErrorKind;

use clap::Args;
use serde_json::json;

use super::approvals::shell_text;
use super::output::{Exit, Output};
use super::prompt::Terminal;
use crate::approvals::{Approval, Approvals, CommandVerdict, Prompter};
use crate::confine::{Invocation, Level, NotStarted};
use crate::error::Failure;
use crate::guard::Guard;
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
        (object["status"], object["reason"], object["exit_code"]) =
            (json!("refused"), json!(approval.message), json!(Exit::REFUSED.0));
        out.object(&object);
    } else {
        out.aside(format_args!("[saferoot] {}", approval.message));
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
        let plan = invocation.plan(guard)?;
        out.either(&plan.to_json(), &plan);
        return Ok(Exit::DONE);
    }
    let approvals = Approvals::new(guard);
    if arguments.yolo {
        approvals.set_yolo(true);
    }
    let terminal = Terminal::open();
    let approval = approvals
        .decide(&shell_text(&invocation.words), terminal.as_ref().map(|terminal| terminal as &dyn Prompter))?;
    drop(terminal);
    let record = || {
        approvals.record(&approval);
        guard.close_journal();
    };
    if !approval.is_granted {
        record();
        return Ok(refuse(&approval, out));
    }
    if approval.judgement.verdict != CommandVerdict::Allow {
        out.aside(format_args!("[saferoot] {}", approval.message));
    }
    match invocation.run(guard, &record, &mut |remark| out.aside(format_args!("[saferoot] {remark}"))) {
        Ok(status) => Ok(Exit(status)),
        Err(NotStarted::Failed(failure)) => Err(failure),
        Err(NotStarted::Program(error)) => {
            out.aside(format_args!("saferoot: {}: {error}", one_line(&invocation.words[0])));
            Ok(Exit(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
        }
        Err(NotStarted::Unconfined(cause)) => {
            let refusal = Approval { is_granted: false, message: format!("NOT RUN: {}", one_line(&cause)), ..approval };
            approvals.record(&refusal);
            Ok(refuse(&refusal, out))
        }
    }
}
