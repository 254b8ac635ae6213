//! `config`, on Hermes' own `config.yaml`.

use clap::Subcommand;
use serde_json::{Value, json};

use super::output::{Exit, Output};
use crate::approvals::check_entry;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::secrets::{mask_for, secret_settings};
use crate::settings::approvals::Settings;
use crate::settings::hermes;
use crate::text::{one_line, utf8};

#[derive(Subcommand)]
pub(super) enum ConfigCommand {
    /// Print a key's value, or its default
    Get { key: String },
    /// Set a key. A JSON array becomes a list
    #[command(after_help = "Example:\n  saferoot config set approvals.deny '[\"git push --force*\"]'")]
    Set {
        key: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
        /// Do not warn about an unknown key or value
        #[arg(long)]
        force: bool,
    },
    /// Remove a key
    Unset { key: String },
    /// Print the file's path
    Path,
}

pub(super) fn run(command: ConfigCommand, out: &mut Output) -> Result<Exit, Failure> {
    let environment = Environment::from_process()?;
    let path = hermes::path(&environment)?;
    let shown = utf8(&path);
    match command {
        ConfigCommand::Path => out.either(&json!({"path": shown}), &shown),
        ConfigCommand::Get { key } => {
            let value = hermes::get(&environment, &key)?
                .ok_or_else(|| Failure::new(Code::NotFound, format!("{key} is not set")))?;
            let text = match &value {
                Value::String(text) => text.clone(),
                Value::Bool(false) if key == "approvals.mode" => "off".to_owned(),
                other => {
                    serde_saphyr::to_string(other).map_err(|error| Failure::new(Code::Config, error.to_string()))?
                }
            };
            out.either(&value, text.trim_end());
        }
        ConfigCommand::Set { key, value, force } => {
            let value = hermes::value_of(&key, &value)?;
            if matches!(key.as_str(), "approvals.deny" | "command_allowlist") {
                value.as_array().into_iter().flatten().filter_map(Value::as_str).try_for_each(check_entry)?;
            }
            crate::settings::approvals::update(&environment, &key, |_| Ok(Some(value.clone())))?;
            let echo = if secret_settings(&key, &value).is_empty() { value } else { json!(mask_for(&key)) };
            let text = echo.as_str().map_or_else(|| as_python(&echo), str::to_owned);
            out.either(
                &json!({"key": key, "value": echo, "path": shown}),
                one_line(&format!("✓ Set {key} = {text} in {shown}")),
            );
            let doubts = Settings::load(&environment, |_| Ok(()))?.doubts();
            for doubt in doubts.iter().filter(|doubt| !force && doubt.starts_with(&key)) {
                out.aside(format_args!("saferoot: it was saved, but {}", one_line(doubt)));
            }
        }
        ConfigCommand::Unset { key } => {
            crate::settings::approvals::update(&environment, &key, |_| Ok(None))?;
            out.either(&json!({"key": key, "path": shown}), format_args!("✓ Unset {key} in {shown}"));
        }
    }
    Ok(Exit::DONE)
}

/// As Hermes confirms a value.
fn as_python(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(as_python).collect::<Vec<_>>().join(", ")),
        Value::String(text) if !text.contains(['\'', '\\']) => format!("'{text}'"),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        other => other.to_string(),
    }
}
