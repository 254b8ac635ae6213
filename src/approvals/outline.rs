//! What is known of a shell line, beside its verdict. Nothing else takes shell text apart.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::rules::writes;
use super::shell::{self, Command, Script};
use super::word::{Word, path_from};
use crate::environment::Environment;

pub(crate) struct Outline {
    /// Those that it starts on this machine. `python -m pip` starts `pip`.
    pub(crate) programs: BTreeSet<String>,
    /// `false` only where the parse tree proves it.
    pub(crate) may_write: bool,
    /// The program and its arguments, if the line is one command and the shell has nothing to expand.
    pub(crate) plain_words: Option<Vec<String>>,
    pub(crate) git_calls: Vec<GitCall>,
    /// Each command. `None` if part of the line could not be read.
    pub(crate) calls: Option<Vec<Call>>,
    pub(crate) sets_variables: bool,
}

pub(crate) struct Call {
    /// The program as it is written, and its arguments. Empty for bare redirections.
    pub(crate) words: Vec<String>,
    /// The first operand.
    pub(crate) subcommand: String,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) redirections: Vec<String>,
    /// Every word is known as the program will get it.
    pub(crate) is_literal: bool,
    /// It starts no other program, and opens only what its words name.
    pub(crate) is_plain: bool,
}

fn call(command: &Command) -> Call {
    let is_known = |word: &Word| word.unknown_at.is_none() && !word.has_wildcard && !word.taint.is_uncertain;
    let targets = || command.redirects.iter().map(|redirect| &redirect.target);
    Call {
        words: command.words.iter().map(|word| word.text.clone()).collect(),
        subcommand: command.arguments().operand_words().next().map(|word| word.text.clone()).unwrap_or_default(),
        cwd: command.cwd.clone().filter(|_| targets().all(is_known)),
        redirections: targets().map(|target| target.text.clone()).collect(),
        is_literal: command.words.iter().all(is_known),
        is_plain: writes::is_plain(command),
    }
}

pub(crate) struct GitCall {
    /// Where it works, after any `cd` and `-C`. `None` if that is not known.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) subcommand: String,
    /// The words after the subcommand.
    pub(crate) arguments: Vec<String>,
}

impl Outline {
    pub(crate) fn of(command: &str, environment: &Environment) -> Self {
        let script = shell::read(command, environment, false);
        let local = || script.commands.iter().filter(|command| !command.is_remote && command.container.is_none());
        Self {
            programs: local().map(|command| command.program.clone()).collect(),
            may_write: writes::may_write(&script),
            plain_words: plain_words(&script),
            calls: script.fault.is_none().then(|| local().map(call).collect()),
            sets_variables: script.sets_variables,
            git_calls: local().filter_map(git_call).collect(),
        }
    }

    pub(crate) fn calls_git(&self, subcommand: &str) -> impl Iterator<Item = &GitCall> {
        self.git_calls.iter().filter(move |call| call.subcommand == subcommand)
    }

    /// Whether it starts nothing that could want a dotenv file's values.
    pub(crate) fn is_only_git(&self) -> bool {
        self.programs.iter().all(|program| ["git", "cd", "echo"].contains(&program.as_str()))
    }
}

impl GitCall {
    pub(crate) fn has(&self, argument: &str) -> bool {
        self.arguments.iter().any(|word| word == argument)
    }
}

fn plain_words(script: &Script) -> Option<Vec<String>> {
    let [command] = &script.commands[..] else { return None };
    let is_literal = |word: &Word| word.written.is_none() && word.unknown_at.is_none() && !word.has_wildcard;
    let is_simple = script.fault.is_none() && !script.is_compound && !script.sets_variables && !command.in_background;
    let is_plain = is_simple && command.changed_variables.is_empty() && command.words.iter().all(is_literal);
    is_plain.then(|| command.words.iter().map(|word| word.text.clone()).collect())
}

fn git_call(command: &Command) -> Option<GitCall> {
    if command.program != "git" {
        return None;
    }
    let &(position, subcommand) = command.arguments().operands.first()?;
    let mut folder = command.cwd.clone();
    for pair in command.words[..position].windows(2).filter(|pair| pair[0].text == "-C") {
        folder =
            if pair[1].unknown_at.is_none() { folder.map(|folder| path_from(&folder, &pair[1].text)) } else { None };
    }
    let arguments = command.words[position + 1..].iter().map(|word| word.text.clone()).collect();
    Some(GitCall { folder, subcommand: subcommand.text.clone(), arguments })
}
