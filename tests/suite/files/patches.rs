//! Patches on real trees.

use rstest::rstest;
use saferoot::{Action, Code, Status};

use crate::support::{World, code, finish, snapshot};

#[test]
fn both_v4a_dialects_apply() {
    let world = World::new(&["a: 1\n", "b: 2\n", "c: 3\n", "d: 4\n"]);
    world.chmod("b", 0o755);
    let patch = "*** Begin Patch\n*** Add File: n/e\n+5\n*** Update File: a\n-1\n+one\n*** Update File: b\n*** Move to: m/b\n@@\n-2\n+two\n\
                 *** Move File: c -> c2\n***Delete  File:d\n*** Update File: ./a\n+more\n*** End Patch";
    let actions: Vec<_> =
        world.guard().patch(patch).into_iter().map(|receipt| receipt.into_result().unwrap().action()).collect();
    assert_eq!(actions, [Action::Edited, Action::Moved, Action::Moved, Action::Created, Action::Deleted]);
    assert_eq!(["a", "m/b", "c2", "n/e"].map(|name| world.read(name)), ["one\nmore\n", "two\n", "3\n", "5\n"]);
    assert!(world.mode("m/b") == 0o755 && !["b", "c", "d"].iter().any(|name| world.exists(name)));
}

#[rstest]
#[case("*** Add File: .env\n+K=1", Status::Refused)]
#[case("*** Add File: ../outside/a\n+x", Status::Refused)]
#[case("*** Move File: .env.local -> open", Status::Refused)]
#[case("*** Add File: b\n+x", Status::Failed)]
#[case("*** Add File: d\n+x", Status::Failed)]
#[case("*** Add File: new/a/b\n+x", Status::Failed)]
#[case("*** Move File: b -> .env.local", Status::Failed)]
#[case("*** Update File: b\n-absent", Status::Failed)]
#[case("*** Delete File: missing", Status::Failed)]
fn one_bad_section_changes_nothing(#[case] last: &str, #[case] worst: Status) {
    let world = World::new(&["a: 1\n", "b: 2\n", "c: 3\n", "d/f: x", ".env.local: K=1\n"]);
    let before = world.snapshot();
    let receipts = world
        .journalled()
        .patch(format!("*** Update File: a\n-1\n+one\n*** Delete File: c\n*** Add File: new/a\n+x\n{last}\n"));
    assert!(
        receipts.len() >= 4 && receipts.iter().all(|receipt| receipt.footer().contains("NOT WRITTEN")),
        "{receipts:#?}"
    );
    let culprits: Vec<_> =
        receipts.iter().filter(|receipt| code(receipt) != Some(Code::Aborted)).map(saferoot::Receipt::status).collect();
    assert_eq!((culprits, world.snapshot()), (vec![worst], before));
}

/// Each commit is replayed from git's own diff, and then all are undone.
#[test]
fn git_diffs_give_the_tree_that_git_has() {
    let world = World::new(&[]).with_var("SAFEROOT_SESSION", "replay");
    let commits = [
        r#"seq 100 > long; printf 'a\r\nb\r\n' > crlf; printf 'no end' > bare; : > empty; mkdir -p d/e; seq 50 > d/e/f; echo x > 'é "q" \ x'; echo y > 'a b'"#,
        r#"sed -i.old 's/^5$/five/; /^60$/d; s/^100$/100\n101/' long; rm long.old; printf 'a\r\nB\r\nc\n' > crlf; echo ' now' >> bare; chmod +x empty; ln -s long link; echo z >> 'a b'"#,
        r#"mv d/e/f 'moved file'; echo 51 >> 'moved file'; rm -r d 'é "q" \ x'; cp long copy; echo 0 >> long; ln -sf bare link; printf '\357\273\277caf\351' > latin"#,
        r#"rm bare link empty; mkdir bare; echo in > bare/file; echo plain > link; mv long t; mv 'moved file' long; mv t 'moved file'; printf 'a\nB\nc\n' > crlf"#,
        r#"rm -r bare; echo file again > bare; printf 'caf\351\n' > latin; : > crlf"#,
    ];
    let git = |script: &str| {
        let script =
            format!("export GIT_DIR=\"$PWD/../git\" GIT_WORK_TREE=\"$PWD/../outside\"; cd ../outside; {script}");
        world
            .command("sh")
            .args(["-ec", &script])
            .output()
            .map(|output| output.status.success().then_some(output.stdout))
            .unwrap()
            .unwrap()
    };
    git(
        "git init -q; git config user.name t; git config user.email t@example.com; git commit -q --allow-empty -m start",
    );
    for commit in commits {
        let diff = git(&format!("{commit}; git add -A; git commit -qm next; git diff -C --find-copies-harder HEAD~"));
        finish(world.command(crate::support::binary()).arg("patch"), &diff).expect(0, "VERIFIED");
        assert_eq!(world.snapshot(), snapshot(&world.path("../outside")), "{commit}");
    }
    world.run(&["undo", "--all"]).expect(0, "VERIFIED");
    assert_eq!(world.snapshot(), Default::default());
}

