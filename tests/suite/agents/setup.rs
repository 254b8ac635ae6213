//! `setup`, and what `doctor` asks of each agent's settings.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{World, binary, finish, snapshot};

const FOLDERS: [&str; 7] =
    ["~/.hermes/", "~/.claude/", "~/.codex/", "~/.gemini/", "~/.config/opencode/", "~/.copilot/", "~/.qwen/"];

#[test]
fn setup_names_the_agents_and_changes_nothing_unasked() {
    let world = World::new(&["~/.claude/", "~/.qwen/"]);
    let original = snapshot(&world.base.join("home"));
    world.run(&["setup", "--dry-run"]).expect(0, "Found claude-code, qwen.").expect(0, "Confinement: ");
    world.pipe("n\n", &["setup"]).expect(1, "nothing was changed");
    assert_eq!(snapshot(&world.base.join("home")), original);
    world.pipe("y\n", &["setup"]).expect(0, "refused a test call");
    world.run(&["setup"]).expect(0, "Nothing to change");
    World::new(&[]).run(&["setup", "--yes"]).expect(1, "no agent has a settings folder");
}

#[test]
fn all_that_setup_adds_can_be_taken_out() {
    let world = World::new(&[&FOLDERS[..], &["~/.codex/config.toml: # mine\nmodel = \"m\"\n"]].concat());
    // The journal stays.
    let settings = || {
        Vec::from_iter(snapshot(&world.base.join("home")).into_iter().filter(|(name, _)| !name.starts_with(".local")))
    };
    let original = settings();
    world.run(&["setup", "--yes"]).expect(0, "");
    world.shell("for agent in hermes claude-code codex gemini opencode copilot qwen; do $SAFEROOT uninstall $agent || exit; done").expect(0, "");
    assert_eq!(settings(), original);
}

#[test]
fn one_agents_broken_settings_leave_the_others_guarded() {
    let world = World::new(&["~/.claude/settings.json: {", "~/.qwen/"]);
    world.run(&["setup", "--yes"]).expect(1, "left untouched");
    assert!(world.read("~/.qwen/settings.json").contains("hook qwen"));
}

#[test]
fn setup_keeps_an_earlier_root_and_install_says_when_one_goes() {
    let world = World::new(&[]);
    world
        .shell("$SAFEROOT install claude-code --root ../outside && $SAFEROOT setup --yes")
        .expect(0, "outside (from the claude-code install)");
    world.run(&["install", "claude-code"]).expect(0, "The earlier install had --root");
}

#[rstest]
#[case("claude-code", "echo '{\"disableAllHooks\": true}' > .claude/settings.local.json", "disableAllHooks is set")]
#[case(
    "claude-code",
    "echo '{\"env\": {\"CLAUDE_CODE_SHELL_PREFIX\": \"\"}}' > .claude/settings.json",
    "cannot be confined"
)]
#[case("claude-code", "rm ~/.claude/hooks/saferoot/enter.sh", "it is missing")]
#[case("codex", "sed -i.old /trusted_hash/d ~/.codex/config.toml", "does not trust the hooks")]
#[case("codex", "echo 'features.hooks = false' > .codex/config.toml", "features.hooks is false")]
#[case(
    "gemini",
    "echo '{\"hooksConfig\": {\"enabled\": false}}' > .gemini/settings.json",
    "hooksConfig.enabled is set"
)]
#[case("qwen", "echo '{\"disableAllHooks\": true}' > .qwen/settings.json", "disableAllHooks is set")]
#[case("opencode", "echo >> ~/.config/opencode/plugin/saferoot.js", "the plugin has been changed")]
#[case("hermes", "echo 'plugins: {}' > ~/.hermes/config.yaml", "does not enable it")]
fn doctor_asks_whether_the_agent_would_run_the_guard(#[case] agent: &str, #[case] change: &str, #[case] fault: &str) {
    let world = World::new(&[".claude/", ".codex/", ".gemini/", ".qwen/"]);
    world.run(&["install", agent, "--confine=none"]).expect(0, "");
    world.run(&["doctor"]).expect(0, "refused a test call");
    world.shell(change).expect(0, "");
    world.run(&["doctor"]).expect(1, fault);
}

#[test]
fn the_root_is_the_repository_in_which_the_session_started() {
    let world = World::new(&[".git/HEAD: ref: refs/heads/main", "sub/"]);
    let is_refused = |path: &str| {
        let input = json!({"file_path": world.path(path), "content": "x"});
        let payload = json!({"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": input, "cwd": world.path("../outside")});
        let mut hook = world.command(binary());
        hook.args(["hook", "claude-code", "--project-root"]).env_remove("HERMES_WRITE_SAFE_ROOT");
        let ran = finish(hook.env("CLAUDE_PROJECT_DIR", world.path("sub")), payload.to_string().as_bytes());
        let answer: Value = serde_json::from_str(&ran.expect(0, "").stdout).unwrap_or_default();
        answer["hookSpecificOutput"]["permissionDecision"] == "deny"
    };
    let paths =
        ["top.txt", "~/.claude/plans/a.md", "~/.claude/projects/p/memory/a.md", "../outside/a", "~/.claude/a.md"];
    assert_eq!(paths.map(is_refused), [false, false, false, true, true]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_tool_can_write_where_it_is_told_that_commands_have_their_tmp() {
    let world = World::new(&[]);
    let write = |path: &str| {
        let input = json!({"file_path": path, "content": "x"});
        let payload =
            json!({"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Write", "tool_input": input});
        let mut hook = world.command(binary());
        hook.args(["hook", "claude-code", "--root", ".", "--confine"]).env_remove("HERMES_WRITE_SAFE_ROOT");
        finish(&mut hook, payload.to_string().as_bytes()).expect(0, "").stdout.clone()
    };
    let refusal = write("/tmp/script.py");
    let advised = refusal.split_once("this path is ").and_then(|(_, rest)| rest.split_once(": use")).unwrap().0;
    assert_eq!(write(advised), "");
    assert!(write("/tmp/saferoot-session-another/script.py").contains("NOT WRITTEN"));
    std::fs::remove_dir_all(std::path::Path::new(advised).parent().unwrap()).unwrap();
}
