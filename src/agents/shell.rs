//! Confines an agent's shell. The agent still sees the command as the model wrote it, so the user's own
//! rules and prompts apply. Only once the shell has started does a script hand it over to `saferoot enter`.

use std::path::{Path, PathBuf};

use super::options::{OwnFile, Setup};
use crate::approvals::Outline;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::text::{sha256_hex, shell_words, utf8};

pub(super) const SCRIPT: &str = "enter.sh";
const ZSH_SCRIPT: &str = ".zshenv";
/// Set for all that runs confined, so that a shell within a shell is left alone.
pub(super) const INSIDE: &str = "SAFEROOT_INSIDE";
const HEADING: &str = "# Written by saferoot. It hands an agent's shell command over to the confinement.";

/// A name for a session's record that is safe in a path and in a shell.
pub(super) fn record_name(key: &str) -> String {
    sha256_hex(key.as_bytes())[..24].to_owned()
}

pub(super) fn quoted(path: &Path) -> String {
    shell_words(&[utf8(path).into_string()])
}

/// The scripts that start `saferoot enter` for one agent.
pub(super) struct Scripts {
    /// The shell text that does so, up to the shell's own words.
    enter: String,
}

impl Scripts {
    /// `None` if the install does not confine. `key` is shell text that gives the key of the session's record.
    pub(super) fn new(agent: &str, setup: &Setup, own_folder: &Path, key: &str) -> Option<Self> {
        setup.options.level()?;
        let words = shell_words(&setup.words("enter", agent));
        Some(Self { enter: format!("export {INSIDE}=1; exec {words} --records {} --key={key} --", quoted(own_folder)) })
    }

    /// For bash to read as its `BASH_ENV`. `condition` tells the agent's commands from its other shells.
    pub(super) fn for_bash(&self, condition: &str) -> String {
        let enter = &self.enter;
        format!(
            r#"{HEADING}
if [ -z "${{{INSIDE}-}}" ] && [ -n "${{BASH_EXECUTION_STRING-}}" ] && {condition}; then
  unset BASH_ENV
  shopt -q login_shell && saferoot_flags=-lc || saferoot_flags=-c
  {enter} "$BASH" $saferoot_flags "$BASH_EXECUTION_STRING"
fi
"#
        )
    }

    /// For zsh to find through `ZDOTDIR`, before it has read any of the user's files.
    fn for_zsh(&self, environment: &Environment) -> String {
        let enter = &self.enter;
        let restore =
            environment.path("ZDOTDIR").map_or("unset ZDOTDIR".to_owned(), |own| format!("ZDOTDIR={}", quoted(&own)));
        format!(
            r#"{HEADING}
{restore}
if [[ -z ${{{INSIDE}-}} && -n ${{ZSH_EXECUTION_STRING-}} ]]; then
  unset BASH_ENV
  [[ -o login ]] && saferoot_flags=-lc || saferoot_flags=-c
  {enter} "${{ZSH_ARGZERO:-zsh}}" $saferoot_flags "$ZSH_EXECUTION_STRING"
fi
[[ ! -f ${{ZDOTDIR:-$HOME}}/.zshenv ]] || . "${{ZDOTDIR:-$HOME}}/.zshenv"
"#
        )
    }

    /// For a [`checked_step`]. Nothing after it may run unconfined, so every way through it ends the shell.
    pub(super) fn for_step(&self) -> String {
        let enter = &self.enter;
        format!(
            r#"{HEADING}
if [ -n "${{BASH_EXECUTION_STRING-}}" ]; then
  {enter} "$BASH" -c "$BASH_EXECUTION_STRING"
fi
echo "[saferoot] NOT RUN: this agent's commands can be confined only in bash" >&2
exit 3
"#
        )
    }

    /// A program that is given the command as its argument. `exempt` is shell text that runs the agent's hooks and servers.
    pub(super) fn as_program(&self, exempt: &str) -> String {
        let enter = &self.enter;
        format!(
            r#"#!/bin/sh
{HEADING}
{exempt}
case ${{SHELL-}} in */bash | */zsh) shell=$SHELL ;; *) shell=bash ;; esac
[ -z "${{{INSIDE}-}}" ] || exec "$shell" -c "$1"
{enter} "$shell" -c "$1"
"#
        )
    }
}

/// The scripts for an agent whose shell is the user's own, bash or zsh. [`startup_variables`] lead to them.
pub(super) fn startup_files(scripts: Option<Scripts>, own_folder: &Path, environment: &Environment) -> Vec<OwnFile> {
    vec![
        (own_folder.join(SCRIPT), scripts.as_ref().map(|scripts| scripts.for_bash("true"))),
        (own_folder.join(ZSH_SCRIPT), scripts.map(|scripts| scripts.for_zsh(environment))),
    ]
}

/// The value of `BASH_ENV` that names the script. bash expands it as if it stood in double quotes.
pub(super) fn bash_env(own_folder: &Path) -> String {
    let path = utf8(&own_folder.join(SCRIPT)).into_string();
    path.chars().flat_map(|c| "$`\\\"".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// A top-level bash that takes itself to be started by sshd reads no `BASH_ENV`, and Codex's sandbox makes it think so.
pub(super) fn startup_variables(own_folder: &Path) -> [(&'static str, PathBuf); 3] {
    [("BASH_ENV", bash_env(own_folder).into()), ("ZDOTDIR", own_folder.to_owned()), ("SHLVL", "1".into())]
}

/// For an agent that cannot give its shell a variable: text to put before the command, which stays a
/// command of its own for the agent's rules to judge.
pub(super) fn checked_step(script: &str, own_folder: &Path, key: &str) -> Result<String, Failure> {
    // bash would go on without the script.
    if !own_folder.join(SCRIPT).is_file() {
        return Err(Failure::new(Code::Config, "it is missing, so the command would not be confined")
            .at(own_folder.join(SCRIPT)));
    }
    Ok(step(script, key))
}

pub(super) fn step(script: &str, key: &str) -> String {
    if key.is_empty() { format!(". {script}; ") } else { format!(". {script} {key}; ") }
}

/// A command as the model meant it. It may have copied the step from its own history.
pub(super) fn without_step<'a>(script: &str, command: &'a str) -> &'a str {
    let rest = command.strip_prefix(&format!(". {script} "));
    let rest = rest.and_then(|rest| rest.split_once("; "));
    rest.filter(|(key, _)| key.bytes().all(|byte| byte.is_ascii_hexdigit())).map_or(command, |(_, rest)| rest)
}

/// Whether a command only shows files that it names, which the gate has judged. An agent runs such a
/// command unasked, and would ask if a step stood in front of it.
pub(super) fn only_looks(outline: &Outline) -> bool {
    let is_plain = |word: &String| {
        !word.starts_with('/')
            && !word.contains("..")
            && word.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
    };
    let Some([program, arguments @ ..]) = outline.plain_words.as_deref() else { return false };
    ["ls", "pwd", "cat", "head", "tail"].contains(&program.as_str()) && arguments.iter().all(is_plain)
}
