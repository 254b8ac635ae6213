//! Hermes' `terminal`, `execute_code` and `process`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::files::other_version;

use crate::agents::agent::Agent;
use crate::agents::hook::context::Hook;
use crate::agents::hook::session::RECORDS_FOLDER;
use crate::agents::options::Setup;
use crate::agents::payload::{Payload, malformed};
use crate::agents::shell::INSIDE;
use crate::approvals::{CommandVerdict, INLINE_SCRIPT, Judgement, Outline};
use crate::command::{self, Asker, Clearance, Prompt};
use crate::error::Failure;
use crate::guard::Guard;
use crate::history::Runner;
use crate::settings::approvals::ApprovalMode;
use crate::text::{sha256_hex, shell_words, utf8};

/// The plugin asks twice about a command: where Hermes can put a question, and where it will start it.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stage {
    Ask,
    Run,
}

/// Whether this is the tool that types into a running process.
fn types(tool: &str) -> bool {
    ["process", "process_manage"].contains(&tool)
}

/// The shell command that a call comes to. `None` if it only looks at a process, or types what is no command.
pub(super) fn command_of(hermes: &dyn Agent, guard: &Guard, payload: &Payload) -> Result<Option<String>, Failure> {
    let text = |key: &str| {
        payload.tool_input[key]
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| malformed(format_args!("`{key}` is not text")))
    };
    Ok(match payload.tool_name()? {
        "execute_code" => {
            // Hermes has its own question about a script. One in a file would get none from us.
            let inline = shell_words(&["python3".to_owned(), "-c".to_owned(), text("code")?]);
            let judgement = hermes.approvals(guard)?.test(&inline)?;
            let is_only_a_script = judgement.verdict == CommandVerdict::AskApproval
                && judgement.protected_paths.is_empty()
                && judgement.categories == [INLINE_SCRIPT];
            Some(if is_only_a_script { "python3 execute_code.py".to_owned() } else { inline })
        }
        name if types(name) && matches!(payload.tool_input["action"].as_str(), Some("write" | "submit")) => {
            // The process may be a shell. An answer to a prompt is harmless as a command, or is none.
            let typed = text("data").unwrap_or_default();
            (!typed.trim().is_empty() && is_command(hermes, guard, &typed)?).then_some(typed)
        }
        name if types(name) => None,
        _ => Some(text("command")?),
    })
}

/// Text that cannot be parsed is none, unless the part that can is refused.
fn is_command(hermes: &dyn Agent, guard: &Guard, typed: &str) -> Result<bool, Failure> {
    let is_parsed = Outline::of(typed, guard.environment()).calls.is_some();
    Ok(is_parsed || !hermes.approvals(guard)?.test(typed)?.is_for_a_person_alone)
}

/// Answers with `block`, `ask` or neither, and with what starts the command if it is to be confined.
pub(super) fn judge(
    hermes: &dyn Agent,
    hook: &Hook<'_>,
    guard: &Guard,
    payload: &Payload,
    text: &str,
) -> Result<Value, Failure> {
    let backend = payload.extra["backend"].as_str().ok_or_else(|| malformed("`backend` is missing"))?;
    let stage = Stage::deserialize(&payload.extra["stage"]).map_err(|_| other_version())?;
    let level = if backend == "local" { hook.options().level() } else { None };
    if let Some(refusal) = level.and_then(|_| hook.refusal_after_escape()) {
        return Ok(json!({"block": refusal}));
    }
    let mut approvals = hermes.approvals(guard)?.backend(backend);
    if level.is_some() {
        approvals = hook.with_grants(guard, approvals)?;
    }
    let is_yolo = payload.extra["yolo"] == true;
    approvals.set_yolo(is_yolo);
    // With prompts off Hermes would pass an ask without showing it to anyone.
    let prompts_are_off = is_yolo || approvals.settings()?.mode == ApprovalMode::Off;
    let prompt = if prompts_are_off { Prompt::Unavailable } else { Prompt::Available };
    let cleared = match command::approve(guard, &approvals, text, Asker::Agent(prompt), payload.checkpointing())? {
        Clearance::Cleared(cleared) => cleared,
        Clearance::Denied(approval) => return Ok(json!({"block": approval.message})),
    };
    let mut reply = match cleared.question() {
        Some(asked) => question(&asked, cleared.judgement(), text, level.is_some()),
        None => json!({}),
    };
    reply["command"] = json!(text);
    if level.is_some() && stage == Stage::Run && !types(payload.tool_name()?) {
        let key = hook.prepare_shell(guard, payload, text, cleared.opened_paths())?;
        let enter = enter_words(hook, guard, &key, text)?;
        reply["records"] = json!(hook.own_folder()?.join(RECORDS_FOLDER));
        reply["line"] = json!(foreground_line(&enter));
        reply["enter"] = json!(enter);
        reply["opens_paths"] = json!(!cleared.opened_paths().is_empty());
    }
    match stage {
        Stage::Run => {
            if let Err(refusal) = cleared.begin(Runner::Agent(&payload.call()), true) {
                return Ok(json!({"block": refusal.message}));
            }
        }
        Stage::Ask if cleared.question().is_some() => cleared.record(),
        Stage::Ask => {}
    }
    Ok(reply)
}

fn question(asked: &str, judgement: &Judgement, text: &str, is_confined: bool) -> Value {
    // Hermes' own prompt would not say what a yes opens.
    let needs_person = judgement.is_asked_each_time() || (is_confined && !judgement.protected_paths.is_empty());
    let ask = format!("{asked} (\"always\" allows this exact command, and no other)");
    // Hermes remembers "session" and "always" by the key.
    json!({"ask": ask, "key": sha256_hex(text.as_bytes()), "needs_person": needs_person})
}

fn enter_words(hook: &Hook<'_>, guard: &Guard, key: &str, text: &str) -> Result<Vec<String>, Failure> {
    let setup = Setup { command: hook.own_command(guard)?, options: hook.options() };
    let rest =
        [format!("--records={}", utf8(&hook.own_folder()?)), format!("--key={key}"), format!("--command={text}")];
    Ok([&["env".to_owned(), format!("{INSIDE}=1")], &setup.words("enter", "hermes")[..], &rest].concat())
}

/// Runs `$saferoot_script` with the user's functions and aliases, and then follows it to the folder where it ended.
fn foreground_line(enter: &[String]) -> String {
    format!(
        "{{ saferoot_folder=$(export -f $(compgen -A function) >/dev/null 2>&1; saferoot_aliases=$(alias -p) \
         exec {} --report-folder -- \"$saferoot_script\" 3>&1 1>&4 4>&-); saferoot_status=$?; }} 4>&1; \
         cd -- \"${{saferoot_folder:-.}}\"; (exit $saferoot_status)",
        shell_words(enter)
    )
}

/// Hermes' own shell is not confined, so it must take no variable from one that is. What a command
/// exports stays in the session's temp folder instead, for the next one.
pub(super) fn resuming(script: &str, is_foreground: bool) -> String {
    let script = shell_words(&[script.to_owned()]);
    let keep = if is_foreground { include_str!("keep.sh") } else { "" };
    format!("{}eval {script}\n{keep}", include_str!("resume.sh"))
}
