//! What saferoot knows of the process it runs in.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Component, Path, PathBuf};

use crate::error::{Code, Failure};
use crate::sys;

pub(crate) const SAFE_ROOT_VARIABLE: &str = "HERMES_WRITE_SAFE_ROOT";

/// A working directory and environment variables, read once.
///
/// A guard consults nothing else but the account's real home, so a test or a multi-user server can build its own.
///
/// ```
/// use saferoot::Environment;
///
/// let environment = Environment::new("/srv/app")
///     .with_var("HOME", "/home/sam")
///     .with_var("HERMES_WRITE_SAFE_ROOT", "/srv/app");
/// # let _ = environment;
/// ```
#[derive(Clone)]
pub struct Environment {
    pub(crate) cwd: PathBuf,
    pub(crate) vars: BTreeMap<OsString, OsString>,
    /// The home in the account database, which stays protected when `HOME` is moved.
    pub(crate) account_home: Option<PathBuf>,
    pub(crate) binary: Option<PathBuf>,
}

impl Environment {
    /// An environment with no variables. `working_directory` must be absolute.
    pub fn new(working_directory: impl Into<PathBuf>) -> Self {
        Self { cwd: working_directory.into(), vars: BTreeMap::new(), account_home: None, binary: None }
    }

    /// The running process's directory, variables, account and executable.
    pub fn from_process() -> Result<Self, Failure> {
        let cwd = std::env::current_dir().map_err(|error| Failure::io("the working directory", &error))?;
        Ok(Self {
            cwd,
            vars: std::env::vars_os().collect(),
            account_home: sys::account_home(None),
            binary: std::env::current_exe().ok().map(as_it_was_started),
        })
    }

    /// Sets one variable.
    #[must_use]
    pub fn with_var(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.vars.insert(name.into(), value.into());
        self
    }

    /// Names the `saferoot` command, for a guard inside another program. It is protected as the running
    /// executable otherwise is, and `Guard::command` starts it.
    #[must_use]
    pub fn with_program(mut self, program: impl AsRef<Path>) -> Self {
        self.binary = Some(self.absolute(program.as_ref()));
        self
    }

    /// Replaces the working directory. A relative one is taken from the current one.
    #[must_use]
    pub fn with_working_directory(mut self, directory: impl AsRef<Path>) -> Self {
        self.cwd = self.absolute(directory.as_ref());
        self
    }

