//! `install` and `uninstall`.
//!
//! Install keeps a note of the settings as they were. If nothing has changed them since, uninstall
//! puts back those very bytes; otherwise it removes saferoot's entries and leaves the rest.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::agent::{Agent, Setup};
use super::lasting::LastingProgram;
use crate::error::{At, Failure};
use crate::guard::Guard;
use crate::settings::user_file;
use crate::text::sha256_hex;

/// One file's text before and after. `None` is no file.
pub(crate) struct FileChange {
    pub(crate) path: PathBuf,
    pub(crate) old: Option<String>,
    pub(crate) new: Option<String>,
}

/// Part of the stored format.
#[derive(Default, Serialize, Deserialize)]
struct Note {
    original: Option<String>,
    installed: Option<String>,
    /// The folders that install made, deepest first.
    folders: Vec<PathBuf>,
}

/// An agent's settings as they are now, and what an earlier install noted about them.
pub(crate) struct Installer<'a> {
    agent: &'a dyn Agent,
    program: String,
    lasting: LastingProgram,
    path: PathBuf,
    current: Option<String>,
    own_folder: Option<PathBuf>,
    note_path: PathBuf,
    note: Option<Note>,
}

impl<'a> Installer<'a> {
    pub(crate) fn new(guard: &Guard, agent: &'a dyn Agent) -> Result<Self, Failure> {
        let path = agent.settings_path(guard.environment())?;
        // The settings can hold keys, so their copy lives where agents cannot read.
        let name = sha256_hex(path.as_os_str().as_encoded_bytes());
        let note_path = guard.journal_folder()?.join(format!("install-{}.json", &name[..16]));
        Ok(Self {
            agent,
            program: guard.own_program()?,
            lasting: LastingProgram::of(guard)?,
            current: user_file::read(&path)?,
            own_folder: agent.own_folder(guard.environment())?,
            note: user_file::read(&note_path)?.and_then(|text| serde_json::from_str(&text).ok()),
            path,
            note_path,
        })
    }

    /// The note, if the settings are still as install left them.
    fn current_note(&self) -> Option<&Note> {
        self.note.as_ref().filter(|note| note.installed == self.current)
    }

    /// The settings without the guard.
    fn original(&self) -> Result<Option<String>, Failure> {
        match (self.current_note(), &self.current) {
            (Some(note), _) => Ok(note.original.clone()),
            (None, Some(text)) => self.agent.without_guard(text, &self.program).map(Some).at(&self.path),
            (None, None) => Ok(None),
        }
    }

    fn settings_change(&self, new: Option<String>) -> FileChange {
        FileChange { path: self.path.clone(), old: self.current.clone(), new }
    }

    fn own_file_changes(&self, setup: &Setup) -> Result<Vec<FileChange>, Failure> {
        let Some(folder) = &self.own_folder else { return Ok(Vec::new()) };
        let mut changes = Vec::new();
        for (name, text) in self.agent.own_files(setup) {
            let path = folder.join(name);
            changes.push(FileChange { old: user_file::read(&path)?, new: Some(text), path });
        }
        Ok(changes)
    }

    /// The settings come last, so that they never name files which are not there yet.
    pub(crate) fn plan_install(&self, setup: &Setup) -> Result<Vec<FileChange>, Failure> {
        let base = self.current_note().map_or(&self.current, |note| &note.original);
        let new = self.agent.with_guard(base.as_deref().unwrap_or_default(), setup).at(&self.path)?;
        let mut changes = self.own_file_changes(setup)?;
        changes.push(self.settings_change(Some(new)));
        changes.retain(|change| change.old != change.new);
        Ok(changes)
    }

    pub(crate) fn plan_uninstall(&self) -> Result<Vec<FileChange>, Failure> {
        let mut changes = vec![self.settings_change(self.original()?)];
        for change in self.own_file_changes(&Setup { command: Vec::new(), confine: false })? {
            changes.push(FileChange { new: None, ..change });
        }
        changes.retain(|change| change.old != change.new);
        Ok(changes)
    }

    pub(crate) fn install(&self, changes: &[FileChange]) -> Result<(), Failure> {
        self.lasting.put_in_place()?;
        if changes.is_empty() {
            return Ok(());
        }
        let mut folders = self.made_folders();
        for path in changes.iter().map(|change| &change.path).chain([&self.note_path]) {
            folders.extend(path.ancestors().skip(1).filter(|folder| !folder.exists()).map(Path::to_path_buf));
        }
        folders.sort_by(|a, b| b.cmp(a));
        folders.dedup();
        let settings = changes.iter().find(|change| change.path == self.path);
        let installed = settings.map_or(&self.current, |change| &change.new).clone();
        let note = serde_json::to_string(&Note { original: self.original()?, installed, folders })?;
        crate::sys::create_private_folder(self.note_path.parent().unwrap_or(&self.note_path)).at(&self.note_path)?;
        user_file::update(&self.note_path, |_| Ok(Some(note)))?;
        write(changes)
    }

    pub(crate) fn uninstall(&self, changes: &[FileChange]) -> Result<(), Failure> {
        write(changes)?;
        let _ = std::fs::remove_file(&self.note_path);
        if let Some(folder) = &self.own_folder {
            let _ = std::fs::remove_dir_all(folder.join("__pycache__"));
        }
        // Only those that are empty again go.
        for folder in self.own_folder.iter().chain(&self.made_folders()) {
            let _ = std::fs::remove_dir(folder);
        }
        Ok(())
    }

    fn made_folders(&self) -> Vec<PathBuf> {
        self.note.as_ref().map(|note| note.folders.clone()).unwrap_or_default()
    }
}

fn write(changes: &[FileChange]) -> Result<(), Failure> {
    for change in changes {
        user_file::replace(&change.path, change.old.as_deref(), change.new.clone())?;
    }
    Ok(())
}
