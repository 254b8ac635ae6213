//! Qwen Code. It takes no start-up file for its shell from its settings, and lets no hook change a command. So unless
//! its launcher gives it that file, the model must put a step in front of each command.

use std::path::Path;

use serde_json::{Value, json};

use crate::agents::activity::Activity;
use crate::agents::agent::{Agent, OwnFile, Settings};
use crate::agents::hook::project_variables;
use crate::agents::hook_settings;
use crate::agents::options::Setup;
use crate::agents::payload::{Payload, number_after};
use crate::agents::protocol::{
    Habit, HookOutput, HookShell, Message, Moment, Protocol, Tool, leak_notice, masked_as_text,
};
use crate::agents::report::{Health, Report};
use crate::agents::shell::{SCRIPT, Scripts, bash_env};
use crate::agents::spec::{POWERSHELL, ShellKey, Spec, Start, folder, system_folder};
use crate::command::Prompt;
use crate::environment::Environment;
use crate::error::Failure;
use crate::guard::Guard;
use crate::text::shell_words;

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
        ("notebook_edit", Tool::EditMany),
        ("grep_search", Tool::Search),
        ("glob", Tool::Search),
        ("list_directory", Tool::Search),
        ("run_shell_command", Tool::Shell),
        ("monitor", Tool::Shell),
    ],
    timeout: 60_000,
    windows_hook_shell: HookShell::NamedPowerShell,
    takes_comments: true,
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
    habits: &[
        Habit::AttachesFiles,
        Habit::PromptsAfterTools,
        Habit::KeepsBom,
        Habit::KeepsCrlf,
        Habit::DeletesLineBreak,
    ],
    prompt: Prompt::Unavailable,
    windows_shell: |environment| {
        let has = |name, parts: &[&str]| {
            environment.text(name).is_some_and(|value| parts.iter().any(|part| value.to_lowercase().contains(part)))
        };
        if has("MSYSTEM", &["mingw", "msys"]) || has("TERM", &["msys", "cygwin"]) {
            return None;
        }
        Some(if has("ComSpec", &["powershell.exe", "pwsh.exe"]) { POWERSHELL } else { ["cmd", "/c"] })
    },
    shell_key: ShellKey::Folder,
    confining_variable: None,
};

impl Agent for Qwen {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn given_folders(&self, environment: &Environment) -> Vec<String> {
        super::gemini::included_directories(&SPEC, environment)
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

    fn needs_typed_step(&self, environment: &Environment, own_folder: &Path) -> bool {
        // Right under sshd, bash reads no `BASH_ENV`. The hook's own shell has counted as one level.
        let is_under_sshd =
            environment.var("SSH_CLIENT").is_some() && matches!(environment.text("SHLVL"), None | Some("0" | "1"));
        is_under_sshd || environment.text("BASH_ENV") != Some(&bash_env(own_folder))
    }

    /// An install of an earlier version has put the start-up file in the settings.
    fn remove_guard(&self, settings: &mut [Settings], own_folder: &Path, program: &str) -> Result<(), Failure> {
        let variables = [("BASH_ENV", own_folder.join(SCRIPT))];
        settings[0].change(|text| hook_settings::without_hooks(&PROTOCOL, text, program, &variables))
    }

    fn examine(&self, guard: &Guard, installed: Option<&Setup>, report: &mut Report) -> Result<(), Failure> {
        if installed.is_some_and(|setup| setup.options.level().is_some()) {
            let file = shell_words(&[bash_env(&SPEC.own_folder(guard.environment())?)]);
            let advice = format!(
                "the model must put a step in front of each command, unless you start it as: BASH_ENV={file} qwen"
            );
            report.add(Health::Ok, self.name(), advice);
        }
        Ok(())
    }

    fn own_files(&self, environment: &Environment, setup: &Setup) -> Result<Vec<OwnFile>, Failure> {
        let own_folder = SPEC.own_folder(environment)?;
        let scripts = Scripts::new(self.name(), setup, &own_folder, r#""$(pwd -P)""#);
        // Hooks run in bash too, without this variable.
        Ok(vec![(own_folder.join(SCRIPT), scripts.map(|scripts| scripts.for_bash(r#"[ -n "${QWEN_CODE-}" ]"#)))])
    }

    fn require_running(&self, guard: &Guard, settings: &[Settings], setup: &Setup) -> Result<(), Failure> {
        let environment = guard.environment();
        hook_settings::require_off(environment, &["QWEN_CODE_SAFE_MODE"])?;
        let system = ["/etc/qwen-code", "/Library/Application Support/QwenCode", r"C:\ProgramData\qwen-code"];
        let files = [
            system_folder(system).join("settings.json"),
            environment.cwd.join(".qwen/settings.json"),
            settings[0].path.clone(),
        ];
        hook_settings::require_switched_on(&files, "/disableAllHooks", true)?;
        let project = SPEC.project_variable_files(environment, &environment.cwd);
        setup.options.level().map_or(Ok(()), |_| project_variables::require_unset(&project, &[]))
    }
}
