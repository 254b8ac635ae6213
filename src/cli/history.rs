//! The commands that use the journal.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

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
        /// Show this many turns, each in full. By default what fits one screen
        #[arg(long, short = 'n', value_name = "COUNT")]
        limit: Option<usize>,
    },
    /// Show what changed, as a patch. By default the last change under the roots
    #[command(after_help = "Examples:\n  saferoot diff --turn\n  saferoot diff --all --stat")]
    Diff {
        #[command(flatten)]
        changes: Changes,
        /// Only what lies at or beneath this path
        #[arg(long)]
        path: Option<PathBuf>,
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
    /// Explain the last read, change or command that was refused, was declined or failed
    Why {
        /// Only those at or beneath this path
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
    /// The session's last turn, or the turn with this number in `status`
    #[arg(long, value_name = "N", num_args = 0..=1)]
    turn: Option<Option<u64>>,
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
            _ if let Some(number) = self.turn => number.map_or(Undo::Turn, Undo::TurnNumber),
            _ if self.all => Undo::Session,
            _ if guard.session().is_some() => Undo::LastOfSession,
            _ => Undo::Last,
        }
    }
}

pub(super) fn run(guard: &Guard, command: History, out: &mut Output) -> Result<Exit, Error> {
    // An agent's own session is named in full, and must not be taken for the start of another.
    let is_typed = guard.session() != guard.environment().text("SAFEROOT_SESSION");
    let start = guard.session().filter(|_| is_typed && !matches!(command, History::Footer { end_turn: true }));
    let whole = start.map(|start| guard.history().session_starting(start)).transpose()?.flatten();
    let guard = &whole.map_or_else(|| guard.clone(), |name| guard.with_session(name));
    match command {
        History::Why { path } => log::why(guard, path, out)?,
        History::Log(filter) => log::log(guard, filter, out)?,
        History::Status { limit } => {
            let turns = guard.status(limit.unwrap_or(report::USUAL_TURNS))?;
            if out.json {
                turns.iter().for_each(|turn| out.object(&report::turn_as_json(turn)));
            } else {
                let (top, height) = (guard.own_project().top(), limit.is_none().then_some(report::USUAL_HEIGHT));
                out.line(report::status_text(report::Layout { top, height, has_colours: out.has_colours() }, &turns));
            }
        }
        History::Diff { changes, path, stat } => {
            let files = match path {
                Some(path) => guard.history().diff_beneath(changes.which(guard), &path)?,
                None => guard.diff(changes.which(guard))?,
            };
            if out.json {
                files.iter().for_each(|file| out.object(&report::diff_as_json(file)));
            } else if files.is_empty() {
                out.aside(report::NO_CHANGES);
            } else if stat {
                out.line(report::stat_text(&files));
            } else {
                print_patch(guard, &report::patch_text(&files), out);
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
            let report = if end_turn { guard.end_turn()? } else { guard.history().last_turn_report()? };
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
fn print_patch(guard: &Guard, patch: &[u8], out: &mut Output) {
    if !io::stdout().is_terminal() {
        return out.bytes(patch);
    }
    let (mut is_in_hunk, mut shown) = (false, String::new());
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
        shown += &if out.has_colours() { format!("\x1b[{style}m{text}\x1b[0m\n") } else { text + "\n" };
    }
    if page(guard, &shown).is_none() {
        out.bytes(shown.as_bytes());
    }
}

/// Shows text in `$PAGER`, or else in `less`. `None` if that cannot be started.
fn page(guard: &Guard, text: &str) -> Option<()> {
    let environment = guard.environment();
    let pager = environment.var("PAGER").map_or(Some("less"), |_| environment.text("PAGER"))?;
    let words = shlex::split(pager)?;
    let mut command = Command::new(words.first()?);
    if environment.var("LESS").is_none() {
        // Keep the colours, and do not hold up what fits the screen.
        command.env("LESS", "FRX");
    }
    let mut child = command.args(&words[1..]).stdin(Stdio::piped()).spawn().ok()?;
    // The user may quit before the end.
    let _ = child.stdin.take()?.write_all(text.as_bytes());
    child.wait().ok().map(drop)
}
