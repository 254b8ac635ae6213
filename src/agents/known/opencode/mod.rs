//! opencode. It has no command hooks, so a small plugin turns its events into hook calls, and gives its
//! shell a start-up file.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::agents::activity::Activity;
use crate::agents::agent::{Agent, OwnFile, Settings};
use crate::agents::hook_settings::{self, needs_install};
use crate::agents::options::Setup;
use crate::agents::payload::Payload;
use crate::agents::protocol::{Habit, HookOutput, HookShell, Message, Moment, Protocol, Tool};
use crate::agents::shell::{self, Scripts};
use crate::agents::spec::{OwnPlaces, POWERSHELL, ShellKey, Spec, Start, folder, temp_folders};
use crate::command::Prompt;
use crate::environment::Environment;
use crate::error::Failure;
use crate::guard::Guard;

pub(super) struct Opencode;

const PROTOCOL: Protocol = Protocol {
    name: "opencode",
    events: &[
        ("tool.execute.before", Moment::Before),
        ("tool.execute.after", Moment::After),
        ("session.idle", Moment::TurnEnd),
    ],
    tools: &[
        // It lists folders too.
        ("read", Tool::Search),
        ("write", Tool::Write),
        ("edit", Tool::Edit),
        ("apply_patch", Tool::Patch),
        ("grep", Tool::Search),
        ("glob", Tool::Search),
        ("list", Tool::Search),
        ("bash", Tool::Shell),
    ],
    timeout: 60_000,
    windows_hook_shell: HookShell::None,
    takes_comments: false,
    rewrite: None,
};
static SPEC: Spec = Spec {
    protocol: &PROTOCOL,
    home: |environment| Ok(folder(environment, "XDG_CONFIG_HOME", ".config")?.join("opencode")),
    settings_files: &["plugin/saferoot.js"],
    own_folder: "plugin/saferoot",
    test_call: |path| json!({"hook_event_name": PROTOCOL.first_event(), "tool_name": "read", "tool_input": {"filePath": path}}),
    activity: Activity::Database {
        file: "opencode.db",
        query: "SELECT max(time_created) / 1000.0 FROM (SELECT time_created, data FROM part ORDER BY rowid DESC LIMIT 200) \
                WHERE data ->> 'type' = 'tool'",
    },
    start: Start::CallFolder,
    variable_files: &[".env"],
    file_tool_places: &[],
    command_places: &[],
    habits: &[Habit::KeepsBom, Habit::EndsLastLine],
    prompt: Prompt::Unavailable,
    windows_shell: |environment| {
        let shell = environment.path("SHELL");
        shell.is_none_or(|shell| shell.file_stem().is_none_or(|name| name != "bash")).then_some(POWERSHELL)
    },
    shell_key: ShellKey::Session,
    confining_variable: None,
};
const PLUGIN: &str = include_str!("plugin.js");
/// Starts the plugin's line that `install` fills in.
const SETTINGS_LINE: &str = "const SETTINGS = ";

fn plugin(own_folder: &Path, setup: &Setup) -> String {
    let variables = setup.options.level().map(|_| {
        Map::from_iter(shell::startup_variables(own_folder).map(|(name, path)| (name.to_owned(), json!(path))))
    });
    let tools: Vec<_> = PROTOCOL.tools.iter().map(|(name, _)| name).collect();
    let hook = setup.words("hook", PROTOCOL.name);
    let settings = json!({"hook": hook, "timeout": PROTOCOL.timeout, "tools": tools, "variables": variables});
    PLUGIN.replacen(&format!("{SETTINGS_LINE}null"), &format!("{SETTINGS_LINE}{settings}"), 1)
}

impl Agent for Opencode {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn data_folder(&self, environment: &Environment) -> Result<PathBuf, Failure> {
        Ok(folder(environment, "XDG_DATA_HOME", ".local/share")?.join("opencode"))
    }

    fn own_places(&self, environment: &Environment, _start: &Path, _payload: &Payload) -> OwnPlaces {
        let commands: Vec<_> =
            temp_folders(environment, &["TMPDIR"]).iter().map(|temp| temp.join("opencode")).collect();
        let plans = self.data_folder(environment).map(|data| data.join("plans"));
        OwnPlaces { file_tools: commands.iter().cloned().chain(plans).collect(), commands }
    }

    fn habits(&self, payload: &Payload) -> &'static [Habit] {
        if payload.extra["formats"] == true { &[Habit::Reformats] } else { SPEC.habits }
    }

    fn exit_status(&self, payload: &Payload) -> Option<i64> {
        payload.extra["exit"].as_i64()
    }

    fn replace_result(&self, _event: &str, masked: &Value, footer: Option<String>) -> HookOutput {
        HookOutput::json(json!({"masked": masked, "footer": footer}))
    }

    fn render(&self, _event: &str, message: &Message) -> HookOutput {
        HookOutput::json(match message {
            Message::Refuse(reason) | Message::Ask(reason) => json!({"decision": "deny", "reason": reason}),
            Message::Footer(footer) | Message::Respelt(footer) => json!({"footer": footer}),
            Message::Notice(notice) => json!({"notice": notice}),
        })
    }

    fn own_files(&self, environment: &Environment, setup: &Setup) -> Result<Vec<OwnFile>, Failure> {
        let own_folder = SPEC.own_folder(environment)?;
        let scripts = Scripts::new(self.name(), setup, &own_folder, r#""${SAFEROOT_SESSION-}""#);
        Ok(shell::startup_files(scripts, &own_folder, environment))
    }

    fn add_guard(&self, settings: &mut [Settings], own_folder: &Path, setup: &Setup) -> Result<(), Failure> {
        settings[0].change(|_| Ok(plugin(own_folder, setup)))
    }

    fn remove_guard(&self, settings: &mut [Settings], _own_folder: &Path, _program: &str) -> Result<(), Failure> {
        settings[0].change(|_| Ok(String::new()))
    }

    fn installed(&self, settings: &[Settings], _own_folder: &Path, _program: &str) -> Result<Option<Setup>, Failure> {
        let Some(line) = settings[0].text.lines().find_map(|line| line.strip_prefix(SETTINGS_LINE)) else {
            return Ok(None);
        };
        let words: Vec<String> = serde_json::from_value(serde_json::from_str::<Value>(line)?["hook"].clone())?;
        Ok(Setup::from_words(&words, self.name()))
    }

    fn require_as_written(&self, settings: &[Settings], own_folder: &Path, setup: &Setup) -> Result<(), Failure> {
        if settings[0].text != plugin(own_folder, setup) {
            return Err(needs_install("the plugin has been changed, or is from another version"));
        }
        Ok(())
    }

    fn require_running(&self, guard: &Guard, _settings: &[Settings], _setup: &Setup) -> Result<(), Failure> {
        hook_settings::require_off(guard.environment(), &["OPENCODE_PURE"])
    }
}
