//! Hermes' `config.yaml`, as people save it.

use rstest::rstest;

use crate::support::World;

const CONFIG: &str = "~/.hermes/config.yaml";

#[rstest]
#[case("", "approvals.mode", "off", "approvals:\n  mode: 'off'\n")]
#[case("# mine\nmodel: é # fast\n", "approvals.timeout", "60", "# mine\nmodel: é # fast\napprovals:\n  timeout: 60\n")]
#[case(
    "\u{feff}approvals:\r\n  mode: smart # why\r\n",
    "approvals.mode",
    "manual",
    "\u{feff}approvals:\r\n  mode: manual # why\r\n"
)]
#[case("approvals:\nother: 1\n", "approvals.deny", r#"["*a"]"#, "approvals:\n  deny:\n    - \"*a\"\nother: 1\n")]
fn set_changes_one_key(#[case] before: &str, #[case] key: &str, #[case] value: &str, #[case] after: &str) {
    let world = World::new(&[&format!("{CONFIG}: {before}")]);
    world.run(&["config", "set", key, value]).expect(0, "✓ Set");
    assert_eq!(world.read(CONFIG), after);
}

#[rstest]
fn set_get_and_unset_agree(
    #[values(
        "",
        "# only a comment",
        "{}",
        r#"{"approvals": {"mode": "manual"}}"#,
        "---\na: &x 1\nb: *x",
        "approvals:\n    deny:\n    - old\n\n# end\n"
    )]
    before: &str,
) {
    let world = World::new(&[&format!("{CONFIG}: {before}")]);
    let list = r##"["no", "1:30", "a: b", "#c", "it's \"x\"\n"]"##;
    world.run(&["config", "set", "approvals.deny", list]).expect(0, "");
    assert_eq!(
        world.run(&["config", "get", "approvals.deny", "--json"]).json(),
        serde_json::from_str::<serde_json::Value>(list).unwrap()
    );
    world.run(&["config", "unset", "approvals.deny"]).expect(0, "");
    world.run(&["config", "unset", "approvals.deny"]).expect(1, "not set");
    world.run(&["config", "get", "approvals.timeout"]).expect(0, "300\n");
    assert!(before.lines().filter(|line| line.starts_with('#')).all(|comment| world.read(CONFIG).contains(comment)));
}

#[rstest]
#[case("approvals:\n  deny:\n    - *curl*\n", "line 3")]
#[case("approvals:\n  deny: [a]\napprovals:\n  mode: off\n", "given twice")]
#[case("approvals:\n  deny:\n    - git commit -m fix: a\n", "entry 1 of `deny` is not text")]
#[case("Approvals:\n  deny: [a]\n", "write `Approvals` as `approvals`")]
#[case("approvals: [a]\n", "must hold keys")]
fn a_config_that_would_lose_rules_refuses(#[case] text: &str, #[case] cause: &str) {
    let world = World::new(&[&format!("{CONFIG}: {text}")]);
    world.run(&["approvals", "test", "--", "ls"]).expect(1, cause);
    world.run(&["run", "--confine", "none", "--", "touch", "a"]).expect(3, cause);
    world.run(&["config", "set", "approvals.mode", "manual"]).expect(1, "");
    assert!(world.read(CONFIG) == text && !world.exists("a"));
}

#[test]
fn edits_apply_without_a_restart() {
    let world = World::new(&[]);
    let approvals = saferoot::Approvals::new(&world.guard());
    assert_eq!(approvals.test("ls").unwrap().exit_code, 0);
    world.add(&[&format!("{CONFIG}: approvals: {{deny: ls}}")]);
    assert_eq!(approvals.test("ls").unwrap().exit_code, 3);
}

