//! The text of git's configuration, with git as the parser.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use super::Git;
use super::keys::is_harmless;
use crate::environment::Environment;

/// A key with all its values. With none, it is not set.
pub(crate) type Setting = (String, Vec<String>);

/// The keys that differ between two versions of a file.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    /// With their new values, in the order of the file.
    pub(crate) harmless: Vec<Setting>,
    pub(crate) others: Vec<String>,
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

/// The keys that differ, with their values in `new` and in its order.
pub(crate) fn differences(git: &Git, old: &str, new: &str) -> io::Result<Vec<Setting>> {
    let (old, new) = (entries(git, old)?, entries(git, new)?);
    let [old_values, new_values] = [&old, &new].map(|entries| {
        let mut values: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (key, value) in entries {
            values.entry(key).or_default().push(value.clone());
        }
        values
    });
    let (mut settings, mut seen) = (Vec::new(), BTreeSet::new());
    for key in new.iter().chain(&old).map(|(key, _)| key.as_str()) {
        if old_values.get(key) != new_values.get(key) && seen.insert(key) {
            settings.push((key.to_owned(), new_values.get(key).cloned().unwrap_or_default()));
        }
    }
    Ok(settings)
}

/// The same, sorted by whether they are harmless in the file `config`.
pub(crate) fn changes(git: &Git, config: &Path, old: &str, new: &str) -> io::Result<Changes> {
    let mut changes = Changes::default();
    for (key, values) in differences(git, old, new)? {
        if is_harmless(config, &key, &values) {
            changes.harmless.push((key, values));
        } else {
            changes.others.push(key);
        }
    }
    Ok(changes)
}

/// `text` with these settings.
pub(crate) fn edited(environment: &Environment, git: &Git, text: &str, settings: &[Setting]) -> io::Result<Vec<u8>> {
    let scratch = tempfile::tempdir_in(crate::run_lock::runs_folder(environment)?)?;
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
