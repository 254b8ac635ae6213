//! What some changes did, taken together, as a patch.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use camino::Utf8PathBuf;

use super::select::{Narrowing, Undo};
use crate::decision::{Access, Verdict};
use crate::error::Failure;
use crate::history::History;
use crate::journal::{FileState, RecordedStep, State, Version, Visibility, hash_from_hex};
use crate::project::Repository;
use crate::receipt::Action;
use crate::resolve::{Expect, Visit};
use crate::secrets::Masker;
use crate::sys::{Kind, path_bytes, path_from_bytes};
use crate::text::{sha256_hex, utf8};
use crate::transform::git_patch::{self, GitMode, Side};
use crate::transform::masked_file;

const MAX_FILE_BYTES: u64 = 16 << 20;
const SECRET: &str = "its content is protected";
const NOT_KEPT: &str = "its content was not kept";

/// What happened to one file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FileDiff {
    /// The absolute path.
    pub path: Utf8PathBuf,
    /// The path as the patch names it: from the top of the repository, or else of the safe root.
    pub name: Utf8PathBuf,
    /// Created, edited, deleted or moved.
    pub action: Action,
    /// The file's part of a patch that `git apply` reads. Empty if there is a `note`.
    pub patch: Vec<u8>,
    /// How many lines the patch adds.
    pub added: usize,
    /// How many it removes.
    pub removed: usize,
    /// Why no patch is shown, as for a binary file or one that has been unreadable under any name.
    pub note: Option<String>,
}

/// One file, from before the first change to after the last.
struct Span {
    old_path: PathBuf,
    before: State,
    version: Option<Version>,
    after: State,
    is_secret: bool,
}

/// The files that the changes so far have touched, by their latest paths.
#[derive(Default)]
struct Spans {
    open: BTreeMap<PathBuf, Span>,
    /// Deleted files whose names a move has taken since.
    ended: Vec<(PathBuf, Span)>,
    /// From where, and to where, in order.
    moves: Vec<(PathBuf, PathBuf)>,
}

fn rebased(path: PathBuf, from: &Path, to: &Path) -> PathBuf {
    path.strip_prefix(from).map(|rest| to.components().chain(rest.components()).collect()).unwrap_or(path)
}

impl Spans {
    fn first_name(&self, path: &Path) -> PathBuf {
        self.moves.iter().rev().fold(path.to_owned(), |path, (from, to)| rebased(path, to, from))
    }

    fn add(&mut self, path: PathBuf, step: RecordedStep) {
        if let State::MovedFrom { path: from, .. } = &step.after {
            let from = path_from_bytes(from).into_owned();
            self.ended.extend(self.open.extract_if(path.clone().., |known, _| known.starts_with(&path)));
            let moved: Vec<_> = self.open.extract_if(from.clone().., |known, _| known.starts_with(&from)).collect();
            self.open.extend(moved.into_iter().map(|(known, span)| (rebased(known, &from, &path), span)));
            return self.moves.push((from, path));
        }
        let is_secret = step.unseen
            || [&step.before, &step.after].iter().any(|state| state.as_file().is_some_and(|file| file.secret));
        let old_path = self.first_name(&path);
        let span = self.open.entry(path).or_insert(Span {
            old_path,
            before: step.before,
            version: step.version,
            after: State::Absent,
            is_secret,
        });
        span.after = step.after;
        span.is_secret |= is_secret;
    }
}

impl History {
    /// With `own`, only those changes can be chosen.
    pub(crate) fn diff_among(&self, which: Undo, own: Option<&[u64]>) -> Result<Vec<FileDiff>, Failure> {
        self.diff_where(which, Narrowing { own, ..Narrowing::default() }, &|_| true)
    }

    /// Only what lies at or beneath a path.
    pub(crate) fn diff_beneath(&self, which: Undo, path: &Path) -> Result<Vec<FileDiff>, Failure> {
        let path = self.project.resolver().resolved(path, crate::resolve::Follow::Parents);
        self.diff_where(which, Narrowing { path: Some(&path), ..Narrowing::default() }, &|file| file.starts_with(&path))
    }

