//! Codex.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agents::agent::{Agent, folder};
use crate::agents::protocol::{Moment, Protocol, Tool};
use crate::environment::Environment;
use crate::error::Failure;

pub(super) struct Codex;

const PROTOCOL: Protocol = Protocol {
    name: "codex",
    events: &[("PreToolUse", Moment::Before), ("PostToolUse", Moment::After), ("Stop", Moment::TurnEnd)],
    tools: &[("Bash", Tool::Shell), ("apply_patch", Tool::Patch), ("Edit", Tool::Edit), ("Write", Tool::Write)],
    timeout: 60,
};

impl Agent for Codex {
    fn protocol(&self) -> &'static Protocol {
        &PROTOCOL
    }

    fn settings_path(&self, environment: &Environment) -> Result<PathBuf, Failure> {
        Ok(folder(environment, "CODEX_HOME", ".codex")?.join("hooks.json"))
    }

    fn test_call(&self, path: &str) -> Value {
        let input = json!({"command": format!("*** Delete File: {path}")});
        json!({"hook_event_name": "PreToolUse", "tool_name": "apply_patch", "tool_input": input})
    }

    fn tool(&self, name: &str, input: &Value) -> Option<Tool> {
        match name {
            "shell" | "local_shell" | "exec_command" | "shell_command" => Some(Tool::Shell),
            // Codex lets these names stand for `apply_patch`.
            "Edit" | "Write" if input.get("file_path").is_none() => Some(Tool::Patch),
            _ => PROTOCOL.tool(name),
        }
    }

    fn after_install(&self) -> &'static str {
        "Restart Codex and trust the new hooks in /hooks. Then check with `saferoot doctor`."
    }
}
