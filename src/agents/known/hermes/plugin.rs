//! The other half of the Hermes plugin. It turns the plugin's questions into requests, and their
//! outcomes into Hermes' result shapes.

use serde_json::{Value, json};

use super::{read, search};
use crate::agents::agent::Agent;
use crate::agents::payload::{Intent, Payload, malformed};
use crate::error::Failure;
use crate::footer;
use crate::guard::{Guard, GuardBuilder};
use crate::receipt::{Action, Receipt, footers};
use crate::request::command::{self, Clearance, Prompt};
use crate::request::foreign::{self, Refusal, remote};
use crate::request::{self, Change, content};
use crate::settings::approvals::ApprovalMode;
use crate::text::{sha256_hex, shell_words};

/// Before a terminal command, once at the `stage` where Hermes can `ask` and once where it will `run`.
/// Answered with `block`, `ask` or neither, and the `command` to run.
const COMMAND: &str = "plugin_command";
/// After a terminal command. Answered with its `footer`, if it has one.
const COMMAND_DONE: &str = "plugin_command_done";
/// In place of a file tool. Answered with its `result`, or with the `args` to run Hermes' own on.
pub(super) const FILE_TOOL: &str = "plugin_file_tool";
/// After a search on another machine. Answered with the `result` to show.
const SEARCH_RESULT: &str = "plugin_search_result";
/// Answered with the turn's `footer`.
const TURN_END: &str = "plugin_turn_end";

pub(super) fn answer(hermes: &dyn Agent, builder: &GuardBuilder, payload: &Payload) -> Result<Value, Failure> {
    let event = payload.hook_event_name.as_str();
    if event == TURN_END {
        return Ok(json!({"footer": payload.guard(builder, None)?.end_turn()?.to_string()}));
    }
    let Some(tool) = payload.tool_name.as_ref().and_then(|name| hermes.tool(name, &payload.tool_input)) else {
        return Ok(json!({}));
    };
    let guard = payload.guard(builder, Some(tool))?;
    let intent = payload.intent(tool, &guard)?;
    let backend = payload.extra["backend"].as_str().ok_or_else(|| malformed("`backend` is missing"))?;
    match (event, intent) {
        (COMMAND, Intent::Command(text)) => terminal(hermes, &guard, payload, backend, &text),
        (COMMAND_DONE, _) => Ok(json!({"footer": guard.end_call(&payload.call(), hermes.exit_status(payload))})),
        (FILE_TOOL, intent) if backend == "local" => local_file_tool(&guard, payload, intent),
        (FILE_TOOL, intent) => remote_file_tool(&guard, payload, intent),
        (SEARCH_RESULT, _) => {
            let result = payload.extra["result"].as_str().unwrap_or_default();
            Ok(json!({"result": search::without_protected(&guard, result)?}))
        }
        _ => Err(other_version()),
    }
}

fn other_version() -> Failure {
    malformed("the plugin and the program differ in version; run `saferoot install hermes` again")
}

fn error_result(message: &str) -> Value {
    json!({"result": {"error": message}})
}

fn local_file_tool(guard: &Guard, payload: &Payload, intent: Intent) -> Result<Value, Failure> {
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
        Intent::Search { path, glob } => match search::search(guard, &path, glob.as_deref(), &payload.tool_input) {
            Ok(result) => json!({"result": result}),
            Err(error) => error_result(&footer::cli::not_searched(error)),
        },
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

fn remote_file_tool(guard: &Guard, payload: &Payload, intent: Intent) -> Result<Value, Failure> {
    let refusal = match &intent {
        Intent::Read(path) | Intent::Search { path, .. } => remote::admit_read(guard, path).err(),
        Intent::Change(change) => remote::admit_change(guard, change)?,
        Intent::ReadMany(_) | Intent::Command(_) => return Err(other_version()),
    };
    Ok(match refusal {
        Some(Refusal(reason)) => error_result(&reason),
        None => json!({"args": payload.tool_input, "filter": matches!(intent, Intent::Search { .. })}),
    })
}

fn terminal(hermes: &dyn Agent, guard: &Guard, payload: &Payload, backend: &str, text: &str) -> Result<Value, Failure> {
    let approvals = hermes.approvals(guard)?.backend(backend);
    let is_yolo = payload.extra["yolo"] == true;
    approvals.set_yolo(is_yolo);
    // With prompts off Hermes would pass an ask without showing it to anyone.
    let prompts_are_off = is_yolo || approvals.settings()?.mode == ApprovalMode::Off;
    let prompt = if prompts_are_off { Prompt::Unavailable } else { Prompt::Available };
    // The first release's plugin names no stage, and never reports a command's end.
    let stage = payload.extra["stage"].as_str();
    let is_confined = payload.extra["confine"] == true && backend == "local";
    let run = if is_confined { confined(guard, text, stage.is_some())? } else { text.to_owned() };
    let clearance = command::clear(&approvals, text, prompt)?;
    match (stage, &clearance) {
        (Some("run"), _) => command::begin(guard, &approvals, &clearance, &payload.call()),
        (Some(_), Clearance::Granted(_)) => {}
        _ => command::record(guard, &approvals, &clearance),
    }
    Ok(match clearance {
        Clearance::Granted(_) => json!({"command": run}),
        Clearance::Denied(message) => json!({"block": message}),
        Clearance::Ask(judgement) => {
            let needs_person = judgement.is_for_a_person_alone;
            // Hermes remembers an "always" by this key.
            let key = if needs_person { sha256_hex(text.as_bytes()) } else { judgement.categories.join("; ") };
            json!({"ask": command::question(&judgement), "key": key, "needs_person": needs_person, "command": run})
        }
    })
}

/// A shell line that runs `text` confined, and then follows it to the folder where it ended. The
/// approval has been given by then, so the inner gate only repeats the denials.
fn confined(guard: &Guard, text: &str, is_watched: bool) -> Result<String, Failure> {
    let mut words = crate::run::same_guard_words(guard)?;
    words.extend(["run", "--yolo", "--report-folder"].map(str::to_owned));
    words.extend(is_watched.then(|| "--watched".to_owned()));
    words.extend(["--", text].map(str::to_owned));
    Ok(format!(
        "{{ saferoot_folder=$({} 3>&1 1>&4 4>&-); saferoot_status=$?; }} 4>&1; \
         cd -- \"${{saferoot_folder:-.}}\"; (exit $saferoot_status)",
        shell_words(&words)
    ))
}
