//! Reads and changes a file of git's configuration, with git as the parser.

use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use super::MAX_TEXT_BYTES;
use crate::project::git_settings::{Setting, edited};
use crate::project::{Git, Project};
use crate::sys::{self, Kind, Stat};

/// Each takes a process to save.
const MOST_CHANGES: usize = 1000;

/// A file that a command has written. A link of either kind could lead to a secret, so none is read.
pub(in crate::sandbox) fn read(project: &Project, path: &Path) -> io::Result<String> {
    let (folder, name) = open_parent(project, path)?;
    let file = sys::open_entry(&folder, name)?;
    let stat = Stat::of_file(&file)?;
    if stat.kind != Kind::File || stat.link_count != 1 || stat.len > MAX_TEXT_BYTES {
        return Err(io::Error::other("it is not a plain file of at most 1 MB"));
    }
    io::read_to_string(file.take(MAX_TEXT_BYTES))
}

pub(in crate::sandbox) fn open_parent<'a>(
    project: &Project,
    path: &'a Path,
) -> io::Result<(cap_std::fs::Dir, &'a std::ffi::OsStr)> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    Ok((project.resolver().open_unjudged_folder(folder).map_err(io::Error::other)?, name))
}

/// Gives keys their values, under git's own lock. A key with none is removed.
pub(in crate::sandbox) fn save(project: &Project, git: &Git, config: &Path, settings: &[Setting]) -> io::Result<()> {
    if settings.iter().map(|(_, values)| values.len().max(1)).sum::<usize>() > MOST_CHANGES {
        return Err(io::Error::other(format!("more than {MOST_CHANGES} settings changed")));
    }
    let (folder, name) = open_parent(project, config)?;
    let mut lock_name = name.to_owned();
    lock_name.push(".lock");
    let mut lock = take_lock(&folder, &lock_name)?;
    let mut rewrite = || {
        let text = edited(project.environment(), git, &read(project, config)?, settings)?;
        // After a crash, the lock holds the whole text.
        lock.write_all(&text)?;
        lock.sync_all()?;
        // In place: a rename would take the file from under the mounts that guard it for other commands.
        let mut file = sys::open_entry_to_write(&folder, name)?;
        file.write_all(&text)?;
        file.set_len(text.len() as u64)?;
        file.sync_all()
    };
    let written = rewrite();
    written.and(folder.remove_file(&lock_name))
}

fn take_lock(folder: &cap_std::fs::Dir, name: &std::ffi::OsStr) -> io::Result<std::fs::File> {
    for _ in 0..200 {
        match sys::create_new(folder, name, 0o600) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => std::thread::sleep(Duration::from_millis(10)),
            other => return other,
        }
    }
    Err(io::Error::other("another git holds its lock file"))
}
