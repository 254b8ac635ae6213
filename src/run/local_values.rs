//! Keeps a command's git from staging the local values of dotenv files, which its other programs may read.
//!
//! Git gets extra settings through its environment, for these repositories alone. An untracked file is ignored.
//! Each file also gets a clean filter that answers with the index's version, or fails if there is none.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::git::program::{Git, is_checkout_of};
use super::git::tracked::{Tracked, by_repository, tracked};
use crate::approvals::{Granted, Outline};
use crate::decision::Access;
use crate::error::{At, Failure};
use crate::guard::{Guard, repository};
use crate::run::invocation::Invocation;
use crate::run::{hint, temp};
use crate::sys::{self, Stamp};
use crate::text::{shell_text, utf8};

const FILTER: &str = r#"[filter "saferoot"]
	clean = "cat >/dev/null; git cat-file blob :0:%f 2>/dev/null || { echo '[saferoot] git may not stage' %f >&2; false; }"
	smudge = cat
	required = true
"#;

/// A file to keep from git, with the index's version if it is tracked.
type File<'a> = (&'a PathBuf, Option<&'a [u8]>);

#[derive(Default)]
pub(super) struct LocalValues {
    settings: Option<tempfile::TempDir>,
    changed: Vec<ChangedFile>,
}

/// A tracked file that differs from the index.
struct ChangedFile {
    path: PathBuf,
    local: Vec<u8>,
    in_index: Vec<u8>,
    index: Stamp,
}

impl LocalValues {
    /// A file with no local values, or one that the user has granted, is git's to handle.
    pub(super) fn files_to_hold<'a>(
        files: &'a [PathBuf],
        tracked: &'a BTreeMap<PathBuf, Tracked>,
        granted: &Granted,
    ) -> Vec<File<'a>> {
        let is_granted =
            |file: &PathBuf| granted.paths(Access::Read).chain(granted.paths(Access::Write)).any(|path| path == file);
        let mut held = Vec::new();
        for file in files.iter().filter(|file| !is_granted(file)) {
            match tracked.get(file) {
                Some(Tracked::Unchanged) => {}
                Some(Tracked::Changed(in_index)) => held.push((file, Some(&in_index[..]))),
                None => held.push((file, None)),
            }
        }
        held
    }

    /// As [`Self::hold`], for a command that gets no sandbox.
    pub(super) fn unconfined(
        guard: &Guard,
        invocation: &Invocation,
        granted: &Granted,
        command: &mut Command,
    ) -> Result<Self, Failure> {
        let files = guard.maskable_dotenv_files();
        if files.is_empty() || !Outline::of(&shell_text(invocation.meant()), guard.environment()).may_write {
            return Ok(Self::default());
        }
        let Some(git) = Git::find(guard, &guard.checkpoint_roots()) else { return Ok(Self::default()) };
        let tracked = tracked(guard, &git, &files);
        let parent = temp::private_folder()?;
        let parent = parent.path().parent().unwrap_or(parent.path());
        Self::hold(guard, Self::files_to_hold(&files, &tracked, granted), [parent, parent], command)
    }

    /// `temp` is a folder for the settings, as this process names it and as the command does.
    pub(super) fn hold(
        guard: &Guard,
        files: Vec<File<'_>>,
        [temp, temp_inside]: [&Path; 2],
        command: &mut Command,
    ) -> Result<Self, Failure> {
        let repositories = by_repository(files.iter().map(|(path, _)| *path));
        if repositories.is_empty() {
            return Ok(Self::default());
        }
        let settings = tempfile::Builder::new().prefix(".saferoot-git-").tempdir_in(temp).at(temp)?;
        let inside = temp_inside.join(settings.path().file_name().unwrap_or_default());
        let given = guard.environment().text("GIT_CONFIG_COUNT").and_then(|count| count.parse::<usize>().ok());
        let mut count = given.unwrap_or(0);
        let mut changed = Vec::new();
        for (top, names) in repositories {
            let Some(own) = repository::own_folder(top).and_then(|own| dunce::canonicalize(own).ok()) else { continue };
            write_settings(
                guard,
                top,
                &names,
                &settings.path().join(count.to_string()),
                &inside.join(count.to_string()),
            )
            .at(settings.path())?;
            command.env(
                format!("GIT_CONFIG_KEY_{count}"),
                format!("includeIf.gitdir:{}.path", as_glob(utf8(&own).as_str())),
            );
            command.env(format!("GIT_CONFIG_VALUE_{count}"), inside.join(format!("{count}.config")));
            count += 1;
            for (path, in_index) in files.iter().filter(|(path, _)| names.iter().any(|name| top.join(name) == **path)) {
                if let (Some(in_index), Ok(local)) = (in_index, fs::read(path)) {
                    let index = Stamp::of(&own.join("index"));
                    changed.push(ChangedFile { path: path.to_path_buf(), local, in_index: in_index.to_vec(), index });
                }
            }
        }
        command.env("GIT_CONFIG_COUNT", count.to_string());
        Ok(Self { settings: Some(settings), changed })
    }

    /// Mends what git did in the belief that the files were unchanged. Returns the lines to tell.
    pub(super) fn finish(self, guard: &Guard, has_jobs: bool) -> Vec<String> {
        if has_jobs && let Some(settings) = self.settings {
            let _ = settings.keep();
        }
        let mut lines = Vec::new();
        for file in self.changed.iter().filter(|file| !file.index.is_current()) {
            match file.mend(guard) {
                Ok(true) => lines.push(hint::local_values_restored(guard, &file.path)),
                Ok(false) => {}
                Err(error) if sys::is_absent(&error) => {}
                Err(error) => lines.push(hint::config_not_checked(guard, &file.path, error)),
            }
        }
        lines
    }
}

