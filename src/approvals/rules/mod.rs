//! What each command would do: its dangers, the files that it uses, and the policy's word on those.

mod code;
mod dangers;
mod databases;
mod deletes;
mod devices;
mod disposable;
mod harmless;
mod operands;
mod paths;
pub(super) mod stakes;
mod truncation;
#[cfg(feature = "journal")]
mod undo;
mod variables;
pub(super) mod writes;

use regex_lite::Regex;

use super::Granted;
use super::findings::Findings;
use super::shell::{Fault, Script};
use crate::guard::Guard;
use crate::text::shortened;

pub(super) struct Inspection {
    pub(super) found: Findings,
    /// A change goes to a file that may not be read, so the command line may hold a secret.
    pub(super) writes_unseen: bool,
}

/// Puts every command to every rule. A script with too many files to judge is given a fault.
pub(super) fn inspect(guard: &Guard, granted: &Granted, script: &mut Script) -> Inspection {
    let mut found = Findings::default();
    let mut paths = paths::Paths::new(guard.own_project().resolver(), granted);
    let mut dangers = dangers::Dangers::new(guard.environment());
    let mut downloads = code::Downloads::default();
    let mut inputs = truncation::Inputs::default();
    let mut loaded = variables::Loaded::default();
    #[cfg(feature = "journal")]
    let mut large_files = undo::LargeFiles::default();
    for (position, command) in script.commands.iter().enumerate() {
        found.turn_to(position, command);
        let arguments = command.arguments();
        let uses = operands::of(command, &arguments);
        devices::inspect(command, &arguments, &uses, &mut found);
        deletes::inspect(guard, command, &arguments, &mut found);
        dangers.inspect(command, &arguments, &mut found);
        databases::inspect(command, &arguments, &mut found);
        code::inspect(command, &arguments, &mut found);
        downloads.inspect(command, &arguments, &mut found);
        loaded.inspect(guard.own_project().resolver(), command, &arguments, &uses, &mut found);
        #[cfg(feature = "journal")]
        undo::inspect(guard, command, &arguments, &mut found);
        #[cfg(feature = "journal")]
        large_files.inspect(guard, &mut paths, command, &uses, &mut found);
        paths.inspect(command, &arguments, &uses, &mut found);
        inputs.inspect(command, &uses, &mut found);
    }
    found.command = None;
    if script.has_fork_bomb {
        found.add("fork bomb");
    }
    if paths.is_exhausted() {
        script.fault.get_or_insert(Fault::Syntax("its wildcards match too many files".to_owned()));
    }
    match &script.fault {
        Some(Fault::Limit(cause)) => {
            found.add_detailed("command parser limit exceeded", format!("{cause}; put the work in a file instead"));
        }
        Some(Fault::Syntax(cause)) => {
            let detail = format!("it cannot be judged ({}), so only a person can approve it", shortened(cause, 200));
            found.add_detailed("command could not be parsed", detail);
        }
        None => {}
    }
    Inspection { found, writes_unseen: paths.writes_unseen }
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("every pattern is a literal that the tests compile")
}

/// The key of a category, as Hermes' allowlists spell it.
pub(crate) const INLINE_SCRIPT: &str = "script execution via -e/-c flag";
