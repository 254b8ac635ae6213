//! The `sandbox` part of Claude Code's settings. The user's own entries in it stay.

use serde_json::{Value, json};

use crate::agents::hook_settings;
use crate::agents::own_sandbox::Limits;
use crate::error::Failure;

/// Each setting, by its place. Whether Claude Code asks about a command is left as it was.
fn wanted(limits: &Limits) -> [(&'static [&'static str], Value); 6] {
    [
        (&["sandbox", "enabled"], json!(true)),
        (&["sandbox", "failIfUnavailable"], json!(true)),
        (&["sandbox", "allowUnsandboxedCommands"], json!(false)),
        (&["sandbox", "autoAllowBashIfSandboxed"], json!(false)),
        (&["sandbox", "filesystem", "denyRead"], json!(limits.hidden)),
        (&["sandbox", "filesystem", "allowWrite"], json!(limits.writable)),
    ]
}

fn at<'a>(settings: &'a Value, place: &[&str]) -> &'a Value {
    place.iter().fold(settings, |value, name| &value[name])
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn with(text: &str, limits: &Limits) -> Result<String, Failure> {
    let (settings, mut text) = (hook_settings::parse_value(text)?, text.to_owned());
    for (place, mut value) in wanted(limits) {
        let present = at(&settings, place);
        if value.is_array() {
            let missing = items(&value).filter(|item| items(present).all(|other| other != *item));
            value = items(present).chain(missing).cloned().collect();
        }
        let is_users_choice = place.ends_with(&["autoAllowBashIfSandboxed"])
            && (!present.is_null() || settings["sandbox"]["enabled"] == true);
        if value != *present && !is_users_choice {
            text = hook_settings::with_value(&text, place, &value)?;
        }
    }
    Ok(text)
}

/// Takes back what an install changed when it turned `before` into `after`.
pub(super) fn without(text: &str, before: &str, after: &str) -> Result<String, Failure> {
    let [now, before, after] = [text, before, after].map(hook_settings::parse_value);
    let (now, before, after, mut text) = (now?, before?, after?, text.to_owned());
    for (place, _) in wanted(&Limits::default()) {
        let [now, before, after] = [&now, &before, &after].map(|settings| at(settings, place));
        let is_ours = |item: &Value| items(after).any(|it| it == item) && items(before).all(|it| it != item);
        if before != after && now == after {
            text = hook_settings::with_value(&text, place, before)?;
        } else if items(now).any(is_ours) {
            text =
                hook_settings::with_value(&text, place, &items(now).filter(|item| !is_ours(item)).cloned().collect())?;
        }
    }
    Ok(text)
}
