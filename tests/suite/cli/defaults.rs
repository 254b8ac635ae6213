//! With no flag, each way in makes the safe choice.

use rstest::rstest;

use crate::sandbox::confine::confinable;
use crate::support::{World, code};

const TOKEN: &str = "t9Kq2mXw7Rb4Zc1v";

#[test]
fn with_no_root_run_writes_only_in_the_repository() {
    let Some(world) = confinable(&["sub/job: touch ../a; touch ~/b"]) else { return };
    let world = world.with_var("HERMES_WRITE_SAFE_ROOT", "");
    world.shell("cd sub; $SAFEROOT run -- sh job").expect(1, "outside the safe roots");
    assert!(world.exists("a") && !world.exists("~/b"));
    world.shell("cd sub; $SAFEROOT --root / run -- sh job").expect(0, "");
    assert!(world.exists("~/b"));
}

#[rstest]
#[case::to_a_pipe("run --confine=none -- cat log | cat", 0, true)]
#[case::to_a_file("run --confine=none -- cat log > ../out", 1, true)]
#[case::as_asked("--mask run --confine=none -- cat log > ../out", 0, true)]
#[case::exactly("run --no-mask --confine=none -- cat log > ../out", 0, false)]
#[case::binary("run --confine=none -- tar cf - log", 1, true)]
fn a_mask_spoils_no_data_unnoticed(#[case] words: &str, #[case] status: i32, #[case] is_masked: bool) {
    let world = World::new(&[&format!(".env: API_TOKEN={TOKEN}"), &format!("log: {TOKEN}"), "../out: "]);
    let ran = world.shell(&format!("$SAFEROOT {words}"));
    assert_eq!((ran.code, ran.stderr.contains("--no-mask")), (status, status == 1), "{ran:?}");
    assert_eq!((ran.stdout + &world.read("../out")).contains(TOKEN), !is_masked);
}

#[rstest]
#[case("", "--project-root --confine=full --or-weaker || exit")]
#[case("--root ../outside --confine=writes", "hook claude-code --confine=writes || exit")]
#[case("--no-mask --hide-dotenv", "--no-mask --or-weaker --hide-dotenv || exit")]
fn install_chooses_as_setup_does(#[case] flags: &str, #[case] hook: &str) {
    let Some(world) = confinable(&[]) else { return };
    world.shell(&format!("$SAFEROOT install claude-code {flags}")).expect(0, "");
    let settings = world.read("~/.claude/settings.json");
    assert!(settings.contains(hook), "{settings}");
}

#[test]
fn a_careful_guard_wipes_no_hidden_file() {
    let world = World::new(&["app/.env.local: KEY=1\n", "other: x"]);
    let (guard, before) = (world.journalled().careful(), world.snapshot());
    let mut receipts = guard.patch("*** Delete File: app/.env.local\n");
    receipts.push(guard.write("app/.env.local", "NEW=1\n"));
    receipts.push(guard.remove_all("app"));
    receipts.push(guard.copy_over("other", "app/.env.local"));
    receipts.push(guard.rename_over("other", "app/.env.local"));
    for receipt in receipts {
        assert!(code(&receipt) == Some(saferoot::Code::Hidden) && receipt.footer().contains("env set"), "{receipt}");
    }
    assert!(world.snapshot() == before);
    assert!(guard.append("app/.env.local", "B=2\n").is_verified() && guard.write(".env.test", "A=1\n").is_verified());
    assert!(
        guard.set_env("app/.env.local", "C", "3").is_verified() && guard.unset_env("app/.env.local", "B").is_verified()
    );
}

#[rstest]
#[case("{base}/home/state", true)]
#[case("{base}/project/.env.local/state", false)]
fn force_replaces_a_hidden_file_only_if_the_journal_keeps_it(#[case] state: &str, #[case] is_replaced: bool) {
    let world = World::new(&[".env.local: KEY=1\n"]).with_var("SAFEROOT_STATE_DIR", state);
    let write = |force: bool| {
        let step = serde_json::json!({
            "hook_event_name": "plugin_file_step", "tool_name": "write_file", "cwd": world.path(""),
            "tool_input": {"path": ".env.local", "content": "NEW=1\n", "force": force},
            "extra": {"backend": "local", "action": "write", "paths": [".env.local"], "content": "NEW=1\n", "only_new": false},
        });
        world.pipe(step.to_string(), &["hook", "hermes"]).json()["error"].is_null()
    };
    assert_eq!([write(false), write(true)], [false, is_replaced]);
    assert_eq!(world.read(".env.local") == "NEW=1\n", is_replaced);
}

#[test]
fn an_edit_of_a_key_does_not_show_its_value() {
    let world = World::new(&[".env.local: PIN=4821\n", "copy.txt: PIN=4821\n"]);
    let ran = world.run(&["--mask", "edit", "copy.txt", "--old=PIN", "--new=CODE"]);
    assert!(ran.code == 1 && !ran.stdout.contains("4821"), "{ran:?}");
}

#[rstest]
#[case("--root ../outside --confine=full", "outside hook claude-code --confine=full ||")]
#[case("--no-mask --confine=none", "--confine=none --no-mask ||")]
fn setup_keeps_what_an_install_asked_for(#[case] flags: &str, #[case] hook: &str) {
    let Some(world) = confinable(&[]) else { return };
    world.shell(&format!("$SAFEROOT install claude-code {flags}; $SAFEROOT setup --yes")).expect(0, "");
    let settings = world.read("~/.claude/settings.json");
    assert!(settings.contains(hook), "{settings}");
}
