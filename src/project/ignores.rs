//! Git's ignore files and `.ignore`, as they apply during a walk. They are read through the guard, like any file.

use std::io::Read;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Project;
use super::repository::{Repository, core_setting};
use crate::resolve::{Entry, Resolver, included_by, users_git_configs};
use crate::sys::Kind;
use crate::text::without_bom;

const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;

/// One folder's rules.
struct Level {
    /// Folders above the walk have depth 0.
    depth: usize,
    /// Git's rules from further out stop here.
    is_repository: bool,
    /// The weakest first: the user's global file, the repository's `exclude`, and `.gitignore`.
    git: Gitignore,
    /// `.ignore`, which outranks all of git's.
    own: Gitignore,
}

impl Project {
    /// Whether a resolved path is in a repository whose ignore files name it.
    pub(crate) fn is_ignored_by_git(&self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| Ignores::new(&self.resolver, folder).git_excludes(path))
    }

    /// The folder that `core.hooksPath` names, if it is set.
    pub(crate) fn hooks_path(&self, repository: &Repository) -> Option<PathBuf> {
        let ignores = Ignores { resolver: &self.resolver, levels: Vec::new() };
        let name = ignores.setting(repository, "hookspath")?;
        Some(if name.starts_with('~') { self.environment().absolute(name.as_ref()) } else { repository.top.join(name) })
    }

    /// The text of the file that a key under `[core]` names, or of git's default for it.
    pub(crate) fn global_git_file(&self, repository: &Repository, key: &str, default: &str) -> String {
        let ignores = Ignores { resolver: &self.resolver, levels: Vec::new() };
        ignores.global_file(repository, key, default).map(|file| ignores.read(&file)).unwrap_or_default()
    }
}

/// Answers for many paths whether git ignores them, or a folder above them.
pub(crate) struct IgnoredPaths<'a> {
    project: &'a Project,
    /// `None` for a folder that is ignored itself.
    folders: std::collections::HashMap<PathBuf, Option<Ignores<'a>>>,
}

impl<'a> IgnoredPaths<'a> {
    pub(crate) fn new(project: &'a Project) -> Self {
        Self { project, folders: std::collections::HashMap::new() }
    }

    pub(crate) fn holds(&mut self, path: &Path) -> bool {
        let Some(folder) = path.parent() else { return false };
        if !self.folders.contains_key(folder) {
            // What lies in a repository of its own is that one's to ignore.
            let is_ignored = Repository::top_around(folder).is_some_and(|top| top != folder) && self.holds(folder);
            let rules = (!is_ignored).then(|| Ignores::new(&self.project.resolver, folder));
            self.folders.insert(folder.to_owned(), rules);
        }
        self.folders[folder].as_ref().is_none_or(|rules| rules.git_excludes(path))
    }
}

pub(crate) struct Ignores<'a> {
    resolver: &'a Resolver,
    /// Outermost first.
    levels: Vec<Level>,
}

impl<'a> Ignores<'a> {
    /// Loads the files of `top` and of the folders above it.
    pub(crate) fn new(resolver: &'a Resolver, top: &Path) -> Self {
        let mut ignores = Self { resolver, levels: Vec::new() };
        let holds = |folder: &Path, name: &str| crate::sys::ambient_lstat(&folder.join(name)).is_ok();
        let repository = Repository::top_around(top).unwrap_or(top);
        for folder in top.ancestors().collect::<Vec<_>>().into_iter().rev() {
            ignores
                .enter(folder, 0, |name| (name == ".ignore" || folder.starts_with(repository)) && holds(folder, name));
        }
        ignores
    }

