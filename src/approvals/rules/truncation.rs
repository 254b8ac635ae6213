//! `sort f > f`: the shell empties the file before the program has read it.

use std::path::PathBuf;

use rustc_hash::FxHashSet;

use super::operands::{FROM_HISTORY, FileEffect, Use};
use crate::approvals::findings::Findings;
use crate::approvals::shell::Command;

/// The files that each pipeline reads and empties.
#[derive(Default)]
pub(super) struct Inputs(FxHashSet<(usize, FileEffect, PathBuf)>);

impl Inputs {
    pub(super) fn inspect(&mut self, command: &Command, uses: &[Use], found: &mut Findings) {
        for file in uses {
            let opposite = match file.effect {
                FileEffect::Read if file.manner == FROM_HISTORY => continue,
                FileEffect::Read => FileEffect::Replace,
                FileEffect::Replace if file.is_redirect() || command.program == "tee" => FileEffect::Read,
                _ => continue,
            };
            let path = command.place(&file.word.text);
            if path.starts_with("/dev") || file.word.is_alternative {
                continue;
            }
            if self.0.contains(&(command.pipeline, opposite, path.clone())) {
                let detail =
                    format!("it empties {} before reading it; write to another file, then move that", file.word.text);
                found.add_detailed("redirect onto a file that is being read", detail);
            }
            self.0.insert((command.pipeline, file.effect, path));
        }
    }
}
