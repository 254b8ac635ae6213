//! Brings the journal's copy of one git folder up to date, as far as its budget goes.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::meaning::Meaning;
use super::names::{Class, class_of, is_same};
use super::scan::Scanner;
use crate::error::Failure;
use crate::history::History;
use crate::journal::{GitDelta, GitFile, GitFiles, KnownRepository, Saver, Visibility, is_loose};
use crate::project::Hash;
use crate::sys::{self, Kind, Stat, path_from_bytes};

/// With more loose objects than this, their folders' stamps are trusted.
const MOST_LOOSE_CHECKED: u64 = 500;
/// Git often touches a pack. One that is larger than this is not read again for that.
const MOST_BYTES_READ_AGAIN: u64 = 16 << 20;

pub(in crate::history) struct Look<'a> {
    pub(in crate::history) history: &'a History,
    /// The tree that is being looked at. With none it is an undo's snapshot, which trusts no folder.
    pub(in crate::history) root: Option<&'a Path>,
    /// What the working files have left of the budget.
    pub(in crate::history) room: u64,
    /// Content that the store has lost.
    pub(in crate::history) lost: &'a HashSet<Hash>,
}

pub(in crate::history) struct Seen {
    pub(super) modules: Vec<PathBuf>,
    pub(super) exists: bool,
    pub(super) added_bytes: u64,
}

/// What is copied first comes first. Loose objects and small packs are the likeliest to exist nowhere else.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Bookkeeping,
    Loose,
    Pack,
    LargeFile,
}

fn rank(file: &GitFile) -> Rank {
    match class_of(&file.name) {
        Class::Object if is_loose(&file.name) => Rank::Loose,
        Class::Object if file.name.starts_with(b"objects/") => Rank::Pack,
        Class::Object if file.name.starts_with(b"lfs/") => Rank::LargeFile,
        // Tools such as git-annex keep their data here.
        Class::Plain | Class::Noise if file.len > 1 << 20 => Rank::LargeFile,
        _ => Rank::Bookkeeping,
    }
}

