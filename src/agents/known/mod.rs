//! The agents that saferoot can guard. To add one, write its file and list it here.

mod claude_code;
mod codex;
mod copilot;
mod gemini;
mod hermes;
mod opencode;
mod qwen;

use super::agent::Agent;
use super::hook::context::Hook;
use super::hook::dispatch;
use super::payload::Payload;
use super::protocol::HookOutput;
use crate::error::Failure;

pub(crate) const AGENTS: &[&dyn Agent] = &[
    &hermes::Hermes,
    &claude_code::ClaudeCode,
    &codex::Codex,
    &gemini::Gemini,
    &opencode::Opencode,
    &copilot::Copilot,
    &qwen::Qwen,
];

/// Answers a call in its agent's protocol.
pub(crate) fn answer(hook: &Hook<'_>, payload: &mut Payload) -> Result<HookOutput, Failure> {
    if hook.agent.name() == hermes::Hermes.name() {
        hermes::answer(hook, payload)
    } else {
        dispatch::answer(hook, payload)
    }
}
