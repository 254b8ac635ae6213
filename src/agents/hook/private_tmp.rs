//! A confined command has a `/tmp` of its own, and the agent's file tools see the real one. This tells
//! the model of a path that means the same to both.

use std::path::{Path, PathBuf};

use crate::agents::options::Options;
use crate::agents::payload::Intent;
use crate::environment::SAFE_ROOT_VARIABLE;
use crate::footer;
use crate::guard::Guard;
use crate::sandbox::{self, Level};
use crate::text::{one_line, utf8};

fn is_in_some_session(path: &Path) -> bool {
    path.to_str()
        .and_then(|path| path.strip_prefix("/tmp/"))
        .is_some_and(|rest| rest.starts_with(sandbox::SESSION_TEMP_PREFIX))
}

/// The session's temp folder, if a change of `paths` may need it.
pub(crate) fn folder_for(guard: &Guard, options: Options, paths: &[PathBuf]) -> Option<PathBuf> {
    let is_needed = options.level() == Some(Level::Full) && paths.iter().any(|path| is_in_some_session(path));
    is_needed.then(|| crate::command::sandbox(guard).session_temp())?
}

/// The session's temp folder, and where in it a command finds `path`.
fn counterpart(guard: &Guard, options: Options, path: &Path) -> Option<(PathBuf, PathBuf)> {
    let rest = path.strip_prefix("/tmp").ok()?;
    if options.level() != Some(Level::Full) || is_in_some_session(path) {
        return None;
    }
    // A command sees the real thing where that holds a root.
    let top = Path::new("/tmp").join(rest.components().next()?);
    if guard.own_project().work_roots()?.iter().any(|root| root.starts_with(&top) || top.starts_with(root)) {
        return None;
    }
    let folder = crate::command::sandbox(guard).session_temp()?;
    let inside = folder.join(rest);
    Some((folder, inside))
}

fn advice(folder: &Path, inside: &Path) -> String {
    // With this link, the long path works in a command too.
    #[cfg(unix)]
    let _ = folder.file_name().map(|name| std::os::unix::fs::symlink(".", folder.join(name)));
    #[cfg(not(unix))]
    let _ = folder;
    footer::remark(format_args!(
        "Commands have a /tmp of their own. In it, this path is {}: use that.",
        one_line(utf8(inside).as_str())
    ))
}

/// Set if a command has made the file that a tool is about to look for in vain.
pub(crate) fn advice_on_read(guard: &Guard, options: Options, intent: &Intent) -> Option<String> {
    let path = match intent {
        Intent::Read(path) => path,
        Intent::Search { paths, .. } => &paths[0],
        _ => return None,
    };
    let (folder, inside) = counterpart(guard, options, path)?;
    // An empty file or a folder may be only where something of the real `/tmp` is laid over.
    (inside.exists() && (!path.exists() || inside.metadata().is_ok_and(|found| found.is_file() && found.len() > 0)))
        .then(|| advice(&folder, &inside))
}

/// `refusal`, with where the model can put a temp file instead.
pub(crate) fn with_advice_on_write(guard: &Guard, options: Options, paths: &[PathBuf], refusal: String) -> String {
    // The session's temp folder does not widen that variable.
    let is_writable = |(folder, _): &(PathBuf, PathBuf)| {
        guard.roots().iter().all(|roots| roots.source != SAFE_ROOT_VARIABLE || roots.admits(folder))
    };
    match paths.iter().find_map(|path| counterpart(guard, options, path)).filter(is_writable) {
        Some((folder, inside)) => format!("{refusal}\n{}", advice(&folder, &inside)),
        None => refusal,
    }
}
