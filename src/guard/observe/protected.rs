//! Protected names that come, go or change while a command runs. The kernel can only cover names
//! that exist, so new ones are found by looking again.

use std::path::{Path, PathBuf};

use crate::footer;
use crate::guard::Guard;
use crate::journal::{NewEvent, Outcome, Subject};
use crate::resolve::ProtectedPaths;
use crate::sys::{self, Kind};
use crate::text::utf8;

/// The protected paths around some projects, as they were before a command.
pub(crate) struct ProtectedNames<'a> {
    pub(crate) projects: &'a [PathBuf],
    pub(crate) before: &'a ProtectedPaths,
}

impl Guard {
    /// Looks again, and records what differs among the paths that `is_watched`. Returns the footers.
    pub(crate) fn check_protected_names(
        &self,
        names: &ProtectedNames<'_>,
        is_watched: impl Fn(&Path) -> bool,
    ) -> Vec<String> {
        let after = self.resolver.protected_paths(names.projects, &self.recall());
        let mut differences = Vec::new();
        for (path, now) in &after.paths {
            match names.before.paths.get(path) {
                None => differences.push((path, now, "created")),
                Some(then) if now.stat.kind != Kind::Folder && !now.stat.is_untouched_since(&then.stat) => {
                    differences.push((path, now, "changed"));
                }
                Some(_) => {}
            }
        }
        for (path, then) in &names.before.paths {
            if sys::ambient_lstat(path).is_err() {
                differences.push((path, then, "removed"));
            }
        }
        let mut reported: Vec<&Path> = self.journal_folder().into_iter().collect();
        let mut footers = Vec::new();
        for (path, found, verb) in differences {
            let Some(hit) = found.unwritable.or(found.unreadable) else { continue };
            if !is_watched(path) || reported.iter().any(|above| path.starts_with(above)) {
                continue;
            }
            reported.push(path);
            let rule = &self.resolver.policy().rule(hit).id;
            let footer = footer::cli::protected_name(verb, utf8(path), rule);
            footers.push(footer.clone());
            self.recorder.event(NewEvent {
                subject: Subject::ProtectedName(verb),
                outcome: Outcome::Changed,
                path: utf8(path).into_string(),
                footer,
                detail: serde_json::json!({"rule": rule}).to_string(),
                stamp: None,
                loss: None,
            });
        }
        footers
    }
}
