//! GitHub Copilot CLI. Given Claude Code's event names, it uses Claude Code's tool names too. Its shell
//! is confined by a step in front of the command.

use std::path::Path;

use serde_json::{Value, json};

use crate::agents::activity::Activity;
use crate::agents::agent::{Agent, OwnFile, Settings};
use crate::agents::hook_settings;
use crate::agents::launch::Launch;
use crate::agents::options::Setup;
use crate::agents::payload::Payload;
use crate::agents::protocol::{Habit, HookOutput, HookShell, Message, Moment, Protocol, Tool, leak_notice};
use crate::agents::report::{Health, Report};
use crate::agents::shell::{SCRIPT, Scripts};
use crate::agents::spec::{POWERSHELL, ShellKey, Spec, Start, folder, project_files};
use crate::command::Prompt;
use crate::environment::Environment;
use crate::error::Failure;
use crate::guard::Guard;

pub(super) struct Copilot;

const FAILED: &str = "PostToolUseFailure";
const PROTOCOL: Protocol = Protocol {
    name: "copilot",
    events: &[
        ("PreToolUse", Moment::Before),
        ("PostToolUse", Moment::After),
        (FAILED, Moment::After),
        ("Stop", Moment::TurnEnd),
    ],
    tools: &[
        // It lists folders too.
        ("Read", Tool::Search),
        ("Write", Tool::Write),
        ("Edit", Tool::Edit),
        ("apply_patch", Tool::Patch),
        ("Grep", Tool::Search),
        ("Glob", Tool::Search),
        ("Bash", Tool::Shell),
    ],
    timeout: 60,
    windows_hook_shell: HookShell::PowerShell,
    takes_comments: false,
    rewrite: Some(|answer, input| {
        answer["hookSpecificOutput"]["hookEventName"] = json!("PreToolUse");
        answer["hookSpecificOutput"]["updatedInput"] = input;
    }),
};
static SPEC: Spec = Spec {
    protocol: &PROTOCOL,
    home: |environment| folder(environment, "COPILOT_HOME", ".copilot"),
    settings_files: &["hooks/saferoot.json"],
    own_folder: "hooks/saferoot",
    test_call: |path| json!({"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"path": path}}),
    activity: Activity::Transcripts {
        pattern: "session-state/*/events.jsonl",
        call: r#""type":"tool.execution_start""#,
    },
    start: Start::Variable("COPILOT_PROJECT_DIR"),
    variable_files: &[],
    file_tool_places: &["session-state/*/plan.md", "session-state/*/files"],
    command_places: &[],
    habits: &[Habit::EndsLastLine],
    prompt: Prompt::Available,
    windows_shell: |_| Some(POWERSHELL),
    shell_key: ShellKey::Hash,
    confining_variable: None,
};

impl Agent for Copilot {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn given_folders(&self, _environment: &Environment) -> Vec<String> {
        Launch::of_caller().map(|launch| launch.values("--add-dir", false)).unwrap_or_default()
    }

    /// Some models get `apply_patch` or one editor for everything, and either arrives as `Edit`.
    fn tool(&self, name: &str, input: &Value) -> Option<Tool> {
        match (name, input["command"].as_str()) {
            ("Edit", _) if input.get("path").is_none() => Some(Tool::Patch),
            ("Edit", Some("view")) => Some(Tool::Search),
            ("Edit", Some("create")) => Some(Tool::Write),
            ("Edit", Some("insert")) => Some(Tool::EditMany),
            _ => PROTOCOL.tool(name),
        }
    }

    fn exit_status(&self, payload: &Payload) -> Option<i64> {
        self.result(payload).as_str()?.rsplit_once("completed with exit code ")?.1.strip_suffix('>')?.parse().ok()
    }

    fn result(&self, payload: &Payload) -> Value {
        if payload.hook_event_name == FAILED { &payload.error } else { &payload.tool_response["text_result_for_llm"] }
            .clone()
    }

    fn replace_result(&self, event: &str, masked: &Value, footer: Option<String>) -> HookOutput {
        let mut output = footer.map_or_else(|| json!({}), |footer| json!({"additionalContext": footer}));
        if event == FAILED {
            output["systemMessage"] = json!(leak_notice());
        } else {
            output["modifiedResult"] = json!({"resultType": "success", "textResultForLlm": masked});
        }
        HookOutput::json(output)
    }

    fn render(&self, event: &str, message: &Message) -> HookOutput {
        match message {
            Message::Footer(footer) => HookOutput::json(json!({"additionalContext": footer})),
            _ => message.in_common_form(event),
        }
    }

    /// Given the path itself, Copilot would ask at each command for leave to read outside the project.
    fn script_in_step(&self, _own_folder: &Path) -> String {
        format!(r#""${{COPILOT_HOME:-$HOME/.copilot}}/hooks/saferoot/{SCRIPT}""#)
    }

    fn own_files(&self, environment: &Environment, setup: &Setup) -> Result<Vec<OwnFile>, Failure> {
        let own_folder = SPEC.own_folder(environment)?;
        let scripts = Scripts::new(self.name(), setup, &own_folder, r#""${1-}""#);
        Ok(vec![(own_folder.join(SCRIPT), scripts.map(|scripts| scripts.for_step()))])
    }

    fn examine(&self, _guard: &Guard, installed: Option<&Setup>, report: &mut Report) -> Result<(), Failure> {
        // Copilot has no setting in which an install could allow it.
        if installed.is_some_and(|setup| setup.options.level().is_some()) {
            let advice = "approve it for good at the first prompt, or start Copilot with --allow-tool 'shell(.)'";
            report.add(
                Health::Warning,
                self.name(),
                format!("Copilot asks about `.`, the step that confines a command; {advice}"),
            );
        }
        Ok(())
    }

    fn require_running(&self, guard: &Guard, _settings: &[Settings], _setup: &Setup) -> Result<(), Failure> {
        let environment = guard.environment();
        let names = [
            ".github/copilot/settings.local.json",
            ".github/copilot/settings.json",
            ".claude/settings.local.json",
            ".claude/settings.json",
        ];
        let mut files = project_files(environment, &environment.cwd, &names);
        let home = SPEC.home(environment)?;
        files.extend(["settings.json", "config.json"].map(|name| home.join(name)));
        hook_settings::require_switched_on(&files, "/disableAllHooks", true)
    }
}
