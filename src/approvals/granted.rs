//! What the user has granted to a command that `run` starts. The verdict and the kernel both ask here.

use std::path::{Path, PathBuf};

use globset::GlobMatcher;

use crate::decision::Access;
use crate::resolve::{Expect, Resolver};

#[derive(Debug, Clone)]
pub(crate) enum Place {
    /// Free of links. It need not exist.
    Path(PathBuf),
    /// A name at any depth.
    Pattern(GlobMatcher),
}

/// How much of the protection at a place a grant lifts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// The unlocked rule that protects the place itself.
    OwnRule,
    /// As `OwnRule`, even if that rule locks a credential.
    OwnRuleEvenLocked,
    /// Every unlocked rule at and beneath the place.
    AllBeneath,
}

#[derive(Debug, Clone)]
pub(crate) struct Grant {
    pub(crate) place: Place,
    pub(crate) access: Access,
    pub(crate) reach: Reach,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Granted(pub(crate) Vec<Grant>);

/// These rules protect saferoot itself, and no grant lifts them.
const NEVER_LIFTED: [&str; 4] = ["guard", "journal", "staging", "process-memory"];

pub(crate) fn is_never_lifted(rule: &str) -> bool {
    NEVER_LIFTED.contains(&rule)
}

impl Granted {
    /// Whether `rule` no longer stands in the way of this access to a path.
    pub(crate) fn lifts(&self, resolver: &Resolver, path: &Path, access: Access, rule: &str, is_locked: bool) -> bool {
        let reaches = |grant: &Grant| {
            let names = |above: &&Path| match &grant.place {
                Place::Path(granted) => granted == above,
                Place::Pattern(pattern) => pattern.is_match(above),
            };
            path.ancestors().find(names).is_some_and(|named| {
                grant.reach == Reach::AllBeneath
                    || named == path
                    || resolver.check(named, access, Expect::Anything).rule.as_deref() == Some(rule)
            })
        };
        let suffices = |grant: &&Grant| !is_locked || grant.reach == Reach::OwnRuleEvenLocked;
        !is_never_lifted(rule) && self.0.iter().filter(|grant| grant.access == access).filter(suffices).any(reaches)
    }

    pub(crate) fn paths(&self, access: Access) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().filter(move |grant| grant.access == access).filter_map(|grant| match &grant.place {
            Place::Path(path) => Some(path),
            Place::Pattern(_) => None,
        })
    }
}
