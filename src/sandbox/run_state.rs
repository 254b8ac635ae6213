//! What is left to do when a confined command ends. It is kept beside the journal, so that the next run
//! can do it if this one is killed, or leaves a job behind.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::git_files::GitFiles;
use super::kernel;
use super::span::Span;
use super::temp::Temp;
use crate::error::OrWarn;
use crate::project::Project;
use crate::run_lock::{RunLock, RunStatus, is_unused, runs_folder};
use crate::sys;
use crate::text::utf8;

const SUFFIX: &str = ".run";

#[derive(Serialize, Deserialize)]
pub(super) struct SavedRun {
    /// Every process of the run has this in its environment.
    pub(super) id: String,
    projects: Vec<String>,
    pub(super) temp: PathBuf,
    keeps_temp: bool,
    /// `None` once the command itself has been dealt with, and only its jobs remain.
    started: Option<SystemTime>,
    pub(super) git: GitFiles,
}

pub(super) struct RunState {
    pub(super) saved: SavedRun,
    /// `None` if the journal's folder cannot be written.
    file: Option<(PathBuf, File)>,
}

impl RunState {
    pub(super) fn begin(project: &Project, lock: &RunLock, temp: Temp, git: GitFiles) -> Self {
        let create = || {
            let path = runs_folder(project.environment())?.join(format!("{}{SUFFIX}", lock.id));
            sys::create_private_file(&path).map(|file| (path, file))
        };
        let file = if lock.is_held() { create().ok() } else { None };
        let saved = SavedRun {
            id: lock.id.clone(),
            projects: project.folders().iter().map(|project| utf8(project).into_string()).collect(),
            temp: temp.path,
            keeps_temp: temp.outlasts_command,
            started: Some(lock.started),
            git,
        };
        let mut state = Self { saved, file };
        state.save();
        state
    }

    fn save(&mut self) {
        let Some((path, file)) = &mut self.file else { return };
        let mut write = || -> io::Result<()> {
            let text = serde_json::to_vec(&self.saved)?;
            file.rewind()?;
            file.write_all(&text)?;
            file.set_len(text.len() as u64)
        };
        write().or_warn("this run's state was not saved, so nothing would tidy up after a kill", path);
    }

    /// Of a command that has just ended.
    pub(super) fn span(&self) -> Option<Span> {
        Some(Span { start: self.saved.started?, end: SystemTime::now() })
    }

    /// Of a command whose run was killed. What changed after that is the user's work.
    pub(super) fn span_until_kill(&self, project: &Project) -> Option<Span> {
        let RunStatus::Killed(end) = RunLock::status(project.environment(), &self.saved.id) else { return None };
        Some(Span { start: self.saved.started?, end })
    }

    /// It goes once it has been unused for a while, as a session's does.
    pub(super) fn keep_temp(&mut self) {
        if let (false, Ok(stat)) = (self.saved.keeps_temp, sys::ambient_lstat(&self.saved.temp)) {
            super::temp::remove_unused(stat.owner.0);
        }
        self.saved.keeps_temp = true;
    }

    /// Removes the state and the temp folder, unless a job still needs them.
    pub(super) fn close(mut self, project: &Project, has_jobs: bool) {
        if has_jobs {
            self.saved.started = None;
            self.save();
            return;
        }
        self.saved.git.remove_copies(project);
        if !self.saved.keeps_temp {
            fs::remove_dir_all(&self.saved.temp).or_warn("the run's temp folder was not removed", &self.saved.temp);
        }
        if let Some((path, _)) = &self.file {
            fs::remove_file(path).or_warn("the run's state was not removed", path);
        }
    }

    pub(super) fn has_jobs(&self) -> bool {
        kernel::has_processes_of(&self.saved.id)
    }

    /// The states that earlier runs in these projects have left. Others' are removed when they are old.
    pub(super) fn leftovers(project: &Project) -> Vec<Self> {
        let projects = project.folders();
        let is_ours = |other: &String| {
            projects.iter().any(|project| project.starts_with(other) || Path::new(other).starts_with(project))
        };
        let mut ours = Vec::new();
        for entry in runs_folder(project.environment()).into_iter().flat_map(fs::read_dir).flatten().flatten() {
            if !entry.file_name().as_encoded_bytes().ends_with(SUFFIX.as_bytes()) {
                continue;
            }
            match Self::open(project, entry.path()) {
                Some(state) if state.saved.projects.iter().any(is_ours) => ours.push(state),
                Some(state) if is_unused(&entry.path()) && !state.has_jobs() => state.close(project, false),
                None if is_unused(&entry.path()) => drop(fs::remove_file(entry.path())),
                _ => {}
            }
        }
        ours
    }

    /// `None` while its run lives, or another run is settling it.
    fn open(project: &Project, path: PathBuf) -> Option<Self> {
        if RunLock::status(project.environment(), path.file_stem()?.to_str()?) == RunStatus::Alive {
            return None;
        }
        let file = File::options().read(true).write(true).open(&path).ok()?;
        file.try_lock().ok()?;
        // Whoever held the lock last may have removed it.
        let saved = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
        Some(Self { saved, file: Some((path, file)) })
    }
}
