//! A journal of format 2 and a trust record, as their release left them. See `tests/released`.

use std::fs;

use serde_json::{Value, json};

use crate::support::World;
use crate::upgrades::format_1::{JOURNAL, assert_log_reads_whole, plant, plant_database, relocated, text};

fn with_old_journal() -> (World, Value) {
    let world = World::new(&[&format!("{JOURNAL}/versions/packs/")]);
    let recorded = relocated(&world, include_str!("../../released/format-2/journal.json"));
    plant(&world, &recorded["tree"]);
    for (name, content) in recorded["packs"].as_object().unwrap() {
        fs::write(world.path(JOURNAL).join("versions/packs").join(name), text(content)).unwrap();
    }
    let moved = world.expand("CAST('{base}/project' AS BLOB)");
    plant_database(&world, include_bytes!("../../released/format-2/journal.db"), 2)
        .execute_batch(&format!("UPDATE trees SET root = {moved}; UPDATE checkpoints SET root = {moved}"))
        .unwrap();
    (world, recorded)
}

#[test]
fn the_log_reads_whole() {
    let (world, recorded) = with_old_journal();
    assert_log_reads_whole(&world, &recorded);
}

#[test]
fn each_change_can_be_undone() {
    let (world, recorded) = with_old_journal();
    for change in recorded["changes"].as_array().unwrap().iter().rev() {
        world.run(&["undo", &change["id"].to_string()]).expect(0, "VERIFIED");
        let earlier = World::new(&[]);
        plant(&earlier, &change["before"]);
        assert!(world.snapshot() == earlier.snapshot(), "after undoing {}", change["id"]);
    }
}

#[test]
fn its_turns_stay_apart() {
    let (world, _) = with_old_journal();
    world.run(&["undo", "--turn", "--session=s"]).expect(0, "VERIFIED");
    assert!(world.exists("new/b") && !world.exists("d"));
}

#[test]
fn an_open_checkpoint_still_covers_its_command() {
    let (world, _) = with_old_journal();
    fs::remove_file(world.path("late")).unwrap();
    let payload = json!({
        "hook_event_name": "PostToolUse", "session_id": "s", "cwd": world.path(""),
        "tool_name": "Bash", "tool_input": {"command": "rm late"},
    });
    world.pipe(payload.to_string(), &["hook", "claude-code"]).expect(0, "CHANGED 1 file: deleted late");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(world.read("late"), "kept\n");
}

#[test]
fn a_trusted_policy_stays_trusted() {
    let world =
        World::new(&[concat!("protected-paths.toml: ", include_str!("../../released/format-2/trusted-policy.toml"))]);
    let verdict = || world.run(&["approvals", "test", "--json", "--", "git stash clear"]).json()["verdict"].take();
    assert_eq!(verdict(), "ask-approval");
    let record = relocated(&world, include_str!("../../released/format-2/trusted.json"));
    world.add(&[&format!("~/.config/saferoot/trusted.json: {record}")]);
    assert_eq!(verdict(), "allow");
}
