//! Moves, deletes and listings.

use rstest::rstest;
use saferoot::{Action, Code, Guard, Status};

use crate::support::{World, available, code, snapshot, verified};

#[rstest]
#[case::package_with_secrets(&["a/.env: x", "a/.git/hooks/h: x"], "a", "new/b", Status::Verified)]
#[case::virtualenv(&["venv/bin/python: x"], "venv", ".env", Status::Verified)]
#[case::the_link_itself(&["../outside/a: x", "l -> ../outside/a"], "l", "m", Status::Verified)]
#[case::secret_to_plain_name(&[".env.local: x"], ".env.local", "a", Status::Refused)]
#[case::onto_a_protected_name(&["a: x"], "a", ".env", Status::Refused)]
#[case::out_of_the_root(&["a: x"], "a", "../outside/a", Status::Refused)]
#[case::into_the_root(&["../outside/a: x"], "../outside/a", "a", Status::Refused)]
#[case::becoming_git(&["a/"], "a", ".git", Status::Refused)]
#[case::leaving_git(&[".git/HEAD: x"], ".git", "a", Status::Refused)]
#[case::link_becoming_settings(&["a/settings.json: x", "l -> a"], "l", ".claude", Status::Refused)]
#[case::away_from_a_link(&["conf/dev: x", ".env -> conf/dev"], "conf", "c", Status::Refused)]
#[case::link_that_a_secret_passes(&["v1/dev: x", "cur -> v1", ".env -> cur/dev"], "cur", "c", Status::Refused)]
#[case::above_an_anchor(&["dot/gh/hosts.yml: x", "~/.config -> ../project/dot"], "dot", "d", Status::Refused)]
#[case::over_a_file(&["a: x", "b: y"], "a", "b", Status::Failed)]
#[case::over_an_empty_folder(&["a/", "b/"], "a", "b", Status::Failed)]
#[case::into_itself(&["a/"], "a", "a/b/c", Status::Failed)]
#[case::file_to_folder_name(&["a: x"], "a", "b/", Status::Failed)]
#[case::missing(&[], "a", "b", Status::Failed)]
fn moves(#[case] tree: &[&str], #[case] from: &str, #[case] to: &str, #[case] expected: Status) {
    let world = World::new(tree);
    let before = world.snapshot();
    let receipt = world.guard().rename(from, to);
    assert_eq!(receipt.status(), expected, "{receipt}");
    assert_eq!(world.snapshot() == before, expected != Status::Verified);
}

#[rstest]
#[case::tree(&["a/b/c: x", "a/.env.local: x", "a/l -> ../../outside", "../outside/kept: x"], "a", Status::Verified)]
#[case::holds_a_secret(&["a/b: x", "a/z/.env: x"], "a", Status::Refused)]
#[case::holds_a_linked_secret(&["a/dev: x", ".env -> a/dev"], "a", Status::Refused)]
#[case::holds_a_link_above_settings(&["conf/settings.json: x", "a/b/.claude -> ../../conf"], "a", Status::Refused)]
#[case::the_root(&["a: x"], ".", Status::Refused)]
fn deletes(#[case] tree: &[&str], #[case] path: &str, #[case] expected: Status) {
    let world = World::new(tree);
    let (before, outside) = (world.snapshot(), snapshot(&world.path("../outside")));
    assert_eq!(world.guard().forced().remove_all(path).status(), expected);
    assert_eq!(world.snapshot(), if expected == Status::Verified { Default::default() } else { before });
    assert_eq!(snapshot(&world.path("../outside")), outside);
}

#[test]
fn a_delete_stops_at_a_hard_link_to_a_deeply_buried_key() {
    let key = format!("~/.ssh/{}id", "d/".repeat(40));
    let world = World::new(&[&format!("{key}: x"), &format!("a/b/copy => {key}")]);
    assert_eq!(world.guard().remove_all("a").status(), Status::Refused);
}

#[rstest]
#[case("a/b/notes: x", false)]
#[case("a/b/.env.local: x", true)]
fn a_delete_says_when_it_took_unseen_content(#[case] entry: &str, #[case] noted: bool) {
    let receipt = verified(World::new(&[entry]).guard().forced().remove_all("a"));
    assert_eq!(receipt.notes().iter().any(|note| note.contains("unseen")), noted, "{receipt}");
}

#[test]
fn folders() {
    let world = World::new(&["a/f: x"]);
    let guard = world.guard();
    assert_eq!(code(&guard.remove("a")), Some(Code::NotEmpty));
    assert_eq!(code(&guard.create_dir("a/f")), Some(Code::AlreadyExists));
    assert_eq!(verified(guard.create_dir("a")).action(), Action::Unchanged);
    assert_eq!(guard.create_dir(".ssh").status(), Status::Refused);
    assert!(guard.create_dir("b/.env").is_verified() && world.path("b/.env").is_dir());
}

#[test]
fn a_root_and_a_fifo_can_be_looked_at() {
    let world = World::new(&["p|"]);
    let guard = Guard::builder().environment(world.environment()).read_root(".").build().unwrap();
    assert!(guard.info(".").is_ok() && guard.info("p").is_ok() && guard.list(".").is_ok());
    assert_eq!(verified(guard.create_dir(".")).action(), Action::Unchanged);
}

#[test]
fn a_listing_marks_protected_entries_and_tells_no_more() {
    let world = World::new(&["a: 123", ".env: x", ".ssh/id: x", "d/"]);
    let entries = world.guard().list(".").unwrap();
    let rows: Vec<_> = entries.iter().map(|entry| (entry.name.as_str(), entry.bytes, entry.protected)).collect();
    assert_eq!(rows, [(".env", None, true), (".ssh", None, true), ("a", Some(3), false), ("d", None, false)]);
    assert!(world.guard().list(".ssh").is_err() && world.guard().info(".env").is_err());
}

#[cfg(feature = "journal")]
#[test]
fn a_tree_moves_to_another_file_system_and_back() {
    if !available("/dev/shm", std::path::Path::new("/dev/shm").is_dir()) {
        return;
    }
    let other = tempfile::tempdir_in("/dev/shm").unwrap();
    let world = World::new(&["a/b/c: x", "a/.env: k", "a/l -> b/c"]).with_var("HERMES_WRITE_SAFE_ROOT", "");
    world.chmod("a/b/c", 0o750);
    world.chmod("a/b", 0o710);
    let (before, guard) = (world.snapshot(), world.journalled());
    assert!(verified(guard.rename("a", other.path().join("a"))).notes()[0].contains("another file system"));
    assert_eq!((snapshot(other.path()), world.snapshot().len()), (before.clone(), 0));
    for receipt in guard.undo(saferoot::Undo::LastOfSession).unwrap() {
        let _ = verified(receipt);
    }
    assert_eq!((world.snapshot(), snapshot(other.path()).len()), (before, 0));
}

#[rstest]
#[case(255, None)]
#[case(256, Some(Code::TooLarge))]
fn a_move_looks_only_so_deep(#[case] levels: usize, #[case] expected: Option<Code>) {
    let world = World::new(&[&format!("a/{}", "d/".repeat(levels))]);
    assert_eq!(code(&world.guard().rename("a", "b")), expected);
}
