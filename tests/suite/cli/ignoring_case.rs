//! Disks that ignore case: the system's own on Windows and macOS, and a mounted NTFS image on Linux.

use rstest::rstest;

use crate::cli::portable::run_line;
use crate::support::{World, available};

fn names(world: &World) -> Vec<String> {
    world.snapshot().keys().map(|path| path.to_str().unwrap().replace('\\', "/")).collect()
}

#[test]
fn another_spelling_of_the_root_is_inside_it_only_if_it_is_the_same_folder() {
    let world = World::new(&["a.txt: old"]);
    let is_same = world.exists("../PROJECT");
    world.add(&["../PROJECT/"]);
    let status = if is_same { 0 } else { 3 };
    world.pipe("new", &["write", "{base}/PROJECT/A.TXT"]).expect(status, "");
    world.run(&["approvals", "test", "--", "touch {base}/PROJECT/b"]).expect(status, "");
    world.run(&["check", "{base}/PROJECT/.ENV"]).expect(3, "protected");
    world.run(&["check", "{base}/OUTSIDE/a"]).expect(3, "outside-root");
    assert_eq!((names(&world), &*world.read("a.txt")), (vec!["a.txt".to_owned()], if is_same { "new" } else { "old" }));
}

#[rstest]
#[case(&["mv", "a.txt", "A.txt"], "", &["A.txt", "src", "src/b"])]
#[case(&["mv", "src", "Src"], "", &["Src", "Src/b", "a.txt"])]
#[case(&["patch"], "*** Begin Patch\n*** Update File: a.txt\n*** Move to: A.txt\n@@\n-x\n+y\n*** End Patch\n", &["A.txt", "src", "src/b"])]
#[case(&run_line("ren a.txt t & ren t A.txt", "mv a.txt A.txt"), "", &["A.txt", "src", "src/b"])]
#[case(&run_line(r"ren src t & ren t Src & echo new>Src\b & echo c>Src\c", "mv src Src; echo new >Src/b; echo >Src/c"), "", &["Src", "Src/b", "Src/c", "a.txt"])]
fn a_change_of_case_lands_and_is_undone_and_redone(#[case] verb: &[&str], #[case] input: &str, #[case] after: &[&str]) {
    let world = World::new(&["a.txt: x\n", "src/b: x"]);
    let before = world.snapshot();
    world.pipe(input, verb).expect(0, "");
    assert_eq!(names(&world), after);
    let changed = world.snapshot();
    let undone = world.run(&["undo", "--json"]);
    assert_eq!(world.snapshot(), before, "{undone:?}");
    world.run(&["undo", &undone.expect(0, "verified").json()["id"].to_string()]).expect(0, "VERIFIED");
    assert_eq!(world.snapshot(), changed);
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_real_mount_the_root_has_every_spelling_and_a_change_of_case_is_stored() {
    let world = World::new(&["m/"]).with_var("HERMES_WRITE_SAFE_ROOT", "{base}/project/m/App");
    // With `ignore_case` it lists names in lower case, so a plain mount shows what is stored.
    let script = r#"
        truncate -s 8M ../image; mkntfs -FQq ../image 2>/dev/null
        on() { lowntfs-3g -o no_detach$1 ../image m 2>/dev/null >&2 & until mountpoint -q m; do kill -0 $!; sleep .05; done; }
        off() { umount m; wait; }
        trap 'umount m 2>/dev/null || :' EXIT
        on; mkdir -p m/App/src m/other; echo old > m/App/a.txt; echo b > m/App/src/b; off
        on ,ignore_case
        echo new | $SAFEROOT write m/APP/A.TXT
        $SAFEROOT approvals test -- 'touch m/aPP/c' > /dev/null
        if echo x | $SAFEROOT write m/OTHER/a; then exit 1; fi
        $SAFEROOT mv m/app/a.txt m/app/A.txt; $SAFEROOT mv m/app/src m/app/SRC
        off; on; echo moved: $(ls -A m/App); off; on ,ignore_case
        $SAFEROOT undo; $SAFEROOT undo; $SAFEROOT undo
        off; on; echo undone: $(ls -A m/App) $(cat m/App/a.txt m/App/src/b)"#;
    world.add(&[&format!("../script: {script}")]);
    // Only root may open /dev/fuse on some machines.
    if !crate::support::is_root() {
        return;
    }
    if available("ntfs-3g", world.shell("command -v lowntfs-3g mkntfs; test -c /dev/fuse; unshare -m true").code == 0) {
        let ran = world.shell("unshare -m sh -e ../script");
        ran.expect(0, "moved: A.txt SRC\n").expect(0, "undone: a.txt src old b\n");
    }
}
