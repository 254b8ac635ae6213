//! The temp folder of a confined command. A session keeps one from each command to the next.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Sandbox;
use super::tools::TOOLS;
use crate::error::{Code, Failure, OrWarn};
use crate::run_lock::is_unused;
use crate::sys;

pub(crate) const SESSION_PREFIX: &str = "saferoot-session-";

const RUN_PREFIX: &str = "saferoot-run-";

pub(super) struct Temp {
    pub(super) path: PathBuf,
    pub(super) outlasts_command: bool,
}

impl Temp {
    pub(super) fn new(sandbox: &Sandbox<'_>) -> Result<Self, Failure> {
        match sandbox.session_temp() {
            Some(path) => Ok(Self { path, outlasts_command: true }),
            None => Ok(Self { path: private_folder()?.keep(), outlasts_command: false }),
        }
    }
}

/// What a command has left in its temp folder since `start`, less tools' litter and the places of mounts.
pub(super) fn left_in(temp: &Path, start: SystemTime) -> Vec<PathBuf> {
    let is_work = |entry: &fs::DirEntry| {
        let (name, Ok(found)) = (entry.file_name().to_string_lossy().into_owned(), entry.metadata()) else {
            return false;
        };
        let is_litter = TOOLS.litter.iter().any(|start| name.starts_with(start)) || name.ends_with(".lock");
        let has_content = if found.is_dir() {
            fs::read_dir(entry.path()).is_ok_and(|mut it| it.next().is_some())
        } else {
            found.len() > 0
        };
        // File times are coarser than the clock.
        !is_litter && has_content && found.modified().is_ok_and(|time| time + Duration::from_millis(10) >= start)
    };
    let mut left =
        Vec::from_iter(fs::read_dir(temp).into_iter().flatten().flatten().filter(is_work).map(|entry| entry.path()));
    left.sort();
    left
}

/// In `/tmp` where that works, since `TMPDIR` may lie in the project.
pub(super) fn private_folder() -> Result<tempfile::TempDir, Failure> {
    let create = |parent: &Path| {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        builder.prefix(RUN_PREFIX).tempdir_in(parent)
    };
    create(Path::new("/tmp"))
        .or_else(|_| create(&std::env::temp_dir()))
        // All that an agent's own read-only sandbox leaves.
        .or_else(|error| create(Path::new("/dev/shm")).or(Err(error)))
        .map_err(|error| Failure::new(Code::Io, format!("no temp folder can be made: {error}")))
}

impl Sandbox<'_> {
    /// The session's temp folder. It is made if it is missing.
    pub(crate) fn session_temp(&self) -> Option<PathBuf> {
        let journal = self.project.environment().state_folder().ok()?;
        let owner = sys::ambient_lstat(&journal).ok()?.owner.0;
        let key = format!("{:?}", (self.session?, journal, self.project.work_roots()));
        let path =
            Path::new("/tmp").join(format!("{SESSION_PREFIX}{}", &crate::text::sha256_hex(key.as_bytes())[..24]));
        if sys::ambient_lstat(&path).is_err() {
            remove_unused(owner);
            sys::create_private_folder(&path).ok()?;
        }
        // Anyone could have taken the name.
        let is_ours = is_private_folder(&path, owner);
        if is_ours {
            let _ = fs::File::open(&path).and_then(|folder| folder.set_modified(SystemTime::now()));
        }
        is_ours.then_some(path)
    }

    /// Whether this is the session's first mention of something. With no session, or no place for a mark, each is.
    pub(super) fn is_first_mention(&self, what: &str) -> bool {
        let Some(session) = self.session else { return true };
        let name = format!(".saferoot-told-{what}-{}", &crate::text::sha256_hex(session.as_bytes())[..16]);
        let mark = self.session_temp().unwrap_or_else(std::env::temp_dir).join(name);
        !fs::File::create_new(mark).is_err_and(|error| error.kind() == std::io::ErrorKind::AlreadyExists)
    }
}

fn is_private_folder(path: &Path, owner: u32) -> bool {
    sys::ambient_lstat(path)
        .is_ok_and(|stat| stat.kind == sys::Kind::Folder && stat.owner.0 == owner && stat.mode & 0o077 == 0)
}

pub(super) fn remove_unused(owner: u32) {
    for entry in fs::read_dir("/tmp").into_iter().flatten().flatten() {
        let is_sessions = [SESSION_PREFIX, RUN_PREFIX]
            .iter()
            .any(|start| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()));
        if is_sessions && is_unused(&entry.path()) && is_private_folder(&entry.path(), owner) {
            fs::remove_dir_all(entry.path()).or_warn("an unused temp folder was not removed", &entry.path());
        }
    }
}