impl ChangedFile {
    /// Returns whether git had reset the file. A stash holds none of its values, so they would be lost.
    fn mend(&self, guard: &Guard) -> io::Result<bool> {
        let (folder, name) = super::git::config::open_parent(guard, &self.path)?;
        if is_checkout_of(&self.path, &self.in_index) {
            let mut file = sys::open_entry_to_write(&folder, name)?;
            io::Write::write_all(&mut file, &self.local)?;
            file.set_len(self.local.len() as u64)?;
            return file.sync_all().map(|()| true);
        }
        // The index may now vouch for the file by its times. A new change time makes the user's git read it again.
        let file = sys::open_entry(&folder, name)?;
        file.set_permissions(file.metadata()?.permissions()).map(|()| false)
    }
}

/// These files take the place of the user's own, so each starts with a copy of that.
fn write_settings(guard: &Guard, top: &Path, names: &[&str], stem: &Path, stem_inside: &Path) -> io::Result<()> {
    let mut config = format!("{FILTER}[core]\n");
    let mut write = |key: &str, default: &str, lines: String| {
        let value = serde_json::json!(utf8(&stem_inside.with_extension(default)));
        config += &format!("\t{key} = {value}\n");
        fs::write(stem.with_extension(default), format!("{}\n{lines}", guard.global_git_file(top, key, default)))
    };
    let patterns = names.iter().map(|name| format!("/{}", as_glob(name).replace([' ', '\t', '\n', '\r'], "?")));
    write("attributesfile", "attributes", patterns.clone().map(|name| format!("{name} filter=saferoot\n")).collect())?;
    if !names.iter().all(|name| guard.is_ignored_by_git(&top.join(name))) {
        write("excludesfile", "ignore", patterns.map(|name| format!("{name}\n")).collect())?;
    }
    fs::write(stem.with_extension("config"), config)
}

fn as_glob(path: &str) -> String {
    let mut glob = String::new();
    for c in path.chars() {
        match c {
            '\\' if cfg!(windows) => glob.push('/'),
            '*' | '?' | '[' | '\\' => glob.extend(['\\', c]),
            _ => glob.push(c),
        }
    }
    glob
}
