//! Asks a person which of the files that changed while a command ran are to be taken back with it.

use std::io::{self, Write};

use crate::error::{Code, Failure};
use crate::guard::Guard;
use crate::history::{Undo, UndoOptions};
use crate::text::{one_line, utf8};

pub(super) fn ask(guard: &Guard, which: Undo, options: UndoOptions) -> Result<UndoOptions, Failure> {
    let paths = guard.history().uncertain_paths(which, &options)?;
    if paths.is_empty() {
        return Ok(options);
    }
    let mut terminal = io::stderr();
    writeln!(terminal, "These changed while a command ran, and may be your own work:")?;
    for (number, path) in (1..).zip(&paths) {
        let name = utf8(path.strip_prefix(guard.own_project().cwd()).unwrap_or(path));
        writeln!(terminal, "{number:>4}  {}", one_line(name.as_str()))?;
    }
    write!(terminal, "Take back which? [a]ll, [n]one of them, their numbers, or [q]uit (default: quit): ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    let taken = numbers_in(&answer, paths.len()).ok_or_else(|| Failure::new(Code::Cancelled, "nothing was changed"))?;
    let left = (1..).zip(paths).filter(|(number, _)| !taken.contains(number)).map(|(_, path)| path);
    Ok(options.uncertain_except(left.collect()))
}

/// `None` for an answer that is not understood.
fn numbers_in(answer: &str, count: usize) -> Option<Vec<usize>> {
    match answer.trim().to_lowercase().as_str() {
        "" => None,
        "a" | "all" => Some((1..=count).collect()),
        "n" | "none" => Some(Vec::new()),
        list => {
            let words = list.split([' ', ',']).filter(|word| !word.is_empty());
            words.map(|word| word.parse().ok().filter(|number| (1..=count).contains(number))).collect()
        }
    }
}
