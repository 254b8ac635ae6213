//! Adds saferoot's hooks to an agent's JSON settings, and takes them out, keeping the rest and its comments.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::hook_line;
use super::options::Setup;
use super::protocol::{HookShell, Moment, Protocol};
use crate::environment::Environment;
use crate::error::{At, Code, Failure};
use crate::settings::approvals::is_on;
use crate::settings::user_file;
use crate::text::{BOM, utf8, without_bom};

/// What a hook's command says, if it is ours. Other tools have a `hook` subcommand too, so the
/// program must be `binary`, or be named like ours.
pub(super) fn setup_of(protocol: &Protocol, binary: &str, command: &str) -> Option<Setup> {
    let setup = Setup::from_words(&hook_line::words_of(command)?, protocol.name)?;
    let is_named_so =
        Path::new(setup.program()).file_name().is_some_and(|name| name.to_string_lossy().contains("saferoot"));
    (is_named_so || setup.program() == binary).then_some(setup)
}

/// A group of hooks for one event, as the settings hold it.
fn group(protocol: &Protocol, moment: Moment, setup: &Setup) -> Value {
    let shell = protocol.windows_hook_shell.here();
    let command = shell.line(&setup.words("hook", protocol.name), moment);
    let mut hook = json!({"type": "command", "command": command, "timeout": protocol.timeout});
    if shell == HookShell::NamedPowerShell {
        hook["shell"] = json!("powershell");
    }
    // With no matcher, since a tool that is new next week may name a path, or show a secret.
    json!({"hooks": [hook]})
}

pub(crate) fn parse_value(text: &str) -> Result<Value, Failure> {
    Ok(parse(text)?.to_serde_value().unwrap_or_default())
}

/// Empty if there is no such file.
pub(super) fn read_value(path: &Path) -> Result<Value, Failure> {
    parse_value(&user_file::read(path)?.unwrap_or_default()).at(path)
}

fn parse(text: &str) -> Result<CstRootNode, Failure> {
    let strict = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(without_bom(text), &strict).map_err(unusable)?;
    let hooks = root.object_value().and_then(|object| object.get("hooks"));
    if (root.value().is_some() && root.object_value().is_none())
        || hooks.is_some_and(|hooks| hooks.object_value().is_none())
    {
        return Err(unusable("the settings and their `hooks` must be JSON objects"));
    }
    Ok(root)
}

/// Fails if the agent could not parse the settings, and so would run none of their hooks.
fn require_legible(protocol: &Protocol, text: &str) -> Result<(), Failure> {
    let text = without_bom(text);
    let fault = if protocol.takes_comments || text.trim().is_empty() {
        let options = ParseOptions { allow_trailing_commas: false, ..ParseOptions::default() };
        CstRootNode::parse(text, &options).err().map(|error| error.to_string())
    } else {
        serde_json::from_str::<Value>(text).err().map(|error| format!("it is not plain JSON ({error})"))
    };
    fault.map_or(Ok(()), |fault| Err(unusable(format_args!("{fault}, so {} would skip every hook", protocol.name))))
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
pub(super) fn needs_install(fault: &str) -> Failure {
    Failure::new(Code::Config, format!("{fault}; run `saferoot setup`, or `saferoot install` again"))
}

/// One of saferoot's hooks in the settings.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct OurHook {
    event: String,
    matcher: String,
    command: String,
}

fn our_hooks(protocol: &Protocol, settings: &Value, binary: &str) -> Vec<OurHook> {
    let mut found = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for group in groups.as_array().into_iter().flatten() {
            let matcher = group["matcher"].as_str().unwrap_or_default();
            for hook in group["hooks"].as_array().into_iter().flatten() {
                if let Some(command) = hook["command"].as_str()
                    && setup_of(protocol, binary, command).is_some()
                {
                    found.push(OurHook { event: event.clone(), matcher: matcher.into(), command: command.into() });
                }
            }
        }
    }
    found
}

pub(super) fn installed(protocol: &Protocol, text: &str, binary: &str) -> Result<Option<Setup>, Failure> {
    let hooks = our_hooks(protocol, &parse_value(text)?, binary);
    let before_tools = hooks.iter().find(|hook| hook.event == protocol.first_event());
    Ok(before_tools.and_then(|hook| setup_of(protocol, binary, &hook.command)))
}

