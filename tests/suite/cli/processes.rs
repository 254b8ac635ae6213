//! Writes by processes of their own: several at once, and under a umask.

use crate::support::World;

#[test]
fn four_processes_lose_no_edit() {
    let lines = |word: &str| (0..1000).map(|number| format!("<{word} {number}>\n")).collect::<String>();
    let world = World::new(&[&format!("a: {}", lines("old"))]);
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let world = &world;
            scope.spawn(move || {
                for number in (writer..1000).step_by(4) {
                    let ran = world.run(&[
                        "edit",
                        "a",
                        "--old",
                        &format!("<old {number}>"),
                        "--new",
                        &format!("<new {number}>"),
                    ]);
                    assert!(ran.code == 0 && ran.stdout.ends_with(")\n"), "{ran:?}");
                }
            });
        }
    });
    assert_eq!(world.read("a"), lines("new"));
    assert_eq!(world.run(&["log", "--status", "verified"]).stdout.lines().count(), 1000);
}

#[test]
fn new_files_follow_the_umask_unless_they_are_secret() {
    let world = World::new(&[]);
    world.shell("umask 022; echo | $SAFEROOT write a; echo | $SAFEROOT write .env.local").expect(0, "VERIFIED");
    assert_eq!([world.mode("a"), world.mode(".env.local")], [0o644, 0o600]);
}
