//! The other half of the Hermes plugin: its questions, and their answers.

use std::path::Path;

use serde_json::{Value, json};

use super::files::{self, error_result, other_version};
use super::{commands, search};
use crate::agents::agent::Agent;
use crate::agents::hook::context::Hook;
use crate::agents::hook::unknown_tool;
use crate::agents::payload::{Intent, Payload, is_set, number};
use crate::agents::protocol::Tool;
use crate::decision::Access;
use crate::error::{Code, Failure};
use crate::footer;
use crate::guard::Guard;
use crate::guard::change::{self, Change};
use crate::receipt::{Receipt, footers};

/// Before a command, once at the `stage` where Hermes can `ask` and once where it will `run`.
const COMMAND: &str = "plugin_command";
/// After a command. Answered with its `footer`, if it has one, and as [`RESULT`] is.
const COMMAND_DONE: &str = "plugin_command_done";
/// Before a file tool.
pub(super) const FILE_ADMIT: &str = "plugin_file_admit";
/// In place of a step that touches the disk.
const FILE_STEP: &str = "plugin_file_step";
/// After a file tool. Answered as [`COMMAND_DONE`] is.
const FILE_DONE: &str = "plugin_file_done";
/// After a search on another machine. Answered with the `result` to show.
const SEARCH_RESULT: &str = "plugin_search_result";
/// Before any other tool. Answered with `block`, if it is refused.
const OTHER_TOOL: &str = "plugin_other_tool";
/// After any other tool that Hermes ran itself. Answered with the `masked` result, if it held a secret.
const RESULT: &str = "plugin_result";
/// One of the plugin's own tools. Answered with its `result`.
const ENV_TOOL: &str = "plugin_env_tool";
/// Answered with `context` for the model, if the user has taken something back.
const TURN_START: &str = "plugin_turn_start";
/// Answered with the turn's `footer`.
const TURN_END: &str = "plugin_turn_end";

pub(super) fn answer(hermes: &dyn Agent, hook: &Hook<'_>, payload: &Payload) -> Result<Value, Failure> {
    let tool = payload.tool_name.as_ref().and_then(|name| hermes.tool(name, &payload.tool_input));
    let is_script = payload.tool_name.as_deref() == Some("execute_code");
    let guard = hook.guard(payload, if is_script { Some(Tool::Shell) } else { tool })?;
    let guard = &guard.forced_if(is_set(&payload.tool_input["force"]));
    let intent = || payload.intent(tool.ok_or_else(other_version)?, guard);
    let result = &payload.extra["result"];
    let mut reply = match payload.hook_event_name.as_str() {
        TURN_END => {
            guard.history().label_turn(hermes.name(), None)?;
            let report = Some(guard.end_turn()?.to_string()).filter(|report| !report.is_empty());
            json!({"footer": Vec::from_iter(hook.escape_notice().into_iter().chain(report)).join("\n")})
        }
        TURN_START => {
            guard.history().label_turn(hermes.name(), payload.extra["prompt"].as_str())?;
            json!({"context": guard.history().news_of_undos()?})
        }
        RESULT => json!({"masked": masked_result(guard, result)}),
        OTHER_TOOL => json!({"block": unknown_tool::objection(hook, payload)?}),
        ENV_TOOL => env_tool(guard, payload)?,
        COMMAND => match commands::command_of(hermes, guard, payload)? {
            Some(text) => commands::judge(hermes, hook, guard, payload, &text)?,
            None => json!({}),
        },
        COMMAND_DONE => {
            // The output of `execute_code` has not been masked by its sandbox, which knew these.
            let granted = crate::sandbox::grants::by_policy(guard.own_project())?;
            guard.own_project().learn_credentials(granted.paths(Access::Read).chain(granted.paths(Access::Write)));
            let command = commands::command_of(hermes, guard, payload)?;
            let footer = command.and_then(|_| guard.history().end_call(&payload.call(), hermes.exit_status(payload)));
            let footer = hook.escape_alarm(payload).into_iter().chain(footer).reduce(|a, b| format!("{a}\n{b}"));
            json!({"footer": footer, "masked": masked_result(guard, result)})
        }
        FILE_ADMIT => match intent() {
            Ok(intent) => files::admit(guard, hook.options(), payload, intent)?,
            // The arguments are the model's, and so is the mistake.
            Err(failure) if tool.is_some() => error_result(&footer::remark(format_args!(
                "NOT DONE: {failure}. Call the tool again with its arguments."
            ))),
            Err(failure) => return Err(failure),
        },
        FILE_STEP => files::step(guard, payload, intent()?)?,
        FILE_DONE => match intent()? {
            Intent::Change(change) if payload.extra["backend"] == "local" => {
                let (footer, own) = files::conclude(guard, payload, change)?;
                let own = own.map(|own| json!(own.to_string()));
                json!({"footer": footer, "masked": masked_result(guard, own.as_ref().unwrap_or(result)).or(own)})
            }
            _ => json!({"masked": masked_result(guard, result)}),
        },
        SEARCH_RESULT => json!({"result": search::without_protected(guard, result.as_str().unwrap_or_default())?}),
        _ => return Err(other_version()),
    };
    for key in ["result", "footer", "block", "ask", "page", "found"] {
        if let Some(shown) = reply.get_mut(key) {
            guard.own_project().masker().mask_json(shown);
        }
    }
    Ok(reply)
}

/// Most results are JSON inside a string, which must still be JSON afterwards.
fn masked_result(guard: &Guard, result: &Value) -> Option<Value> {
    let inner = result.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()).filter(Value::is_object);
    let is_nested = inner.is_some();
    let mut masked = inner.unwrap_or_else(|| result.clone());
    guard.exit_masker()?.mask_json(&mut masked).then(|| if is_nested { json!(masked.to_string()) } else { masked })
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
        Ok(change) => change::perform(guard, change),
        Err(cause) => vec![change::reject(guard, path, Failure::new(Code::InvalidInput, cause))],
    };
    let footer = footers(&receipts);
    let has_landed = receipts.iter().all(Receipt::is_verified);
    Ok(if has_landed { json!({"result": {"success": true, "footer": footer}}) } else { error_result(&footer) })
}
