//! A change that an agent's own tool makes: announced by one hook, and checked by the next.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::change::Fingerprint;
use crate::decision::Access;
use crate::error::{Code, Error, Failure};
use crate::footer;
use crate::guard::recorder::{Visibility, concluded, started};
use crate::guard::{Guard, Mode};
use crate::journal::{Conclusion, NewEvent, Origin, Outcome, PlannedStep, RecordedStep, State};
use crate::receipt::{Action, Receipt};
use crate::resolve::{Expect, Follow, Target};
use crate::sys::Kind;
use crate::text::utf8;

impl Guard {
    /// The same guard, with changes judged and their previous versions kept, but left for `call` to make.
    pub(crate) fn announcing(&self, call: &str) -> Self {
        Self { mode: Mode::Announce(call.to_owned()), ..self.clone() }
    }

    /// Keeps the previous versions of files whose new content cannot be worked out.
    pub(crate) fn announce_unknown(&self, call: &str, paths: &[PathBuf]) -> Result<(), Box<Receipt>> {
        let mut targets = BTreeMap::new();
        for path in paths {
            match self.resolver.judge(path, Access::Write, Expect::File) {
                Ok(target) => targets.insert(target.path().to_owned(), target),
                Err(error) => return Err(self.failed(Action::Edited, path, Follow::All, error).into()),
            };
        }
        let events: Vec<_> = targets.keys().map(|path| started(&Receipt::new(Action::Edited, path))).collect();
        let unknown = |target| PlannedStep { target, previous: None, after: State::Unknown, incidental: false };
        let steps: Vec<_> = targets.values().map(unknown).collect();
        let origin = Origin { call: Some(call), ..self.recorder.origin() };
        let saved = self.journal().and_then(|journal| journal.begin(&events, &steps, origin));
        let unseen = targets.values().find(|target| target.stat().is_some() && !target.is_readable());
        match (saved, unseen) {
            (Err(failure), Some(target)) => {
                Err(self.failed(Action::Edited, target.path(), Follow::All, failure.into()).into())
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
        let mut findings = BTreeMap::new();
        for (path, step) in journal.steps(change)?.into_iter().filter(|(_, step)| !step.incidental) {
            let Ok(target) = self.resolver.judge(&path, Access::Write, Expect::Planned { is_folder: false }) else {
                continue;
            };
            let found = Found::at(target, &step)?;
            conclusion.changed_disk |= !found.is_as_before;
            conclusion.states.push((path.clone(), found.state()?));
            findings.insert(utf8(&path).into_string(), found.compared_with(&step)?);
        }
        let mut footers = Vec::new();
        for attempt in attempts {
            if let Some((event, footer)) = findings.remove(&attempt.path) {
                conclusion.events.push((attempt.id, event));
                footers.push(footer);
            }
        }
        journal.conclude(change, &conclusion)?;
        Ok(footers)
    }

    /// Checks a whole-file write that no hook saw coming.
    pub(crate) fn check_unannounced(&self, path: &Path, content: &[u8]) -> Receipt {
        let check = || -> Result<Receipt, Error> {
            let target = self.resolver.judge_read_and_write(path, Expect::File)?;
            let intended = Fingerprint::of(content);
            if Fingerprint::of_stream(target.open()?).map_err(Failure::from)? != intended {
                return Err(differs().into());
            }
            let mut receipt = Receipt::new(Action::Write, target.path());
            receipt.bytes = Some(intended.len);
            receipt.sha256 = Some(intended.sha256);
            receipt.note("no undo: the file was not seen before the change");
            Ok(receipt)
        };
        let receipt = check().unwrap_or_else(|error| self.failed(Action::Write, path, Follow::All, error));
        self.recorded(vec![receipt]).remove(0)
    }
}

fn differs() -> Failure {
    Failure::new(Code::Mismatch, "the file does not hold what the tool call describes")
}

/// What one path holds after the call.
struct Found {
    target: Target,
    content: Option<Fingerprint>,
    is_as_before: bool,
}

impl Found {
    fn at(target: Target, step: &RecordedStep) -> Result<Self, Failure> {
        let is_file = target.kind() == Some(Kind::File);
        let content = if is_file { Some(Fingerprint::of_stream(target.open()?)?) } else { None };
        Ok(Self { is_as_before: step.before.describes(&target, step.version.as_ref())?, content, target })
    }

    fn state(&self) -> Result<State, Failure> {
        match &self.content {
            Some(content) => Ok(State::file(self.target.stat().map(|stat| stat.mode), content.sha256.clone())),
            None => State::of(&self.target),
        }
    }

    /// The event to record, and the footer to show.
    fn compared_with(self, step: &RecordedStep) -> Result<(NewEvent, String), Failure> {
        let action = match (&step.before, self.target.stat()) {
            (_, None) => Action::Deleted,
            (State::Absent, _) => Action::Created,
            _ => Action::Edited,
        };
        let visibility = if self.target.is_readable() { Visibility::Readable } else { Visibility::Secret };
        let mut receipt = Receipt::new(action, self.target.path());
        if step.after.describes(&self.target, None)? {
            if let Some(content) = self.content {
                receipt.bytes = Some(content.len);
                receipt.sha256 = Some(content.sha256);
            }
            if visibility == Visibility::Secret && step.before != State::Absent {
                receipt.note("unseen content was replaced");
            }
        } else if self.is_as_before {
            receipt.fail(Failure::new(Code::NoChange, "the tool left the file as it was"));
        } else if step.after != State::Unknown {
            receipt.fail(differs());
        } else {
            let cause = "the call does not say what it should hold, so this is not verified";
            let footer = footer::cli::changed(format_args!("{}: {cause}", receipt.path));
            return Ok((NewEvent { outcome: Outcome::Changed, footer: footer.clone(), ..started(&receipt) }, footer));
        }
        Ok((concluded(&receipt, visibility), receipt.footer()))
    }
}