impl Look<'_> {
    pub(in crate::history) fn take(&self, known: &mut KnownRepository) -> Result<Seen, Failure> {
        let (journal, project) = (self.history.journal()?, &self.history.project);
        let trusts_folders = self.root.is_some() && self.lost.is_empty() && known.loose_count > MOST_LOOSE_CHECKED;
        let Scanner { mut old, mut new, modules, .. } =
            Scanner::scan(project.resolver(), journal, known, trusts_folders)?;
        let mut stored_meaning = GitFiles::from_iter(old.remove_entry(&b""[..]));
        let is_meaning_lost =
            stored_meaning.values().any(|file| file.hash.is_some_and(|hash| self.lost.contains(&hash)));
        let mut saver = Saver::new(journal);
        self.copy_doubtful(known, &old, &mut new, &mut saver)?;

        let mut delta = GitDelta::default();
        delta.gone.extend(old.keys().filter(|name| !new.contains_key(*name)).cloned());
        for (name, file) in &new {
            match old.get(name) {
                Some(old) if old == file => {}
                Some(old) if is_same(Some(old), Some(file)) => delta.refreshed.push(file.clone()),
                _ => delta.changed.push(file.clone()),
            }
        }
        let stirred: Vec<&[u8]> =
            delta.changed.iter().map(|file| &file.name).chain(&delta.gone).map(|it| &it[..]).collect();
        if new.is_empty() {
            delta.gone.extend(stored_meaning.into_keys());
        } else if !stirred.is_empty() || is_meaning_lost {
            let earlier = Meaning::take_from(&mut stored_meaning, journal).ok();
            let git = project.git();
            let meaning =
                git.map(|git| earlier.clone().unwrap_or_default().updated(&git, &known.folder, &new, &stirred));
            let meaning = meaning.unwrap_or_default();
            let has_new_pack = delta.changed.iter().any(|file| file.name.ends_with(b".pack"));
            delta.is_repacked = has_new_pack
                && meaning.is_readable
                && earlier.as_ref().is_some_and(|it| it.has_local_refs_of(&meaning));
            if earlier.as_ref() != Some(&meaning) {
                let hash = saver.add_bytes(&serde_json::to_vec(&meaning)?, Visibility::Readable)?;
                delta.changed.push(GitFile { hash: Some(hash), ..GitFile::named(Vec::new(), Kind::File) });
            }
        }
        let added_bytes = journal.record_repository(known, (delta, saver), self.root)?;
        Ok(Seen { modules, exists: !new.is_empty(), added_bytes })
    }

    /// Gives each file of `new` its hash: the old one, that of a new copy, or none.
    fn copy_doubtful(
        &self,
        known: &KnownRepository,
        old: &GitFiles,
        new: &mut GitFiles,
        saver: &mut Saver<'_>,
    ) -> Result<(), Failure> {
        let kept =
            |files: &GitFiles| files.values().filter(|file| file.hash.is_some()).map(|file| file.len).sum::<u64>();
        for file in new.values_mut().filter(|file| file.kind == Kind::File) {
            let earlier = old.get(&file.name).filter(|old| is_untouched(old, file));
            file.hash = earlier.and_then(|old| old.hash).filter(|hash| !self.lost.contains(hash));
        }
        let mut used = known.kept_bytes.saturating_sub(kept(old)) + kept(new);
        // Packs give way to working files, and to the loose objects that are yet to come.
        if used > self.room - self.room / 16 {
            let mut large: Vec<_> =
                new.values_mut().filter(|file| file.hash.is_some() && rank(file) > Rank::Loose).collect();
            large.sort_by_key(|file| (rank(file), file.len));
            while used > self.room - self.room / 16
                && let Some(file) = large.pop()
            {
                file.hash = None;
                used -= file.len;
            }
        }
        let lacks_copy = |file: &&mut GitFile| file.kind == Kind::File && file.hash.is_none();
        let mut queue: Vec<_> =
            new.values_mut().filter(lacks_copy).filter(|it| class_of(&it.name) != Class::Derived).collect();
        queue.sort_by_cached_key(|file| (rank(file), file.len));
        let (total, budget) = (queue.len(), self.history.journal()?.max_bytes());
        for (done, file) in queue.into_iter().enumerate() {
            let fits = match rank(file) {
                Rank::Bookkeeping => self.room > 0 && used + file.len <= self.room + budget / 8,
                Rank::Loose => used + file.len <= self.room,
                Rank::Pack | Rank::LargeFile => used + file.len <= self.room - self.room / 8,
            };
            if fits {
                self.copy(&known.folder, file, saver)?;
                used += file.len;
            }
            self.history.committer.progress.report("checkpoint of git", done + 1, total);
        }
        Ok(())
    }

    /// A file that cannot be opened is only watched.
    fn copy(&self, folder: &Path, file: &mut GitFile, saver: &mut Saver<'_>) -> Result<(), Failure> {
        let path = folder.join(path_from_bytes(&file.name));
        let open = || {
            let dir = self.history.project.resolver().open_unjudged_folder(path.parent()?).ok()?;
            let source = sys::open_entry(&dir, path.file_name()?).ok()?;
            Stat::of_file(&source).ok().filter(|stat| stat.kind == Kind::File).map(|stat| (source, stat.len))
        };
        let Some((source, len)) = open() else { return Ok(()) };
        // A commit or a remote's address may hold a secret. A large file is the same as its working file.
        let is_secret = class_of(&file.name) == Class::Config || matches!(rank(file), Rank::Loose | Rank::Pack);
        let visibility = if is_secret { Visibility::Secret } else { Visibility::Readable };
        let (hash, len) = saver.add(source.take(len), len, visibility)?;
        file.hash = Some(hash);
        file.len = len;
        Ok(())
    }
}

fn is_untouched(old: &GitFile, new: &GitFile) -> bool {
    let is_same_file = (old.kind, old.stamp.inode, old.len, old.mode) == (new.kind, new.stamp.inode, new.len, new.mode);
    let has_same_time = !old.stamp.is_unsettled && old.stamp.changed == new.stamp.changed;
    is_same_file && (has_same_time || (new.len > MOST_BYTES_READ_AGAIN && rank(new) == Rank::Pack))
}
