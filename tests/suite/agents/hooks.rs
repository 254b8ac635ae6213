//! Each agent's hook protocol, with payloads in the shape that its docs give.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Ran, World};

fn hook(world: &World, agent: &str, event: &str, tool: &str, input: &Value) -> Ran {
    let payload = json!({"hook_event_name": event, "session_id": "s", "cwd": world.path("sub"), "tool_name": tool, "tool_input": input});
    world.pipe(payload.to_string(), &["hook", agent])
}

fn before(agent: &str) -> &'static str {
    match agent {
        "hermes" => "pre_tool_call",
        "gemini" => "BeforeTool",
        _ => "PreToolUse",
    }
}

/// What the agent would make of a reply.
fn decision(ran: &Ran) -> String {
    let reply = ran.objects().pop().unwrap_or_default();
    let word = [&reply["hookSpecificOutput"]["permissionDecision"], &reply["decision"], &reply["action"]]
        .into_iter()
        .find_map(Value::as_str);
    assert!(word.is_some() || (ran.code == 0 && ran.stdout.is_empty()), "{ran:?}");
    word.unwrap_or("silent").to_owned()
}

#[rstest]
#[case("claude-code", "Read", json!({"file_path": "a"}), "silent")]
#[case("claude-code", "Read", json!({"file_path": "../.env"}), "deny")]
#[case("claude-code", "PowerShell", json!({"command": "Get-Content ..\\.env"}), "deny")]
#[case("claude-code", "PowerShell", json!({"command": "& $tool"}), "ask")]
#[case("claude-code", "PowerShell", json!({"command": "Get-ChildItem | Sort-Object Name"}), "silent")]
#[case("claude-code", "Edit", json!({"file_path": ".env.local", "old_string": "a", "new_string": "b"}), "deny")]
#[case("claude-code", "Edit", json!({"file_path": "a", "old_string": "absent", "new_string": "b"}), "silent")]
#[case("claude-code", "NotebookEdit", json!({"notebook_path": "../../outside/a.ipynb"}), "deny")]
#[case("claude-code", "Write", json!({"file_path": ".env.local", "content": "K=***"}), "deny")]
#[case("claude-code", "Grep", json!({"pattern": "K"}), "silent")]
#[case("claude-code", "Grep", json!({"pattern": "K", "glob": ".env.l*"}), "deny")]
#[case("claude-code", "Grep", json!({"pattern": "K", "glob": "{a,.env.local}"}), "deny")]
#[case("claude-code", "Bash", json!({"command": "git push -f"}), "ask")]
#[case("claude-code", "Bash", json!({"command": "touch ../../a"}), "deny")]
#[case("claude-code", "WebFetch", json!("anything"), "silent")]
#[case("claude-code", "Write", json!({"content": "x"}), "deny")]
#[case("codex", "Bash", json!({"command": "git push -f"}), "deny")]
#[case("codex", "Bash", json!({"command": ["bash", "-lc", "ls"]}), "silent")]
#[case("codex", "Bash", json!({"command": "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: .ssh/k\n+x\n*** End Patch\nEOF"}), "deny")]
#[case("codex", "apply_patch", json!({"command": "*** Begin Patch\n*** Update File: a\n*** Move to: .env\n*** End Patch"}), "deny")]
#[case("codex", "apply_patch", json!({"command": "nonsense"}), "deny")]
#[case("gemini", "read_file", json!({"absolute_path": ".env.local"}), "deny")]
#[case("gemini", "read_file", json!({"file_path": "a", "path": ".env.local"}), "deny")]
#[case("gemini", "read_many_files", json!({"include": ["*.rs", ".env.local"]}), "deny")]
#[case("gemini", "run_shell_command", json!({"command": "touch a", "dir_path": "../../outside"}), "deny")]
#[case("hermes", "patch", json!({"path": ".env.local", "old_string": "a", "new_string": "b"}), "block")]
#[case("hermes", "search_files", json!({"pattern": "a", "limit": "5"}), "silent")]
fn before_a_tool(#[case] agent: &str, #[case] tool: &str, #[case] input: Value, #[case] expected: &str) {
    let world = World::new(&["sub/a: x", "sub/.env.local: K=1"]);
    let untouched = world.snapshot();
    assert_eq!(decision(&hook(&world, agent, before(agent), tool, &input)), expected);
    assert_eq!(world.snapshot(), untouched);
}

