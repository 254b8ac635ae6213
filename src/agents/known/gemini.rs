//! Gemini CLI.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agents::agent::{Agent, folder};
use crate::agents::payload::{Payload, number_after};
use crate::agents::protocol::{HookOutput, Message, Moment, Protocol, Tool, masked_as_text};
use crate::environment::Environment;
use crate::error::Failure;

pub(super) struct Gemini;

const PROTOCOL: Protocol = Protocol {
    name: "gemini",
    events: &[("BeforeTool", Moment::Before), ("AfterTool", Moment::After), ("AfterAgent", Moment::TurnEnd)],
    tools: &[
        ("read_file", Tool::Read),
        ("read_many_files", Tool::ReadMany),
        ("write_file", Tool::Write),
        ("replace", Tool::Edit),
        ("grep_search", Tool::Search),
        ("search_file_content", Tool::Search),
        ("glob", Tool::Search),
        ("list_directory", Tool::Search),
        ("run_shell_command", Tool::Shell),
    ],
    timeout: 60_000,
};

impl Agent for Gemini {
    fn protocol(&self) -> &'static Protocol {
        &PROTOCOL
    }

    fn settings_path(&self, environment: &Environment) -> Result<PathBuf, Failure> {
        Ok(folder(environment, "GEMINI_CLI_HOME", "")?.join(".gemini").join("settings.json"))
    }

    fn test_call(&self, path: &str) -> Value {
        json!({"hook_event_name": "BeforeTool", "tool_name": "read_file", "tool_input": {"file_path": path}})
    }

    /// Gemini names the status only when it is not 0.
    fn exit_status(&self, payload: &Payload) -> Option<i64> {
        let text = &payload.tool_response["llmContent"];
        let has_ended_well = payload.tool_response["error"].is_null()
            && text.as_str().is_some_and(|text| !text.contains("\nSignal: ") && text.contains("Output: "));
        number_after(text, "Exit Code:").or(has_ended_well.then_some(0))
    }

    fn result(&self, payload: &Payload) -> Value {
        let response = &payload.tool_response;
        if response["error"]["message"].is_string() { &response["error"]["message"] } else { &response["llmContent"] }
            .clone()
    }

    fn replace_result(&self, event: &str, masked: &Value, footer: Option<String>) -> HookOutput {
        self.render(event, &Message::Refuse(masked_as_text(masked, footer)))
    }

    fn render(&self, event: &str, message: &Message) -> HookOutput {
        match message {
            Message::Refuse(reason) | Message::Ask(reason) => {
                HookOutput::json(json!({"decision": "deny", "reason": reason}))
            }
            _ => message.in_common_form(event),
        }
    }
}
