//! `install`, `uninstall` and `doctor`.

use rstest::rstest;

use crate::support::{World, snapshot};

const COMMENTED: &str = "\u{feff}{\r\n  // mine\r\n  \"hooks\": {\"Stop\": [{\"hooks\": [{\"command\": \"other hook claude-code\"}]}], \"Other\": []}\r\n}";

#[rstest]
#[case("hermes", &[])]
#[case("hermes", &["~/.hermes/config.yaml: # mine\nplugins:\n  enabled: [other]  # why\n  disabled:\n    - saferoot"])]
#[case("claude-code", &[])]
#[case("claude-code", &["~/.claude/settings.json: {\"hooks\":{}}"])]
#[case("codex", &["~/.codex/hooks.json: "])]
#[case("gemini", &[&*format!("~/.gemini/settings.json: {COMMENTED}")])]
fn install_then_uninstall_leaves_the_home_as_it_was(#[case] agent: &str, #[case] tree: &[&str]) {
    let world = World::new(tree);
    let home = || snapshot(&world.base.join("home"));
    let original = home();
    world.run(&["install", agent, "--dry-run"]).expect(0, "would have");
    assert_eq!(home(), original);
    world.run(&["install", agent]).expect(0, "Restart");
    world.run(&["install", agent, "--root", "."]).expect(0, "edited");
    world.run(&["install", agent, "--root", "."]).expect(0, "Nothing to change");
    world
        .run(&["doctor"])
        .expect(0, "installed, and it refused a test call")
        .expect(0, &world.expand(&format!("{{base}}/project (from the {agent} install)")));
    world.run(&["uninstall", agent]).expect(0, "");
    assert_eq!(home(), original);
}

#[test]
fn uninstall_keeps_what_the_user_added_since() {
    let world = World::new(&[&format!("~/.gemini/settings.json: {COMMENTED}")]);
    world.shell(
        "for agent in gemini hermes; do $SAFEROOT install $agent; done; $SAFEROOT config set approvals.mode manual",
    );
    let edited = world.read("~/.gemini/settings.json").replace("// mine", "\"model\": 1, // mine");
    world.add(&[&format!("~/.gemini/settings.json: {edited}")]);
    world.run(&["uninstall", "--all"]).expect(0, "Restart");
    let left = world.read("~/.gemini/settings.json");
    assert!(
        ["\"model\": 1, // mine", "other hook claude-code", "\"Other\": []"].iter().all(|kept| left.contains(kept))
            && !left.contains("saferoot"),
        "{left}"
    );
    assert_eq!(world.read("~/.hermes/config.yaml"), "approvals:\n  mode: manual\n");
}

#[rstest]
#[case("claude-code", "~/.claude/settings.json: {\"a\": ")]
#[case("claude-code", "~/.claude/settings.json: {\"a\": 1,}")]
#[case("claude-code", "~/.claude/settings.json: {} // mine")]
#[case("gemini", "~/.gemini/settings.json: {\"a\": 1,}")]
#[case("codex", "~/.codex/hooks.json: {\"hooks\": []}")]
#[case("hermes", "~/.hermes/config.yaml: a: [")]
fn settings_that_cannot_be_parsed_are_left_alone(#[case] agent: &str, #[case] file: &str) {
    let world = World::new(&[file]);
    let original = snapshot(&world.base);
    world.run(&["install", agent]).expect(1, "");
    assert_eq!(snapshot(&world.base), original);
}

#[test]
fn a_moved_binary_blocks_calls_and_doctor_says_so() {
    let world = World::new(&[]);
    world.shell("cp $SAFEROOT 'my saferoot'; './my saferoot' install claude-code; rm 'my saferoot'").expect(0, "");
    let settings: serde_json::Value = serde_json::from_str(&world.read("~/.claude/settings.json")).unwrap();
    world.shell(settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap()).expect(2, "");
    world.run(&["doctor"]).expect(1, "the binary has moved");
}

#[test]
fn doctor_names_common_mistakes() {
    let config =
        "~/.hermes/config.yaml: model: {api_key: hunter2}\nterminal: {backend: docker, docker_volumes: ['/srv:/srv']}";
    let world = World::new(&[config, "~/.hermes/.env: HERMES_WRITE_SAFE_ROOT=\"/nowhere\"\r\nHERMES_YOLO_MODE=1"]);
    let ran = world.run(&["doctor"]);
    for text in [
        "sets HERMES_WRITE_SAFE_ROOT differently",
        "/nowhere (from Hermes' .env) does not exist",
        "YOLO is on",
        "host mounts",
        "model.api_key",
    ] {
        ran.expect(1, text);
    }
    assert!(!ran.stdout.contains("hunter2"));
}

#[test]
fn doctor_notices_a_narrowed_matcher() {
    let world = World::new(&[]);
    world
        .shell("$SAFEROOT install claude-code; sed -i.old '/PreToolUse/,/hooks/s/\"hooks\": \\[/\"matcher\": \"Read\", &/' ~/.claude/settings.json; $SAFEROOT doctor")
        .expect(1, "the PreToolUse hook is not as `install` writes it");
}

#[rstest]
#[case("{\"disableAllHooks\": \ntrue}", 1)]
#[case("{\"other\": {\"disableAllHooks\": true}}", 0)]

fn doctor_goes_by_the_setting_and_not_by_its_name_in_the_text(#[case] settings: &str, #[case] exit: i32) {
    let world = World::new(&[&format!("~/.claude/settings.json: {settings}")]);
    let ran = world.shell("$SAFEROOT install claude-code; $SAFEROOT doctor");
    ran.expect(exit, if exit == 0 { "refused a test call" } else { "disableAllHooks is set" });
}

#[test]
fn comments_inside_the_plugin_list_survive() {
    let config = "plugins:\n  enabled:\n    - a  # needed\n    # - b\n    - c\n";
    let world = World::new(&[&format!("~/.hermes/config.yaml: {config}")]);
    world.shell("$SAFEROOT install hermes; $SAFEROOT config set x 1; $SAFEROOT uninstall hermes").expect(0, "");
    assert_eq!(world.read("~/.hermes/config.yaml"), format!("{config}x: 1\n"));
}
