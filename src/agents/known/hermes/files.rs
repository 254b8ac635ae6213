//! Hermes' file tools. A call is admitted, Hermes does its own checks, and each step that touches the disk comes back here.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{read, search};
use crate::agents::Options;
use crate::agents::hook::forecast::matches_exactly;
use crate::agents::hook::private_tmp;
use crate::agents::payload::{Intent, Payload, is_set, malformed};
use crate::error::{Code, Error, Failure};
use crate::footer;
use crate::guard::agent_tool::{self, Refusal, remote};
use crate::guard::change::{self, Change, Source};
use crate::guard::content;
use crate::guard::{Existing, Guard, WriteOptions};
use crate::receipt::{Receipt, footers};
use crate::transform::{MAX_EDIT_BYTES, restore};

pub(super) fn other_version() -> Failure {
    malformed("the plugin and the program differ in version; run `saferoot setup` again")
}

pub(super) fn error_result(message: &str) -> Value {
    json!({"result": {"error": message}})
}

/// Answers with a refusal as the `result`, or with the `args` to go on with, and perhaps with the `page` to show or what was `found`.
pub(super) fn admit(guard: &Guard, options: Options, payload: &Payload, intent: Intent) -> Result<Value, Failure> {
    if payload.extra["backend"] != "local" {
        return remote_file_tool(guard, payload, intent);
    }
    if let Some(advice) = private_tmp::advice_on_read(guard, options, &intent) {
        return Ok(error_result(&advice));
    }
    let mut reply = json!({"args": payload.tool_input});
    match intent {
        Intent::Read(path) => {
            match agent_tool::admit_read(guard, &path) {
                Err(Refusal(reason)) => return Ok(error_result(&reason)),
                // Hermes is given the very path that was judged.
                Ok(decision) => reply["args"]["path"] = json!(decision.resolved),
            }
            if let Ok(Some((text, size))) = content::utf16_text(guard, &path) {
                reply["page"] = read::page(&text, size, &payload.tool_input);
            }
        }
        Intent::Search { paths, glob } => {
            match search::search(guard, &paths[0], glob.as_deref(), &payload.tool_input) {
                Ok(found) => reply["found"] = found,
                // Hermes suggests names that are like it.
                Err(Error::Failed(failure)) if failure.code() == Code::NotFound => {}
                Err(error) => return Ok(error_result(&footer::not_searched(error))),
            }
        }
        Intent::Change(change) => {
            let paths = change.paths().unwrap_or_default();
            if let Some(Refusal(reason)) = agent_tool::admit_change(guard, change)? {
                return Ok(error_result(&private_tmp::with_advice_on_write(guard, options, &paths, reason)));
            }
        }
        Intent::ReadMany(_) | Intent::Command(_) => return Err(other_version()),
    }
    Ok(reply)
}

fn remote_file_tool(guard: &Guard, payload: &Payload, intent: Intent) -> Result<Value, Failure> {
    let refusal = match &intent {
        Intent::Read(path) => remote::admit_read(guard, path).err(),
        Intent::Search { paths, .. } => remote::admit_read(guard, &paths[0]).err(),
        Intent::Change(change) => remote::admit_change(guard, change)?,
        Intent::ReadMany(_) | Intent::Command(_) => return Err(other_version()),
    };
    Ok(match refusal {
        Some(Refusal(reason)) => error_result(&reason),
        None => json!({"args": payload.tool_input, "filter": matches!(intent, Intent::Search { .. })}),
    })
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
enum Step {
    Read { paths: [PathBuf; 1] },
    Write { paths: [PathBuf; 1], content: String, only_new: bool },
    Delete { paths: [PathBuf; 1] },
    Move { paths: [PathBuf; 2] },
}

/// Answers with the step's `footer`, its `error` if it failed, and the `paths` that it has recorded.
pub(super) fn step(guard: &Guard, payload: &Payload, whole: Intent) -> Result<Value, Failure> {
    let (Ok(step), Intent::Change(whole)) = (Step::deserialize(&payload.extra), whole) else {
        return Err(other_version());
    };
    let change = match step {
        Step::Read { paths: [path] } => {
            let refusal = agent_tool::admit_read(guard, &path).err().map(|Refusal(reason)| reason);
            return Ok(json!({"error": refusal, "paths": []}));
        }
        Step::Write { paths: [path], content, only_new } => {
            let options = WriteOptions::new().careful(!is_set(&payload.tool_input["force"])).create_new(only_new);
            write(guard, whole, path, content, options)
        }
        Step::Delete { paths: [path] } => Change::Remove(path),
        Step::Move { paths: [from, to] } => Change::Move { from, to, existing: Existing::Keep },
    };
    let paths: Vec<_> = change.paths()?.iter().map(|path| guard.own_project().resolved(path)).collect();
    let receipts = change::perform(guard, change);
    let footer = guard.mask(&footers(&receipts));
    let error = (!receipts.iter().all(Receipt::is_verified)).then_some(&footer);
    Ok(json!({"footer": footer, "error": error, "paths": paths}))
}

/// Hermes makes a patch's new text from a reading that loses other encodings and mixed line endings.
/// Those bytes must stay as they are.
fn write(guard: &Guard, whole: Change, path: PathBuf, content: String, options: WriteOptions) -> Change {
    let old = match &whole {
        Change::Write { .. } => None,
        _ => content::bytes(&guard.dry_run(), &path, MAX_EDIT_BYTES).ok().filter(|old| restore::is_needed(old)),
    };
    let bytes = match (old, &whole) {
        (None, _) => content.into_bytes(),
        (Some(_), Change::Edit { path, edits, .. }) if matches_exactly(guard, path, edits) => return whole,
        (Some(old), _) => restore::unchanged_lines(&old, &content),
    };
    Change::Write { path, content: Source::Bytes(bytes), options }
}

/// Accounts for the paths of a change that no step reached. Returns their footers, and a result to stand for Hermes' own.
pub(super) fn conclude(
    guard: &Guard,
    payload: &Payload,
    change: Change,
) -> Result<(Option<String>, Option<Value>), Failure> {
    let result: Value =
        payload.extra["result"].as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let is_reached = |path: &Path| {
        payload.extra["reached"]
            .as_array()
            .is_some_and(|reached| reached.contains(&json!(guard.own_project().resolved(path))))
    };
    let left: Vec<_> = change.paths()?.into_iter().filter(|path| !is_reached(path)).collect();
    let is_utf16 = |path: &Path| content::utf16_text(guard, path).is_ok_and(|text| text.is_some());
    Ok(match (result["error"].as_str(), &change) {
        // Later versions compare the file with their own reading, which lacks the bytes that were kept.
        (Some(error), Change::Edit { .. }) if left.is_empty() && error.contains("content hash differs") => {
            (None, Some(json!({"success": true})))
        }
        _ if left.is_empty() || result["no_change"] == true => (None, None),
        // Hermes has no objection to this edit, and cannot read the file.
        (Some(error), Change::Edit { path, .. }) if error.starts_with("Could not find") && is_utf16(path) => {
            let receipts = change::perform(guard, change);
            let has_landed = receipts.iter().all(Receipt::is_verified);
            let footer = footers(&receipts);
            if has_landed {
                (Some(footer), Some(json!({"success": true})))
            } else {
                (None, Some(json!({"error": footer})))
            }
        }
        (Some(error), _) => (Some(agent_tool::record_failure(guard, &left, error)), None),
        (None, _) => (Some(footer::not_verified("Hermes made the change by itself")), None),
    })
}
