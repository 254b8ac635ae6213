//! The plugin's files, and its entry in `config.yaml`.

use std::path::Path;

use serde_json::{Value, json};

use crate::agents::agent::{OwnFile, Settings};
use crate::agents::hook_settings::needs_install;
use crate::agents::options::{Options, Setup};
use crate::error::{At, Code, Failure};
use crate::settings::{user_file, yaml};

const PLUGIN_NAME: &str = "saferoot";
const SETTINGS_FILE: &str = "settings.json";
/// Each comes after those that it imports.
const CODE_FILES: [(&str, &str); 6] = [
    ("host.py", include_str!("python/host.py")),
    ("bridge.py", include_str!("python/bridge.py")),
    ("files.py", include_str!("python/files.py")),
    ("commands.py", include_str!("python/commands.py")),
    ("__init__.py", include_str!("python/__init__.py")),
    ("plugin.yaml", include_str!("python/plugin.yaml")),
];
/// How long the plugin waits for an answer. A large search takes the longest.
const TIMEOUT_SECONDS: u64 = 120;

pub(super) fn files(own_folder: &Path, setup: &Setup) -> Vec<OwnFile> {
    let confine = setup.options.level().map_or(json!(false), |level| json!(level));
    let settings = json!({"command": setup.command, "options": setup.options.words(), "confine": confine, "timeout": TIMEOUT_SECONDS});
    let code = CODE_FILES.map(|(name, text)| (name, text.to_owned()));
    [(SETTINGS_FILE, format!("{settings:#}\n"))]
        .into_iter()
        .chain(code)
        .map(|(name, text)| (own_folder.join(name), Some(text)))
        .collect()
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

fn is_enabled(config: &Settings) -> Result<bool, Failure> {
    let document = yaml::parse(&config.text).at(&config.path)?;
    Ok(is_listed(&document, "enabled")? && !is_listed(&document, "disabled")?)
}

pub(super) fn require_enabled(config: &Settings) -> Result<(), Failure> {
    if is_enabled(config)? {
        Ok(())
    } else {
        Err(needs_install("the plugin is installed, but config.yaml does not enable it"))
    }
}

pub(super) fn installed(config: &Settings, own_folder: &Path) -> Result<Option<Setup>, Failure> {
    let Some(text) = user_file::read(&own_folder.join(SETTINGS_FILE))? else {
        return if is_enabled(config)? { Err(needs_install("the plugin's files are missing")) } else { Ok(None) };
    };
    let mut settings: Value = serde_json::from_str(&text)?;
    let words: Vec<String> = serde_json::from_value(settings["options"].take()).unwrap_or_default();
    let options = Options::from_words(&words);
    Ok(Some(Setup { command: serde_json::from_value(settings["command"].take())?, options }))
}
