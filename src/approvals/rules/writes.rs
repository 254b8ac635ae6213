//! What the parse tree proves about the files that a command writes.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::operands::{self, FileEffect, Use};
use crate::approvals::catalog::{self, DATA};
use crate::approvals::shell::{Command, Script};
use crate::approvals::word::{Word, path_from};
use crate::project::Writes;
use crate::resolve::{Follow, Resolver};

/// A longer list is not worth storing.
const MOST_NAMED: usize = 200;

/// The paths that a line names for writing, and whether those are all that it can write.
pub(in crate::approvals) fn named(resolver: &Resolver, script: &Script) -> Writes {
    let mut writes = Writes { named: Vec::new(), is_complete: script.fault.is_none() && !script.sets_variables };
    for command in &script.commands {
        writes.is_complete &= program_only_reads(command) || writes_only_its_operands(command);
        for file in operands::of(command, &command.arguments()).iter().filter(|file| file.effect != FileEffect::Read) {
            match paths_of(command, file) {
                Some(paths) if writes.named.len() + paths.len() <= MOST_NAMED => {
                    for follow in [Follow::Parents, Follow::All] {
                        writes.named.extend(paths.iter().map(|path| resolver.resolved(path, follow)));
                    }
                }
                _ => writes.is_complete = false,
            }
        }
    }
    writes.named.sort();
    writes.named.dedup();
    writes
}

fn is_literal(word: &Word) -> bool {
    !word.has_wildcard && word.unknown_at.is_none() && word.reach.is_none() && !word.taint.is_uncertain
}

fn paths_of(command: &Command, file: &Use) -> Option<Vec<PathBuf>> {
    let is_here = !command.is_remote && !command.is_cwd_doubtful && command.container.is_none();
    if !is_here || !is_literal(&file.word) || !file.arrivals.iter().all(is_literal) {
        return None;
    }
    let path = path_from(command.cwd.as_deref()?, &file.word.text);
    let mut paths = Vec::new();
    for arrival in &file.arrivals {
        paths.push(path.join(std::path::Path::new(&arrival.text).file_name()?));
    }
    // A descriptor may stand for any file, and `mkdir -p a/../b` makes `a` too.
    let is_descriptor = (path.starts_with("/dev") && !path.ends_with("null")) || path.starts_with("/proc");
    if is_descriptor || (command.program == "mkdir" && file.word.text.contains("/..")) {
        return None;
    }
    // A named folder stands for all that it holds, of which these change nothing.
    if matches!(command.program.as_str(), "mkdir" | "touch") && !file.is_redirect() && path.is_dir() {
        return Some(Vec::new());
    }
    if paths.is_empty() || !path.is_dir() {
        paths.push(path);
    }
    // To change a SQLite database's log is to change the database.
    let database_of = |path: &PathBuf| {
        ["-wal", "-journal"].iter().find_map(|end| path.to_str()?.strip_suffix(end)).map(PathBuf::from)
    };
    let databases: Vec<_> = paths.iter().filter_map(database_of).collect();
    paths.extend(databases);
    Some(paths)
}

/// Any option but the listed ones may write elsewhere, as `--backup` does.
fn writes_only_its_operands(command: &Command) -> bool {
    static SUBSTITUTION: LazyLock<Regex> =
        LazyLock::new(|| super::regex(r"^s/([^/\\\n]|\\.)*/([^/\\\n]|\\.)*/[gI0-9]*$"));
    let Some((name, words)) = command.words.split_first() else { return true };
    let Some(allowed) = DATA.plain_writers.get(&name.text) else { return false };
    let (options, operands): (Vec<_>, Vec<_>) = words.iter().partition(|word| word.text.starts_with('-'));
    let is_allowed = |option: &&Word| allowed.split(' ').any(|listed| listed == option.text);
    // sed's other commands write files and start programs.
    let has_plain_script =
        name.text != "sed" || operands.first().is_some_and(|script| SUBSTITUTION.is_match(&script.text));
    words.iter().all(is_literal) && options.iter().all(is_allowed) && has_plain_script
}

/// In doubt it may. A variable can change what any name runs, as `PATH` does.
pub(in crate::approvals) fn may_write(script: &Script) -> bool {
    script.fault.is_some() || script.sets_variables || !script.commands.iter().all(only_reads)
}

pub(in crate::approvals) fn is_plain(command: &Command) -> bool {
    program_only_reads(command) || writes_only_its_operands(command)
}

pub(super) fn may_change_files(command: &Command) -> bool {
    !only_reads(command)
}

fn only_reads(command: &Command) -> bool {
    if command.redirects.iter().any(|redirect| redirect.writes() && redirect.target.text != "/dev/null") {
        return false;
    }
    program_only_reads(command)
}

fn program_only_reads(command: &Command) -> bool {
    let Some(name) = command.words.first() else { return true };
    // `./ls` and `LS` are other programs than the one that the list means.
    let Some(pattern) = catalog::program(&command.program).read_only.filter(|_| name.text == command.program) else {
        return false;
    };
    let may_hide_a_flag = command.words.iter().any(|word| word.has_wildcard || word.unknown_at.is_some());
    !(pattern.has_exceptions() && may_hide_a_flag) && pattern.consumed(&command.arguments()).is_some()
}
