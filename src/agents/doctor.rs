//! `doctor`: what is in force, proof that each installed guard fires, and common mistakes.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;
use serde_json::{Value, json};

use super::install::{PLUGIN_FILES, PLUGIN_SETTINGS, plugin_folder, settings_path};
use super::{Agent, hermes, settings};
use crate::approvals::Approvals;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::guard::Guard;
use crate::guard::LogFilter;
use crate::resolve::SAFE_ROOT_VARIABLE;
use crate::settings::approvals::{ApprovalMode, is_on};
use crate::settings::user_file;
use crate::text::utf8;
use crate::transform::dotenv;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Health {
    Ok,
    Warning,
    Problem,
}

#[derive(Serialize)]
pub(crate) struct Finding {
    pub(crate) status: Health,
    pub(crate) topic: String,
    pub(crate) message: String,
}

#[derive(Default)]
struct Report(Vec<Finding>);

impl Report {
    fn add(&mut self, status: Health, topic: &str, message: impl ToString) {
        self.0.push(Finding { status, topic: topic.to_owned(), message: message.to_string() });
    }

    fn check(&mut self, topic: &str, check: impl FnOnce(&mut Self) -> Result<(), Failure>) {
        if let Err(failure) = check(self) {
            self.add(Health::Problem, topic, failure);
        }
    }

    fn root(&mut self, folder: &Path, source: &str) {
        match folder.is_dir() {
            true => self.add(Health::Ok, "root", format!("{} (from {source})", utf8(folder))),
            false => self.add(Health::Problem, "root", format!("{} (from {source}) does not exist", utf8(folder))),
        }
    }
}

pub(crate) fn examine(guard: Result<Guard, Failure>) -> Vec<Finding> {
    let mut report = Report::default();
    report.check("policy", |report| {
        let guard = guard?;
        guard.roots().iter().for_each(|roots| roots.exact.iter().for_each(|folder| report.root(folder, &roots.source)));
        if guard.roots().is_empty() {
            report.add(
                Health::Warning,
                "root",
                format!(
                    "none is set here, so only the rules limit writes; set {SAFE_ROOT_VARIABLE} or install with --root"
                ),
            );
        }
        let files: String = guard.resolver().policy().files.iter().map(|file| format!(", {}", utf8(file))).collect();
        report.add(Health::Ok, "policy", format!("{} rules from: built in{files}", guard.rules().len()));
        report.check("journal", |report| {
            guard.log(&LogFilter::new().limit(1))?;
            report.add(Health::Ok, "journal", utf8(guard.journal_folder()?));
            Ok(())
        });
        match crate::run::best_level(&guard) {
            (level, None) => report.add(Health::Ok, "confinement", format!("the best level here is {level}")),
            (level, Some(cause)) => {
                report.add(Health::Warning, "confinement", format!("the best level here is {level}: {cause}"))
            }
        }
        report.check("hermes", |report| hermes_settings(&guard, report));
        for agent in Agent::ALL {
            report.check(&agent.to_string(), |report| installation(agent, guard.environment(), report));
        }
        Ok(())
    });
    report.0
}

fn hermes_settings(guard: &Guard, report: &mut Report) -> Result<(), Failure> {
    let environment = guard.environment();
    let (settings, dotenv_path) =
        (Approvals::new(guard).settings()?, crate::settings::hermes::home(environment)?.join(".env"));
    let dotenv = user_file::read(&dotenv_path)?.unwrap_or_default();
    let stored = |name: &str| dotenv::get(dotenv.as_bytes(), name);
    if let Some(root) = stored(SAFE_ROOT_VARIABLE).filter(|root| environment.text(SAFE_ROOT_VARIABLE) != Some(root)) {
        let status = if environment.var(SAFE_ROOT_VARIABLE).is_some() { Health::Problem } else { Health::Warning };
        report.add(
            status,
            "root",
            format!(
                "{} sets {SAFE_ROOT_VARIABLE} differently, to {root:?}, and inside Hermes that value wins",
                utf8(&dotenv_path)
            ),
        );
        let in_hermes = environment.clone().with_var(SAFE_ROOT_VARIABLE, root);
        in_hermes.paths(SAFE_ROOT_VARIABLE).iter().for_each(|folder| report.root(folder, "Hermes' .env"));
    }
    let with_stored_yolo =
        environment.clone().with_var("HERMES_YOLO_MODE", stored("HERMES_YOLO_MODE").unwrap_or_default());
    if is_on(environment, "HERMES_YOLO_MODE")
        || is_on(&with_stored_yolo, "HERMES_YOLO_MODE")
        || settings.mode == ApprovalMode::Off
    {
        report.add(Health::Warning, "approvals", "YOLO is on (HERMES_YOLO_MODE or approvals.mode: off), so dangerous commands run unasked; denials still hold");
    }
    let backend = settings.backend(environment);
    match (backend.name, backend.has_host_mounts) {
        (backend, true) => report.add(
            Health::Warning,
            "backend",
            format!(
                "{backend} has host mounts: commands reach this machine's files, and paths are judged by name only"
            ),
        ),
        (backend, false) if backend != "local" => report.add(
            Health::Warning,
            "backend",
            format!("on {backend}, paths are judged by name only, and writes are not verified"),
        ),
        _ => {}
    }
    for key in keys_in(&settings.document, "") {
        report.add(
            Health::Warning,
            "secrets",
            format!("config.yaml holds a key at {key}, and agents can read that file; move it to Hermes' .env"),
        );
    }
    Ok(())
}

