//! Changes one key, keeping the file's comments.

use serde_json::{Value, json};
use yaml_edit::path::YamlPath;
use yaml_edit::{ScalarValue, YamlFile, YamlValue};

use super::read::{lookup, parse};
use crate::error::{Code, Failure};
use crate::text::{BOM, without_bom};

fn yaml(value: &Value) -> YamlValue {
    match value {
        Value::Array(items) => YamlValue::Sequence(items.iter().map(yaml).collect()),
        Value::Object(fields) => {
            YamlValue::Mapping(fields.iter().map(|(name, value)| (name.clone(), yaml(value))).collect())
        }
        // Hermes reads YAML 1.1, where many more bare words are not text.
        Value::String(text) if !text.starts_with(char::is_alphabetic) || text.contains(char::is_control) => {
            ScalarValue::double_quoted(text).into()
        }
        Value::String(text) => ScalarValue::string(text).into(),
        other => ScalarValue::parse(other.to_string()).into(),
    }
}

/// The text with one key set, or with `None` removed. It is parsed again, and must differ in nothing else.
pub(crate) fn edited(text: &str, key: &str, value: Option<&Value>) -> Result<String, Failure> {
    if !key.split('.').all(|name| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))) {
        return Err(Failure::new(Code::InvalidInput, format!("{key:?} is not a dotted key such as approvals.mode")));
    }
    let cannot = |cause: &dyn std::fmt::Display| {
        Failure::new(Code::Config, format!("{key} cannot be changed safely ({cause}); edit the file by hand"))
    };
    let before = parse(text)?;
    let mut expected = before.clone();
    let (parents, leaf) = key.rsplit_once('.').unwrap_or(("", key));
    let mut holder = &mut expected;
    for name in parents.split('.').filter(|name| !name.is_empty()) {
        holder = &mut holder[name];
        match holder {
            Value::Null => *holder = json!({}),
            Value::Object(_) => {}
            _ => return Err(cannot(&format_args!("{name} holds a value, not keys"))),
        }
    }
    let fields = holder.as_object_mut().ok_or_else(|| cannot(&"it has no parent"))?;
    let at = match value {
        Some(value) => {
            fields.insert(leaf.to_owned(), value.clone());
            // A parent with nothing under it is replaced whole.
            let mut prefixes = key.match_indices('.').map(|(at, _)| &key[..at]);
            prefixes.find(|prefix| lookup(&before, prefix).is_some_and(Value::is_null)).unwrap_or(key)
        }
        None => {
            fields.get(leaf).ok_or_else(|| Failure::new(Code::NotFound, format!("{key} is not set")))?;
            fields.retain(|name, _| name != leaf);
            // So does a parent go with its last key: Hermes would read it as null.
            if fields.is_empty() && !parents.is_empty() {
                return edited(text, parents, None);
            }
            key
        }
    };
    let styles = [Style::ItemByItem, Style::Block, Style::Flow];
    let attempts =
        styles.into_iter().filter_map(|style| rewritten(text, at, lookup(&before, at), lookup(&expected, at), style));
    let mut sound = attempts.filter(|new| parse(new).is_ok_and(|document| document == expected));
    sound.next().ok_or_else(|| cannot(&"the result would not read back as meant"))
}

/// Ways to write a value, best first.
#[derive(Clone, Copy)]
enum Style {
    /// Keeps the comments inside a list.
    ItemByItem,
    Block,
    /// The only valid one inside `{ }`.
    Flow,
}

/// One attempt at the edit, with the file's BOM, line endings and final newline.
fn rewritten(text: &str, key: &str, old: Option<&Value>, value: Option<&Value>, style: Style) -> Option<String> {
    let file: YamlFile = without_bom(text).parse().ok()?;
    let document = file.ensure_document();
    match (value, style) {
        (None, _) => document.try_remove_path(key).map(drop),
        (Some(value), Style::ItemByItem) => {
            let (old, new) = (old?.as_array()?, value.as_array()?);
            let node = document.try_get_path(key).ok().filter(|_| old.iter().any(|item| new.contains(item)))?;
            let list = node.as_sequence()?;
            for (index, item) in old.iter().enumerate().rev() {
                if !new.contains(item) {
                    list.remove(index);
                }
            }
            for item in new.iter().filter(|item| !old.contains(item)) {
                list.push(yaml(item));
            }
            Ok(())
        }
        (Some(value), Style::Flow) => {
            document.try_set_path(key, value.to_string().parse::<yaml_edit::Document>().ok()?)
        }
        (Some(value), Style::Block) => document.try_set_path(key, yaml(value)),
    }
    .ok()?;
    let mut new = file.to_string();
    if !new.is_empty() && !new.ends_with('\n') && (text.is_empty() || text.ends_with('\n')) {
        new.push('\n');
    }
    if text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count() {
        new = new.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Some(if text.starts_with(BOM) { format!("{BOM}{new}") } else { new })
}