    pub(super) fn diff_where(
        &self,
        which: Undo,
        narrowing: Narrowing<'_>,
        is_wanted: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<FileDiff>, Failure> {
        let journal = self.settled_journal()?;
        let _versions = journal.hold_store()?;
        let (top, mut spans, mut diffs) = (self.top_of_patch(), Spans::default(), Vec::new());
        for change in self.select(which, narrowing)?.changes.into_iter().rev() {
            let (steps, taken_back) = (journal.steps(change.change)?, journal.paths_taken_back(change.change)?);
            if let Some(loss) = change.loss.filter(|_| steps.is_empty()) {
                diffs.push(FileDiff {
                    note: Some(format!("change {}: {loss}", change.batch)),
                    ..FileDiff::new(&top, &change.path, Action::Edited)
                });
            }
            for (path, step) in steps.into_iter().filter(|(path, _)| change.is_undone || !taken_back.contains(path)) {
                if step.in_git().is_none() {
                    spans.add(path, step);
                } else if let Some(path) =
                    path.parent().filter(|it| is_wanted(it) && diffs.iter().all(|diff| diff.path != *it))
                {
                    let note = Some("it is a git folder, whose changes `saferoot log` tells".to_owned());
                    diffs.push(FileDiff { note, ..FileDiff::new(&top, path, Action::Edited) });
                }
            }
        }
        self.add_moved_files(&mut spans);
        let masker = self.masker_for_the_past()?;
        let mut spans = Vec::from_iter(spans.ended.into_iter().chain(spans.open));
        spans.retain(|(path, span)| is_wanted(path) || is_wanted(&span.old_path));
        let holds_all = |above: &&Path| {
            spans.iter().all(|(path, span)| path.starts_with(above) && span.old_path.starts_with(above))
        };
        let top = top.ancestors().find(holds_all).unwrap_or(&top).to_owned();
        for (path, span) in spans {
            diffs.extend(self.diff_of(&top, &path, &span, masker.as_ref())?);
        }
        Ok(diffs)
    }

    /// git takes a patch's names from the top of the repository.
    fn top_of_patch(&self) -> PathBuf {
        let scope = self.project.scope();
        let here = scope.iter().find(|root| root.parent().is_some() && self.project.cwd().starts_with(root));
        let first =
            here.or(scope.iter().find(|root| root.parent().is_some())).map_or(self.project.top(), PathBuf::as_path);
        Repository::top_around(first).unwrap_or(first).to_owned()
    }

    /// A move has one step for all that it carried, so the disk says what that was.
    fn add_moved_files(&self, spans: &mut Spans) {
        let mut moved = Vec::new();
        for (index, (_, to)) in spans.moves.iter().enumerate() {
            let now = spans.moves[index + 1..].iter().fold(to.clone(), |path, (from, to)| rebased(path, from, to));
            match self.project.resolver().judge(&now, Access::Read, Expect::Entry) {
                Ok(folder) if folder.kind() == Some(Kind::Folder) => {
                    drop(self.project.resolver().walk(&folder, Access::Read, |entry, _| {
                        moved.extend((entry.kind != Kind::Folder).then(|| entry.path.clone()));
                        Ok(Visit::Enter)
                    }))
                }
                _ => moved.push(now),
            }
        }
        for path in moved {
            let (old_path, same) = (spans.first_name(&path), State::file(None, Some(String::new())));
            spans.open.entry(path).or_insert(Span {
                old_path,
                before: same.clone(),
                version: None,
                after: same,
                is_secret: false,
            });
        }
    }

    fn diff_of(
        &self,
        top: &Path,
        path: &Path,
        span: &Span,
        masker: Option<&Masker>,
    ) -> Result<Option<FileDiff>, Failure> {
        let [was_there, is_there] = [&span.before, &span.after]
            .map(|state| matches!(state, State::File(_) | State::Link { .. } | State::Unknown));
        let (action, path) = match (was_there, is_there) {
            (false, false) => return Ok(None),
            (false, true) => (Action::Created, path),
            (true, false) => (Action::Deleted, &*span.old_path),
            (true, true) => (if span.old_path == path { Action::Edited } else { Action::Moved }, path),
        };
        let mut diff = FileDiff::new(top, path, action);
        let is_protected = |path: &Path| {
            self.project.resolver().check(path, Access::Read, Expect::Planned { is_folder: false }).verdict
                != Verdict::Allow
        };
        let hash = |state: &State| state.as_file().map(|file| file.sha256.clone());
        let is_same_file =
            hash(&span.before).is_some_and(|before| before.is_some() && Some(before) == hash(&span.after));
        // Not even that a secret has stayed the same is told.
        if (span.is_secret || is_protected(path) || is_protected(&span.old_path))
            && !(is_same_file && action == Action::Moved)
        {
            return Ok(Some(FileDiff { note: Some(SECRET.to_owned()), ..diff }));
        }
        let side = |path: &Path, state: &State, version: Option<&Version>| {
            let (mode, content) = match state {
                State::File(file) if is_same_file => (git_mode(file), Vec::new()),
                State::File(file) => (git_mode(file), self.content(path, file, version)?),
                State::Link { target } => (GitMode::Link, target.clone()),
                State::Unknown => return Err(NOT_KEPT.to_owned()),
                _ => return Ok(None),
            };
            let content = masker.map(|masker| masked_file(masker, &content).into_owned()).unwrap_or(content);
            Ok(Some(Side { name: name_in_patch(top, path), mode, content }))
        };
        match (side(&span.old_path, &span.before, span.version.as_ref()), side(path, &span.after, None)) {
            (Err(note), _) | (_, Err(note)) => diff.note = Some(note),
            (Ok(old), Ok(new)) => {
                let section = git_patch::section(old.as_ref(), new.as_ref());
                (diff.patch, diff.added, diff.removed) = (section.text, section.added, section.removed);
            }
        }
        if diff.patch.is_empty() && diff.note.is_none() && masker.is_some() && hash(&span.before) != hash(&span.after) {
            diff.note = Some("only a masked value changed".to_owned());
        }
        if let (true, None, Some(old), Some(new)) =
            (diff.patch.is_empty(), &diff.note, span.before.as_file(), span.after.as_file())
        {
            diff.note = old
                .mode
                .zip(new.mode)
                .filter(|(old, new)| old != new)
                .map(|(old, new)| format!("mode {old:o} became {new:o}"));
        }
        Ok(Some(diff).filter(|diff| !diff.patch.is_empty() || diff.note.is_some()))
    }

    /// The content with a file's hash, from the journal or the disk. The error says why it is not shown.
    fn content(&self, path: &Path, file: &FileState, version: Option<&Version>) -> Result<Vec<u8>, String> {
        let sha256 = file.sha256.as_deref().unwrap_or_default();
        let hash = hash_from_hex(sha256).ok_or(NOT_KEPT)?;
        let stored =
            self.journal().and_then(|journal| journal.version(&hash)).map_err(|failure| failure.to_string())?;
        let source = match stored.as_ref().or(version) {
            Some(version) if version.visibility == Visibility::Secret => return Err(SECRET.to_owned()),
            Some(version) => version.open().map_err(|failure| failure.to_string())?,
            None => Box::new(self.project.resolver().open(path).map_err(|_| NOT_KEPT)?.0),
        };
        let mut content = Vec::new();
        source.take(MAX_FILE_BYTES + 1).read_to_end(&mut content).map_err(|error| error.to_string())?;
        if content.len() as u64 > MAX_FILE_BYTES {
            Err(format!("it is larger than {} MB", MAX_FILE_BYTES >> 20))
        } else if sha256_hex(&content) != sha256 {
            Err(NOT_KEPT.to_owned())
        } else if content.contains(&0) {
            Err("it is binary".to_owned())
        } else {
            Ok(content)
        }
    }
}

impl FileDiff {
    fn new(top: &Path, path: &Path, action: Action) -> Self {
        let name =
            Some(utf8(&path_from_bytes(&name_in_patch(top, path)))).filter(|name| name != "").unwrap_or(".".into());
        Self { path: utf8(path), name, action, patch: Vec::new(), added: 0, removed: 0, note: None }
    }
}

fn name_in_patch(top: &Path, path: &Path) -> Vec<u8> {
    let names = path
        .strip_prefix(top)
        .unwrap_or(path)
        .components()
        .filter(|part| matches!(part, std::path::Component::Normal(_)));
    names.map(|name| path_bytes(name.as_ref())).collect::<Vec<_>>().join(&b'/')
}

fn git_mode(file: &FileState) -> GitMode {
    if file.mode.is_some_and(|mode| mode & 0o100 != 0) { GitMode::Executable } else { GitMode::File }
}