#[rstest]
fn every_failure_blocks(#[values("hermes", "claude-code", "codex", "gemini")] agent: &str) {
    let world = World::new(&["sub/"]);
    let (tool, input) = (
        if agent == "hermes" {
            "terminal"
        } else if agent == "gemini" {
            "run_shell_command"
        } else {
            "Bash"
        },
        json!({"command": "ls"}),
    );
    for payload in ["", "{", "[]", "{}"] {
        world.pipe(payload, &["hook", agent]).expect(2, "BLOCKED");
    }
    hook(&world, agent, "SomeNewEvent", tool, &input).expect(2, "unknown event");
    world.run(&["hook", agent, "--misspelt"]).expect(2, "");
    world.add(&["protected-paths.toml: ["]);
    assert_ne!(
        decision(hook(&world, agent, before(agent), tool, &input).expect(2, "protected-paths.toml: line 1")),
        "silent"
    );
}

#[rstest]
#[case("new", "VERIFIED edited", true)]
#[case("ne", "MISMATCH", false)]
#[case("old", "NOT WRITTEN", false)]
fn the_disk_is_checked_after_the_agents_own_write(
    #[case] left: &str,
    #[case] footer: &str,
    #[case] landed: bool,
    #[values(true, false)] is_claude: bool,
) {
    let world = World::new(&["sub/a: old"]);
    let [agent, tool, after, stop] = if is_claude {
        ["claude-code", "Write", "PostToolUse", "Stop"]
    } else {
        ["gemini", "write_file", "AfterTool", "AfterAgent"]
    };
    let input = json!({"file_path": "a", "content": "new"});
    hook(&world, agent, before(agent), tool, &input).expect(0, "");
    world.add(&[&format!("sub/a: {left}")]);
    let reply = hook(&world, agent, after, tool, &input).json();
    assert!(reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap().contains(footer), "{reply}");
    let turn_end = world.pipe(json!({"hook_event_name": stop, "session_id": "s"}).to_string(), &["hook", agent]);
    assert_eq!(turn_end.expect(0, "").stdout.contains("did not land"), !landed);
    world.run(&["undo"]);
    assert_eq!(world.read("sub/a"), "old");
}

#[cfg(unix)]
#[test]
fn undo_covers_a_codex_patch_and_an_edit_that_only_the_agent_can_match() {
    let world = World::new(&["sub/a: 1\n", "sub/b: “x”"]);
    let original = world.snapshot();
    let patch = json!({"command": "*** Begin Patch\n*** Update File: a\n*** Move to: d/c\n-1\n+2\n*** End Patch"});
    hook(&world, "codex", "PreToolUse", "apply_patch", &patch);
    world.shell("rm sub/a; mkdir sub/d; echo 2 > sub/d/c");
    hook(&world, "codex", "PostToolUse", "apply_patch", &patch).expect(0, "VERIFIED");
    let edit = json!({"file_path": "b", "old_string": "close to x", "new_string": "y"});
    hook(&world, "claude-code", "PreToolUse", "Edit", &edit);
    world.add(&["sub/b: y"]);
    hook(&world, "claude-code", "PostToolUse", "Edit", &edit).expect(0, "not verified");
    world.run(&["undo", "--all", "--session", "s"]).expect(0, "");
    assert_eq!(world.snapshot(), original);
}