    fn enter(&mut self, folder: &Path, depth: usize, holds: impl Fn(&str) -> bool) {
        let is_repository = holds(".git");
        let mut git_files = Vec::new();
        if is_repository && let Some(repository) = Repository::at(folder) {
            git_files.extend(self.global_file(&repository, "excludesfile", "ignore"));
            git_files.push(repository.exclude_file());
        }
        git_files.extend(holds(".gitignore").then(|| folder.join(".gitignore")));
        let own_file = holds(".ignore").then(|| folder.join(".ignore"));
        if !git_files.is_empty() || own_file.is_some() {
            let (git, own) = (self.rules(folder, &git_files), self.rules(folder, own_file.as_slice()));
            self.levels.push(Level { depth, is_repository, git, own });
        }
    }

    /// A value under `[core]`: the repository's, else the user's, else one in a file that those include.
    fn setting(&self, repository: &Repository, key: &str) -> Option<String> {
        let environment = self.resolver.environment();
        let mut configs = vec![repository.config_file()];
        configs.extend(users_git_configs(environment, self.resolver.config_home()));
        let first_in = |files: &[PathBuf]| files.iter().find_map(|file| core_setting(&self.read(file), key));
        first_in(&configs).or_else(|| first_in(&included_by(environment, configs.clone())))
    }

    fn global_file(&self, repository: &Repository, key: &str, default: &str) -> Option<PathBuf> {
        match self.setting(repository, key) {
            Some(name) if name.starts_with('~') => Some(name.into()),
            Some(name) => Some(repository.top.join(name)),
            None => Some(self.resolver.config_home()?.join("git").join(default)),
        }
    }

    fn read(&self, path: &Path) -> String {
        let mut bytes = Vec::new();
        if let Ok((file, _)) = self.resolver.open(path) {
            let _ = file.take(MAX_IGNORE_FILE_BYTES).read_to_end(&mut bytes);
        }
        without_bom(&String::from_utf8_lossy(&bytes)).to_owned()
    }

    fn rules(&self, folder: &Path, files: &[PathBuf]) -> Gitignore {
        let mut builder = GitignoreBuilder::new(folder);
        for file in files {
            for line in self.read(file).lines() {
                // Git skips a line that it cannot read, too.
                let _ = builder.add_line(None, &with_plain_braces(line));
            }
        }
        builder.build().unwrap_or_else(|_| Gitignore::empty())
    }

    /// Whether git's own rules exclude an entry of the folder that these were loaded for.
    pub(super) fn git_excludes(&self, path: &Path) -> bool {
        let Some(repository) = self.levels.iter().rposition(|level| level.is_repository) else { return false };
        let mut matches = self.levels[repository..].iter().rev().map(|level| level.git.matched(path, !path.is_file()));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }

    /// Whether to pass over an entry. Entries must come in the order of the walk.
    pub(crate) fn excludes(&mut self, entry: &Entry, dir: &cap_std::fs::Dir, is_named: bool) -> bool {
        while self.levels.pop_if(|level| level.depth >= entry.depth).is_some() {}
        let (name, is_folder) = (entry.path.file_name().unwrap_or_default(), entry.kind == Kind::Folder);
        let repository = self.levels.iter().rposition(|level| level.is_repository).unwrap_or(0);
        let own = self.levels.iter().rev().map(|level| &level.own);
        let git = self.levels[repository..].iter().rev().map(|level| &level.git);
        let mut matches = own.chain(git).map(|rules| rules.matched(&entry.path, is_folder));
        if name == ".git"
            || (!is_named && matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore()))
        {
            return true;
        }
        if is_folder && let Ok(inner) = dir.open_dir(name) {
            self.enter(&entry.path, entry.depth, |name| inner.symlink_metadata(name).is_ok());
        }
        false
    }
}

/// Git knows no `{a,b}`, and the glob library does.
fn with_plain_braces(line: &str) -> String {
    let (mut plain, mut is_escaped) = (String::new(), false);
    for c in line.chars() {
        if matches!(c, '{' | '}') && !is_escaped {
            plain.push('\\');
        }
        is_escaped = c == '\\' && !is_escaped;
        plain.push(c);
    }
    plain
}
