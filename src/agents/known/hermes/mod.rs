//! Hermes Agent. `install` gives it a plugin, which hands its file tools to saferoot. Its plain shell
//! hooks are answered too.

mod doctor;
mod install;
mod plugin;
mod read;
mod search;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agents::agent::{Agent, Setup};
use crate::agents::payload::Payload;
use crate::agents::protocol::{BLOCKING_EXIT, HookOutput, Message, Moment, Protocol, Tool};
use crate::agents::report::Report;
use crate::approvals::Approvals;
use crate::environment::Environment;
use crate::error::Failure;
use crate::guard::{Guard, GuardBuilder};

pub(super) struct Hermes;

const PROTOCOL: Protocol = Protocol {
    name: "hermes",
    events: &[("pre_tool_call", Moment::Before), ("post_tool_call", Moment::After)],
    tools: &[
        ("read_file", Tool::Read),
        ("write_file", Tool::Write),
        ("patch", Tool::Edit),
        ("search_files", Tool::Search),
        ("terminal", Tool::Shell),
    ],
    timeout: 60,
};

impl Agent for Hermes {
    fn protocol(&self) -> &'static Protocol {
        &PROTOCOL
    }

    fn settings_path(&self, environment: &Environment) -> Result<PathBuf, Failure> {
        crate::settings::hermes::path(environment)
    }

    fn test_call(&self, path: &str) -> Value {
        let (input, extra) = (json!({"path": path}), json!({"backend": "local"}));
        json!({"hook_event_name": plugin::FILE_TOOL, "tool_name": "read_file", "tool_input": input, "extra": extra})
    }

    fn tool(&self, name: &str, input: &Value) -> Option<Tool> {
        if name == "patch" && input["mode"] == "patch" { Some(Tool::Patch) } else { PROTOCOL.tool(name) }
    }

    fn approvals(&self, guard: &Guard) -> Result<Approvals, Failure> {
        let approvals = Approvals::new(guard).for_agent(self.name());
        let backend = approvals.settings()?.backend(guard.environment());
        Ok(approvals.backend(&backend.name).host_mounts(backend.has_host_mounts))
    }

    fn exit_status(&self, payload: &Payload) -> Option<i64> {
        serde_json::from_str::<Value>(payload.extra["result"].as_str()?).ok()?["exit_code"].as_i64()
    }

    fn intercept(&self, builder: &GuardBuilder, payload: &Payload) -> Result<Option<HookOutput>, Failure> {
        let event = payload.hook_event_name.as_str();
        if event.starts_with("plugin_") {
            return Ok(Some(HookOutput::json(plugin::answer(self, builder, payload)?)));
        }
        // Hermes shows a tool's result to other events too, and reports on a call that it never made.
        let was_blocked = PROTOCOL.moment(event) == Some(Moment::After) && payload.extra["status"] == "blocked";
        Ok((event.starts_with("transform_") || was_blocked).then(HookOutput::default))
    }

    /// A shell hook cannot replace a result. The plugin does.
    fn result(&self, _payload: &Payload) -> Value {
        Value::Null
    }

    fn render(&self, _event: &str, message: &Message) -> HookOutput {
        let (Message::Refuse(reason) | Message::Ask(reason)) = message else { return HookOutput::default() };
        // Hermes 0.19 goes by the JSON, and later versions by the status too.
        HookOutput { exit: BLOCKING_EXIT, ..HookOutput::json(json!({"action": "block", "message": reason})) }
    }

    fn can_confine(&self) -> bool {
        true
    }

    fn with_guard(&self, settings: &str, _setup: &Setup) -> Result<String, Failure> {
        install::enabled(settings)
    }

    fn without_guard(&self, settings: &str, _program: &str) -> Result<String, Failure> {
        install::not_enabled(settings)
    }

    fn own_folder(&self, environment: &Environment) -> Result<Option<PathBuf>, Failure> {
        install::folder(environment).map(Some)
    }

    fn own_files(&self, setup: &Setup) -> Vec<(&'static str, String)> {
        install::files(setup)
    }

    fn installed_command(&self, guard: &Guard) -> Result<Option<Vec<String>>, Failure> {
        install::installed_command(&PROTOCOL, guard.environment())
    }

    fn examine(&self, guard: &Guard, report: &mut Report) -> Result<(), Failure> {
        doctor::examine(guard, report)
    }
}
