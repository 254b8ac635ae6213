//! A change that an agent's own tool makes: announced by one hook, and checked by the next.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::change::Fingerprint;
use crate::commit::{concluded, unconfirmed};
use crate::decision::Access;
use crate::error::{Code, Error, Failure};
use crate::footer;
use crate::history::History;
use crate::journal::{Conclusion, NewEvent, Origin, Outcome, PlannedStep, RecordedStep, State, Visibility};
use crate::receipt::{Action, Receipt};
use crate::resolve::{Expect, Follow, Target};
use crate::text::utf8;

const NOT_SEEN: &str = "the file was not seen before the change";

impl History {
    /// Keeps the previous versions of files whose new content cannot be worked out.
    pub(crate) fn announce_unknown(&self, call: &str, paths: &[PathBuf]) -> Result<(), Box<Receipt>> {
        let mut targets = BTreeMap::new();
        for path in paths {
            match self.project.resolver().judge(path, Access::Write, Expect::File) {
                Ok(target) => targets.insert(target.path().to_owned(), target),
                Err(error) => return Err(self.committer.failed(Action::Edited, path, Follow::All, error).into()),
            };
        }
        let announced = |path: &PathBuf| unconfirmed(&Receipt::new(Action::Edited, path), Outcome::Announced);
        let events: Vec<_> = targets.keys().map(announced).collect();
        let unknown = |target| {
            Ok(PlannedStep {
                target,
                previous: None,
                next: None,
                after: State::Unknown,
                keeps_content: false,
                incidental: false,
            })
        };
        let origin = Origin { call: Some(call), ..self.committer.recorder.origin() };
        let saved = self.journal().and_then(|journal| {
            journal.require_room(targets.values().filter_map(Target::stat).map(|stat| stat.len).sum())?;
            journal.begin(&events, targets.values().map(unknown), origin, (&self.committer.progress, targets.len()))
        });
        let unseen = targets.values().find(|target| target.stat().is_some() && !target.is_readable());
        match (saved, unseen) {
            (Err(failure), Some(target)) => {
                Err(self.committer.failed(Action::Edited, target.path(), Follow::All, failure.into()).into())
            }
            _ => Ok(()),
        }
    }

    /// Compares the disk with what `call` announced. Returns a footer for each file, and none if
    /// nothing was announced.
    pub(crate) fn check_announced(&self, call: &str) -> Result<Vec<String>, Failure> {
        let journal = self.journal()?;
        let attempts = journal.attempts_of_call(self.session(), call)?;
        let Some(change) = attempts.first().map(|attempt| attempt.change) else { return Ok(Vec::new()) };
        let mut conclusion = Conclusion::default();
        let (mut findings, mut footers) = (BTreeMap::new(), Vec::new());
        for (path, step) in journal.steps(change)?.into_iter().filter(|(_, step)| !step.incidental) {
            let Ok(target) = self.project.resolver().judge(&path, Access::Write, Expect::Planned { is_folder: false })
            else {
                footers.push(footer::not_verified(format_args!("{} can no longer be opened", utf8(&path))));
                continue;
            };
            let found = Found { state: State::observed(&target, &step.after)?, target };
            conclusion.changed_disk |= !step.before.describes(&found.state);
            conclusion.states.push((step.row, found.state.clone()));
            findings.insert(utf8(&path).into_string(), found.compared_with(&step));
        }
        for attempt in attempts {
            if let Some((event, footer)) = findings.remove(&attempt.path) {
                conclusion.events.push((attempt.id, event));
                footers.push(footer);
            }
        }
        journal.conclude(change, &conclusion)?;
        Ok(footers)
    }

