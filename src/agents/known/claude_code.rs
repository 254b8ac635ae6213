//! Claude Code.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agents::agent::{Agent, folder};
use crate::agents::payload::{Payload, number_after};
use crate::agents::protocol::{HookOutput, Moment, Protocol, Tool};
use crate::environment::Environment;
use crate::error::Failure;
use crate::footer;
use crate::request::command::Prompt;

pub(super) struct ClaudeCode;

const FAILED: &str = "PostToolUseFailure";
const PROTOCOL: Protocol = Protocol {
    name: "claude-code",
    events: &[
        ("PreToolUse", Moment::Before),
        ("PostToolUse", Moment::After),
        (FAILED, Moment::After),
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
            FAILED => number_after(&json!(payload.error.as_str()?.lines().next()), "Exit code"),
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

    fn result(&self, payload: &Payload) -> Value {
        if payload.hook_event_name == FAILED { &payload.error } else { &payload.tool_response }.clone()
    }

    fn replace_result(&self, event: &str, masked: &Value, footer: Option<String>) -> HookOutput {
        let mut output = json!({"hookSpecificOutput": {"hookEventName": event}});
        if let Some(footer) = footer {
            output["hookSpecificOutput"]["additionalContext"] = json!(footer);
        }
        if event == FAILED {
            output["systemMessage"] = json!(footer::remark(
                "a secret has reached the model: it was in the output of a tool that failed, \
                 which Claude Code lets no hook mask. Consider replacing it."
            ));
        } else {
            output["hookSpecificOutput"]["updatedToolOutput"] = masked.clone();
        }
        HookOutput::json(output)
    }

    fn prompt(&self) -> Prompt {
        Prompt::Available
    }
}
