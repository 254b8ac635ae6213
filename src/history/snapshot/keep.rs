//! Copies the files that a scan is in doubt about into the journal, as far as its budget goes.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use rustc_hash::{FxHashMap, FxHashSet};

use super::room::Room;
use super::scan::{Entry, Folder, Scan, child_key, path_of};
use crate::decision::{Access, Verdict};
use crate::error::{Code, Failure};
use crate::history::History;
use crate::journal::{Journal, Saver, Tree, Visibility, database};
use crate::project::Listing;
use crate::resolve::Expect;
use crate::sys::{self, Kind, Stat, path_bytes, path_from_bytes};

/// Files under this size are read in the order of their folders, and larger ones after them, smallest first.
const SMALL_BYTES: u64 = 64 << 10;

/// A small file that changes while it is read is read up to this many times. A large one is only marked.
const MOST_READS: usize = 3;
const MOST_BYTES_READ_AGAIN: u64 = 1 << 20;

impl History {
    /// Fills in the doubtful entries: a link's text, a file's hash, and whether it is secret.
    pub(super) fn keep_doubtful(
        &self,
        tree: &Tree,
        scan: &mut Scan,
        room: &Room<'_>,
        saver: &mut Saver<'_>,
    ) -> Result<(), Failure> {
        let journal = self.journal()?;
        for folder in &mut scan.changed {
            self.join_databases(tree, folder);
        }
        let replaced =
            || scan.changed.iter().map(|folder| &folder.key).chain(&scan.gone).filter_map(|key| tree.listings.get(key));
        // A secret stays one under a new name, and when it is saved again under the same one.
        let secrets = replaced().flat_map(Listing::entries).filter(|old| old.is_secret);
        let secret_inodes: FxHashMap<u64, i64> = secrets.map(|old| (old.stamp.inode, old.stamp.changed)).collect();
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
                // A file that was made later has only been given a freed inode.
                let is_same_file = |&changed: &i64| {
                    let born = sys::birth_time(&path_of(&tree.root, &child_key(&folder.key, &entry.name)));
                    born.is_none_or(|born| sys::nanoseconds(born) <= changed.into())
                };
                let was_secret = secret_inodes.get(&entry.stamp.inode).is_some_and(is_same_file);
                entry.is_secret = entry.kind == Kind::File && (was_secret || secret_names.contains(&entry.name[..]));
                if entry.kind != Kind::Folder && !entry.is_side_file {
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
            if entry.kind == Kind::Link || room.admits(&path, entry.len, used) {
                read(journal, (dir, &path), entry, saver).map_err(|failure| failure.at(&path))?;
                used += if entry.hash.is_some() { entry.len } else { 0 };
            } else {
                tracing::debug!(
                    "{} is not kept: the journal's budget has no room for its {} bytes",
                    path.display(),
                    entry.len
                );
            }
            self.committer.progress.report("checkpoint", done + 1, queue.len());
        }
        Ok(())
    }

    /// Marks the side files of a folder's databases, and doubts each database whose side files may have changed.
    fn join_databases(&self, tree: &Tree, folder: &mut Folder) {
        let path = path_of(&tree.root, &folder.key);
        let old = || tree.listings.get(&folder.key).into_iter().flat_map(Listing::entries);
        let base_of = |name: &[u8]| {
            database::SIDE_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix.as_bytes())).map(<[u8]>::to_vec)
        };
        let place_of = |entries: &[Entry], name: &[u8]| entries.binary_search_by(|entry| entry.name[..].cmp(name)).ok();
        let mut stirred: Vec<Vec<u8>> = old()
            .filter(|old| old.is_side_file && place_of(&folder.entries, old.name).is_none())
            .filter_map(|old| base_of(old.name))
            .collect();
        for &index in &folder.doubtful {
            let Some(base) = base_of(&folder.entries[index].name) else { continue };
            let open = |name: &[u8]| {
                let dir = self.project.resolver().open_unjudged_folder(&path).ok()?;
                sys::open_entry(&dir, path_from_bytes(name).as_os_str()).ok()
            };
            let is_database = || match open(&base) {
                Some(mut file) => starts_as_database(&mut file),
                None => old().any(|old| old.name == base && old.is_database()),
            };
            let entry = &folder.entries[index];
            let is_sqlites = || entry.name.ends_with(b"-shm") || open(&entry.name).is_none_or(database::may_be_log);
            if entry.kind == Kind::File && is_database() && is_sqlites() {
                folder.entries[index].is_side_file = true;
                stirred.push(base);
            }
        }
        for base in stirred {
            if let Some(index) = place_of(&folder.entries, &base).filter(|index| !folder.doubtful.contains(index)) {
                folder.entries[index].hash = None;
                folder.entries[index].target.clear();
                folder.doubtful.push(index);
            }
        }
    }
}

