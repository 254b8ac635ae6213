//! Reads and changes a file of git's configuration, with git as the parser.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use super::MAX_TEXT_BYTES;
use super::keys::is_harmless;
use crate::project::Git;
use crate::project::Project;
use crate::sys::{self, Kind, Stat};

/// Each takes a process to save.
const MOST_CHANGES: usize = 1000;

/// The keys that differ between two versions of a file.
#[derive(Debug, Default)]
pub(in crate::sandbox) struct Changes {
    /// With their new values, in the order of the file.
    pub(in crate::sandbox) harmless: Vec<(String, Vec<String>)>,
    pub(in crate::sandbox) others: Vec<String>,
}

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

fn entries(git: &Git, text: &str) -> io::Result<Vec<(String, String)>> {
    if text.is_empty() {
        return Ok(Vec::new());
    }
    let arguments = ["config", "--file", "-", "--no-includes", "--null", "--list"];
    let listed = git.ask(Path::new("/"), &arguments, text.as_bytes());
    let listed = listed.and_then(|bytes| String::from_utf8(bytes).ok());
    let listed = listed.ok_or_else(|| io::Error::other("git cannot read it"))?;
    let pairs = listed.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
    Ok(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
}

pub(in crate::sandbox) fn changes(git: &Git, config: &Path, old: &str, new: &str) -> io::Result<Changes> {
    let (old, new) = (entries(git, old)?, entries(git, new)?);
    let [old_values, new_values] = [&old, &new].map(|entries| {
        let mut values: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (key, value) in entries {
            values.entry(key).or_default().push(value.clone());
        }
        values
    });
    let (mut changes, mut seen) = (Changes::default(), BTreeSet::new());
    for key in new.iter().chain(&old).map(|(key, _)| key.as_str()) {
        if old_values.get(key) == new_values.get(key) || !seen.insert(key) {
            continue;
        }
        let values = new_values.get(key).cloned().unwrap_or_default();
        if is_harmless(config, key, &values) {
            changes.harmless.push((key.to_owned(), values));
        } else {
            changes.others.push(key.to_owned());
        }
    }
    Ok(changes)
}

/// Gives keys their values, under git's own lock. A key with none is removed.
pub(in crate::sandbox) fn save(
    project: &Project,
    git: &Git,
    config: &Path,
    settings: &[(String, Vec<String>)],
) -> io::Result<()> {
    if settings.iter().map(|(_, values)| values.len().max(1)).sum::<usize>() > MOST_CHANGES {
        return Err(io::Error::other(format!("more than {MOST_CHANGES} settings changed")));
    }
    let (folder, name) = open_parent(project, config)?;
    let mut lock_name = name.to_owned();
    lock_name.push(".lock");
    let mut lock = take_lock(&folder, &lock_name)?;
    let mut rewrite = || {
        let text = edited(project, git, &read(project, config)?, settings)?;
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

fn edited(project: &Project, git: &Git, text: &str, settings: &[(String, Vec<String>)]) -> io::Result<Vec<u8>> {
    let folder = crate::run_lock::runs_folder(project.environment())?;
    let scratch = tempfile::tempdir_in(folder)?;
    let draft = scratch.path().join("config");
    std::fs::write(&draft, text)?;
    let draft_name = draft.to_string_lossy();
    let edit = |words: &[&str]| git.ask(Path::new("/"), &[&["config", "--file", &draft_name], words].concat(), b"");
    for (key, values) in settings {
        if values.is_empty() {
            // It fails if the key has gone already.
            edit(&["--unset-all", "--", key]);
        }
        for (index, value) in values.iter().enumerate() {
            let how = if index == 0 { "--replace-all" } else { "--add" };
            edit(&[how, "--", key, value]).ok_or_else(|| io::Error::other(format!("git cannot set {key}")))?;
        }
    }
    std::fs::read(draft)
}
