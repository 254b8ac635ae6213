//! A working tree of git's, and where its data lies. The small files that say so are read here. What is in
//! git's own formats, as the index is, git is asked about.

use std::path::{Path, PathBuf};

use path_clean::PathClean;

use super::git::Git;
use crate::sys::{self, Kind, path_from_bytes};

const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Repository {
    pub(crate) top: PathBuf,
    /// The git folder with this tree's `HEAD` and index.
    pub(crate) own: PathBuf,
    /// The one that linked worktrees share, with the refs, objects and config.
    pub(crate) shared: PathBuf,
}

fn read(path: &Path) -> Option<String> {
    Some(sys::read_settings(path, MAX_FILE_BYTES).ok()??.trim().to_owned())
}

/// Where the name in one of git's link files leads.
fn follow(folder: &Path, name: &str) -> Option<PathBuf> {
    dunce::canonicalize(folder.join(name)).ok()
}

impl Repository {
    /// The top of the working tree that holds `folder`.
    pub(crate) fn top_around(folder: &Path) -> Option<&Path> {
        folder.ancestors().find(|above| sys::ambient_lstat(&above.join(".git")).is_ok())
    }

    pub(crate) fn around(folder: &Path) -> Option<Self> {
        Self::at(Self::top_around(folder)?)
    }

    /// Any command can write a `.git` file, so its folders may be anywhere. See [`Self::points_back`].
    pub(crate) fn at(top: &Path) -> Option<Self> {
        let own = match read(&top.join(".git")) {
            Some(link) => follow(top, link.strip_prefix("gitdir: ")?)?,
            None => follow(top, ".git")?,
        };
        let shared = read(&own.join("commondir")).and_then(|name| follow(&own, &name)).unwrap_or_else(|| own.clone());
        Some(Self { top: top.to_owned(), own, shared })
    }

    /// The working tree that a git folder names. `None` for a bare repository.
    pub(crate) fn top_of(own: &Path) -> Option<PathBuf> {
        if own.ends_with(".git") {
            return own.parent().map(Path::to_owned);
        }
        let link = read(&own.join("gitdir")).and_then(|name| Some(own.join(name).clean().parent()?.to_owned()));
        let top = link.or_else(|| Some(own.join(core_setting(&read(&own.join("config"))?, "worktree")?).clean()))?;
        Some(dunce::canonicalize(&top).unwrap_or(top))
    }

    /// Whether a folder with these entries is a git folder itself.
    pub(crate) fn is_bare(names: &[Vec<u8>]) -> bool {
        ["HEAD", "config", "objects", "refs"].iter().all(|own| names.iter().any(|name| name == own.as_bytes()))
    }

    /// Whether git would work in a bare repository there, and not in the working tree around it.
    pub(crate) fn is_in_bare(folder: &Path) -> bool {
        let top = Self::top_around(folder);
        let mut nearer = folder.ancestors().take_while(|above| Some(*above) != top);
        nearer.any(|above| above.join("HEAD").is_file() && above.join("objects").is_dir())
    }

    /// When the index was last written, in nanoseconds.
    pub(crate) fn index_changed(&self) -> Option<i64> {
        sys::ambient_lstat(&self.own.join("index")).ok().map(|stat| stat.changed as i64)
    }

    /// Where `git init` would put one.
    pub(crate) fn to_be_made(top: &Path) -> Self {
        Self { top: top.to_owned(), own: top.join(".git"), shared: top.join(".git") }
    }

    /// Whether it is a linked worktree whose git folder names it in turn.
    pub(crate) fn is_linked_worktree(&self) -> bool {
        let back = read(&self.own.join("gitdir")).and_then(|name| follow(&self.own, &name));
        back == Some(self.top.join(".git")) && self.own.parent() == Some(&self.shared.join("worktrees"))
    }

    /// Whether its `.git` is a file that leads to a git folder which names this tree in turn, as that of a linked
    /// worktree or a submodule does.
    pub(crate) fn points_back(&self) -> bool {
        let is_link = sys::ambient_lstat(&self.top.join(".git")).is_ok_and(|stat| stat.kind == Kind::File);
        let is_submodule = || {
            let tree = self.core_setting("worktree").and_then(|name| follow(&self.own, &name));
            self.own == self.shared && tree.as_ref() == Some(&self.top)
        };
        let is_whole = self.shared.join("HEAD").is_file() && self.shared.join("objects").is_dir();
        is_link && is_whole && (self.is_linked_worktree() || is_submodule())
    }

    fn core_setting(&self, key: &str) -> Option<String> {
        core_setting(&read(&self.config_file())?, key)
    }

    pub(crate) fn config_file(&self) -> PathBuf {
        self.shared.join("config")
    }

    pub(crate) fn exclude_file(&self) -> PathBuf {
        self.shared.join("info/exclude")
    }

    /// Text that changes when `HEAD` moves to another branch or commit.
    pub(crate) fn head(&self) -> Option<String> {
        let mut head = read(&self.own.join("HEAD"))?;
        if let Some(branch) = head.strip_prefix("ref: ") {
            let packed = || {
                let refs = read(&self.shared.join("packed-refs"))?;
                refs.lines().find_map(|line| Some(line.strip_suffix(branch)?.strip_suffix(' ')?.to_owned()))
            };
            head = format!("{branch} {}", read(&self.shared.join(branch)).or_else(packed).unwrap_or_default());
        }
        // The repository chooses which files are read here, so their text is not kept.
        Some(crate::text::sha256_hex(head.as_bytes()))
    }

    /// The files in the index, in order. `None` if git cannot say.
    pub(crate) fn tracked_files(&self, git: &Git) -> Option<Vec<PathBuf>> {
        if !self.own.join("index").exists() {
            return Some(Vec::new());
        }
        let names = git.ask(&self.top, &["ls-files", "-z"], b"")?;
        let names = names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        let mut files: Vec<_> = names.map(|name| path_from_bytes(name).into_owned()).collect();
        files.sort_unstable();
        Some(files)
    }
}

/// The last value of a key under `[core]` in the text of a git configuration.
pub(super) fn core_setting(config: &str, key: &str) -> Option<String> {
    crate::resolve::git_values(config, &["[core]"], key).last().map(|value| (*value).to_owned())
}
