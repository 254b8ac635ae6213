//! The checkpoint as the first reviewer.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rstest::rstest;

use super::git::{START, with_git};
use crate::support::World;

/// With a budget of 4 MB, in which `data/huge` has no room.
fn project() -> World {
    let files = [
        "docs/guide.md: one",
        "pkg/a.py: a",
        ".gitignore: node_modules\ndata\n.env\n__pycache__\n",
        "conf/opencode.json: 1",
    ];
    let world = with_git(&files).with_var("SAFEROOT_JOURNAL_MAX_MB", "4");
    world
        .shell(&format!("{START}; git branch spike; echo x >> b.txt; git stash -q; echo edited > a.txt"))
        .expect(0, "");
    world.add(&[
        "notes/idea.txt: mine",
        "web/node_modules/x/i.js: x",
        "pkg/__pycache__/a.pyc: c",
        "api/.env: KEY=value",
        "data/small: s",
    ]);
    world.add(&["out -> {base}/outside", "../outside/theirs: t"]);
    world
        .shell(&format!("head -c 3000000 /dev/urandom > data/huge; mkdir -p tools/gen; cd tools/gen; {START}"))
        .expect(0, "");
    world
}

fn is_undoable(world: &World, command: &str) -> bool {
    let answer = world.run(&["--json", "approvals", "test", "--", command]).json();
    assert_ne!(answer["verdict"], "allow", "{command}");
    answer["undoable"].as_bool().unwrap()
}

#[test]
fn history_that_the_checkpoint_has_no_room_for_is_not_given_up() {
    let world = with_git(&[]).with_var("SAFEROOT_JOURNAL_MAX_MB", "2");
    let large = "head -c 3000000 /dev/urandom > big; git add big; git commit -qm big; git gc -q";
    world.shell(&format!("{START}; git switch -qc spike; {large}; git switch -q main")).expect(0, "");
    assert!(!is_undoable(&world, "git branch -D spike") && is_undoable(&world, "git restore a.txt"));
}

#[test]
fn only_what_is_kept_in_full_is_undoable() {
    let world = project();
    world.shell("git init -q --bare remote.git").expect(0, "");
    let kept = [
        "git add -u && git reset --hard",
        "git checkout . && git clean -fd notes",
        "git reset --hard && git clean -fd notes",
        "find . -name x; rm -rf docs",
        "cd $X && rm -rf {base}/project/docs",
        "rm -rf docs",
        "rm -rf pkg notes",
        "rm -rf nothing",
        "rm -rf no*",
        "rm -rf out",
        "cd docs; rm -r guide.md",
        "find docs -delete",
        "git reset --hard",
        "git checkout -- a.txt",
        "git restore .",
        "git stash drop",
        "git branch -D spike",
        "git branch -D none",
        "git clean -fd notes",
        "git -C tools/gen reset --hard",
        "sort a.txt > a.txt",
        "mv a.txt x && rm -rf x",
    ];
    let further = [
        "rm -rf data",
        "rm -rf web",
        "rm -rf api",
        "rm -rf tools",
        "rm -rf .git",
        "rm -rf .git/objects",
        "rm -rf .",
        "rm -rf *",
        "rm -rf $X",
        "rm -rf out/",
        "rm -rf docs &",
        "sudo rm -rf docs",
        "ssh host rm -rf docs",
        "mv data x && rm -rf x",
        "ln -s ../outside x && rm -rf x/",
        "find . -name '*.md' -delete",
        "ls | xargs rm",
        "git clean -fdx",
        "git clean -fd",
        "rm .gitignore && git clean -fd notes data",
        "git push --force-with-lease",
        "git push origin :spike",
        "git reset --hard && git push -f",
        "GIT_DIR=../x git reset --hard",
        "git checkout -- $F",
        "dropdb app",
        "git add -f data && git reset --hard",
        "git stage -f data && git reset --hard",
        "git stash -a && git stash drop",
        "git add -A && git commit -m x && git reset --hard HEAD~1",
        "git -C remote.git branch -D main",
        "git --git-dir=../x reset --hard",
        "git -c core.worktree=.. reset --hard",
        "ls | xargs git reset --hard",
        "find -L . -name x; rm -rf docs",
        "cd docs$X; rm -r guide.md",
        "git clean -fdx data",
        "cd web/node_modules && git clean -fdx",
        "rm -rf {base}/project",
        "pwsh -c 'rm -r -fo docs'",
    ];
    let wrong =
        kept.iter().filter(|it| !is_undoable(&world, it)).chain(further.iter().filter(|it| is_undoable(&world, it)));
    assert_eq!(Vec::from_iter(wrong), [&""; 0]);
    assert!(!world.exists("~/.local/state/saferoot.journal/versions"), "a test records nothing");

    let on_a_server = world.run(&["--json", "approvals", "test", "--env-type", "ssh", "--", "rm -rf docs"]);
    assert_eq!(on_a_server.json()["undoable"], false);
    for (name, value) in [("SAFEROOT_CHECKPOINTS", "off"), ("GIT_DIR", "../x")] {
        let line = format!("{name}={value} $SAFEROOT --json approvals test -- 'git reset --hard'");
        assert_eq!(world.shell(&line).json()["undoable"], false, "{name}");
    }

    world.add(&["conf/opencode.json: 2"]);
    assert!(!is_undoable(&world, "git reset --hard") && is_undoable(&world, "git restore a.txt"));
}

