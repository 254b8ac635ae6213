//! Deletes, judged by what they reach and not by the program or the spelling.

use std::path::{Path, PathBuf};

use path_clean::PathClean;

use super::disposable::{is_disposable, is_own_or_temporary};
use super::operands::mirrored_onto;
use crate::approvals::arguments::{Arguments, is_one_of};
use crate::approvals::catalog::DATA;
use crate::approvals::findings::Findings;
use crate::approvals::shell::{Command, deleted_by_find};
use crate::approvals::word::{Reach, Word, as_listed};
use crate::guard::Guard;
use crate::resolve::Follow;

pub(super) fn inspect(guard: &Guard, command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    match command.program.as_str() {
        "rm" | "unlink" | "rimraf" if !arguments.asks_for_help() => remove(guard, command, arguments, found),
        "find" => {
            for word in deleted_by_find(command).iter().flat_map(|word| command.on_host(word)) {
                sweep(guard, command, &word, "find -delete", found);
            }
        }
        "rsync" => {
            for word in mirrored_onto(arguments).iter().flat_map(|word| command.on_host(word)) {
                wipes_machine(guard, command, &word, found);
            }
        }
        _ => {}
    }
}

fn remove(guard: &Guard, command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    let is_recursive = command.program == "rimraf" || arguments.has("-r -R --recursive");
    let is_launched_by = |names: [&str; 2]| command.launchers.iter().any(|launcher| names.contains(&launcher.as_str()));
    let (is_fed, is_searched) = (is_launched_by(["xargs", "parallel"]), is_launched_by(["find", "fd"]));
    let swept_as = match (is_fed, is_searched) {
        (true, _) => "xargs with rm",
        (_, true) => "find -exec/-execdir rm",
        _ => super::INLINE_SCRIPT,
    };
    let mut words = arguments.operand_words().filter(|word| !word.text.is_empty()).peekable();
    // What `xargs` adds is known only if it comes straight from a search.
    if is_fed && !command.is_thrown_away() && arguments.operand_words().all(|word| word.reach.is_none()) {
        found.add(swept_as);
    }
    if is_recursive && words.peek().is_none() && !command.is_thrown_away() {
        found.add("recursive delete");
    }
    for word in words.flat_map(|word| command.on_host(word)) {
        let is_recursive = is_recursive && !is_one_of(&word.text, &DATA.lists.lock_files);
        if is_recursive {
            sweep(guard, command, &word, "recursive delete", found);
        }
        if word.reach.is_some() || is_searched {
            sweep(guard, command, &word, swept_as, found);
        } else if !is_recursive {
            single(guard, command, &word, found);
        }
    }
}

/// A delete of a whole tree, or of what a search finds in one.
fn sweep(guard: &Guard, command: &Command, word: &Word, key: &str, found: &mut Findings) {
    let folder = if word.reach.is_some() { word.searched_folder() } else { word.clone() };
    if matches!(word.reach, None | Some(Reach::Everything)) {
        wipes_machine(guard, command, &folder, found);
    }
    if word.reach != Some(Reach::Caches) && !is_disposable(guard, command, &folder) {
        found.add(if command.is_in_windows_shell() { "Windows PowerShell destructive delete" } else { key });
    }
}

fn single(guard: &Guard, command: &Command, word: &Word, found: &mut Findings) {
    let folder = emptied(command, word);
    let is_home = word.has_wildcard && is_a_home(guard, &folder);
    if word.unknown_at.is_none() && folder == Path::new("/") {
        found.add("recursive delete of root filesystem");
    } else if word.unknown_at == Some(0) || !folder.has_root() {
        // Where it lies is not known.
    } else if is_home || !(is_own_or_temporary(guard, command, word) || is_disposable(guard, command, word)) {
        found.add("delete in root path");
    }
}

/// Denials ignore case, as some disks do.
fn is_a_home(guard: &Guard, folder: &Path) -> bool {
    guard.environment().homes().iter().any(|home| as_listed(&home.clean()).eq_ignore_ascii_case(&as_listed(folder)))
}

/// The folder that `folder/*` empties, or else the path itself.
fn emptied(command: &Command, word: &Word) -> PathBuf {
    let path = command.place(&word.text);
    let is_all_of_it =
        word.has_wildcard && path.file_name().is_some_and(|name| ["*", "**", ".*"].iter().any(|all| name == *all));
    path.parent().filter(|_| is_all_of_it).unwrap_or(&path).to_owned()
}

fn wipes_machine(guard: &Guard, command: &Command, word: &Word, found: &mut Findings) {
    if word.unknown_at.is_some() {
        return;
    }
    let written = emptied(command, word);
    let goes_through_link =
        !command.is_remote && written.has_root() && (cfg!(windows) || word.has_wildcard || word.text.ends_with('/'));
    let real = goes_through_link.then(|| guard.own_project().resolver().resolved(&written, Follow::All));
    for folder in [written].into_iter().chain(real) {
        if folder.has_root() && folder.parent().is_none() {
            found.add("recursive delete of root filesystem");
        } else if is_a_home(guard, &folder) {
            found.add("recursive delete of home directory");
        } else if is_one_of(&as_listed(&folder), &DATA.lists.system_folders) {
            found.add("recursive delete of system directory");
        }
    }
}
