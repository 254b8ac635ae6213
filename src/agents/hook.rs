//! Answers one hook call. Every agent runs the tool when a hook merely fails, so each failure here
//! is turned into a block.

use std::path::Path;

use serde_json::{Value, json};

use super::intent::{Intent, Payload, malformed};
use super::{Agent, Moment, hermes};
use crate::approvals::{Approvals, CommandVerdict, Ruling};
use crate::decision::{Access, Decision};
use crate::error::{Code, Error, Failure};
use crate::guard::{Guard, GuardBuilder, Search};
use crate::receipt::{Receipt, Status};
use crate::resolve::Expect;
use crate::text::shortened;
use crate::transform::patch;

pub(crate) const MAX_PAYLOAD_BYTES: u64 = 64 << 20;
/// Claude Code cuts a hook's text at 10,000 characters.
const MAX_MESSAGE_BYTES: usize = 9000;
const BLOCKING_EXIT: u8 = 2;

/// What a hook says to its agent.
pub(super) enum Answer {
    Silence,
    Refuse(String),
    Ask(String),
    /// For the model, beside a tool's result.
    Footer(String),
    /// For the user.
    Notice(String),
    /// For saferoot's own Hermes plugin.
    Plugin(Value),
}

pub(crate) struct Reply {
    pub(crate) stdout: Option<Value>,
    pub(crate) stderr: Option<String>,
    pub(crate) exit: u8,
}

pub(crate) fn respond(agent: Agent, builder: GuardBuilder, input: Result<Vec<u8>, Failure>) -> Reply {
    let payload = input.and_then(|bytes| {
        let text = bytes.strip_prefix(crate::text::BOM.as_bytes()).unwrap_or(&bytes);
        serde_json::from_slice::<Payload>(text)
            .map_err(|error| malformed(format_args!("line {}, column {}", error.line(), error.column())))
    });
    let event = payload.as_ref().map_or("", |payload| payload.hook_event_name.as_str());
    let moment = agent.events().iter().find(|(name, _)| *name == event).map(|(_, moment)| *moment);
    let work =
        std::panic::AssertUnwindSafe(|| answer(agent, moment, builder, payload.as_ref().map_err(Failure::clone)?));
    match std::panic::catch_unwind(work).unwrap_or_else(|_| Err(Failure::new(Code::Io, "an internal error"))) {
        Ok(answer) => render(agent, event, answer),
        Err(failure) if moment == Some(Moment::After) => {
            render(agent, event, Answer::Footer(format!("[saferoot] NOT VERIFIED: {failure}")))
        }
        Err(failure) if moment == Some(Moment::TurnEnd) => {
            render(agent, event, Answer::Notice(format!("[saferoot] this turn could not be checked: {failure}")))
        }
        Err(failure) => {
            let reason = format!("[saferoot] BLOCKED, since the call could not be checked: {failure}");
            Reply { stderr: Some(reason.clone()), exit: BLOCKING_EXIT, ..render(agent, event, Answer::Refuse(reason)) }
        }
    }
}

