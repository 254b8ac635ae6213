//! History, the end-of-turn footer and undo.

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use saferoot::{Code, Edit, LogFilter, Undo};

use crate::support::{World, code, seeded, verified};

const DATABASE: &str = "~/.local/state/saferoot.journal/journal.db";

fn stored_bytes(world: &World) -> u64 {
    let packs = world.path(DATABASE).with_file_name("versions/packs").read_dir().unwrap();
    packs.map(|pack| pack.unwrap().metadata().unwrap().len()).sum()
}

#[test]
fn undo_walks_back_and_an_undo_can_be_undone() {
    let world = World::new(&["a: 0"]);
    let guard = world.journalled();
    for content in ["1", "2"] {
        let _ = verified(guard.write("a", content));
    }
    let undo = |which| (verified(guard.undo(which).unwrap().remove(0)).id().unwrap(), world.read("a"));
    assert_eq!(undo(Undo::Last).1, "1");
    let (id, content) = undo(Undo::Last);
    assert_eq!(content, "0");
    assert_eq!(guard.undo(Undo::Last).unwrap_err().code(), Code::NotFound);
    assert_eq!(guard.undo(Undo::Id(1)).unwrap_err().code(), Code::NoChange);
    assert_eq!([undo(Undo::Id(id)).1, undo(Undo::Last).1], ["1", "0"]);
}

#[test]
fn undo_leaves_what_someone_else_changed() {
    let world = World::new(&["a: old"]);
    let guard = world.journalled();
    let ids = ["a", "d/new"].map(|path| verified(guard.write(path, "agent")).id().unwrap());
    world.add(&["a: human", "d/theirs: x"]);
    assert_eq!(code(&guard.undo(Undo::Id(ids[0])).unwrap()[0]), Some(Code::Conflict));
    assert!(verified(guard.undo(Undo::Id(ids[1])).unwrap().remove(0)).footer().contains("left the folder"));
    assert_eq!((world.read("a"), world.exists("d/new"), world.exists("d/theirs")), ("human".into(), false, true));
}

#[test]
fn undo_obeys_the_roots_in_force() {
    let world = World::new(&["a: old", "sub/"]);
    world.pipe("new", &["write", "a"]).expect(0, "VERIFIED");
    world.run(&["undo", "--root", "sub"]).expect(1, "nothing to undo");
    world.run(&["undo", "1", "--root", "sub"]).expect(3, "NOT WRITTEN");
    world.run(&["undo", "--all"]).expect(1, "name the session");
}

#[test]
fn the_footer_lists_only_what_did_not_land() {
    let world = World::new(&["a: x", "b: x", "link -> a"]).with_var("SAFEROOT_SESSION", "s");
    assert_eq!(world.run(&["footer"]).expect(0, "").stdout, "");
    for path in ["link", "b", "../outside/c"] {
        world.run(&["edit", path, "--old", "absent", "--new", "y"]);
    }
    world.pipe("y", &["write", "{base}/project/a"]);
    world.add(&["b: by hand"]);
    world.run(&["footer", "--session", "other"]).expect(0, "");
    let report = world.run(&["footer", "--end-turn"]);
    let lines: Vec<&str> = report.expect(1, "2 file changes did not land").stdout.lines().collect();
    assert!(lines[1].ends_with("[changed since by other means]") && lines[2].ends_with("instead."), "{lines:#?}");
    assert_eq!(world.run(&["footer"]).expect(0, "").stdout, "");
}

#[test]
fn the_footer_follows_moves_and_names_a_malformed_patchs_files() {
    let world = World::new(&["d/a: x", "b: x"]).with_var("SAFEROOT_SESSION", "s");
    world.run(&["edit", "d/a", "--old", "absent", "--new", "y"]);
    world.run(&["mv", "d", "e"]);
    world.run(&["footer"]).expect(0, "");
    world.pipe("*** Begin Patch\n*** Update File: b\n-x\n", &["patch"]);
    world.run(&["footer"]).expect(1, "project/b: patch line 3");
}

#[test]
fn undo_finds_a_patch_by_any_of_its_files() {
    let world = World::new(&["a/", "b/"]);
    world.pipe("*** Add File: a/1\n*** Add File: b/1\n", &["patch"]);
    world.run(&["undo", "--root", "b"]).expect(3, "project/a/1");
}

#[test]
fn undo_brings_back_attributes_and_a_file_moved_out_of_sight() {
    let world = World::new(&["a: x"]);
    let (guard, mut tag) = (world.journalled(), [0; 4]);
    rustix::fs::setxattr(world.path("a"), "user.tag", b"blue", rustix::fs::XattrFlags::empty()).unwrap();
    let _ = verified(guard.rename("a", ".env.local"));
    for receipt in guard.undo(Undo::Last).unwrap() {
        let _ = verified(receipt);
    }
    rustix::fs::getxattr(world.path("a"), "user.tag", &mut tag).unwrap();
    assert_eq!((&tag, world.exists(".env.local")), (b"blue", false));
}

