//! Reads a command's output for an error that confinement caused. A path counts only if the layout
//! really stands in its way, so that an ordinary failure gets no hint.

use std::path::{Path, PathBuf};

use super::tools::{Need, TOOLS};
use crate::decision::{Access, Verdict};
use crate::project::{Project, granted_places};
use crate::resolve::Expect;
use crate::sandbox::plan::layout::Layout;
use crate::sandbox::plan::stand_in::StandIn;
use crate::sys;

const MOST_ERRORS_READ: usize = 50;
/// Some tools name the path a few lines above its error.
const LINES_ABOVE: usize = 4;
const MOST_PATHS_ABOVE: usize = 4;
const MOST_PATHS_TRIED: usize = 12;

pub(super) enum Cause {
    /// With the folder to grant.
    Outside {
        path: PathBuf,
        folder: PathBuf,
    },
    Covered {
        path: PathBuf,
        access: Access,
    },
    Pinned {
        folder: PathBuf,
        holds: PathBuf,
    },
    Lacked(&'static Need),
    Socket(PathBuf),
    /// A connection was denied, and the error named no path.
    SomeSocket,
    MissingCache(PathBuf),
    /// A program tried to make a user namespace.
    OwnSandbox,
    /// Root met another user's file.
    NoPrivileges,
    /// The error named no path.
    SomeWrite,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Errno {
    ReadOnly,
    Busy,
    Denied,
}

const SIGNS: [(&str, Errno); 6] = [
    ("ead-only file system", Errno::ReadOnly),
    ("EROFS", Errno::ReadOnly),
    ("esource busy", Errno::Busy),
    ("EBUSY", Errno::Busy),
    ("ermission denied", Errno::Denied),
    ("EACCES", Errno::Denied),
];

/// A command that succeeded has coped with what it could not read, so only a lost write counts there.
pub(super) fn cause(project: &Project, layout: &Layout, output: &[u8], has_failed: bool) -> Option<Cause> {
    let output = String::from_utf8_lossy(output);
    if let Some(cause) = by_signs(project, layout, &output).filter(|_| has_failed) {
        return Some(cause);
    }
    let lines: Vec<&str> = output.split(['\n', '\r']).collect();
    let errors =
        lines.iter().enumerate().rev().filter_map(|(number, line)| {
            SIGNS.iter().find_map(|&(sign, errno)| Some((number, line.find(sign)?, errno)))
        });
    let mut is_any_read_only = false;
    for (number, at, errno) in errors.take(MOST_ERRORS_READ) {
        is_any_read_only |= errno == Errno::ReadOnly;
        let (before, after) = lines[number].split_at(at);
        // A sign leaves out its first letter, which may have either case.
        let before = before.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let above = lines[number.saturating_sub(LINES_ABOVE)..number].iter().rev().flat_map(|line| named_paths(line));
        let mut names = [named_paths(after), named_paths(before)].concat();
        if !names.iter().any(|name| name.contains('/')) {
            names.extend(above.filter(|name| name.contains('/')).take(MOST_PATHS_ABOVE));
        }
        let makes_folder = ["mkdir", "directory"].iter().any(|word| lines[number].contains(word));
        let found =
            names.iter().take(MOST_PATHS_TRIED).find_map(|name| at_path(project, layout, name, errno, makes_folder));
        match found {
            Some(Cause::Covered { access: Access::Read, .. }) if !has_failed => {}
            Some(cause) => return Some(cause),
            None => {}
        }
    }
    if has_failed { without_path(project, layout, &output, is_any_read_only) } else { None }
}

/// A tool's own words say more than the path in its error, which may be that of a lock file.
fn by_signs(project: &Project, layout: &Layout, output: &str) -> Option<Cause> {
    if ["uid map", "uid_map", "/setgroups", "No usable sandbox"].iter().any(|sign| output.contains(sign)) {
        return Some(Cause::OwnSandbox);
    }
    let mut caches = TOOLS.cache.iter().filter_map(|cache| cache.folder(project.environment()));
    let is_missing = |cache: &PathBuf| {
        cache.to_str().is_some_and(|name| output.contains(name)) && !cache.exists() && !layout.may_write(cache)
    };
    if let Some(cache) = caches.find(is_missing) {
        return Some(Cause::MissingCache(cache));
    }
    let hidden = || layout.hidden.iter().map(|(path, _)| path).chain(&layout.unreadable);
    let is_lacked = |need: &&Need| {
        let places = granted_places(project.environment(), &need.hidden).unwrap_or_default();
        let is_closed =
            |place: PathBuf| hidden().any(|path| path.starts_with(&place)) || is_closed_socket(layout, &place);
        need.signs.iter().any(|sign| output.contains(sign))
            && places.iter().map(|place| project.resolved(place)).any(is_closed)
    };
    TOOLS.need.iter().find(is_lacked).map(Cause::Lacked)
}

fn is_closed_socket(layout: &Layout, path: &Path) -> bool {
    #[cfg(unix)]
    let is_socket = path.metadata().is_ok_and(|found| std::os::unix::fs::FileTypeExt::is_socket(&found.file_type()));
    #[cfg(not(unix))]
    let is_socket = false;
    is_socket && !layout.may_write(path) && !layout.sockets.iter().any(|socket| path.starts_with(socket))
}

/// The cause of a failure whose message names no path that the layout stands in the way of.
fn without_path(project: &Project, layout: &Layout, output: &str, is_any_read_only: bool) -> Option<Cause> {
    let is_bare_denial = |line: &str| {
        let is_of_a_call = ["Errno 13", "os error 13", "connect"].iter().any(|word| line.contains(word));
        line.trim_end().trim_end_matches(" (os error 13)").ends_with("ermission denied")
            && is_of_a_call
            && !line.contains(['/', '\''])
    };
    if output.lines().any(is_bare_denial) {
        return Some(Cause::SomeSocket);
    }
    if is_root() && output.contains("annot change ownership") {
        return Some(Cause::NoPrivileges);
    }
    // Git's message for a push to a folder names neither the path nor the error.
    let failed_write = is_any_read_only || output.contains("unable to create temporary object directory");
    // An agent's own sandbox may lie around this one, and no grant of ours helps there.
    let own = [project.cwd().to_owned(), project.top().join(".git")];
    let is_limited =
        layout.kept_in_tmp.is_some() && own.iter().all(|path| !path.exists() || could_write_unconfined(path));
    (failed_write && is_limited).then_some(Cause::SomeWrite)
}

/// What may be paths in part of a message: the quoted ones first, and the later before the earlier.
fn named_paths(text: &str) -> Vec<&str> {
    let is_quote = |c: char| "'\"`‘’“”".contains(c);
    let mut quoted: Vec<&str> = text.split(is_quote).skip(1).step_by(2).collect();
    quoted.reverse();
    // A shell does not quote a path that has a blank.
    let last_part = text.trim_end().trim_end_matches(':').rsplit(": ").next().unwrap_or_default();
    let spaced = last_part.find(" /").map_or(last_part, |at| &last_part[at + 1..]);
    quoted.extend(
        Some(spaced).filter(|name| name.starts_with('/') && Path::new(name).parent().is_some_and(Path::exists)),
    );
    // A shell starts its messages with its own path.
    let message = text.split_once(": ").filter(|(_, rest)| rest.contains(": ")).map_or(text, |(_, rest)| rest);
    let words = message.rsplit(|c: char| c.is_whitespace() || is_quote(c) || ":,()[]<>\u{1b}".contains(c));
    let mut words = words.filter(|word| !word.is_empty());
    // A bare name is one only where "NAME: error" has it.
    let last = words.next().filter(|word| text.contains(": ") || word.contains(['/', '.']));
    quoted.extend(last.into_iter().chain(words.filter(|word| word.contains(['/', '.']))));
    quoted.retain(|name| !name.is_empty() && name.len() < 4096);
    quoted
}

fn at_path(project: &Project, layout: &Layout, name: &str, errno: Errno, makes_folder: bool) -> Option<Cause> {
    let path = project.resolved(Path::new(name));
    if let Some((hidden, stand_in)) = layout.hidden.iter().find(|(hidden, _)| path.starts_with(hidden)) {
        let is_read = errno == Errno::Denied && matches!(stand_in, StandIn::Folder | StandIn::Closed);
        let access = if is_read { Access::Read } else { Access::Write };
        return (is_read || errno != Errno::Denied).then(|| Cause::Covered { path: hidden.clone(), access });
    }
    if errno == Errno::Denied && is_closed_socket(layout, &path) {
        return Some(Cause::Socket(path));
    }
    if let Some(secret) =
        layout.unreadable.iter().find(|secret| path.starts_with(secret) && path.exists() && errno == Errno::Denied)
    {
        return Some(Cause::Covered { path: secret.clone(), access: Access::Read });
    }
    let mut unwritable = layout.read_only.iter().chain(layout.replaced.keys());
    if let Some(covered) = unwritable.find(|covered| path.starts_with(covered)) {
        return (errno != Errno::Denied).then(|| Cause::Covered { path: covered.clone(), access: Access::Write });
    }
    if errno == Errno::Busy {
        let holds = layout.covered().find(|covered| covered.starts_with(&path) && layout.pinned.contains(&path))?;
        return Some(Cause::Pinned { holds: holds.clone(), folder: path });
    }
    if errno == Errno::Denied && needs_roots_privileges(layout, &path) {
        return Some(Cause::NoPrivileges);
    }
    // With mounts the error is "read-only", and with Landlock alone it is "denied".
    let is_device = sys::ambient_lstat(&path).is_ok_and(|stat| stat.kind == sys::Kind::Special);
    let expected = if layout.kept_in_tmp.is_some() && !is_device { Errno::ReadOnly } else { Errno::Denied };
    let is_private = layout
        .kept_in_tmp
        .as_ref()
        .is_some_and(|kept| path.starts_with("/tmp") && !kept.iter().any(|entry| path.starts_with(entry)));
    let existing = path.ancestors().find(|above| above.exists())?;
    let is_ours = errno == expected && !layout.may_write(&path) && !is_private && could_write_unconfined(existing);
    let first_missing = path.ancestors().take_while(|above| *above != existing).last();
    let folder = match first_missing {
        Some(missing) if makes_folder || missing != path => missing,
        // A home, or all devices, would be far more than is needed.
        _ if is_device
            || path
                .parent()
                .is_some_and(|above| project.environment().homes().iter().any(|home| home.starts_with(above))) =>
        {
            &path
        }
        _ if existing.is_dir() => existing,
        _ => existing.parent()?,
    };
    // In a folder that does not exist yet, it is the folder that a grant must name.
    let blocked = if folder.exists() { &path } else { folder };
    if project.resolver().check(blocked, Access::Write, Expect::Anything).verdict == Verdict::Protected {
        return is_ours.then_some(Cause::Covered { path, access: Access::Write });
    }
    is_ours.then(|| Cause::Outside { folder: folder.to_owned(), path: path.clone() })
}

fn could_write_unconfined(path: &Path) -> bool {
    let (folder, name) = path.parent().zip(path.file_name()).unwrap_or((path, ".".as_ref()));
    sys::open_root(folder).is_ok_and(|folder| sys::require_writable(&folder, name).is_ok())
}

fn is_root() -> bool {
    #[cfg(unix)]
    return nix::unistd::Uid::effective().is_root();
    #[cfg(not(unix))]
    false
}

fn needs_roots_privileges(layout: &Layout, path: &Path) -> bool {
    let existing = path.ancestors().find_map(|above| sys::ambient_lstat(above).ok());
    is_root() && layout.may_write(path) && existing.is_some_and(|stat| stat.owner.0 != 0)
}
