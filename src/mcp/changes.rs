//! The tools that change things.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Deserialize;
use serde_json::json;

use super::reply::Reply;
use super::{Call, bad_arguments};
use crate::error::{Error, Failure};
use crate::guard::Undo;
use crate::guard::{Guard, WriteOptions};
use crate::receipt::Receipt;
use crate::text::one_line;
use crate::transform::Edit;

/// The journal ids of what this connection has done, oldest first, and whether each is an undo.
#[derive(Default)]
pub(super) struct OwnChanges(Mutex<Vec<(u64, bool)>>);

impl OwnChanges {
    fn list(&self) -> MutexGuard<'_, Vec<(u64, bool)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Call {
    fn conclude(&self, preface: &str, receipts: Vec<Receipt>) -> Reply {
        let landed =
            receipts.iter().filter(|receipt| receipt.is_verified() && receipt.action() != crate::Action::Unchanged);
        let mut own = self.own.list();
        own.extend(landed.filter_map(Receipt::id).map(|id| (id, self.name == "undo")));
        own.dedup();
        Reply::of_receipts(preface, receipts)
    }

    fn guard_unless_dry(&mut self) -> Result<Guard, Failure> {
        Ok(if self.flag("dryRun")? { self.guard.dry_run() } else { self.guard.clone() })
    }
}

pub(super) fn write(call: &mut Call) -> Result<Reply, Error> {
    let (path, content, expected): (_, String, Option<String>) =
        (call.path()?, call.take("content")?, call.take("expected_sha256")?);
    let appends = call.name == "append_file";
    let options = expected.into_iter().fold(WriteOptions::new().append(appends), WriteOptions::expect_sha256);
    let receipt = call.guard.write_bytes(Path::new(&path), content.as_bytes(), &options);
    let preface = if appends { String::new() } else { format!("Successfully wrote to {}\n", one_line(&path)) };
    Ok(call.conclude(&preface, vec![receipt]))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EditArgument {
    old_text: String,
    new_text: String,
    #[serde(default)]
    replace_all: bool,
}

pub(super) fn edit(call: &mut Call) -> Result<Reply, Error> {
    let (path, edits, expected): (_, Vec<EditArgument>, Option<String>) =
        (call.path()?, call.take("edits")?, call.take("expected_sha256")?);
    let edits: Vec<Edit> =
        edits.into_iter().map(|edit| Edit::new(edit.old_text, edit.new_text).all_if(edit.replace_all)).collect();
    let receipts = vec![call.guard_unless_dry()?.edit_expecting(Path::new(&path), &edits, expected.as_deref())];
    Ok(call.conclude(&fenced_diff(&receipts), receipts))
}

pub(super) fn patch(call: &mut Call) -> Result<Reply, Error> {
    let guard = call.guard_unless_dry()?;
    let receipts = guard.patch(call.take::<String>("patch")?);
    // The caller wrote the diff, and needs it back only as a preview.
    Ok(call.conclude(
        &if receipts.iter().any(|receipt| receipt.dry_run) { fenced_diff(&receipts) } else { String::new() },
        receipts,
    ))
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

pub(super) fn set_env(call: &mut Call) -> Result<Reply, Error> {
    let (path, key): (_, String) = (call.path()?, call.take("key")?);
    let receipt = match (call.take::<Option<String>>("value")?, call.flag("unset")?) {
        (Some(value), false) => call.guard.set_env(path, &key, &value),
        (None, true) => call.guard.unset_env(path, &key),
        _ => return Err(bad_arguments("give either `value` or `unset`").into()),
    };
    Ok(call.conclude("", vec![receipt]))
}

pub(super) fn create_directory(call: &mut Call) -> Result<Reply, Error> {
    let path = call.path()?;
    Ok(call
        .conclude(&format!("Successfully created directory {}\n", one_line(&path)), vec![call.guard.create_dir(&path)]))
}

pub(super) fn rename(call: &mut Call) -> Result<Reply, Error> {
    let (from, to): (String, String) = (call.take("source")?, call.take("destination")?);
    Ok(call.conclude(
        &format!("Successfully moved {} to {}\n", one_line(&from), one_line(&to)),
        vec![call.guard.rename(&from, &to)],
    ))
}

pub(super) fn delete(call: &mut Call) -> Result<Reply, Error> {
    let path = call.path()?;
    let receipt = if call.flag("recursive")? { call.guard.remove_all(path) } else { call.guard.remove(path) };
    Ok(call.conclude("", vec![receipt]))
}

/// Goes by this connection's own list, since a session's name can be shared.
pub(super) fn undo(call: &mut Call) -> Result<Reply, Error> {
    let (id, all): (Option<u64>, _) = (call.take("id")?, call.flag("all")?);
    let own: Vec<u64> = call.own.list().iter().map(|(id, _)| *id).collect();
    let which = id.map_or(if all { Undo::Session } else { Undo::LastOfSession }, Undo::Id);
    let receipts = call.guard.undo_among(which, Some(&own))?;
    Ok(call.conclude("", receipts))
}

pub(super) fn footer(call: &mut Call) -> Result<Reply, Error> {
    let report = if call.flag("end_turn")? { call.guard.end_turn()? } else { call.guard.turn_report()? };
    let text = if report.all_landed() { "Every change landed.".to_owned() } else { report.to_string() };
    Ok(Reply::text(text).with(json!({"count": report.lines.len(), "lines": report.lines})))
}