/// The dotted names of settings that look like secrets.
fn keys_in(value: &Value, name: &str) -> Vec<String> {
    let below =
        |child: &dyn std::fmt::Display, value| keys_in(value, format!("{name}.{child}").trim_start_matches('.'));
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(child, value)| below(child, value)).collect(),
        Value::Array(items) => items.iter().enumerate().flat_map(|(index, value)| below(&index, value)).collect(),
        Value::String(text) if !text.is_empty() && !text.starts_with("${") => {
            let is_secret =
                ["api_key", "token", "secret", "password"].iter().any(|ending| name.to_lowercase().ends_with(ending));
            is_secret.then(|| name.to_owned()).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

fn installation(agent: Agent, environment: &Environment, report: &mut Report) -> Result<(), Failure> {
    let path = settings_path(agent, environment)?;
    let problem =
        |message: &str| Failure::new(Code::Config, format!("{message}; run `saferoot install {agent}` again"));
    let text = user_file::read(&path)?.unwrap_or_default();
    let words: Option<Vec<String>> = if agent == Agent::Hermes {
        let (folder, is_enabled) =
            (plugin_folder(environment)?, settings::is_plugin_enabled(&crate::settings::hermes::read(&path)?)?);
        let own = user_file::read(&folder.join(PLUGIN_SETTINGS))?;
        let is_current = PLUGIN_FILES
            .iter()
            .all(|(name, text)| user_file::read(&folder.join(name)).is_ok_and(|found| found.as_deref() == Some(text)));
        match own {
            None if !is_enabled => None,
            Some(_) if !is_enabled => {
                return Err(problem("the plugin is installed, but config.yaml does not enable it"));
            }
            Some(own) if is_current => {
                Some(serde_json::from_value(serde_json::from_str::<Value>(&own)?["command"].take())?)
            }
            _ => return Err(problem("the plugin's files are missing, or from another version")),
        }
    } else {
        let binary = environment.binary.as_deref().map(utf8).unwrap_or_default();
        match settings::installed_hook(agent, binary.as_str(), &text).map_err(|failure| failure.at(&path))? {
            Some((_, false)) => {
                return Err(problem("the hook's matcher leaves out some of the tools that touch files"));
            }
            hook => hook
                .and_then(|(command, _)| shlex::split(&command))
                .map(|words| words.into_iter().take_while(|word| word != "hook").collect()),
        }
    };
    let Some((program, flags)) = words.as_ref().and_then(|words| words.split_first()) else {
        report.add(Health::Ok, &agent.to_string(), "not installed");
        return Ok(());
    };
    if !Path::new(program).is_file() {
        return Err(problem(&format!(
            "the binary has moved: {program} does not exist, so every guarded call is blocked"
        )));
    }
    for pair in flags.windows(2).filter(|pair| pair[0] == "--root") {
        report.root(&PathBuf::from(&pair[1]), &format!("the {agent} install"));
    }
    if text.split_whitespace().collect::<String>().contains("\"disableAllHooks\":true") {
        return Err(Failure::new(Code::Config, "disableAllHooks is set, so the guard never runs").at(&path));
    }
    if !refuses(agent, program, flags)? {
        return Err(problem("the installed guard did not refuse a test call"));
    }
    report.add(Health::Ok, &agent.to_string(), "installed, and it refused a test call");
    Ok(())
}

/// Asks the installed program about reading a key that does not exist. Its journal is a scratch one.
fn refuses(agent: Agent, program: &str, flags: &[String]) -> Result<bool, Failure> {
    let scratch = tempfile::tempdir()?;
    let key = utf8(&scratch.path().join(".ssh/id_probe"));
    let (event, tool, input) = match agent {
        Agent::Hermes => (hermes::FILE_TOOL, "read_file", json!({"path": key})),
        Agent::ClaudeCode => (agent.events()[0].0, "Read", json!({"file_path": key})),
        Agent::Codex => (agent.events()[0].0, "apply_patch", json!({"command": format!("*** Delete File: {key}")})),
        Agent::Gemini => (agent.events()[0].0, "read_file", json!({"file_path": key})),
    };
    let payload =
        json!({"hook_event_name": event, "tool_name": tool, "tool_input": input, "extra": {"backend": "local"}});
    let mut command = Command::new(program);
    command.args(flags).args(["hook", &agent.to_string()]).env("SAFEROOT_STATE_DIR", scratch.path());
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(|error| Failure::io(program, &error))?;
    child.stdin.take().into_iter().for_each(|mut stdin| drop(stdin.write_all(payload.to_string().as_bytes())));
    Ok(String::from_utf8_lossy(&child.wait_with_output()?.stdout).contains("protected by rule ssh"))
}
