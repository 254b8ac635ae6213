//! `install` and `uninstall`.
//!
//! Install keeps a note of the settings as they were. If nothing has changed them since, uninstall
//! puts back those very bytes; otherwise it removes saferoot's entries and leaves the rest.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::stable_path::StableProgram;
use crate::agents::agent::{Agent, Settings};
use crate::agents::hook::evidence::Evidence;
use crate::agents::hook::session::RECORDS_FOLDER;
use crate::agents::hook_settings::needs_install;
use crate::agents::options::Setup;
use crate::agents::own_sandbox::Limits;
use crate::environment::Environment;
use crate::error::{At, Failure, OrWarn};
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

/// A settings file as it is now, and what an earlier install noted about it.
struct SettingsFile {
    path: PathBuf,
    current: Option<String>,
    note_path: PathBuf,
    note: Option<Note>,
}

impl SettingsFile {
    fn read(guard: &Guard, path: PathBuf) -> Result<Self, Failure> {
        // The settings can hold keys, so their copy lives where agents cannot read.
        let name = sha256_hex(path.as_os_str().as_encoded_bytes());
        let note_path = guard.environment().state_folder()?.join(format!("install-{}.json", &name[..16]));
        let note = user_file::read(&note_path)?
            .and_then(|text| serde_json::from_str(&text).or_warn("the install's note is ignored", &note_path));
        Ok(Self { current: user_file::read(&path)?, path, note_path, note })
    }

    fn with_text(&self, text: Option<&String>) -> Settings {
        Settings { path: self.path.clone(), text: text.cloned().unwrap_or_default() }
    }

    /// The text before any install. `stripped` is the present one, less saferoot's entries.
    fn original(&self, stripped: String) -> Option<String> {
        let is_named_for_us = self.path.file_stem().is_some_and(|stem| stem == "saferoot");
        match &self.note {
            _ if is_named_for_us => None,
            Some(note) if note.installed == self.current => note.original.clone(),
            _ => self.current.as_ref().map(|_| stripped),
        }
    }

    fn change_to(&self, new: Option<String>) -> FileChange {
        FileChange { path: self.path.clone(), old: self.current.clone(), new }
    }
}

/// One agent's settings, and saferoot's files among them.
pub(crate) struct Installer<'a> {
    guard: &'a Guard,
    pub(crate) agent: &'a dyn Agent,
    /// Names the agent, and the profile if it is not the one in use.
    pub(crate) name: String,
    pub(super) environment: Environment,
    program: String,
    files: Vec<SettingsFile>,
    own_folder: PathBuf,
}

impl<'a> Installer<'a> {
    pub(crate) fn new(guard: &'a Guard, agent: &'a dyn Agent) -> Result<Self, Failure> {
        Self::of_profile(guard, agent, agent.name().to_owned(), guard.environment().clone())
    }

    /// One for the profile in use, and then one for each other.
    pub(crate) fn for_each_profile(guard: &'a Guard, agent: &'a dyn Agent) -> Vec<Result<Self, Failure>> {
        let others = agent.other_profiles(guard.environment()).into_iter();
        let others = others.map(|(name, at)| Self::of_profile(guard, agent, format!("{} -p {name}", agent.name()), at));
        [Self::new(guard, agent)].into_iter().chain(others).collect()
    }

    fn of_profile(
        guard: &'a Guard,
        agent: &'a dyn Agent,
        name: String,
        environment: Environment,
    ) -> Result<Self, Failure> {
        let paths = agent.spec().settings_paths(&environment)?;
        Ok(Self {
            guard,
            agent,
            name,
            program: guard.environment().own_program()?,
            files: paths.into_iter().map(|path| SettingsFile::read(guard, path)).collect::<Result<_, _>>()?,
            own_folder: agent.spec().own_folder(&environment)?,
            environment,
        })
    }

    pub(super) fn settings(&self) -> Vec<Settings> {
        self.files.iter().map(|file| file.with_text(file.current.as_ref())).collect()
    }

    /// What is installed now.
    pub(crate) fn installed(&self) -> Result<Option<Setup>, Failure> {
        self.agent.installed(&self.settings(), &self.own_folder, &self.program)
    }

    /// Each settings file without the guard.
    fn originals(&self) -> Result<Vec<Option<String>>, Failure> {
        let mut stripped = self.settings();
        self.agent.remove_guard(&mut stripped, &self.own_folder, &self.program)?;
        if let Some(Note { original, installed: Some(installed), .. }) = &self.files[0].note {
            self.agent.remove_sandbox(&mut stripped[0], original.as_deref().unwrap_or_default(), installed)?;
        }
        Ok(self.files.iter().zip(stripped).map(|(file, stripped)| file.original(stripped.text)).collect())
    }

    /// Fails unless the install is what this program writes for `setup`.
    pub(super) fn require_as_written(&self, setup: &Setup) -> Result<(), Failure> {
        self.agent.require_as_written(&self.settings(), &self.own_folder, setup)?;
        if setup.options.is_by_agent() {
            let mut wanted = self.settings();
            self.agent.add_sandbox(&mut wanted, &Limits::of(self.guard, setup))?;
            if wanted.iter().zip(self.settings()).any(|(wanted, present)| wanted.text != present.text) {
                return Err(needs_install("its sandbox settings are behind the policy, or have been changed"));
            }
        }
        match self.own_file_changes(setup)?.iter().find(|file| file.old != file.new) {
            Some(file) => Err(needs_install("it is missing, or is not as `install` writes it").at(&file.path)),
            None => Ok(()),
        }
    }

