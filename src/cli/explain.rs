//! `check` and `rules`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::globals::any_path;
use super::output::{Exit, Output};
use crate::decision::{Access, Decision};
use crate::error::Error;
use crate::guard::Guard;
use crate::policy::roots::listed;
use crate::sys::path_from_bytes;
use crate::text::one_line;

const LONGEST_LINE: u64 = 64 << 10;

#[derive(Args)]
pub(super) struct Check {
    /// Ask about reading
    #[arg(long, conflicts_with = "write")]
    read: bool,
    /// Ask about writing (the default)
    #[arg(long)]
    write: bool,
    /// Ask about a folder: listing it, or making it and writing in it
    #[arg(long)]
    folder: bool,
    /// Ask about deleting the path, with all beneath it
    #[arg(long, conflicts_with_all = ["read", "folder"])]
    delete: bool,
    /// Ask about moving the path to this one
    #[arg(long, value_name = "TO", conflicts_with_all = ["read", "folder", "delete"])]
    move_to: Option<PathBuf>,
    /// Take one path a line from standard input
    #[arg(long, conflicts_with = "paths")]
    stdin: bool,
    #[arg(value_name = "PATH", required_unless_present = "stdin", value_parser = any_path())]
    paths: Vec<PathBuf>,
}

pub(super) fn check(guard: &Guard, check: &Check, out: &mut Output) -> Result<Exit, Error> {
    warn_of_patterns(guard, out);
    let access = if check.read { Access::Read } else { Access::Write };
    let mut is_first = true;
    let mut answer = |path: &Path, out: &mut Output| {
        let decision = match &check.move_to {
            Some(to) => guard.check_rename(path, to),
            None if check.delete => guard.check_remove(path),
            None if check.folder => guard.check_folder(path, access),
            None => guard.check(path, access),
        };
        if out.json {
            out.object(&decision);
        } else {
            out.bytes(if std::mem::take(&mut is_first) { b"" } else { b"\n" });
            print_decision(&decision, out);
        }
        Exit::of(&decision)
    };
    if check.stdin {
        return Ok(out.for_each_line(LONGEST_LINE, |line, out| answer(&path_from_bytes(line), out))?);
    }
    Ok(check.paths.iter().map(|path| answer(path, out)).max().unwrap_or(Exit::DONE))
}

/// On standard error, so that a program still reads one answer for each question.
fn warn_of_patterns(guard: &Guard, out: &mut Output) {
    for warning in &guard.own_project().policy().warnings {
        out.aside(format_args!("saferoot: warning: {}", one_line(warning)));
    }
}

pub(super) fn print_decision(decision: &Decision, out: &mut Output) {
    out.field("path", decision.path.as_str());
    out.field("access", &decision.access.to_string());
    out.field("verdict", &format!("{}  (exit {})", decision.verdict, Exit::of(decision).0));
    let rule = decision.rule.as_ref().map(|rule| format!("{rule}  ({})", decision.origin()));
    for (name, value) in [("rule", &rule), ("reason", &decision.reason), ("remedy", &decision.remedy)] {
        if let Some(value) = value {
            out.field(name, value);
        }
    }
    if !decision.trace.is_empty() {
        out.line("trace   :");
        for step in &decision.trace {
            out.line(format_args!("  - {}", one_line(step)));
        }
    }
}

pub(super) fn rules(guard: &Guard, out: &mut Output) -> Exit {
    let tagged = |kind: &str, mut object: serde_json::Value| {
        object["kind"] = json!(kind);
        object
    };
    if guard.roots().is_empty() && !out.json {
        out.line("No safe root is set, so only the rules limit writes.");
    }
    for roots in guard.roots() {
        let text = format!("{} roots from {}: {}", roots.access, roots.source, listed(&roots.exact, ", "));
        out.either(&tagged("roots", json!(roots)), one_line(&text));
    }
    for rule in guard.rules() {
        if out.json {
            out.object(&tagged("rule", json!(rule)));
            continue;
        }
        let denies = rule.deny.iter().map(Access::to_string).collect::<Vec<_>>().join(" and ");
        out.line("");
        out.field("rule", &format!("{}  ({}{})", rule.id, rule.source, if rule.locked { ", locked" } else { "" }));
        out.field("denies", if denies.is_empty() { "nothing: the user's policy relaxes it" } else { &denies });
        out.field("paths", &rule.paths.join("  "));
        if !rule.except.is_empty() {
            out.field("except", &rule.except.join("  "));
        }
        out.field("reason", &rule.reason);
    }
    let commands = &guard.own_project().policy().commands;
    for (list, entries) in [("deny", &commands.deny), ("ask", &commands.ask), ("allow", &commands.allow)] {
        for entry in entries {
            let object = json!({"kind": "command", "list": list, "entry": entry.text, "source": entry.file});
            out.either(&object, one_line(&format!("commands: {list} {:?}  ({})", entry.text, entry.file)));
        }
    }
    warn_of_patterns(guard, out);
    for ignored in guard.own_project().policy().untrusted() {
        out.aside(format_args!("saferoot: warning: {}", one_line(&ignored)));
    }
    Exit::DONE
}
