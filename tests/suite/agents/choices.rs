//! A second folder, tools and hosts that saferoot does not know, Hermes' profiles, and the agents' own sandboxes.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::World;

/// What the hook of an installed Claude Code says.
fn hook(world: &World, event: &str, tool: &str, input: Value) -> String {
    let payload = json!({"hook_event_name": event, "session_id": "s", "tool_name": tool, "tool_input": input});
    world.add(&[&format!("../payload: {payload}")]);
    world.shell("unset HERMES_WRITE_SAFE_ROOT; $SAFEROOT hook claude-code --project-root < ../payload").stdout
}

#[rstest]
#[case("mcp__fs__put", json!({"outputPath": "../outside/a"}), true)]
#[case("mcp__fs__search_and_replace", json!({"edits": [{"file": "../outside/a"}]}), true)]
#[case("mcp__fs__read_many", json!({"paths": ["a", "~/.aws/credentials"]}), true)]
#[case("Frobnicate", json!({"notebook_path": ".env"}), true)]
#[case("mcp__fs__read_many", json!({"paths": ["../outside/a"]}), false)]
#[case("mcp__http__post", json!({"path": "/v1/users", "profile": "../x"}), false)]
#[case("mcp__x__get_screenshot", json!({"output_path": "~/.bashrc"}), true)]
#[case("mcp__x__write_file", json!({"uri": "file:///etc/a%20b"}), true)]
#[case("mcp__x__write_file", json!({"path": "/no-such-top/a"}), true)]
#[case("mcp__x__move_file", json!({"source": "../outside/a", "destination": "a"}), true)]
#[case("mcp__x__copy_file", json!({"source": "../outside/a", "destination": "a"}), false)]
#[case("mcp__x__cookie_set", json!({"path": "/"}), false)]
#[case("mcp__x__write_file", json!({"path": "../outside/a\nb"}), true)]
#[case("mcp__x__compile", json!({"source": "a\n.env"}), false)]
#[case("mcp__git__commit", json!({"repo_path": "."}), false)]
#[case("mcp__files__set_env", json!({"path": ".env"}), false)]
#[case("mcp__files__reset_env", json!({"path": ".env"}), true)]
#[case("ExitPlanMode", json!({"planFilePath": "~/.claude/plans/a.md"}), false)]
fn an_unknown_tool_is_judged_by_its_paths(#[case] tool: &str, #[case] input: Value, #[case] is_refused: bool) {
    let said = hook(&World::new(&[]), "PreToolUse", tool, input);
    assert_eq!((said.contains("deny"), said.is_empty()), (is_refused, !is_refused), "{said}");
}

#[test]
fn a_host_that_borrows_the_hooks_is_served() {
    let world = World::new(&["a: x"]);
    assert_eq!(hook(&world, "preToolUse", "Read", json!({"file_path": "a"})), "");
    assert_eq!(hook(&world, "preToolUse", "Write", json!({"path": "a", "contents": "y"})), "");
    assert!(hook(&world, "preToolUse", "Write", json!({"path": "../b", "contents": "y"})).contains("deny"));
    assert!(hook(&world, "preToolUse", "Shell", json!({"command": "cat .env"})).contains("deny"));
}

#[test]
fn an_added_root_holds_for_this_project_until_it_is_removed_or_replaced() {
    let world = World::new(&["../outside/api/a: old"]);
    let shell = |line: &str| world.shell(&format!("unset HERMES_WRITE_SAFE_ROOT; {line}"));
    let write = || hook(&world, "PreToolUse", "Write", json!({"file_path": "../outside/api/a", "content": "new"}));
    world.run(&["allow", "../outside/api"]).expect(1, "never widens");
    assert!(write().contains("saferoot allow DIR"));
    shell("$SAFEROOT allow ../outside/api; $SAFEROOT allow").expect(0, "outside/api");
    assert_eq!(write(), "");
    shell("cd ..; $SAFEROOT allow").expect(0, "No folder");
    shell("$SAFEROOT allow --remove ../outside/api").expect(0, "No folder");
    assert!(write().contains("deny"));
    shell("$SAFEROOT allow ../outside/api; mv ../outside/api ../moved; ln -s ../moved ../outside/api").expect(0, "");
    assert!(write().contains("deny"));
}

#[rstest]
#[case("saferoot allow ..", "protected")]
#[case("saferoot allow -- ..", "protected")]
#[case("saferoot allow", "allow")]
fn only_the_user_adds_a_root(#[case] command: &str, #[case] verdict: &str) {
    let ran = World::new(&[]).run(&["--json", "approvals", "test", "--", command]);
    assert!(ran.stdout.contains(&format!("\"verdict\":\"{verdict}\"")), "{ran:?}");
}

#[test]
fn setup_guards_each_hermes_profile_and_doctor_names_a_later_one() {
    let world = World::new(&["~/.hermes/profiles/work/config.yaml: a: 1\n"]);
    world.run(&["setup", "--yes"]).expect(0, "hermes -p work");
    assert!(world.read("~/.hermes/profiles/work/config.yaml").contains("saferoot"));
    world
        .shell("mkdir ~/.hermes/profiles/new; $SAFEROOT doctor")
        .expect(0, "hermes -p new this profile is not guarded");
    world.run(&["uninstall", "hermes"]).expect(0, "");
    assert_eq!(world.read("~/.hermes/profiles/work/config.yaml"), "a: 1\n");
}

#[test]
fn a_folder_that_config_set_made_is_not_hermes() {
    let world = World::new(&[]);
    world.shell("$SAFEROOT config set approvals.mode manual; $SAFEROOT setup --yes").expect(1, "no agent");
    world.shell("touch ~/.hermes/SOUL.md; $SAFEROOT setup --yes").expect(0, "Found hermes");
}

#[test]
fn uninstall_leaves_the_users_own_sandbox_settings() {
    let own = json!({"sandbox": {"enabled": true, "filesystem": {"denyRead": ["~/.aws"]}}});
    let world = World::new(&[&format!("~/.claude/settings.json: {own}")]);
    let settings = || serde_json::from_str::<Value>(&world.read("~/.claude/settings.json")).unwrap();
    world.run(&["install", "claude-code", "--confine=agent"]).expect(0, "");
    let mut edited = settings();
    let hidden = edited["sandbox"]["filesystem"]["denyRead"].as_array_mut().unwrap();
    assert!(hidden.contains(&json!("~/.ssh")));
    hidden.push(json!("~/diary"));
    world.add(&[&format!("~/.claude/settings.json: {edited}")]);
    world.run(&["doctor"]).expect(0, "cannot express");
    world.run(&["uninstall", "claude-code"]).expect(0, "");
    assert_eq!(settings(), json!({"sandbox": {"enabled": true, "filesystem": {"denyRead": ["~/.aws", "~/diary"]}}}));
    world.run(&["install", "gemini", "--confine=agent"]).expect(1, "claude-code and codex alone");
}
