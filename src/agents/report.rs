//! What `doctor` finds.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use crate::error::Failure;
use crate::text::utf8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Health {
    Ok,
    Warning,
    Problem,
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Serialize)]
pub(crate) struct Diagnosis {
    pub(crate) status: Health,
    pub(crate) topic: String,
    pub(crate) message: String,
}

#[derive(Default)]
pub(crate) struct Report(pub(crate) Vec<Diagnosis>);

impl Report {
    pub(super) fn add(&mut self, status: Health, topic: &str, message: impl ToString) {
        self.0.push(Diagnosis { status, topic: topic.to_owned(), message: message.to_string() });
    }

    /// Runs a check, whose failure is a problem.
    pub(super) fn check(&mut self, topic: &str, check: impl FnOnce(&mut Self) -> Result<(), Failure>) {
        if let Err(failure) = check(self) {
            self.add(Health::Problem, topic, failure);
        }
    }

    pub(super) fn root(&mut self, folder: &Path, source: &str) {
        if folder.is_dir() {
            self.add(Health::Ok, "root", format!("{} (from {source})", utf8(folder)));
        } else {
            self.add(Health::Problem, "root", format!("{} (from {source}) does not exist", utf8(folder)));
        }
    }
}
