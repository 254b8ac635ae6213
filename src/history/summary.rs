//! What a command changed, in words.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::git::{Difference, News, Revision};
use crate::decision::Access;
use crate::error::Failure;
use crate::footer;
use crate::history::History;
use crate::journal::{ChangeId, CommandFacts, RecordedStep, Start, State};
use crate::policy::Rule;
use crate::project::Project;
use crate::receipt::Action;
use crate::text::{counted, listed, shortened, utf8};

/// The log names this many of a command's files. Its steps have them all.
const MOST_LOGGED: usize = 100;
const MOST_NAMED: usize = 8;
/// What people lose comes first.
const ORDER: [Action; 4] = [Action::Deleted, Action::Edited, Action::Moved, Action::Created];

struct Changed<'a> {
    action: Action,
    path: PathBuf,
    is_folder: bool,
    is_uncertain: bool,
    /// Git ignores it, along with enough others in this folder that they are summed up.
    bulk: Option<PathBuf>,
    rule: Option<&'a Rule>,
    /// Why it cannot be put back.
    loss: Option<&'static str>,
}

struct ChangedRepository {
    news: News,
    is_uncertain: bool,
    is_protected: bool,
}

impl ChangedRepository {
    fn of(history: &History, head: &Path, step: &RecordedStep) -> Result<Option<Self>, Failure> {
        let Some(((old, new), folder)) = step.in_git().zip(head.parent()) else { return Ok(None) };
        let (journal, project) = (history.journal()?, &history.project);
        let (before, after) =
            (Revision::load(journal, folder, old.revision)?, Revision::load(journal, folder, new.revision)?);
        let git = project.git();
        let news = News::of(&Difference::new(folder, &before, &after, &new.others), git.as_ref(), project.cwd());
        let is_protected = new.is_protected && before.exists() && after.exists();
        Ok(Some(Self { news, is_uncertain: step.is_uncertain, is_protected }))
    }
}

pub(super) struct Summary<'a> {
    files: Vec<Changed<'a>>,
    repositories: Vec<ChangedRepository>,
    facts: CommandFacts,
    cwd: &'a Path,
}

impl<'a> Summary<'a> {
    pub(super) fn of(history: &'a History, command: ChangeId, facts: CommandFacts) -> Result<Self, Failure> {
        let (journal, policy) = (history.journal()?, history.project.policy());
        let mut steps: BTreeMap<PathBuf, RecordedStep> = BTreeMap::new();
        for part in journal.batch_of(command)?.into_iter().flatten() {
            for (path, mut step) in journal.steps(part.change)? {
                if let Some(later) = steps.remove(&path) {
                    step.after = later.after;
                    step.is_uncertain |= later.is_uncertain;
                }
                steps.insert(path, step);
            }
        }
        let (mut files, mut repositories) = (Vec::new(), Vec::new());
        for (head, step) in steps.extract_if(.., |_, step| step.in_git().is_some()) {
            repositories.extend(ChangedRepository::of(history, &head, &step)?);
        }
        let mut steps = steps.into_iter().filter(|(_, step)| step.before != step.after).peekable();
        while let Some((path, step)) = steps.next() {
            let action = match (&step.before, &step.after) {
                (_, State::MovedFrom { .. }) => Action::Moved,
                (State::Absent, _) => Action::Created,
                (_, State::Absent) => Action::Deleted,
                _ => Action::Edited,
            };
            let is_folder =
                [&step.before, &step.after].iter().all(|state| matches!(state, State::Folder(_) | State::Absent));
            // The files in a new or deleted folder speak for it.
            if is_folder && action != Action::Edited && steps.peek().is_some_and(|(next, _)| next.starts_with(&path)) {
                continue;
            }
            let [unwritable, unreadable] = [Access::Write, Access::Read]
                .map(|access| policy.denial_of(&path, is_folder, access).map(|hit| policy.rule(hit)));
            let loss = if unwritable.is_some_and(|rule| rule.locked) {
                Some("under a locked rule")
            } else {
                step.lacks_version().then_some("too large for what is left of the journal's budget, or not readable")
            };
            // It comes and goes with its worktree or submodule.
            let is_gits_link = path.ends_with(".git") && action != Action::Edited;
            files.push(Changed {
                action,
                path,
                is_folder,
                is_uncertain: step.is_uncertain,
                bulk: None,
                rule: unwritable.or(unreadable).filter(|_| !is_gits_link),
                loss,
            });
        }
        let paths = Vec::from_iter(files.iter().map(|file| file.path.as_path()));
        for (folder, file) in bulk_folders(&history.project, &paths).into_iter().zip(&mut files) {
            file.bulk = folder;
        }
        files.sort_by_key(|file| (file.bulk.is_some(), ORDER.iter().position(|action| *action == file.action)));
        Ok(Self { files, repositories, facts, cwd: history.project.cwd() })
    }

