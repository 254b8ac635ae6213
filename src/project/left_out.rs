//! What checkpoints and the searches for secrets pass over. The names are data, in `left-out.toml`.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::decision::Access;
use crate::policy::Policy;
use crate::sys::Kind;

#[derive(Deserialize)]
struct LeftOut {
    rules: Vec<String>,
    names: Vec<String>,
    folders: Vec<String>,
    caches: Vec<String>,
    markers: Vec<String>,
    agent_state: Vec<String>,
    environment_markers: Vec<String>,
    environment_entries: Vec<String>,
}

static LEFT_OUT: LazyLock<LeftOut> =
    LazyLock::new(|| toml::from_str(include_str!("left-out.toml")).expect("left-out.toml is valid"));

fn has(names: &[String], name: &[u8]) -> bool {
    names.iter().any(|known| known.as_bytes() == name)
}

/// Whether an entry with this name leaves its whole folder out.
pub(crate) fn is_marker(name: &[u8]) -> bool {
    has(&LEFT_OUT.markers, name)
}

/// Whether a granted folder is one that nobody keeps work in.
pub(super) fn is_disposable(folder: &Path) -> bool {
    let is_systems = ["/", "/tmp", "/var/tmp"].iter().any(|own| folder == Path::new(own))
        || ["/dev", "/proc", "/sys", "/run"].iter().any(|own| folder.starts_with(own));
    let is_cache =
        folder.iter().any(|name| name == ".cache" || name == "Caches" || is_rebuilt(name.as_encoded_bytes()));
    is_systems || is_cache || folder.join("CACHEDIR.TAG").exists()
}

/// Below the home.
pub(super) fn agent_state() -> impl Iterator<Item = &'static str> {
    LEFT_OUT.agent_state.iter().map(String::as_str)
}

/// Whether a tool can build a folder with these entries again, all of it.
pub(crate) fn can_be_rebuilt(folder: &Path, names: &[Vec<u8>]) -> bool {
    let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
    let is_in_environment = |parent: &Path| {
        LEFT_OUT.environment_markers.iter().any(|marker| crate::sys::ambient_lstat(&parent.join(marker)).is_ok())
    };
    if is_rebuilt(name) || (has(&LEFT_OUT.environment_entries, name) && folder.parent().is_some_and(is_in_environment))
    {
        return true;
    }
    if names.iter().any(|name| has(&LEFT_OUT.environment_markers, name)) {
        return names.iter().all(|name| has(&LEFT_OUT.environment_entries, name));
    }
    names.iter().any(|name| is_marker(name))
}

/// Whether a folder of this name is version control's own, or one that a tool can build again.
pub(super) fn is_left_out_folder(name: &[u8]) -> bool {
    has(&LEFT_OUT.names, name) || is_rebuilt(name)
}

pub(super) fn is_kernels(folder: &Path, name: &OsStr) -> bool {
    folder.parent().is_none() && ["proc", "sys", "dev"].iter().any(|own| name == *own)
}

/// Whether a folder that is left out comes back by itself, with no download or long build.
pub(crate) fn is_cache(folder: &Path) -> bool {
    has(&LEFT_OUT.caches, folder.file_name().unwrap_or_default().as_encoded_bytes())
}

pub(crate) fn is_rebuilt(name: &[u8]) -> bool {
    has(&LEFT_OUT.folders, name)
}

/// Whether a checkpoint passes over this entry.
pub(crate) fn is_left_out(policy: &Policy, path: &Path, kind: Kind) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let is_guards_own = || {
        let rule = policy.denial_of(path, kind == Kind::Folder, Access::Write).map(|hit| policy.rule(hit));
        rule.is_some_and(|rule| rule.locked && LEFT_OUT.rules.contains(&rule.id))
    };
    kind == Kind::Special || (kind == Kind::Folder && has(&LEFT_OUT.names, name)) || is_guards_own()
}

/// Whether a file is named as a program's log is. A checkpoint covers it, but no person's work is expected there.
pub(crate) fn is_log(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "log") || path.ends_with("nohup.out")
}
