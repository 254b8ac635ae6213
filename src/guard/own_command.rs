//! Starting saferoot again, as it is set up now.

use std::process::Command;

use super::Guard;
use crate::decision::Access;
use crate::error::{Code, Failure};
use crate::text::utf8;
use std::path::PathBuf;

impl Guard {
    /// The `saferoot` command with this guard's safe roots, policy files, session, masking and [`Environment`](crate::Environment).
    /// Add a subcommand, such as `run` or `hook`. Project policies are sought
    /// afresh from the working directory and the roots.
    ///
    /// # Errors
    /// If the guard has a read root, which a command could not be held to. Also if the environment names no program,
    /// or the safe roots have no folder in common.
    pub fn command(&self) -> Result<Command, Failure> {
        if self.roots().iter().any(|roots| roots.access == Access::Read) {
            return Err(Failure::new(
                Code::Unsupported,
                "a guard with a read root starts no command, since that could read elsewhere",
            ));
        }
        let words = same_guard_words(self)?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env_clear().envs(&self.environment().vars).current_dir(self.own_project().cwd());
        Ok(command)
    }
}

/// The start of every command line by which saferoot runs itself.
pub(crate) fn command_words(program: String, roots: &[PathBuf], policy_files: &[PathBuf]) -> Vec<String> {
    let mut words = vec![program];
    for (flag, paths) in [("--root", roots), ("--policy", policy_files)] {
        for path in paths {
            words.extend([flag.to_owned(), utf8(path).into_string()]);
        }
    }
    words
}

/// Those words for this guard's roots and policy, with its session and masking.
pub(crate) fn same_guard_words(guard: &Guard) -> Result<Vec<String>, Failure> {
    let roots = guard.own_project().write_roots();
    if roots.as_ref().is_some_and(Vec::is_empty) {
        return Err(Failure::new(Code::Config, "the safe roots in force have no folder in common"));
    }
    let program = guard.environment().own_program()?;
    let mut words = command_words(program, &roots.unwrap_or_default(), &guard.own_project().policy().named_files);
    if let Some(session) = guard.session() {
        words.push(format!("--session={session}"));
    }
    words.extend(guard.masks().then(|| "--mask".to_owned()));
    Ok(words)
}
