#![cfg(unix)]

use std::os::unix::fs::{MetadataExt, symlink};

use proptest::prelude::*;

use super::locate::{Follow, locate};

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
            if entry.ancestors().any(std::path::Path::is_symlink) {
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
            let [fast, walked] = [true, false].map(|shortcut| locate(&request, Follow::All, shortcut).unwrap());
            let summary = |located: &super::Located| (located.path.clone(), located.missing, located.stat.map(|stat| stat.identity));
            prop_assert_eq!(summary(&fast), summary(&walked));
            match request.canonicalize() {
                Ok(real) => {
                    let metadata = real.metadata().unwrap();
                    prop_assert_eq!(summary(&walked), (real, 0, Some((metadata.dev(), metadata.ino()))));
                    prop_assert!(walked.obstacle.is_none());
                }
                // Where the kernel finds nothing, the resolved path must still be free of links.
                Err(_) => prop_assert!(walked.obstacle.is_some() || !walked.path.ancestors().any(std::path::Path::is_symlink)),
            }
        }
    }
}