    /// The agent's hooks have all run. What they did to the files that `call` had just written, as a formatter does,
    /// becomes part of that write.
    pub(crate) fn take_in_hooks_work(&self, call: &str) -> Result<(), Failure> {
        let journal = self.journal()?;
        let Some((change, next_call_ms)) = journal.verified_call(self.session(), call)? else { return Ok(()) };
        let mut states = Vec::new();
        for (path, step) in journal.steps(change)?.into_iter().filter(|(_, step)| step.after.as_file().is_some()) {
            let Ok(target) = self.project.resolver().judge(&path, Access::Write, Expect::File) else { continue };
            let Some(stat) = target.stat() else { continue };
            // The hooks of one call end before the next call is announced.
            if next_call_ms.is_some_and(|next| stat.changed / 1_000_000 >= i128::from(next)) {
                continue;
            }
            let now = State::observed(&target, &step.after)?;
            if !step.after.describes(&now) && journal.later_changes(change, &path)?.is_empty() {
                states.push((step.row, now));
            }
        }
        if states.is_empty() {
            return Ok(());
        }
        journal.conclude(change, &Conclusion { states, changed_disk: true, ..Conclusion::default() })
    }

    /// Closes what `call` announced, since its tool wrote `actual` instead. Returns the footer.
    pub(crate) fn withdraw_announced(&self, call: &str, actual: &Path) -> Result<String, Failure> {
        let journal = self.journal()?;
        let footer = footer::changed(format_args!("{}: the agent chose this place itself", utf8(actual)));
        let event = || NewEvent {
            footer: footer.clone(),
            ..unconfirmed(&Receipt::new(Action::Write, actual), Outcome::Changed)
        };
        let attempts = journal.attempts_of_call(self.session(), call)?;
        if let Some(first) = attempts.first() {
            let events = attempts.iter().map(|attempt| (attempt.id, event())).collect();
            journal.conclude(first.change, &Conclusion { events, ..Conclusion::default() })?;
        }
        Ok(footer)
    }

    /// Checks a whole-file write that no hook saw coming.
    pub(crate) fn check_unannounced(&self, path: &Path, content: &[u8]) -> Receipt {
        let check = || -> Result<Receipt, Error> {
            let target = self.project.resolver().judge_read_and_write(path, Expect::File)?;
            let intended = Fingerprint::of(content);
            if Fingerprint::of_stream(target.open()?).map_err(Failure::from)? != intended {
                return Err(differs().into());
            }
            let mut receipt = Receipt::new(Action::Write, target.path());
            receipt.bytes = Some(intended.len);
            receipt.sha256 = Some(intended.sha256);
            receipt.note(format!("no undo: {NOT_SEEN}"));
            Ok(receipt)
        };
        match check() {
            Ok(receipt) => {
                self.committer
                    .recorder
                    .event(NewEvent { loss: Some(NOT_SEEN.to_owned()), ..concluded(&receipt, Visibility::Readable) });
                receipt
            }
            Err(error) => self.committer.conclude(Action::Write, path, Follow::All, Err(error)),
        }
    }
}

fn differs() -> Failure {
    Failure::new(Code::Mismatch, "the file does not hold what the tool call describes")
}

/// What one path holds after the call.
struct Found {
    target: Target,
    state: State,
}

impl Found {
    /// The event to record, and the footer to show.
    fn compared_with(self, step: &RecordedStep) -> (NewEvent, String) {
        let action = match (&step.before, self.target.stat()) {
            (_, None) => Action::Deleted,
            (State::Absent, _) => Action::Created,
            _ => Action::Edited,
        };
        let visibility = if self.target.is_readable() { Visibility::Readable } else { Visibility::Secret };
        let mut receipt = Receipt::new(action, self.target.path());
        if step.after.describes(&self.state) {
            if let Some(file) = self.state.as_file() {
                receipt.bytes = self.target.stat().map(|stat| stat.len);
                receipt.sha256.clone_from(&file.sha256);
            }
            if visibility == Visibility::Secret && step.before != State::Absent {
                receipt.note("unseen content was replaced");
            }
        } else if step.before.describes(&self.state) {
            receipt.fail(Failure::new(Code::NoChange, "the tool left the file as it was"));
        } else if step.after != State::Unknown {
            receipt.fail(differs());
        } else {
            let cause = "the call does not say what it should hold, so this is not verified";
            let footer = footer::changed(format_args!("{}: {cause}", receipt.path));
            return (NewEvent { footer: footer.clone(), ..unconfirmed(&receipt, Outcome::Changed) }, footer);
        }
        (concluded(&receipt, visibility), receipt.footer())
    }
}
