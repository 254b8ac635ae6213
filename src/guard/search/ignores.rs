//! The `.gitignore` files that apply during a walk. They are read through the guard, like any file.

use std::io::Read;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::resolve::{Entry, Resolver};
use crate::sys::Kind;
use crate::text::without_bom;

const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;

pub(super) struct Ignores<'a> {
    resolver: &'a Resolver,
    /// Outermost first, each with the depth of its folder. Folders above the walk have depth 0.
    stack: Vec<(usize, Gitignore)>,
}

impl<'a> Ignores<'a> {
    /// Loads the files of `top`, and of the folders above it in its repository.
    pub(super) fn new(resolver: &'a Resolver, top: &Path) -> Self {
        let mut ignores = Self { resolver, stack: Vec::new() };
        let height =
            top.ancestors().position(|folder| crate::sys::ambient_lstat(&folder.join(".git")).is_ok()).unwrap_or(0);
        let folders: Vec<&Path> = top.ancestors().take(height + 1).collect();
        ignores.load(folders[height], ".git/info/exclude", 0);
        for folder in folders.iter().rev() {
            ignores.load(folder, ".gitignore", 0);
        }
        ignores
    }

    fn load(&mut self, folder: &Path, name: &str, depth: usize) {
        let mut bytes = Vec::new();
        let Ok((file, _)) = self.resolver.open(&folder.join(name)) else { return };
        let _ = file.take(MAX_IGNORE_FILE_BYTES).read_to_end(&mut bytes);
        let mut builder = GitignoreBuilder::new(folder);
        for line in without_bom(&String::from_utf8_lossy(&bytes)).lines() {
            // Git skips a line that it cannot read, too.
            let _ = builder.add_line(None, line);
        }
        self.stack.extend(builder.build().ok().filter(|rules| !rules.is_empty()).map(|rules| (depth, rules)));
    }

    /// Whether to pass over an entry. Entries must come in the order of the walk.
    pub(super) fn excludes(&mut self, entry: &Entry, dir: &cap_std::fs::Dir) -> bool {
        while self.stack.pop_if(|(depth, _)| *depth >= entry.depth).is_some() {}
        let (name, is_folder) = (entry.path.file_name().unwrap_or_default(), entry.kind == Kind::Folder);
        let mut matches = self.stack.iter().rev().map(|(_, rules)| rules.matched(&entry.path, is_folder));
        let is_excluded =
            name == ".git" || matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore());
        if is_folder && !is_excluded && dir.exists(Path::new(name).join(".gitignore")) {
            self.load(&entry.path, ".gitignore", entry.depth);
        }
        is_excluded
    }
}
