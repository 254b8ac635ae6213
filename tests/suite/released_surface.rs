//! The released command line, JSON keys and MCP schemas.
//!
//! The binary is boiled down to facts, one a line. Each released fact must still hold, so an
//! addition passes, and a removal or a change does not.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::World;

type Facts = BTreeSet<String>;

/// Runs in order. Each line is a command's arguments and, after ` < `, its input, with `⏎` for a line break.
const COMMANDS: &str = "\
check a
check .env
check --read --stdin < ../outside/a
rules
read a
read binary
read .env
read absent
ls
info a
search old
search --names a
write b < new
write .env < K=2
write ../outside/b < new
write b --new < new
edit a --old old --new new --dry-run
edit a --old old --new new
edit a --old absent --new new
patch < *** Add File: c⏎+new⏎
mv c d
mkdir e
rm d
env set .env.local K < 2
env unset .env.local K
undo
undo 9999
why
why absent
footer
approvals test ls
approvals test --stdin < git stash clear
approvals suggest
config path
config set approvals.mode manual
config get approvals.mode
config unset approvals.mode
run --explain --report-folder
run -- cat .env
log
install codex
doctor
uninstall codex";

/// Subcommands, arguments, flags, aliases, listed values and defaults, from the help.
fn command_line(world: &World, command: &[&str], facts: &mut Facts) {
    let help = world.run(&[command, &["-h"]].concat());
    let name = [&["saferoot"], command].concat().join(" ");
    let (mut section, mut position, mut required) = ("", 0, 0);
    for line in help.expect(0, "Usage:").stdout.lines() {
        let Some(entry) = line.strip_prefix("  ") else {
            section = line;
            continue;
        };
        let (form, about) = entry.trim().split_once("  ").unwrap_or((entry.trim(), ""));
        // The top page has a heading for each job.
        let lists_commands =
            section == "Commands:" || (command.is_empty() && !["Global options:", "Examples:"].contains(&section));
        let subject = match section {
            _ if lists_commands && form != "help" => {
                command_line(world, &[command, &[form]].concat(), facts);
                form.to_owned()
            }
            "Arguments:" => {
                position += 1;
                required += usize::from(form.starts_with('<'));
                format!("argument {position}{}", if form.ends_with("...") { "..." } else { "" })
            }
            "Options:" | "Global options:" if form.starts_with('-') => {
                // A value that may be left out does not change how the flag is used without one.
                let form = form.split("[=").next().unwrap();
                let (flags, value) = form.split_once(" <").map_or((form, ""), |(flags, _)| (flags, " VALUE"));
                for flag in flags.split(", ") {
                    facts.insert(format!("{name} {flag}{value}"));
                }
                flags.rsplit(' ').next().unwrap().to_owned() + value
            }
            _ => continue,
        };
        facts.insert(format!("{name} {subject}"));
        for label in ["possible values", "alias", "aliases", "default"] {
            let Some((_, rest)) = about.split_once(&format!("[{label}: ")) else { continue };
            // A default of several words is prose.
            for value in rest.split(']').next().unwrap().split(", ").filter(|value| !value.contains(' ')) {
                facts.insert(format!("{name} {subject}, {}: {value}", label.replace("aliases", "alias")));
            }
        }
    }
    facts.insert(format!("{name} needs {required} arguments"));
}

/// Every key, and the type of each that has a value.
fn keys(place: &str, value: &Value, facts: &mut Facts) {
    let kind = match value {
        Value::Null => return,
        // Not every file system knows when a file was made.
        _ if place.ends_with(".created") => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items.iter().filter(|item| item.is_object()) {
                keys(&format!("{place}[]"), item, facts);
            }
            "array"
        }
        Value::Object(object) => {
            facts.extend(object.keys().map(|key| format!("{place}.{key}")));
            for (key, value) in object {
                keys(&format!("{place}.{key}"), value, facts);
            }
            return;
        }
    };
    facts.insert(format!("{place}: {kind}"));
}

fn json_output(world: &World, facts: &mut Facts) {
    for line in COMMANDS.lines() {
        let (arguments, input) = line.split_once(" < ").unwrap_or((line, ""));
        let mut words: Vec<&str> = arguments.split(' ').collect();
        words.insert(1, "--json");
        let ran = world.pipe(input.replace('⏎', "\n"), &words);
        // The doctor's verdict depends on the machine.
        if arguments != "doctor" {
            facts.insert(format!("`{arguments}` exits {}", ran.code));
        }
        for object in ran.objects() {
            keys(&format!("`{arguments}` "), &object, facts);
        }
    }
}

/// A JSON schema without its prose. What is required is one fact, since requiring more is a change.
fn schema(place: &str, node: &Value, facts: &mut Facts) {
    for (keyword, value) in node.as_object().unwrap() {
        match keyword.as_str() {
            "description" | "title" | "required" => {}
            "properties" => {
                let mut required: Vec<String> = serde_json::from_value(node["required"].clone()).unwrap_or_default();
                required.sort();
                facts.insert(format!("{place} requires [{}]", required.join(", ")));
                for (name, property) in value.as_object().unwrap() {
                    facts.insert(format!("{place}.{name}"));
                    schema(&format!("{place}.{name}"), property, facts);
                }
            }
            "items" => schema(&format!("{place}[]"), value, facts),
            "anyOf" => {
                for choice in value.as_array().unwrap() {
                    schema(&format!("{place} (one choice)"), choice, facts);
                }
            }
            "enum" => facts.extend(value.as_array().unwrap().iter().map(|choice| format!("{place} may be {choice}"))),
            _ => {
                facts.insert(format!("{place} {keyword} {value}"));
            }
        }
    }
}

fn mcp_tools(world: &World, facts: &mut Facts) {
    let client = json!({"name": "test", "version": "0"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let requests = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}),
    ];
    let reply = world.pipe(requests.map(|request| format!("{request}\n")).concat(), &["mcp", "."]).json();
    for tool in reply["result"]["tools"].as_array().unwrap() {
        let name = tool["name"].as_str().unwrap();
        schema(&format!("mcp {name} input"), &tool["inputSchema"], facts);
        schema(&format!("mcp {name} output"), &tool["outputSchema"], facts);
        schema(&format!("mcp {name}"), &tool["annotations"], facts);
    }
}

#[test]
fn all_that_was_released_is_still_there() {
    let world = World::new(&["a: old\n", ".env: K=1\n", ".env.local: K=1\n"]).with_var("SAFEROOT_SESSION", "s");
    std::fs::write(world.path("binary"), b"\xff\0").unwrap();
    let mut facts = Facts::new();
    command_line(&world, &[], &mut facts);
    json_output(&world, &mut facts);
    mcp_tools(&world, &mut facts);

    if let Some(file) = std::env::var_os("SAFEROOT_TEST_RECORD") {
        // A key with a type needs no line of its own.
        let is_implied = |fact: &str| facts.iter().any(|other| other.starts_with(&format!("{fact}: ")));
        let lines: String = facts.iter().filter(|fact| !is_implied(fact)).map(|fact| format!("{fact}\n")).collect();
        return std::fs::write(file, lines).unwrap();
    }
    let lost: Vec<_> = include_str!("../released/surface.txt").lines().filter(|fact| !facts.contains(*fact)).collect();
    assert!(lost.is_empty(), "released, and no longer true:\n{}", lost.join("\n"));
}
