//! Whole turns: seen with `status` and `diff`, and taken back.

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::history::checkpoints::job;
use crate::support::{World, seeded};

#[test]
fn a_turns_diff_is_a_patch_that_git_applies_both_ways() {
    let world = World::new(&["a: one\ntwo\n", "gone: x\n", "crlf: 1\r\n2", "tool: run\n", "old name: same\n"])
        .with_var("SAFEROOT_SESSION", "s");
    world.shell("git init -q").expect(0, "");
    let before = world.snapshot();
    world.pipe("one\nthree\n", &["write", "a"]).expect(0, "VERIFIED");
    world.run(&["mv", "old name", "néw name"]).expect(0, "VERIFIED");
    job(&world, "echo four >> a; rm gone; printf 3 >> crlf; chmod +x tool; ln -s a link; touch empty");
    let after = world.snapshot();
    world.run(&["diff", "--turn", "--stat"]).expect(0, "7 files");
    world.shell("$SAFEROOT diff --turn > ../patch; git apply --reverse ../patch").expect(0, "");
    assert_eq!(world.snapshot(), before);
    world.shell("git apply ../patch").expect(0, "");
    assert_eq!(world.snapshot(), after);
}

#[test]
fn status_lists_turns_newest_first_with_their_refusals() {
    let world = World::new(&[]).with_var("SAFEROOT_SESSION", "night");
    job(&world, "touch a");
    world.run(&["footer", "--end-turn"]).expect(0, "");
    world.run(&["run", "--", "git push -f"]).expect(3, "BLOCKED");
    world.run(&["footer"]).expect(1, "NOT RUN git push -f");
    let turns = world.with_var("SAFEROOT_SESSION", "").run(&["status", "--json"]).objects();
    let count = |key: &str| turns.iter().map(|turn| turn[key].as_array().unwrap().len()).collect::<Vec<_>>();
    assert_eq!([count("files"), count("commands"), count("refusals")], [[0, 1], [0, 1], [1, 0]]);
}

const SCRIPTS: [&str; 10] = [
    "echo $T > $P",
    "echo $T >> $P",
    "rm -rf $P",
    "mkdir -p $P",
    "mv $P $Q",
    "cp -a $P $Q",
    "chmod 750 $P",
    "ln -sfn $Q $P",
    "rm -rf $P; echo $T > $P",
    "rm -rf $P; mkdir $P; echo $T > $P/a",
];

#[test]
fn undoing_each_turn_gives_back_the_tree_before_it_and_keeps_the_users_edits() {
    let path = "(a|b|d|l|\\.env\\.local)(/(a|d))?";
    let step = (0..SCRIPTS.len() + 6, path, "(a|b|c|d)(/(a|e))?", "[xy]{1,3}");
    let turns = prop::collection::vec(prop::collection::vec(step, 1..6), 1..4);
    let cases = if std::env::var_os("SAFEROOT_TEST_THOROUGH").is_some() { 1500 } else { 30 };
    let outcome = TestRunner::new(seeded(cases)).run(&turns, |turns| {
        let world = World::new(&["a: x", "d/a: xx", "d/e/", "d/d -> a", "l -> d", ".env.local: K=1", "mine: "])
            .with_var("SAFEROOT_SESSION", "s");
        let (mut starts, mut mine) = (Vec::new(), String::new());
        let others = || world.snapshot().into_iter().filter(|(path, _)| !path.ends_with("mine")).collect::<Vec<_>>();
        for (number, turn) in turns.into_iter().enumerate() {
            starts.push(others());
            job(&world, &format!("touch turn-{number}"));
            for (kind, path, other, text) in turn {
                match kind.checked_sub(SCRIPTS.len()) {
                    None => drop(job(&world, &format!("P={path} Q={other} T={text}; {}", SCRIPTS[kind]))),
                    Some(0) => drop(world.pipe(&text, &["write", &path])),
                    Some(1) => drop(world.run(&["rm", "-r", &path])),
                    Some(2) => drop(world.run(&["mv", &path, &other])),
                    Some(3) => drop(world.run(&["cp", &path, &other])),
                    _ => {
                        mine += &text;
                        std::fs::write(world.path("mine"), &mine).unwrap();
                    }
                }
            }
            world.run(&["footer", "--end-turn"]);
        }
        while let Some(start) = starts.pop() {
            let ran = world.run(&["undo", "--turn"]);
            prop_assert_eq!(ran.code, 0, "{:?}", ran);
            prop_assert_eq!(others(), start);
            prop_assert_eq!(&world.read("mine"), &mine);
        }
        Ok(())
    });
    outcome.unwrap();
}