    fn name(&self, file: &Changed<'_>) -> String {
        self.name_of(&file.path, file.is_folder)
    }

    fn name_of(&self, path: &Path, is_folder: bool) -> String {
        let path = utf8(path.strip_prefix(self.cwd).ok().filter(|rest| *rest != Path::new("")).unwrap_or(path));
        format!("{}{}", shortened(path.as_str(), 200), if is_folder { "/" } else { "" })
    }

    /// Each folder of ignored files that is summed up, with how many changed, and how many of those were deleted.
    fn bulks(&self) -> BTreeMap<&Path, (usize, usize)> {
        let mut bulks: BTreeMap<&Path, (usize, usize)> = BTreeMap::new();
        for (file, folder) in self.files.iter().filter_map(|file| Some((file, file.bulk.as_ref()?))) {
            let (all, deleted) = bulks.entry(folder).or_default();
            *all += 1;
            *deleted += usize::from(file.action == Action::Deleted);
        }
        bulks
    }

    /// `None` if nothing tells.
    pub(super) fn has_started(&self) -> Option<bool> {
        match self.facts.start {
            Start::Seen(..) => Some(true),
            Start::Awaited(_) => Some(false),
            Start::Unknown => self.list().map(|_| true),
        }
    }

    fn deeds(&self) -> impl Iterator<Item = String> {
        self.repositories.iter().flat_map(|it| &it.news.deeds).map(|deed| shortened(deed, 300).into_owned())
    }

    /// As in `2 files: deleted a, edited b; git: committed 3f2a1c9 on main`.
    pub(super) fn list(&self) -> Option<String> {
        let named = self.files.iter().filter(|file| file.bulk.is_none());
        let sums = self.bulks().into_iter().map(|(folder, (all, deleted))| {
            let folder = self.name_of(folder, true);
            match deleted {
                0 => format!("wrote {all} ignored in {folder}"),
                _ if deleted == all => format!("deleted {all} ignored in {folder}"),
                _ => format!("deleted {deleted} and wrote {} ignored in {folder}", all - deleted),
            }
        });
        let names = named.map(|file| format!("{} {}", file.action, self.name(file))).chain(sums);
        let files = (!self.files.is_empty())
            .then(|| format!("{}: {}", counted(self.files.len(), "file"), listed(names, MOST_NAMED)));
        let git = self.deeds().next().map(|_| format!("git: {}", listed(self.deeds(), MOST_NAMED)));
        files.into_iter().chain(git).reduce(|files, git| format!("{files}; {git}"))
    }

    pub(super) fn loss(&self) -> Option<String> {
        let lost = self.files.iter().filter_map(|file| Some(format!("{} ({})", self.name(file), file.loss?)));
        let lost = self.repositories.iter().filter_map(|it| it.news.loss.clone()).chain(lost);
        Some(listed(lost, MOST_NAMED)).filter(|list| !list.is_empty())
    }

    pub(super) fn not_checkpointed(&self) -> Option<&str> {
        self.facts.not_checkpointed.as_deref()
    }

