//! Records a protected name that came, went or changed while a command ran.

use std::path::Path;

use crate::footer;
use crate::guard::Guard;
use crate::journal::{NewEvent, Outcome, Subject};
use crate::text::utf8;

impl Guard {
    /// Returns the footer.
    pub(crate) fn record_protected_name(&self, verb: &'static str, path: &Path, rule: &str) -> String {
        self.record_protected(verb, path, rule, footer::protected_name(verb, utf8(path), rule))
    }

    /// As [`Self::record_protected_name`], for a git config that both the user and a command could write.
    pub(crate) fn record_git_settings(&self, config: &Path, keys: &str) -> String {
        let whose = format!("{keys}. A save from outside had opened the file to the command, so this may be either's");
        let footer = footer::protected_name("changed", utf8(config), "git-config") + &footer::note(whose);
        self.record_protected("changed", config, "git-config", footer)
    }

    fn record_protected(&self, verb: &'static str, path: &Path, rule: &str, footer: String) -> String {
        self.recorder.event(NewEvent {
            subject: Subject::ProtectedName(verb),
            outcome: Outcome::Changed,
            path: utf8(path).into_string(),
            footer: footer.clone(),
            detail: serde_json::json!({"rule": rule}).to_string(),
            stamp: None,
            loss: None,
        });
        footer
    }
}