#[test]
fn on_another_machine_the_plugin_judges_names_and_claims_nothing() {
    let world = World::new(&[]);
    let ask = |event: &str, tool: &str, input: Value, result: &str| {
        let payload = json!({"hook_event_name": event, "tool_name": tool, "tool_input": input, "cwd": "/workspace", "extra": {"backend": "ssh", "result": result}});
        world.pipe(payload.to_string(), &["hook", "hermes"]).expect(0, "").json()
    };
    assert_eq!(ask("plugin_file_admit", "write_file", json!({"path": "a", "content": "x"}), "")["args"]["path"], "a");
    assert!(
        ask("plugin_file_admit", "write_file", json!({"path": ".env", "content": "x"}), "")["result"]["error"]
            .is_string()
    );
    let hits = json!({"total_count": 2, "matches_text": "a\n  1: open\nb/.env\n  1: secret", "files": [".envrc"]});
    assert_eq!(
        ask("plugin_search_result", "search_files", json!({}), &format!("{hits}\nmore"))["result"],
        json!({"matches_text": "a\n  1: open", "files": []})
    );
}

#[test]
fn a_hook_that_cannot_ask_goes_by_the_unattended_setting() {
    let world = World::new(&["sub/"]);
    let asked = || decision(&hook(&world, "codex", "PreToolUse", "Bash", &json!({"command": "git push -f"})));
    assert_eq!(asked(), "deny");
    std::fs::create_dir(world.path("~/.hermes")).unwrap();
    std::fs::write(world.path("~/.hermes/config.yaml"), "approvals:\n  unattended_mode: approve\n").unwrap();
    assert_eq!(asked(), "silent");
}

#[test]
fn an_argument_of_another_agent_does_not_change_what_is_judged() {
    let world = World::new(&["sub/"]);
    let input = json!({"file_path": ".env", "content": "x", "mode": "patch", "patch": "*** Add File: a\n+x\n"});
    assert_eq!(decision(&hook(&world, "claude-code", "PreToolUse", "Write", &input)), "deny");
}

#[test]
fn a_change_that_cannot_be_understood_is_in_the_turns_footer_until_it_is_retried() {
    let world = World::new(&["sub/"]);
    hook(&world, "codex", "PreToolUse", "apply_patch", &json!({"command": "nonsense"}));
    hook(&world, "claude-code", "PreToolUse", "Write", &json!({"file_path": "lost.txt"}));
    world.run(&["--session", "s", "footer"]).expect(1, "2 file changes did not land");
    world.run(&["--session", "s", "write", "sub/other.txt"]);
    world.run(&["--session", "s", "footer"]).expect(1, "1 file change did not land").expect(1, "lost.txt");
}

#[test]
fn an_agents_write_that_destroys_needs_force() {
    let world = World::new(&["sub/a: key=real\n"]);
    let mut input = json!({"file_path": "a", "content": "key=***\n"});
    for (agent, tool) in [("claude-code", "Write"), ("gemini", "write_file"), ("hermes", "write_file")] {
        let ran = hook(&world, agent, before(agent), tool, &input);
        assert!(decision(&ran) != "silent" && ran.stdout.contains("delete the file first"), "{ran:?}");
    }
    let plugin = |input: &Value| {
        let step = json!({"backend": "local", "action": "write", "paths": [world.path("sub/a")], "content": input["content"], "only_new": false});
        let payload = json!({"hook_event_name": "plugin_file_step", "tool_name": "write_file", "tool_input": input, "cwd": world.path("sub"), "extra": step});
        world.pipe(payload.to_string(), &["hook", "hermes"])
    };
    plugin(&input).expect(0, "force: true");
    assert_eq!(world.read("sub/a"), "key=real\n");
    input["force"] = json!("true");
    plugin(&input).expect(0, "VERIFIED");
    assert_eq!(world.read("sub/a"), "key=***\n");
}

#[rstest::rstest]
#[case("default", "ask")]
#[case("acceptEdits", "ask")]
#[case("bypassPermissions", "deny")]
#[case("a mode of a later version", "deny")]
fn nobody_is_asked_in_a_mode_that_may_drop_the_question(#[case] mode: &str, #[case] decision: &str) {
    let world = World::new(&["docs/a: one"]);
    let payload = json!({
        "hook_event_name": "PreToolUse", "cwd": world.path(""), "permission_mode": mode,
        "tool_name": "Bash", "tool_input": {"command": "git push --force"},
    });
    let answer = world.pipe(payload.to_string(), &["hook", "claude-code"]).json();
    assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], decision);
}
