//! Starting saferoot again, as it is set up now.

use std::process::Command;

use crate::decision::Access;
use crate::error::{Code, Failure};
use crate::guard::Guard;
use crate::text::utf8;

impl Guard {
    /// The `saferoot` command with this guard's safe roots, policy files, session, masking and [`Environment`](crate::Environment).
    /// Add a subcommand, such as `run` or `hook`. Read roots do not carry over, and project policies are sought
    /// afresh from the working directory and the roots.
    ///
    /// # Errors
    /// If the environment names no program, or the safe roots have no folder in common.
    pub fn command(&self) -> Result<Command, Failure> {
        let words = same_guard_words(self)?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env_clear().envs(&self.environment().vars).current_dir(&self.environment().cwd);
        Ok(command)
    }
}

/// The program and flags that give another saferoot process this guard's roots, policy, session and masking.
pub(super) fn same_guard_words(guard: &Guard) -> Result<Vec<String>, Failure> {
    let mut words = vec![guard.own_program()?];
    let roots = guard.common_roots(Access::Write);
    if roots.as_ref().is_some_and(Vec::is_empty) {
        return Err(Failure::new(Code::Config, "the safe roots in force have no folder in common"));
    }
    words.extend(roots.iter().flatten().map(|folder| format!("--root={}", utf8(folder))));
    words.extend(guard.resolver().policy().named_files.iter().map(|file| format!("--policy={}", utf8(file))));
    if let Some(session) = guard.session() {
        words.push(format!("--session={session}"));
    }
    words.extend(guard.masks().then(|| "--mask".to_owned()));
    Ok(words)
}