#[rstest]
#[case("rm -rf data", "It deletes 2 files in data/, 1 of them too large to keep.")]
#[case("rm -rf tools", "with the repository in tools/gen")]
#[case("rm -rf web", "with web/node_modules/, which checkpoints leave out")]
fn a_question_says_what_would_be_lost(#[case] command: &str, #[case] loss: &str) {
    project().run(&["run", "--", command]).expect(3, loss);
}

#[rstest]
#[case("~/.hermes/config.yaml: approvals: {mode: manual}", &[])]
#[case("protected-paths.toml: [commands]\nask = [\"rm *\"]", &[])]
#[case("a.txt: a", &["--no-checkpoint"])]
#[case("~/.local/state: no folder", &[])]
fn the_question_stands(#[case] file: &str, #[case] flags: &[&str]) {
    let world = World::new(&["docs/guide.md: one", file]);
    world.run(&[&["run"], flags, &["--", "rm -rf docs"]].concat()).expect(3, "BLOCKED");
    assert!(world.exists("docs"));
}

#[test]
fn what_it_approved_on_is_not_pruned_and_must_fit() {
    let world = World::new(&[]).with_var("SAFEROOT_JOURNAL_MAX_MB", "4");
    let fill = |name: &str| world.shell(&format!("mkdir -p {name}; head -c 1500000 /dev/urandom > {name}/f"));
    for name in ["one", "two"] {
        fill(name);
        world.run(&["run", "--", "rm", "-rf", name]).expect(0, "approved by the checkpoint");
    }
    assert_eq!(world.run(&["--json", "log"]).json()["approver"], "checkpoint");
    for _ in 0..3 {
        fill("three");
        world.run(&["run", "--", "rm", "three/f"]).expect(0, "CHANGED");
    }
    fill("three");
    world.run(&["run", "--", "rm -rf three"]).expect(3, "more room than the journal has left");
    world.run(&["undo", "1"]).expect(0, "VERIFIED");
}

#[rstest]
fn each_command_that_it_approves_is_wholly_undone(#[values(1, 2, 3, 4)] seed: u8) {
    const FORMS: [&str; 14] = [
        "rm -rf P",
        "rm -r P P",
        "rm -rf P/*",
        "find P -type f -delete",
        "mv P moved && rm -rf moved",
        "git checkout -- P",
        "git restore P",
        "git reset -q --hard",
        "git reset -q --hard && git clean -fdq P",
        "git clean -fdxq P",
        "git rm -rqf P",
        "git stash drop",
        "git branch -D spike",
        "git switch -qf spike",
    ];
    const PLACES: [&str; 11] =
        ["docs", "notes", "data", "data/small", "web", "api", "tools", "conf", "a.txt", "none", "."];
    let (world, mut random) = (project(), TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
    let state = || {
        let mut files = world.snapshot();
        files.retain(|path, _| path.iter().all(|part| part != ".git"));
        let git = "git for-each-ref; git symbolic-ref HEAD; git stash list; git ls-files -s";
        (files, world.shell(&format!("{git}; cd tools/gen; {git}")).stdout)
    };
    let (before, mut approved) = (state(), 0);
    for _ in 0..12 {
        let mut pick = |all: &[&'static str]| all[random.next_u32() as usize % all.len()];
        let line =
            pick(&FORMS).split('P').map(str::to_owned).reduce(|line, rest| line + pick(&PLACES) + &rest).unwrap();
        if world.run(&["--json", "approvals", "test", "--", &line]).code == 0 {
            continue;
        }
        let ran = world.run(&["run", "--confine", "none", "--", &line]);
        approved += usize::from(ran.stderr.contains("approved by the checkpoint"));
        if ran.stderr.contains("CHANGED") {
            world.run(&["undo"]).expect(0, "VERIFIED");
        }
        assert!(state() == before, "{line}: {ran:?}");
    }
    assert!(approved >= 3, "only {approved} were approved");
}
