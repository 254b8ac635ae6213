//! Whether the parse tree proves that a command writes no file.

use crate::approvals::catalog;
use crate::approvals::shell::{Command, Script};

/// In doubt it may. A variable can change what any name runs, as `PATH` does.
pub(in crate::approvals) fn may_write(script: &Script) -> bool {
    script.fault.is_some() || script.sets_variables || !script.commands.iter().all(only_reads)
}

fn only_reads(command: &Command) -> bool {
    if command.redirects.iter().any(|redirect| redirect.writes() && redirect.target.text != "/dev/null") {
        return false;
    }
    let Some(name) = command.words.first() else { return true };
    // `./ls` and `LS` are other programs than the one that the list means.
    let Some(pattern) = catalog::program(&command.program).read_only.filter(|_| name.text == command.program) else {
        return false;
    };
    let may_hide_a_flag = command.words.iter().any(|word| word.has_wildcard || word.unknown_at.is_some());
    !(pattern.has_exceptions() && may_hide_a_flag) && pattern.consumed(&command.arguments()).is_some()
}
