//! Qwen Code. Its settings give its shell a start-up file, which confines it.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agents::activity::Activity;
use crate::agents::agent::{Agent, OwnFile, Settings};
use crate::agents::hook::project_variables;
use crate::agents::hook_settings;
use crate::agents::options::Setup;
use crate::agents::payload::{Payload, number_after};
use crate::agents::protocol::{Habit, HookOutput, Message, Moment, Protocol, Tool, leak_notice, masked_as_text};
use crate::agents::shell::{SCRIPT, Scripts};
use crate::agents::spec::{ShellKey, Spec, Start, folder};
use crate::command::Prompt;
use crate::environment::Environment;
use crate::error::Failure;
use crate::guard::Guard;

pub(super) struct Qwen;

const FAILED: &str = "PostToolUseFailure";
const PROTOCOL: Protocol = Protocol {
    name: "qwen",
    events: &[
        ("PreToolUse", Moment::Before),
        ("PostToolUse", Moment::After),
        (FAILED, Moment::After),
        ("Stop", Moment::TurnEnd),
        ("UserPromptSubmit", Moment::Prompt),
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
static SPEC: Spec = Spec {
    protocol: &PROTOCOL,
    home: |environment| folder(environment, "QWEN_HOME", ".qwen"),
    settings_files: &["settings.json"],
    own_folder: "hooks/saferoot",
    test_call: |path| json!({"hook_event_name": "PreToolUse", "tool_name": "read_file", "tool_input": {"file_path": path}}),
    activity: Activity::Transcripts { pattern: "projects/*/chats/*", call: r#""functionCall":"# },
    start: Start::Variable("QWEN_PROJECT_DIR"),
    variable_files: &[".qwen/settings.json", ".qwen/.env", ".env"],
    file_tool_places: &["plans", "projects/*/memory", "tmp"],
    command_places: &[],
    habits: &[Habit::AttachesFiles, Habit::KeepsBom, Habit::KeepsCrlf, Habit::DeletesLineBreak],
    prompt: Prompt::Unavailable,
    windows_shell: Some(["cmd", "/c"]),
    shell_key: ShellKey::Folder,
    confining_variable: Some("BASH_ENV"),
};

impl Agent for Qwen {
    fn spec(&self) -> &'static Spec {
        &SPEC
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

    fn own_files(&self, environment: &Environment, setup: &Setup) -> Result<Vec<OwnFile>, Failure> {
        let own_folder = SPEC.own_folder(environment)?;
        let scripts = Scripts::new(self.name(), setup, &own_folder, r#""$(pwd -P)""#);
        // Hooks run in bash too, without this variable.
        Ok(vec![(own_folder.join(SCRIPT), scripts.map(|scripts| scripts.for_bash(r#"[ -n "${QWEN_CODE-}" ]"#)))])
    }

    fn require_running(&self, guard: &Guard, settings: &[Settings], setup: &Setup) -> Result<(), Failure> {
        let environment = guard.environment();
        let files = [
            PathBuf::from("/etc/qwen-code/settings.json"),
            environment.cwd.join(".qwen/settings.json"),
            settings[0].path.clone(),
        ];
        hook_settings::require_switched_on(&files, "/disableAllHooks", true)?;
        let project = SPEC.project_variable_files(environment, &environment.cwd);
        setup.options.confine.map_or(Ok(()), |_| project_variables::require_unset(&project, &["BASH_ENV"]))
    }
}