fn render(agent: Agent, event: &str, answer: Answer) -> Reply {
    let cut = |text: &str| shortened(text, MAX_MESSAGE_BYTES).into_owned();
    let permission = |decision: &str, reason: &str| json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": cut(reason)}});
    let stdout = match (agent, &answer) {
        (_, Answer::Silence) | (Agent::Hermes, Answer::Footer(_) | Answer::Notice(_)) => None,
        (_, Answer::Plugin(value)) => Some(value.clone()),
        (Agent::Hermes, Answer::Refuse(reason) | Answer::Ask(reason)) => {
            Some(json!({"action": "block", "message": cut(reason)}))
        }
        (Agent::Gemini, Answer::Refuse(reason) | Answer::Ask(reason)) => {
            Some(json!({"decision": "deny", "reason": cut(reason)}))
        }
        (Agent::ClaudeCode, Answer::Ask(reason)) => Some(permission("ask", reason)),
        (_, Answer::Refuse(reason) | Answer::Ask(reason)) => Some(permission("deny", reason)),
        (_, Answer::Footer(footer)) => {
            Some(json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": cut(footer)}}))
        }
        (_, Answer::Notice(notice)) => Some(json!({"systemMessage": cut(notice)})),
    };
    // Hermes 0.19 goes by the JSON, and later versions by the status too.
    let blocks_hermes = agent == Agent::Hermes && matches!(answer, Answer::Refuse(_) | Answer::Ask(_));
    Reply { stdout, stderr: None, exit: if blocks_hermes { BLOCKING_EXIT } else { 0 } }
}

fn answer(agent: Agent, moment: Option<Moment>, builder: GuardBuilder, payload: &Payload) -> Result<Answer, Failure> {
    let is_plugin = agent == Agent::Hermes && payload.hook_event_name.starts_with("plugin_");
    let ends_turn = moment == Some(Moment::TurnEnd) || payload.hook_event_name == hermes::TURN_END;
    let intent =
        if ends_turn || (moment.is_none() && payload.tool_name.is_none()) { None } else { payload.intent(agent)? };
    if intent.is_none() && !ends_turn {
        return Ok(if is_plugin { Answer::Plugin(json!({})) } else { Answer::Silence });
    }
    let mut folder = Path::new(payload.cwd.as_deref().filter(|cwd| !cwd.is_empty()).unwrap_or(".")).to_owned();
    if let Some(Intent::Command { folder: Some(inner), .. }) = &intent {
        folder = if inner.starts_with('~') { inner.into() } else { folder.join(inner) };
    }
    let session = payload.session_id.iter().filter(|session| !session.is_empty()).cloned();
    let guard = session.fold(builder.working_directory(folder), GuardBuilder::default_session).build()?;
    match (intent, moment) {
        (None, _) => {
            let report = guard.end_turn()?;
            Ok(if is_plugin {
                Answer::Plugin(json!({"footer": report.to_string()}))
            } else if report.all_landed() {
                Answer::Silence
            } else {
                Answer::Notice(report.to_string())
            })
        }
        (Some(intent), _) if is_plugin => hermes::answer(&guard, payload, intent),
        (Some(intent), Some(Moment::Before)) => before(agent, &guard, payload, intent),
        (Some(intent), Some(Moment::After)) => after(&guard, payload, &intent),
        // Hermes shows a tool's result to other events too.
        (Some(_), _) if agent == Agent::Hermes && payload.hook_event_name.starts_with("transform_") => {
            Ok(Answer::Silence)
        }
        (Some(_), _) => Err(malformed(format_args!("unknown event {:?}", shortened(&payload.hook_event_name, 100)))),
    }
}

/// Records a refused read, and words it for the agent.
pub(super) fn refuse_read(guard: &Guard, decision: Decision) -> String {
    let message = format!("[saferoot] NOT READ {decision}");
    guard.record_refusal(&decision.into());
    message
}

pub(super) fn footers(receipts: &[Receipt]) -> String {
    receipts.iter().map(Receipt::footer).collect::<Vec<_>>().join("\n")
}

fn before(agent: Agent, guard: &Guard, payload: &Payload, intent: Intent) -> Result<Answer, Failure> {
    let unreadable = |path: &String, expect| {
        Some(guard.resolver().check(Path::new(path), Access::Read, expect)).filter(|decision| !decision.is_allowed())
    };
    let refusal = match &intent {
        Intent::Read(paths) if payload.tool_name.as_deref() == Some("read_many_files") => {
            paths.iter().find_map(|path| {
                unreadable(path, Expect::Anything)
                    .map(|decision| refuse_read(guard, decision))
                    .or_else(|| aimed_at_secrets(guard, ".", path))
            })
        }
        Intent::Read(paths) => {
            paths.iter().find_map(|path| unreadable(path, Expect::File)).map(|decision| refuse_read(guard, decision))
        }
        Intent::Search { path, glob } => unreadable(path, Expect::Anything)
            .map(|decision| refuse_read(guard, decision))
            .or_else(|| aimed_at_secrets(guard, path, glob.as_ref()?)),
        Intent::Command { text, .. } => {
            let approvals = Approvals::new(guard);
            let backend = if agent == Agent::Hermes {
                approvals.settings()?.backend(guard.environment())
            } else {
                crate::settings::approvals::Backend::local()
            };
            let approvals = approvals.backend(&backend.name).host_mounts(backend.has_host_mounts);
            return conclude_command(&approvals, text, agent == Agent::ClaudeCode);
        }
        _ => foresee(guard, &payload.call(), &intent)?,
    };
    Ok(refusal.map_or(Answer::Silence, Answer::Refuse))
}

/// A hook cannot filter a search's results, but it can stop one whose glob names a secret.
fn aimed_at_secrets(guard: &Guard, path: &str, glob: &str) -> Option<String> {
    let (before, choices, after) = glob
        .split_once('{')
        .and_then(|(before, rest)| rest.split_once('}').map(|(choices, after)| (before, choices, after)))
        .unwrap_or((glob, "", ""));
    let names = choices.split(',').map(|choice| format!("{before}{choice}{after}").replace("**/", "").replace('*', ""));
    let named = names
        .map(|name| guard.resolver().check_name(&Path::new(path).join(name), false, Access::Read))
        .find(|decision| !decision.is_allowed())?;
    let is_aimed =
        !glob.contains('*') || guard.search(path, &Search::names(glob).limit(1)).is_ok_and(|found| found.protected > 0);
    is_aimed.then(|| refuse_read(guard, Decision { path: glob.into(), ..named }))
}

/// Turns a ruling into an answer. What is settled here is recorded; the agent's own prompt is not seen.
pub(super) fn conclude_command(approvals: &Approvals, text: &str, can_ask: bool) -> Result<Answer, Failure> {
    let approval = match approvals.rule_on(text)? {
        Ruling::Settled(approval) if approval.judgement.verdict == CommandVerdict::Allow => return Ok(Answer::Silence),
        Ruling::Settled(approval) => approval,
        Ruling::NeedsPerson(judgement) if can_ask => {
            return Ok(Answer::Ask(format!("[saferoot] {}: {}", judgement.rule.unwrap_or_default(), judgement.detail)));
        }
        Ruling::NeedsPerson(judgement) => approvals.without_prompt(judgement)?,
    };
    approvals.record(&approval);
    Ok(if approval.is_granted { Answer::Silence } else { Answer::Refuse(approval.message) })
}

/// Runs an intent that changes files. For any other, there are no receipts.
pub(super) fn change(guard: &Guard, intent: &Intent) -> Vec<Receipt> {
    match intent {
        Intent::Write { path, content } => vec![guard.write(path, content)],
        Intent::Edit { path, edits } => vec![guard.edit(path, edits)],
        Intent::Patch(text) => guard.patch(text),
        _ => Vec::new(),
    }
}

pub(super) fn changed_paths(intent: &Intent) -> Result<Vec<std::path::PathBuf>, Failure> {
    Ok(match intent {
        Intent::Write { path, .. } | Intent::Edit { path, .. } => vec![path.into()],
        Intent::Patch(text) => patch::parse(text.as_bytes())?
            .into_iter()
            .flat_map(|section| [section.from, section.to])
            .flatten()
            .collect(),
        _ => Vec::new(),
    })
}

/// Judges a change and keeps what it will replace. Returns the refusal, if there is one.
fn foresee(guard: &Guard, call: &str, intent: &Intent) -> Result<Option<String>, Failure> {
    let paths = changed_paths(intent)?;
    let mut receipts = change(&guard.announcing(call), intent);
    // The agent's own matching is looser than ours, so an edit that would fail here may land there.
    let is_final = |receipt: &Receipt| match receipt.error() {
        Some(Error::Failed(failure)) => {
            failure.code() == Code::Journal
                || (failure.code() == Code::InvalidInput && matches!(intent, Intent::Write { .. }))
        }
        _ => receipt.status() == Status::Refused,
    };
    if receipts.iter().any(is_final) {
        receipts = guard.recorded(receipts);
        return Ok(Some(footers(&receipts)));
    }
    if receipts.iter().any(|receipt| receipt.error().is_some()) {
        return Ok(guard.announce_unknown(call, &paths).err().map(|receipt| receipt.footer()));
    }
    Ok(None)
}

fn after(guard: &Guard, payload: &Payload, intent: &Intent) -> Result<Answer, Failure> {
    if !matches!(intent, Intent::Write { .. } | Intent::Edit { .. } | Intent::Patch(_))
        || payload.extra["status"] == "blocked"
    {
        return Ok(Answer::Silence);
    }
    let mut lines = guard.check_announced(&payload.call())?;
    if let (true, Intent::Write { path, content }) = (lines.is_empty(), intent) {
        lines.push(guard.check_unannounced(Path::new(path), content.as_bytes()).footer());
    }
    Ok(if lines.is_empty() {
        Answer::Footer("[saferoot] NOT VERIFIED: the file was not seen before the change".to_owned())
    } else {
        Answer::Footer(lines.join("\n"))
    })
}
