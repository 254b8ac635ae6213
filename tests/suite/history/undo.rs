//! Undo and the footer say only what they know.

use serde_json::json;

use crate::support::{World, is_root};

fn write(world: &World, name: &str, content: impl AsRef<[u8]>) {
    world.pipe(content, &["write", name]).expect(0, "VERIFIED");
}

#[test]
fn a_conflict_stops_all_unless_it_is_skipped_or_forced() {
    let world = World::new(&["a: 0", "b: 0"]).with_var("SAFEROOT_SESSION", "s");
    let contents = || [world.read("a"), world.read("b")].join(" ");
    write(&world, "a", "1");
    write(&world, "b", "1");
    world.add(&["a: mine"]);
    let stopped = world.run(&["undo", "--all"]);
    assert_eq!(stopped.expect(1, "it has changed since").stdout.lines().count(), 1, "b was tried: {stopped:?}");
    world.run(&["undo", "--all", "--force", "--dry-run"]).expect(0, "DRY RUN");
    assert_eq!(contents(), "mine 1");
    world.run(&["undo", "--all", "--skip-conflicts"]).expect(1, "VERIFIED");
    assert_eq!(contents(), "mine 0");
    let forced = world.run(&["undo", "--all", "--force", "--json"]).expect(0, "verified").json();
    assert_eq!(contents(), "0 0");
    world.run(&["undo", &forced["id"].to_string()]).expect(0, "VERIFIED");
    assert_eq!(contents(), "mine 0");
}

#[test]
fn a_path_takes_back_its_part_and_leaves_the_rest_for_later() {
    let world = World::new(&[]);
    world.pipe("*** Add File: a\n+1\n*** Add File: d/b\n+1\n", &["patch"]).expect(0, "VERIFIED");
    world.run(&["undo", "--path", "d"]).expect(0, "VERIFIED");
    assert!(world.exists("a") && !world.exists("d"));
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert!(world.snapshot().is_empty());
}

#[test]
fn a_new_folder_stays_for_the_users_own_file_in_it() {
    let world = World::new(&["old/inner/a: 1"]);
    assert!(world.journalled().copy("old", "new").is_verified());
    world.add(&["new/inner/mine: 2"]);
    world.run(&["undo"]).expect(0, "the folder stays, since it holds other files");
    assert_eq!(world.read("new/inner/mine"), "2");
    assert!(!world.exists("new/inner/a"));

    write(&world, "b", "1");
    assert!(!world.run(&["undo"]).expect(0, "VERIFIED").stdout.contains("stays"));
}

#[test]
fn a_dry_run_foresees_that_a_folder_stays() {
    let world = World::new(&[]).with_var("SAFEROOT_SESSION", "s");
    world.run(&["mkdir", "top"]).expect(0, "VERIFIED");
    write(&world, "top/inner/a", "1");
    world.add(&["top/inner/mine: 2"]);
    world.run(&["undo", "--all", "--dry-run"]).expect(0, "the folder stays");
}

#[test]
fn a_folder_that_a_command_closed_is_opened_again() {
    let world = World::new(&["d/a: 1"]);
    let mode = world.mode("d");
    world.run(&["run", "--confine=none", "--", "echo 2 > d/a; chmod 555 d"]).expect(0, "");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!((world.read("d/a").as_str(), world.mode("d")), ("1", mode));

    world.run(&["run", "--confine=none", "--", "chmod 100 d"]).expect(0, "");
    // Root can list any folder.
    world.run(&["undo"]).expect(0, if is_root() { "VERIFIED" } else { "the folder was closed" });
    assert_eq!(world.mode("d"), mode);
}

#[test]
fn a_session_limits_undo_and_log() {
    let world = World::new(&[]);
    for name in ["a", "b"] {
        world.pipe("x", &["--session", name, "write", name]).expect(0, "VERIFIED");
    }
    let world = world.with_var("SAFEROOT_SESSION", "a");
    assert_eq!(world.run(&["log"]).stdout.lines().count(), 1);
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert!(!world.exists("a") && world.exists("b"));
}

