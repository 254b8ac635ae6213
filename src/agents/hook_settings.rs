//! Adds saferoot's hooks to an agent's JSON settings, and takes them out, keeping the rest and its comments.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::protocol::{Moment, Protocol};
use crate::error::{At, Code, Failure};
use crate::settings::user_file;
use crate::text::{BOM, without_bom};

/// An agent runs the tool when its hook is missing or crashes, unless the status is 2.
const FAIL_CLOSED: &str = " || exit 2";

/// Other tools have a `hook` subcommand too, so the program must be `binary`, or be named like ours.
fn is_ours(protocol: &Protocol, binary: &str, command: &str) -> bool {
    let program = shlex::split(command).and_then(|words| words.into_iter().next()).unwrap_or_default();
    let is_named_so = Path::new(&program).file_name().is_some_and(|name| name.to_string_lossy().contains("saferoot"));
    let ending = format!(" hook {}", protocol.name);
    (is_named_so || program == binary) && command.trim_end_matches(FAIL_CLOSED).ends_with(&ending)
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

fn events(root: &CstRootNode) -> Option<CstObject> {
    root.object_value()?.object_value("hooks")
}

fn hooks_in(group: &CstNode) -> Vec<CstNode> {
    group.as_object().and_then(|group| group.array_value("hooks")).map(|hooks| hooks.elements()).unwrap_or_default()
}

fn rendered(root: &CstRootNode, original: &str) -> String {
    format!("{}{root}", if original.starts_with(BOM) { BOM } else { "" })
}

/// A fault in an install that another install mends.
pub(super) fn needs_install(protocol: &Protocol, fault: &str) -> Failure {
    Failure::new(Code::Config, format!("{fault}; run `saferoot install {}` again", protocol.name))
}

/// The program and flags that are installed to run before each tool. Fails if they would not run before all.
pub(super) fn installed_command(
    protocol: &Protocol,
    binary: &str,
    path: &Path,
) -> Result<Option<Vec<String>>, Failure> {
    let root = parse(&user_file::read(path)?.unwrap_or_default()).at(path)?;
    let groups = events(&root).and_then(|events| events.array_value(protocol.first_event()));
    for group in groups.map(|groups| groups.elements()).unwrap_or_default() {
        let mut commands = hooks_in(&group).into_iter().filter_map(|hook| text_of(&hook, "command"));
        let Some(command) = commands.find(|command| is_ours(protocol, binary, command)) else { continue };
        if !covers_every_tool(protocol, &text_of(&group, "matcher").unwrap_or_default()) {
            return Err(needs_install(protocol, "the hook's matcher leaves out some of the tools that touch files"));
        }
        let switch =
            root.object_value().and_then(|settings| settings.get("disableAllHooks")?.value()?.as_boolean_lit());
        if switch.is_some_and(|switch| switch.value()) {
            return Err(Failure::new(Code::Config, "disableAllHooks is set, so the guard never runs").at(path));
        }
        return Ok(shlex::split(&command).map(|words| words.into_iter().take_while(|word| word != "hook").collect()));
    }
    Ok(None)
}

fn covers_every_tool(protocol: &Protocol, matcher: &str) -> bool {
    matches!(matcher, "" | "*" | ".*")
        || protocol.tools.iter().all(|(tool, _)| matcher.split('|').any(|listed| listed == *tool))
}

pub(super) fn without_hooks(protocol: &Protocol, binary: &str, text: &str) -> Result<String, Failure> {
    let root = parse(text)?;
    remove_hooks(protocol, binary, &root);
    Ok(rendered(&root, text))
}

/// A group, an event or `hooks` itself goes too, if ours was all that it held.
fn remove_hooks(protocol: &Protocol, binary: &str, root: &CstRootNode) {
    let Some(events) = events(root) else { return };
    let had_events = !events.properties().is_empty();
    for event in events.properties() {
        if let Some(groups) = event.array_value()
            && !groups.elements().is_empty()
        {
            remove_from_groups(protocol, binary, &groups);
            if groups.elements().is_empty() {
                event.remove();
            }
        }
    }
    if had_events
        && events.properties().is_empty()
        && let Some(hooks) = root.object_value().and_then(|object| object.get("hooks"))
    {
        hooks.remove();
    }
}

fn remove_from_groups(protocol: &Protocol, binary: &str, groups: &CstArray) {
    let is_our_hook =
        |hook: &CstNode| text_of(hook, "command").is_some_and(|command| is_ours(protocol, binary, &command));
    for group in groups.elements() {
        let (ours, others): (Vec<_>, Vec<_>) = hooks_in(&group).into_iter().partition(is_our_hook);
        if others.is_empty() && !ours.is_empty() {
            group.remove();
        } else {
            for hook in ours {
                hook.remove();
            }
        }
    }
}

/// The settings with saferoot's hooks running `program`, in place of any that they had.
pub(super) fn with_hooks(protocol: &Protocol, binary: &str, text: &str, program: &str) -> Result<String, Failure> {
    let root = parse(text)?;
    remove_hooks(protocol, binary, &root);
    let matcher = protocol.tools.iter().map(|(name, _)| *name).collect::<Vec<_>>().join("|");
    for &(event, moment) in protocol.events {
        let on_failure = if moment == Moment::Before && cfg!(unix) { FAIL_CLOSED } else { "" };
        let command = format!("{program} hook {}{on_failure}", protocol.name);
        let hooks = json!([{"type": "command", "command": command, "timeout": protocol.timeout}]);
        // Any tool's result may hold a secret, so only the hook before a tool is narrowed.
        let group = if moment == Moment::Before {
            json!({"matcher": matcher, "hooks": hooks})
        } else {
            json!({"hooks": hooks})
        };
        let Some(groups) = root.object_value_or_set().object_value_or_set("hooks").array_value_or_create(event) else {
            return Err(Failure::new(
                Code::Config,
                format!("`hooks.{event}` must be a list; the file was left untouched"),
            ));
        };
        groups.append(input(&group));
    }
    Ok(rendered(&root, text))
}
