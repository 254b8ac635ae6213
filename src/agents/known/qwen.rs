//! Qwen Code. Its settings give its shell a start-up file, which confines it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agents::agent::{Agent, OwnFile, OwnPlaces, Settings, folder, project_files};
use crate::agents::hook::project_variables;
use crate::agents::hook_settings;
use crate::agents::options::Setup;
use crate::agents::payload::{Payload, number_after};
use crate::agents::protocol::{Habit, HookOutput, Message, Moment, Protocol, Tool, leak_notice, masked_as_text};
use crate::agents::shell::{SCRIPT, Scripts};
use crate::environment::Environment;
use crate::error::Failure;
use crate::guard::Guard;
use crate::text::utf8;

pub(super) struct Qwen;

const FAILED: &str = "PostToolUseFailure";
const PROTOCOL: Protocol = Protocol {
    name: "qwen",
    events: &[
        ("PreToolUse", Moment::Before),
        ("PostToolUse", Moment::After),
        (FAILED, Moment::After),
        ("Stop", Moment::TurnEnd),
    ],
    tools: &[
        ("read_file", Tool::Read),
        ("write_file", Tool::Write),
        ("edit", Tool::Edit),
        ("grep_search", Tool::Search),
        ("glob", Tool::Search),
        ("list_directory", Tool::Search),
        ("run_shell_command", Tool::Shell),
        ("monitor", Tool::Shell),
    ],
    timeout: 60_000,
    rewrite: None,
};

impl Agent for Qwen {
    fn protocol(&self) -> &'static Protocol {
        &PROTOCOL
    }

    fn windows_shell(&self) -> Option<[&'static str; 2]> {
        Some(["cmd", "/c"])
    }

    fn home(&self, environment: &Environment) -> Result<PathBuf, Failure> {
        folder(environment, "QWEN_HOME", ".qwen")
    }

    fn test_call(&self, path: &str) -> Value {
        json!({"hook_event_name": "PreToolUse", "tool_name": "read_file", "tool_input": {"file_path": path}})
    }

    fn start_folder(&self, environment: &Environment, _payload: &Payload) -> Option<PathBuf> {
        environment.path("QWEN_PROJECT_DIR")
    }

    fn project_variable_files(&self, environment: &Environment, start: &Path) -> Vec<PathBuf> {
        project_files(environment, start, &[".qwen/settings.json", ".qwen/.env", ".env"])
    }

    fn own_places(&self, environment: &Environment, _start: &Path, _payload: &Payload) -> OwnPlaces {
        let Ok(home) = self.home(environment) else { return OwnPlaces::default() };
        OwnPlaces {
            file_tools: ["plans", "projects/*/memory", "tmp"].map(|name| home.join(name)).into(),
            commands: Vec::new(),
        }
    }

    fn habits(&self, _payload: &Payload) -> &'static [Habit] {
        &[Habit::KeepsBom, Habit::KeepsCrlf, Habit::DeletesLineBreak]
    }

    fn exit_status(&self, payload: &Payload) -> Option<i64> {
        number_after(&self.result(payload), "Exit Code:")
    }

    fn result(&self, payload: &Payload) -> Value {
        if payload.hook_event_name == FAILED { &payload.error } else { &payload.tool_response["llmContent"] }.clone()
    }

    /// This stops the one call, and gives the model the reason.
    fn replace_result(&self, event: &str, masked: &Value, footer: Option<String>) -> HookOutput {
        if event == FAILED {
            return self.render(event, &Message::Notice(leak_notice()));
        }
        HookOutput::json(json!({"continue": false, "stopReason": masked_as_text(masked, footer)}))
    }

    /// The shell is not told its session, so it goes by the folder that it starts in.
    fn shell_key(&self, guard: &Guard, _session: &str) -> String {
        utf8(&guard.project().resolved(&guard.environment().cwd)).into_string()
    }

    fn own_files(&self, environment: &Environment, setup: &Setup) -> Result<Vec<OwnFile>, Failure> {
        let own_folder = self.own_folder(environment)?;
        let scripts = Scripts::new(self.name(), setup, &own_folder, r#""$(pwd -P)""#);
        // Hooks run in bash too, without this variable.
        Ok(vec![(own_folder.join(SCRIPT), scripts.map(|scripts| scripts.for_bash(r#"[ -n "${QWEN_CODE-}" ]"#)))])
    }

    fn confining_env(&self, own_folder: &Path) -> Vec<(&'static str, PathBuf)> {
        vec![("BASH_ENV", own_folder.join(SCRIPT))]
    }

    fn require_running(&self, guard: &Guard, settings: &[Settings], setup: &Setup) -> Result<(), Failure> {
        let environment = guard.environment();
        let files = [
            PathBuf::from("/etc/qwen-code/settings.json"),
            environment.cwd.join(".qwen/settings.json"),
            settings[0].path.clone(),
        ];
        hook_settings::require_switched_on(&files, "/disableAllHooks", true)?;
        let project = self.project_variable_files(environment, &environment.cwd);
        setup.options.confine.map_or(Ok(()), |_| project_variables::require_unset(&project, &["BASH_ENV"]))
    }
}
