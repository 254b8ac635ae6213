//! From shell text to the simple commands in it. The parser's own types stop here.

mod assign;
mod container;
mod delimiters;
mod expand;
mod find;
mod follow;
mod inline;
mod launch;
mod output;
mod parser;
mod shown;
mod tokens;
mod walk;
mod windows;

use std::path::PathBuf;
use std::sync::Arc;

use self::container::Container;
pub(super) use self::delimiters::closing;
pub(super) use self::expand::name_length;
pub(super) use self::find::deleted_by_find;
use super::word::{Taint, Word};
use crate::environment::Environment;

pub(crate) const MAX_COMMAND_BYTES: usize = 128_000;
/// How deep substitutions, `sh -c` and launchers may nest.
const MAX_DEPTH: usize = 24;
/// Bounds what variables and braces can multiply a command into.
const MAX_EXPANDED_BYTES: usize = 4 << 20;

/// The variables that are expanded. Others may be secret, or differ where the command runs.
const KNOWN_VARIABLES: [&str; 8] =
    ["HOME", "TMPDIR", "TEMP", "HERMES_HOME", "HERMES_WRITE_SAFE_ROOT", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "USER"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Dialect {
    PowerShell,
    Cmd,
}

/// What flows through a pipe or a heredoc.
#[derive(Debug, Clone, Default)]
pub(super) struct Stream {
    /// The text, if the command line spells it out.
    pub(super) text: Option<Arc<str>>,
    pub(super) taint: Taint,
    /// The paths that it may list.
    pub(super) paths: Vec<Word>,
    pub(super) is_connected: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Read,
    Replace,
    Append,
}

#[derive(Debug, Clone)]
pub(super) struct Redirect {
    pub(super) direction: Direction,
    pub(super) takes_stdout: bool,
    pub(super) target: Word,
}

impl Redirect {
    pub(super) fn writes(&self) -> bool {
        self.direction != Direction::Read
    }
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
    /// A `cd` before it may have failed, and it would run all the same.
    pub(super) is_cwd_doubtful: bool,
    /// The new container that it runs in.
    pub(super) container: Option<Arc<Container>>,
    /// The position of the command that launched it.
    pub(super) parent: Option<usize>,
    /// Commands that run at the same time, joined by pipes, share this number.
    pub(super) pipeline: usize,
    /// For a launcher, how many of its operands come before what it launches.
    own_operands: Option<usize>,
    /// The code that an interpreter is given.
    pub(super) code: Vec<Arc<str>>,
    /// That code does harm that no command stands for.
    pub(super) has_dangerous_code: bool,
    /// Its output may be a secret, and reaches the agent or a file.
    pub(super) is_shown: bool,
    /// Why what it does in PowerShell or cmd cannot be told.
    pub(super) doubt: Option<String>,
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
    let known = KNOWN_VARIABLES.iter().filter(|name| text.contains(**name) || matches!(**name, "HOME" | "TEMP"));
    let value = |name: &str| match name {
        // Git Bash sets it, whether or not Windows has.
        "HOME" if cfg!(windows) => Some(environment.home()?.to_str()?.replace('\\', "/")),
        _ => environment.text(name).map(str::to_owned),
    };
    let variables = known.filter_map(|name| Some((*name, value(name)?)));
    let walker = walk::Walker::new((!is_remote).then(|| environment.cwd.clone()), is_remote, variables);
    parser::with_room(text, |text| walker.finish(text)).unwrap_or_else(over)
}