#[test]
fn a_delete_with_no_undo_is_asked_for_and_marked() {
    let world = World::new(&[&format!("big: {}", "x".repeat(2 << 20))]).with_var("SAFEROOT_JOURNAL_MAX_MB", "1");
    write(&world, "wanted", "x");
    world.run(&["rm", "big"]).expect(1, "--no-undo");
    world.run(&["rm", "--no-undo", "big"]).expect(0, "no undo");
    world.run(&["undo"]).expect(1, "cannot be taken back");
    assert!(world.exists("wanted") && !world.exists("big"));
}

#[test]
fn a_write_that_was_declined_is_not_undone_over_the_users_own() {
    let world = World::new(&[]);
    let call = json!({"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": {"file_path": "a", "content": "x"}});
    world.pipe(call.to_string(), &["hook", "claude-code"]).expect(0, "");
    world.add(&["a: x"]);
    world.run(&["undo"]).expect(1, "nothing to undo");
    assert!(world.exists("a"));
}

#[test]
fn a_move_is_taken_back_only_if_the_same_file_is_there() {
    let world = World::new(&["a: original"]);
    world.run(&["mv", "a", "b"]).expect(0, "VERIFIED");
    world.add(&["b: unrelated"]);
    world.run(&["undo"]).expect(1, "changed since");
    assert!(!world.exists("a"));
}

#[test]
fn a_damaged_version_is_not_restored() {
    let world = World::new(&[&format!("a: {}", "x".repeat(400_000))]);
    write(&world, "a", "new");
    let damage = "for pack in ~/.local/state/saferoot.journal/versions/packs/pack*; do printf y | dd of=$pack bs=1 seek=9 conv=notrunc; done";
    world.shell(damage).expect(0, "");
    world.run(&["undo"]).expect(1, "damaged");
    assert_eq!(world.read("a"), "new");
}

#[test]
fn undos_at_once_take_one_change_each() {
    let world = World::new(&[]);
    for name in ["a", "b", "c"] {
        write(&world, name, "x");
    }
    world.shell("$SAFEROOT undo & $SAFEROOT undo; wait $!").expect(0, "VERIFIED");
    assert_eq!(world.snapshot().len(), 1);
}

#[test]
fn a_full_journal_keeps_an_open_turns_refusal_and_owns_up_to_what_it_pruned() {
    let world = World::new(&[]).with_var("SAFEROOT_JOURNAL_MAX_MB", "1").with_var("SAFEROOT_SESSION", "s");
    world.pipe("x", &["write", "../outside/a"]).expect(3, "NOT WRITTEN");
    for name in ["a", "b", "c", "d"] {
        world.add(&[&format!("{name}: {}", name.repeat(400_000))]);
        write(&world, name, "new");
    }
    world.run(&["footer"]).expect(1, "outside/a");
    world.run(&["undo", "--all"]).expect(1, "pruned");
    assert_eq!(world.read("d"), "new");
}

#[test]
fn an_unusable_journal_does_not_pass_for_an_empty_one() {
    let world = World::new(&["file: x"]).with_var("SAFEROOT_STATE_DIR", "{base}/project/file/state");
    world.run(&["footer"]).expect(1, "cannot be used");
}

#[test]
fn a_folder_comes_back_with_its_time_and_attributes() {
    let world = World::new(&["d/f: x"]);
    world.shell("touch -d 2001-02-03 d").expect(0, "");
    let has_attribute =
        rustix::fs::setxattr(world.path("d"), "user.tag", b"1", rustix::fs::XattrFlags::empty()).is_ok();
    let modified = || world.path("d").metadata().unwrap().modified().unwrap();
    let before = modified();
    world.shell("$SAFEROOT rm -r d; $SAFEROOT undo").expect(0, "restored");
    assert_eq!(modified(), before);
    assert_eq!(rustix::fs::getxattr(world.path("d"), "user.tag", &mut [0u8; 8][..]).is_ok(), has_attribute);
}
