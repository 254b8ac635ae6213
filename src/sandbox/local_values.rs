//! Keeps a command's git from staging the local values of dotenv files, which its other programs may read.
//!
//! Git gets extra settings through its environment, for these working trees alone. An untracked file is ignored.
//! Each file also gets a clean filter that answers with the index's version, or fails if there is none. Git then
//! takes the files for expendable, so what it overwrites is put back afterwards.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::git::tracked::{Tracked, tracked};
use super::notice::Notice;
use super::{Launch, messages, temp};
use crate::decision::Access;
use crate::error::{At, Failure};
use crate::project::{Project, Repository, is_checkout_of};
use crate::sys::{self, StampedFile};
use crate::text::utf8;

const FILTER: &str = r#"[filter "saferoot"]
	clean = "cat >/dev/null; git cat-file blob :0:%f 2>/dev/null || { echo '[saferoot] git may not stage' %f >&2; false; }"
	smudge = cat
	required = true
"#;

#[derive(Default)]
pub(super) struct LocalValues {
    settings: Option<tempfile::TempDir>,
    files: Vec<LocalFile>,
}

struct LocalFile {
    path: PathBuf,
    content: Vec<u8>,
    was_tracked: bool,
    index: StampedFile,
}

impl LocalValues {
    /// As [`Self::hold`], for a command that gets no sandbox.
    pub(super) fn unconfined(project: &Project, launch: &Launch<'_>, command: &mut Command) -> Result<Self, Failure> {
        let files = if launch.outline.may_write { project.maskable_dotenv_files() } else { Vec::new() };
        if files.is_empty() {
            return Ok(Self::default());
        }
        let Some(git) = project.git() else { return Ok(Self::default()) };
        let probe = temp::private_folder()?;
        let parent = probe.path().parent().unwrap_or(probe.path());
        Self::hold(project, launch, &files, &tracked(project, &git, &files), [parent, parent], command)
    }

    /// `temp` is a folder for the settings, as this process names it and as the command does.
    pub(super) fn hold(
        project: &Project,
        launch: &Launch<'_>,
        files: &[PathBuf],
        tracked: &BTreeMap<PathBuf, Tracked>,
        [temp, temp_inside]: [&Path; 2],
        command: &mut Command,
    ) -> Result<Self, Failure> {
        let trees = by_tree(project, launch, files, tracked);
        if trees.is_empty() {
            return Ok(Self::default());
        }
        let settings = tempfile::Builder::new().prefix(".saferoot-git-").tempdir_in(temp).at(temp)?;
        let inside = temp_inside.join(settings.path().file_name().unwrap_or_default());
        // Not `GIT_CONFIG_COUNT`, which scripts set for themselves. Git adds to this one.
        let mut parameters = project.environment().text("GIT_CONFIG_PARAMETERS").unwrap_or_default().to_owned();
        let mut held = Vec::new();
        for (number, (top, files)) in trees.into_iter().enumerate() {
            let repository = Repository::at(top).unwrap_or_else(|| Repository::to_be_made(top));
            let stems = [settings.path(), &inside].map(|folder| folder.join(number.to_string()));
            write_settings(project, &repository, &files, &stems).at(settings.path())?;
            let key = format!("includeIf.gitdir:{}.path", as_glob(&repository.own));
            let value = utf8(&stems[1].with_extension("config"));
            parameters += &format!(" '{}'='{}'", key.replace('\'', r"'\''"), value.as_str().replace('\'', r"'\''"));
            for path in files {
                let Ok(content) = fs::read(path) else { continue };
                let index = StampedFile::of(&repository.own.join("index"));
                held.push(LocalFile { path: path.to_owned(), content, was_tracked: tracked.contains_key(path), index });
            }
        }
        command.env("GIT_CONFIG_PARAMETERS", parameters.trim_start());
        Ok(Self { settings: Some(settings), files: held })
    }

    /// Mends what git did in the belief that the files held nothing of value.
    pub(super) fn finish(mut self, project: &Project, has_jobs: impl FnOnce() -> bool) -> Vec<Notice> {
        if let Some(settings) = self.settings.take_if(|_| has_jobs()) {
            let _ = settings.keep();
        }
        self.files.retain(|file| !file.index.is_current());
        let paths: Vec<PathBuf> = self.files.iter().map(|file| file.path.clone()).collect();
        if paths.is_empty() {
            return Vec::new();
        }
        let Some(git) = project.git() else { return Vec::new() };
        let now = tracked(project, &git, &paths);
        let mut notices = Vec::new();
        for file in &self.files {
            match file.mend(project, now.get(&file.path)) {
                Ok(notice) => notices.extend(notice),
                Err(error) => tracing::warn!("{} was not checked after git ran: {error}", utf8(&file.path)),
            }
        }
        notices
    }
}

