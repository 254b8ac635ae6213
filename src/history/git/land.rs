//! Makes a git folder hold another revision: through handles, never through a link, and under git's own locks.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use cap_std::fs::Dir;

use super::Revision;
use super::contents::Contents;
use super::difference::differing;
use super::names::{Class, class_of, is_temporary};
use super::scan::open_folder;
use crate::error::{Code, Failure};
use crate::journal::GitFile;
use crate::resolve::Resolver;
use crate::sys::{self, Kind, Stat, path_from_bytes};

/// With more files than this, one sync of the whole file system is the faster way.
const MOST_SYNCED_SINGLY: usize = 64;
const LOCK_ATTEMPTS: usize = 200;
/// Only one undo lands in a repository at a time, so a lock file that holds this is one that a killed undo has left.
const LOCK_MARK: &str = "saferoot undo\n";

pub(in crate::history) struct Landing<'a> {
    resolver: &'a Resolver,
    folder: &'a Path,
    now: &'a Revision,
    wanted: &'a Revision,
    /// The entries that differ, in order.
    names: Vec<&'a [u8]>,
    /// Those whose lock files are ours.
    locked: Vec<&'a [u8]>,
}

fn lock_name(leaf: &OsStr) -> OsString {
    [leaf, ".lock".as_ref()].into_iter().collect()
}

/// Nothing is written before what it names: a pack before its index, a table before the list, a branch before `HEAD`.
fn order(file: &GitFile) -> u8 {
    match class_of(&file.name) {
        _ if file.kind == Kind::Folder => 0,
        Class::Object if file.name.ends_with(b".idx") => 2,
        Class::Object => 1,
        Class::Ref if file.name.ends_with(b"HEAD") || file.name.ends_with(b"tables.list") => 4,

        _ => 3,
    }
}

impl<'a> Landing<'a> {
    /// Fails with [`Code::Conflict`] if git has been at work since `now` was seen.
    pub(in crate::history) fn lock(
        resolver: &'a Resolver,
        folder: &'a Path,
        now: &'a Revision,
        wanted: &'a Revision,
    ) -> Result<Self, Failure> {
        let mut landing = Self { resolver, folder, now, wanted, names: differing(now, wanted), locked: Vec::new() };
        for name in landing.names.clone() {
            let is_a_file = [now, wanted].iter().filter_map(|it| it.files.get(name)).any(|it| it.kind == Kind::File);
            if !is_a_file || !matches!(class_of(name), Class::Ref | Class::Index | Class::Config) {
                continue;
            }
            let Ok((dir, leaf)) = landing.parent(name, false) else { continue };
            take_lock(&dir, &lock_name(&leaf))?;
            landing.locked.push(name);
            let is_as_seen = match (now.files.get(name), Stat::of_entry(&dir, &leaf)) {
                (Some(seen), Ok(stat)) => seen.kind == Kind::Folder || seen.stamp.matches(&stat),
                (seen, stat) => seen.is_none() && stat.is_err(),
            };
            if !is_as_seen {
                return Err(Failure::new(Code::Conflict, "git keeps changing it; try again when that has ended"));
            }
        }
        Ok(landing)
    }

    pub(in crate::history) fn land(mut self, contents: &Contents<'_>) -> Result<(), Failure> {
        let (now, wanted) = (&self.now.files, &self.wanted.files);
        let changes_kind =
            |name: &[u8]| now.get(name).zip(wanted.get(name)).is_some_and(|(old, new)| old.kind != new.kind);
        let is_in_the_way =
            |name: &&[u8]| memchr::memchr_iter(b'/', name).chain([name.len()]).any(|end| changes_kind(&name[..end]));
        let going = self.names.iter().copied().rev().filter(|name| now.contains_key(*name));
        let (first, last): (Vec<_>, Vec<_>) =
            going.filter(|name| !wanted.contains_key(*name) || changes_kind(name)).partition(is_in_the_way);
        let mut writes: Vec<&GitFile> = self.names.iter().filter_map(|name| wanted.get(*name)).collect();
        writes.sort_by_key(|file| order(file));

        first.into_iter().try_for_each(|name| self.remove(name))?;
        for group in writes.chunk_by(|one, other| order(one) == order(other)) {
            let top = sys::open_for_sync(&self.open(self.folder, true)?).ok();
            let bulk = top.filter(|top| group.len() > MOST_SYNCED_SINGLY && sys::sync_file_system(top));
            for file in group {
                self.write(file, contents, bulk.is_none()).map_err(|failure| failure.at(self.path_of(&file.name)))?;
            }
            if let Some(top) = bulk {
                sys::sync_file_system(&top);
            }
        }
        last.into_iter().try_for_each(|name| self.remove(name))?;
        if let (false, Some(above), Some(leaf)) = (self.wanted.exists(), self.folder.parent(), self.folder.file_name())
            && let Ok(above) = self.resolver.open_unjudged_folder(above)
        {
            tidy(&above, leaf);
        }
        Ok(())
    }

    fn path_of(&self, name: &[u8]) -> std::path::PathBuf {
        self.folder.components().chain(path_from_bytes(name).components()).collect()
    }

