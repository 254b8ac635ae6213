//! What a command changed, in words.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::decision::Access;
use crate::error::Failure;
use crate::footer;
use crate::history::History;
use crate::journal::{ChangeId, CommandFacts, RecordedStep, State};
use crate::policy::Rule;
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
    rule: Option<&'a Rule>,
    /// Why it cannot be put back.
    loss: Option<&'static str>,
}

pub(super) struct Summary<'a> {
    files: Vec<Changed<'a>>,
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
        let mut files = Vec::new();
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
            files.push(Changed {
                action,
                path,
                is_folder,
                is_uncertain: step.is_uncertain,
                rule: unwritable.or(unreadable),
                loss,
            });
        }
        files.sort_by_key(|file| ORDER.iter().position(|action| *action == file.action));
        Ok(Self { files, facts, cwd: history.project.cwd() })
    }

    fn name(&self, file: &Changed<'_>) -> String {
        let path =
            utf8(file.path.strip_prefix(self.cwd).ok().filter(|rest| *rest != Path::new("")).unwrap_or(&file.path));
        format!("{}{}", shortened(path.as_str(), 200), if file.is_folder { "/" } else { "" })
    }

    /// As in `3 files: deleted a, edited b, created c`.
    pub(super) fn list(&self) -> Option<String> {
        let names = self.files.iter().map(|file| format!("{} {}", file.action, self.name(file)));
        (!self.files.is_empty())
            .then(|| format!("{}: {}", counted(self.files.len(), "file"), listed(names, MOST_NAMED)))
    }

    pub(super) fn loss(&self) -> Option<String> {
        let lost = self.files.iter().filter_map(|file| Some(format!("{} ({})", self.name(file), file.loss?)));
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
        if self.files.iter().any(|file| file.loss.is_none()) {
            let rest = if self.loss().is_some() { " --skip-conflicts" } else { "" };
            line += &format!(" Take back: saferoot undo {command}{rest}");
        }
        let protected =
            self.files.iter().filter_map(|file| Some(format!("{} (rule {})", self.name(file), file.rule?.id)));
        let uncertain = self.files.iter().filter(|file| file.is_uncertain).map(|file| self.name(file));
        let notes = [
            Some(listed(uncertain, MOST_NAMED))
                .filter(|list| !list.is_empty())
                .map(|list| format!("changed while it ran, and perhaps not by it: {list}")),
            Some(listed(protected, MOST_NAMED))
                .filter(|list| !list.is_empty())
                .map(|list| format!("PROTECTED: {list}")),
            self.loss().map(|list| format!("no undo: {list}")),
            self.facts.moved_head.then(|| "it moved git's HEAD, which undo leaves as it is".to_owned()),
            self.facts
                .possible_other_author()
                .map(|other| format!("command {other} was running too, and may have made some of these")),
        ];
        line.extend(notes.into_iter().flatten().map(footer::note));
        Some(line)
    }

    /// Adds the files to a command's row.
    pub(super) fn describe(&self, detail: &mut Value) {
        let files =
            self.files.iter().take(MOST_LOGGED).map(|file| json!({"path": utf8(&file.path), "action": file.action}));
        detail["files"] = files.collect();
        detail["file_count"] = json!(self.files.len());
        if self.facts.moved_head {
            detail["moved_head"] = json!(true);
        }
        if let Some(other) = self.facts.possible_other_author() {
            detail["ran_beside"] = json!(other);
        }
    }
}
