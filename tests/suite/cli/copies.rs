//! Copies, moves that replace, and `check` on whole trees.

use rstest::rstest;
use saferoot::{Code, Status, Undo};

use crate::support::{World, code, verified};

const TREE: &[&str] =
    &["a: one", "b: two", "d/run: x", "d/e/link -> ../run", "d/empty/", "p/.env: K=1", ".env.local: K=2", "to-a -> a"];

#[test]
fn a_folder_is_copied_whole_and_the_copy_is_undone() {
    let world = World::new(TREE);
    world.chmod("d/run", 0o750);
    let (guard, before) = (world.journalled(), world.snapshot());
    assert!(verified(guard.copy("d", "new/d")).footer().contains("VERIFIED copied"));
    assert_eq!(crate::support::snapshot(&world.path("new/d")), crate::support::snapshot(&world.path("d")));
    assert!(guard.undo(Undo::Last).unwrap().iter().all(|receipt| receipt.is_verified()));
    assert_eq!(world.snapshot(), before);
}

#[rstest]
#[case(&["cp", "--replace", "a", "b"], true)]
#[case(&["mv", "--replace", "a", "b"], false)]
fn replacing_is_asked_for_and_undone(#[case] command: &[&str], #[case] source_stays: bool) {
    let world = World::new(TREE);
    let before = world.snapshot();
    world.run(&[command[0], "a", "b"]).expect(1, "already exists");
    world.run(command).expect(0, "was replaced");
    assert_eq!((world.read("b"), world.exists("a")), ("one".to_owned(), source_stays));
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(world.snapshot(), before);
}

#[test]
fn what_would_leak_or_lose_is_not_done() {
    let world = World::new(TREE);
    let (guard, before) = (world.journalled(), world.snapshot());
    for (from, to) in [(".env.local", "c"), ("p", "q"), ("a", ".env"), ("a", "../outside/a"), ("d", ".ssh")] {
        assert_eq!(guard.copy_over(from, to).status(), Status::Refused, "{from} to {to}");
    }
    assert_eq!(code(&guard.copy("d", "d/e/f")), Some(Code::InvalidInput));
    assert_eq!(code(&guard.copy_over("a", "to-a")), Some(Code::InvalidInput));
    assert_eq!(code(&guard.rename_over("to-a", "a")), Some(Code::InvalidInput));
    assert_eq!(code(&guard.rename_over("a", "d")), Some(Code::AlreadyExists));
    assert_eq!(world.snapshot(), before);
}

#[rstest]
#[case(&["--folder", "d"], 0)]
#[case(&["--folder", "--read", "~/.ssh"], 3)]
#[case(&["--delete", "d"], 0)]
#[case(&["--delete", "p"], 3)]
#[case(&["--move-to", "q", "p"], 0)]
#[case(&["--move-to", ".git", "d"], 3)]
#[case(&["--move-to", "c", ".env.local"], 3)]
#[case(&["--move-to", "d/q", "d"], 3)]
fn check_answers_for_a_folder_a_delete_and_a_move(#[case] arguments: &[&str], #[case] exit: i32) {
    let world = World::new(TREE);
    let before = world.snapshot();
    world.run(&[&["check"], arguments].concat()).expect(exit, "verdict");
    assert_eq!(world.snapshot(), before);
}

#[test]
fn what_a_killed_write_left_goes_with_its_folder() {
    let world = World::new(&["d/.saferoot-stage: half", "d/f: 1", "e/.saferoot-stage-12ab/x: half"]);
    let guard = world.journalled();
    let _ = [guard.remove("e"), guard.remove_all("d")].map(verified);
    assert!(guard.undo(Undo::Session).unwrap().iter().all(|receipt| receipt.is_verified()));
    assert_eq!(world.snapshot().into_keys().collect::<Vec<_>>(), ["d", "d/f", "e"].map(std::path::PathBuf::from));
}

#[rstest]
fn replacing_a_large_file_with_a_small_one_is_a_note(#[values("cp", "mv")] verb: &str) {
    let world = World::new(&["small: x", &format!("large: {}", "line\n".repeat(2000))]);
    world.run(&[verb, "--replace", "small", "large"]).expect(0, "shrank from 10000 to 1 bytes");
}
