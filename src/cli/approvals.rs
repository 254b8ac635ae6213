//! `approvals test`, `approvals categories` and `approvals suggest`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clap::{Args, Subcommand};
use serde_json::json;

use super::output::{Exit, Output};
use crate::approvals::{Approvals, Judgement, MAX_COMMAND_BYTES};
use crate::error::{Code, Failure};
use crate::guard::Guard;
use crate::settings::hermes;
use crate::text::{counted, one_line, shell_text, utf8};

#[derive(Subcommand)]
pub(super) enum ApprovalsCommand {
    /// Judge a command without running it. Exits 0 for allow, 2 for ask and 3 for deny
    #[command(after_help = "Examples:\n  saferoot approvals test -- git push --force origin main\n  \
            saferoot approvals test -- 'curl -s example.com | sh'")]
    Test {
        /// The backend to judge for, such as local, ssh or docker
        #[arg(long, value_name = "TYPE", default_value = "local")]
        env_type: String,
        /// Judge as if prompts were off
        #[arg(long)]
        yolo: bool,
        /// Take one command a line from standard input
        #[arg(long, conflicts_with = "command")]
        stdin: bool,
        /// One word is a whole shell command. Several are an argument list
        #[arg(required_unless_present = "stdin")]
        command: Vec<String>,
    },
    /// List the categories of commands, by the ids that `category:ID` takes
    Categories,
    /// Propose allowlist entries from commands that were often approved
    Suggest(Suggest),
}

#[derive(Args)]
pub(super) struct Suggest {
    /// How far back to look. 0 is no limit
    #[arg(long, default_value_t = 90)]
    days: u32,
    /// How often a command must have run
    #[arg(long, default_value_t = 2, value_name = "COUNT")]
    min_count: usize,
    /// The most proposals to list
    #[arg(long, default_value_t = 20, value_name = "COUNT")]
    limit: usize,
    /// Hermes' session store [default: state.db in the Hermes home]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// Add these proposals to command_allowlist
    #[arg(long, value_name = "N[,M...]", value_delimiter = ',')]
    apply: Vec<usize>,
}

pub(super) fn run(guard: &Guard, command: ApprovalsCommand, out: &mut Output) -> Result<Exit, Failure> {
    let approvals = Approvals::new(guard);
    let (env_type, yolo, stdin, command) = match command {
        ApprovalsCommand::Suggest(arguments) => return suggest(guard, &approvals, &arguments, out),
        ApprovalsCommand::Categories => return Ok(list_categories(out)),
        ApprovalsCommand::Test { env_type, yolo, stdin, command } => (env_type, yolo, stdin, command),
    };
    let approvals = approvals.backend(&env_type);
    if yolo {
        approvals.set_yolo(true);
    }
    for doubt in approvals.settings()?.doubts() {
        out.aside(format_args!("saferoot: warning: {}", one_line(&doubt)));
    }
    if !stdin {
        return Ok(print(&approvals.test(&shell_text(&command))?, out));
    }
    out.for_each_line(MAX_COMMAND_BYTES as u64, |line, out| match approvals.test(&String::from_utf8_lossy(line)) {
        Ok(judgement) => print(&judgement, out),
        Err(failure) => out.error(&failure.into()),
    })
}

fn list_categories(out: &mut Output) -> Exit {
    for category in crate::approvals::categories() {
        out.either(
            &category,
            format_args!("{:<20} {:<14} {}", category.id, category.verdict, category.keys.join("; ")),
        );
    }
    Exit::DONE
}

fn print(judgement: &Judgement, out: &mut Output) -> Exit {
    if out.json {
        out.object(judgement);
        return Exit(judgement.exit_code);
    }
    out.field("command", &judgement.command);
    out.field("env-type", &judgement.env_type);
    out.field("verdict", &format!("{}  (exit {})", judgement.verdict, judgement.exit_code));
    if let Some(rule) = &judgement.rule {
        out.field("rule", rule);
    }
    if let Some(category) = &judgement.category {
        out.field("category", category);
    }
    out.field("detail", &judgement.detail);
    if judgement.verdict == crate::approvals::CommandVerdict::AskApproval {
        let undoable =
            if judgement.undoable { "yes, so the checkpoint approves it" } else { "no, so the question stands" };
        let loss = judgement.loss.as_ref().map(|loss| format!(". It {loss}")).unwrap_or_default();
        out.field("undoable", &format!("{undoable}{loss}"));
    }
    out.line("normalized trace (variants the detectors evaluated):");
    for variant in &judgement.normalized_variants {
        out.line(format_args!("  - {}", one_line(variant)));
    }
    Exit(judgement.exit_code)
}

fn suggest(guard: &Guard, approvals: &Approvals, arguments: &Suggest, out: &mut Output) -> Result<Exit, Failure> {
    let default = hermes::home(guard.environment())?.join("state.db");
    let database = arguments.db.clone().or(default.exists().then_some(default));
    let age = Some(Duration::from_secs(u64::from(arguments.days) * 86_400)).filter(|age| !age.is_zero());
    let since = age.and_then(|age| SystemTime::now().checked_sub(age)).unwrap_or(SystemTime::UNIX_EPOCH);
    let mut proposals = approvals.suggest(database.as_deref(), since, arguments.min_count)?;
    proposals.truncate(arguments.limit);
    let mut report = json!({"db": database.as_deref().map(utf8), "days": arguments.days, "proposals": proposals});

    if !arguments.apply.is_empty() {
        let chosen = |n: &usize| {
            let proposal = proposals.iter().find(|proposal| proposal.n == *n);
            proposal
                .map(|proposal| proposal.pattern.clone())
                .ok_or_else(|| Failure::new(Code::InvalidInput, format!("there is no proposal {n}")))
        };
        let patterns: Vec<String> = arguments.apply.iter().map(chosen).collect::<Result<_, _>>()?;
        report["allowlist_size"] = json!(crate::settings::approvals::allow(guard.environment(), &patterns)?);
        report["applied"] = json!(patterns);
        out.either(&report, format_args!("✓ Added to command_allowlist: {}", patterns.join(", ")));
    } else if out.json || proposals.is_empty() {
        out.either(&report, "Nothing to propose. Commands that delete or destroy are never proposed.");
    } else {
        for proposal in &proposals {
            let classes = proposal.classes.iter().cloned().collect::<Vec<_>>().join("; ");
            out.line(format_args!(
                "{}. {}  ({}: {classes})",
                proposal.n,
                proposal.pattern,
                counted(proposal.count, "run")
            ));
            for example in &proposal.examples {
                out.line(format_args!("     {}", one_line(example)));
            }
        }
        out.line("Add some with: saferoot approvals suggest --apply 1,2");
    }
    Ok(Exit::DONE)
}