#[test]
fn why_and_log_tell_the_history() {
    let world = World::new(&[".env: x"]);
    world.run(&["why"]).expect(0, "No refusal");
    assert!(!world.exists("~/.local"));
    world.pipe("x", &["write", "d/a", "--session", "s"]);
    world.pipe("x", &["write", "../outside/a"]);
    world.run(&["read", ".env"]);
    world.run(&["why"]).expect(0, "rule    : dotenv");
    world.run(&["why", "../outside"]).expect(0, "verdict : outside-root");
    let ids = |filter: &[&str]| -> Vec<_> {
        world
            .run(&[&["log", "--json"], filter].concat())
            .objects()
            .iter()
            .map(|row| row["id"].as_u64().unwrap())
            .collect()
    };
    assert_eq!(
        [ids(&["--session", "s"]), ids(&["--path", "d"]), ids(&["--status", "refused"]), ids(&["-n1"])],
        [vec![1], vec![1], vec![2, 3], vec![3]]
    );
    assert_eq!([ids(&["--since", "1h"]), ids(&["--until", "2020-01-01"])], [vec![1, 2, 3], vec![]]);
    assert_eq!([world.mode(DATABASE), world.mode("~/.local/state/saferoot.journal")], [0o600, 0o700]);
}

#[test]
fn a_corrupt_or_newer_journal_is_reported_and_kept() {
    for is_newer in [false, true] {
        let world = World::new(&["a: x", ".env.local: K=1\n"]);
        world.pipe("y", &["write", "a"]);
        let mut bytes = std::fs::read(world.path(DATABASE)).unwrap();
        // The header starts with a magic string, and holds the format at byte 63.
        bytes[if is_newer { 63 } else { 0 }] = 99;
        std::fs::write(world.path(DATABASE), &bytes).unwrap();
        world.run(&["log"]).expect(1, if is_newer { "newer saferoot" } else { "corrupt" });
        world.pipe("z", &["write", "a"]).expect(0, "no undo");
        world.run(&["rm", "a"]).expect(1, "NOT WRITTEN");
        world.pipe("z", &["write", ".env.local"]).expect(1, "NOT WRITTEN");
        assert_eq!((world.read("a"), std::fs::read(world.path(DATABASE)).unwrap()), ("z".into(), bytes));
    }
}

#[test]
fn size_prunes_old_versions_but_not_unseen_ones() {
    let world = World::new(&[".env.local: K=1\n"]).with_var("SAFEROOT_JOURNAL_MAX_MB", "1");
    let guard = world.journalled();
    let unseen = verified(guard.write(".env.local", "K=2\n")).id().unwrap();
    for byte in 0..10u8 {
        let _ = verified(guard.write("big", vec![byte; 300 << 10]));
    }
    assert!(stored_bytes(&world) < 2 << 20);
    assert!(
        guard.undo(Undo::Id(3)).unwrap()[0].footer().contains("cannot be taken back: its saved versions were pruned")
    );
    assert!(guard.undo(Undo::Last).unwrap()[0].is_verified());
    assert!(guard.undo(Undo::Id(unseen)).is_ok() && world.read(".env.local") == "K=1\n");
    let _ = verified(guard.write("huge", vec![0; 2 << 20]));
    assert!(guard.remove("huge").footer().contains("SAFEROOT_JOURNAL_MAX_MB") && world.exists("huge"));
}

#[test]
fn age_prunes_everything_but_the_newest_change() {
    let world = World::new(&[".env.local: K=1\n"]).with_var("SAFEROOT_JOURNAL_MAX_DAYS", "0");
    let guard = world.journalled();
    let _ = verified(guard.write(".env.local", "K=2\n"));
    std::thread::sleep(std::time::Duration::from_millis(5));
    let _ = verified(guard.write("a", "x"));
    assert_eq!(guard.log(&LogFilter::new()).unwrap().iter().map(|event| event.id).collect::<Vec<_>>(), [2]);
    assert_eq!(stored_bytes(&world), 0);
}

#[test]
fn undoing_a_session_restores_the_tree() {
    const VERBS: [&str; 9] = ["write", "append", "edit", "move", "delete", "mkdir", "env", "patch", "moving patch"];
    let step =
        (prop::sample::select(&VERBS), "(a|b|d|l|\\.env\\.local)(/(a|d|e))?", "(a|b|c|d)(/(a|e))?", "[xy\n]{0,6}");
    let landed = RefCell::new(BTreeSet::new());
    let outcome = TestRunner::new(seeded(40)).run(&prop::collection::vec(step, 1..25), |steps| {
        let world = World::new(&["a: x\ny\n", "d/a: xx", "d/e/", "d/d -> a", "l -> d", ".env.local: K=1\n"]);
        world.chmod("a", 0o750);
        world.chmod("d/e", 0o700);
        let (original, guard) = (world.snapshot(), world.journalled());
        let _ = verified(guard.write("first", ""));
        for (verb, path, other, text) in steps {
            let before = world.snapshot();
            let receipt = match verb {
                "write" => guard.write(&path, text),
                "append" => guard.append(&path, text),
                "edit" => guard.edit(&path, &[Edit::new("x", text).all()]),
                "move" => guard.rename(&path, &other),
                "delete" => guard.remove_all(&path),
                "mkdir" => guard.create_dir(&path),
                "env" => guard.set_env(&path, "K", &text),
                "patch" => guard.patch(format!("*** Delete File: {path}\n*** Add File: {other}\n+new\n")).remove(0),
                _ => guard.patch(format!("*** Update File: {path}\n*** Move to: {other}\n+more\n")).remove(0),
            };
            if world.snapshot() != before {
                prop_assert!(receipt.is_verified(), "{}", receipt);
                landed.borrow_mut().insert(verb);
            }
        }
        for receipt in guard.undo(Undo::Session).unwrap() {
            prop_assert!(receipt.is_verified(), "{}", receipt);
        }
        prop_assert_eq!(world.snapshot(), original);
        Ok(())
    });
    outcome.unwrap();
    assert_eq!(landed.into_inner(), VERBS.into(), "each verb must have left something to undo");
}
