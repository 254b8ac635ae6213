//! In an agent's hands, `saferoot undo` could be a way round the policy, or take the user's own work. And a command
//! that destroys what the journal cannot hold has no undo.

use std::path::Path;

use super::operands::{FileEffect, Use};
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

/// Asks before a named file is deleted or replaced that is larger than the whole journal.
pub(super) fn inspect_sizes(guard: &Guard, command: &Command, uses: &[Use], found: &mut Findings) {
    let Some(budget) = guard.history().largest_kept() else { return };
    for file in uses {
        let is_moved = command.program == "mv" && file.effect == FileEffect::Remove;
        let is_rewritten = file.effect == FileEffect::Write && file.manner == "in-place";
        let destroys = is_rewritten || matches!(file.effect, FileEffect::Remove | FileEffect::Replace);
        if command.is_remote || is_moved || !destroys {
            continue;
        }
        let mut path = command.place(&file.word.text);
        if file.is_redirect() {
            path = guard.own_project().resolved(&path);
        }
        let is_too_large = crate::sys::ambient_lstat(&path).is_ok_and(|stat| stat.len > budget);
        if is_too_large && guard.own_project().trees().iter().any(|tree| path.starts_with(tree)) {
            let detail = format!(
                "{} is larger than the journal's {} MB, so this cannot be undone",
                file.word.text,
                budget >> 20
            );
            found.add_detailed("destroy a file too large to keep", detail);
        }
    }
}
