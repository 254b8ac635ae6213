//! Other file systems, mounted in a namespace of the test's own.

use rstest::rstest;

use crate::support::{Ran, World, available};

fn mounted(world: &World, script: &str) -> Option<Ran> {
    world.add(&[&format!("../script: {script}")]);
    available("user namespaces", world.shell("unshare -Urm true").code == 0)
        .then(|| world.shell("unshare -Urm sh -e ../script"))
}

#[rstest]
#[case::tmpfs("mount -t tmpfs none m; echo old > m/a; mkdir m/d; touch m/d/f")]
#[case::overlay("mount -t overlay -o userxattr,lowerdir=lower,upperdir=upper,workdir=work none m")]
fn every_verb_works_and_is_undone(#[case] mount: &str) {
    let world =
        World::new(&["m/", "lower/a: old\n", "lower/d/f: x", "upper/", "work/"]).with_var("SAFEROOT_SESSION", "s");
    let verbs = "cd m; echo new | $SAFEROOT write a; $SAFEROOT edit a --old new --new newer; $SAFEROOT mv d e; $SAFEROOT rm -r e; $SAFEROOT undo --all";
    let Some(ran) = mounted(&world, &format!("{mount}; {verbs}; ls -A . d; cat a")) else { return };
    ran.expect(0, ".:\na\nd\n\nd:\nf\nold\n");
}

#[rstest]
#[case::full_disk("mount -t tmpfs -o size=64k none m; echo old > m/a", "NOT WRITTEN", "No space left")]
#[case::read_only("mount -o bind,ro m m", "NOT WRITTEN", "Read-only file system")]
fn a_write_that_cannot_land_leaves_the_old_content(#[case] mount: &str, #[case] word: &str, #[case] cause: &str) {
    let Some(ran) = mounted(
        &World::new(&["m/a: old\n"]),
        &format!("{mount}; ! seq 100000 | $SAFEROOT write m/a; ls -A m; cat m/a"),
    ) else {
        return;
    };
    ran.expect(0, word).expect(0, cause).expect(0, "\na\nold\n");
}

#[test]
fn a_mounted_file_is_written_in_place() {
    let world = World::new(&["m/a: hidden", "../outside/source: a longer old text\n"]);
    let script = "mount -o bind,ro m m; mount --bind ../outside/source m/a; echo new | $SAFEROOT write m/a; echo more | $SAFEROOT write --append m/a";
    let Some(ran) = mounted(&world, script) else { return };
    ran.expect(0, "not atomic: the file is a mount point");
    assert_eq!(world.read("../outside/source"), "new\nmore\n");
}

#[rstest]
#[case("mount --bind ~/.aws m", "m/deep/key")]
#[case("mount --bind ~/.netrc a", "a")]
fn a_protected_place_is_known_wherever_it_is_mounted(#[case] mount: &str, #[case] path: &str) {
    let world = World::new(&["m/", "a: x", "~/.aws/deep/key: k", "~/.netrc: k"]);
    if let Some(ran) = mounted(&world, &format!("{mount}; $SAFEROOT read {path}")) {
        ran.expect(3, "credentials");
    }
}

#[test]
fn a_delete_that_would_reach_a_mount_point_touches_nothing() {
    let script =
        "mount -t tmpfs none d/m; echo kept > d/m/f; ! $SAFEROOT rm -r d/m; ! $SAFEROOT rm -r d; cat d/a d/m/f";
    let Some(ran) = mounted(&World::new(&["d/m/", "d/a: also "]), script) else { return };
    ran.expect(0, "mount point").expect(0, "also kept");
}

#[test]
fn a_mount_point_is_not_moved() {
    let Some(ran) = mounted(&World::new(&["m/"]), "mount -t tmpfs none m; $SAFEROOT mv m n") else { return };
    ran.expect(1, "this is a mount point");
}
