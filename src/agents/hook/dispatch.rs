//! Answers one hook call. Every agent runs the tool when a hook merely fails, so each failure here
//! is turned into a block.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use serde_json::{Value, json};

use super::context::Hook;
use super::{forecast, private_tmp, shell_call, unknown_tool};
use crate::agents::agent::Agent;
use crate::agents::options::Options;
use crate::agents::payload::{Intent, Payload, malformed};
use crate::agents::protocol::Habit;
use crate::agents::protocol::{BLOCKING_EXIT, HookOutput, MAX_MESSAGE_BYTES, Message, Moment, Tool};
use crate::agents::shell;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::footer;
use crate::guard::agent_tool::{self, Refusal};
use crate::guard::{Guard, GuardBuilder};
use crate::text::shortened;

pub(crate) const MAX_PAYLOAD_BYTES: u64 = 64 << 20;

pub(crate) fn respond(
    agent: &dyn Agent,
    answer: fn(&Hook<'_>, &mut Payload) -> Result<HookOutput, Failure>,
    builder: &GuardBuilder,
    environment: Result<Environment, Failure>,
    options: Options,
    input: Result<Vec<u8>, Failure>,
) -> HookOutput {
    let bytes = match input {
        Ok(bytes) => bytes,
        Err(failure) => return on_failure(agent, "", &failure),
    };
    let attempt = || {
        if bytes.len() as u64 > MAX_PAYLOAD_BYTES {
            return Err(Failure::new(
                Code::TooLarge,
                format!("the hook's payload is larger than {} MB", MAX_PAYLOAD_BYTES >> 20),
            ));
        }
        let mut payload = Payload::parse(&bytes)?;
        answer(&Hook::new(agent, builder, environment?, options, &payload)?, &mut payload)
    };
    let answered = catch_unwind(AssertUnwindSafe(attempt));
    let answered = answered.unwrap_or_else(|_| Err(Failure::new(Code::Io, "an internal error")));
    answered.unwrap_or_else(|failure| {
        let event = Payload::event_of(&bytes);
        if agent.protocol().moment(&event) == Some(Moment::After) && builder.masks() {
            return withheld(agent, &event, &bytes, &failure);
        }
        if agent.protocol().moment(&event) == Some(Moment::Prompt) && may_attach_files(agent, &bytes) {
            let reason =
                format_args!("Your message was not sent, since its attachments could not be checked: {failure}");
            return HookOutput::json(json!({"decision": "block", "reason": footer::remark(reason)}));
        }
        on_failure(agent, &event, &failure)
    })
}

fn may_attach_files(agent: &dyn Agent, bytes: &[u8]) -> bool {
    Payload::parse(bytes).is_ok_and(|payload| {
        agent.habits(&payload).contains(&Habit::AttachesFiles)
            && payload.prompt.as_str().is_some_and(|prompt| super::attachments::marks(prompt).next().is_some())
    })
}

/// Puts a notice in the place of a result that could not be masked.
fn withheld(agent: &dyn Agent, event: &str, bytes: &[u8], failure: &Failure) -> HookOutput {
    /// An agent ignores a replacement of another shape than its tool's results.
    fn blank(value: &mut Value, notice: &str) {
        match value {
            Value::String(text) if !text.is_empty() => *text = notice.to_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| blank(item, notice)),
            Value::Object(fields) => {
                fields.iter_mut().filter(|(name, _)| *name != "type").for_each(|(_, it)| blank(it, notice))
            }
            _ => {}
        }
    }
    let notice = footer::remark("This result is withheld, since it could not be checked for secrets.");
    let payload = Some(bytes)
        .filter(|bytes| bytes.len() as u64 <= MAX_PAYLOAD_BYTES)
        .and_then(|bytes| Payload::parse(bytes).ok());
    let mut result = payload.as_ref().map_or_else(|| json!(notice), |payload| agent.result(payload));
    blank(&mut result, &notice);
    let mut output = agent.replace_result(event, &result, Some(footer::not_verified(failure)));
    // Its shape is not known, so the agent may keep it. Then the turn must not go on to send it.
    if let Some(answer) = output.stdout.as_mut().filter(|answer| payload.is_none() && answer["decision"].is_null()) {
        answer["continue"] = json!(false);
        answer["stopReason"] = json!(notice);
    }
    output
}

