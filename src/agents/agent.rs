//! What saferoot must know of an agent.
//!
//! The defaults fit an agent with JSON hook settings in Claude Code's layout. Such an agent needs
//! only its protocol, the place of its settings and a test call.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::hook_settings;
use super::payload::Payload;
use super::protocol::{HookOutput, Message, Protocol, Tool, masked_as_text};
use super::report::Report;
use crate::approvals::Approvals;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::guard::{Guard, GuardBuilder};
use crate::request::command::Prompt;
use crate::text::shell_words;

/// What an install records in the hook or plugin.
pub(crate) struct Setup {
    /// saferoot's program, then its flags, with absolute paths.
    pub(crate) command: Vec<String>,
    pub(crate) confine: bool,
}

pub(crate) trait Agent: Sync {
    fn protocol(&self) -> &'static Protocol;

    /// The file that names the hooks.
    fn settings_path(&self, environment: &Environment) -> Result<PathBuf, Failure>;

    /// The payload of a call that touches `path`, by which `doctor` sees the guard refuse.
    fn test_call(&self, path: &str) -> Value;

    fn name(&self) -> &'static str {
        self.protocol().name
    }

    /// What a call does. `None` if it touches no files.
    fn tool(&self, name: &str, _input: &Value) -> Option<Tool> {
        self.protocol().tool(name)
    }

    fn prompt(&self) -> Prompt {
        Prompt::Unavailable
    }

    /// The gate for the machine that the agent's commands run on.
    fn approvals(&self, guard: &Guard) -> Result<Approvals, Failure> {
        Ok(Approvals::new(guard).for_agent(self.name()))
    }

    /// How a command ended, if the hook after it says.
    fn exit_status(&self, payload: &Payload) -> Option<i64> {
        payload.tool_response["exit_code"].as_i64()
    }

    /// Answers an event that is the agent's own affair. `None` leaves it to the usual hooks.
    fn intercept(&self, _builder: &GuardBuilder, _payload: &Payload) -> Result<Option<HookOutput>, Failure> {
        Ok(None)
    }

    /// The part of a tool's result that the model will get.
    fn result(&self, payload: &Payload) -> Value {
        payload.tool_response.clone()
    }

    /// Puts a masked [`Self::result`] in the real one's place. `footer` is for the model too.
    fn replace_result(&self, _event: &str, masked: &Value, footer: Option<String>) -> HookOutput {
        HookOutput::json(json!({"decision": "block", "reason": masked_as_text(masked, footer)}))
    }

    fn render(&self, event: &str, message: &Message) -> HookOutput {
        message.in_common_form(event)
    }

    /// Whether `install --confine` has any effect.
    fn can_confine(&self) -> bool {
        false
    }

    /// The settings' text with the guard in it.
    fn with_guard(&self, settings: &str, setup: &Setup) -> Result<String, Failure> {
        hook_settings::with_hooks(self.protocol(), &setup.command[0], settings, &shell_words(&setup.command))
    }

    fn without_guard(&self, settings: &str, program: &str) -> Result<String, Failure> {
        hook_settings::without_hooks(self.protocol(), program, settings)
    }

    /// A folder of saferoot's own, which the settings refer to.
    fn own_folder(&self, _environment: &Environment) -> Result<Option<PathBuf>, Failure> {
        Ok(None)
    }

    /// The names and texts of the files in [`Self::own_folder`].
    fn own_files(&self, _setup: &Setup) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// What the user has left to do after an install.
    fn after_install(&self) -> &'static str {
        "Restart the agent. Then check with `saferoot doctor`."
    }

    /// The program and flags that the agent would run. `None` if the guard is not installed.
    fn installed_command(&self, guard: &Guard) -> Result<Option<Vec<String>>, Failure> {
        let path = self.settings_path(guard.environment())?;
        hook_settings::installed_command(self.protocol(), &guard.own_program().unwrap_or_default(), &path)
    }

    /// Reports mistakes in the agent's other settings.
    fn examine(&self, _guard: &Guard, _report: &mut Report) -> Result<(), Failure> {
        Ok(())
    }
}

/// The folder that `variable` names, or else `default` in the home.
pub(super) fn folder(environment: &Environment, variable: &str, default: impl AsRef<Path>) -> Result<PathBuf, Failure> {
    let folder = environment.path(variable).or_else(|| Some(environment.home()?.join(default)));
    folder.ok_or_else(|| Failure::new(Code::Config, "set HOME"))
}