fn starts_as_database(file: &mut File) -> bool {
    let mut start = [0; database::MAGIC.len()];
    let is_database = file.read_exact(&mut start).is_ok() && start == *database::MAGIC;
    file.rewind().is_ok() && is_database
}

/// An entry that the system will not open is only watched. One that is changing is read again by the next snapshot.
fn read(
    journal: &Journal,
    (dir, path): (&Result<Dir, Failure>, &Path),
    entry: &mut Entry,
    saver: &mut Saver<'_>,
) -> Result<(), Failure> {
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
    let mut file = match sys::open_entry(dir, name.as_os_str()).map_err(Failure::from) {
        Ok(file) if Stat::of_file(&file)?.kind == Kind::File => file,
        Err(failure) if failure.code() == Code::PermissionDenied => {
            tracing::debug!("{} is not kept: {failure}", path.display());
            return Ok(());
        }
        _ => {
            entry.stamp.is_unsettled = true;
            return Ok(());
        }
    };
    let visibility = if entry.is_secret { Visibility::Secret } else { Visibility::Readable };
    // A database is a whole number of pages.
    let is_database = entry.len > 0 && entry.len.is_multiple_of(512) && starts_as_database(&mut file);
    if !is_database || !database::has_log(path) {
        copy_file(&mut file, entry, visibility, saver)?;
        if is_database {
            file.rewind()?;
            entry.target = database::pages_hash(&mut file)?.map(Vec::from).unwrap_or_default();
            entry.is_torn |= Stat::of_file(&file)?.changed as i64 != entry.stamp.changed || database::has_log(path);
        }
        if !is_database || !entry.is_torn {
            return Ok(());
        }
    }
    // A process that closes any handle of a file loses all its locks on it.
    drop(file);
    match journal.copy_database(path) {
        Ok(copy) => {
            let len = copy.open()?.metadata()?.len();
            // The listing keeps the length of the file itself, by which it is known again.
            entry.hash = Some(saver.add(copy.open()?, len, visibility)?.0);
            entry.target = database::pages_hash(copy.open()?)?.map(Vec::from).unwrap_or_default();
            entry.is_torn = false;
        }
        Err(failure) => {
            tracing::warn!("{} is not kept: {failure}", path.display());
            entry.hash = None;
            entry.target.clear();
        }
    }
    Ok(())
}

fn copy_file(file: &mut File, entry: &mut Entry, visibility: Visibility, saver: &mut Saver<'_>) -> Result<(), Failure> {
    for reads in 1..=MOST_READS {
        // A file that keeps growing must not keep the snapshot from ending.
        let (hash, len) = saver.add(Read::take(&*file, entry.len), entry.len, visibility)?;
        let now = Stat::of_file(file)?;
        entry.hash = Some(hash);
        entry.is_torn = len != entry.len || !entry.is_same_content(&now);
        entry.len = len;
        if !entry.is_torn {
            break;
        }
        entry.stamp.is_unsettled = true;
        if reads == MOST_READS || now.len > MOST_BYTES_READ_AGAIN {
            break;
        }
        entry.len = now.len;
        entry.modified = now.modified as i64;
        file.rewind()?;
    }
    Ok(())
}
