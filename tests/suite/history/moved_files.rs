//! A rename leaves no new time on what a folder holds, and can bring in a file that exists nowhere else.

use std::time::Duration;

use rstest::rstest;
use serde_json::json;

use super::checkpoints::job;
use super::git::{START, with_git};
use crate::support::World;

#[rstest]
#[case("rm -r data; mv newer data")]
#[case("mv data elsewhere")]
#[case("mv inner moved")]
fn a_renamed_folder_counts_though_its_files_are_older_than_the_command(#[case] script: &str) {
    let world = with_git(&["data/a: precious", "newer/a: newer", "inner/"]);
    world.shell(&format!("cd inner; {START}")).expect(0, "");
    let files = || world.shell("find . -name .git -print -prune -o -type f -exec cksum {} + | sort").stdout;
    let before = files();
    // Longer than the margin that is allowed around a command's duration.
    std::thread::sleep(Duration::from_secs(2));
    for event in ["PreToolUse", "PostToolUse"] {
        let payload = json!({
            "hook_event_name": event, "tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": "make"}, "duration_ms": 100,
        });
        world.pipe(payload.to_string(), &["hook", "claude-code"]).expect(0, "");
        if event == "PreToolUse" {
            world.shell(script).expect(0, "");
        }
    }
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(files(), before);
}

#[test]
fn undo_does_not_delete_the_only_copy_of_a_file_that_was_moved_in() {
    let large = format!("../outside/large: {}", "x".repeat(2 << 20));
    let world = World::new(&[&large, "../outside/small: mine", "../outside/copied: c", "own: o"]);
    let world = world.with_var("SAFEROOT_JOURNAL_MAX_MB", "1");
    std::thread::sleep(Duration::from_millis(50));
    let script =
        "mv ../outside/large ../outside/small .; echo more >> small; cp -p ../outside/copied .; mv own renamed";
    job(&world, script).expect(0, "perhaps not by it: large, small]");
    world.run(&["undo"]).expect(1, "--yes");
    world.run(&["undo", "--yes", "--skip-conflicts"]).expect(1, "too large to keep");
    assert_eq!(["large", "small", "copied", "own"].map(|name| world.exists(name)), [true, false, false, true]);
}

#[test]
fn a_new_file_is_no_secret_for_having_the_inode_of_one() {
    let world = World::new(&[".env: KEY=1"]);
    job(&world, "touch a").expect(0, "CHANGED");
    std::thread::sleep(Duration::from_millis(50));
    world.shell("sed -i s/1/2/ .env; echo mine > essay").expect(0, "");
    job(&world, "echo more >> essay").expect(0, "CHANGED");
    world.run(&["diff"]).expect(0, "+more");
}

#[test]
fn a_folder_that_is_left_out_is_covered_once_git_tracks_a_file_in_it() {
    let world = with_git(&["node_modules/patch.js: 1", ".gitignore: node_modules"]);
    world.shell(&format!("{START}; sleep 0.1")).expect(0, "");
    job(&world, "touch c").expect(0, "CHANGED");
    world.shell("git add -f node_modules/patch.js").expect(0, "");
    job(&world, "rm node_modules/patch.js").expect(0, "deleted node_modules/patch.js");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(world.read("node_modules/patch.js"), "1");
}

#[rstest]
#[case("rm *.bin", 2)]
#[case("mv large.bin x; rm x", 2)]
#[case("mv large.bin d/ && rm d/large.bin", 2)]
#[case("mv large.bin x; rm small.txt", 0)]
#[case("rm *.txt", 0)]
fn a_file_too_large_to_keep_is_known_under_any_name(#[case] line: &str, #[case] code: i32) {
    let world = World::new(&[&format!("large.bin: {}", "x".repeat(2 << 20)), "small.txt: x", "d/"]);
    world.with_var("SAFEROOT_JOURNAL_MAX_MB", "1").run(&["approvals", "test", "--", line]).expect(code, "");
}
