//! What the policy, the flags and a person's approval open for a confined command.

use rstest::rstest;

use crate::sandbox::confine::{confinable, inside};
use crate::support::{Ran, SECRET, World};

fn with_policy(run: &str, entries: &[&str]) -> Option<World> {
    let world = confinable(entries)?;
    world.add(&[&format!("~/.config/saferoot/protected-paths.toml: [run]\n{run}")]);
    Some(world)
}

/// Runs a command at a terminal, where a person answers "once".
fn approved(world: &World, command: &str) -> Ran {
    let person = "
import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])
seen = b''
try:
    while piece := os.read(terminal, 4096):
        if b'[o]nce' in seen + piece and b'[o]nce' not in seen:
            os.write(terminal, b'o\\n')
        seen += piece
except OSError:
    pass
sys.stdout.buffer.write(seen)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))";
    let words = ["-c", person, crate::support::binary(), "run", "--", command];
    crate::support::finish(world.command("python3").args(words), b"")
}

#[test]
fn a_persons_approval_opens_the_paths_that_the_prompt_named_and_no_other() {
    let Some(world) =
        confinable(&[".mcp.json: old", ".claude/settings.json: old", "job: echo x > .claude/settings.json"])
    else {
        return;
    };
    let command = "echo new > .mcp.json; echo : > .git/hooks/pre-push; sh job";
    let ran = approved(&world, command);
    let prompt = ran.stdout.split("[o]nce").next().unwrap().replace(command, "");
    assert!(prompt.contains(".mcp.json") && prompt.contains("hooks/pre-push"), "{ran:?}");
    assert_eq!(
        [".mcp.json", ".git/hooks/pre-push", ".claude/settings.json"].map(|name| world.read(name)),
        ["new\n", ":\n", "old"]
    );
    assert!(!ran.stdout.contains("PROTECTED NAME"), "{ran:?}");
}

#[test]
fn approving_a_change_to_a_secret_does_not_show_it() {
    let Some(world) = confinable(&[".env: API_TOKEN=t9Kq2mXw7Rb4Zc1v\n", "job: cat .env"]) else { return };
    let ran = approved(&world, "echo A=1 >> .env; sh job");
    ran.expect(0, "API_TOKEN=[masked:API_TOKEN]");
    assert!(world.read(".env").ends_with("A=1\n"));
}

#[test]
fn yolo_opens_nothing() {
    let Some(world) = confinable(&[".mcp.json: old"]) else { return };
    assert_ne!(world.run(&["run", "--yolo", "--", "echo new > .mcp.json"]).code, 0);
    assert_eq!(world.read(".mcp.json"), "old");
}

#[test]
fn the_flags_open_unlocked_paths_for_the_verdict_and_the_kernel() {
    let Some(world) = confinable(&[".mcp.json: old"]) else { return };
    world.run(&["run", "--no-mask", "--allow-read", ".env", "--", "cat .env"]).expect(0, SECRET);
    world.run(&["run", "--allow-read", ".env", "--", "cat deep/er/.env.local"]).expect(3, "BLOCKED");
    world
        .run(&[
            "run",
            "--allow-write",
            ".mcp.json",
            "--allow-write",
            "../outside",
            "--",
            "echo new | tee .mcp.json ../outside/a",
        ])
        .expect(0, "");
    assert_eq!([world.read(".mcp.json"), world.read("../outside/a")], ["new\n", "new\n"]);
    world.run(&["run", "--allow-read", "~/.ssh/id", "--", "true"]).expect(3, "cannot open");
    world.add(&["job: cat ~/.aws/credentials .env; echo x >> ~/.bashrc"]);
    let ran = world.run(&["run", "--allow-read", "~", "--allow-write", "~", "--allow-read", ".", "--", "sh job"]);
    assert!(!ran.stdout.contains(SECRET) && world.read("~/.bashrc") == ":", "{ran:?}");
}

#[test]
fn the_policy_grants_a_credential_to_programs_and_to_nothing_else() {
    let policy = "read = [\"~/.aws/config\"]\nwrite = [\"~/.gnupg\"]";
    let Some(world) = with_policy(policy, &["~/.aws/config: region", "~/.gnupg/private/key: key"]) else { return };
    inside(&world, "full", "cat ~/.aws/config ~/.gnupg/private/key; touch ~/.gnupg/lock").expect(0, "regionkey");
    assert!(!inside(&world, "full", "cat ~/.aws/credentials").stdout.contains(SECRET));
    world.run(&["run", "--", "cat ~/.gnupg/private/key"]).expect(3, "BLOCKED");
    world.run(&["read", "~/.gnupg/private/key"]).expect(3, "protected");
    assert!(!world.run(&["doctor"]).stdout.contains("no effect"));
}

#[rstest]
#[case(
    "read = [\"~/.local/state/saferoot.journal\"]",
    "rule journal cannot be lifted",
    "ls ~/.local/state/saferoot.journal"
)]
#[case("write = [\"~/.config/saferoot\"]", "rule guard cannot be lifted", "touch ~/.config/saferoot/a")]
#[case("read = [\".ssh/id\"]", "only by its full name", "cat ~/.ssh/id")]
#[case("write = [\"~/absent\"]", "does not exist", "mkdir ~/absent")]
#[case("write = [\"$UNSET/a\"]", "not set", "touch ../outside/b")]
#[case("write = [\"~/../project/out\"]", "a link that a command could change", "touch ../outside/b")]
fn a_grant_without_effect_is_reported(#[case] policy: &str, #[case] fault: &str, #[case] script: &str) {
    let Some(world) = with_policy(policy, &["out -> ../outside"]) else { return };
    world.run(&["doctor"]).expect(0, fault);
    assert_ne!(inside(&world, "full", script).code, 0);
}

#[rstest]
#[case("{base}/project/store")]
#[case("{base}/home")]
#[case("{base}")]
fn a_cache_variable_does_not_lead_out(#[case] cache: &str) {
    let Some(world) = confinable(&["store -> ../home"]).map(|world| world.with_var("npm_config_cache", cache)) else {
        return;
    };
    inside(&world, "full", "touch began; touch ~/a").expect(1, "Read-only file system");
    assert!(world.exists("began") && !world.exists("~/a"));
}
