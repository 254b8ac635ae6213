//! Would a checkpoint bring back all that a command destroys? Whatever cannot be told counts as not kept.

mod git;
mod tally;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use self::tally::Tally;
use super::History;
use super::snapshot::{Listings, Phase};
use crate::decision::Access;
use crate::error::Failure;
use crate::project::left_out::is_cache;
use crate::project::{Listed, Stake, Stakes, Writes};
use crate::sys::{self, Kind, path_from_bytes};
use crate::text::{listed, utf8};

const MOST_NAMED: usize = 5;

/// What an appraisal goes by.
#[derive(Clone, Copy)]
pub(crate) enum Basis<'a> {
    /// Sizes and names alone. Nothing is recorded.
    Disk,
    /// A snapshot that is taken now, for a command that names these.
    Checkpoint(&'a Writes),
}

pub(crate) struct Appraisal {
    pub(crate) is_kept: bool,
    /// At most how much of it only the journal will have.
    pub(crate) bytes: u64,
    /// As in "deletes 212 files in data/, 3 of them too large to keep".
    pub(crate) loss: Option<String>,
}

struct Appraiser<'a> {
    history: &'a History,
    basis: Basis<'a>,
    stakes: &'a Stakes,
    /// By the tree's root.
    listings: HashMap<PathBuf, Rc<Listings>>,
}

/// What one stake comes to.
#[derive(Default)]
struct Loss {
    words: Option<String>,
    is_unkept: bool,
    bytes: u64,
}

impl Loss {
    fn unkept(words: String) -> Self {
        Self { words: Some(words), is_unkept: true, bytes: 0 }
    }
}

impl History {
    pub(crate) fn appraise(&self, stakes: &Stakes, basis: Basis<'_>) -> Appraisal {
        let mut appraiser = Appraiser { history: self, basis, stakes, listings: HashMap::new() };
        let mut losses = Vec::new();
        for stake in stakes.all.iter().filter(|_| self.journal().is_ok()) {
            let loss = match stake {
                Stake::Entry(path) => appraiser.of_entry(path),
                _ => appraiser.of_git(stake),
            };
            losses.push(loss.unwrap_or_else(|failure| Loss::unkept(format!("cannot be checkpointed: {failure}"))));
        }
        let bytes = losses.iter().map(|loss| loss.bytes).sum();
        let fits = self.journal().is_ok_and(|journal| bytes == 0 || journal.can_pin(bytes).unwrap_or(false));
        if !fits && !losses.is_empty() && !losses.iter().any(|loss| loss.is_unkept) {
            losses.push(Loss::unkept("needs more room than the journal has left for a week".to_owned()));
        }
        losses.sort_by_key(|loss| !loss.is_unkept);
        let is_kept = fits && !losses.iter().any(|loss| loss.is_unkept);
        let mut words = Vec::from_iter(losses.into_iter().filter_map(|loss| loss.words));
        words.dedup();
        Appraisal { is_kept, bytes, loss: Some(listed(words.into_iter(), MOST_NAMED)).filter(|it| !it.is_empty()) }
    }
}

impl Appraiser<'_> {
    fn name(&self, path: &Path) -> String {
        let inner = path.strip_prefix(self.history.project.cwd()).ok().filter(|rest| *rest != Path::new(""));
        utf8(inner.unwrap_or(path)).into_string()
    }

    fn root_of(&self, path: &Path) -> Option<PathBuf> {
        let project = &self.history.project;
        project.trees().into_iter().find(|root| path.starts_with(root) && !project.is_agents_own(path))
    }

    fn listings(&mut self, root: &Path) -> Result<Rc<Listings>, Failure> {
        if let Some(known) = self.listings.get(root) {
            return Ok(Rc::clone(known));
        }
        let listings = match self.basis {
            Basis::Disk => self.history.foreseen_listings(root)?,
            Basis::Checkpoint(writes) => {
                self.history.journal()?.prune_if_due(self.history.take_snapshot(root, Phase::Ahead(writes))?);
                self.history.kept_listings(root)?
            }
        };
        Ok(Rc::clone(self.listings.entry(root.to_owned()).or_insert(listings.into())))
    }

    fn of_entry(&mut self, path: &Path) -> Result<Loss, Failure> {
        let (name, project) = (self.name(path), &self.history.project);
        let kind = match sys::ambient_lstat(path) {
            Err(error) if sys::is_absent(&error) => return Ok(Loss::default()),
            stat => stat?.kind,
        };
        if project.trees().iter().any(|root| root.starts_with(path)) {
            return Ok(Loss::unkept(format!("deletes the whole of {name}")));
        }
        if path.iter().any(|part| part == ".git") && self.root_of(path).is_some() {
            return Ok(Loss::unkept(format!("deletes {name}, which is git's own")));
        }
        let Some(root) = self.root_of(path) else {
            return Ok(Loss::unkept(format!("deletes {name}, which no checkpoint covers")));
        };
        let listings = self.listings(&root)?;
        let tally = self.tally(&listings, path);
        if listings.get(path).is_some_and(|listing| listing.stamp().is_left_out) && !tally.unlisted.is_empty() {
            return Ok(Loss::unkept(format!("deletes {name}/, which checkpoints leave out")));
        }
        let what = if kind == Kind::Folder { format!("{} in {name}/", tally.files()) } else { name };
        Ok(tally.loss(format!("deletes {what}")))
    }

    fn is_protected(&self, path: &Path, entry: &Listed<&[u8]>) -> bool {
        let is_denied =
            |access| self.history.project.policy().denial_of(path, entry.kind == Kind::Folder, access).is_some();
        entry.is_secret
            || is_denied(Access::Read)
            || is_denied(Access::Write)
            || self.history.project.is_agents_own(path)
    }

    /// Counts what is at and beneath a path.
    fn tally(&self, listings: &Listings, path: &Path) -> Tally {
        let mut tally = Tally::default();
        let beside = path.parent().and_then(|folder| listings.get(folder));
        match beside
            .and_then(|it| it.entries().find(|entry| Some(path_from_bytes(entry.name).as_os_str()) == path.file_name()))
        {
            Some(entry) => tally.add(&entry, self.is_protected(path, &entry)),
            None => tally.unlisted.push(self.name(path)),
        }
        for (folder, listing) in listings.range(path.to_owned()..).take_while(|(folder, _)| folder.starts_with(path)) {
            if listing.stamp().is_left_out && !is_cache(folder) {
                tally.unlisted.push(format!("{}/", self.name(folder)));
            } else if sys::ambient_lstat(&folder.join(".git")).is_ok() {
                tally.repositories.push(self.name(folder));
            } else if !listing.stamp().is_complete && !listing.stamp().is_left_out {
                tally.unlisted.push(format!("part of {}/", self.name(folder)));
            }
            for entry in listing.entries() {
                tally.add(&entry, self.is_protected(&folder.join(path_from_bytes(entry.name)), &entry));
            }
        }
        tally
    }
}
