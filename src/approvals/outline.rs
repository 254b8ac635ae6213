//! What `run` needs to know of a command, beside its verdict.

use std::collections::BTreeSet;

use super::rules::writes;
use super::{programs_started, shell};
use crate::environment::Environment;

pub(crate) struct Outline {
    pub(crate) programs: BTreeSet<String>,
    /// `false` only where the parse tree proves it.
    pub(crate) may_write: bool,
}

impl Outline {
    pub(crate) fn of(command: &str, environment: &Environment) -> Self {
        let may_write = writes::may_write(&shell::read(command, environment, false));
        Self { programs: programs_started(command, environment), may_write }
    }
}
