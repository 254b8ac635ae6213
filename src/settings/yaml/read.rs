//! Reads YAML as PyYAML does, since a value must mean here what it means to Hermes.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, json};
use serde_saphyr::Spanned;
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use crate::error::{Code, Failure};
use crate::text::without_bom;

/// Unquoted, these are booleans to PyYAML. `y`, `n` and `oFF` are not.
const OLD_BOOLEANS: [&str; 12] = ["yes", "Yes", "YES", "no", "No", "NO", "on", "On", "ON", "off", "Off", "OFF"];
/// Hermes takes the last of a repeated key. Here that would silently drop a rule, so it is refused.
const NEVER_REPEATED: [&str; 2] = ["approvals", "command_allowlist"];

/// The message names the line and quotes none of it, since the file can hold keys.
pub(crate) fn parse(text: &str) -> Result<Value, Failure> {
    let text = without_bom(text);
    if text.lines().all(|line| matches!(line.trim_start().chars().next(), None | Some('#'))) {
        return Ok(json!({}));
    }
    let mut document = read(text, true)?;
    // The parser offers too few booleans or too many. Only a second reading tells whether `off` had quotes.
    if has_old_boolean(&document) {
        take_old_booleans(&mut document, &read(text, false)?);
    }
    match document {
        Value::Null => Ok(json!({})),
        Value::Object(_) => Ok(document),
        _ => Err(Failure::new(Code::Config, "line 1: expected keys such as `approvals:`")),
    }
}

pub(crate) fn lookup<'a>(document: &'a Value, key: &str) -> Option<&'a Value> {
    key.split('.').try_fold(document, |value, name| value.get(name))
}

fn read(text: &str, strict_booleans: bool) -> Result<Value, Failure> {
    let options = serde_saphyr::options! {
        strict_booleans: strict_booleans,
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        ignore_binary_tag_for_string: true,
    };
    let node: Node = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        let advice = "A pattern that starts with *, !, { or [, or holds `: `, needs quotes, as in - \"*curl*\"";
        Failure::new(Code::Config, format!("line {line}: this is not valid YAML. {advice}"))
    })?;
    node.into_value(None)
}

fn has_old_boolean(value: &Value) -> bool {
    match value {
        Value::String(text) => OLD_BOOLEANS.contains(&text.as_str()),
        Value::Array(items) => items.iter().any(has_old_boolean),
        Value::Object(fields) => fields.values().any(has_old_boolean),
        _ => false,
    }
}

fn take_old_booleans(value: &mut Value, lenient: &Value) {
    match value {
        Value::String(text) if OLD_BOOLEANS.contains(&text.as_str()) && lenient.is_boolean() => {
            *value = lenient.clone()
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                take_old_booleans(item, &lenient[index]);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                take_old_booleans(field, &lenient[name]);
            }
        }
        _ => {}
    }
}

/// What JSON's values cannot hold: repeated keys, keys that are not text, and numbers of any size.
enum Node {
    Scalar(Value),
    List(Vec<Node>),
    Mapping(Vec<(Spanned<Node>, Node)>),
}

impl Node {
    /// `section` is the top-level key that this lies under.
    fn into_value(self, section: Option<&str>) -> Result<Value, Failure> {
        let pairs = match self {
            Self::Scalar(value) => return Ok(value),
            Self::List(items) => return items.into_iter().map(|item| item.into_value(section)).collect(),
            Self::Mapping(pairs) => pairs,
        };
        let mut fields = Map::new();
        for (key, node) in pairs {
            let line = key.referenced.line();
            let name = match key.value.into_value(section)? {
                Value::String(name) => name,
                other => other.to_string(),
            };
            let section = section.unwrap_or(&name);
            if fields.contains_key(&name) && NEVER_REPEATED.contains(&section) {
                let message = format!("line {line}: a key is given twice in the approval settings; merge the two");
                return Err(Failure::new(Code::Config, message));
            }
            let value = node.into_value(Some(section))?;
            fields.insert(name, value);
        }
        Ok(Value::Object(fields))
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any YAML value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_i128<E>(self, value: i128) -> Result<Node, E> {
        Ok(Node::Scalar(value.to_string().into()))
    }

    fn visit_u128<E>(self, value: u128) -> Result<Node, E> {
        Ok(Node::Scalar(value.to_string().into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut pairs: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| pairs.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Mapping)
    }
}
