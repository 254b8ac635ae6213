//! What the journal keeps when room is short, and how large it grows.

use std::fs;
use std::path::{Path, PathBuf};

use super::checkpoints::job;
use crate::support::World;

const MB: u64 = 1 << 20;

fn with_budget(entries: &[&str], megabytes: u64) -> World {
    let world = World::new(entries).with_var("SAFEROOT_JOURNAL_MAX_MB", &megabytes.to_string());
    let state = world.path("../state");
    world.with_var("SAFEROOT_STATE_DIR", state.to_str().unwrap())
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

fn journal_bytes(world: &World) -> u64 {
    files_in(&world.path("../state")).iter().map(|file| file.metadata().unwrap().len()).sum()
}

#[test]
fn a_deleted_note_outlasts_large_builds_and_hidden_versions_within_twice_the_budget() {
    let world = with_budget(&["note: only copy"], 2);
    job(&world, "rm note");
    for _ in 0..8 {
        job(&world, "head -c 600000 /dev/urandom > app.bin; head -c 300000 /dev/urandom > .env.large")
            .expect(0, "CHANGED");
        assert!(journal_bytes(&world) < 4 * MB);
    }
    world.run(&["undo", "2"]).expect(1, "");
    world.run(&["undo", "1"]).expect(0, "VERIFIED");
    assert_eq!(world.read("note"), "only copy");
}

#[test]
fn a_large_file_that_a_line_names_is_kept_or_asked_about() {
    let world = with_budget(&[], 1);
    fs::write(world.path("large"), vec![1; 900_000]).unwrap();
    fs::write(world.path("huge"), vec![2; 1_100_000]).unwrap();
    job(&world, "touch other");
    world.run(&["run", "--confine", "none", "--", "rm large"]).expect(0, "deleted large");
    world.run(&["undo"]).expect(0, "VERIFIED restored");
    world.run(&["approvals", "test", "--", "rm huge"]).expect(2, "cannot be undone");
    world.run(&["approvals", "test", "--", "mv huge elsewhere"]).expect(0, "");
}

#[test]
fn a_lost_pack_is_reported_and_its_files_are_copied_again() {
    let world = with_budget(&[], 16);
    fs::write(world.path("scan.pdf"), vec![7; 300_000]).unwrap();
    job(&world, "sleep 0.1");
    job(&world, "true");
    for file in files_in(&world.path("../state")).iter().filter(|file| file.to_str().unwrap().contains("/pack-")) {
        fs::remove_file(file).unwrap();
    }
    world.run(&["doctor"]).expect(1, "1 saved version missing");
    job(&world, "rm scan.pdf");
    world.run(&["undo"]).expect(0, "VERIFIED restored");
}
