use std::cell::Cell;
use std::path::Path;

use rstest::rstest;

use crate::{Environment, Guard, Status};

type Tamper = fn(&Path);

thread_local! {
    static TAMPER: Cell<Option<Tamper>> = const { Cell::new(None) };
}

/// Lets a test act between the rename and the read-back.
pub(super) fn before_read_back(path: &Path) {
    if let Some(tamper) = TAMPER.take() {
        tamper(path);
    }
}

#[rstest]
#[case::cut(|path: &Path| std::fs::write(path, "01234").unwrap(), "wrote 10 bytes, read back 5")]
#[case::padded(|path: &Path| std::fs::write(path, "0123456789\0\0").unwrap(), "wrote 10 bytes, read back 12")]
#[case::altered(|path: &Path| std::fs::write(path, "012345678X").unwrap(), "read back 10 that differ")]
#[case::gone(|path: &Path| std::fs::remove_file(path).unwrap(), "no file is there")]
#[case::folder_moved(|path: &Path| std::fs::rename(path.parent().unwrap(), path.parent().unwrap().with_file_name("e")).unwrap(), "cannot be read back")]
fn a_differing_read_back_is_a_mismatch(#[case] tamper: Tamper, #[case] cause: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("d")).unwrap();
    let guard = Guard::builder().environment(Environment::new(folder.path())).build().unwrap();
    TAMPER.set(Some(tamper));
    let receipt = guard.write("d/a.txt", "0123456789");
    assert_eq!((receipt.status(), receipt.sha256()), (Status::Mismatch, None));
    assert!(receipt.footer().starts_with("[saferoot] MISMATCH ") && receipt.footer().contains(cause), "{receipt}");
}

#[cfg(unix)]
#[test]
fn a_link_that_now_leads_elsewhere_is_a_mismatch() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("a.txt", folder.path().join("link")).unwrap();
    let guard = Guard::builder().environment(Environment::new(folder.path())).build().unwrap();
    TAMPER.set(Some(|path| std::fs::remove_file(path.with_file_name("link")).unwrap()));
    assert_eq!(guard.write("link", "x").status(), Status::Mismatch);
}
