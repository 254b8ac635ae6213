//! `install` and `uninstall`.
//!
//! Install keeps a note of the settings as they were. If nothing has changed them since, uninstall
//! puts back those very bytes; otherwise it removes saferoot's entries and leaves the rest.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Agent, settings};
use crate::change::Fingerprint;
use crate::environment::Environment;
use crate::error::{At, Code, Failure};
use crate::guard::Guard;
use crate::settings::user_file;
use crate::text::{shell_words, utf8};

/// How long the plugin waits for an answer. A large search takes the longest.
const PLUGIN_TIMEOUT_SECONDS: u64 = 120;
pub(super) const PLUGIN_SETTINGS: &str = "settings.json";
pub(super) const PLUGIN_FILES: [(&str, &str); 2] =
    [("__init__.py", include_str!("plugin/__init__.py")), ("plugin.yaml", include_str!("plugin/plugin.yaml"))];

/// What to record in the installed hook or plugin.
pub(crate) struct Setup {
    /// saferoot's own flags, with absolute paths.
    pub(crate) flags: Vec<String>,
    pub(crate) confine: bool,
}

/// One file's text before and after. `None` is no file.
pub(crate) struct FileChange {
    pub(crate) path: PathBuf,
    pub(crate) old: Option<String>,
    pub(crate) new: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Note {
    original: Option<String>,
    installed: Option<String>,
    /// The folders that install made, deepest first.
    folders: Vec<PathBuf>,
}

pub(super) fn settings_path(agent: Agent, environment: &Environment) -> Result<PathBuf, Failure> {
    let in_home = |folder: &str| environment.home().map(|home| home.join(folder));
    let (folder, name) = match agent {
        Agent::Hermes => return crate::settings::hermes::path(environment),
        Agent::ClaudeCode => (environment.path("CLAUDE_CONFIG_DIR").or_else(|| in_home(".claude")), "settings.json"),
        Agent::Codex => (environment.path("CODEX_HOME").or_else(|| in_home(".codex")), "hooks.json"),
        Agent::Gemini => (
            environment.path("GEMINI_CLI_HOME").map(|home| home.join(".gemini")).or_else(|| in_home(".gemini")),
            "settings.json",
        ),
    };
    folder.map(|folder| folder.join(name)).ok_or_else(|| Failure::new(Code::Config, "set HOME"))
}

pub(super) fn plugin_folder(environment: &Environment) -> Result<PathBuf, Failure> {
    Ok(crate::settings::hermes::home(environment)?.join("plugins").join(settings::PLUGIN_NAME))
}

/// The settings can hold keys, so their copy lives where agents cannot read.
fn note_path(guard: &Guard, settings: &Path) -> Result<PathBuf, Failure> {
    let name = Fingerprint::of(settings.as_os_str().as_encoded_bytes()).sha256;
    Ok(guard.journal_folder()?.join(format!("install-{}.json", &name[..16])))
}

/// Installs with a `setup`, and uninstalls with none. Returns the files that change.
pub(crate) fn apply(
    guard: &Guard,
    agent: Agent,
    setup: Option<&Setup>,
    dry_run: bool,
) -> Result<Vec<FileChange>, Failure> {
    let environment = guard.environment();
    let path = settings_path(agent, environment)?;
    let (old, note_path) = (user_file::read(&path)?, note_path(guard, &path)?);
    let note: Option<Note> = user_file::read(&note_path)?.and_then(|text| serde_json::from_str(&text).ok());
    let binary =
        environment.binary.as_deref().ok_or_else(|| Failure::new(Code::Io, "saferoot cannot find its own program"))?;
    let command = setup.map(|setup| [&[utf8(binary).into_string()], &setup.flags[..]].concat());
    let edit = |text: &Option<String>, command: Option<&Vec<String>>| {
        let before = text.as_deref().unwrap_or_default();
        let after = match agent {
            Agent::Hermes => settings::with_plugin(before, command.is_some()),
            _ => settings::with_hooks(
                agent,
                utf8(binary).as_str(),
                before,
                command.map(|words| shell_words(words)).as_deref(),
            ),
        };
        after.map(|after| if after == before { text.clone() } else { Some(after) }).at(&path)
    };
    let original = note
        .as_ref()
        .filter(|note| note.installed == old)
        .map_or_else(|| edit(&old, None), |note| Ok(note.original.clone()))?;
    let is_first = note.is_none()
        && agent == Agent::Hermes
        && !settings::is_plugin_enabled(&crate::settings::yaml::parse(old.as_deref().unwrap_or_default())?)?;
    let original = if is_first { old.clone() } else { original };
    let new = match &command {
        Some(_) if agent == Agent::Hermes => edit(&old, command.as_ref())?,
        Some(_) => edit(&original, command.as_ref())?,
        None => original.clone(),
    };

    let mut changes = Vec::new();
    if agent == Agent::Hermes {
        let own = format!(
            "{:#}\n",
            json!({"command": command, "confine": setup.is_some_and(|setup| setup.confine), "timeout": PLUGIN_TIMEOUT_SECONDS})
        );
        for (name, text) in [(PLUGIN_SETTINGS, own.as_str())].into_iter().chain(PLUGIN_FILES) {
            let path = plugin_folder(environment)?.join(name);
            changes.push(FileChange { old: user_file::read(&path)?, new: setup.map(|_| text.to_owned()), path });
        }
    }
    // The plugin is enabled only while its files are there.
    changes.insert(if setup.is_some() { changes.len() } else { 0 }, FileChange { path, old, new: new.clone() });
    changes.retain(|change| change.old != change.new);
    if dry_run {
        return Ok(changes);
    }

    let mut folders = note.map(|note| note.folders).unwrap_or_default();
    if setup.is_some() && !changes.is_empty() {
        let needed =
            changes.iter().map(|change| &change.path).chain([&note_path]).flat_map(|path| path.ancestors().skip(1));
        folders.extend(needed.filter(|folder| !folder.exists()).map(Path::to_path_buf));
        folders.sort_by(|a, b| b.cmp(a));
        folders.dedup();
        crate::sys::create_private_folder(guard.journal_folder()?).at(&note_path)?;
        let text = serde_json::to_string(&Note { original, installed: new, folders: folders.clone() })?;
        user_file::update(&note_path, |_| Ok(Some(text)))?;
    }
    for change in &changes {
        let unchanged = |now: Option<&str>| now == change.old.as_deref();
        user_file::update(&change.path, |now| {
            if unchanged(now) { Ok(change.new.clone()) } else { Err(crate::resolve::changed_meanwhile()) }
        })?;
    }
    if setup.is_none() {
        let _ = std::fs::remove_file(&note_path);
        if agent == Agent::Hermes {
            let _ = std::fs::remove_dir_all(plugin_folder(environment)?.join("__pycache__"));
            folders.insert(0, plugin_folder(environment)?);
        }
        // Only those that are empty again go.
        folders.iter().for_each(|folder| drop(std::fs::remove_dir(folder)));
    }
    Ok(changes)
}
