//! An agent's quirks: what its [`Spec`] cannot say, since it depends on a call or on the settings.
//!
//! The defaults fit an agent with JSON hook settings in Claude Code's layout.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::hook_settings;
pub(super) use super::options::OwnFile;
use super::options::Setup;
use super::own_sandbox::Limits;
use super::payload::Payload;
use super::protocol::{Habit, HookOutput, Message, Protocol, Tool, masked_as_text};
use super::report::Report;
use super::shell;
use super::spec::{OwnPlaces, Spec};
use crate::approvals::Approvals;
use crate::command::Prompt;
use crate::environment::Environment;
use crate::error::{At, Code, Failure};
use crate::guard::Guard;

/// One of an agent's settings files. A missing one has no text.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(super) path: PathBuf,
    pub(super) text: String,
}

impl Settings {
    pub(super) fn change(&mut self, change: impl FnOnce(&str) -> Result<String, Failure>) -> Result<(), Failure> {
        self.text = change(&self.text).at(&self.path)?;
        Ok(())
    }
}

pub(crate) trait Agent: Sync {
    fn spec(&self) -> &'static Spec;

    fn protocol(&self) -> &'static Protocol {
        self.spec().protocol
    }

    fn name(&self) -> &'static str {
        self.protocol().name
    }

    /// Where its [`Spec::activity`] is.
    fn data_folder(&self, environment: &Environment) -> Result<PathBuf, Failure> {
        self.spec().home(environment)
    }

    // --- A session ---

    fn own_places(&self, environment: &Environment, _start: &Path, _payload: &Payload) -> OwnPlaces {
        self.spec().places_in_home(environment)
    }

    /// The further folders that the user gave it, by a flag or in their own settings.
    fn given_folders(&self, _environment: &Environment) -> Vec<String> {
        Vec::new()
    }

    // --- A call ---

    /// What a call does. `None` if it touches no files.
    fn tool(&self, name: &str, _input: &Value) -> Option<Tool> {
        self.protocol().tool(name)
    }

    /// The arguments with the path that the tool would really use, if that is not the one given.
    fn exact_input(&self, _guard: &Guard, _payload: &Payload, _tool: Tool) -> Result<Option<Value>, Failure> {
        Ok(None)
    }

    /// The file that a tool has changed, if that was not the one that its arguments name.
    fn diverted_to(&self, _guard: &Guard, _payload: &Payload) -> Option<PathBuf> {
        None
    }

    fn habits(&self, _payload: &Payload) -> &'static [Habit] {
        self.spec().habits
    }

    /// Whether a hook's question is sure to reach a person. If it may be dropped, a command that runs is no proof of a yes.
    fn prompt(&self, _environment: &Environment, _payload: &Payload) -> Prompt {
        self.spec().prompt
    }

    /// The gate for the machine that the agent's commands run on.
    fn approvals(&self, guard: &Guard) -> Result<Approvals, Failure> {
        Ok(Approvals::new(guard).for_agent(self.name()))
    }

    /// How a command ended, if the hook after it says.
    fn exit_status(&self, payload: &Payload) -> Option<i64> {
        payload.tool_response["exit_code"].as_i64()
    }

    /// Whether the hook after a command shows that a shell ran it. The agent may have declined it, and with
    /// status 2 bash may have given up on the line before it came to the step in front.
    fn has_run(&self, payload: &Payload) -> bool {
        self.exit_status(payload).is_some_and(|status| status != 2 || self.protocol().rewrite.is_none())
    }

    /// The part of a tool's result that the model will get.
    fn result(&self, payload: &Payload) -> Value {
        payload.tool_response.clone()
    }

    /// What to run for a plain command that the checkpoint has approved, if the agent would refuse its spelling.
    fn respelt(&self, _payload: &Payload, _cwd: &Path, _words: &[String]) -> Option<Vec<String>> {
        None
    }

    /// Puts a masked [`Self::result`] in the real one's place. `footer` is for the model too.
    fn replace_result(&self, _event: &str, masked: &Value, footer: Option<String>) -> HookOutput {
        HookOutput::json(json!({"decision": "block", "reason": masked_as_text(masked, footer)}))
    }

    fn render(&self, event: &str, message: &Message) -> HookOutput {
        message.in_common_form(event)
    }

    // --- Its shell, when that is confined ---

    /// How the step in front of a command names its script, for an agent that [rewrites](Protocol::rewrite) calls.
    fn script_in_step(&self, own_folder: &Path) -> String {
        shell::quoted(&own_folder.join(shell::SCRIPT))
    }

    /// Whether the model itself must put that step in front, since nothing else would confine the shell.
    fn needs_typed_step(&self, _environment: &Environment, _own_folder: &Path) -> bool {
        false
    }

    /// Why the shell that this call will get cannot be confined, if so.
    fn unconfinable(&self, _payload: &Payload) -> Option<String> {
        None
    }

    /// The model's command within the script that the agent gives its shell.
    fn command_in(&self, script: &str) -> Option<String> {
        Some(script.to_owned())
    }

    /// A script that picks up where the session's last one left off, for an agent whose own shell cannot.
    fn resuming(&self, _script: &str, _is_foreground: bool) -> Option<String> {
        None
    }

    /// A new file in which that script reports back to the agent.
    fn report_file(&self, _script: &str) -> Option<PathBuf> {
        None
    }

    // --- Its install ---

    /// Whether its settings folder shows that the agent itself is here.
    fn is_present(&self, _environment: &Environment) -> bool {
        true
    }

    /// Its further homes, each of which needs an install. Each has a name, and the environment in which it is the one in use.
    fn other_profiles(&self, _environment: &Environment) -> Vec<(String, Environment)> {
        Vec::new()
    }

    fn own_files(&self, environment: &Environment, setup: &Setup) -> Result<Vec<OwnFile>, Failure>;

    /// Puts the guard in settings that are without it.
    fn add_guard(&self, settings: &mut [Settings], own_folder: &Path, setup: &Setup) -> Result<(), Failure> {
        let variables =
            if setup.options.level().is_some() { self.spec().confining_env(own_folder) } else { Vec::new() };
        settings[0].change(|text| hook_settings::with_hooks(self.protocol(), text, setup, &variables))
    }

    fn remove_guard(&self, settings: &mut [Settings], own_folder: &Path, program: &str) -> Result<(), Failure> {
        let variables = self.spec().confining_env(own_folder);
        settings[0].change(|text| hook_settings::without_hooks(self.protocol(), text, program, &variables))
    }

    /// Writes the policy into the settings of its own sandbox. A second time changes nothing.
    fn add_sandbox(&self, _settings: &mut [Settings], _limits: &Limits) -> Result<(), Failure> {
        Err(Failure::new(Code::InvalidInput, "--confine=agent is for claude-code and codex alone"))
    }

    /// Takes that out of a file that the install turned from `before` into `after`, unless [`Self::remove_guard`] has.
    fn remove_sandbox(&self, _file: &mut Settings, _before: &str, _after: &str) -> Result<(), Failure> {
        Ok(())
    }

    /// What an earlier install recorded. `program` is this one's path.
    fn installed(&self, settings: &[Settings], _own_folder: &Path, program: &str) -> Result<Option<Setup>, Failure> {
        hook_settings::installed(self.protocol(), &settings[0].text, program).at(&settings[0].path)
    }

    /// Fails unless saferoot's entries in the settings are what `install` writes for `setup`.
    fn require_as_written(&self, settings: &[Settings], own_folder: &Path, setup: &Setup) -> Result<(), Failure> {
        let variables =
            if setup.options.level().is_some() { self.spec().confining_env(own_folder) } else { Vec::new() };
        hook_settings::require_as_written(self.protocol(), &settings[0].text, setup, &variables).at(&settings[0].path)
    }

    /// Fails if the agent, started here, would not run the installed guard.
    fn require_running(&self, guard: &Guard, settings: &[Settings], setup: &Setup) -> Result<(), Failure>;

    /// Reports mistakes in the agent's other settings.
    fn examine(&self, _guard: &Guard, _installed: Option<&Setup>, _report: &mut Report) -> Result<(), Failure> {
        Ok(())
    }
}
