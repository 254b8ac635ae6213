//! Codex. Its settings give its shell a start-up file, which confines it.

mod config;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use self::config::Config;
use crate::agents::activity::Activity;
use crate::agents::agent::{Agent, OwnFile, Settings};
use crate::agents::hook_settings;
use crate::agents::launch::Launch;
use crate::agents::options::Setup;
use crate::agents::own_sandbox::Limits;
use crate::agents::payload::Payload;
use crate::agents::protocol::{Habit, HookShell, Moment, Protocol, Tool};
use crate::agents::report::{Health, Report};
use crate::agents::shell::{self, Scripts};
use crate::agents::spec::{POWERSHELL, ShellKey, Spec, Start, folder, project_files, system_folder};
use crate::approvals::Outline;
use crate::command::Prompt;
use crate::environment::Environment;
use crate::error::{At, Failure};
use crate::guard::Guard;
use crate::settings::user_file;
use crate::sys;

pub(super) struct Codex;

const PROTOCOL: Protocol = Protocol {
    name: "codex",
    events: &[
        ("PreToolUse", Moment::Before),
        ("PostToolUse", Moment::After),
        ("Stop", Moment::TurnEnd),
        ("UserPromptSubmit", Moment::Prompt),
    ],
    tools: &[
        ("Bash", Tool::Shell),
        ("apply_patch", Tool::Patch),
        ("Edit", Tool::Edit),
        ("Write", Tool::Write),
        ("view_image", Tool::Read),
    ],
    timeout: 60,
    windows_hook_shell: HookShell::PowerShell,
    takes_comments: false,
    rewrite: None,
};
static SPEC: Spec = Spec {
    protocol: &PROTOCOL,
    home: |environment| folder(environment, "CODEX_HOME", ".codex"),
    settings_files: &["hooks.json", "config.toml"],
    own_folder: "hooks/saferoot",
    test_call: |path| {
        let input = json!({"command": format!("*** Delete File: {path}")});
        json!({"hook_event_name": "PreToolUse", "tool_name": "apply_patch", "tool_input": input})
    },
    // As in `function_call` and `custom_tool_call`.
    activity: Activity::Transcripts { pattern: "sessions/*/*/*/*", call: r#"_call","# },
    // The payload's folder follows a command's `workdir`, and the hook's own does not.
    start: Start::HookFolder,
    variable_files: &[],
    file_tool_places: &["memories"],
    command_places: &["memories"],
    habits: &[Habit::EndsLastLine],
    prompt: Prompt::Unavailable,
    windows_shell: |_| Some(POWERSHELL),
    shell_key: ShellKey::Session,
    confining_variable: None,
};

fn shell_asked_for(payload: &Payload) -> Option<PathBuf> {
    let (transcript, id) =
        (sys::ambient::tail(payload.transcript_path.as_ref()?, 1 << 20).ok()?, payload.tool_use_id.as_ref()?);
    let lines = transcript.lines().rev().filter(|line| line.contains(id.as_str()));
    let mut items = lines.filter_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["payload"].take()));
    let call = items.find(|item| item["call_id"] == *id && item["arguments"].is_string())?;
    serde_json::from_str::<Value>(call["arguments"].as_str()?).ok()?["shell"].as_str().map(PathBuf::from)
}

impl Agent for Codex {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn given_folders(&self, environment: &Environment) -> Vec<String> {
        let by_flag = Launch::of_caller().map(|launch| launch.values("--add-dir", false)).unwrap_or_default();
        let config = || Config::parse(&user_file::read(&SPEC.settings_paths(environment).ok()?[1]).ok()??).ok();
        [by_flag, config().map(|config| config.writable_roots()).unwrap_or_default()].concat()
    }

    fn tool(&self, name: &str, input: &Value) -> Option<Tool> {
        match name {
            "shell" | "local_shell" | "exec_command" | "shell_command" => Some(Tool::Shell),
            // Codex lets these names stand for `apply_patch`.
            "Edit" | "Write" if input.get("file_path").is_none() => Some(Tool::Patch),
            _ => PROTOCOL.tool(name),
        }
    }

    /// It gives no status, and reports only on a command that has ended. A patch needs no shell.
    fn has_run(&self, payload: &Payload) -> bool {
        let Some(line) = payload.tool_input["command"].as_str() else {
            return !payload.tool_input["command"].to_string().contains("apply_patch");
        };
        let programs = Outline::of(line, &Environment::new(payload.folder())).programs;
        !programs.contains("apply_patch")
    }