#[test]
fn suggestions_come_from_both_histories_and_admit_nothing_destructive() {
    let world = World::new(&[&format!("{CONFIG}: # mine\n")]);
    let database = rusqlite::Connection::open(world.path("~/.hermes/state.db")).unwrap();
    database.execute_batch("CREATE TABLE messages (role, tool_calls, tool_call_id, content, timestamp)").unwrap();
    let history = [
        ("docker restart a", "ok"),
        ("git push --force", "ok"),
        ("rm -r a", "ok"),
        ("docker compose down", "ok"),
        ("systemctl restart a", "BLOCKED"),
    ];
    for (command, result) in history.iter().chain(&history) {
        let calls = serde_json::json!([{"id": "1", "function": {"name": "terminal", "arguments": serde_json::json!({"command": command}).to_string()}}]);
        let rows = "INSERT INTO messages VALUES ('assistant', ?, NULL, NULL, unixepoch()), ('tool', NULL, '1', ?, unixepoch())";
        database.execute(rows, (calls.to_string(), result)).unwrap();
    }
    let once = |_: &saferoot::Question| saferoot::Answer::Once;
    assert!(saferoot::Approvals::new(&world.journalled()).approve("docker restart b", Some(&once)).unwrap().is_granted);

    let proposals = world.run(&["approvals", "suggest", "--json"]).json()["proposals"].take();
    assert!(
        proposals[0]["pattern"] == "docker restart *" && proposals[0]["count"] == 3 && proposals[1].is_null(),
        "{proposals}"
    );
    world.run(&["approvals", "suggest", "--apply", "2"]).expect(1, "no proposal 2");
    world.run(&["approvals", "suggest", "--apply", "1"]).expect(0, "Added");
    world.run(&["approvals", "suggest"]).expect(0, "Nothing to propose");
    assert!(world.read(CONFIG).starts_with("# mine\n"));
}

#[rstest]
#[case("approvals: {mode: off}", 0)]
#[case("approvals: {mode: No}", 0)]
#[case("approvals: {mode: 'no'}", 2)]
#[case("approvals: {mode: n}", 2)]
#[case("approvals: {mode: '${MODE}'}", 0)]
#[case("approvals: {deny: ['git ${VERB}*']}", 3)]
#[case("approvals: {deny: ['git ${STORED}*']}", 3)]
#[case("a: 1\nb: {c: 1, c: 2}\na: 2\napprovals: {deny: [git*]}", 3)]
#[case("a: [.inf, 12e4567, 123456789012345678901234567890, 2020-01-01]\n1: y\n~: off", 2)]
#[case("base: &base {deny: [git*]}\napprovals:\n  <<: *base", 3)]
#[case("approvals:\n  deny: [git*]\n  deny: [a]", 1)]
fn values_mean_what_they_mean_to_hermes(#[case] text: &str, #[case] exit: i32) {
    let world = World::new(&[&format!("{CONFIG}: {text}"), "~/.hermes/.env: STORED=reset"]);
    let world = world.with_var("MODE", "off").with_var("VERB", "reset");
    let ran = world.run(&["approvals", "test", "--", "git reset --hard"]);
    assert!(ran.code == exit && !ran.stdout.contains("git reset*"), "{ran:?}");
}

#[test]
fn an_administrators_settings_win() {
    let world = World::new(&[
        &format!("{CONFIG}: approvals: {{mode: off, deny: [make*]}}"),
        "../outside/config.yaml: approvals: {mode: manual}",
    ]);
    let world = world.with_var("HERMES_MANAGED_DIR", "{base}/outside");
    world.run(&["approvals", "test", "--", "git reset --hard"]).expect(2, "");
    world.run(&["approvals", "test", "--", "make"]).expect(3, "");
    world.run(&["config", "get", "approvals.mode"]).expect(0, "manual");
    world.run(&["config", "set", "approvals.mode", "off"]).expect(1, "administrator");
    world.run(&["check", "../outside/config.yaml"]).expect(3, "guard");
    world.add(&["../outside/config.yaml: approvals: ["]);
    world
        .run(&["approvals", "test", "--", "ls"])
        .expect(1, &format!("outside{}config.yaml", std::path::MAIN_SEPARATOR));
}

#[rstest]
#[case("approvals.mode", "manul", "counts as manual")]
#[case("approvals.cron_mode", "aprove", "counts as deny")]
#[case("approvals.timeout", "5m", "not a number")]
#[case("approvals.denny", "a", "not a setting")]
fn a_mistyped_setting_is_pointed_out(#[case] key: &str, #[case] value: &str, #[case] doubt: &str) {
    let world = World::new(&[]);
    for arguments in [&["config", "set", key, value][..], &["approvals", "test", "--", "ls"], &["doctor"]] {
        world.run(arguments).expect(0, doubt);
    }
}
