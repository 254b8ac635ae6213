//! Answers one hook call. Every agent runs the tool when a hook merely fails, so each failure here
//! is turned into a block.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use super::agent::Agent;
use super::payload::{Intent, Payload, malformed};
use super::protocol::{BLOCKING_EXIT, HookOutput, Message, Moment, Tool};
use crate::error::{Code, Failure};
use crate::footer;
use crate::guard::{Guard, GuardBuilder};
use crate::request::command::{self, Clearance};
use crate::request::foreign::{self, Refusal};
use crate::text::shortened;

pub(crate) const MAX_PAYLOAD_BYTES: u64 = 64 << 20;
/// Claude Code cuts a hook's text at 10,000 characters.
const MAX_MESSAGE_BYTES: usize = 9000;

pub(crate) fn respond(agent: &dyn Agent, builder: &GuardBuilder, input: Result<Vec<u8>, Failure>) -> HookOutput {
    let payload = match input.and_then(|bytes| Payload::parse(&bytes)) {
        Ok(payload) => payload,
        Err(failure) => return on_failure(agent, "", &failure),
    };
    let answered = catch_unwind(AssertUnwindSafe(|| answer(agent, builder, &payload)));
    let answered = answered.unwrap_or_else(|_| Err(Failure::new(Code::Io, "an internal error")));
    answered.unwrap_or_else(|failure| on_failure(agent, &payload.hook_event_name, &failure))
}

fn on_failure(agent: &dyn Agent, event: &str, failure: &Failure) -> HookOutput {
    match agent.protocol().moment(event) {
        Some(Moment::After) => render(agent, event, Message::Footer(footer::cli::not_verified(failure))),
        Some(Moment::TurnEnd) => {
            let notice = footer::remark(format_args!("this turn could not be checked: {failure}"));
            render(agent, event, Message::Notice(notice))
        }
        Some(Moment::Before) | None => {
            let reason = footer::cli::unchecked_call(failure);
            HookOutput {
                stderr: Some(reason.clone()),
                exit: BLOCKING_EXIT,
                ..render(agent, event, Message::Refuse(reason))
            }
        }
    }
}

fn render(agent: &dyn Agent, event: &str, mut message: Message) -> HookOutput {
    let text = message.text_mut();
    *text = shortened(text, MAX_MESSAGE_BYTES).into_owned();
    agent.render(event, &message)
}

fn answer(agent: &dyn Agent, builder: &GuardBuilder, payload: &Payload) -> Result<HookOutput, Failure> {
    if let Some(output) = agent.intercept(builder, payload)? {
        return Ok(output);
    }
    let event = &payload.hook_event_name;
    let message = match agent.protocol().moment(event) {
        Some(Moment::After) => return after(agent, builder, payload),
        Some(Moment::TurnEnd) => {
            let report = payload.guard(builder, None)?.end_turn()?;
            (!report.all_landed()).then(|| Message::Notice(report.to_string()))
        }
        None if payload.tool_name.is_none() => None,
        moment => {
            let Some(tool) = agent.tool(payload.tool_name()?, &payload.tool_input) else {
                return Ok(HookOutput::default());
            };
            if moment.is_none() {
                return Err(malformed(format_args!("unknown event {:?}", shortened(event, 100))));
            }
            let guard = payload.guard(builder, Some(tool))?;
            let mut message = before(agent, &guard, payload, payload.intent(tool, &guard)?)?;
            if let Some(text) = message.as_mut().map(Message::text_mut) {
                *text = guard.mask(text);
            }
            message
        }
    };
    Ok(message.map(|message| render(agent, event, message)).unwrap_or_default())
}

/// Any tool's result is masked, even when what the tool did cannot be checked.
fn after(agent: &dyn Agent, builder: &GuardBuilder, payload: &Payload) -> Result<HookOutput, Failure> {
    let (event, tool) = (&payload.hook_event_name, agent.tool(payload.tool_name()?, &payload.tool_input));
    let guard = payload.guard(builder, tool)?;
    let footer = tool.and_then(|tool| {
        footer_for(agent, &guard, payload, tool).unwrap_or_else(|failure| Some(footer::cli::not_verified(failure)))
    });
    let (masker, mut result) = (guard.masker(), agent.result(payload));
    let footer = footer.map(|footer| masker.mask_text(&footer));
    if masker.mask_json(&mut result) {
        let footer = footer.map(|footer| shortened(&footer, MAX_MESSAGE_BYTES).into_owned());
        return Ok(agent.replace_result(event, &result, footer));
    }
    Ok(footer.map(|footer| render(agent, event, Message::Footer(footer))).unwrap_or_default())
}

fn footer_for(agent: &dyn Agent, guard: &Guard, payload: &Payload, tool: Tool) -> Result<Option<String>, Failure> {
    Ok(match payload.intent(tool, guard)? {
        Intent::Change(change) => Some(foreign::check(guard, &payload.call(), &change)?),
        Intent::Command(_) => guard.end_call(&payload.call(), agent.exit_status(payload)),
        _ => None,
    })
}

fn before(agent: &dyn Agent, guard: &Guard, payload: &Payload, intent: Intent) -> Result<Option<Message>, Failure> {
    let refusal = match intent {
        Intent::Read(path) => foreign::admit_read(guard, &path).err(),
        Intent::ReadMany(paths) => admit_many(guard, &paths).err(),
        Intent::Search { path, glob } => foreign::admit_search(guard, &path, glob.as_deref()).err(),
        Intent::Change(change) => foreign::announce(guard, &payload.call(), change)?,
        Intent::Command(text) => {
            let approvals = agent.approvals(guard)?;
            let clearance = command::clear(&approvals, &text, agent.prompt())?;
            command::begin(guard, &approvals, &clearance, &payload.call());
            match clearance {
                Clearance::Granted(_) => None,
                Clearance::Denied(message) => Some(Refusal(message)),
                Clearance::Ask(judgement) => return Ok(Some(Message::Ask(command::question(&judgement)))),
            }
        }
    };
    Ok(refusal.map(|Refusal(reason)| Message::Refuse(reason)))
}

fn admit_many(guard: &Guard, paths: &[String]) -> Result<(), Refusal> {
    for path in paths {
        foreign::admit_search(guard, Path::new(path), None)?;
        foreign::admit_glob(guard, Path::new("."), path)?;
    }
    Ok(())
}