fn on_failure(agent: &dyn Agent, event: &str, failure: &Failure) -> HookOutput {
    match agent.protocol().moment(event) {
        Some(Moment::After) => render(agent, event, Message::Footer(footer::not_verified(failure))),
        // The end of the turn will meet the same failure, and report it.
        Some(Moment::BatchEnd | Moment::Prompt) => HookOutput::default(),
        Some(Moment::TurnEnd) => {
            let notice = footer::remark(format_args!("this turn could not be checked: {failure}"));
            render(agent, event, Message::Notice(notice))
        }
        Some(Moment::Before) | None => {
            let reason = footer::unchecked_call(failure);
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

/// Answers in the hook protocol that most agents share.
pub(crate) fn answer(hook: &Hook<'_>, payload: &mut Payload) -> Result<HookOutput, Failure> {
    let agent = hook.agent;
    let event = &payload.hook_event_name;
    match agent.protocol().moment(event) {
        Some(Moment::After) => after(hook, payload),
        Some(Moment::BatchEnd) => end_batch(hook, payload).map(|()| HookOutput::default()),

        Some(Moment::Prompt) if payload.prompt == "" && agent.habits(payload).contains(&Habit::PromptsAfterTools) => {
            Ok(HookOutput::default())
        }
        Some(Moment::Prompt) => {
            let guard = hook.guard(payload, None)?;
            let prompt = payload.prompt.as_str().filter(|_| agent.habits(payload).contains(&Habit::AttachesFiles));
            if let Some(reason) = prompt.and_then(|prompt| super::attachments::objection(&guard, prompt)) {
                return Ok(HookOutput::json(json!({"decision": "block", "reason": reason})));
            }
            let report = guard.history().end_open_turn()?;
            guard.history().label_turn(agent.name(), payload.prompt.as_str())?;
            let advice = hook.typed_step()?.map(|step| shell_call::step_advice(&step));
            let news = lines([guard.history().news_of_undos()?, advice]);
            let mut output = news.map(|news| render(agent, event, Message::Footer(news))).unwrap_or_default();
            if !report.all_landed() {
                let notice = render(agent, event, Message::Notice(report.to_string())).stdout.unwrap_or_default();
                output.stdout.get_or_insert_with(|| json!({}))["systemMessage"] = notice["systemMessage"].clone();
            }
            Ok(output)
        }
        Some(Moment::TurnEnd) if payload.parent_agent_id.is_some() => Ok(HookOutput::default()),
        Some(Moment::TurnEnd) => {
            let guard = hook.guard(payload, None)?;
            guard.history().label_turn(agent.name(), None)?;
            let report = guard.end_turn()?;
            let notice = lines([hook.escape_notice(), (!report.all_landed()).then(|| report.to_string())]);
            Ok(notice.map(|notice| render(agent, event, Message::Notice(notice))).unwrap_or_default())
        }
        None if payload.tool_name.is_none() => Ok(HookOutput::default()),
        moment => match hook.tool(payload)? {
            None if moment.is_some() => {
                let reason = unknown_tool::objection(hook, payload)?;
                Ok(reason.map(|reason| render(agent, event, Message::Refuse(reason))).unwrap_or_default())
            }
            None => Ok(HookOutput::default()),
            Some(_) if moment.is_none() => Err(malformed(format_args!("unknown event {:?}", shortened(event, 100)))),
            Some(tool) => before(hook, payload, tool),
        },
    }
}

/// A change that fails the agent's own checks reaches no other hook, and belongs in the turn's footer all the same.
/// And by now the user's own hooks have done their work on the files that were written.
fn end_batch(hook: &Hook<'_>, batch: &Payload) -> Result<(), Failure> {
    for call in &batch.tool_calls {
        let (name, response) = (call["tool_name"].as_str().unwrap_or_default(), call["tool_response"].as_str());
        let Some(tool) = hook.agent.tool(name, &call["tool_input"]).filter(|tool| tool.changes_files()) else {
            continue;
        };
        let payload = Payload {
            tool_input: call["tool_input"].clone(),
            cwd: batch.cwd.clone(),
            transcript_path: batch.transcript_path.clone(),
            session_id: batch.session_id.clone(),
            ..Payload::default()
        };
        let guard = hook.guard(&payload, Some(tool))?;
        if let Some(error) = response.and_then(|text| text.strip_prefix("<tool_use_error>")) {
            let cause = error.trim_end_matches("</tool_use_error>");
            agent_tool::record_failure(&guard, &payload.changed_paths(tool), cause);
        } else if let Some(id) = call["tool_use_id"].as_str() {
            guard.history().take_in_hooks_work(id)?;
        }
    }
    Ok(())
}

/// Makes the arguments say what the tool will really do. Returns whether the agent must be given them.
fn make_exact(hook: &Hook<'_>, guard: &Guard, payload: &mut Payload, tool: Tool) -> Result<bool, Failure> {
    if let (Tool::Shell, Some(_), Some(command)) =
        (tool, hook.agent.protocol().rewrite, payload.tool_input["command"].as_str())
    {
        payload.tool_input["command"] =
            json!(shell::without_step(&hook.agent.script_in_step(&hook.own_folder()?), command));
    }
    let Some(exact) = hook.agent.exact_input(guard, payload, tool)? else { return Ok(false) };
    payload.tool_input = exact;
    Ok(true)
}

/// Any tool's result is masked, even when what the tool did cannot be checked.
fn after(hook: &Hook<'_>, payload: &mut Payload) -> Result<HookOutput, Failure> {
    let agent = hook.agent;
    let tool = hook.tool(payload)?;
    let guard = hook.guard(payload, tool)?;
    let footer = tool.and_then(|tool| {
        footer_for(hook, &guard, payload, tool).unwrap_or_else(|failure| Some(footer::not_verified(failure)))
    });
    // For an agent whose hooks do not hear of prompts, and for an undo in mid-turn.
    let news = guard.history().news_of_undos().ok().flatten();
    let alarm = (tool == Some(Tool::Shell)).then(|| hook.escape_alarm(payload)).flatten();
    let footer = lines([alarm.clone(), footer, news]);
    guard.history().share_last_snapshots();
    let (event, masker, mut result) = (&payload.hook_event_name, guard.own_project().masker(), agent.result(payload));
    let footer = footer.map(|footer| masker.mask_text(&footer));
    let mut output = if guard.masks() && masker.mask_json(&mut result) {
        let footer = footer.map(|footer| shortened(&footer, MAX_MESSAGE_BYTES).into_owned());
        agent.replace_result(event, &result, footer)
    } else {
        footer.map(|footer| render(agent, event, Message::Footer(footer))).unwrap_or_default()
    };
    if let (Some(alarm), Some(answer)) = (alarm, &mut output.stdout) {
        answer["systemMessage"] = json!(lines([Some(alarm), answer["systemMessage"].as_str().map(str::to_owned)]));
    }
    Ok(output)
}

fn lines(texts: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    texts.into_iter().flatten().reduce(|above, below| format!("{above}\n{below}"))
}

fn footer_for(hook: &Hook<'_>, guard: &Guard, payload: &mut Payload, tool: Tool) -> Result<Option<String>, Failure> {
    make_exact(hook, guard, payload, tool)?;
    Ok(match payload.intent(tool, guard)? {
        Intent::Change(change) => Some(match hook.agent.diverted_to(guard, payload) {
            Some(actual) => guard.history().withdraw_announced(&payload.call(), &actual)?,
            None => agent_tool::check(guard, &payload.call(), &change)?,
        }),
        Intent::Command(_) => {
            let history = guard.history();
            if let Some(Err(failure)) = payload.duration_ms.as_i64().map(|ms| history.call_lasted(&payload.call(), ms))
            {
                tracing::warn!("the command's duration was not recorded: {failure}");
            }
            if payload.has_left_it_running() && history.leave_running(&payload.call())? {
                return Ok(None);
            }
            history.end_call(&payload.call(), hook.agent.exit_status(payload))
        }
        _ => None,
    })
}

fn before(hook: &Hook<'_>, payload: &mut Payload, tool: Tool) -> Result<HookOutput, Failure> {
    let (agent, guard) = (hook.agent, &hook.guard(payload, Some(tool))?);
    let mut new_input = make_exact(hook, guard, payload, tool)?.then(|| payload.tool_input.clone());
    let refused = |Refusal(reason)| Message::Refuse(reason);
    let mut message = match payload.intent(tool, guard)? {
        intent if let Some(advice) = private_tmp::advice_on_read(guard, hook.options(), &intent) => {
            Some(Message::Refuse(advice))
        }
        Intent::Read(path) => agent_tool::admit_read(guard, &path).err().map(refused),
        Intent::ReadMany(paths) => admit_many(guard, &paths).err().map(refused),
        Intent::Search { paths, glob } => {
            paths.iter().find_map(|path| agent_tool::admit_search(guard, path, glob.as_deref()).err()).map(refused)
        }
        Intent::Change(change) => {
            // Only the tools that saferoot performs itself take `force`.
            let guard = &guard.forced_if(false);
            let (change, forecast) = forecast::of(agent.habits(payload), guard, change);
            agent_tool::announce(guard, &payload.call(), change, forecast)?.map(|Refusal(reason)| {
                Message::Refuse(private_tmp::with_advice_on_write(
                    guard,
                    hook.options(),
                    &payload.changed_paths(tool),
                    reason,
                ))
            })
        }
        Intent::Command(text) => shell_call::before(hook, guard, payload, &text, &mut new_input)?,
    };
    if let Some(text) = message.as_mut().map(Message::text_mut) {
        *text = guard.mask(text);
    }
    let new_input = new_input.filter(|_| !matches!(message, Some(Message::Refuse(_))));
    let mut output = message.map(|message| render(agent, &payload.hook_event_name, message)).unwrap_or_default();
    if let (Some(input), Some(rewrite)) = (new_input, agent.protocol().rewrite) {
        rewrite(output.stdout.get_or_insert_default(), input);
    }
    Ok(output)
}

fn admit_many(guard: &Guard, paths: &[String]) -> Result<(), Refusal> {
    for path in paths {
        agent_tool::admit_search(guard, Path::new(path), None)?;
        agent_tool::admit_glob(guard, Path::new("."), path)?;
    }
    Ok(())
}
