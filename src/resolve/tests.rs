#![cfg(unix)]

use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use proptest::prelude::*;

use super::locate::{Follow, locate};
use super::{Expect, Resolver, Target, Visit};
use crate::{Access, Code, Environment};

fn path() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(vec!["a", "b", "c", "a", "b", "..", "."]), 1..5)
        .prop_map(|names| names.join("/"))
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn both_resolvers_agree_with_the_kernel(
        entries in prop::collection::vec(("[abc](/[abc]){0,2}", 0..5, path()), 4..20),
        requests in prop::collection::vec(path(), 40),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap().join("1/2/3/4");
        std::fs::create_dir_all(&top).unwrap();
        for (name, kind, target) in entries {
            let entry = top.join(name);
            // Nothing is made through a link, which could lead out of the fixture.
            if entry.ancestors().any(Path::is_symlink) {
                continue;
            }
            let _ = std::fs::create_dir_all(entry.parent().unwrap()).and_then(|()| match kind {
                0 => std::fs::write(&entry, ""),
                1 => symlink(&target, &entry),
                2 => symlink(top.join(&target), &entry),
                _ => std::fs::create_dir(&entry),
            });
        }
        for request in requests {
            let request = top.join(request);
            let [fast, walked] = [true, false].map(|use_openat2| locate(&request, Follow::All, use_openat2).unwrap());
            let summary = |located: &super::Located| {
                (located.path.clone(), located.missing, located.stat.map(|stat| stat.identity))
            };
            prop_assert_eq!(summary(&fast), summary(&walked));
            match request.canonicalize() {
                Ok(real) => {
                    let metadata = real.metadata().unwrap();
                    prop_assert_eq!(summary(&walked), (real, 0, Some((metadata.dev(), metadata.ino()))));
                    prop_assert!(walked.obstacle.is_none());
                }
                // Where the kernel finds nothing, the resolved path must still be free of links.
                Err(_) => prop_assert!(walked.obstacle.is_some() || !walked.path.ancestors().any(Path::is_symlink)),
            }
        }
    }
}

fn judged(top: &Path, asked: &str) -> Target {
    let resolver = Resolver::new(Environment::new(top), None, Vec::new(), &[]).unwrap();
    resolver.judge(asked.as_ref(), Access::Write, Expect::File).unwrap()
}

#[test]
fn a_target_notices_that_its_file_was_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let [file, other] = ["file", "other"].map(|name| folder.path().join(name));
    let absent = judged(folder.path(), "file");
    for path in [&file, &other] {
        std::fs::write(path, "").unwrap();
    }
    let target = judged(folder.path(), "file");
    assert!(target.open().is_ok() && target.unchanged_place().is_ok() && absent.unchanged_place().is_err());
    std::fs::rename(other, file).unwrap();
    assert!(target.open().is_err() && target.unchanged_place().is_err());
    assert!(target.refreshed().unwrap().open().is_ok());
}

#[test]
fn a_target_notices_that_its_way_has_changed() {
    let folder = tempfile::tempdir().unwrap();
    let [real, link, other] = ["real", "link", "other"].map(|name| folder.path().join(name));
    std::fs::create_dir(&real).and_then(|()| symlink("real", &link)).unwrap();
    let target = judged(folder.path(), "link/file");
    assert!(target.is_still_reached() && target.open_parent().is_ok());
    std::fs::rename(&real, other).and_then(|()| symlink("other", &real)).unwrap();
    assert!(!target.is_still_reached());
    assert_eq!(target.open_parent().unwrap_err().code(), Code::Conflict);
}

#[test]
fn missing_parents_come_outermost_first() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    let parents = judged(&top, "a/b/c/file").missing_parents();
    assert_eq!(parents.iter().map(Target::path).collect::<Vec<_>>(), ["a", "a/b", "a/b/c"].map(|name| top.join(name)));
    assert!(parents.iter().all(|parent| parent.existing_ancestor() == top && parent.stat().is_none()));
}

#[test]
fn a_target_follows_what_is_made_and_removed_at_its_path() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    let planned = judged(&top, "a/link");
    std::fs::create_dir(top.join("a")).and_then(|()| symlink("../b", top.join("a/link"))).unwrap();
    let made = planned.refreshed().unwrap();
    assert_eq!(
        (made.existing_ancestor(), made.link_text().unwrap().as_path()),
        (top.join("a").as_path(), Path::new("../b"))
    );
    assert!(made.stat().is_some() && made.vacated().stat().is_none());
}

