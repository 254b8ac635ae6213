//! The hook before an agent's shell tool.

use serde_json::{Value, json};

use super::context::Hook;
use crate::agents::payload::Payload;
use crate::agents::protocol::{MAX_MESSAGE_BYTES, Message};
use crate::agents::shell;
use crate::approvals::Outline;
use crate::command::{self, Asker, Clearance};
use crate::error::Failure;
use crate::footer;
use crate::guard::Guard;
use crate::history::Runner;

/// For the model of an agent that needs the step typed.
pub(super) fn step_advice(step: &str) -> String {
    footer::remark(format_args!("Start every shell command with this text, which confines it: {step}"))
}

/// A command is judged and checkpointed here alone, also when its shell is confined.
pub(super) fn before(
    hook: &Hook<'_>,
    guard: &Guard,
    payload: &Payload,
    text: &str,
    new_input: &mut Option<Value>,
) -> Result<Option<Message>, Failure> {
    let (agent, is_confined) = (hook.agent, hook.options().level().is_some());
    if let Some(refusal) = hook.refusal_after_escape().filter(|_| is_confined) {
        return Ok(Some(Message::Refuse(refusal)));
    }
    if let Some(cause) = hook.options().has_sandbox().then(|| agent.unconfinable(payload)).flatten() {
        return Ok(Some(Message::Refuse(footer::remark(format_args!("NOT RUN: {cause}")))));
    }
    let typed_step = hook.typed_step()?;
    let after_step = typed_step.as_ref().and_then(|step| text.trim_start().strip_prefix(step));
    let (text, lacks_step) = (after_step.unwrap_or(text), typed_step.is_some() && after_step.is_none());
    let is_powershell = payload.tool_name()? == "PowerShell";
    if is_powershell && is_confined {
        return Ok(Some(Message::Refuse(footer::remark("only the Bash tool is confined here. Use that one."))));
    }
    // Text for another shell is judged as the command that gives it to that shell.
    // A list of words needs no shell, and Codex reads a patch's heredoc itself.
    let needs_shell = !payload.tool_input["command"].is_array() && !text.starts_with("apply_patch <<");
    let usual = (agent.spec().windows_shell)(guard.environment()).filter(|_| cfg!(windows) && needs_shell);
    let text = &match if is_powershell { Some(crate::agents::spec::POWERSHELL) } else { usual } {
        Some([shell, option]) => crate::text::shell_words(&[shell, option, text].map(str::to_owned)),
        None => text.to_owned(),
    };
    let approvals = hook.with_grants(guard, agent.approvals(guard)?)?;
    let cleared = match command::approve(
        guard,
        &approvals,
        text,
        Asker::Agent(agent.prompt(guard.environment(), payload)),
        payload.checkpointing(),
    )? {
        Clearance::Cleared(cleared) => cleared,
        Clearance::Denied(approval) => return Ok(Some(Message::Refuse(approval.message))),
    };
    let words =
        cleared.is_approved_by_checkpoint().then(|| Outline::of(text, guard.environment()).plain_words).flatten();
    let respelt = words.and_then(|words| agent.respelt(payload, guard.own_project().cwd(), &words));
    let respelt = respelt.map(|words| crate::text::shell_words(&words)).filter(|line| line.len() < MAX_MESSAGE_BYTES);
    let text = respelt.as_ref().unwrap_or(text);
    let message = cleared.question().map(Message::Ask).or(respelt.clone().map(Message::Respelt));
    let needs_step = agent.protocol().rewrite.is_some();
    let call = payload.call();
    let mut runner = Runner::Agent(&call);
    let only_looks = || message.is_none() && shell::only_looks(&Outline::of(text, guard.environment()));
    if is_confined && !((needs_step || lacks_step) && only_looks()) {
        if let Some(step) = typed_step.filter(|_| lacks_step) {
            return Ok(Some(Message::Refuse(format!("{}\n{}", footer::remark("NOT RUN."), step_advice(&step)))));
        }
        runner = Runner::ConfinedAgent(&call, text);
        let key = hook.prepare_shell(guard, payload, text, cleared.opened_paths())?;
        if needs_step {
            let input = new_input.insert(payload.tool_input.clone());
            let own_folder = hook.own_folder()?;
            input["command"] =
                json!(shell::checked_step(&agent.script_in_step(&own_folder), &own_folder, &key)? + text);
        }
    }
    Ok(cleared.begin(runner, true).map_or_else(|refusal| Some(Message::Refuse(refusal.message)), |_| message))
}