/// The files of each working tree, or of a project that a command may yet make one of. A file with no local values,
/// or one that the user has granted, is git's to handle.
fn by_tree<'a>(
    project: &'a Project,
    launch: &Launch<'_>,
    files: &'a [PathBuf],
    tracked: &BTreeMap<PathBuf, Tracked>,
) -> BTreeMap<&'a Path, Vec<&'a Path>> {
    let mut trees: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
    for file in files {
        let is_granted =
            [Access::Read, Access::Write].iter().any(|&access| launch.granted.paths(access).any(|path| path == file));
        if is_granted || matches!(tracked.get(file), Some(Tracked::Unchanged)) {
            continue;
        }
        let future_top = file.starts_with(project.top()).then(|| project.top());
        let top = file.parent().and_then(Repository::top_around);
        // A repository above the project is the home's, and a `git init` would come between.
        for top in
            [top, future_top.filter(|future| top.is_none_or(|top| !top.starts_with(future)))].into_iter().flatten()
        {
            trees.entry(top).or_default().push(file);
        }
    }
    trees
}

impl LocalFile {
    fn mend(&self, project: &Project, now: Option<&Tracked>) -> io::Result<Option<Notice>> {
        let (folder, name) = super::git::config::open_parent(project, &self.path)?;
        match now {
            Some(Tracked::Unchanged) if is_checkout_of(&self.path, &self.content) => {
                Ok(Some(messages::local_values_staged(project, &self.path)))
            }
            // Git has checked its own version out over the file, or has removed it.
            Some(Tracked::Unchanged) => {
                let mut file = sys::open_entry_to_write(&folder, name)?;
                file.write_all(&self.content)?;
                file.set_len(self.content.len() as u64)?;
                file.sync_all().map(|()| Some(messages::local_values_restored(project, &self.path)))
            }
            None if self.was_tracked && !folder.exists(name) => {
                let mut file = sys::create_new(&folder, name, 0o600)?;
                file.write_all(&self.content)?;
                file.sync_all().map(|()| Some(messages::local_values_restored(project, &self.path)))
            }
            // The index may now vouch for the file by its times. A new change time makes the user's git read it again.
            Some(Tracked::Changed(_)) => {
                let file = sys::open_entry(&folder, name)?;
                file.set_permissions(file.metadata()?.permissions()).map(|()| None)
            }
            None => Ok(None),
        }
    }
}

/// These files take the place of the user's own, so each starts with a copy of that.
fn write_settings(
    project: &Project,
    repository: &Repository,
    files: &[&Path],
    [stem, stem_inside]: &[PathBuf; 2],
) -> io::Result<()> {
    let pattern = |path: &Path| as_glob(path).replace([' ', '\t', '\n', '\r'], "?");
    let mut attributes = String::new();
    let mut ignored = String::new();
    for file in files {
        attributes += &format!("/{} filter=saferoot\n", pattern(file.strip_prefix(&repository.top).unwrap_or(file)));
        // By its name alone, so that a copy of its folder is covered too.
        ignored += &format!("{}\n", pattern(file.file_name().unwrap_or_default().as_ref()));
    }
    let mut config = format!("{FILTER}[core]\n");
    for (key, default, lines) in [("attributesfile", "attributes", attributes), ("excludesfile", "ignore", ignored)] {
        config += &format!("\t{key} = {}\n", serde_json::json!(utf8(&stem_inside.with_extension(default))));
        fs::write(
            stem.with_extension(default),
            format!("{}\n{lines}", project.global_git_file(repository, key, default)),
        )?;
    }
    fs::write(stem.with_extension("config"), config)
}

fn as_glob(path: &Path) -> String {
    let mut glob = String::new();
    for c in utf8(path).as_str().chars() {
        match c {
            '\\' if cfg!(windows) => glob.push('/'),
            '*' | '?' | '[' | '\\' => glob.extend(['\\', c]),
            _ => glob.push(c),
        }
    }
    glob
}
