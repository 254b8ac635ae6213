//! What `run` needs to know of a command, beside its verdict.

use std::collections::BTreeSet;

use super::rules::writes;
use super::shell;
use crate::environment::Environment;

pub(crate) struct Outline {
    /// Those that it starts on this machine. `python -m pip` starts `pip`.
    pub(crate) programs: BTreeSet<String>,
    /// `false` only where the parse tree proves it.
    pub(crate) may_write: bool,
}

impl Outline {
    pub(crate) fn of(command: &str, environment: &Environment) -> Self {
        let script = shell::read(command, environment, false);
        let may_write = writes::may_write(&script);
        let local = script.commands.into_iter().filter(|command| !command.is_remote && command.container.is_none());
        Self { programs: local.map(|command| command.program).collect(), may_write }
    }
}
