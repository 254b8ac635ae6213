//! What really happened to a path, and the footer that says so.

use std::fmt;
use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::error::{Code, Error};
use crate::footer;
use crate::text::{shortened, utf8};

/// How an attempted change ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// The path was resolved again and holds exactly what was intended.
    Verified,
    /// The policy said no, and nothing changed.
    Refused,
    /// Something went wrong. Nothing changed, unless the code is [`Code::Partial`].
    Failed,
    /// The system reported success, but the path does not hold what was intended.
    Mismatch,
    /// A dry run found that the change would apply. Nothing changed.
    DryRun,
}

/// The change that was made or attempted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Action {
    /// A new file or folder.
    Created,
    /// A file's whole content replaced.
    Overwritten,
    /// Bytes added at a file's end.
    Appended,
    /// Part of a file changed.
    Edited,
    /// A file, link or folder renamed.
    Moved,
    /// A file, link or folder removed.
    Deleted,
    /// An earlier change taken back.
    Restored,
    /// The path was already as asked.
    Unchanged,
    /// A write that ended before it was known whether the file existed.
    Write,
    /// A file or folder copied.
    Copied,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The outcome of one change to one path. `Display` gives the footer.
#[derive(Debug, Clone)]
#[must_use = "a receipt may say that the change did not happen"]
pub struct Receipt {
    pub(crate) action: Action,
    pub(crate) path: Utf8PathBuf,
    pub(crate) from: Option<Utf8PathBuf>,
    pub(crate) bytes: Option<u64>,
    pub(crate) sha256: Option<String>,
    pub(crate) notes: Vec<String>,
    /// An edit or a hunk matched text that differs from its own.
    pub(crate) is_loose_match: bool,
    pub(crate) diff: Option<String>,
    pub(crate) id: Option<u64>,
    pub(crate) dry_run: bool,
    /// The file holds content that the caller neither supplied nor may read.
    pub(crate) unseen: bool,
    pub(crate) error: Option<Error>,
}

impl Receipt {
    pub(crate) fn new(action: Action, path: &Path) -> Self {
        Self {
            action,
            path: utf8(path),
            from: None,
            bytes: None,
            sha256: None,
            notes: Vec::new(),
            is_loose_match: false,
            diff: None,
            id: None,
            dry_run: false,
            unseen: false,
            error: None,
        }
    }

    pub(crate) fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(crate) fn add_notes(&mut self, notes: impl IntoIterator<Item = String>) {
        for note in notes {
            self.note(note);
        }
    }

    /// Drops every claim about a change that did not land.
    pub(crate) fn fail(&mut self, error: impl Into<Error>) {
        self.bytes = None;
        self.sha256 = None;
        self.diff = None;
        self.notes.clear();
        self.is_loose_match = false;
        self.error = Some(error.into());
    }

    /// How the attempt ended.
    pub fn status(&self) -> Status {
        match &self.error {
            None if self.dry_run => Status::DryRun,
            None => Status::Verified,
            Some(Error::Refused(_)) => Status::Refused,
            Some(Error::Failed(failure)) if failure.code() == Code::Mismatch => Status::Mismatch,
            Some(Error::Failed(_)) => Status::Failed,
        }
    }

    /// Whether the change landed and was read back.
    pub fn is_verified(&self) -> bool {
        self.status() == Status::Verified
    }

    /// The change that was made or attempted.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The absolute, resolved path.
    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    /// Where a moved or copied file came from.
    pub fn moved_from(&self) -> Option<&Utf8Path> {
        self.from.as_deref()
    }

    /// The file's size. Absent when the file holds content that the caller may not see.
    pub fn bytes(&self) -> Option<u64> {
        self.bytes
    }

    /// The file's SHA-256 in hex. Absent when the file holds content that the caller may not see.
    pub fn sha256(&self) -> Option<&str> {
        self.sha256.as_deref()
    }

    /// Anything weaker or more surprising than usual.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// A unified diff, for edits and patches.
    pub fn diff(&self) -> Option<&str> {
        self.diff.as_deref()
    }

    /// The change's number in the journal, which undo accepts.
    pub fn id(&self) -> Option<u64> {
        self.id
    }

    /// The refusal or failure, if there was one.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// For use with `?`: an error unless the change landed, or would have in a dry run.
    pub fn into_result(self) -> Result<Self, Error> {
        match self.error {
            None => Ok(self),
            Some(error) => Err(error),
        }
    }

    /// One line that says what happened. Show it to the agent and the user.
    pub fn footer(&self) -> String {
        let path = shortened(self.path.as_str(), 4096);
        let mut line = match &self.error {
            None if self.dry_run => footer::dry_run(self.what_landed()),
            None => footer::verified(self.what_landed()),
            Some(Error::Refused(decision)) => {
                footer::not_written(path, self.other_path(Some(&decision.path)) + &decision.explanation())
            }
            Some(Error::Failed(failure)) => {
                let cause = self.other_path(failure.path()) + failure.message();
                match failure.code() {
                    Code::Mismatch | Code::Partial => footer::mismatch(path, cause),
                    _ => footer::not_written(path, cause),
                }
            }
        };
        line.extend(self.notes.iter().map(footer::note));
        line
    }

    fn what_landed(&self) -> String {
        let from = self.from.as_ref().map(|from| format!("{from} to ")).unwrap_or_default();
        let content = match (self.bytes, &self.sha256) {
            (Some(bytes), Some(hash)) => format!(" ({bytes} bytes, sha256 {})", &hash[..12]),
            _ => String::new(),
        };
        format!("{} {from}{}{content}", self.action, self.path)
    }

    /// Names the path that an error is about, unless the footer shows it already.
    fn other_path(&self, about: Option<&Utf8Path>) -> String {
        let is_shown = |about: &&Utf8Path| {
            let names = about.iter().skip_while(|name| matches!(*name, "." | ".." | "~"));
            self.path.ends_with(names.collect::<Utf8PathBuf>())
        };
        let about = about.filter(|about| !is_shown(about));
        about.map(|about| format!("{}: ", shortened(about.as_str(), 4096))).unwrap_or_default()
    }
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.footer())
    }
}

impl Serialize for Receipt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("status", &self.status())?;
        map.serialize_entry("path", &self.path)?;
        map.serialize_entry("action", &self.action)?;
        map.serialize_entry("bytes", &self.bytes)?;
        map.serialize_entry("sha256", &self.sha256)?;
        map.serialize_entry("notes", &self.notes)?;
        map.serialize_entry("footer", &self.footer())?;
        map.serialize_entry("id", &self.id)?;
        if let Some(from) = &self.from {
            map.serialize_entry("from", from)?;
        }
        if let Some(diff) = &self.diff {
            map.serialize_entry("diff", diff)?;
        }
        if let Some(error) = &self.error {
            error.serialize_cause(&mut map)?;
        }
        map.end()
    }
}

/// One footer a line.
pub(crate) fn footers(receipts: &[Receipt]) -> String {
    receipts.iter().map(Receipt::footer).collect::<Vec<_>>().join("\n")
}
