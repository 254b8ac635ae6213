//! Keeps track of the variables that a script sets.

use super::expand::name_length;
use super::walk::{Lifetime, Walker};
use crate::approvals::arguments::is_one_of;
use crate::approvals::catalog::DATA;
use crate::approvals::word::Word;

impl Walker {
    /// Notes `NAME=value`.
    pub(super) fn assign_word(&mut self, word: &Word, lifetime: Lifetime) {
        let (name, rest) = word.text.split_at(name_length(&word.text));
        match lifetime {
            Lifetime::OneProgram => self.note_changed(name),
            Lifetime::Shell if rest.starts_with('=') => self.assign(name, vec![word.tail(name.len() + 1)]),
            Lifetime::Shell => self.assign(name, Vec::new()),
        }
    }

    pub(super) fn assign(&mut self, name: &str, mut values: Vec<Word>) {
        let may_not_hold = (self.depth > 0 || self.branches > 0) && self.variables.contains_key(name);
        for value in &mut values {
            value.taint.is_uncertain |= may_not_hold;
        }
        self.note_changed(name);
        self.variables.insert(name.to_owned(), values);
    }

    /// Only variables that some rule cares about are listed, which keeps the list short.
    pub(super) fn note_changed(&mut self, name: &str) {
        self.script.sets_variables = true;
        let matters = ["HERMES_", "SAFEROOT_", "XDG_"].iter().any(|prefix| name.starts_with(prefix))
            || matches!(name, "HOME" | "USERPROFILE" | "LOCALAPPDATA" | "*" | "DOCKER_HOST" | "DOCKER_CONTEXT")
            || is_one_of(name, &DATA.lists.cache_variables);
        if matters
            && self.scope.changed_variables.len() < 64
            && !self.scope.changed_variables.iter().any(|known| known == name)
        {
            self.scope.changed_variables.push(name.to_owned());
        }
    }

    pub(super) fn home(&self) -> Option<Word> {
        self.variables.get("HOME")?.first().cloned()
    }
}
