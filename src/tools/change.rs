//! The tools that change things. Each refuses an argument that it does not know: a misspelt `dryRun` must not write.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::call::{Arguments, Call, bad_arguments};
use super::reply::Reply;
use crate::error::Error;
use crate::guard::change::{self, Change, Source};
use crate::guard::{Existing, WriteOptions};
use crate::receipt::Receipt;
use crate::text::one_line;
use crate::transform::Edit;

impl Call {
    fn perform(&self, change: Change) -> Vec<Receipt> {
        self.owning(change::perform(&self.guard, change))
    }

    /// For a change that may replace or delete a file.
    fn perform_with(&self, change: Change, force: bool) -> Vec<Receipt> {
        self.owning(change::perform(&self.guard.forced_if(force), change))
    }

    fn preview(&self, change: Change) -> Vec<Receipt> {
        change::perform(&self.guard.dry_run(), change)
    }
}

fn write(path: PathBuf, content: String, mut options: WriteOptions, expected_sha256: Option<String>) -> Change {
    if let Some(hash) = expected_sha256 {
        options = options.expect_sha256(hash);
    }
    Change::Write { path, content: Source::Bytes(content.into_bytes()), options }
}

/// Create or replace a file and its parents. It is saved only if the footer says VERIFIED.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Write {
    path: String,
    content: String,
    /// Fail unless the file still has this SHA-256, from a read
    expected_sha256: Option<String>,
    /// Go ahead after a warning that this destroys content
    #[serde(default)]
    force: bool,
}

impl Arguments for Write {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let preface = format!("Successfully wrote to {}\n", one_line(&self.path));
        let options = WriteOptions::new().careful(!self.force);
        let change = write(self.path.into(), self.content, options, self.expected_sha256);
        Ok(Reply::of_receipts(&preface, call.perform_with(change, self.force)))
    }
}

/// Add text to the end of a file, or create it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Append {
    path: PathBuf,
    content: String,
    /// Fail unless the file still has this SHA-256, from a read
    expected_sha256: Option<String>,
    /// Go ahead after a warning that this destroys content
    #[serde(default)]
    force: bool,
}

impl Arguments for Append {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let options = WriteOptions::new().append(true).careful(!self.force);
        let change = write(self.path, self.content, options, self.expected_sha256);
        Ok(Reply::of_receipts("", call.perform(change)))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Replacement {
    old_text: String,
    new_text: String,
    replace_all: Option<bool>,
    #[serde(flatten)]
    #[schemars(skip)]
    _others: Others,
}

/// An edit's other keys. Clients add remarks there, which do no harm. An option that is misspelt or
/// misplaced would be ignored, and that does.
#[derive(Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, IgnoredAny>")]
struct Others;

impl TryFrom<BTreeMap<String, IgnoredAny>> for Others {
    type Error = String;

    fn try_from(others: BTreeMap<String, IgnoredAny>) -> Result<Self, String> {
        let is_option =
            |key: &String| ["dry", "preview", "all", "sha256"].iter().any(|word| key.to_lowercase().contains(word));
        match others.into_keys().find(is_option) {
            Some(key) => Err(format!("unknown field `{key}`; an edit has oldText, newText and replaceAll")),
            None => Ok(Self),
        }
    }
}

/// Replace exact text, all edits or none. Each oldText must match once unless replaceAll. Returns a diff.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EditFile {
    path: PathBuf,
    edits: Vec<Replacement>,
    #[serde(default, rename = "dryRun")]
    dry_run: bool,
    /// Fail unless the file still has this SHA-256, from a read
    expected_sha256: Option<String>,
}

impl Arguments for EditFile {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let edit = |edit: Replacement| Edit::new(edit.old_text, edit.new_text).all_if(edit.replace_all == Some(true));
        let edits = self.edits.into_iter().map(edit).collect();
        let change = Change::Edit { path: self.path, edits, expected_sha256: self.expected_sha256 };
        let receipts = if self.dry_run { call.preview(change) } else { call.perform(change) };
        Ok(Reply::of_receipts(&fenced_diff(&receipts), receipts))
    }
}

