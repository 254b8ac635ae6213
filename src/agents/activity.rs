//! When an agent last called a tool, by its own records. `doctor` sets that against when a hook last fired.
//!
//! A file's time would not do, since an agent also writes its records when it is idle, and when it exits.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use crate::sys::ambient;

/// How much of a transcript's end is looked through.
const TAIL_BYTES: u64 = 4 << 20;

pub(super) enum Activity {
    /// Files of JSON lines, each with its `timestamp`. A `*` stands for one name.
    Transcripts {
        pattern: &'static str,
        /// What a line holds if it records a call.
        call: &'static str,
    },
    /// A query gives the time, in seconds.
    Database { file: &'static str, query: &'static str },
}

impl Activity {
    /// The time of a call that came after `since`. Records that cannot be read show none.
    pub(super) fn call_after(&self, folder: &Path, since: SystemTime) -> Option<SystemTime> {
        let last = match self {
            Self::Transcripts { pattern, call } => {
                let is_recent =
                    |file: &PathBuf| file.metadata().and_then(|it| it.modified()).is_ok_and(|it| it > since);
                let files = matching(folder, pattern).into_iter().filter(is_recent);
                files.filter_map(|file| last_call(&ambient::tail(&file, TAIL_BYTES).ok()?, call)).max()
            }
            Self::Database { file, query } => {
                let database = Connection::open_with_flags(folder.join(file), OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
                let seconds = database.query_row(query, [], |row| row.get(0)).ok()?;
                SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?)
            }
        };
        last.filter(|time| *time > since)
    }
}

/// The time of the last call among a transcript's lines.
fn last_call(transcript: &str, call: &str) -> Option<SystemTime> {
    let line: Value = serde_json::from_str(transcript.lines().rfind(|line| line.contains(call))?).ok()?;
    line["timestamp"].as_str()?.parse::<jiff::Timestamp>().ok()?.try_into().ok()
}

/// The paths beneath `folder` that `pattern` names, in order. A `*` in it stands for one name.
pub(super) fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![folder.to_owned()];
    for name in pattern.split('/') {
        let inside = |folder: &PathBuf| match name {
            "*" => ambient::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect(),
            _ => vec![folder.join(name)],
        };
        found = found.iter().flat_map(inside).collect();
    }
    found.sort();
    found
}