    /// A variable's value. Empty counts as unset.
    pub(crate) fn var(&self, name: &str) -> Option<&OsStr> {
        // Windows has `Path`, and ignores the case.
        let in_any_case =
            || cfg!(windows).then(|| self.vars.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)))?;
        self.vars
            .get(OsStr::new(name))
            .or_else(|| Some(in_any_case()?.1))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    /// A variable's value, trimmed. Blank counts as unset.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.var(name)?.to_str().map(str::trim).filter(|value| !value.is_empty())
    }

    /// A variable that names one place.
    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.var(name).map(|value| self.absolute(Path::new(value)))
    }

    /// A variable that lists places, as `PATH` does.
    pub(crate) fn paths(&self, name: &str) -> Vec<PathBuf> {
        let listed = self.var(name).into_iter().flat_map(std::env::split_paths);
        listed.filter(|path| !path.as_os_str().is_empty()).map(|path| self.absolute(&path)).collect()
    }

    pub(crate) fn home(&self) -> Option<PathBuf> {
        let named = self.var("HOME").or_else(|| self.var("USERPROFILE"));
        named
            .map(|home| self.as_git_bash_reads(home.as_ref()).unwrap_or_else(|| self.cwd.join(home)))
            .or_else(|| self.account_home.clone())
    }

    /// Every folder that `~` may stand for in a rule.
    pub(crate) fn homes(&self) -> Vec<PathBuf> {
        let homes = [
            self.home(),
            self.path("HERMES_REAL_HOME"),
            if cfg!(windows) { self.path("USERPROFILE") } else { None },
            self.account_home.clone(),
        ];
        homes.into_iter().flatten().collect()
    }

    /// The journal's folder, where saferoot keeps all of its own state.
    pub(crate) fn state_folder(&self) -> Result<PathBuf, Failure> {
        let named = self.path("SAFEROOT_STATE_DIR").or_else(|| self.path("XDG_STATE_HOME"));
        match named.or_else(|| Some(self.home()?.join(".local/state"))) {
            Some(state) => Ok(state.join("saferoot.journal")),
            None => Err(Failure::new(Code::Journal, "the journal has no place: set HOME or SAFEROOT_STATE_DIR")),
        }
    }

    /// The path of the `saferoot` command.
    pub(crate) fn own_program(&self) -> Result<String, Failure> {
        match &self.binary {
            Some(binary) => Ok(crate::text::utf8(binary).into_string()),
            None => Err(Failure::new(Code::Io, "saferoot cannot find its own program")),
        }
    }

    /// `HERMES_HOME`, else Hermes' default.
    pub(crate) fn hermes_home(&self) -> Option<PathBuf> {
        match self.text("HERMES_HOME") {
            Some(home) => Some(self.absolute(Path::new(home))),
            None if cfg!(windows) => Some(self.path("LOCALAPPDATA")?.join("hermes")),
            None => Some(self.home()?.join(".hermes")),
        }
    }

    /// The active Hermes home and, when that is a profile, the root that holds it.
    pub(crate) fn hermes_homes(&self) -> Vec<PathBuf> {
        let active = self.hermes_home();
        let profiles = active.as_deref().and_then(Path::parent).filter(|parent| parent.ends_with("profiles"));
        let root = profiles.and_then(Path::parent).map(Path::to_path_buf);
        active.into_iter().chain(root).collect()
    }

    /// Expands a leading `~` and anchors a relative path. Links and `..` are left for the resolver.
    pub(crate) fn absolute(&self, path: &Path) -> PathBuf {
        let expanded = split_tilde(path).and_then(|(account, rest)| {
            let home = if account.is_empty() { self.home() } else { sys::account_home(Some(account)) };
            Some(if rest.as_os_str().is_empty() { home? } else { home?.join(rest) })
        });
        expanded.or_else(|| self.as_git_bash_reads(path)).unwrap_or_else(|| self.cwd.join(path))
    }

    fn as_git_bash_reads(&self, path: &Path) -> Option<PathBuf> {
        if !cfg!(windows) {
            return None;
        }
        match path.strip_prefix("/tmp") {
            Ok(rest) => Some(Path::new(self.var("TEMP")?).components().chain(rest.components()).collect()),
            Err(_) => sys::from_git_bash(path.to_str()?).map(PathBuf::from),
        }
    }
}

/// The link by which `executable` was started, if there was one. A package manager keeps that across upgrades.
fn as_it_was_started(executable: PathBuf) -> PathBuf {
    let started = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let candidates = if started.components().count() > 1 {
        std::path::absolute(&started).into_iter().collect()
    } else {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&folders).map(|folder| folder.join(&started)).collect::<Vec<_>>()
    };
    let is_lasting_name = |path: &PathBuf| {
        path.is_absolute()
            && !path.starts_with("/proc")
            && !path.starts_with("/dev")
            && !path.components().any(|part| part == Component::ParentDir)
            && path.is_symlink()
            && dunce::canonicalize(path).is_ok_and(|real| real == executable)
    };
    candidates.into_iter().find(is_lasting_name).unwrap_or(executable)
}

/// Splits `~name/rest` into the account's name, empty for one's own, and the rest.
pub(crate) fn split_tilde(path: &Path) -> Option<(&str, &Path)> {
    if !path.as_os_str().as_encoded_bytes().starts_with(b"~") {
        return None;
    }
    let mut parts = path.components();
    let Component::Normal(first) = parts.next()? else { return None };
    Some((first.to_str()?.strip_prefix('~')?, parts.as_path()))
}

// Variables hold secrets, so their values stay out of logs.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").field("working_directory", &self.cwd).finish_non_exhaustive()
    }
}
