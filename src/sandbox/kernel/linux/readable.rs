//! Landlock only grants. So to hide a secret, reading is granted on all that lies beside the way to it.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The entries of a hidden folder that are looked at for other names.
const MOST_ENTRIES: usize = 256;

/// Nothing if none of `secrets` could be read anyway.
pub(super) fn beside(secrets: &[PathBuf]) -> Option<Vec<PathBuf>> {
    let secrets =
        Vec::from_iter(secrets.iter().filter(|path| rustix::fs::access(*path, rustix::fs::Access::READ_OK).is_ok()));
    let on_the_way: BTreeSet<&Path> = secrets.iter().flat_map(|secret| secret.ancestors().skip(1)).collect();
    let entries = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten();
    // A rule belongs to an inode, so one on a hard link would open the secret itself.
    let is_secrets_inode = |file: &std::fs::Metadata| {
        let inner = secrets.iter().flat_map(|folder| entries(folder).take(MOST_ENTRIES).map(|entry| entry.path()));
        let mut all =
            secrets.iter().map(|path| path.to_path_buf()).chain(inner).filter_map(|path| path.metadata().ok());
        all.any(|secret| (secret.dev(), secret.ino()) == (file.dev(), file.ino()))
    };
    let mut readable = Vec::new();
    for entry in on_the_way.iter().flat_map(|folder| entries(folder)) {
        let (path, Ok(found)) = (entry.path(), entry.metadata()) else { continue };
        let is_other_name = found.is_symlink() || (found.is_file() && found.nlink() > 1 && is_secrets_inode(&found));
        if !is_other_name && !on_the_way.contains(&*path) && !secrets.contains(&&path) {
            readable.push(path);
        }
    }
    (!secrets.is_empty()).then_some(readable)
}
