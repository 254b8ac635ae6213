//! The plugin's files, and its entry in `config.yaml`.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agents::agent::Setup;
use crate::agents::hook_settings::needs_install;
use crate::agents::protocol::Protocol;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::settings::{hermes, user_file, yaml};

const PLUGIN_NAME: &str = "saferoot";
const SETTINGS_FILE: &str = "settings.json";
const CODE_FILES: [(&str, &str); 2] =
    [("__init__.py", include_str!("python/__init__.py")), ("plugin.yaml", include_str!("python/plugin.yaml"))];
/// The hashes of the released versions of `__init__.py`, which this program still answers.
const EARLIER_CODE: [&str; 1] = ["3a007f080f9dcc4b3a532c59b88f20bc88cf2f6c91879e9c8bffe549fa6402b6"];
/// How long the plugin waits for an answer. A large search takes the longest.
const TIMEOUT_SECONDS: u64 = 120;

pub(super) fn folder(environment: &Environment) -> Result<PathBuf, Failure> {
    Ok(hermes::home(environment)?.join("plugins").join(PLUGIN_NAME))
}

pub(super) fn files(setup: &Setup) -> Vec<(&'static str, String)> {
    let settings = json!({"command": setup.command, "confine": setup.confine, "timeout": TIMEOUT_SECONDS});
    let mut files = vec![(SETTINGS_FILE, format!("{settings:#}\n"))];
    files.extend(CODE_FILES.map(|(name, text)| (name, text.to_owned())));
    files
}

fn plugin_list(document: &Value, list: &str) -> Result<Vec<Value>, Failure> {
    match &document["plugins"][list] {
        Value::Null => Ok(Vec::new()),
        Value::Array(names) => Ok(names.clone()),
        _ => Err(Failure::new(Code::Config, format!("`plugins.{list}` must be a list; the file was left untouched"))),
    }
}

fn is_listed(document: &Value, list: &str) -> Result<bool, Failure> {
    Ok(plugin_list(document, list)?.contains(&json!(PLUGIN_NAME)))
}

fn with_list(config: &str, list: &str, change: impl FnOnce(&mut Vec<Value>)) -> Result<String, Failure> {
    let old = plugin_list(&yaml::parse(config)?, list)?;
    let mut new = old.clone();
    change(&mut new);
    if new == old {
        return Ok(config.to_owned());
    }
    yaml::edited(config, &format!("plugins.{list}"), (!new.is_empty()).then(|| json!(new)).as_ref())
}

pub(super) fn enabled(config: &str) -> Result<String, Failure> {
    let config = with_list(config, "enabled", |names| {
        if !names.contains(&json!(PLUGIN_NAME)) {
            names.push(json!(PLUGIN_NAME));
        }
    })?;
    with_list(&config, "disabled", |names| names.retain(|name| name != PLUGIN_NAME))
}

pub(super) fn not_enabled(config: &str) -> Result<String, Failure> {
    with_list(config, "enabled", |names| names.retain(|name| name != PLUGIN_NAME))
}

pub(super) fn is_outdated(environment: &Environment) -> Result<bool, Failure> {
    let code = user_file::read(&folder(environment)?.join(CODE_FILES[0].0))?.unwrap_or_default();
    Ok(EARLIER_CODE.contains(&crate::text::sha256_hex(code.as_bytes()).as_str()))
}

pub(super) fn installed_command(
    protocol: &Protocol,
    environment: &Environment,
) -> Result<Option<Vec<String>>, Failure> {
    let folder = folder(environment)?;
    let config = hermes::read(&hermes::path(environment)?)?;
    let is_enabled = is_listed(&config, "enabled")? && !is_listed(&config, "disabled")?;
    let is_current = |(name, text): &(&str, &str)| {
        user_file::read(&folder.join(name)).is_ok_and(|found| found.as_deref() == Some(text))
    };
    match user_file::read(&folder.join(SETTINGS_FILE))? {
        None if !is_enabled => Ok(None),
        Some(_) if !is_enabled => {
            Err(needs_install(protocol, "the plugin is installed, but config.yaml does not enable it"))
        }
        Some(settings) if CODE_FILES.iter().all(is_current) || is_outdated(environment)? => {
            Ok(Some(serde_json::from_value(serde_json::from_str::<Value>(&settings)?["command"].take())?))
        }
        _ => Err(needs_install(protocol, "the plugin's files are missing, or from another version")),
    }
}
