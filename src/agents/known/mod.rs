//! The agents that saferoot can guard. To add one, write its file and list it here.

mod claude_code;
mod codex;
mod copilot;
mod gemini;
mod hermes;
mod opencode;
mod qwen;

use super::agent::Agent;

pub(crate) const AGENTS: &[&dyn Agent] = &[
    &hermes::Hermes,
    &claude_code::ClaudeCode,
    &codex::Codex,
    &gemini::Gemini,
    &opencode::Opencode,
    &copilot::Copilot,
    &qwen::Qwen,
];
