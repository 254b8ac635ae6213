//! Lists a git folder, by metadata alone.

use std::io;
use std::path::PathBuf;

use cap_std::fs::Dir;

use super::names::is_temporary;
use crate::error::{Code, Failure};
use crate::journal::{GitFile, GitFiles, Journal, KnownRepository};
use crate::project::survey::MOST_ENTRIES;
use crate::resolve::Resolver;
use crate::sys::{self, Kind, Stat, path_bytes, path_from_bytes};

const MOST_DEPTH: usize = 64;

pub(super) struct Scanner<'a> {
    journal: &'a Journal,
    known: &'a KnownRepository,
    /// A folder of loose objects is entered only if its own stamp has changed. That misses a write in place.
    trusts_folders: bool,
    started: i128,
    /// What was last seen, less the loose objects of the folders that were not entered.
    pub(super) old: GitFiles,
    /// The same now, with no hashes.
    pub(super) new: GitFiles,
    /// The git folders of submodules, each of which is a repository of its own.
    pub(super) modules: Vec<PathBuf>,
}

fn child(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() { name.to_vec() } else { [folder, b"/", name].concat() }
}

fn holds_loose_objects(name: &[u8]) -> bool {
    name.strip_prefix(b"objects/").is_some_and(|rest| rest.len() == 2)
}

fn too_large() -> Failure {
    Failure::new(Code::TooLarge, format!("it holds over {MOST_ENTRIES} files, or over {MOST_DEPTH} levels"))
}

impl<'a> Scanner<'a> {
    pub(super) fn scan(
        resolver: &Resolver,
        journal: &'a Journal,
        known: &'a KnownRepository,
        trusts_folders: bool,
    ) -> Result<Self, Failure> {
        let mut old = journal.git_files(known)?;
        if !trusts_folders {
            old.append(&mut journal.loose_objects(known, b"objects")?);
        }
        let (new, modules) = Default::default();
        let mut scanner = Self { journal, known, trusts_folders, started: sys::now(), old, new, modules };
        match resolver.open_unjudged_folder(&known.folder) {
            Ok(dir) => scanner.add_folder(&dir, b"", 0)?,
            Err(failure) if failure.code() == Code::PermissionDenied => return Err(failure),
            // It is gone, or something else has its name.
            Err(_) => {}
        }
        if trusts_folders {
            let is_gone = |name: &&Vec<u8>| scanner.new.get(*name).is_none_or(|now| now.kind != Kind::Folder);
            let gone: Vec<_> =
                scanner.old.keys().filter(|name| holds_loose_objects(name)).filter(is_gone).cloned().collect();
            for folder in gone {
                scanner.old.append(&mut journal.loose_objects(known, &folder)?);
            }
        }
        Ok(scanner)
    }

    fn add_folder(&mut self, dir: &Dir, key: &[u8], depth: usize) -> Result<(), Failure> {
        for entry in dir.entries()? {
            let leaf = entry?.file_name();
            let name = child(key, leaf.as_encoded_bytes());
            if is_temporary(&name) {
                continue;
            }
            if self.new.len() > MOST_ENTRIES || depth > MOST_DEPTH {
                return Err(too_large());
            }
            let stat = match Stat::of_entry(dir, &leaf) {
                Err(error) if sys::is_absent(&error) => continue,
                stat => stat?,
            };
            let mut file = GitFile::new(name.clone(), &stat, self.started);
            match stat.kind {
                Kind::Special => continue,
                Kind::File => {}
                Kind::Link => file.target = path_bytes(&dir.read_link_contents(&leaf).unwrap_or_default()),
                Kind::Folder if self.is_trusted(&name, &stat)? => {}
                Kind::Folder => match open_folder(dir, &leaf) {
                    Err(error) if sys::is_absent(&error) => continue,
                    inner if name == b"modules" || name.starts_with(b"worktrees/") && leaf == "modules" => {
                        self.add_modules(&inner?, &name, depth + 1)?;
                        continue;
                    }
                    inner => self.add_folder(&inner?, &name, depth + 1)?,
                },
            }
            self.new.insert(name, file);
        }
        Ok(())
    }

    /// Whether a folder need not be entered. If it must be, this gets what was last seen in it.
    fn is_trusted(&mut self, name: &[u8], now: &Stat) -> Result<bool, Failure> {
        if !self.trusts_folders || !holds_loose_objects(name) {
            return Ok(false);
        }
        if self.old.get(name).is_some_and(|old| old.stamp.vouches_for(now)) {
            return Ok(true);
        }
        self.old.extend(self.journal.loose_objects(self.known, name)?);
        Ok(false)
    }

    /// A submodule's name may have several parts.
    fn add_modules(&mut self, dir: &Dir, key: &[u8], depth: usize) -> Result<(), Failure> {
        if depth > MOST_DEPTH {
            return Err(too_large());
        }
        for entry in dir.entries()? {
            let leaf = entry?.file_name();
            let Ok(inner) = open_folder(dir, &leaf) else { continue };
            let name = child(key, leaf.as_encoded_bytes());
            if Stat::of_entry(&inner, "HEAD".as_ref()).is_ok() {
                self.modules.push(self.known.folder.join(path_from_bytes(&name)).components().collect());
            } else {
                self.add_modules(&inner, &name, depth + 1)?;
            }
        }
        Ok(())
    }
}

/// Never through a link.
pub(super) fn open_folder(dir: &Dir, name: &std::ffi::OsStr) -> io::Result<Dir> {
    cap_fs_ext::DirExt::open_dir_nofollow(dir, name)
}
