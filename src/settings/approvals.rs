//! The approval settings in Hermes' `config.yaml`.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::hermes;
use super::variables::Variables;
use crate::environment::Environment;
use crate::error::{At, Code, Failure};
use crate::sys::StampedFile;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// As in Hermes, only these strings tell an unattended session to approve.
pub(super) const APPROVING_WORDS: [&str; 4] = ["approve", "allow", "yes", "off"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ApprovalMode {
    Smart,
    Manual,
    Off,
}

/// A kind of session with no person in it. Each has a setting that stands in for one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unattended {
    SingleQuery,
    Cron,
    Other,
}

impl Unattended {
    /// The kind that Hermes has marked this session as, if any.
    pub(crate) fn of(environment: &Environment) -> Option<Self> {
        let platform = environment.text("HERMES_SESSION_PLATFORM").unwrap_or_default().to_lowercase();
        if is_on(environment, "HERMES_SINGLE_QUERY_SESSION") {
            Some(Self::SingleQuery)
        } else if is_on(environment, "HERMES_CRON_SESSION") {
            Some(Self::Cron)
        } else if matches!(platform.as_str(), "webhook" | "msgraph_webhook" | "api_server") {
            Some(Self::Other)
        } else {
            None
        }
    }

    /// Its key under `approvals`.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::SingleQuery => "single_query_mode",
            Self::Cron => "cron_mode",
            Self::Other => "unattended_mode",
        }
    }
}

/// Where commands run.
#[derive(Debug, Clone)]
pub(crate) struct Backend {
    /// As Hermes names it.
    pub(crate) name: String,
    /// A container that can reach this machine's files.
    pub(crate) has_host_mounts: bool,
}

const ISOLATED_BACKENDS: [&str; 5] = ["docker", "singularity", "modal", "daytona", "vercel_sandbox"];

impl Backend {
    pub(crate) fn local() -> Self {
        Self { name: "local".to_owned(), has_host_mounts: false }
    }

    pub(crate) fn is_local(&self) -> bool {
        self.name == "local"
    }

    pub(crate) fn is_container(&self) -> bool {
        ISOLATED_BACKENDS.contains(&self.name.as_str())
    }

    /// Whether a command's paths are another machine's.
    pub(crate) fn is_remote(&self) -> bool {
        self.is_container() || self.name == "ssh"
    }
}

/// An entry of `approvals.deny`.
#[derive(Clone)]
pub(crate) struct Denial {
    /// What verdicts show, since a variable may hold a secret.
    pub(crate) written: String,
    pub(crate) expanded: String,
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) mode: ApprovalMode,
    pub(crate) timeout: Duration,
    pub(crate) deny: Vec<Denial>,
    pub(crate) allowlist: Vec<String>,
    /// The user's file under the administrator's, as written.
    pub(crate) document: Value,
    /// The same with its variables expanded.
    pub(crate) values: Value,
    /// Every file that they come from, or would if it were made.
    stamps: Vec<StampedFile>,
}

// The document holds API keys.
impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Settings").field("files", &self.stamps).finish_non_exhaustive()
    }
}

/// Whether one of Hermes' marker variables is set.
pub(crate) fn is_on(environment: &Environment, name: &str) -> bool {
    environment
        .text(name)
        .is_some_and(|value| ["1", "true", "yes", "on"].iter().any(|on| value.eq_ignore_ascii_case(on)))
}

pub(crate) fn seconds(value: &Value, default: Duration) -> Duration {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    number.and_then(|seconds| Duration::try_from_secs_f64(seconds.min(1e7)).ok()).unwrap_or(default)
}

impl Settings {
    /// `check` is given each entry of the two lists.
    pub(crate) fn load(environment: &Environment, check: fn(&str) -> Result<(), Failure>) -> Result<Self, Failure> {
        let own = environment.hermes_home().map(|_| hermes::path(environment)).transpose()?;
        let files: Vec<PathBuf> = own.into_iter().chain([hermes::managed_path(environment)]).collect();
        let mut stamps: Vec<StampedFile> = files.iter().map(|file| StampedFile::of(file)).collect();
        let mut document = Value::Null;
        for file in &files {
            let layer = hermes::read(file)?;
            let (deny, allowlist) = lists(&layer).at(file)?;
            deny.iter().chain(&allowlist).try_for_each(|entry| check(entry)).at(file)?;
            hermes::overlay(&mut document, &layer);
        }
        let used = [
            &document["approvals"],
            &document["command_allowlist"],
            &document["auxiliary"]["approval"],
            &document["terminal"],
        ];
        let has_variables = used.iter().any(|value| value.to_string().contains("${"));
        let dotenv_files: Vec<PathBuf> =
            files.iter().rev().filter(|_| has_variables).map(|file| file.with_file_name(".env")).collect();
        stamps.extend(dotenv_files.iter().map(|file| StampedFile::of(file)));
        Self::of(document, &Variables::load(environment, &dotenv_files)?, stamps)
    }

    pub(crate) fn is_current(&self) -> bool {
        self.stamps.iter().all(StampedFile::is_current)
    }

