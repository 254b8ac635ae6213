//! `saferoot undo` may put back protected files, so in an agent's hands it could be a way round the policy.

use std::path::Path;

use crate::approvals::arguments::Arguments;
use crate::approvals::findings::Findings;
use crate::approvals::shell::Command;
use crate::decision::{Access, Verdict};
use crate::guard::Guard;
use crate::resolve::Expect;

pub(super) fn inspect(guard: &Guard, command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    let mut operands = arguments.operand_words();
    let is_undo = command.program == "saferoot" && operands.next().is_some_and(|word| word.text == "undo");
    if !is_undo || arguments.has("--dry-run --help") {
        return;
    }
    let cwd = command.cwd.as_deref().unwrap_or(Path::new(""));
    let names_protected_path = arguments.values("--path").any(|path| {
        guard.project().resolver().check(&cwd.join(path.text), Access::Write, Expect::Anything).verdict
            == Verdict::Protected
    });
    let id = operands.next().and_then(|word| word.text.parse().ok());
    // Under other roots, or for a session by name, it chooses among changes anywhere.
    let is_here = cwd == guard.environment().cwd && !arguments.has("--root --session");
    if names_protected_path || guard.history().undo_may_reach_protected(id, is_here) {
        let detail = "it may put back a file that the agent may not write".to_owned();
        found.add_detailed("saferoot undo on a protected path", detail);
    }
}
