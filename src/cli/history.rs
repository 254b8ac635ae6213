//! The commands that use the journal.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;

use super::log::{self, Log};
use super::output::{Exit, Output};
use crate::error::Error;
use crate::guard::Guard;
use crate::history::report;
use crate::history::{Conflicts, Undo, UndoOptions};
use crate::text::one_line;

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum History {
    /// Sum up the recent turns under the roots, newest first
    Status {
        /// How many turns to show
        #[arg(long, short = 'n', value_name = "COUNT", default_value_t = report::USUAL_TURNS)]
        limit: usize,
    },
    /// Show what changed, as a patch. By default the last change under the roots
    #[command(after_help = "Examples:\n  saferoot diff --turn\n  saferoot diff --all --stat")]
    Diff {
        #[command(flatten)]
        changes: Changes,
        /// Only count each file's lines
        #[arg(long)]
        stat: bool,
    },
    /// Take back changes, by default the last one under the roots
    #[command(
        after_help = "Examples:\n  saferoot undo\n  saferoot undo --turn --dry-run\n  saferoot undo --all --session night-job"
    )]
    Undo(TakeBack),
    /// Take back the last undo
    Redo(Care),
    /// Explain the last refusal, of a file or a command
    Why {
        /// Only refusals at or beneath this path
        path: Option<PathBuf>,
    },
    /// Show the history, oldest first. A named session limits it to that one
    #[command(after_help = "Example:\n  saferoot log --status refused --since 2h --json")]
    Log(Log),
    /// List the session's changes that did not land and commands that were blocked. Prints nothing if there are none
    Footer {
        /// Start a new turn afterwards
        #[arg(long)]
        end_turn: bool,
    },
}

#[derive(Args)]
#[group(multiple = false)]
pub(super) struct Changes {
    /// A change's number, from a footer or `log`. To undo an undo is to redo
    id: Option<u64>,
    /// The session's last turn
    #[arg(long)]
    turn: bool,
    /// This change and all later ones
    #[arg(long, value_name = "ID")]
    to: Option<u64>,
    /// All of the session's changes. With none named, the session is the last one active under the roots
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
pub(super) struct TakeBack {
    #[command(flatten)]
    changes: Changes,
    /// Only what lies at or beneath this path
    #[arg(long)]
    path: Option<PathBuf>,
    /// Also take back what changed while a command ran, and may be your own work
    #[arg(long, short = 'y')]
    yes: bool,
    #[command(flatten)]
    care: Care,
}

#[derive(Args)]
pub(super) struct Care {
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take back what can be, and pass over the rest
    #[arg(long, conflicts_with = "force")]
    skip_conflicts: bool,
    /// Also replace what someone has written since. That is kept, so this can be undone too
    #[arg(long)]
    force: bool,
}

impl Changes {
    fn which(&self, guard: &Guard) -> Undo {
        match (self.id, self.to) {
            (Some(id), _) => Undo::Id(id),
            (_, Some(id)) => Undo::To(id),
            _ if self.turn => Undo::Turn,
            _ if self.all => Undo::Session,
            _ if guard.session().is_some() => Undo::LastOfSession,
            _ => Undo::Last,
        }
    }
}

pub(super) fn run(guard: &Guard, command: History, out: &mut Output) -> Result<Exit, Error> {
    match command {
        History::Why { path } => log::why(guard, path, out)?,
        History::Log(filter) => log::log(guard, filter, out)?,
        History::Status { limit } => {
            let turns = guard.status(limit)?;
            if out.json {
                turns.iter().for_each(|turn| out.object(&report::turn_as_json(turn)));
            } else {
                out.line(report::status_text(guard.project().cwd(), &turns));
            }
        }
        History::Diff { changes, stat } => {
            let files = guard.diff(changes.which(guard))?;
            if out.json {
                files.iter().for_each(|file| out.object(&report::diff_as_json(file)));
            } else if files.is_empty() {
                out.aside(report::NO_CHANGES);
            } else if stat {
                out.line(report::stat_text(&files));
            } else {
                print_patch(&report::patch_text(&files), out);
            }
        }
        History::Undo(TakeBack { changes, path, yes, care }) => {
            let mut options = care.options();
            if let Some(path) = path {
                options = options.path(path);
            }
            let which = changes.which(guard);
            if yes {
                options = options.uncertain_too();
            } else if !care.dry_run && !out.json && io::stdin().is_terminal() && io::stderr().is_terminal() {
                options = super::uncertain::ask(guard, which, options)?;
            }
            return undo(guard, which, &options, &care, out);
        }
        History::Redo(care) => return undo(guard, Undo::LastUndo, &care.options(), &care, out),
        History::Footer { end_turn } => {
            let report = if end_turn { guard.end_turn()? } else { guard.turn_report()? };
            if out.json || !report.all_landed() {
                out.either(
                    &json!({"count": report.lines.len(), "lines": report.lines, "footer": report.to_string()}),
                    &report,
                );
            }
            return Ok(Exit::unless(report.all_landed()));
        }
    }
    Ok(Exit::DONE)
}

impl Care {
    fn options(&self) -> UndoOptions {
        let conflicts = match (self.force, self.skip_conflicts) {
            (true, _) => Conflicts::Force,
            (false, true) => Conflicts::Skip,
            (false, false) => Conflicts::Stop,
        };
        crate::sys::allow_many_open_files();
        // When an agent types this command, the command rules have asked a person first.
        UndoOptions::new().conflicts(conflicts).protected_too()
    }
}

fn undo(guard: &Guard, which: Undo, options: &UndoOptions, care: &Care, out: &mut Output) -> Result<Exit, Error> {
    let guard = if care.dry_run { guard.dry_run() } else { guard.clone() };
    Ok(out.receipts(&guard.undo_with(which, options)?))
}

/// A terminal gets colours, and none of the files' own control characters.
fn print_patch(patch: &[u8], out: &mut Output) {
    if !io::stdout().is_terminal() {
        return out.bytes(patch);
    }
    let mut is_in_hunk = false;
    for line in String::from_utf8_lossy(patch).lines() {
        is_in_hunk = line.starts_with("@@") || (is_in_hunk && !line.starts_with("diff "));
        let style = match line.bytes().next() {
            _ if !is_in_hunk => "1",
            Some(b'@') => "36",
            Some(b'+') => "32",
            Some(b'-') => "31",
            _ => "0",
        };
        let text = line.split('\t').map(one_line).collect::<Vec<_>>().join("\t");
        if out.has_colours() { out.line(format_args!("\x1b[{style}m{text}\x1b[0m")) } else { out.line(text) }
    }
}
