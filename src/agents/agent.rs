//! What saferoot must know of an agent.
//!
//! The defaults fit an agent with JSON hook settings in Claude Code's layout.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::hook_settings;
pub(super) use super::options::OwnFile;
use super::options::{Options, Setup};
use super::payload::Payload;
use super::protocol::{Habit, HookOutput, Message, Protocol, Tool, masked_as_text};
use super::report::Report;
use super::shell;
use crate::approvals::Approvals;
use crate::command::Prompt;
use crate::decision::Access;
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

pub(super) const POWERSHELL: [&str; 2] = ["pwsh", "-Command"];

/// Where an agent keeps its plans, memory and temp files.
#[derive(Default)]
pub(crate) struct OwnPlaces {
    /// For its file tools. A `*` stands for one name.
    pub(super) file_tools: Vec<PathBuf>,
    /// For its commands.
    pub(super) commands: Vec<PathBuf>,
}

pub(crate) trait Agent: Sync {
    fn protocol(&self) -> &'static Protocol;

    /// The folder of the agent's settings, by which `setup` knows that it is in use.
    fn home(&self, environment: &Environment) -> Result<PathBuf, Failure>;

    /// The payload of a call that touches `path`, by which `doctor` sees the guard refuse.
    fn test_call(&self, path: &str) -> Value;

    fn name(&self) -> &'static str {
        self.protocol().name
    }

    // --- A session ---

    /// Where the session started, if the agent tells its hooks.
    fn start_folder(&self, environment: &Environment, payload: &Payload) -> Option<PathBuf>;

    /// The project's files whose variables the agent passes to its hooks.
    fn project_variable_files(&self, _environment: &Environment, _start: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    fn own_places(&self, _environment: &Environment, _start: &Path, _payload: &Payload) -> OwnPlaces {
        OwnPlaces::default()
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
        &[]
    }

    /// Whether a hook's question is sure to reach a person. If it may be dropped, a command that runs is no proof of a yes.
    fn prompt(&self, _environment: &Environment, _payload: &Payload) -> Prompt {
        Prompt::Unavailable
    }

    /// On Windows, how the agent's shell tool starts a command, unless that is by Git Bash.
    fn windows_shell(&self) -> Option<[&'static str; 2]> {
        None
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
    fn intercept(&self, _hook: &dyn Context, _payload: &Payload) -> Result<Option<HookOutput>, Failure> {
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

    // --- Its shell, when that is confined ---

    /// The key by which the shell finds its session's record.
    fn shell_key(&self, _guard: &Guard, session: &str) -> String {
        shell::record_name(session)
    }

    /// How the step in front of a command names its script, for an agent that [rewrites](Protocol::rewrite) calls.
    fn script_in_step(&self, own_folder: &Path) -> String {
        shell::quoted(&own_folder.join(shell::SCRIPT))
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

    /// The files that `install` changes. The first names the hooks.
    fn settings_paths(&self, environment: &Environment) -> Result<Vec<PathBuf>, Failure> {
        Ok(vec![self.home(environment)?.join("settings.json")])
    }

    /// A folder of saferoot's own, which the agent's tools may not change.
    fn own_folder(&self, environment: &Environment) -> Result<PathBuf, Failure> {
        Ok(self.home(environment)?.join("hooks").join("saferoot"))
    }

    fn own_files(&self, environment: &Environment, setup: &Setup) -> Result<Vec<OwnFile>, Failure>;

    /// The entries that the settings' `env` needs, to confine the shell.
    fn confining_env(&self, _own_folder: &Path) -> Vec<(&'static str, PathBuf)> {
        Vec::new()
    }

    /// Puts the guard in settings that are without it.
    fn add_guard(&self, settings: &mut [Settings], own_folder: &Path, setup: &Setup) -> Result<(), Failure> {
        let variables = if setup.options.confine.is_some() { self.confining_env(own_folder) } else { Vec::new() };
        settings[0].change(|text| hook_settings::with_hooks(self.protocol(), text, setup, &variables))
    }

    fn remove_guard(&self, settings: &mut [Settings], own_folder: &Path, program: &str) -> Result<(), Failure> {
        let variables = self.confining_env(own_folder);
        settings[0].change(|text| hook_settings::without_hooks(self.protocol(), text, program, &variables))
    }

    /// What an earlier install recorded. `program` is this one's path.
    fn installed(&self, settings: &[Settings], _own_folder: &Path, program: &str) -> Result<Option<Setup>, Failure> {
        hook_settings::installed(self.protocol(), &settings[0].text, program).at(&settings[0].path)
    }

    /// Fails unless saferoot's entries in the settings are what `install` writes for `setup`.
    fn require_as_written(&self, settings: &[Settings], own_folder: &Path, setup: &Setup) -> Result<(), Failure> {
        let variables = if setup.options.confine.is_some() { self.confining_env(own_folder) } else { Vec::new() };
        hook_settings::require_as_written(self.protocol(), &settings[0].text, setup, &variables).at(&settings[0].path)
    }

    /// Fails if the agent, started here, would not run the installed guard.
    fn require_running(&self, guard: &Guard, settings: &[Settings], setup: &Setup) -> Result<(), Failure>;

    /// Reports mistakes in the agent's other settings.
    fn examine(&self, _guard: &Guard, _installed: Option<&Setup>, _report: &mut Report) -> Result<(), Failure> {
        Ok(())
    }
}

/// What a running hook offers to an agent that answers some events itself.
pub(crate) trait Context {
    fn options(&self) -> Options;

    fn own_folder(&self) -> Result<PathBuf, Failure>;

    /// Commands that will be confined get the policy's grants, so those count in the verdict too.
    fn with_grants(&self, guard: &Guard, approvals: Approvals) -> Result<Approvals, Failure> {
        if self.options().confine.is_none() {
            return Ok(approvals);
        }
        Ok(approvals.granting(crate::sandbox::grants::by_policy(guard.project())?))
    }

    /// This program, with the roots and policy files that the hook was given.
    fn own_command(&self, guard: &Guard) -> Result<Vec<String>, Failure>;

    /// The session's guard, in the folder where the call's tool will work.
    fn guard(&self, payload: &Payload, tool: Option<Tool>) -> Result<Guard, Failure>;

    /// Leaves the record from which the shell of `command` gets this guard, and returns its key.
    /// `approved` are the paths that a person is about to be asked about.
    fn prepare_shell(
        &self,
        guard: &Guard,
        payload: &Payload,
        command: &str,
        approved: &[(PathBuf, Access)],
    ) -> Result<String, Failure>;
}

/// The folder that `variable` names, or else `default` in the home.
pub(super) fn folder(environment: &Environment, variable: &str, default: impl AsRef<Path>) -> Result<PathBuf, Failure> {
    let folder = environment.path(variable).or_else(|| Some(environment.home()?.join(default)));
    folder.ok_or_else(|| Failure::new(Code::Config, "set HOME"))
}

/// Each of `names` in `start` and in the folders above it, as far as they are not the user's home.
pub(super) fn project_files(environment: &Environment, start: &Path, names: &[&str]) -> Vec<PathBuf> {
    let home = environment.home();
    let folders = start.ancestors().filter(|folder| Some(*folder) != home.as_deref());
    folders.flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
}

/// Where programs keep temp files, by the variables that they go by.
pub(super) fn temp_folders(environment: &Environment, variables: &[&str]) -> Vec<PathBuf> {
    variables.iter().filter_map(|name| environment.path(name)).chain([PathBuf::from("/tmp")]).collect()
}
