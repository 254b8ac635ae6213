//! Claude Code.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agents::agent::{Agent, folder};
use crate::agents::payload::{Payload, number_after};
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

    fn exit_status(&self, payload: &Payload) -> Option<i64> {
        let response = &payload.tool_response;
        match payload.hook_event_name.as_str() {
            "PostToolUseFailure" => number_after(&json!(payload.error.as_str()?.lines().next()), "Exit code"),
            // Claude Code lets a search that found nothing pass as a success, and says so.
            _ if response["interrupted"] == true
                || !response["backgroundTaskId"].is_null()
                || !response["returnCodeInterpretation"].is_null() =>
            {
                None
            }
            _ => Some(0),
        }
    }

    fn prompt(&self) -> Prompt {
        Prompt::Available
    }
}
