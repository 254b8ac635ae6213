//! Gemini CLI. It runs the hooks in its settings only in a trusted folder, so an extension has the same
//! ones, and it runs each once. Its shell is confined by a step in front of the command.

mod paths;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agents::activity::Activity;
use crate::agents::agent::{Agent, OwnFile, Settings};
use crate::agents::hook::context::place_of;
use crate::agents::hook_settings;
use crate::agents::launch::Launch;
use crate::agents::options::Setup;
use crate::agents::payload::{Payload, number_after};
use crate::agents::protocol::{Habit, HookOutput, HookShell, Message, Moment, Protocol, Tool, masked_as_text};
use crate::agents::shell::{SCRIPT, Scripts};
use crate::agents::spec::{OwnPlaces, POWERSHELL, ShellKey, Spec, Start, folder, system_folder};
use crate::command::Prompt;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::guard::Guard;

pub(super) struct Gemini;

const PROTOCOL: Protocol = Protocol {
    name: "gemini",
    events: &[
        ("BeforeTool", Moment::Before),
        ("AfterTool", Moment::After),
        ("AfterAgent", Moment::TurnEnd),
        ("BeforeAgent", Moment::Prompt),
    ],
    tools: &[
        ("read_file", Tool::Read),
        ("read_many_files", Tool::ReadMany),
        ("write_file", Tool::Write),
        ("replace", Tool::Edit),
        ("grep_search", Tool::Search),
        ("search_file_content", Tool::Search),
        ("glob", Tool::Search),
        ("list_directory", Tool::Search),
        ("run_shell_command", Tool::Shell),
    ],
    timeout: 60_000,
    windows_hook_shell: HookShell::PowerShell,
    takes_comments: true,
    rewrite: Some(|answer, input| {
        answer["hookSpecificOutput"] = json!({"hookEventName": "BeforeTool", "tool_input": input})
    }),
};
static SPEC: Spec = Spec {
    protocol: &PROTOCOL,
    home: |environment| Ok(folder(environment, "GEMINI_CLI_HOME", "")?.join(".gemini")),
    settings_files: &["settings.json"],
    own_folder: "extensions/saferoot",
    test_call: |path| json!({"hook_event_name": "BeforeTool", "tool_name": "read_file", "tool_input": {"file_path": path}}),
    activity: Activity::Transcripts { pattern: "tmp/*/chats/*", call: r#""toolCalls":[{"# },
    start: Start::Variable("GEMINI_PROJECT_DIR"),
    variable_files: &[".gemini/.env", ".env"],
    file_tool_places: &["GEMINI.md", "tmp/*/memory", "tmp/*/*/plans"],
    command_places: &[],
    habits: &[Habit::AttachesFiles, Habit::KeepsCrlf],
    prompt: Prompt::Available,
    windows_shell: |_| Some(POWERSHELL),
    shell_key: ShellKey::Hash,
    confining_variable: None,
};

/// Without a screen, Gemini ends the turn at a hook's question.
fn is_interactive(environment: &Environment) -> Option<bool> {
    let is_in_ci = ["CI", "GITHUB_ACTIONS"].iter().any(|name| environment.text(name) == Some("true"));
    let launch = Launch::of_caller()?;
    let has_prompt =
        launch.words.iter().any(|word| word == "-p" || word == "--prompt" || word.starts_with("--prompt="));
    Some(!is_in_ci && !has_prompt && launch.has_terminal())
}

/// Qwen Code has taken over both the flag and the setting.
pub(super) fn included_directories(spec: &Spec, environment: &Environment) -> Vec<String> {
    let lists = Launch::of_caller().map(|launch| launch.values("--include-directories", false)).unwrap_or_default();
    let by_flag = lists.iter().flat_map(|list| list.split(',')).map(|folder| folder.trim().to_owned());
    by_flag.chain(spec.users_texts(environment, "/context/includeDirectories")).collect()
}

/// Allows the step, and nothing that follows it, so that the user's own rules decide on the command. Gemini
/// judges each part of a line, but without a screen it goes on to the parts only if a rule allows the whole.
fn step_policy(script: &str) -> String {
    let in_json = json!(format!(". {script} ")).to_string();
    let step = format!("{}[0-9a-f]+", regex_lite::escape(&in_json[1..in_json.len() - 1]));
    let rule = |end: &str, more: &str| {
        let pattern = json!(format!("{step}{end}"));
        format!("[[rule]]\ntoolName = \"run_shell_command\"\ncommandRegex = {pattern}\ndecision = \"allow\"\n{more}\n")
    };
    let alone = rule("\"", "priority = 999");
    let in_front = rule("; ", "priority = 0\ninteractive = false\nmodes = [\"default\", \"autoEdit\"]");
    format!("# Written by saferoot. It lets through the step that confines a command.\n{alone}\n{in_front}")
}

impl Agent for Gemini {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn own_places(&self, environment: &Environment, _start: &Path, payload: &Payload) -> OwnPlaces {
        let Ok(home) = SPEC.home(environment) else { return OwnPlaces::default() };
        // Not all of `tmp`, where Gemini also keeps programs that it runs.
        let temp = payload.transcript_path.as_deref().and_then(|path| place_of(&home.join("tmp/*"), path));
        let mut places = SPEC.places_in_home(environment);
        places.file_tools.extend(temp.clone());
        places.commands.extend(temp);
        places
    }

    fn given_folders(&self, environment: &Environment) -> Vec<String> {
        included_directories(&SPEC, environment)
    }

    fn exact_input(&self, guard: &Guard, payload: &Payload, tool: Tool) -> Result<Option<Value>, Failure> {
        paths::exact_input(guard, &payload.tool_input, tool)
    }

    fn diverted_to(&self, guard: &Guard, payload: &Payload) -> Option<PathBuf> {
        let plan = paths::plan_named(guard, payload.tool_input["file_path"].as_str()?)?;
        payload.tool_response["llmContent"].as_str()?.lines().next()?.contains(plan.to_str()?).then_some(plan)
    }

    fn prompt(&self, environment: &Environment, _payload: &Payload) -> Prompt {
        if is_interactive(environment) == Some(true) { SPEC.prompt } else { Prompt::Unavailable }
    }

    /// Gemini names the status only when it is not 0.
    fn exit_status(&self, payload: &Payload) -> Option<i64> {
        let text = &payload.tool_response["llmContent"];
        let has_ended_well = payload.tool_response["error"].is_null()
            && text.as_str().is_some_and(|text| !text.contains("\nSignal: ") && text.contains("Output: "));
        number_after(text, "Exit Code:").or(has_ended_well.then_some(0))
    }

    fn result(&self, payload: &Payload) -> Value {
        let response = &payload.tool_response;
        if response["error"]["message"].is_string() { &response["error"]["message"] } else { &response["llmContent"] }
            .clone()
    }

    fn replace_result(&self, event: &str, masked: &Value, footer: Option<String>) -> HookOutput {
        self.render(event, &Message::Refuse(masked_as_text(masked, footer)))
    }

    fn render(&self, event: &str, message: &Message) -> HookOutput {
        match message {
            Message::Refuse(reason) => HookOutput::json(json!({"decision": "deny", "reason": reason})),
            Message::Ask(question) => HookOutput::json(json!({"decision": "ask", "systemMessage": question})),
            _ => message.in_common_form(event),
        }
    }

    fn command_in(&self, script: &str) -> Option<String> {
        Some(script.split_once("EXIT\n")?.1.rsplit_once("\n)")?.0.to_owned())
    }

    fn report_file(&self, script: &str) -> Option<PathBuf> {
        shlex::split(script.split_once("_bgpids_file=")?.1.lines().next()?)?.pop().map(PathBuf::from)
    }

    fn own_files(&self, environment: &Environment, setup: &Setup) -> Result<Vec<OwnFile>, Failure> {
        let own_folder = SPEC.own_folder(environment)?;
        let scripts = Scripts::new(self.name(), setup, &own_folder, r#""${1-}""#);
        let policy = scripts.is_some().then(|| step_policy(&self.script_in_step(&own_folder)));
        Ok(vec![
            (own_folder.join(SCRIPT), scripts.map(|scripts| scripts.for_step())),
            (SPEC.home(environment)?.join("policies").join("saferoot.toml"), policy),
            (own_folder.join("hooks").join("hooks.json"), Some(hook_settings::with_hooks(&PROTOCOL, "", setup, &[])?)),
            (
                own_folder.join("gemini-extension.json"),
                Some(format!("{:#}\n", json!({"name": "saferoot", "version": "1.0.0"}))),
            ),
        ])
    }

    fn require_running(&self, guard: &Guard, settings: &[Settings], setup: &Setup) -> Result<(), Failure> {
        let system = ["/etc/gemini-cli", "/Library/Application Support/GeminiCli", r"C:\ProgramData\gemini-cli"];
        let mut files =
            vec![system_folder(system).join("settings.json"), guard.environment().cwd.join(".gemini/settings.json")];
        files.push(settings[0].path.clone());
        hook_settings::require_switched_on(&files, "/hooksConfig/enabled", false)?;
        for file in files {
            let disabled = hook_settings::read_value(&file)?["hooksConfig"]["disabled"].clone();
            let mut commands = disabled.as_array().into_iter().flatten().filter_map(Value::as_str);
            if commands.any(|command| hook_settings::setup_of(&PROTOCOL, setup.program(), command).is_some()) {
                return Err(Failure::new(
                    Code::Config,
                    "hooksConfig.disabled names the guard, so it does not run here",
                )
                .at(file));
            }
        }
        Ok(())
    }
}