    fn of(document: Value, variables: &Variables<'_>, stamps: Vec<StampedFile>) -> Result<Self, Failure> {
        let values = variables.expand(&document);
        let mode = match values["approvals"].get("mode") {
            None => ApprovalMode::Smart,
            // YAML reads a bare `off` as false.
            Some(Value::Bool(false)) => ApprovalMode::Off,
            Some(Value::String(mode)) if mode.trim().eq_ignore_ascii_case("off") => ApprovalMode::Off,
            Some(Value::String(mode)) if mode.trim().eq_ignore_ascii_case("smart") => ApprovalMode::Smart,
            Some(_) => ApprovalMode::Manual,
        };
        let (deny, allowlist) = lists(&document)?;
        let expanded = |entry: &str| variables.expand_text(entry).trim().to_owned();
        Ok(Self {
            mode,
            timeout: seconds(&values["approvals"]["timeout"], DEFAULT_TIMEOUT),
            deny: deny.into_iter().map(|written| Denial { expanded: expanded(&written), written }).collect(),
            allowlist: allowlist.iter().map(|entry| expanded(entry)).collect(),
            document,
            values,
            stamps,
        })
    }

    pub(crate) fn approves(&self, unattended: Unattended) -> bool {
        let value = self.values["approvals"][unattended.key()].as_str().unwrap_or_default().trim();
        APPROVING_WORDS.iter().any(|word| value.eq_ignore_ascii_case(word))
    }

    /// The backend that Hermes runs commands on.
    pub(crate) fn backend(&self, environment: &Environment) -> Backend {
        let terminal = &self.values["terminal"];
        let name =
            environment.text("TERMINAL_ENV").or(terminal["backend"].as_str()).unwrap_or("local").trim().to_lowercase();
        let exported =
            environment.text("TERMINAL_DOCKER_VOLUMES").and_then(|text| serde_json::from_str::<Value>(text).ok());
        let volumes = exported
            .iter()
            .chain([&terminal["docker_volumes"]])
            .filter_map(Value::as_array)
            .flatten()
            .filter_map(Value::as_str);
        let is_host_path = |volume: &str| {
            volume.trim().starts_with(['/', '~', '.']) || matches!(volume.as_bytes(), [_, b':', b'\\' | b'/', ..])
        };
        let mounts_cwd = terminal["docker_mount_cwd_to_workspace"] == true
            || is_on(environment, "TERMINAL_DOCKER_MOUNT_CWD_TO_WORKSPACE");
        let has_host_mounts = name == "docker" && (mounts_cwd || volumes.into_iter().any(is_host_path));
        Backend { name, has_host_mounts }
    }
}

/// `approvals.deny` and `command_allowlist`, from a document that is sound enough to lose no rule.
fn lists(document: &Value) -> Result<(Vec<String>, Vec<String>), Failure> {
    let approvals = field(document, "approvals")?.unwrap_or(&Value::Null);
    if !(approvals.is_object() || approvals.is_null()) {
        return Err(Failure::new(Code::Config, "`approvals` must hold keys such as `mode` and `deny`"));
    }
    field(approvals, "mode")?;
    Ok((patterns(approvals, "deny")?, patterns(document, "command_allowlist")?))
}

/// Hermes would ignore a key in the wrong case, and with it the user's rules.
fn field<'a>(object: &'a Value, name: &str) -> Result<Option<&'a Value>, Failure> {
    match object.as_object().into_iter().flatten().find(|(key, _)| *key != name && key.eq_ignore_ascii_case(name)) {
        Some((key, _)) => Err(Failure::new(Code::Config, format!("write `{key}` as `{name}`"))),
        None => Ok(object.get(name)),
    }
}

fn patterns(object: &Value, name: &str) -> Result<Vec<String>, Failure> {
    let entries = match field(object, name)? {
        Some(Value::Array(entries)) => entries.clone(),
        // Some versions of Hermes store a list as its JSON text.
        Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_else(|_| vec![text.as_str().into()]),
        other => other.cloned().into_iter().collect(),
    };
    let text = |(index, entry): (usize, Value)| match entry {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Null | Value::Number(_) => Ok(entry.as_number().map(ToString::to_string).unwrap_or_default()),
        _ => Err(Failure::new(Code::Config, format!("entry {} of `{name}` is not text; put it in quotes", index + 1))),
    };
    entries.into_iter().enumerate().map(text).filter(|pattern| !pattern.as_ref().is_ok_and(String::is_empty)).collect()
}

/// Sets or removes a key of `config.yaml`, unless that would leave the approval settings unreadable.
pub(crate) fn update(
    environment: &Environment,
    key: &str,
    value: impl FnOnce(&Value) -> Result<Option<Value>, Failure>,
) -> Result<(), Failure> {
    hermes::update(environment, key, value, |document| lists(&document).map(drop))
}

/// Adds entries to `command_allowlist`. Returns its new length.
pub(crate) fn allow(environment: &Environment, entries: &[String]) -> Result<usize, Failure> {
    let mut length = 0;
    update(environment, "command_allowlist", |document| {
        let (_, mut list) = lists(document)?;
        for entry in entries {
            if !list.contains(entry) {
                list.push(entry.clone());
            }
        }
        length = list.len();
        Ok(Some(list.into()))
    })?;
    Ok(length)
}
