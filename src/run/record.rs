//! What is left to do when a confined command ends. It is kept beside the journal, so that the next run
//! can do it if this one is killed, or leaves a job behind.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::backend::{self, HEARTBEAT};
use super::entrusted::Entrusted;
use super::grants;
use super::span::Span;
use super::temp::{self, Temp};
use crate::guard::Guard;
use crate::sys;
use crate::text::utf8;

const SUFFIX: &str = ".run";

#[derive(Serialize, Deserialize)]
pub(super) struct Duties {
    /// Every process of the run has this in its environment.
    pub(super) id: String,
    projects: Vec<String>,
    pub(super) temp: PathBuf,
    keeps_temp: bool,
    /// `None` once the command itself has been dealt with, and only its jobs remain.
    started: Option<SystemTime>,
    pub(super) git: Entrusted,
}

pub(super) struct Record {
    pub(super) duties: Duties,
    /// Locked while its run lives. `None` if the journal's folder cannot be written.
    file: Option<(PathBuf, File)>,
}

impl Record {
    pub(super) fn begin(guard: &Guard, id: String, temp: Temp, git: Entrusted) -> Self {
        let create = || {
            let path = temp::runs_folder(guard)?.join(format!("{id}{SUFFIX}"));
            let file = sys::create_private_file(&path).ok()?;
            file.lock().ok().map(|()| (path, file))
        };
        let file = create();
        // Files are stamped by a coarser clock than the process's, so the start is read from one.
        let stamped = file.as_ref().and_then(|(_, file)| file.metadata().and_then(|data| data.modified()).ok());
        let duties = Duties {
            id,
            projects: grants::projects(guard).iter().map(|project| utf8(project).into_string()).collect(),
            temp: temp.path,
            keeps_temp: temp.outlasts_command,
            started: Some(stamped.unwrap_or_else(SystemTime::now)),
            git,
        };
        let mut record = Self { duties, file };
        let _ = record.save();
        record
    }

    fn save(&mut self) -> io::Result<()> {
        let Some((_, file)) = &mut self.file else { return Ok(()) };
        let text = serde_json::to_vec(&self.duties)?;
        file.rewind()?;
        file.write_all(&text)?;
        file.set_len(text.len() as u64)
    }

    pub(super) fn beat(&self) {
        if let Some((_, file)) = &self.file {
            let _ = file.set_modified(SystemTime::now());
        }
    }

    /// Of a command that has just ended.
    pub(super) fn span(&self) -> Option<Span> {
        Some(Span { start: self.duties.started?, end: SystemTime::now() })
    }

    /// Of a command whose run was killed. What changed after that is the user's work.
    pub(super) fn span_until_kill(&self) -> Option<Span> {
        let last_beat = self.file.as_ref()?.1.metadata().and_then(|metadata| metadata.modified()).ok()?;
        Some(Span { start: self.duties.started?, end: last_beat + HEARTBEAT })
    }

    /// Removes the record and the temp folder, unless a job still needs them.
    pub(super) fn close(mut self, guard: &Guard, has_jobs: bool) {
        if has_jobs {
            self.duties.started = None;
            let _ = self.save();
            return;
        }
        self.duties.git.remove_copies(guard);
        if !self.duties.keeps_temp {
            let _ = fs::remove_dir_all(&self.duties.temp);
        }
        if let Some((path, _)) = &self.file {
            let _ = fs::remove_file(path);
        }
    }

    pub(super) fn has_jobs(&self) -> bool {
        backend::has_processes_of(&self.duties.id)
    }

    /// The records that earlier runs in these projects have left. Others' are removed when they are old.
    pub(super) fn leftovers(guard: &Guard) -> Vec<Self> {
        let projects = grants::projects(guard);
        let is_ours = |other: &String| {
            projects.iter().any(|project| project.starts_with(other) || Path::new(other).starts_with(project))
        };
        let mut ours = Vec::new();
        for entry in temp::runs_folder(guard).into_iter().flat_map(fs::read_dir).flatten().flatten() {
            if !entry.file_name().as_encoded_bytes().ends_with(SUFFIX.as_bytes()) {
                continue;
            }
            match Self::open(entry.path()) {
                Some(record) if record.duties.projects.iter().any(is_ours) => ours.push(record),
                Some(record) if temp::is_unused(&entry.path()) && !record.has_jobs() => record.close(guard, false),
                None if temp::is_unused(&entry.path()) => drop(fs::remove_file(entry.path())),
                _ => {}
            }
        }
        ours
    }

    /// `None` while its run lives.
    fn open(path: PathBuf) -> Option<Self> {
        let file = File::options().read(true).write(true).open(&path).ok()?;
        file.try_lock().ok()?;
        // Whoever held the lock last may have removed it.
        let duties = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
        Some(Self { duties, file: Some((path, file)) })
    }
}