    /// `None` if there is nothing to say.
    pub(super) fn footer(&self, command: ChangeId) -> Option<String> {
        let mut lines = Vec::from_iter(self.changes(command));
        lines.extend(self.not_checkpointed().map(footer::not_checkpointed));
        let writes = &self.facts.writes;
        for folder in &self.facts.oversized {
            if !writes.is_complete || writes.names(folder) || writes.passes_through(folder) {
                lines.push(footer::not_checkpointed(format_args!("{}: it holds too many files", utf8(folder))));
            }
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    fn changes(&self, command: ChangeId) -> Option<String> {
        let mut line = footer::changed(format_args!("{}.", self.list()?));
        if self.files.iter().any(|file| file.loss.is_none()) || !self.repositories.is_empty() {
            let rest = if self.loss().is_some() { " --skip-conflicts" } else { "" };
            line += &format!(" Take back: saferoot undo {command}{rest}");
        }
        let protected =
            self.files.iter().filter_map(|file| Some(format!("{} (rule {})", self.name(file), file.rule?.id)));
        let uncertain = self.files.iter().filter(|file| file.is_uncertain).map(|file| self.name(file));
        let has = |is_so: fn(&ChangedRepository) -> bool, words: &str| {
            self.repositories.iter().any(is_so).then(|| words.to_owned())
        };
        let protected = has(|it| it.is_protected, "git's hooks or settings").into_iter().chain(protected);
        let uncertain = has(|it| it.is_uncertain, "git").into_iter().chain(uncertain);
        let notes = [
            Some(listed(uncertain, MOST_NAMED))
                .filter(|list| !list.is_empty())
                .map(|list| format!("changed while it ran, and perhaps not by it: {list}")),
            Some(listed(protected, MOST_NAMED))
                .filter(|list| !list.is_empty())
                .map(|list| format!("PROTECTED: {list}")),
            self.loss().map(|list| format!("no undo: {list}")),
            self.facts
                .moved_head
                .then(|| "it moved HEAD in a repository outside the roots, which undo leaves as it is".to_owned()),
            self.facts
                .possible_other_author()
                .map(|other| format!("command {other} was running too, and may have made some of these")),
        ];
        line.extend(notes.into_iter().flatten().map(footer::note));
        Some(line)
    }

    /// Adds the files to a command's row.
    pub(super) fn describe(&self, detail: &mut Value) {
        let files = self.files.iter().take(MOST_LOGGED).map(|file| match file.bulk {
            None => json!({"path": utf8(&file.path), "action": file.action}),
            Some(_) => json!({"path": utf8(&file.path), "action": file.action, "ignored": true}),
        });
        detail["files"] = files.collect();
        detail["file_count"] = json!(self.files.len());
        for (folder, (count, _)) in self.bulks().into_iter().take(MOST_LOGGED) {
            detail["ignored"][utf8(folder).as_str()] = json!(count);
        }
        if !self.repositories.is_empty() {
            detail["git"] = self.deeds().take(MOST_LOGGED).collect();
        }
        if self.facts.moved_head {
            detail["moved_head"] = json!(true);
        }
        if let Some(other) = self.facts.possible_other_author() {
            detail["ran_beside"] = json!(other);
        }
    }
}

/// For each path, the folder under which it is summed up, if git ignores it and several others there.
#[cfg(feature = "search")]
fn bulk_folders(project: &Project, paths: &[&Path]) -> Vec<Option<PathBuf>> {
    /// So few are named one by one, since `.env` and a database are ignored too.
    const MOST_UNSUMMED: usize = 3;
    if paths.len() <= MOST_UNSUMMED {
        return Vec::new();
    }
    let mut ignored = crate::project::ignores::IgnoredPaths::new(project);
    let mut folder_of = |path: &Path| {
        let outermost = path.ancestors().take_while(|above| ignored.holds(above)).last()?;
        if outermost == path { path.parent() } else { Some(outermost) }.map(Path::to_owned)
    };
    let folders = Vec::from_iter(paths.iter().map(|path| folder_of(path)));
    let mut counts: BTreeMap<&PathBuf, usize> = BTreeMap::new();
    folders.iter().flatten().for_each(|folder| *counts.entry(folder).or_default() += 1);
    folders.iter().map(|folder| folder.clone().filter(|folder| counts[folder] > MOST_UNSUMMED)).collect()
}

#[cfg(not(feature = "search"))]
fn bulk_folders(_: &Project, _: &[&Path]) -> Vec<Option<PathBuf>> {
    Vec::new()
}