    /// With its prompts off, Codex refuses `rm -f` and takes `rm -r`. For paths that exist, they do the same.
    fn respelt(&self, payload: &Payload, cwd: &Path, words: &[String]) -> Option<Vec<String>> {
        let [program, flags, paths @ ..] = words else { return None };
        let is_forced_delete = program == "rm" && ["-rf", "-fr", "-Rf"].contains(&flags.as_str());
        let is_there = |path: &String| !path.starts_with('-') && cwd.join(path).exists();
        let never_asks = payload.permission_mode.as_deref() == Some("bypassPermissions");
        (is_forced_delete && never_asks && paths.iter().all(is_there))
            .then(|| [&["rm".to_owned(), "-r".to_owned()], paths].concat())
    }

    /// The hook is not told which shell the model has asked for, but the transcript has the call by now.
    fn unconfinable(&self, payload: &Payload) -> Option<String> {
        let shell = shell_asked_for(payload).or_else(sys::account_shell)?;
        // For a shell that it does not know, Codex uses bash.
        let reads_no_file =
            ["sh", "pwsh", "powershell", "cmd"].iter().any(|name| shell.file_stem().is_some_and(|it| it == *name));
        reads_no_file
            .then(|| "only bash and zsh can be confined. Call the tool again with \"shell\": \"bash\".".to_owned())
    }

    fn examine(&self, _guard: &Guard, installed: Option<&Setup>, report: &mut Report) -> Result<(), Failure> {
        let is_confining = installed.is_some_and(|setup| setup.options.level().is_some());
        if is_confining && sys::account_shell().is_some_and(|shell| shell.ends_with("sh")) {
            let advice = "your login shell is sh, so a command is refused unless the model asks for bash; use `chsh -s /bin/bash`";
            report.add(Health::Warning, self.name(), advice);
        }
        Ok(())
    }

    /// Once Codex has a snapshot of the user's shell, it loads that first.
    fn command_in(&self, script: &str) -> Option<String> {
        match script.split_once("\n\nexec ").filter(|(start, _)| start.contains("__CODEX_SNAPSHOT")) {
            Some((_, shell)) => shlex::split(shell)?.pop(),
            None => Some(script.to_owned()),
        }
    }

    fn own_files(&self, environment: &Environment, setup: &Setup) -> Result<Vec<OwnFile>, Failure> {
        let own_folder = SPEC.own_folder(environment)?;
        let scripts = Scripts::new(self.name(), setup, &own_folder, r#""${CODEX_SESSION_ID-}""#);
        Ok(shell::startup_files(scripts, &own_folder, environment))
    }

    fn add_guard(&self, settings: &mut [Settings], own_folder: &Path, setup: &Setup) -> Result<(), Failure> {
        settings[0].change(|text| hook_settings::with_hooks(&PROTOCOL, text, setup, &[]))?;
        let hooks = config::hooks(&settings[0], setup.program())?;
        settings[1].change(|text| {
            let mut config = Config::parse(text)?;
            config.trust_ours(&hooks)?;
            if setup.options.level().is_some() {
                config.confine(own_folder)?;
            }
            Ok(config.into_text())
        })
    }

    fn add_sandbox(&self, settings: &mut [Settings], limits: &Limits) -> Result<(), Failure> {
        settings[1].change(|text| {
            let mut config = Config::parse(text)?;
            config.add_profile(limits)?;
            Ok(config.into_text())
        })
    }

    fn remove_guard(&self, settings: &mut [Settings], own_folder: &Path, program: &str) -> Result<(), Failure> {
        let before = config::hooks(&settings[0], program)?;
        settings[0].change(|text| hook_settings::without_hooks(&PROTOCOL, text, program, &[]))?;
        let after = config::hooks(&settings[0], program)?;
        settings[1].change(|text| {
            let mut config = Config::parse(text)?;
            config.forget_ours(&before, &after)?;
            config.stop_confining(own_folder);
            config.remove_profile();
            Ok(config.into_text())
        })
    }

    fn require_running(&self, guard: &Guard, settings: &[Settings], setup: &Setup) -> Result<(), Failure> {
        let environment = guard.environment();
        let own_folder = setup.options.level().map(|_| SPEC.own_folder(environment)).transpose()?;
        let system = system_folder(["/etc/codex", "/etc/codex", r"C:\ProgramData\OpenAI\Codex"]);
        let managed = ["requirements.toml", "config.toml", "managed_config.toml"].map(|name| system.join(name));
        for file in project_files(environment, &environment.cwd, &[".codex/config.toml"]).into_iter().chain(managed) {
            let config = Config::parse(&user_file::read(&file)?.unwrap_or_default()).at(&file)?;
            config.require_nothing_against(own_folder.as_deref()).at(&file)?;
        }
        let (hooks, file) = (config::hooks(&settings[0], setup.program())?, &settings[1]);
        let config = Config::parse(&file.text).at(&file.path)?;
        config.require_nothing_against(own_folder.as_deref()).at(&file.path)?;
        config.require_installed(&hooks, own_folder.as_deref()).at(&file.path)
    }
}
