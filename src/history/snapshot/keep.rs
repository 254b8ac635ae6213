//! Copies the files that a scan is in doubt about into the journal, as far as its budget goes.

use std::path::PathBuf;

use cap_std::fs::Dir;
use rustc_hash::FxHashSet;

use super::scan::{Entry, Scan, path_of};
use crate::decision::{Access, Verdict};
use crate::error::{Code, Failure};
use crate::history::History;
use crate::journal::{Saver, Tree, Visibility};
use crate::project::Listing;
use crate::resolve::Expect;
use crate::sys::{self, Kind, Stat, path_bytes, path_from_bytes};

/// Files under this size are read in the order of their folders, and larger ones after them, smallest first.
const SMALL_BYTES: u64 = 64 << 10;

impl History {
    /// Fills in the doubtful entries: a link's text, a file's hash, and whether it is secret.
    pub(super) fn keep_doubtful(&self, tree: &Tree, scan: &mut Scan, saver: &mut Saver<'_>) -> Result<(), Failure> {
        let budget = self.journal()?.max_bytes();
        let replaced =
            || scan.changed.iter().map(|folder| &folder.key).chain(&scan.gone).filter_map(|key| tree.listings.get(key));
        // A secret stays one under a new name, and when it is saved again under the same one.
        let secret_inodes: FxHashSet<u64> =
            replaced().flat_map(Listing::entries).filter(|old| old.is_secret).map(|old| old.stamp.inode).collect();
        let mut used = tree.kept_bytes.saturating_sub(
            replaced().flat_map(Listing::entries).filter(|old| old.hash.is_some()).map(|old| old.len).sum(),
        );
        let mut queue = Vec::new();
        for (place, folder) in scan.changed.iter_mut().enumerate() {
            used += folder.entries.iter().filter(|entry| entry.hash.is_some()).map(|entry| entry.len).sum::<u64>();
            let old = tree.listings.get(&folder.key).into_iter().flat_map(Listing::entries);
            let secret_names: FxHashSet<&[u8]> = old.filter(|old| old.is_secret).map(|old| old.name).collect();
            for &index in &folder.doubtful {
                let entry = &mut folder.entries[index];
                entry.is_secret = entry.kind == Kind::File
                    && (secret_inodes.contains(&entry.stamp.inode) || secret_names.contains(&entry.name[..]));
                if entry.kind != Kind::Folder {
                    queue.push((entry.len.max(SMALL_BYTES), place, index));
                }
            }
        }
        queue.sort_unstable();

        let mut open: Option<(usize, PathBuf, Result<Dir, Failure>)> = None;
        for (done, &(_, place, index)) in queue.iter().enumerate() {
            let folder = &mut scan.changed[place];
            open.take_if(|(opened, ..)| *opened != place);
            let (_, path, dir) = open.get_or_insert_with(|| {
                let path = path_of(&tree.root, &folder.key);
                let dir = self.project.resolver().open_unjudged_folder(&path);
                (place, path, dir)
            });
            let entry = &mut folder.entries[index];
            let path = path.join(path_from_bytes(&entry.name));
            if entry.kind == Kind::File {
                entry.is_unreadable =
                    self.project.resolver().check(&path, Access::Read, Expect::Planned { is_folder: false }).verdict
                        == Verdict::Protected;
                entry.is_secret |= entry.is_unreadable;
            }
            // No one file may take the room of all the others, and the last eighth is for small files yet to come.
            let room = if entry.len > budget / 64 { budget - budget / 8 } else { budget };
            if entry.kind == Kind::Link || (entry.len <= budget / 2 && used + entry.len <= room) {
                read(dir, entry, saver).map_err(|failure| failure.at(path))?;
                used += if entry.hash.is_some() { entry.len } else { 0 };
            }
            self.committer.progress.report("checkpoint", done + 1, queue.len());
        }
        Ok(())
    }
}

/// An entry that the system will not open is only watched. One that is changing is read again by the next look.
fn read(dir: &Result<Dir, Failure>, entry: &mut Entry, saver: &mut Saver<'_>) -> Result<(), Failure> {
    let Ok(dir) = dir else {
        entry.stamp.is_unsettled = true;
        return Ok(());
    };
    let name = path_from_bytes(&entry.name).into_owned();
    if entry.kind == Kind::Link {
        match dir.read_link_contents(&name) {
            Ok(text) => entry.target = path_bytes(&text),
            Err(_) => entry.stamp.is_unsettled = true,
        }
        return Ok(());
    }
    let file = match sys::open_entry(dir, name.as_os_str()).map_err(Failure::from) {
        Ok(file) if Stat::of_file(&file)?.kind == Kind::File => file,
        Err(failure) if failure.code() == Code::PermissionDenied => return Ok(()),
        _ => {
            entry.stamp.is_unsettled = true;
            return Ok(());
        }
    };
    let visibility = if entry.is_secret { Visibility::Secret } else { Visibility::Readable };
    // A file that keeps growing must not keep the look from ending.
    let (hash, len) = saver.add(std::io::Read::take(file, entry.len), entry.len, visibility)?;
    entry.stamp.is_unsettled |= len != entry.len;
    (entry.hash, entry.len) = (Some(hash), len);
    Ok(())
}
