//! The plugin of the first release, which hands over its file tools whole. It may still be loaded in a running Hermes.

use serde_json::{Value, json};

use super::files::{error_result, other_version, remote_file_tool};
use super::{read, search};
use crate::agents::payload::{Intent, Payload};
use crate::error::Failure;
use crate::footer;
use crate::guard::Guard;
use crate::receipt::{Action, Receipt, footers};
use crate::request::foreign::{self, Refusal};
use crate::request::{self, Change, content};

pub(super) fn file_tool(guard: &Guard, payload: &Payload, intent: Intent) -> Result<Value, Failure> {
    if payload.extra["backend"] != "local" {
        return remote_file_tool(guard, payload, intent);
    }
    Ok(match intent {
        Intent::Read(path) => match foreign::admit_read(guard, &path) {
            Err(Refusal(reason)) => error_result(&reason),
            Ok(_) if let Ok(Some((text, size))) = content::utf16_text(guard, &path) => {
                json!({"result": read::page(&text, size, &payload.tool_input)})
            }
            // Hermes converts documents and numbers lines. It is given the very path that was judged.
            Ok(decision) => {
                let mut args = payload.tool_input.clone();
                args["path"] = json!(decision.resolved);
                json!({"args": args})
            }
        },
        Intent::Search { paths, glob } => {
            match search::search(guard, &paths[0], glob.as_deref(), &payload.tool_input) {
                Ok(result) => json!({"result": result}),
                Err(error) => error_result(&footer::cli::not_searched(error)),
            }
        }
        Intent::Change(change) => json!({"result": perform(guard, change)}),
        Intent::ReadMany(_) | Intent::Command(_) => return Err(other_version()),
    })
}

/// Hermes' result for a write says whether it made parents, and that for a patch has a diff.
fn perform(guard: &Guard, change: Change) -> Value {
    let lacks_parent = match &change {
        Change::Write { path, .. } => Some(guard.resolved(path).parent().is_some_and(|parent| !parent.exists())),
        _ => None,
    };
    let receipts = request::perform(guard, change);
    let landed = receipts.iter().all(Receipt::is_verified);
    let verified = || receipts.iter().filter(|receipt| receipt.is_verified());
    let paths =
        |action| -> Vec<_> { verified().filter(|receipt| receipt.action() == action).map(Receipt::path).collect() };
    let mut result = match lacks_parent {
        Some(lacked_parent) => json!({
            "bytes_written": receipts.iter().filter_map(Receipt::bytes).sum::<u64>(),
            "dirs_created": landed && lacked_parent,
        }),
        None => json!({
            "success": landed,
            "diff": receipts.iter().filter_map(Receipt::diff).collect::<String>(),
            "files_created": paths(Action::Created),
            "files_deleted": paths(Action::Deleted),
        }),
    };
    result["files_modified"] = json!(verified().map(Receipt::path).collect::<Vec<_>>());
    if let [receipt] = &receipts[..] {
        result["resolved_path"] = json!(receipt.path());
    }
    if !landed {
        result["error"] = json!(footers(&receipts));
    }
    result["footer"] = json!(footers(&receipts));
    result
}
