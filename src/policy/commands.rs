//! The `[commands]` table. What its entries match is for `approvals` to say.

use super::file::{CommandsTable, Source};
use crate::text::{line_at, without_bom};

/// A pattern or `category:ID`, and where it was written.
#[derive(Debug, Clone)]
pub(crate) struct CommandEntry {
    pub(crate) text: String,
    pub(crate) file: String,
    pub(crate) line: usize,
}

/// The entries of all policy files.
#[derive(Debug, Clone, Default)]
pub(crate) struct Commands {
    pub(crate) deny: Vec<CommandEntry>,
    pub(crate) ask: Vec<CommandEntry>,
    pub(crate) allow: Vec<CommandEntry>,
    /// Allowances that wait for trust. They are only checked for mistakes.
    pub(crate) ignored: Vec<CommandEntry>,
}

impl Commands {
    pub(super) fn add(&mut self, source: &Source, table: CommandsTable) {
        let allow = if source.may_loosen() { &mut self.allow } else { &mut self.ignored };
        for (list, entries) in [(&mut self.deny, table.deny), (&mut self.ask, table.ask), (allow, table.allow)] {
            let (mut line, mut counted_to) = (1, 0);
            for entry in entries.iter().filter(|entry| !entry.get_ref().trim().is_empty()) {
                let rest = &without_bom(&source.text).as_bytes()[counted_to..];
                line += line_at(rest, entry.span().start - counted_to) - 1;
                counted_to = entry.span().start;
                list.push(CommandEntry { text: entry.get_ref().trim().to_owned(), file: source.origin.label(), line });
            }
        }
    }
}
