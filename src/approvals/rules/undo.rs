//! In an agent's hands, `saferoot undo` could be a way round the policy, or take the user's own work. And a command
//! that destroys what the journal cannot hold has no undo.

use std::path::{Path, PathBuf};

use super::operands::{FileEffect, Use};
use super::paths::Paths;
use crate::approvals::arguments::Arguments;
use crate::approvals::findings::Findings;
use crate::approvals::shell::Command;
use crate::decision::{Access, Verdict};
use crate::guard::Guard;
use crate::resolve::Expect;

pub(super) fn inspect(guard: &Guard, command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    let mut operands = arguments.operand_words();
    let is_undo = command.program == "saferoot"
        && operands.next().is_some_and(|word| ["undo", "redo"].contains(&word.text.as_str()));
    if !is_undo || arguments.has("--dry-run --help") {
        return;
    }
    if arguments.has("--yes -y") || command.words.iter().any(|word| word.unknown_at.is_some()) {
        found.add_detailed("saferoot undo of uncertain changes", "it may take back the user's own work".to_owned());
    }
    let cwd = command.cwd.as_deref().unwrap_or(Path::new(""));
    let names_protected_path = arguments.values("--path").any(|path| {
        guard.own_project().resolver().check(&cwd.join(path.text), Access::Write, Expect::Anything).verdict
            == Verdict::Protected
    });
    let id = operands.next().and_then(|word| word.text.parse().ok());
    // Under other roots, or for a session by name, it chooses among changes anywhere.
    let is_here = cwd == guard.environment().cwd && !arguments.has("--root --session");
    let id = match arguments.operand_words().next() {
        Some(verb) if verb.text == "redo" => guard.history().last_undo(),
        _ => id,
    };
    if names_protected_path || guard.history().undo_may_reach_protected(id, is_here) {
        let detail = "it may put back a file that the agent may not write".to_owned();
        found.add_detailed("saferoot undo on a protected path", detail);
    }
}

/// Finds a line that deletes or replaces a file which is larger than the whole journal.
#[derive(Default)]
pub(super) struct LargeFiles {
    /// Where earlier commands of the line have moved such files.
    moved_to: Vec<PathBuf>,
}

impl LargeFiles {
    pub(super) fn inspect(
        &mut self,
        guard: &Guard,
        paths: &mut Paths<'_>,
        command: &Command,
        uses: &[Use],
        found: &mut Findings,
    ) {
        let Some(budget) = guard.history().largest_kept().filter(|_| !command.is_remote) else { return };
        let mut moves_one = false;
        for file in uses {
            let is_rewritten = file.effect == FileEffect::Write && file.manner == "in-place";
            if !is_rewritten && !matches!(file.effect, FileEffect::Remove | FileEffect::Replace) {
                continue;
            }
            let place = command.place(&file.word.text);
            let places = match file.word.has_wildcard {
                true => paths.matches(command, &place),
                false if file.is_redirect() => vec![guard.own_project().resolved(&place)],
                false => vec![place],
            };
            // The checkpoint makes room only for a file that the line names.
            let most = if file.word.has_wildcard { budget / 2 } else { budget };
            let is_too_large = |path: &PathBuf| {
                (self.moved_to.contains(path) || crate::sys::ambient_lstat(path).is_ok_and(|stat| stat.len > most))
                    && guard.own_project().trees().iter().any(|tree| path.starts_with(tree))
            };
            if !places.iter().any(is_too_large) {
                continue;
            }
            if command.program == "mv" && file.effect == FileEffect::Remove {
                moves_one = true;
                continue;
            }
            let name = &file.word.text;
            let detail = format!("{name} is too large for the journal's {} MB, so this cannot be undone", budget >> 20);
            found.add_detailed("destroy a file too large to keep", detail);
        }
        for file in uses.iter().filter(|file| moves_one && file.effect != FileEffect::Remove) {
            let place = command.place(&file.word.text);
            let names = file.arrivals.iter().filter_map(|arrival| Path::new(&arrival.text).file_name());
            self.moved_to.extend(names.map(|name| place.join(name)));
            self.moved_to.push(place);
        }
    }
}