#[test]
fn a_new_parent_is_not_held_to_the_link_that_led_to_its_file() {
    let folder = tempfile::tempdir().unwrap();
    symlink("a/file", folder.path().join("link")).unwrap();
    let parents = judged(folder.path(), "link").missing_parents();
    assert_eq!(parents.iter().map(Target::is_still_reached).collect::<Vec<_>>(), [true]);
}

#[test]
fn a_target_knows_whether_its_content_may_be_seen() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(["notes", ".env.local"].map(|name| judged(folder.path(), name).is_readable()), [true, false]);
}

#[test]
fn only_absence_counts_as_a_change_by_another_process() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    let at = |path: &str| Target { path: top.join(path), ..judged(&top, "file") };
    let too_long = "x".repeat(300);
    assert!(at(&too_long).place().is_err());
    assert!(Target { use_openat2: false, ..at("file") }.open_parent().is_ok());
    assert_eq!(at("gone/file").open_parent().unwrap_err().code(), Code::Conflict);
    assert_ne!(at(&format!("{too_long}/file")).open_parent().unwrap_err().code(), Code::Conflict);
}

#[test]
fn derived_targets_keep_nothing_of_the_entry_they_came_from() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    std::fs::write(top.join("file"), "").and_then(|()| symlink("file", top.join("link"))).unwrap();
    let linked = Target { missing: 1, ..judged(&top, "link") };
    let inner = linked.counterpart(&judged(&top, "from"), &judged(&top, "from/a/b"));
    let staged = linked.staging_sibling();
    assert_eq!((inner.path(), staged.path().parent()), (top.join("file/a/b").as_path(), Some(top.as_path())));
    assert!(super::target::is_staging_name(staged.path().file_name().unwrap()));
    for derived in [inner, staged] {
        assert!(derived.stat().is_none() && derived.missing_parents().is_empty() && derived.is_still_reached());
    }
}

#[test]
fn a_walk_opens_no_secret_under_another_name() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    // Deeper than a scan lists at first.
    let key = format!(".ssh/{}id", "d/".repeat(40));
    for file in [&key, "project/a/b/conf", "project/a/b/plain"].map(|name| top.join(name)) {
        std::fs::create_dir_all(file.parent().unwrap()).and_then(|()| std::fs::write(file, "")).unwrap();
    }
    symlink("conf", top.join("project/a/b/.env")).unwrap();
    std::fs::hard_link(top.join(key), top.join("project/a/copy")).unwrap();
    let resolver = Resolver::new(Environment::new(&top).with_var("HOME", &top), None, Vec::new(), &[]).unwrap();
    let project = resolver.judge("project".as_ref(), Access::Read, Expect::Entry).unwrap();
    let mut opened = Vec::new();
    let unreadable = resolver.walk(&project, Access::Read, |entry, _| {
        if entry.kind == crate::sys::Kind::File && resolver.open_entry(entry)?.is_some() {
            opened.push(entry.path.clone());
        }
        Ok(Visit::Enter)
    });
    assert_eq!((unreadable.unwrap().len(), opened), (0, vec![top.join("project/a/b/plain")]));
}

#[test]
fn staging_names_differ() {
    let names = [(); 2].map(|()| super::staging_name());
    assert!(names[0] != names[1] && super::target::is_staging_name(names[0].as_ref()));
}

#[test]
#[cfg(feature = "journal")]
fn stored_versions_are_not_listed_for_a_verdict_and_their_hard_links_are_still_caught() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    let environment = Environment::new(&top).with_var("HOME", top.join("home"));
    let guard = crate::Guard::builder().environment(environment.clone()).journal().build().unwrap();
    assert!([b'a', b'b'].iter().all(|&byte| guard.write("large", vec![byte; 1 << 20]).is_verified()));
    let versions = top.join("home/.local/state/saferoot.journal/versions");
    let mut packs = versions.join("packs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let stored = packs.find(|pack| pack.metadata().unwrap().len() > 0).unwrap();

    let known = Resolver::new(environment, None, Vec::new(), &[]).unwrap().names_known_in(&top, Access::Read);
    let listed = |folder: &Path| known.scans.iter().flat_map(|scan| &scan.watched).any(|seen| seen.path == folder);
    assert!(listed(versions.parent().unwrap()) && !listed(&versions));
    std::fs::hard_link(stored, top.join("copy")).unwrap();
    assert_eq!(guard.check("copy", Access::Read).rule.as_deref(), Some("journal"));
}
