//! Claude Code.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agents::agent::{Agent, folder};
use crate::agents::protocol::{Moment, Protocol, Tool};
use crate::environment::Environment;
use crate::error::Failure;
use crate::request::command::Prompt;

pub(super) struct ClaudeCode;

const PROTOCOL: Protocol = Protocol {
    name: "claude-code",
    events: &[
        ("PreToolUse", Moment::Before),
        ("PostToolUse", Moment::After),
        ("PostToolUseFailure", Moment::After),
        ("Stop", Moment::TurnEnd),
    ],
    tools: &[
        ("Read", Tool::Read),
        ("Write", Tool::Write),
        ("Edit", Tool::Edit),
        ("MultiEdit", Tool::EditMany),
        ("NotebookEdit", Tool::EditMany),
        ("Grep", Tool::Search),
        ("Glob", Tool::Search),
        ("Bash", Tool::Shell),
    ],
    timeout: 60,
};

impl Agent for ClaudeCode {
    fn protocol(&self) -> &'static Protocol {
        &PROTOCOL
    }

    fn settings_path(&self, environment: &Environment) -> Result<PathBuf, Failure> {
        Ok(folder(environment, "CLAUDE_CONFIG_DIR", ".claude")?.join("settings.json"))
    }

    fn test_call(&self, path: &str) -> Value {
        json!({"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"file_path": path}})
    }

    fn prompt(&self) -> Prompt {
        Prompt::Available
    }
}
