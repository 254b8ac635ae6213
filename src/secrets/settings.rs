//! Finds the secrets in a document of settings.

use serde_json::Value;

use super::known::Known;
use super::masker::Masker;
use super::redactions::MASK_START;
use super::values::{is_reference, is_secret_name};

pub(crate) fn mask_for(key: &str) -> String {
    format!("{MASK_START}{key}]")
}

/// The dotted names of the settings at or beneath `name` that hold a secret, by their names or their shapes.
pub(crate) fn secret_settings(name: &str, value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    collect(&Masker::new(&Known::default()), name, value, &mut found);
    found
}

fn collect(shapes: &Masker, name: &str, value: &Value, found: &mut Vec<String>) {
    let mut below = |child: &dyn std::fmt::Display, value| {
        collect(shapes, format!("{name}.{child}").trim_start_matches('.'), value, found);
    };
    match value {
        Value::Object(fields) => fields.iter().for_each(|(child, value)| below(child, value)),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, value)| below(&index, value)),
        Value::String(text)
            if !text.is_empty()
                && !text.starts_with("${")
                && !text.split(' ').next_back().is_some_and(is_reference) =>
        {
            let own_name = name.rsplit('.').next().unwrap_or(name);
            if is_secret_name(own_name) || !shapes.find(text.as_bytes()).is_empty() {
                found.push(name.to_owned());
            }
        }
        _ => {}
    }
}
