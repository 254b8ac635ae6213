//! Makes each system call of a change fail in turn, and kills the process at each, with strace.
//!
//! By default it covers the calls that change the disk, with one error each. With
//! `SAFEROOT_TEST_THOROUGH=1` it covers every call on a file, with every error.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rstest::rstest;

use crate::support::{Ran, World, available, binary, finish};

pub const CHANGING_CALLS: &str =
    "write,fsync,fdatasync,linkat,renameat,renameat2,unlinkat,mkdirat,fchmod,flock,copy_file_range";
const FAULTS: [&str; 4] = ["signal=KILL", "error=ENOSPC", "error=EIO", "error=EACCES"];
const PATCH: &str =
    "*** Update File: a\n-old\n+new\n*** Add File: n/b\n+new\n*** Delete File: d/gone\n*** Move File: c -> d/c\n";

type Tree = BTreeMap<PathBuf, String>;

fn prepared(undoes: bool) -> World {
    let world = World::new(&["a: old\n", "c: moved\n", "d/gone: x\n"]).with_var("SAFEROOT_SESSION", "s");
    world.pipe(if undoes { PATCH } else { "*** Add File: earlier\n" }, &["patch"]).expect(0, "VERIFIED");
    world
}

fn traced(world: &World, options: &[&str], arguments: &[&str], input: &str) -> Ran {
    finish(
        world.command("strace").args(["-o", "../trace"]).args(options).arg(binary()).args(arguments),
        input.as_bytes(),
    )
}

/// A crash may leave a file under the staging name, which no caller can reach and the next write clears.
fn tree(world: &World) -> Tree {
    let mut tree: Tree = world.snapshot().into_iter().filter(|(path, _)| !path.ends_with(".saferoot-stage")).collect();
    // An added file is made private if a fault hides whether it may be read, so only its content counts.
    tree.entry("n/b".into()).and_modify(|added| *added = added.split_once(' ').unwrap().1.to_owned());
    tree
}

/// Whether one footer tells the truth about the paths that it names, and all beneath them.
fn is_true(footer: &str, world: &World, [old, new, now]: [&Tree; 3]) -> bool {
    let (claim, notes) = footer.split_once(" [").unwrap_or((footer, ""));
    let project = world.expand("{base}/project/");
    let mut named = claim.split([' ', ':']).filter_map(|word| word.strip_prefix(&project)).peekable();
    let is_as_in = |tree: &Tree, name: &str| {
        let mut beneath = tree.keys().chain(now.keys()).filter(|path| path.starts_with(name));
        beneath.all(|path| tree.get(path) == now.get(path))
    };
    if claim.starts_with("[saferoot] VERIFIED") {
        let was_left = |name: &str| notes.contains(&format!("left the folder {project}{name}]"));
        named.peek().is_some() && named.all(|name| is_as_in(new, name) || was_left(name))
    } else if claim.starts_with("[saferoot] NOT WRITTEN") {
        named.next().is_none_or(|name| is_as_in(old, name))
    } else {
        true
    }
}

#[rstest]
#[case::write(&["write", "a"], "new\n")]
#[case::patch(&["patch"], PATCH)]
#[case::rename(&["mv", "d", "e/f"], "")]
#[case::undo(&["undo"], "")]
fn every_fault_leaves_old_or_new_and_a_true_footer(#[case] arguments: &[&str], #[case] input: &str) {
    let (undoes, is_thorough) = (arguments == ["undo"], std::env::var_os("SAFEROOT_TEST_THOROUGH").is_some());
    let model = prepared(undoes);
    if !available(
        "strace",
        model.command("strace").args(["-o", "/dev/null", "true"]).status().is_ok_and(|status| status.success()),
    ) {
        return;
    }
    let old = tree(&model);
    traced(
        &model,
        &["-e", &format!("trace={}", if is_thorough { "%file,%desc" } else { CHANGING_CALLS })],
        arguments,
        input,
    )
    .expect(0, "VERIFIED");
    let (new, mut counts, mut calls) = (tree(&model), BTreeMap::new(), Vec::new());
    let mut has_started = !is_thorough;
    for (name, _) in model.read("../trace").lines().filter_map(|line| line.split_once('(')) {
        let nth = *counts.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        has_started |= name == "getcwd";
        if has_started && name != "mmap" {
            calls.push((name.to_owned(), nth));
        }
    }
    assert!(calls.len() > 5);

    for (index, (name, nth)) in calls.iter().enumerate() {
        for fault in if is_thorough { FAULTS.to_vec() } else { vec![FAULTS[0], FAULTS[1 + index % 3]] } {
            let world = prepared(undoes);
            let ran = traced(
                &world,
                &["-e", &format!("trace={name}"), "-e", &format!("inject={name}:{fault}:when={nth}")],
                arguments,
                input,
            );
            let (now, case) = (tree(&world), format!("{name} #{nth}, {fault}: {ran:#?}"));
            // Linux never fails the close of a folder, and the standard library relies on that. It counts as a kill.
            assert!(!ran.stderr.contains("panicked") || ran.stderr.contains("during closedir"), "{case}");
            // Nothing is torn: each path is as it was, or as it was meant to be.
            assert!(
                old.keys().chain(now.keys()).all(|path| [old.get(path), new.get(path)].contains(&now.get(path))),
                "{case}"
            );
            let says = |word: &str| ran.stdout.contains(word);
            for footer in ran.stdout.lines() {
                assert!(is_true(footer, &world, [&old, &new, &now]), "{footer}\n{case}");
            }
            let claims_all = ran.code == 0 || (says("VERIFIED") && !says("MISMATCH") && !says("NOT WRITTEN"));
            assert!(!claims_all || says("left the folder") || now == new, "{case}");
            assert!(
                !says("NOT WRITTEN")
                    || says("VERIFIED")
                    || says("MISMATCH")
                    || (now == old && now.len() == world.snapshot().len()),
                "{case}"
            );

            world.run(&["log"]).expect(0, "VERIFIED");
            if now != old && now != new && !says("no undo") && !says("left the folder") {
                world.run(&["undo"]).expect(0, "VERIFIED");
                assert_eq!(&tree(&world), if undoes { &new } else { &old }, "{case}");
            }
        }
    }
}

#[test]
fn a_write_lands_with_its_mode_where_hard_links_are_not_allowed() {
    let world = World::new(&["old: 1"]);
    if !crate::support::available("strace", world.shell("strace -o /dev/null true").code == 0) {
        return;
    }
    world.chmod("old", 0o640);
    let write = "echo 2 | strace -f -o /dev/null -e inject=linkat:error=EPERM $SAFEROOT write";
    world.shell(&format!("{write} old; {write} new; ls -A")).expect(0, ")\nnew\nold\n");
    assert_eq!((world.read("old"), world.read("new"), world.mode("old")), ("2\n".into(), "2\n".into(), 0o640));
}