#[test]
fn plain_diffs_apply() {
    let world = World::new(&[
        "f: 1\n",
        "gone: x\n",
        "../old/f: 1\n",
        "../old/gone: x\n",
        "../new/f: 2\n",
        "../new/d/added: y\n",
    ]);
    world.shell("(cd ..; diff -ruN old new) | $SAFEROOT patch").expect(0, "VERIFIED");
    assert_eq!(world.snapshot(), snapshot(&world.path("../new")));
    world
        .shell("echo 3 > f.new; diff -u f f.new > ../diff || rm f.new; $SAFEROOT patch < ../diff; cat f")
        .expect(0, ")\n3\n");
}

const HUNK: &str = "@@ -1 +1 @@\n-old\n+new\n";

#[rstest]
#[case("src.orig/m", "src/m", &["src/m"], Ok("src/m"))]
#[case("src.orig/m", "src/m", &["src/m", "src.orig/m"], Ok("src/m"))]
#[case("src.orig/m", "src/m", &["m"], Ok("m"))]
#[case("src.orig/m", "src/m", &["src/m", "m"], Err("for m or for src/m"))]
#[case("one", "two", &["one", "two"], Err("for one or for two"))]
#[case("one", "two", &["one"], Ok("one"))]
#[case("api/m", "api-gateway/m", &["api/m", "api-gateway/m"], Err("for api/m or for api-gateway/m"))]
#[case("Dockerfile", "Dockerfile.dev", &["Dockerfile", "Dockerfile.dev"], Err("or for Dockerfile.dev"))]
#[case("m~", "m", &["m", "m~"], Ok("m"))]
#[case("one", "-", &["one"], Ok("one"))]
#[case("a/m\t1970-01-01 00:00:00 +0000", "b/m\t1970-01-01 00:00:00 +0000", &["m"], Ok("m"))]
fn the_disk_says_which_file_a_plain_diff_means(
    #[case] old: &str,
    #[case] new: &str,
    #[case] files: &[&str],
    #[case] expected: Result<&str, &str>,
) {
    let world = World::new(&[]);
    for file in files {
        world.add(&[&format!("{file}: old\n")]);
    }
    let footer = world.guard().patch(format!("--- {old}\n+++ {new}\n{HUNK}"))[0].footer();
    let changed: Vec<&str> = files.iter().copied().filter(|file| world.read(file) == "new\n").collect();
    assert_eq!(changed, Vec::from_iter(expected.ok()), "{footer}");
    assert!(footer.contains(expected.err().unwrap_or("VERIFIED")), "{footer}");
}

#[rstest]
#[case("1969-12-31 19:00:00.000000000 -0500", false)]
#[case("1970-01-01 05:30:00.000000000 +0530", false)]
#[case("1970-01-01 00:00:01.000000000 +0000", true)]
fn only_the_epoch_itself_means_absent(#[case] date: &str, #[case] stays: bool) {
    let world = World::new(&["m: old\n"]);
    assert!(world.guard().patch(format!("--- a/m\n+++ b/m\t{date}\n@@ -1 +0,0 @@\n-old\n"))[0].is_verified());
    assert_eq!(world.exists("m"), stays);
}

#[test]
fn a_hunk_from_nothing_makes_its_file_once_in_the_tree_that_exists() {
    let world = World::new(&["src/"]);
    let patch = "--- src.orig/n\n+++ src/n\n@@ -0,0 +1 @@\n+n\n";
    assert!(world.guard().patch(patch)[0].is_verified());
    assert_eq!((code(&world.guard().patch(patch)[0]), world.read("src/n")), (Some(Code::NoChange), "n\n".into()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_of_newlines_is_patched_in_little_memory() {
    let world = World::new(&[&format!("f: first\n{}last\n", "\n".repeat(8 << 20))]);
    world.add(&["../p: *** Update File: f\n-first\n+1\n@@\n-last\n+2\n"]);
    world.shell("ulimit -d 100000; $SAFEROOT patch < ../p").expect(0, "VERIFIED");
}

#[test]
fn a_patch_that_names_no_file_is_in_the_turns_footer_until_it_is_retried() {
    let world = World::new(&[]);
    let guard = world.journalled();
    assert!(!guard.patch("nonsense")[0].is_verified());
    assert_eq!(guard.turn_report().unwrap().lines.len(), 1);
    assert!(guard.patch("*** Add File: a\n+x\n")[0].is_verified());
    assert!(guard.turn_report().unwrap().all_landed());
}

#[test]
fn a_hunk_that_lands_away_from_its_edge_says_so() {
    let world = World::new(&["f: a\nb\n"]);
    let diff = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+A\n\\ No newline at end of file\n";
    world.pipe(diff, &["patch"]).expect(0, "goes on after line 1");
    world.pipe("--- a/f\n+++ b/f\n@@ -1 +1,2 @@\n+top\n b\n", &["patch"]).expect(0, "matched only at line 2");
    assert_eq!(world.read("f"), "A\ntop\nb\n");
}