/// Apply a V4A patch (*** Begin Patch) or unified diff to all of its files or none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Patch {
    patch: String,
    #[serde(default)]
    dry_run: bool,
    /// Go ahead after a warning that this wipes a hidden file
    #[serde(default)]
    force: bool,
}

impl Arguments for Patch {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let change = Change::Patch(self.patch.into_bytes());
        // The caller wrote the diff, and needs it back only as a preview.
        if self.dry_run {
            let receipts = change::perform(&call.guard.dry_run().forced_if(self.force), change);
            return Ok(Reply::of_receipts(&fenced_diff(&receipts), receipts));
        }
        Ok(Reply::of_receipts("", call.perform_with(change, self.force)))
    }
}

/// The reference server's layout. The fence is longer than any run of backticks inside it.
fn fenced_diff(receipts: &[Receipt]) -> String {
    let file = |receipt: &Receipt| {
        let (path, hunks) = (one_line(receipt.path().as_str()), receipt.diff()?.splitn(3, '\n').nth(2)?);
        Some(format!("Index: {path}\n{}\n--- {path}\toriginal\n+++ {path}\tmodified\n{hunks}", "=".repeat(67)))
    };
    let diff: String = receipts.iter().filter_map(file).collect();
    let fence = "`".repeat(diff.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}diff\n{diff}{fence}\n\n")
}

/// Set or unset one key of a dotenv file such as .env.local without reading it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SetEnv {
    path: PathBuf,
    key: String,
    value: Option<String>,
    /// Set it to this many random bytes, in hex, unseen; give no value
    generate: Option<usize>,
    /// Remove the key; give no value
    #[serde(default)]
    unset: bool,
}

impl Arguments for SetEnv {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let Self { path, key, value, generate, unset } = self;
        let receipts = match Change::of_env_key(&path, key, value, generate, unset) {
            Ok(change) => call.perform(change),
            Err(cause) => vec![change::reject(&call.guard, &path, bad_arguments(cause))],
        };
        Ok(Reply::of_receipts("", receipts))
    }
}

/// Create a directory and its parents. An existing one is fine.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CreateDirectory {
    path: String,
}

impl Arguments for CreateDirectory {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let preface = format!("Successfully created directory {}\n", one_line(&self.path));
        Ok(Reply::of_receipts(&preface, call.perform(Change::MakeFolder(self.path.into()))))
    }
}

fn existing(overwrite: bool) -> Existing {
    if overwrite { Existing::Replace } else { Existing::Keep }
}

/// Move or rename a file or directory.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Move {
    source: String,
    destination: String,
    /// Replace a file at the destination
    #[serde(default)]
    overwrite: bool,
    /// Go ahead after a warning that this wipes a hidden file
    #[serde(default)]
    force: bool,
}

impl Arguments for Move {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let preface = format!("Successfully moved {} to {}\n", one_line(&self.source), one_line(&self.destination));
        let change =
            Change::Move { from: self.source.into(), to: self.destination.into(), existing: existing(self.overwrite) };
        Ok(Reply::of_receipts(&preface, call.perform_with(change, self.force)))
    }
}

/// Copy a file, or a directory with all that it holds.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CopyFile {
    source: PathBuf,
    destination: PathBuf,
    /// Replace a file at the destination
    #[serde(default)]
    overwrite: bool,
    /// Go ahead after a warning that this wipes a hidden file
    #[serde(default)]
    force: bool,
}

impl Arguments for CopyFile {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let change = Change::Copy { from: self.source, to: self.destination, existing: existing(self.overwrite) };
        Ok(Reply::of_receipts("", call.perform_with(change, self.force)))
    }
}

/// Delete a file, link or empty directory, or with recursive a whole directory.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Delete {
    path: PathBuf,
    #[serde(default)]
    recursive: bool,
    /// Go ahead after a warning that this wipes a hidden file
    #[serde(default)]
    force: bool,
}

impl Arguments for Delete {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let change = if self.recursive { Change::RemoveAll(self.path) } else { Change::Remove(self.path) };
        Ok(Reply::of_receipts("", call.perform_with(change, self.force)))
    }
}
