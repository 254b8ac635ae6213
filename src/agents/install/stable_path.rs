//! A path to this program that an agent's settings can hold for good. With a missing one, every call is blocked.

use std::fs;
use std::path::{Path, PathBuf};

use crate::environment::Environment;
use crate::error::{At, Code, Failure};
use crate::guard::Guard;
use crate::text::utf8;

/// Folders that package runners unpack into, and empty when they like.
const CACHES: [&str; 6] = [".cache", "Caches", "_npx", "npm-cache", "archive-v", "bunx-"];

pub(crate) struct StableProgram {
    running: PathBuf,
    /// Set if the running program will not outlast an upgrade or a cache clean.
    copy: Option<PathBuf>,
}

impl StableProgram {
    pub(crate) fn of(guard: &Guard) -> Result<Self, Failure> {
        let running = PathBuf::from(guard.environment().own_program()?);
        let copy = is_fleeting(&running, guard.environment()).then(|| place_for_copy(guard.environment()));
        Ok(Self { running, copy: copy.transpose()? })
    }

    pub(crate) fn path(&self) -> String {
        utf8(self.copy.as_ref().unwrap_or(&self.running)).into_string()
    }

    /// Makes the copy, if one is needed. An older one is replaced in one step, since hooks may be running it.
    pub(crate) fn put_in_place(&self) -> Result<(), Failure> {
        let Some(copy) = self.copy.as_ref().filter(|copy| **copy != self.running) else { return Ok(()) };
        let folder = copy.parent().unwrap_or(copy);
        fs::create_dir_all(folder).at(folder)?;
        let staged = tempfile::NamedTempFile::new_in(folder).at(folder)?;
        fs::copy(&self.running, staged.path()).at(copy)?;
        crate::sys::sync(staged.as_file()).at(copy)?;
        staged.into_temp_path().persist(copy).map_err(|failed| failed.error).at(copy)
    }
}

fn is_fleeting(program: &Path, environment: &Environment) -> bool {
    let is_cache = |name: &str| CACHES.iter().any(|cache| name.starts_with(cache));
    let mut folders = program.parent().into_iter().flatten().map(|name| name.to_string_lossy());
    let moved_caches = ["XDG_CACHE_HOME", "UV_CACHE_DIR"].map(|name| environment.path(name));
    folders.any(|name| is_cache(&name) || name.contains(env!("CARGO_PKG_VERSION")))
        || moved_caches.iter().flatten().any(|cache| program.starts_with(cache))
}

fn place_for_copy(environment: &Environment) -> Result<PathBuf, Failure> {
    let data = environment.path("XDG_DATA_HOME").or_else(|| Some(environment.home()?.join(".local/share")));
    let data =
        data.ok_or_else(|| Failure::new(Code::Config, "saferoot runs from a cache, and has no home to stay in"))?;
    Ok(data.join("saferoot").join(format!("saferoot{}", std::env::consts::EXE_SUFFIX)))
}
