//! In a user namespace, root's files seem to belong to nobody, and ssh refuses to include such a file. So a command
//! gets copies that the user owns.

use std::path::{Path, PathBuf};

use crate::sandbox::git::MAX_TEXT_BYTES;
use crate::sys;

const MOST_FILES: usize = 64;

/// Where each really is, with its text.
pub(super) fn included_settings() -> Vec<(PathBuf, String)> {
    let (folder, mut found) = (Path::new("/etc/ssh"), Vec::<(PathBuf, String)>::new());
    let read = |path: &Path| sys::read_settings(path, MAX_TEXT_BYTES).ok().flatten();
    let mut texts = Vec::from_iter(read(&folder.join("ssh_config")));
    while let Some(text) = texts.pop().filter(|_| found.len() < MOST_FILES) {
        let lines = text.lines().filter_map(|line| line.trim().split_once([' ', '\t', '=']));
        for pattern in
            lines.filter(|(key, _)| key.eq_ignore_ascii_case("include")).flat_map(|(_, names)| names.split_whitespace())
        {
            let path = folder.join(pattern.trim_matches('"'));
            let files = match path.parent().filter(|_| pattern.contains(['*', '?'])) {
                Some(folder) => {
                    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
                }
                None => vec![path],
            };
            for real in files.iter().filter_map(|file| dunce::canonicalize(file).ok()) {
                if let Some(text) = read(&real).filter(|_| found.iter().all(|(known, _)| *known != real)) {
                    texts.push(text.clone());
                    found.push((real, text));
                }
            }
        }
    }
    found
}
