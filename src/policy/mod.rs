//! Rules and roots, applied to names. Nothing here calls the system.

mod anchors;
mod commands;
mod compile;
mod dotenv;
mod file;
mod fold;
mod ignore_file;
mod loosening;
mod matcher;
pub(crate) mod roots;
pub(crate) mod spelling;
#[cfg(test)]
mod tests;
mod typos;
mod wildcard;

use std::path::{Path, PathBuf};

use serde::Serialize;

pub(crate) use self::anchors::Anchors;
pub(crate) use self::anchors::{Anchor, split_anchor};
pub(crate) use self::commands::CommandEntry;
pub(crate) use self::commands::Commands;
pub(crate) use self::compile::Draft;
pub(crate) use self::dotenv::is_example;
pub(crate) use self::file::{Origin, ProgramGrant, RunGrants, Source};
pub(crate) use self::fold::fold;
pub(crate) use self::ignore_file::IgnoreFile;
pub(crate) use self::loosening::Loosening;
pub(crate) use self::matcher::{Cursor, Hit, Matcher};
pub use self::roots::Roots;
use crate::decision::Access;

pub(crate) const FILE_NAME: &str = "protected-paths.toml";
pub(crate) const BUILT_IN: &str = include_str!("../../protected-paths.toml");

/// One rule in force.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Rule {
    /// The name that refusals give. Several rules may share one.
    pub id: String,
    /// The patterns that it protects.
    pub paths: Vec<String>,
    /// The patterns that it leaves alone.
    pub except: Vec<String>,
    /// What it denies, after the user's relaxations.
    pub deny: Vec<Access>,
    /// Whether no policy can relax it.
    pub locked: bool,
    /// Why the paths are protected.
    pub reason: String,
    /// What to do instead, if the rule says.
    pub remedy: Option<String>,
    /// `built in`, or the path of the policy file or ignore file that has its patterns.
    pub source: String,
}

#[derive(Debug, Clone)]
pub(crate) struct Policy {
    pub(crate) rules: Vec<Rule>,
    pub(crate) matcher: Matcher,
    /// Mistyped patterns, each as `FILE: line N: what`.
    pub(crate) warnings: Vec<String>,
    /// The grants in force: the user's, and those of trusted projects.
    pub(crate) run: RunGrants,
    /// The user's own part of `run`. Nothing else may open a locked credential.
    pub(crate) users_run: RunGrants,
    pub(crate) commands: Commands,
    /// The projects' files that loosen something, or would if they were trusted.
    pub(crate) loosenings: Vec<Loosening>,
    /// Some policy file asks for masking.
    pub(crate) masks: bool,
    pub(crate) files: Vec<PathBuf>,
    /// Those of `files` that the caller named.
    pub(crate) named_files: Vec<PathBuf>,
}

impl Policy {
    pub(crate) fn rule(&self, hit: Hit) -> &Rule {
        &self.rules[hit.rule]
    }

    pub(crate) fn pattern(&self, hit: Hit) -> &str {
        &self.rule(hit).paths[hit.pattern]
    }

    /// The hit that denies `access`. A locked rule speaks before an unlocked one.
    fn strongest(&self, hits: impl Iterator<Item = Hit>, access: Access) -> Option<Hit> {
        hits.filter(|&hit| self.rule(hit).deny.contains(&access)).min_by_key(|&hit| !self.rule(hit).locked)
    }

    pub(crate) fn denial(&self, cursor: &Cursor, access: Access) -> Option<Hit> {
        self.strongest(cursor.hits.iter().copied(), access)
    }

    pub(crate) fn denial_of(&self, path: &Path, is_folder: bool, access: Access) -> Option<Hit> {
        self.denial(&self.matcher.walk(path, is_folder), access)
    }

    /// Whether the cursor is in a protected place whose links and files pass the protection on.
    pub(crate) fn claims_content(&self, cursor: &Cursor, access: Access) -> bool {
        self.strongest(cursor.hits.iter().copied().filter(|hit| !hit.is_system_folder), access).is_some()
    }

    /// A rule that would protect something beneath the cursor, whether or not that exists.
    pub(crate) fn denial_beneath(&self, cursor: &Cursor, access: Access) -> Option<Hit> {
        let rules_beneath = self.matcher.rules_beneath(cursor);
        if rules_beneath.is_empty() {
            return None;
        }
        self.strongest(self.matcher.hits_beneath(&rules_beneath).into_iter(), access)
    }

    /// A rule that treats the names beneath two folders differently.
    pub(crate) fn difference_beneath(&self, one: &Cursor, other: &Cursor) -> Option<Hit> {
        if self.matcher.rules_beneath(one) == self.matcher.rules_beneath(other) {
            return None;
        }
        let beneath = |access| self.denial_beneath(one, access).or_else(|| self.denial_beneath(other, access));
        beneath(Access::Write).or_else(|| beneath(Access::Read))
    }
}