/// Fails unless saferoot's hooks and `variables` are as [`with_hooks`] writes them.
pub(super) fn require_as_written(
    protocol: &Protocol,
    text: &str,
    setup: &Setup,
    variables: &[(&str, PathBuf)],
) -> Result<(), Failure> {
    let settings = parse_value(text)?;
    require_legible(protocol, text)?;
    let fresh = parse_value(&with_hooks(protocol, "", setup, &[])?)?;
    let found = BTreeSet::from_iter(our_hooks(protocol, &settings, setup.program()));
    let wanted = BTreeSet::from_iter(our_hooks(protocol, &fresh, setup.program()));
    if let Some(hook) = wanted.symmetric_difference(&found).next() {
        return Err(needs_install(&format!("the {} hook is not as `install` writes it", hook.event)));
    }
    match variables.iter().find(|(name, path)| settings["env"][name] != utf8(path).as_str()) {
        Some((name, _)) => Err(needs_install(&format!("`env.{name}` has been changed, so commands are not confined"))),
        None => Ok(()),
    }
}

/// The value of the setting at `pointer` in the first of `files` to have it, and that file.
pub(super) fn first_switch<'a>(files: &'a [PathBuf], pointer: &str) -> Result<Option<(bool, &'a Path)>, Failure> {
    for file in files {
        if let Some(value) = read_value(file)?.pointer(pointer).and_then(Value::as_bool) {
            return Ok(Some((value, file)));
        }
    }
    Ok(None)
}

/// Fails if that setting has the value `off`.
pub(super) fn require_switched_on(files: &[PathBuf], pointer: &str, off: bool) -> Result<(), Failure> {
    let Some((_, file)) = first_switch(files, pointer)?.filter(|(value, _)| *value == off) else { return Ok(()) };
    let name = pointer[1..].replace('/', ".");
    Err(Failure::new(Code::Config, format!("{name} is set to {off}, so the guard never runs here")).at(file))
}

/// Fails if one of these variables, which start an agent without its hooks, is on.
pub(super) fn require_off(environment: &Environment, variables: &[&str]) -> Result<(), Failure> {
    let Some(name) = variables.iter().find(|name| is_on(environment, name)) else { return Ok(()) };
    Err(Failure::new(Code::Config, format!("{name} is set, so the guard never runs here")))
}

/// `variables` go too, where they have these values.
pub(crate) fn without_hooks(
    protocol: &Protocol,
    text: &str,
    binary: &str,
    variables: &[(&str, PathBuf)],
) -> Result<String, Failure> {
    let root = parse(text)?;
    remove_hooks(protocol, binary, &root);
    for (name, path) in variables {
        let Some(env) = root.object_value().and_then(|settings| settings.get("env")) else { break };
        let Some(entries) = env.object_value() else { break };
        if let Some(entry) = entries.get(name).filter(|entry| entry.to_serde_value() == Some(json!(path))) {
            entry.remove();
            if entries.properties().is_empty() {
                env.remove();
            }
        }
    }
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
        |hook: &CstNode| text_of(hook, "command").is_some_and(|command| setup_of(protocol, binary, &command).is_some());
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

/// Settings that are without saferoot's hooks, with those and `variables` added.
pub(crate) fn with_hooks(
    protocol: &Protocol,
    text: &str,
    setup: &Setup,
    variables: &[(&str, PathBuf)],
) -> Result<String, Failure> {
    let root = parse(text)?;
    require_legible(protocol, text)?;
    let settings = root.object_value_or_set();
    for &(event, moment) in protocol.events {
        let groups = settings.object_value_or_set("hooks").array_value_or_create(event);
        groups
            .ok_or_else(|| unusable(format_args!("`hooks.{event}` must be a list")))?
            .append(input(&group(protocol, moment, setup)));
    }
    for (name, path) in variables {
        let env = settings.object_value_or_create("env").ok_or_else(|| unusable("`env` must be an object"))?;
        if env.get(name).is_some() {
            return Err(unusable(format_args!("`env.{name}` is taken, and confinement needs it")));
        }
        env.append(name, input(&json!(path)));
    }
    Ok(rendered(&root, text))
}

/// Sets one value. Null takes it out, with each object that then is empty.
pub(super) fn with_value(text: &str, place: &[&str], value: &Value) -> Result<String, Failure> {
    fn set(object: &CstObject, place: &[&str], value: &Value) -> Option<()> {
        let (name, rest) = place.split_first()?;
        if !rest.is_empty() {
            let inner = object.object_value_or_create(name)?;
            set(&inner, rest, value)?;
            return if inner.properties().is_empty() { set(object, &[name], &Value::Null) } else { Some(()) };
        }
        match object.get(name) {
            Some(property) if value.is_null() => property.remove(),
            Some(property) => property.set_value(input(value)),
            None if value.is_null() => {}
            None => drop(object.append(name, input(value))),
        }
        Some(())
    }
    let root = parse(text)?;
    set(&root.object_value_or_set(), place, value)
        .ok_or_else(|| unusable(format_args!("there is no object for `{}`", place.join("."))))?;
    Ok(rendered(&root, text))
}

pub(super) fn unusable(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::Config, format!("{cause}; the file was left untouched"))
}
