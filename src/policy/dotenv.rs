//! Which files are dotenv files, and which their examples. The built-in rules name both.

use std::ffi::OsStr;

use super::file::BUILT_IN_LABEL;
use super::{Cursor, Policy, Rule};
use crate::decision::Access;

fn is_dotenv_rule(rule: &Rule) -> bool {
    rule.id.starts_with("dotenv") && rule.source == BUILT_IN_LABEL
}

impl Policy {
    pub(crate) fn is_dotenv(&self, hit: super::Hit) -> bool {
        is_dotenv_rule(self.rule(hit))
    }

    pub(crate) fn is_unreadable_dotenv(&self, cursor: &Cursor) -> bool {
        cursor.hits.iter().any(|&hit| is_dotenv_rule(self.rule(hit))) && self.denial(cursor, Access::Read).is_some()
    }

    /// The names of examples, the most usual first. A `*` stands for a variant's name.
    pub(crate) fn dotenv_examples(&self) -> Vec<&str> {
        let rules = || self.rules.iter().filter(|rule| is_dotenv_rule(rule));
        let is_protected = |name: &&String| rules().any(|rule| rule.paths.contains(name));
        rules().flat_map(|rule| &rule.except).filter(|name| !is_protected(name)).map(String::as_str).collect()
    }

    /// This policy, with dotenv files readable unless some other rule hides them too.
    pub(crate) fn opening_dotenv_files(&self) -> Self {
        let mut policy = self.clone();
        for rule in policy.rules.iter_mut().filter(|rule| is_dotenv_rule(rule)) {
            rule.deny.retain(|&access| access != Access::Read);
        }
        policy
    }
}

/// Whether a name fits one of [`Policy::dotenv_examples`].
pub(crate) fn is_example(pattern: &str, name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    match pattern.split_once('*') {
        Some((head, tail)) => name.strip_prefix(head.as_bytes()).is_some_and(|rest| rest.ends_with(tail.as_bytes())),
        None => name == pattern.as_bytes(),
    }
}
