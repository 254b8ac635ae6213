//! The policy, as far as an agent's own sandbox can hold it. That knows fixed paths alone, and is the same for every project.

use std::collections::BTreeSet;

use super::options::Setup;
use crate::decision::Access;
use crate::guard::Guard;
use crate::text::utf8;

/// What no such settings can say, whatever the rules.
const LACKS: &str =
    "a rule's exceptions, such as ~/.ssh/config; a project's own policy; added roots; grants under [run]";
const ONLY_ON_WINDOWS: [&str; 3] = ["~/AppData/", "/Windows/", "/ProgramData/"];

#[derive(Default)]
pub(crate) struct Limits {
    pub(super) hidden: BTreeSet<String>,
    /// Beside the folder where a session starts.
    pub(super) writable: BTreeSet<String>,
    /// The rules that go, wholly or in part, by a name, a wildcard or a variable.
    unexpressed: BTreeSet<String>,
}

impl Limits {
    pub(super) fn of(guard: &Guard, setup: &Setup) -> Self {
        let mut limits = Self::default();
        let users = guard.own_project().user_policy().map(|file| utf8(&file).into_string());
        let is_for_every_project = |source: &str| {
            source == "built in"
                || Some(source) == users.as_deref()
                || setup.values("--policy").any(|file| file == source)
        };
        for rule in guard.rules().iter().filter(|rule| is_for_every_project(&rule.source)) {
            for pattern in &rule.paths {
                let path = pattern.trim_end_matches("/**").replace("${hermes}", "~/.hermes");
                let is_fixed =
                    (path.starts_with("~/") || path.starts_with('/')) && !path.contains(['*', '?', '[', '{']);
                if !is_fixed {
                    limits.unexpressed.insert(rule.id.clone());
                } else if rule.deny.contains(&Access::Read)
                    && !ONLY_ON_WINDOWS.iter().any(|start| path.starts_with(start))
                {
                    limits.hidden.insert(path);
                }
            }
        }
        limits.writable.extend(crate::sandbox::usual_caches().chain(setup.values("--root").map(str::to_owned)));
        limits
    }

    /// For `doctor`.
    pub(super) fn lacks(&self) -> String {
        let rules = Vec::from_iter(self.unexpressed.iter().map(String::as_str)).join(", ");
        format!(
            "its sandbox settings cannot express these, so a script is not held to them: {LACKS}; \
             and the names, wildcards and variables in the rules {rules}"
        )
    }
}
