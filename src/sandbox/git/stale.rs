//! Git exits 0 when it cannot replace or delete a file during a switch, and the next `commit -a` then takes
//! back the other branch's work. This finds such files, from the moves that the reflog gained.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::tracked::by_repository;
use crate::project::{Git, is_checkout_of};
use crate::project::{Project, Repository};
use crate::sys;

const MAX_NEW_LOG_BYTES: u64 = 4 << 20;

/// A working tree with files that git cannot change.
pub(in crate::sandbox) struct Tree {
    top: PathBuf,
    covered: Vec<String>,
    log: Reflog,
}

/// How long the log of `HEAD` was before the command.
enum Reflog {
    /// A file, with its bytes.
    File(PathBuf, u64),
    /// Entries in a reftable, which only git can read.
    Table(usize),
}

fn entries_in_table(git: &Git, top: &Path) -> usize {
    let count = git.ask(top, &["rev-list", "-g", "--count", "HEAD", "--"], b"").unwrap_or_default();
    String::from_utf8_lossy(&count).trim().parse().unwrap_or(0)
}

pub(in crate::sandbox) struct Stale {
    pub(in crate::sandbox) path: PathBuf,
    pub(in crate::sandbox) top: PathBuf,
    /// The commit whose version it should have. `None` if it should be gone.
    pub(in crate::sandbox) source: Option<String>,
}

pub(in crate::sandbox) fn trees<'a>(git: Option<&Git>, covered: impl Iterator<Item = &'a PathBuf>) -> Vec<Tree> {
    let groups = by_repository(covered.filter(|path| path.iter().all(|part| part != ".git")));
    let tree = |(top, names): (&Path, Vec<&str>)| {
        let own = Repository::at(top)?.own;
        let log = if own.join("reftable").is_dir() {
            Reflog::Table(entries_in_table(git?, top))
        } else {
            let file = own.join("logs/HEAD");
            Reflog::File(file.clone(), sys::ambient_lstat(&file).map_or(0, |stat| stat.len))
        };
        Some(Tree { top: top.to_owned(), covered: names.into_iter().map(str::to_owned).collect(), log })
    };
    groups.into_iter().filter_map(tree).collect()
}

impl Tree {
    /// The reflog does not say whether a reset was meant to change files, so the caller does.
    pub(in crate::sandbox) fn stale_files(&self, project: &Project, git: &Git, resets_files: bool) -> Vec<Stale> {
        let moves = self.moves(project, git, resets_files).unwrap_or_default();
        if moves.is_empty() {
            return Vec::new();
        }
        let mut arguments = vec!["diff-tree", "--stdin", "-r", "-z", "--raw", "--no-renames", "--"];
        arguments.extend(self.covered.iter().map(String::as_str));
        let answer = git.ask(&self.top, &arguments, moves.as_bytes()).unwrap_or_default();
        let answer = String::from_utf8_lossy(&answer);
        let (mut wanted, mut commit) = (BTreeMap::new(), "");
        let mut fields = answer.split_terminator('\0');
        while let Some(field) = fields.next() {
            match field.strip_prefix(':').and_then(|change| change.split(' ').nth(3)) {
                Some(blob) => wanted.extend(fields.next().map(|name| (name, (commit, blob.to_owned())))),
                None => commit = field.trim(),
            }
        }
        if wanted.is_empty() {
            return Vec::new();
        }
        let blobs = git.blobs(&self.top, &Vec::from_iter(wanted.values().map(|(_, blob)| blob.clone())));
        let stale = wanted.into_iter().zip(blobs).filter_map(|((name, (commit, id)), blob)| {
            let path = self.top.join(name);
            // Git may also have failed to give a blob that exists.
            let is_removed = id.bytes().all(|digit| digit == b'0');
            let is_current =
                if is_removed { !path.exists() } else { blob.is_some_and(|blob| is_checkout_of(&path, &blob)) };
            (!is_current).then(|| Stale {
                path,
                top: self.top.clone(),
                source: (!is_removed).then(|| commit.to_owned()),
            })
        });
        stale.collect()
    }

    /// What the log has gained, oldest first, as lines "OLD NEW", a tab and the reason.
    fn new_entries(&self, project: &Project, git: &Git) -> Option<String> {
        match &self.log {
            Reflog::File(path, len) => {
                sys::ambient_lstat(path).ok().filter(|stat| stat.len > *len)?;
                let (mut file, _) = project.resolver().open(path).ok()?;
                file.seek(SeekFrom::Start(*len)).ok()?;
                let mut added = Vec::new();
                file.take(MAX_NEW_LOG_BYTES).read_to_end(&mut added).ok()?;
                Some(String::from_utf8_lossy(&added).into_owned())
            }
            Reflog::Table(count) => {
                let added = entries_in_table(git, &self.top).checked_sub(*count).filter(|added| *added > 0)?;
                let words = [
                    "log",
                    "-g",
                    "--no-show-signature",
                    "--format=%H%x09%gs",
                    &format!("-{}", added + 1),
                    "HEAD",
                    "--",
                ];
                let log = String::from_utf8_lossy(&git.ask(&self.top, &words, b"")?).into_owned();
                let pairs = log.lines().rev().zip(log.lines().rev().skip(1));
                pairs.map(|(old, new)| Some(format!("{} {new}\n", old.split_once('\t')?.0))).collect()
            }
        }
    }

    /// A line "NEW OLD" for each move of `HEAD` that should have changed the files.
    fn moves(&self, project: &Project, git: &Git, resets_files: bool) -> Option<String> {
        let added = self.new_entries(project, git)?;
        let is_id = |id: &&str| id.bytes().all(|byte| byte.is_ascii_hexdigit()) && id.bytes().any(|byte| byte != b'0');
        let as_move = |line: &str| {
            let (ids, reason) = line.split_once('\t')?;
            let mut ids = ids.split(' ');
            let (old, new) = (ids.next().filter(is_id)?, ids.next().filter(is_id)?);
            let keeps_files = reason.starts_with("commit") || (reason.starts_with("reset") && !resets_files);
            (old != new && !keeps_files).then(|| format!("{new} {old}\n"))
        };
        Some(added.lines().filter_map(as_move).collect())
    }
}
