//! What the rules have found in a command line, and in which of its commands.

use std::path::PathBuf;

use super::catalog::{self, Category, Condition, Level};
use super::shell::Command;
use crate::decision::Access;

pub(super) struct Finding {
    pub(super) level: Level,
    /// A category's key, or the path rule that denies.
    pub(super) key: String,
    /// The category's id.
    pub(super) id: Option<&'static str>,
    pub(super) detail: Option<String>,
    /// The position of the command that does it. `None` for a redirection, which is the shell's doing.
    pub(super) command: Option<usize>,
    /// The protected path that `detail` names, resolved.
    pub(super) path: Option<(PathBuf, Access)>,
}

impl Finding {
    pub(super) fn of(category: &'static Category) -> Self {
        Self { id: Some(&category.id), ..Self::new(category.level, &category.key) }
    }

    pub(super) fn new(level: Level, key: &str) -> Self {
        Self { level, key: key.to_owned(), id: None, detail: None, command: None, path: None }
    }

    pub(super) fn because(self, detail: String) -> Self {
        Self { detail: Some(detail), ..self }
    }
}

/// How many findings under one key are kept for one command, which may name thousands of files.
const MOST_ALIKE: usize = 20;

#[derive(Default)]
pub(super) struct Findings {
    pub(super) all: Vec<Finding>,
    /// Where the findings of the command in hand start.
    first: usize,
    pub(super) command: Option<usize>,
    is_thrown_away: bool,
}

impl Findings {
    /// What is added from now on is this command's.
    pub(super) fn turn_to(&mut self, position: usize, command: &Command) {
        (self.first, self.command) = (self.all.len(), Some(position));
        self.is_thrown_away = command.is_thrown_away();
    }

    /// Adds the category that has this key in `data/categories.toml`.
    pub(super) fn add(&mut self, key: &str) {
        self.add_category(catalog::listed(key));
    }

    pub(super) fn add_category(&mut self, category: &'static Category) {
        if !(self.is_thrown_away && category.only == Some(Condition::OnALastingMachine)) {
            self.push(Finding::of(category));
        }
    }

    pub(super) fn add_detailed(&mut self, key: &str, detail: String) {
        self.push(Finding::of(catalog::listed(key)).because(detail));
    }

    pub(super) fn push(&mut self, finding: Finding) {
        let is_alike = |known: &&Finding| {
            known.level == finding.level && known.key == finding.key && known.command == self.command
        };
        let mut alike = self.all[self.first..].iter().filter(is_alike);
        if alike.clone().count() < MOST_ALIKE && !alike.any(|known| known.path == finding.path) {
            self.all.push(Finding { command: self.command, ..finding });
        }
    }

    pub(super) fn first_at(&self, level: Level) -> Option<&Finding> {
        self.all.iter().find(|finding| finding.level == level)
    }
}