    fn open(&self, folder: &Path, makes: bool) -> Result<Dir, Failure> {
        match (self.resolver.open_unjudged_folder(folder), folder.parent().zip(folder.file_name())) {
            (Err(_), Some((above, leaf))) if makes => {
                let above = self.open(above, true)?;
                above.create_dir(leaf)?;
                Ok(open_folder(&above, leaf)?)
            }
            (opened, _) => opened,
        }
    }

    fn parent(&self, name: &[u8], makes: bool) -> Result<(Dir, OsString), Failure> {
        let path = self.path_of(name);
        let (folder, leaf) =
            path.parent().zip(path.file_name()).ok_or_else(|| io::Error::from(io::ErrorKind::InvalidInput))?;
        Ok((self.open(folder, makes)?, leaf.to_owned()))
    }

    fn remove(&mut self, name: &[u8]) -> Result<(), Failure> {
        let Ok((dir, leaf)) = self.parent(name, false) else { return Ok(()) };
        if self.now.files.get(name).is_some_and(|file| file.kind == Kind::Folder) {
            // What has been put in it since keeps it.
            let _ = sys::remove(&dir, &leaf, true);
        } else if let Err(error) = sys::remove(&dir, &leaf, false)
            && !sys::is_absent(&error)
        {
            return Err(Failure::from(error).at(self.path_of(name)));
        }
        // Its folder may be next.
        if let Some(place) = self.locked.iter().rposition(|locked| *locked == name) {
            self.locked.remove(place);
            sys::remove(&dir, &lock_name(&leaf), false)?;
        }
        Ok(())
    }

    fn write(&self, file: &GitFile, contents: &Contents<'_>, syncs: bool) -> Result<(), Failure> {
        let (dir, leaf) = self.parent(&file.name, true)?;
        if file.kind == Kind::Folder {
            let handle = sys::open_for_sync(&self.open(&self.path_of(&file.name), true)?);
            if let Ok(handle) = handle {
                let _ = sys::set_owner(&handle, file.owner);
                let _ = sys::set_mode(&handle, file.mode | 0o700);
            }
            return Ok(());
        }
        let is_plain = |stat: Stat| stat.kind == Kind::File && stat.link_count == 1 && stat.mode == file.mode;
        // A rename would take the file from under the mounts that guard it for running commands.
        if class_of(&file.name) == Class::Config
            && file.kind == Kind::File
            && let Ok(mut old) = sys::open_entry_to_write(&dir, &leaf)
            && Stat::of_file(&old).is_ok_and(is_plain)
        {
            old.write_all(&contents.bytes(file)?)?;
            old.set_len(file.len)?;
            return Ok(sys::sync(&old).map(drop)?);
        }
        let staged = OsString::from(format!(".saferoot-{}", crate::text::random_name()));
        let landed =
            stage(&dir, &staged, file, contents, syncs).and_then(|()| Ok(sys::rename(&dir, &staged, &dir, &leaf)?));
        if landed.is_err() {
            let _ = sys::remove(&dir, &staged, false);
        }
        landed
    }
}

impl Drop for Landing<'_> {
    fn drop(&mut self) {
        for (dir, leaf) in self.locked.iter().filter_map(|name| self.parent(name, false).ok()) {
            let _ = sys::remove(&dir, &lock_name(&leaf), false);
        }
    }
}

fn stage(dir: &Dir, name: &OsStr, file: &GitFile, contents: &Contents<'_>, syncs: bool) -> Result<(), Failure> {
    if file.kind == Kind::Link {
        return Ok(sys::create_link(dir, name, &path_from_bytes(&file.target))?);
    }
    let mut new = sys::create_new(dir, name, 0o600)?;
    contents.copy(file, &mut new)?;
    // Git distrusts the entries that are no older than their index, so the index needs its own old time.
    if class_of(&file.name) == Class::Index {
        new.set_modified(sys::time_of(file.modified.into()))?;
    }
    let _ = sys::set_owner(&new, file.owner);
    let _ = sys::set_mode(&new, file.mode);
    if syncs {
        sys::sync(&new)?;
    }
    Ok(())
}

fn take_lock(dir: &Dir, name: &OsStr) -> Result<(), Failure> {
    for _ in 0..LOCK_ATTEMPTS {
        match sys::create_new(dir, name, 0o600) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                let text = sys::open_entry(dir, name).and_then(|file| io::read_to_string(file.take(64)));
                if text.is_ok_and(|text| text == LOCK_MARK) {
                    return Ok(());
                }
                std::thread::sleep(Duration::from_millis(10));
            }
            created => return Ok(created?.write_all(LOCK_MARK.as_bytes())?),
        }
    }
    let cause = format!("git's {} is there. Another git is running, or one was killed and left it", name.display());
    Err(Failure::new(Code::Busy, cause))
}

/// Removes a folder that holds nothing but empty folders and temporary files.
fn tidy(above: &Dir, name: &OsStr) {
    if let Ok(dir) = open_folder(above, name) {
        for entry in dir.entries().into_iter().flatten().flatten() {
            if is_temporary(entry.file_name().as_encoded_bytes()) {
                let _ = sys::remove(&dir, &entry.file_name(), false);
            }
            tidy(&dir, &entry.file_name());
        }
    }
    let _ = sys::remove(above, name, true);
}
