//! No verb, and no undo of one, makes a secret readable or widens the roots.

use proptest::prelude::*;
use rstest::rstest;
use saferoot::{Edit, Guard, Status, Undo};

use crate::support::{SECRET, World, seeded, verified};

fn link_patch(name: &str, target: &str) -> String {
    let header = format!("diff --git a/{name} b/{name}\nnew file mode 120000\n--- /dev/null\n+++ b/{name}\n");
    format!("{header}@@ -0,0 +1 @@\n+{target}\n\\ No newline at end of file\n")
}

#[rstest]
#[case::link(&["conf/a: K=1", ".env.local -> conf/a"], &["rm", ".env.local"])]
#[case::middle_link(&["p/conf: K=1", "x -> p/conf", "p/.env.local -> ../x"], &["rm", "x"])]
#[case::folder_link(&["p/q/conf: K=1", "d -> p", "p/q/.env.local -> ../../d/q/conf"], &["rm", "d"])]
#[case::absolute_link(&["p/conf: K=1", "p/.env -> {base}/project/p/conf"], &["mv", "p", "q"])]
#[case::link_by_the_old_name(&["p/conf: K=1", "p/.env -> ../p/conf"], &["mv", "p", "q"])]
#[case::hard_link_out_of_reach(&["p/.env: K=1", "p/s/copy => p/.env"], &["mv", "p/s", "s"])]
#[case::hard_linked_target(&["r/a: K=1", "p/a => r/a", ".env.local -> r/a"], &["mv", "r", "q"])]
#[case::hard_link_left(&["p/.env.local: K=1", "p/s/copy => p/.env.local"], &["rm", "p/.env.local"])]
#[case::hard_link_deleted(&[".env.local: K=1", "s/copy => .env.local"], &["rm", "-r", "s"])]
#[case::hard_link_detached(&[".env.local: K=1", "copy => .env.local"], &["env", "unset", ".env.local", "K"])]
#[case::link_left_dangling(&["c/prod.env: K=1", ".env.local -> c/prod.env", "x => c/prod.env"], &["mv", "c", "d"])]
#[case::far_link_left_dangling(&["c/a.env: K=1", "p/.env -> ../c/a.env", "p/x => c/a.env"], &["mv", "c", "d"])]
#[case::far_links_file(&["c/a.env: K=1", "p/.env -> ../c/a.env", "p/x => c/a.env"], &["rm", "c/a.env"])]
#[case::far_links_way(&["c/a.env: K=1", "d -> c", "p/.env -> ../d/a.env", "p/x => c/a.env"], &["rm", "d"])]
fn a_change_that_would_unprotect_is_refused(#[case] tree: &[&str], #[case] command: &[&str]) {
    let world = World::new(tree);
    let before = world.snapshot();
    world.run(command).expect(3, "protected by rule");
    assert_eq!(world.snapshot(), before);
}

#[rstest]
#[case::relative_link(&["p/conf/a: K=1", "p/.env -> conf/a"], &["mv", "p", "q"])]
#[case::link_to_another_dotenv(&[".env.test: K=1", ".env.local -> .env.test"], &["rm", ".env.local"])]
#[case::link_with_its_file(&["p/conf: K=1", "p/.env.local -> conf"], &["rm", "-r", "p"])]
#[case::package_store(&["~/store/ab: K=1", "m/p/.env.test => ~/store/ab"], &["rm", "-r", "m"])]
#[case::plain_link(&["a: 1", ".env.local: K=1", "b -> a"], &["rm", "b"])]
fn a_change_that_unprotects_nothing_lands_and_is_undone(#[case] tree: &[&str], #[case] command: &[&str]) {
    let world = World::new(tree);
    let before = world.snapshot();
    world.run(command).expect(0, "VERIFIED");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(world.snapshot(), before);
}

#[test]
fn a_secret_is_not_restored_without_the_link_that_hid_it() {
    let world = World::new(&[&format!("conf: {SECRET}"), ".env.local -> conf"]);
    let guard = world.journalled();
    let deleted = verified(guard.remove("conf")).id().unwrap();
    let _ = verified(guard.remove(".env.local"));
    assert!(guard.undo(Undo::Id(deleted)).unwrap()[0].footer().contains("would come back readable"));
    assert!(guard.undo(Undo::Session).unwrap().iter().all(|receipt| receipt.is_verified()));
    assert!(world.read("conf") == SECRET && guard.read("conf").is_err());
}

