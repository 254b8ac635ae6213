//! The other half of the Hermes plugin. It turns the plugin's questions into requests, and their
//! outcomes into Hermes' result shapes.

use std::path::Path;

use serde_json::{Value, json};

use super::{read, search};
use crate::agents::agent::Agent;
use crate::agents::payload::{Intent, Payload, is_set, malformed, number};
use crate::error::{Code, Failure};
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
/// After a terminal command. Answered with its `footer`, if it has one, and as [`RESULT`] is.
const COMMAND_DONE: &str = "plugin_command_done";
/// In place of a file tool. Answered with its `result`, or with the `args` to run Hermes' own on.
pub(super) const FILE_TOOL: &str = "plugin_file_tool";
/// After a search on another machine. Answered with the `result` to show.
const SEARCH_RESULT: &str = "plugin_search_result";
/// After any other tool that Hermes ran itself. Answered with the `masked` result, if it held a secret.
const RESULT: &str = "plugin_result";
/// One of the plugin's own tools. Answered with its `result`.
const ENV_TOOL: &str = "plugin_env_tool";
/// Answered with the turn's `footer`.
const TURN_END: &str = "plugin_turn_end";

pub(super) fn answer(hermes: &dyn Agent, builder: &GuardBuilder, payload: &Payload) -> Result<Value, Failure> {
    let event = payload.hook_event_name.as_str();
    let tool = payload.tool_name.as_ref().and_then(|name| hermes.tool(name, &payload.tool_input));
    let guard = payload.guard(builder, tool)?;
    let mut reply = match (event, tool) {
        (TURN_END, _) => json!({"footer": guard.end_turn()?.to_string()}),
        (RESULT, _) => json!({"masked": masked_result(&guard, &payload.extra["result"])}),
        (ENV_TOOL, _) => env_tool(&guard, payload)?,
        (_, Some(tool)) => built_in_tool(hermes, &guard, payload, payload.intent(tool, &guard)?)?,
        (_, None) => json!({}),
    };
    if let Some(result) = reply.get_mut("result") {
        guard.masker().mask_json(result);
    }
    Ok(reply)
}

fn built_in_tool(hermes: &dyn Agent, guard: &Guard, payload: &Payload, intent: Intent) -> Result<Value, Failure> {
    let backend = payload.extra["backend"].as_str().ok_or_else(|| malformed("`backend` is missing"))?;
    match (payload.hook_event_name.as_str(), intent) {
        (COMMAND, Intent::Command(text)) => terminal(hermes, guard, payload, backend, &text),
        (COMMAND_DONE, _) => Ok(json!({
            "footer": guard.end_call(&payload.call(), hermes.exit_status(payload)),
            "masked": masked_result(guard, &payload.extra["result"]),
        })),
        (FILE_TOOL, intent) if backend == "local" => local_file_tool(guard, payload, intent),
        (FILE_TOOL, intent) => remote_file_tool(guard, payload, intent),
        (SEARCH_RESULT, _) => {
            let result = payload.extra["result"].as_str().unwrap_or_default();
            Ok(json!({"result": search::without_protected(guard, result)?}))
        }
        _ => Err(other_version()),
    }
}

/// Most results are JSON inside a string, which must still be JSON afterwards.
fn masked_result(guard: &Guard, result: &Value) -> Option<Value> {
    let inner = result.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()).filter(Value::is_object);
    let is_nested = inner.is_some();
    let mut masked = inner.unwrap_or_else(|| result.clone());
    guard.masker().mask_json(&mut masked).then(|| if is_nested { json!(masked.to_string()) } else { masked })
}

/// `env_keys` and `set_env`.
fn env_tool(guard: &Guard, payload: &Payload) -> Result<Value, Failure> {
    if payload.extra["backend"] != "local" {
        return Ok(error_result(&footer::remark("this tool works only with the local terminal backend")));
    }
    let input = &payload.tool_input;
    let Some(path) = input["path"].as_str().map(Path::new) else { return Ok(error_result("`path` is required")) };
    if payload.tool_name()? == "env_keys" {
        return Ok(match guard.env_keys(path) {
            Ok(keys) => json!({"result": keys}),
            Err(error) => error_result(&footer::remark(error)),
        });
    }
    let key = input["key"].as_str().unwrap_or_default().to_owned();
    // Models send a port or a flag as what it is.
    let value = match &input["value"] {
        Value::Null => None,
        value => Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned)),
    };
    let receipts = match Change::of_env_key(path, key, value, number(&input["generate"]), is_set(&input["unset"])) {
        Ok(change) => request::perform(guard, change),
        Err(cause) => vec![request::reject(guard, path, Failure::new(Code::InvalidInput, cause))],
    };
    let footer = footers(&receipts);
    let has_landed = receipts.iter().all(Receipt::is_verified);
    Ok(if has_landed { json!({"result": {"success": true, "footer": footer}}) } else { error_result(&footer) })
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
            let needs_person = judgement.is_asked_each_time();
            // Hermes remembers "session" and "always" by this key.
            let key = sha256_hex(text.as_bytes());
            let ask = format!("{} (\"always\" allows this exact command, and no other)", command::question(&judgement));
            json!({"ask": ask, "key": key, "needs_person": needs_person, "command": run})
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
