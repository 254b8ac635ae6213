//! Hermes Agent. `install` gives it a plugin. Its plain shell hooks are answered too.

mod commands;
mod doctor;
mod files;
mod install;
mod plugin;
mod read;
mod search;

use std::path::Path;

use serde_json::{Value, json};

use crate::agents::activity::{Activity, matching};
use crate::agents::agent::{Agent, OwnFile, Settings};
use crate::agents::hook::context::Hook;
use crate::agents::hook::dispatch;
use crate::agents::options::Setup;
use crate::agents::payload::Payload;
use crate::agents::protocol::{BLOCKING_EXIT, HookOutput, HookShell, Message, Moment, Protocol, Tool};
use crate::agents::report::Report;
use crate::agents::spec::{ShellKey, Spec, Start};
use crate::approvals::Approvals;
use crate::command::Prompt;
use crate::environment::Environment;
use crate::error::Failure;
use crate::guard::Guard;
use crate::text::utf8;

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
    windows_hook_shell: HookShell::None,
    takes_comments: false,
    rewrite: None,
};
static SPEC: Spec = Spec {
    protocol: &PROTOCOL,
    home: crate::settings::hermes::home,
    settings_files: &["config.yaml"],
    own_folder: "plugins/saferoot",
    test_call: |path| {
        let (input, extra) = (json!({"path": path}), json!({"backend": "local"}));
        json!({"hook_event_name": plugin::FILE_ADMIT, "tool_name": "read_file", "tool_input": input, "extra": extra})
    },
    activity: Activity::Database {
        file: "state.db",
        query: "SELECT max(timestamp) FROM (SELECT timestamp, tool_calls FROM messages ORDER BY id DESC LIMIT 200) \
                WHERE tool_calls IS NOT NULL",
    },
    start: Start::Extra("start"),
    variable_files: &[],
    file_tool_places: &["memories", "plans", "cache/scratch"],
    // The terminal may have a home of its own.
    command_places: &["cache/scratch", "home/.cache", "home/.npm"],
    habits: &[],
    prompt: Prompt::Unavailable,
    windows_shell: |_| None,
    shell_key: ShellKey::Hash,
    confining_variable: None,
};

/// The plugin has a protocol of its own. Plain shell hooks are answered as any agent's are.
pub(super) fn answer(hook: &Hook<'_>, payload: &mut Payload) -> Result<HookOutput, Failure> {
    let event = payload.hook_event_name.as_str();
    if event.starts_with("plugin_") {
        return Ok(HookOutput::json(plugin::answer(&Hermes, hook, payload)?));
    }
    // Hermes shows a tool's result to other events too, and reports on a call that it never made.
    let was_blocked = PROTOCOL.moment(event) == Some(Moment::After) && payload.extra["status"] == "blocked";
    if event.starts_with("transform_") || was_blocked {
        return Ok(HookOutput::default());
    }
    dispatch::answer(hook, payload)
}

impl Agent for Hermes {
    fn spec(&self) -> &'static Spec {
        &SPEC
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

    /// Its own refusals have a status too. A script may go to a worker that is running already.
    fn has_run(&self, payload: &Payload) -> bool {
        let result = payload.extra["result"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let has_ended = result.is_some_and(|result| result["exit_code"].is_u64() && result["error"].is_null());
        has_ended && payload.tool_name.as_deref() == Some("terminal")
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

    fn resuming(&self, script: &str, is_foreground: bool) -> Option<String> {
        Some(commands::resuming(script, is_foreground))
    }

    fn is_present(&self, environment: &Environment) -> bool {
        !SPEC.home(environment).is_ok_and(|home| crate::settings::hermes::holds_only_our_settings(&home))
    }

    fn other_profiles(&self, environment: &Environment) -> Vec<(String, Environment)> {
        let (Some(root), Ok(active)) = (environment.hermes_homes().pop(), SPEC.home(environment)) else {
            return Vec::new();
        };
        let named = matching(&root, "profiles/*")
            .into_iter()
            .map(|home| (utf8(home.file_name().unwrap_or_default().as_ref()).into_string(), home));
        let others = [("default".to_owned(), root.clone())]
            .into_iter()
            .chain(named)
            .filter(|(_, home)| home.is_dir() && *home != active);
        others.map(|(name, home)| (name, environment.clone().with_var("HERMES_HOME", home))).collect()
    }

    fn own_files(&self, environment: &Environment, setup: &Setup) -> Result<Vec<OwnFile>, Failure> {
        Ok(install::files(&SPEC.own_folder(environment)?, setup))
    }

    fn add_guard(&self, settings: &mut [Settings], _own_folder: &Path, _setup: &Setup) -> Result<(), Failure> {
        settings[0].change(install::enabled)
    }

    fn remove_guard(&self, settings: &mut [Settings], _own_folder: &Path, _program: &str) -> Result<(), Failure> {
        settings[0].change(install::not_enabled)
    }

    fn installed(&self, settings: &[Settings], own_folder: &Path, _program: &str) -> Result<Option<Setup>, Failure> {
        install::installed(&settings[0], own_folder)
    }

    /// The plugin is all in saferoot's own files.
    fn require_as_written(&self, _settings: &[Settings], _own_folder: &Path, _setup: &Setup) -> Result<(), Failure> {
        Ok(())
    }

    fn require_running(&self, _guard: &Guard, settings: &[Settings], _setup: &Setup) -> Result<(), Failure> {
        install::require_enabled(&settings[0])
    }

    fn examine(&self, guard: &Guard, installed: Option<&Setup>, report: &mut Report) -> Result<(), Failure> {
        let own_folder = SPEC.own_folder(guard.environment())?;
        if installed.is_some() {
            report.check(self.name(), |report| doctor::try_plugin(guard.environment(), &own_folder, report));
        }
        doctor::examine(guard, report)
    }
}
