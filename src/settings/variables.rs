//! `${NAME}` in Hermes' settings.

use std::path::PathBuf;

use serde_json::Value;

use super::user_file;
use crate::environment::Environment;
use crate::error::Failure;
use crate::transform::dotenv;

/// The process's variables, under those of the `.env` files that Hermes loads over them.
pub(super) struct Variables<'a> {
    environment: &'a Environment,
    /// The strongest first.
    dotenv_texts: Vec<String>,
}

impl<'a> Variables<'a> {
    pub(super) fn load(environment: &'a Environment, dotenv_files: &[PathBuf]) -> Result<Self, Failure> {
        let texts = dotenv_files.iter().filter_map(|file| user_file::read(file).transpose());
        Ok(Self { environment, dotenv_texts: texts.collect::<Result<_, _>>()? })
    }

    fn get(&self, name: &str) -> Option<String> {
        let stored = self.dotenv_texts.iter().find_map(|text| dotenv::get(text.as_bytes(), name));
        stored.or_else(|| Some(self.environment.vars.get(std::ffi::OsStr::new(name))?.to_str()?.to_owned()))
    }

    /// As in Hermes, a variable that is not set stays as it was written.
    pub(super) fn expand_text(&self, mut text: &str) -> String {
        let mut expanded = String::new();
        while let Some((before, (name, after))) =
            text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        {
            expanded.push_str(before);
            expanded.push_str(&self.get(name).unwrap_or_else(|| format!("${{{name}}}")));
            text = after;
        }
        expanded + text
    }

    pub(super) fn expand(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.expand_text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.expand(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(name, field)| (name, self.expand(field))).collect(),
            other => other.clone(),
        }
    }
}
