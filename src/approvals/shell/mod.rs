//! From shell text to the simple commands in it. The parser's own types stop here.

mod delimiters;
mod expand;
mod launch;
mod parser;
mod walk;

use std::path::PathBuf;

pub(super) use self::launch::find_starts;
use super::word::{Taint, Word};
use crate::environment::Environment;

pub(crate) const MAX_COMMAND_BYTES: usize = 128_000;
/// How deep substitutions, `sh -c` and launchers may nest.
const MAX_DEPTH: usize = 24;
/// Bounds what variables and braces can multiply a command into.
const MAX_EXPANDED_BYTES: usize = 4 << 20;

/// The variables that are expanded. Others may be secret, or differ where the command runs.
const KNOWN_VARIABLES: [&str; 7] =
    ["HOME", "TMPDIR", "HERMES_HOME", "HERMES_WRITE_SAFE_ROOT", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "USER"];

/// What flows through a pipe or a heredoc.
#[derive(Debug, Clone, Default)]
pub(super) struct Stream {
    /// The text, if the command line spells it out.
    pub(super) text: Option<std::sync::Arc<str>>,
    pub(super) taint: Taint,
    /// The paths that it may list.
    pub(super) paths: Vec<Word>,
    pub(super) is_connected: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Redirect {
    pub(super) writes: bool,
    pub(super) target: Word,
}

/// One program with its arguments. A launcher and what it launches are one each.
#[derive(Debug, Clone, Default)]
pub(super) struct Command {
    /// The name that rules know it by. Empty for bare redirections.
    pub(super) program: String,
    pub(super) words: Vec<Word>,
    pub(super) redirects: Vec<Redirect>,
    pub(super) stdin: Stream,
    /// `None` after a `cd` to an unknown place.
    pub(super) cwd: Option<PathBuf>,
    /// Its paths are another machine's.
    pub(super) is_remote: bool,
    pub(super) in_background: bool,
    /// The programs that launched it, outermost first.
    pub(super) launchers: Vec<String>,
    /// The variables that the command line has set or unset for it. `*` is all of them.
    pub(super) changed_variables: Vec<String>,
    /// What it prints only becomes variables, as in `export $(cat .env)`.
    pub(super) feeds_environment: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Fault {
    Limit(&'static str),
    Syntax(String),
}

#[derive(Debug, Default)]
pub(super) struct Script {
    pub(super) commands: Vec<Command>,
    /// Each pipeline of several commands, with quoting removed.
    pub(super) pipelines: Vec<String>,
    /// It has an operator, redirection or substitution at some level.
    pub(super) is_compound: bool,
    pub(super) has_fork_bomb: bool,
    pub(super) sets_variables: bool,
    /// The commands are then only those that could be read.
    pub(super) fault: Option<Fault>,
}

pub(super) fn read(text: &str, environment: &Environment, is_remote: bool) -> Script {
    let over = |limit| Script { fault: Some(Fault::Limit(limit)), ..Script::default() };
    if text.len() > MAX_COMMAND_BYTES {
        return over("it is longer than 128,000 bytes");
    }
    if parser::nests_deeper_than(text, MAX_DEPTH) {
        return over(walk::TOO_DEEP);
    }
    let known = KNOWN_VARIABLES.iter().filter(|name| text.contains(**name) || **name == "HOME");
    let variables = known.filter_map(|name| Some((*name, environment.text(name)?.to_owned())));
    let walker = walk::Walker::new((!is_remote).then(|| environment.cwd.clone()), is_remote, variables);
    parser::with_room(text, |text| walker.finish(text)).unwrap_or_else(over)
}
