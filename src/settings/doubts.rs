//! Settings that load, and do not mean what their author meant.

use serde_json::Value;

use super::approvals::{APPROVING_WORDS, Settings};
use super::hermes;

/// Hermes' own keys under `approvals`, which saferoot has no use for.
const OTHER_KEYS: [&str; 4] =
    ["mcp_reload_confirm", "destructive_slash_confirm", "denial_breaker_threshold", "gateway_timeout"];

impl Settings {
    /// A sentence for each. None quotes a value, which a variable may have filled with a secret.
    pub(crate) fn doubts(&self) -> Vec<String> {
        let (defaults, approvals) = (hermes::defaults(), self.values["approvals"].as_object());
        let doubt = |(name, value): (&String, &Value)| {
            let is_known = defaults["approvals"].get(name).is_some() || OTHER_KEYS.contains(&name.as_str());
            let doubt = match name.as_str() {
                "command_allowlist" => "is ignored; command_allowlist belongs at the top level",
                _ if !is_known => "is not a setting that saferoot knows",
                _ => doubt_about(name, value)?,
            };
            Some(format!("approvals.{name} {doubt}"))
        };
        let mut doubts: Vec<String> = approvals.into_iter().flatten().filter_map(doubt).collect();
        for entry in self.deny.iter().filter(|entry| entry.expanded.contains("${") && entry.expanded == entry.written) {
            doubts.push(format!("approvals.deny has {:?}, whose variable is not set", entry.written));
        }
        doubts
    }
}

fn doubt_about(name: &str, value: &Value) -> Option<&'static str> {
    let is_one_of = |words: &[&str]| value.as_str().is_some_and(|text| words.contains(&&*text.trim().to_lowercase()));
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    match name {
        "mode" if !is_one_of(&["manual", "smart", "off"]) && *value != false => {
            Some("is none of manual, smart and off, so it counts as manual")
        }
        "timeout" if !number.is_some_and(|seconds| seconds >= 0.0) => {
            Some("is not a number of seconds, so it counts as 300")
        }
        _ if name.ends_with("_mode") && !is_one_of(&APPROVING_WORDS) && !is_one_of(&["deny"]) => {
            Some("is neither approve nor deny, so it counts as deny")
        }
        _ => None,
    }
}
