//! Adds saferoot to an agent's settings, and takes it out, keeping the rest and its comments.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde_json::{Value, json};

use super::{Agent, Moment};
use crate::error::{Code, Failure};
use crate::text::{BOM, without_bom};

pub(super) const PLUGIN_NAME: &str = "saferoot";
const TIMEOUT_SECONDS: u64 = 60;

/// An agent runs the tool when its hook is missing or crashes, unless the status is 2.
const FAIL_CLOSED: &str = " || exit 2";

/// Other tools have a `hook` subcommand too, so the program must be `binary`, or be named like ours.
fn is_ours(agent: Agent, binary: &str, command: &str) -> bool {
    let program = shlex::split(command).and_then(|words| words.into_iter().next()).unwrap_or_default();
    let is_named_so =
        std::path::Path::new(&program).file_name().is_some_and(|name| name.to_string_lossy().contains(PLUGIN_NAME));
    (is_named_so || program == binary) && command.trim_end_matches(FAIL_CLOSED).ends_with(&format!(" hook {agent}"))
}

fn parse(text: &str) -> Result<CstRootNode, Failure> {
    let unusable = |cause: String| Failure::new(Code::Config, format!("{cause}; the file was left untouched"));
    let strict = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(without_bom(text), &strict).map_err(|error| unusable(error.to_string()))?;
    let hooks = root.object_value().and_then(|object| object.get("hooks"));
    if (root.value().is_some() && root.object_value().is_none())
        || hooks.is_some_and(|hooks| hooks.object_value().is_none())
    {
        return Err(unusable("the settings and their `hooks` must be JSON objects".to_owned()));
    }
    Ok(root)
}

fn text_of(object: &CstNode, key: &str) -> Option<String> {
    object.as_object()?.get(key)?.value()?.as_string_lit()?.decoded_value().ok()
}

/// The command installed to run before each tool, and whether its matcher still covers them all.
pub(super) fn installed_hook(agent: Agent, binary: &str, text: &str) -> Result<Option<(String, bool)>, Failure> {
    let root = parse(text)?;
    let groups = root.object_value().and_then(|object| object.object_value("hooks")?.array_value(agent.events()[0].0));
    Ok(groups.iter().flat_map(|groups| groups.elements()).find_map(|group| {
        let hooks = group.as_object()?.array_value("hooks")?.elements();
        let command =
            hooks.iter().filter_map(|hook| text_of(hook, "command")).find(|command| is_ours(agent, binary, command))?;
        let matcher = text_of(&group, "matcher").filter(|matcher| !matches!(matcher.as_str(), "" | "*" | ".*"));
        Some((
            command,
            matcher.is_none_or(|matcher| {
                agent.tools().split('|').all(|tool| matcher.split('|').any(|listed| listed == tool))
            }),
        ))
    }))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
        Value::String(text) => CstInputValue::String(text.clone()),
        other => CstInputValue::Number(other.to_string()),
    }
}

/// The settings with saferoot's hooks running `program`, or with `None`, without them.
pub(super) fn with_hooks(agent: Agent, binary: &str, text: &str, program: Option<&str>) -> Result<String, Failure> {
    let root = parse(text)?;
    if let Some(events) = root.object_value().and_then(|object| object.object_value("hooks")) {
        let mut removed_any = false;
        for (event, groups) in
            events.properties().into_iter().filter_map(|event| Some((event.clone(), event.array_value()?)))
        {
            let mut removed = false;
            for (group, hooks) in groups
                .elements()
                .into_iter()
                .filter_map(|group| Some((group.clone(), group.as_object()?.array_value("hooks")?)))
            {
                let (ours, others): (Vec<_>, Vec<_>) = hooks
                    .elements()
                    .into_iter()
                    .partition(|hook| text_of(hook, "command").is_some_and(|command| is_ours(agent, binary, &command)));
                removed |= !ours.is_empty();
                if others.is_empty() && !ours.is_empty() {
                    group.remove()
                } else {
                    ours.into_iter().for_each(CstNode::remove)
                }
            }
            if removed && groups.elements().is_empty() {
                event.remove();
            }
            removed_any |= removed;
        }
        if removed_any && events.properties().is_empty() {
            root.object_value().and_then(|object| object.get("hooks")).into_iter().for_each(|hooks| hooks.remove());
        }
    }
    for (program, (event, moment)) in
        program.into_iter().flat_map(|program| agent.events().iter().map(move |event| (program, event)))
    {
        let command =
            format!("{program} hook {agent}{}", if *moment == Moment::Before && cfg!(unix) { FAIL_CLOSED } else { "" });
        let timeout = if agent == Agent::Gemini { TIMEOUT_SECONDS * 1000 } else { TIMEOUT_SECONDS };
        let hooks = json!([{"type": "command", "command": command, "timeout": timeout}]);
        let group = if *moment == Moment::TurnEnd {
            json!({"hooks": hooks})
        } else {
            json!({"matcher": agent.tools(), "hooks": hooks})
        };
        let groups = root.object_value_or_set().object_value_or_set("hooks").array_value_or_create(event);
        groups
            .ok_or_else(|| {
                Failure::new(Code::Config, format!("`hooks.{event}` must be a list; the file was left untouched"))
            })?
            .append(input(&group));
    }
    Ok(format!("{}{root}", if text.starts_with(BOM) { BOM } else { "" }))
}

fn plugin_list(document: &Value, list: &str) -> Result<Vec<Value>, Failure> {
    match &document["plugins"][list] {
        Value::Null => Ok(Vec::new()),
        Value::Array(names) => Ok(names.clone()),
        _ => Err(Failure::new(Code::Config, format!("`plugins.{list}` must be a list; the file was left untouched"))),
    }
}

pub(super) fn is_plugin_enabled(document: &Value) -> Result<bool, Failure> {
    let lists = |list| Ok::<_, Failure>(plugin_list(document, list)?.contains(&json!(PLUGIN_NAME)));
    Ok(lists("enabled")? && !lists("disabled")?)
}

/// Hermes' `config.yaml` with the plugin enabled or not.
pub(super) fn with_plugin(text: &str, is_enabled: bool) -> Result<String, Failure> {
    let (mut text, name) = (text.to_owned(), json!(PLUGIN_NAME));
    for (list, is_wanted) in [("enabled", is_enabled), ("disabled", false)] {
        let mut names = plugin_list(&crate::settings::yaml::parse(&text)?, list)?;
        if names.contains(&name) != is_wanted {
            names.retain(|other| *other != name);
            names.extend(is_wanted.then(|| name.clone()));
            text = crate::settings::yaml::edited(
                &text,
                &format!("plugins.{list}"),
                (!names.is_empty()).then(|| json!(names)).as_ref(),
            )?;
        }
    }
    Ok(text)
}
