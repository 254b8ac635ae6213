//! Where a command can leave a file, and so which programs saferoot must not trust.

use std::path::{Path, PathBuf};

use super::{Git, Project};
use crate::environment::Environment;
use crate::policy::{Anchor, split_anchor};

/// The places that a grant names, read as a rule's pattern is. `None` if it is relative.
pub(crate) fn granted_places(environment: &Environment, text: &str) -> Option<Vec<PathBuf>> {
    let (folders, rest) = match split_anchor(text) {
        Some((Anchor::Home, rest)) => (Vec::from_iter(environment.home()), rest),
        Some((Anchor::Variable("hermes"), rest)) => (environment.hermes_homes(), rest),
        Some((Anchor::Variable(name), rest)) => (environment.paths(name), rest),
        None => return text.starts_with(['/', '~']).then(|| vec![environment.absolute(text.as_ref())]),
    };
    // Joining nothing would add a slash, after which a socket is not found.
    let rest = Path::new(rest.trim_start_matches('/'));
    Some(folders.iter().map(|folder| folder.components().chain(rest.components()).collect()).collect())
}

impl Project {
    /// The project's folders, and those that the policy lets every command write.
    pub(crate) fn writable(&self) -> Vec<PathBuf> {
        let granted = self.policy().run.write.iter().filter_map(|text| granted_places(self.environment(), text));
        let mut writable = self.folders();
        writable.extend(granted.flatten().map(|place| self.resolved(&place)));
        writable
    }

    /// The git that saferoot asks, outside any sandbox.
    pub(crate) fn git(&self) -> Option<Git> {
        Git::find(self.environment(), &self.writable())
    }
}
