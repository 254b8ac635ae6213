//! The facts about an agent that are the same for every call.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::activity::Activity;
use super::hook_settings;
use super::payload::Payload;
use super::protocol::{Habit, Protocol};
use super::shell::{SCRIPT, record_name};
use crate::command::Prompt;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::guard::Guard;
use crate::text::utf8;

pub(super) const POWERSHELL: [&str; 2] = ["pwsh", "-Command"];

/// Paths are relative to the agent's home, unless they are said to be the project's.
pub(crate) struct Spec {
    pub(crate) protocol: &'static Protocol,
    /// The folder of the agent's settings, by which `setup` knows that it is in use.
    pub(super) home: fn(&Environment) -> Result<PathBuf, Failure>,
    /// The files that `install` changes. The first names the hooks.
    pub(super) settings_files: &'static [&'static str],
    /// A folder of saferoot's own, which the agent's tools may not change.
    pub(super) own_folder: &'static str,
    /// The payload of a call that touches a path, by which `doctor` sees the guard refuse.
    pub(super) test_call: fn(&str) -> Value,
    pub(super) activity: Activity,
    pub(super) start: Start,
    /// The project's files whose variables the agent passes to its hooks.
    pub(super) variable_files: &'static [&'static str],
    /// Where its file tools keep plans and memory. A `*` stands for one name.
    pub(super) file_tool_places: &'static [&'static str],
    /// Where its commands may write, beside the roots.
    pub(super) command_places: &'static [&'static str],
    pub(super) habits: &'static [Habit],
    pub(super) prompt: Prompt,
    /// On Windows, how its shell tool starts a command, unless that is by Git Bash.
    pub(super) windows_shell: fn(&Environment) -> Option<[&'static str; 2]>,
    pub(super) shell_key: ShellKey,
    /// The entry of the settings' `env` that must name saferoot's script, to confine the shell.
    pub(super) confining_variable: Option<&'static str>,
}

/// How a hook learns where the session started.
pub(super) enum Start {
    Variable(&'static str),
    /// A key of the payload's `extra`.
    Extra(&'static str),
    /// The hook's own working directory.
    HookFolder,
    /// The folder that the payload names.
    CallFolder,
}

/// What a confined shell knows, and so finds its session's record by.
pub(super) enum ShellKey {
    /// The session's id, from a variable.
    Session,
    /// A hash of that id, which the hook puts in front of the command.
    Hash,
    /// Only the folder that it starts in.
    Folder,
}

/// Where an agent keeps its plans, memory and temp files.
#[derive(Default)]
pub(crate) struct OwnPlaces {
    /// For its file tools. A `*` stands for one name.
    pub(super) file_tools: Vec<PathBuf>,
    /// For its commands.
    pub(super) commands: Vec<PathBuf>,
}

impl Spec {
    pub(super) fn home(&self, environment: &Environment) -> Result<PathBuf, Failure> {
        (self.home)(environment)
    }

    fn in_home(&self, environment: &Environment, path: &str) -> Result<PathBuf, Failure> {
        let mut whole = self.home(environment)?;
        whole.extend(path.split('/'));
        Ok(whole)
    }

    fn all_in_home(&self, environment: &Environment, paths: &[&str]) -> Result<Vec<PathBuf>, Failure> {
        paths.iter().map(|path| self.in_home(environment, path)).collect()
    }

    pub(super) fn settings_paths(&self, environment: &Environment) -> Result<Vec<PathBuf>, Failure> {
        self.all_in_home(environment, self.settings_files)
    }

    /// A text, or a list of them, from the user's own settings. A project's are never asked, since it may be a stranger's.
    pub(super) fn users_texts(&self, environment: &Environment, pointer: &str) -> Vec<String> {
        let settings =
            self.in_home(environment, self.settings_files[0]).and_then(|file| hook_settings::read_value(&file));
        let value = settings.ok().and_then(|settings| settings.pointer(pointer).cloned()).unwrap_or_default();
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub(super) fn own_folder(&self, environment: &Environment) -> Result<PathBuf, Failure> {
        self.in_home(environment, self.own_folder)
    }

    /// An agent with no home has none.
    pub(super) fn places_in_home(&self, environment: &Environment) -> OwnPlaces {
        OwnPlaces {
            file_tools: self.all_in_home(environment, self.file_tool_places).unwrap_or_default(),
            commands: self.all_in_home(environment, self.command_places).unwrap_or_default(),
        }
    }

    /// Where the session started, if the agent has told this hook.
    pub(super) fn start_folder(&self, environment: &Environment, payload: &Payload) -> Option<PathBuf> {
        match self.start {
            Start::Variable(name) => environment.path(name),
            Start::Extra(key) => payload.extra[key].as_str().map(PathBuf::from),
            Start::HookFolder => Some(environment.cwd.clone()),
            Start::CallFolder => Some(environment.absolute(payload.folder())),
        }
    }

    pub(super) fn project_variable_files(&self, environment: &Environment, start: &Path) -> Vec<PathBuf> {
        project_files(environment, start, self.variable_files)
    }

    pub(super) fn shell_key(&self, guard: &Guard, session: &str) -> String {
        match self.shell_key {
            ShellKey::Session => session.to_owned(),
            ShellKey::Hash => record_name(session),
            ShellKey::Folder => utf8(&guard.own_project().resolved(&guard.environment().cwd)).into_string(),
        }
    }

    pub(super) fn confining_env(&self, own_folder: &Path) -> Vec<(&'static str, PathBuf)> {
        Vec::from_iter(self.confining_variable.map(|name| (name, own_folder.join(SCRIPT))))
    }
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

/// Where programs keep temp files, by the variables that they go by. An agent may name the place behind a link, as
/// `/tmp` is on macOS.
pub(super) fn temp_folders(environment: &Environment, variables: &[&str]) -> Vec<PathBuf> {
    let usual = if cfg!(windows) { environment.path("TEMP") } else { Some("/tmp".into()) };
    let named = variables.iter().filter_map(|name| environment.path(name)).chain(usual);
    let with_resolved = |folder: PathBuf| [dunce::canonicalize(&folder).ok().filter(|it| *it != folder), Some(folder)];
    named.flat_map(with_resolved).flatten().collect()
}

/// An administrator's folder for an agent, on this system.
pub(super) fn system_folder([linux, macos, windows]: [&str; 3]) -> PathBuf {
    match std::env::consts::OS {
        "macos" => macos.into(),
        "windows" => windows.into(),
        _ => linux.into(),
    }
}
