//! Claude Code. Its shell is confined by a prefix program, which it gives each command after its own rules and prompts.

mod sandbox;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agents::activity::{Activity, matching};
use crate::agents::agent::{Agent, OwnFile, Settings};
use crate::agents::hook::project_variables;
use crate::agents::hook_settings;
use crate::agents::hook_settings::needs_install;
use crate::agents::launch::Launch;
use crate::agents::options::Setup;
use crate::agents::own_sandbox::Limits;
use crate::agents::payload::{Payload, number_after};
use crate::agents::protocol::{Habit, HookOutput, HookShell, Moment, Protocol, Tool, leak_notice};
use crate::agents::report::{Health, Report};
use crate::agents::shell::{SCRIPT, Scripts};
use crate::agents::spec::{OwnPlaces, ShellKey, Spec, Start, folder, system_folder, temp_folders};
use crate::command::Prompt;
use crate::environment::Environment;
use crate::error::{At, Code, Failure};
use crate::guard::Guard;
use crate::sandbox::Level;

pub(super) struct ClaudeCode;

const FAILED: &str = "PostToolUseFailure";
const PROTOCOL: Protocol = Protocol {
    name: "claude-code",
    events: &[
        ("PreToolUse", Moment::Before),
        ("PostToolUse", Moment::After),
        (FAILED, Moment::After),
        ("PostToolBatch", Moment::BatchEnd),
        ("Stop", Moment::TurnEnd),
        ("UserPromptSubmit", Moment::Prompt),
    ],
    tools: &[
        ("Read", Tool::Read),
        ("Write", Tool::Write),
        ("Edit", Tool::Edit),
        ("MultiEdit", Tool::EditMany),
        ("NotebookEdit", Tool::EditMany),
        ("Grep", Tool::Search),
        ("Glob", Tool::Search),
        ("Bash", Tool::Shell),
        ("PowerShell", Tool::Shell),
    ],
    timeout: 60,
    windows_hook_shell: HookShell::Posix,
    takes_comments: false,
    rewrite: None,
};
static SPEC: Spec = Spec {
    protocol: &PROTOCOL,
    home: |environment| folder(environment, "CLAUDE_CONFIG_DIR", ".claude"),
    settings_files: &["settings.json"],
    own_folder: "hooks/saferoot",
    test_call: |path| json!({"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"file_path": path}}),
    activity: Activity::Transcripts { pattern: "projects/*/*", call: r#""type":"tool_use""# },
    start: Start::Variable("CLAUDE_PROJECT_DIR"),
    variable_files: &[".claude/settings.local.json", ".claude/settings.json"],
    file_tool_places: &["plans", "projects/*/memory", "agent-memory"],
    command_places: &[],
    habits: &[Habit::AttachesFiles, Habit::KeepsBom, Habit::DeletesLineBreak],
    prompt: Prompt::Available,
    windows_shell: |_| None,
    shell_key: ShellKey::Session,
    confining_variable: Some(PREFIX_VARIABLE),
};
const PREFIX_VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";
/// Ends the script of each of the model's commands, before the name of a file.
const FOLDER_REPORT: &str = "pwd -P >| ";

/// An administrator's settings, with those that win first.
fn managed_settings() -> Vec<PathBuf> {
    let folder =
        system_folder(["/etc/claude-code", "/Library/Application Support/ClaudeCode", r"C:\Program Files\ClaudeCode"]);
    let drop_ins = matching(&folder, "managed-settings.d/*").into_iter().rev();
    let drop_ins = drop_ins.filter(|file| file.extension().is_some_and(|extension| extension == "json"));
    drop_ins.chain([folder.join("managed-settings.json")]).collect()
}

/// One value of the wrong type makes Claude Code skip the whole file. For other keys, a turn with no hook shows that.
fn require_right_types(file: &Settings) -> Result<(), Failure> {
    let settings = hook_settings::parse_value(&file.text).at(&file.path)?;
    let check = |key: &str, kind: &str, is_right: fn(&Value) -> bool| match settings.get(key) {
        Some(value) if !is_right(value) => {
            Err(Failure::new(Code::Config, format!("`{key}` must be {kind}, or Claude Code skips every hook"))
                .at(&file.path))
        }
        _ => Ok(()),
    };
    check("cleanupPeriodDays", "a number", Value::is_number)?;
    check("includeCoAuthoredBy", "true or false", Value::is_boolean)?;
    check("permissions", "an object", Value::is_object)
}

fn temp_folder_name() -> String {
    #[cfg(unix)]
    return format!("claude-{}", rustix::process::getuid().as_raw());
    #[cfg(not(unix))]
    "claude".to_owned()
}

impl Agent for ClaudeCode {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn own_places(&self, environment: &Environment, _start: &Path, payload: &Payload) -> OwnPlaces {
        let OwnPlaces { mut file_tools, mut commands } = SPEC.places_in_home(environment);
        let memory = SPEC.users_texts(environment, "/autoMemoryDirectory");
        file_tools.extend(memory.iter().map(|folder| environment.absolute(folder.as_ref())));
        // The transcript's folder is named after the project, as the session's temp folder is.
        let project = payload.transcript_path.as_deref().and_then(|path| path.parent()?.file_name());
        for temp in temp_folders(environment, &["CLAUDE_CODE_TMPDIR", "TMPDIR"]) {
            let temp = temp.join(temp_folder_name());
            commands.extend(project.zip(payload.session_id.as_ref()).map(|(project, id)| temp.join(project).join(id)));
            file_tools.push(temp);
        }
        OwnPlaces { file_tools, commands }
    }

    fn given_folders(&self, environment: &Environment) -> Vec<String> {
        let by_flag = Launch::of_caller().map(|launch| launch.values("--add-dir", true)).unwrap_or_default();
        [by_flag, SPEC.users_texts(environment, "/permissions/additionalDirectories")].concat()
    }

    fn exit_status(&self, payload: &Payload) -> Option<i64> {
        let response = &payload.tool_response;
        match payload.hook_event_name.as_str() {
            FAILED => number_after(&json!(payload.error.as_str()?.lines().next()), "Exit code"),
            // Claude Code lets a search that found nothing pass as a success, and says so.
            _ if response["interrupted"] == true
                || !response["backgroundTaskId"].is_null()
                || !response["returnCodeInterpretation"].is_null() =>
            {
                None
            }
            _ => Some(0),
        }
    }

    fn result(&self, payload: &Payload) -> Value {
        if payload.hook_event_name == FAILED { &payload.error } else { &payload.tool_response }.clone()
    }

    fn replace_result(&self, event: &str, masked: &Value, footer: Option<String>) -> HookOutput {
        let mut output = json!({"hookSpecificOutput": {"hookEventName": event}});
        if let Some(footer) = footer {
            output["hookSpecificOutput"]["additionalContext"] = json!(footer);
        }
        if event == FAILED {
            output["systemMessage"] = json!(leak_notice());
        } else {
            output["hookSpecificOutput"]["updatedToolOutput"] = masked.clone();
        }
        HookOutput::json(output)
    }

    /// In other modes, it drops a hook's question wherever its own check of sensitive files would have asked too.
    fn prompt(&self, _environment: &Environment, payload: &Payload) -> Prompt {
        match payload.permission_mode.as_deref() {
            None | Some("default" | "acceptEdits" | "plan") => SPEC.prompt,
            Some(_) => Prompt::Unavailable,
        }
    }

    fn command_in(&self, script: &str) -> Option<String> {
        let words = shlex::split(script)?;
        words.windows(3).rfind(|words| words[..2] == ["&&", "eval"]).map(|words| words[2].clone())
    }

    fn report_file(&self, script: &str) -> Option<PathBuf> {
        shlex::split(script.rsplit_once(FOLDER_REPORT)?.1)?.pop().map(PathBuf::from)
    }

    fn own_files(&self, environment: &Environment, setup: &Setup) -> Result<Vec<OwnFile>, Failure> {
        let own_folder = SPEC.own_folder(environment)?;
        let exempt = format!(
            r#"# Hooks and MCP servers come this way too. They alone are told the project, and report no folder.
case $1 in *'{FOLDER_REPORT}'*) ;; *) [ -z "${{CLAUDE_PROJECT_DIR-}}" ] || exec /bin/sh -c "$1" ;; esac"#
        );
        let scripts = Scripts::new(self.name(), setup, &own_folder, r#""${CLAUDE_CODE_SESSION_ID-}""#);
        Ok(vec![(own_folder.join(SCRIPT), scripts.map(|scripts| scripts.as_program(&exempt)))])
    }

    fn add_sandbox(&self, settings: &mut [Settings], limits: &Limits) -> Result<(), Failure> {
        settings[0].change(|text| sandbox::with(text, limits))
    }

    fn remove_sandbox(&self, file: &mut Settings, before: &str, after: &str) -> Result<(), Failure> {
        file.change(|text| sandbox::without(text, before, after))
    }

    /// No further namespace can be made inside Claude Code's own sandbox.
    fn examine(&self, guard: &Guard, installed: Option<&Setup>, report: &mut Report) -> Result<(), Failure> {
        let Some(setup) = installed.filter(|setup| setup.options.level() == Some(Level::Full)) else { return Ok(()) };
        let environment = guard.environment();
        let project = SPEC.project_variable_files(environment, &environment.cwd);
        let files = [managed_settings(), project, SPEC.settings_paths(environment)?].concat();
        if hook_settings::first_switch(&files, "/sandbox/enabled")?.is_none_or(|(is_on, _)| !is_on) {
            return Ok(());
        }
        if !setup.options.or_weaker {
            return Err(needs_install(
                "level full cannot be had in Claude Code's own sandbox, so every command is refused",
            ));
        }
        let effect = "commands get level writes: programs can read the secrets in the project, which are masked";
        report.add(Health::Warning, self.name(), format!("Claude Code's own sandbox is on, so {effect}"));
        Ok(())
    }

    fn require_running(&self, guard: &Guard, settings: &[Settings], setup: &Setup) -> Result<(), Failure> {
        require_right_types(&settings[0])?;
        hook_settings::require_off(guard.environment(), &["CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE"])?;
        let managed = managed_settings();
        for file in &managed {
            let locked = &hook_settings::read_value(file)?["strictPluginOnlyCustomization"];
            if locked == true || locked.as_array().is_some_and(|kinds| kinds.contains(&json!("hooks"))) {
                let cause = "strictPluginOnlyCustomization is set, so the guard never runs here";
                return Err(Failure::new(Code::Config, cause).at(file));
            }
        }
        let project = SPEC.project_variable_files(guard.environment(), &guard.environment().cwd);
        hook_settings::require_switched_on(&managed, "/allowManagedHooksOnly", true)?;
        hook_settings::require_switched_on(
            &[&managed[..], &project, &[settings[0].path.clone()]].concat(),
            "/disableAllHooks",
            true,
        )?;
        setup.options.level().map_or(Ok(()), |_| project_variables::require_unset(&project, &[PREFIX_VARIABLE]))
    }
}
