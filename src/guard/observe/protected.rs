//! Records a protected name that came, went or changed while a command ran.

use std::path::Path;

use crate::footer;
use crate::guard::Guard;
use crate::journal::{NewEvent, Outcome, Subject};
use crate::text::utf8;

impl Guard {
    /// Returns the footer.
    pub(crate) fn record_protected_name(&self, verb: &'static str, path: &Path, rule: &str) -> String {
        let footer = footer::cli::protected_name(verb, utf8(path), rule);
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