    /// What saferoot's own files need, to be as `setup` has them.
    fn own_file_changes(&self, setup: &Setup) -> Result<Vec<FileChange>, Failure> {
        let mut changes = Vec::new();
        for (path, new) in self.agent.own_files(&self.environment, setup)? {
            changes.push(FileChange { old: user_file::read(&path)?, new, path });
        }
        Ok(changes)
    }

    /// The settings come after the new files and before the removals, so that they never name a missing file.
    pub(crate) fn plan_install(&self, setup: &Setup) -> Result<Vec<FileChange>, Failure> {
        let originals = self.originals()?;
        let mut settings: Vec<_> =
            self.files.iter().zip(&originals).map(|(file, text)| file.with_text(text.as_ref())).collect();
        self.agent.add_guard(&mut settings, &self.own_folder, setup)?;
        if setup.options.is_by_agent() {
            self.agent.add_sandbox(&mut settings, &Limits::of(self.guard, setup))?;
        }
        let mut changes = self.own_file_changes(setup)?;
        changes.extend(self.files.iter().zip(settings).map(|(file, new)| file.change_to(Some(new.text))));
        changes.sort_by_key(|change| change.new.is_none());
        changes.retain(|change| change.old != change.new);
        Ok(changes)
    }

    pub(crate) fn plan_uninstall(&self) -> Result<Vec<FileChange>, Failure> {
        let mut changes: Vec<_> =
            self.files.iter().zip(self.originals()?).map(|(file, text)| file.change_to(text)).collect();
        for change in self.own_file_changes(&Setup::default())? {
            changes.push(FileChange { new: None, ..change });
        }
        changes.retain(|change| change.old != change.new);
        Ok(changes)
    }

    pub(crate) fn install(&self, changes: &[FileChange]) -> Result<(), Failure> {
        StableProgram::of(self.guard)?.put_in_place()?;
        if !changes.is_empty() {
            self.note_originals(changes)?;
            write(changes)?;
        }
        self.evidence().start_afresh();
        Ok(())
    }

    pub(super) fn evidence(&self) -> Evidence {
        Evidence::within(&self.own_folder)
    }

    fn note_originals(&self, changes: &[FileChange]) -> Result<(), Failure> {
        let mut folders = self.made_folders();
        let records = self.own_folder.join(RECORDS_FOLDER);
        for path in changes.iter().map(|change| &change.path).chain([&self.files[0].note_path, &records]) {
            folders.extend(path.ancestors().skip(1).filter(|folder| !folder.exists()).map(Path::to_path_buf));
        }
        folders.sort_by(|a, b| b.cmp(a));
        folders.dedup();
        for (file, original) in self.files.iter().zip(self.originals()?) {
            let change = changes.iter().find(|change| change.path == file.path);
            let installed = change.map_or(&file.current, |change| &change.new).clone();
            let note = serde_json::to_string(&Note { original, installed, folders: folders.clone() })?;
            crate::sys::create_private_folder(file.note_path.parent().unwrap_or(&file.note_path)).at(&file.note_path)?;
            user_file::update(&file.note_path, |_| Ok(Some(note)))?;
        }
        Ok(())
    }

    pub(crate) fn uninstall(&self, changes: &[FileChange]) -> Result<(), Failure> {
        write(changes)?;
        for file in &self.files {
            if file.note_path.exists() {
                std::fs::remove_file(&file.note_path).or_warn("the install's note was not removed", &file.note_path);
            }
        }
        for made_in_use in ["__pycache__", RECORDS_FOLDER] {
            let folder = self.own_folder.join(made_in_use);
            if folder.exists() {
                std::fs::remove_dir_all(&folder).or_warn("a folder of the install was not removed", &folder);
            }
        }
        let inner = changes
            .iter()
            .filter_map(|change| change.path.parent())
            .filter(|folder| folder.starts_with(&self.own_folder));
        // Only those that are empty again go.
        for folder in inner.chain([&*self.own_folder]).chain(self.made_folders().iter().map(PathBuf::as_path)) {
            let _ = std::fs::remove_dir(folder);
        }
        Ok(())
    }

    fn made_folders(&self) -> Vec<PathBuf> {
        self.files[0].note.as_ref().map(|note| note.folders.clone()).unwrap_or_default()
    }
}

fn write(changes: &[FileChange]) -> Result<(), Failure> {
    for change in changes {
        user_file::replace(&change.path, change.old.as_deref(), change.new.clone())?;
        #[cfg(unix)]
        if change.new.as_ref().is_some_and(|text| text.starts_with("#!")) {
            std::fs::set_permissions(&change.path, std::os::unix::fs::PermissionsExt::from_mode(0o700))
                .at(&change.path)?;
        }
    }
    Ok(())
}
