//! Hermes' home and its `config.yaml`.

use std::path::{Path, PathBuf};

use serde_json::Value;
use serde_json::json;

use super::user_file;
use super::yaml;
use crate::environment::Environment;
use crate::error::{At, Code, Failure};
use crate::text::without_bom;

/// Lies beside `config.yaml` in a home that saferoot made.
const OUR_MARK: &str = ".made-by-saferoot";

/// The Hermes home in use. With no `HERMES_HOME`, Hermes' launcher goes by `active_profile`.
pub(crate) fn home(environment: &Environment) -> Result<PathBuf, Failure> {
    let home = environment.hermes_home().ok_or_else(|| Failure::new(Code::Config, "set HOME or HERMES_HOME"))?;
    if environment.text("HERMES_HOME").is_some() {
        return Ok(home);
    }
    let marker = home.join("active_profile");
    let active = user_file::read(&marker)?.unwrap_or_default();
    let active = without_bom(&active);
    if active.contains('\0') {
        return Err(Failure::new(Code::Config, "cannot be read: it is not UTF-8 text").at(marker));
    }
    let profile = home.join("profiles").join(active.trim());
    Ok(if !active.trim().is_empty() && profile.is_dir() { profile } else { home })
}

pub(crate) fn path(environment: &Environment) -> Result<PathBuf, Failure> {
    Ok(home(environment)?.join("config.yaml"))
}

pub(crate) fn read(path: &Path) -> Result<Value, Failure> {
    yaml::parse(&user_file::read(path)?.unwrap_or_default()).at(path)
}

pub(crate) fn defaults() -> Value {
    json!({
        "approvals": {
            "mode": "smart", "timeout": 300, "cron_mode": "deny", "single_query_mode": "deny",
            "unattended_mode": "deny", "deny": [], "smart_policy": "",
        },
        "command_allowlist": [],
        "auxiliary": {"approval": {"provider": "auto", "model": "", "base_url": "", "api_key": "", "timeout": 30}},
        "terminal": {"backend": "local"},
    })
}

/// Where an administrator's settings are, whether or not they exist. They win over the user's, key by key.
pub(crate) fn managed_path(environment: &Environment) -> PathBuf {
    let named = environment.text("HERMES_MANAGED_DIR").map(|folder| environment.absolute(folder.as_ref()));
    named.unwrap_or_else(|| "/etc/hermes".into()).join("config.yaml")
}

/// Mappings are merged, and any other value replaces the one beneath it.
pub(super) fn overlay(base: &mut Value, over: &Value) {
    match (base.as_object_mut(), over) {
        (Some(base), Value::Object(over)) => {
            for (name, value) in over {
                overlay(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (Some(_), Value::Null) => {}
        _ => *base = over.clone(),
    }
}

/// A key's value in force, with its variables as written.
pub(crate) fn get(environment: &Environment, key: &str) -> Result<Option<Value>, Failure> {
    let mut whole = defaults();
    overlay(&mut whole, &read(&path(environment)?)?);
    overlay(&mut whole, &read(&managed_path(environment))?);
    Ok(yaml::lookup(&whole, key).cloned())
}

/// What a word on the command line means for a key, as Hermes reads it.
pub(crate) fn value_of(key: &str, text: &str) -> Result<Value, Failure> {
    let is_one_of = |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    Ok(match yaml::lookup(&defaults(), key) {
        Some(Value::String(_)) => text.into(),
        Some(Value::Array(_)) => Value::Array(serde_json::from_str(text).map_err(|error| {
            Failure::new(
                Code::InvalidInput,
                format!("{key} takes a JSON list, as in '[\"git push --force*\"]' ({error})"),
            )
        })?),
        _ if is_one_of(["true", "yes", "on"]) => true.into(),
        _ if is_one_of(["false", "no", "off"]) => false.into(),
        _ => serde_json::from_str(text)
            .ok()
            .filter(|value: &Value| !value.is_string() && !value.is_null())
            .unwrap_or_else(|| text.into()),
    })
}

/// Sets or removes a key, atomically. `value` is given the document as it is under the lock, and
/// the result is saved only if `validate` accepts it.
pub(super) fn update(
    environment: &Environment,
    key: &str,
    value: impl FnOnce(&Value) -> Result<Option<Value>, Failure>,
    validate: impl FnOnce(Value) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let managed = managed_path(environment);
    if yaml::lookup(&read(&managed)?, key).is_some() {
        let message = format!("an administrator has set {key} here, so a change of it would have no effect");
        return Err(Failure::new(Code::Config, message).at(managed));
    }
    let (home, path) = (home(environment)?, path(environment)?);
    let is_new = !home.exists();
    user_file::update(&path, |text| {
        let text = text.unwrap_or_default();
        let new = yaml::edited(text, key, value(&yaml::parse(text)?)?.as_ref())?;
        validate(yaml::parse(&new)?)?;
        Ok(Some(new))
    })?;
    if is_new { user_file::update(&home.join(OUR_MARK), |_| Ok(Some(String::new()))) } else { Ok(()) }
}

/// Whether a home was made for saferoot's own settings, and no Hermes has run in it since.
#[cfg(feature = "cli")]
pub(crate) fn holds_only_our_settings(home: &Path) -> bool {
    home.join(OUR_MARK).exists() && crate::sys::ambient::read_dir(home).is_ok_and(|entries| entries.count() <= 2)
}
