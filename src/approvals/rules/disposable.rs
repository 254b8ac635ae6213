//! What can be deleted without a question: temporary folders, caches and build output.

use std::path::{Path, PathBuf};

use crate::approvals::arguments::is_one_of;
use crate::approvals::catalog::DATA;
use crate::approvals::shell::Command;
use crate::approvals::word::{Word, path_from};
use crate::guard::Guard;
use crate::resolve::{Follow, Resolver};

const CACHE_SIGNATURE: &str = "Signature: 8a477f597d28d172789f06886806bc55";

/// `/tmp` and `$TMPDIR`, resolved.
pub(super) fn temporary_folders(resolver: &Resolver) -> impl Iterator<Item = PathBuf> {
    let named = [Some(PathBuf::from("/tmp")), resolver.environment().path("TMPDIR")];
    named.into_iter().flatten().map(|folder| resolver.resolved(&folder, Follow::All))
}

/// The starting folder and the roots. `/` says nothing of where the work is.
fn work_folders(resolver: &Resolver) -> impl Iterator<Item = &Path> {
    let roots = resolver.roots().iter().flat_map(|roots| &roots.exact);
    roots.chain([&resolver.environment().cwd]).map(PathBuf::as_path).filter(|folder| folder.parent().is_some())
}

/// What a delete of the word removes. A final slash goes through a link.
fn reached(resolver: &Resolver, command: &Command, word: &Word) -> PathBuf {
    let Some(cwd) =
        command.cwd.as_deref().or(word.is_absolute().then_some(Path::new("/"))).filter(|_| !command.is_remote)
    else {
        return command.place(&word.text);
    };
    let follow = if word.text.ends_with(['/', '.']) { Follow::All } else { Follow::Parents };
    resolver.resolved(&path_from(cwd, &word.text), follow)
}

/// Whether a file lies in the working folder, its repository, a root or a temporary folder.
pub(super) fn is_own_or_temporary(guard: &Guard, command: &Command, word: &Word) -> bool {
    let resolver = guard.own_project().resolver();
    let path = reached(resolver, command, word);
    if command.is_remote {
        return path.starts_with("/tmp");
    }
    work_folders(resolver).any(|folder| path.starts_with(folder))
        || temporary_folders(resolver).any(|folder| path.starts_with(folder))
        || (guard.own_project().top().parent().is_some() && path.starts_with(guard.own_project().top()))
}

pub(super) fn is_disposable(guard: &Guard, command: &Command, word: &Word) -> bool {
    // What is not known could climb out again.
    let may_climb = (word.unknown_at.is_some() || word.has_wildcard)
        && word.text.split(std::path::is_separator).any(|name| name == "..");
    if word.taint.is_uncertain || may_climb {
        return false;
    }
    let path = reached(guard.own_project().resolver(), command, word);
    if path.file_name().is_some_and(|name| is_one_of(&name.to_string_lossy(), &DATA.lists.caches)) {
        return true;
    }
    let is_placed = word.unknown_at != Some(0) && path.has_root() && (word.is_absolute() || !command.is_cwd_doubtful);
    is_placed
        && (is_temporary(guard, &path) || (!command.is_remote && word.unknown_at.is_none() && is_built(guard, &path)))
}

/// Strictly beneath a temporary folder, and neither in nor above the work or a home.
fn is_temporary(guard: &Guard, path: &Path) -> bool {
    // A wildcard or a variable may stand for any name that begins so.
    let text = path.to_string_lossy();
    let open_at = text.find(['*', '?', '[', '$', '`', '{']);
    let known = &text[..open_at.unwrap_or(text.len())];
    let is_beneath = |folder: &PathBuf| {
        folder.parent().is_some()
            && Path::new(known).strip_prefix(folder).is_ok_and(|rest| !matches!(rest.to_str(), Some("" | ".")))
    };
    let meets = |kept: &Path| {
        path.starts_with(kept)
            || kept.starts_with(path)
            || (open_at.is_some() && kept.to_string_lossy().starts_with(known))
    };
    let Some(temporary) = temporary_folders(guard.own_project().resolver()).find(is_beneath) else { return false };
    // Windows keeps the temporary folder inside the home.
    let holds_it = |home: &Path| home.ends_with("tmp") || (temporary.starts_with(home) && temporary != home);
    !work_folders(guard.own_project().resolver()).any(meets)
        && !guard.environment().homes().iter().any(|home| meets(home) && !holds_it(home))
}

/// Whether the disk shows that a tool made the path or a folder above it.
fn is_built(guard: &Guard, path: &Path) -> bool {
    let holds_work = |folder: &Path| {
        work_folders(guard.own_project().resolver()).any(|work| work.starts_with(folder))
            || folder.join(".git").exists()
    };
    path.ancestors().take_while(|folder| !holds_work(folder)).any(|folder| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let tag = crate::sys::read_settings(&folder.join("CACHEDIR.TAG"), 4096);
        tag.is_ok_and(|text| text.is_some_and(|text| text.starts_with(CACHE_SIGNATURE)))
            || is_one_of(&name, &DATA.lists.caches)
            || (name == "node_modules" && folder.with_file_name("package.json").is_file())
            || (is_one_of(&name, &DATA.lists.outputs) && guard.own_project().is_ignored_by_git(folder))
    })
}
