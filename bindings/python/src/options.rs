//! Python's keyword arguments, which arrive as dicts, and what they mean to the library.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use saferoot::{Conflicts, Environment, Failure, Guard, LogFilter, Search, Undo, UndoOptions, WriteOptions};

fn unknown<T>(name: &str, value: &str, choices: &str) -> PyResult<T> {
    Err(PyValueError::new_err(format!("{name} must be {choices}, not {value:?}")))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Settings {
    cwd: PathBuf,
    env: HashMap<OsString, OsString>,
    program: PathBuf,
    project: Option<PathBuf>,
    roots: Vec<PathBuf>,
    read_roots: Vec<PathBuf>,
    policies: Vec<PathBuf>,
    session: Option<String>,
    journal: bool,
    mask: bool,
}

impl Settings {
    pub(crate) fn build(self) -> Result<Guard, Failure> {
        let mut environment = Environment::new(self.cwd).with_program(self.program);
        for (name, value) in self.env {
            environment = environment.with_var(name, value);
        }
        let mut builder = Guard::builder().environment(environment);
        builder = self.project.iter().fold(builder, |builder, folder| builder.project(folder));
        builder = self.roots.iter().fold(builder, |builder, root| builder.root(root));
        builder = self.read_roots.iter().fold(builder, |builder, root| builder.read_root(root));
        builder = self.policies.iter().fold(builder, |builder, file| builder.policy_file(file));
        if let Some(session) = self.session {
            builder = builder.session(session);
        }
        if self.journal {
            builder = builder.journal();
        }
        if self.mask { builder.mask() } else { builder }.build()
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Writing {
    append: bool,
    new: bool,
    careful: bool,
    expect_sha256: Option<String>,
}

impl Writing {
    pub(crate) fn options(self) -> WriteOptions {
        let options = WriteOptions::new().append(self.append).create_new(self.new).careful(self.careful);
        match self.expect_sha256 {
            Some(hash) => options.expect_sha256(hash),
            None => options,
        }
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Searching {
    pattern: Option<String>,
    literal: bool,
    glob: Option<String>,
    ignore_case: bool,
    include_ignored: bool,
    offset: usize,
    limit: usize,
}

impl Searching {
    pub(crate) fn search(self) -> Search {
        let mut search = match self.pattern {
            Some(text) if self.literal => Search::text(text),
            Some(pattern) => Search::regex(pattern),
            None => Search::names("*"),
        };
        if let Some(glob) = self.glob {
            search = search.glob(glob);
        }
        search.ignore_case(self.ignore_case).include_ignored(self.include_ignored).offset(self.offset).limit(self.limit)
    }
}

pub(crate) fn changes(which: &str, id: u64) -> PyResult<Undo> {
    Ok(match which {
        "last" => Undo::Last,
        "last-of-session" => Undo::LastOfSession,
        "turn" => Undo::Turn,
        "session" => Undo::Session,
        "id" => Undo::Id(id),
        "to" => Undo::To(id),
        _ => return unknown("which", which, "an id, 'last', 'last-of-session', 'turn' or 'session'"),
    })
}

pub(crate) fn undo(
    path: Option<PathBuf>,
    conflicts: &str,
    (protected_too, uncertain_too): (bool, bool),
) -> PyResult<UndoOptions> {
    let mut options = UndoOptions::new().conflicts(match conflicts {
        "stop" => Conflicts::Stop,
        "skip" => Conflicts::Skip,
        "force" => Conflicts::Force,
        _ => return unknown("conflicts", conflicts, "'stop', 'skip' or 'force'"),
    });
    if let Some(path) = path {
        options = options.path(path);
    }
    if uncertain_too {
        options = options.uncertain_too();
    }
    Ok(if protected_too { options.protected_too() } else { options })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Logging {
    session: Option<String>,
    path: Option<PathBuf>,
    status: Option<String>,
    action: Option<String>,
    since: Option<f64>,
    until: Option<f64>,
    limit: Option<u64>,
}

impl Logging {
    pub(crate) fn filter(self) -> LogFilter {
        let filter = LogFilter::new();
        let filter = self.session.into_iter().fold(filter, LogFilter::session);
        let filter = self.path.into_iter().fold(filter, LogFilter::path);
        let filter = self.status.into_iter().fold(filter, LogFilter::status);
        let filter = self.action.into_iter().fold(filter, LogFilter::action);
        let filter = self.since.map(time).into_iter().fold(filter, LogFilter::since);
        let filter = self.until.map(time).into_iter().fold(filter, LogFilter::until);
        self.limit.into_iter().fold(filter, LogFilter::limit)
    }
}

/// `seconds` comes from a `datetime`, so it cannot overflow.
fn time(seconds: f64) -> SystemTime {
    UNIX_EPOCH + Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
