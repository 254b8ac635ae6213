//! What git's own destructive commands put at stake.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::tally::{Tally, lacks_copy};
use super::{Appraiser, Basis, Loss, MOST_NAMED};
use crate::error::{Code, Failure};
use crate::history::git::Revision;
use crate::history::snapshot::Listings;
use crate::project::{Git, Repository, Stake, is_checkout_of};
use crate::sys::{self, Kind, path_from_bytes};
use crate::text::listed;

/// A larger file is not compared with git's version.
const MOST_BYTES_COMPARED: u64 = 4 << 20;

fn unanswered() -> Failure {
    Failure::new(Code::Io, "git cannot read the repository")
}

impl Appraiser<'_> {
    pub(super) fn of_git(&mut self, stake: &Stake) -> Result<Loss, Failure> {
        let (Stake::Entry(cwd)
        | Stake::Tracked { cwd, .. }
        | Stake::Untracked { cwd, .. }
        | Stake::History { cwd, .. }) = stake;
        if Repository::is_in_bare(cwd) {
            return Ok(Loss::unkept("changes a bare repository".to_owned()));
        }
        // Git would only fail. The line may make that folder first, so a repository above it still counts.
        let Some(repository) = Repository::around(cwd) else { return Ok(Loss::default()) };
        let (project, place) = (&self.history.project, self.name(&repository.top));
        let is_own = repository.shared == repository.top.join(".git") || repository.points_back();
        let Some(root) = self.root_of(&repository.top).filter(|_| is_own) else {
            return Ok(Loss::unkept(format!("changes the repository in {place}, which no checkpoint covers")));
        };
        let git = project.git().ok_or_else(unanswered)?;
        let listings = self.listings(&root)?;
        let is_listed = listings.get(&repository.top).is_some_and(|listing| !listing.stamp().is_left_out);
        if !is_listed || !self.has_kept(&repository, matches!(stake, Stake::History { .. }))? {
            return Ok(Loss::unkept(format!("changes the repository in {place}, which the checkpoint cannot keep")));
        }
        match stake {
            Stake::Tracked { revisions, within, .. } => {
                self.of_tracked(&git, &repository, &listings, revisions, within)
            }
            Stake::Untracked { within, with_ignored, with_folders, .. } => {
                let mut words = vec!["ls-files", "-z", "--others", "--directory"];
                words.extend((!with_ignored).then_some("--exclude-standard"));
                let names = git.ask(&repository.top, &words, b"").ok_or_else(unanswered)?;
                let names = names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
                let mut tally = Tally::default();
                for name in names {
                    let path: PathBuf = repository.top.join(path_from_bytes(name)).components().collect();
                    let is_inside = cwd.starts_with(&path) || within.iter().any(|wanted| wanted.starts_with(&path));
                    if (is_inside || is_within(&path, within)) && (*with_folders || is_inside || !name.ends_with(b"/"))
                    {
                        tally.join(self.tally(&listings, &path));
                    }
                }
                let deed = format!("deletes up to {} that git does not track", tally.files());
                Ok(tally.loss(deed))
            }
            Stake::History { cuts_reflog: true, .. } if repository.shared.join("reftable").exists() => {
                Ok(Loss::unkept("cuts a reflog, which does not come back in a reftable".to_owned()))
            }
            _ => Ok(Loss::default()),
        }
    }

    fn has_kept(&self, repository: &Repository, with_packs: bool) -> Result<bool, Failure> {
        let journal = self.history.journal()?;
        if let Basis::Checkpoint(_) = self.basis {
            let known = journal.lock_repository(&repository.shared)?;
            return Ok(Revision::load(journal, &repository.shared, known.revision)?.is_kept(with_packs));
        }
        let packs = sys::ambient::read_dir(&repository.shared.join("objects/pack")).into_iter().flatten().flatten();
        let packed: u64 = packs.filter_map(|pack| pack.metadata().ok()).map(|metadata| metadata.len()).sum();
        let listed =
            self.listings.values().flat_map(|listings| listings.values()).flat_map(|listing| listing.entries());
        let room = journal
            .max_bytes()
            .saturating_sub(listed.filter(|entry| entry.hash.is_some()).map(|entry| entry.len).sum());
        Ok(!with_packs || packed <= room - room / 8)
    }

    /// Git may replace any tracked file, and whatever lies where a revision has one. So each thing that is protected
    /// or has no copy must be in no revision, or be the same in all of them and on the disk.
    fn of_tracked(
        &self,
        git: &Git,
        repository: &Repository,
        listings: &Listings,
        revisions: &[String],
        within: &[PathBuf],
    ) -> Result<Loss, Failure> {
        let top = &repository.top;
        let cleans = self.stakes.all.iter().any(|stake| matches!(stake, Stake::Untracked { .. }));
        let tracked = repository.tracked_files(git).ok_or_else(unanswered)?;
        let (mut watched, mut bytes) = (Vec::new(), 0);
        for (folder, listing) in listings.range(top.clone()..).take_while(|(folder, _)| folder.starts_with(top)) {
            if listing.stamp().is_left_out
                && (is_within(folder, within) || within.iter().any(|it| it.starts_with(folder)))
            {
                watched.push(folder.clone());
            }
            for entry in listing.entries().filter(|entry| entry.kind != Kind::Folder) {
                let path = folder.join(path_from_bytes(entry.name));
                if !is_within(&path, within) {
                    continue;
                }
                // Other rules for what is ignored would change what a later `git clean` deletes.
                if lacks_copy(&entry) || self.is_protected(&path, &entry) || (cleans && entry.name == b".gitignore") {
                    watched.push(path);
                } else if path
                    .strip_prefix(top)
                    .is_ok_and(|inner| tracked.binary_search_by(|it| it.as_path().cmp(inner)).is_ok())
                {
                    bytes += entry.len;
                }
            }
        }
        let mut known = vec![":0".to_owned(), "HEAD".to_owned()];
        let trees = ask_ids(git, top, revisions.iter().map(|name| format!("{name}^{{tree}}")))?;
        known.extend(trees.into_iter().flatten());
        let inner = |path: &PathBuf| {
            path.strip_prefix(top).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
        };
        let ids = ask_ids(
            git,
            top,
            watched.iter().flat_map(|path| known.iter().map(move |it| format!("{it}:{}", inner(path)))),
        )?;
        let mut lost = Vec::new();
        for (path, ids) in watched.iter().zip(ids.chunks(known.len())) {
            let is_small =
                sys::ambient_lstat(path).is_ok_and(|stat| stat.kind == Kind::File && stat.len <= MOST_BYTES_COMPARED);
            let is_untouched = match Vec::from_iter(BTreeSet::from_iter(ids))[..] {
                [None] => path.to_str().is_some_and(|name| !name.contains(['\n', '\r'])),
                [Some(id)] if is_small => git
                    .blobs(top, std::slice::from_ref(id))
                    .pop()
                    .flatten()
                    .is_some_and(|blob| is_checkout_of(path, &blob)),
                _ => false,
            };
            lost.extend((!is_untouched).then(|| self.name(path)));
        }
        if lost.is_empty() {
            return Ok(Loss { words: Some("discards what is not committed".to_owned()), is_unkept: false, bytes });
        }
        Ok(Loss::unkept(format!(
            "may replace {}, which is protected or not kept",
            listed(lost.into_iter(), MOST_NAMED)
        )))
    }
}

/// With none given, all is.
fn is_within(path: &Path, places: &[PathBuf]) -> bool {
    places.is_empty() || places.iter().any(|place| path.starts_with(place))
}

/// The id that each name stands for, if any.
fn ask_ids(git: &Git, top: &Path, names: impl Iterator<Item = String>) -> Result<Vec<Option<String>>, Failure> {
    let questions: Vec<String> = names.map(|name| name.replace(['\n', '\r'], "?") + "\n").collect();
    if questions.is_empty() {
        return Ok(Vec::new());
    }
    let answer = git
        .ask(top, &["cat-file", "--batch-check=%(objectname)"], questions.concat().as_bytes())
        .ok_or_else(unanswered)?;
    let ids = Vec::from_iter(
        String::from_utf8_lossy(&answer).lines().map(|line| (!line.contains(' ')).then(|| line.to_owned())),
    );
    Some(ids).filter(|ids| ids.len() == questions.len()).ok_or_else(unanswered)
}