#[test]
fn undo_and_redo_say_the_same_after_a_right_guess_and_a_wrong_one() {
    let outcomes = ["4821", "0000"].map(|guess| {
        let world = World::new(&[".env.local: PIN=4821\n"]);
        let guard = world.journalled();
        let earlier = verified(guard.set_env(".env.local", "OTHER", "1")).id().unwrap();
        let _ = verified(guard.set_env(".env.local", "PIN", guess));
        let mut receipts = guard.undo(Undo::Id(earlier)).unwrap();
        receipts.extend(guard.undo(Undo::Last).unwrap());
        receipts.extend(guard.undo(Undo::Id(receipts[1].id().unwrap())).unwrap());
        receipts.iter().map(|receipt| receipt.status()).collect::<Vec<_>>()
    });
    assert_eq!(outcomes, [[Status::Failed, Status::Verified, Status::Verified]; 2]);
}

#[test]
fn no_link_can_take_the_place_of_an_inner_root() {
    let world = World::new(&["build/out/", "other/out -> {base}/outside"]);
    let world = world.with_var("HERMES_WRITE_SAFE_ROOT", "{base}/project:{base}/project/build/out");
    world.run(&["mv", "build", "old"]).expect(0, "VERIFIED");
    for name in ["build", "build/out"] {
        world.pipe(link_patch(name, "../outside"), &["patch"]).expect(3, "where a root");
    }
    world.run(&["mv", "other", "build"]).expect(3, "where a root");
}

const NAMES: [&str; 17] = [
    "a",
    "b",
    "p",
    "p/a",
    "p/q",
    "p/q/a",
    "p/q/b",
    "r",
    "r/a",
    "r/q",
    ".env.local",
    "p/.env.local",
    "p/q/.env.test",
    "r/.env",
    "r/prod.env",
    "p/q/prod.env",
    "a.env",
];

/// Whether any name in the project gives the secret.
fn leaks(world: &World, guard: &Guard) -> bool {
    let gives_it = |name| guard.read(name).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(SECRET));
    world.snapshot().into_keys().any(gives_it)
}

/// Makes what it can of the entries, none of them through a link.
fn grow(world: &World, entries: &[(u8, &str, &str)]) {
    for &(kind, name, other) in entries {
        let path = world.path(name);
        if path.ancestors().any(|above| above.is_symlink()) || std::fs::create_dir_all(path.parent().unwrap()).is_err()
        {
            continue;
        }
        let relative = format!("{}{other}", "../".repeat(name.matches('/').count()));
        let _ = match kind {
            0 => std::os::unix::fs::symlink(relative, path),
            1 => std::os::unix::fs::symlink(world.path(other), path),
            2 if !world.path(other).is_symlink() => std::fs::hard_link(world.path(other), path),
            _ => std::fs::create_dir(path),
        };
    }
}

fn name() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&NAMES[..])
}

#[test]
fn what_was_unreadable_never_becomes_readable() {
    let (tried, landed) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let cases = (
        name(),
        prop::collection::vec((0..3u8, name(), any::<bool>(), name()), 1..6),
        prop::collection::vec((0..11u8, name(), name(), 1..12u64), 14),
    );
    proptest!(seeded(std::env::var("SAFEROOT_TEST_THOROUGH").map_or(250, |_| 5000)), |((planted, entries, verbs) in cases)| {
        let world = World::new(&[&format!("{planted}: K={SECRET}\n")]);
        let aimed = entries.iter().map(|&(kind, name, at_secret, other)| (kind, name, if at_secret { planted } else { other }));
        grow(&world, &aimed.collect::<Vec<_>>());
        let guard = world.journalled();
        if leaks(&world, &guard) {
            return Ok(());
        }
        tried.set(tried.get() + 1);
        for (verb, one, other, id) in verbs {
            let receipts = match verb {
                0 | 1 => vec![guard.remove_all(one)],
                2 | 3 => vec![guard.rename(one, other)],
                4 => vec![guard.rename_over(one, other)],
                5 => vec![guard.copy_over(one, other)],
                6 => vec![guard.set_env(one, "OTHER", "1"), guard.append(other, "\n"), guard.edit(one, &[Edit::new("K", "L")])],
                7 => guard.patch(link_patch(one, world.path(other).to_str().unwrap())),
                8 => guard.undo(Undo::Last).unwrap_or_default(),
                _ => guard.undo(Undo::Id(id)).unwrap_or_default(),
            };
            landed.set(landed.get() + receipts.iter().filter(|receipt| receipt.is_verified()).count());
            prop_assert!(!leaks(&world, &guard), "{receipts:#?}");
        }
    });
    assert!(tried.get() > 40 && landed.get() > 100, "{tried:?} trees, {landed:?} changes");
}
