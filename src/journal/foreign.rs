//! Changes that an agent's own tools make: recorded before by one hook, and checked after by another.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::params;

use super::record::{Context, Intent, Row, STARTED, update};
use super::state::{State, path_bytes};
use super::undo::Recorded;
use crate::change::Fingerprint;
use crate::decision::Access;
use crate::error::{Code, Error, Failure};
use crate::guard::Guard;
use crate::receipt::{Action, Receipt};
use crate::resolve::{Expect, Follow, Target};
use crate::sys::Kind;
use crate::text::one_line;

/// The status of a change that happened, when nothing says what it should have left.
pub(super) const CHANGED: &str = "changed";

fn content_of(target: &Target) -> Result<Option<Fingerprint>, Failure> {
    (target.kind() == Some(Kind::File)).then(|| Ok(Fingerprint::of_stream(target.open()?)?)).transpose()
}

fn differs() -> Failure {
    Failure::new(Code::Mismatch, "the file does not hold what the tool call describes")
}

impl Guard {
    /// The same guard, with changes judged and their previous versions kept, but not made.
    pub(crate) fn foreseeing(&self, call: &str) -> Self {
        Self { foreseen_call: Some(call.to_owned()), ..self.dry_run() }
    }

    /// Keeps the previous versions of files whose new content cannot be worked out.
    pub(crate) fn foresee_unknown(&self, call: &str, paths: &[PathBuf]) -> Result<(), Error> {
        let judged = paths.iter().map(|path| {
            self.resolver.judge(path, Access::Write, Expect::File).map(|target| (target.path().to_owned(), target))
        });
        let targets: BTreeMap<PathBuf, Target> = judged.collect::<Result<_, _>>()?;
        let rows: Vec<Row> = targets.keys().map(|path| Row::started(&Receipt::new(Action::Edited, path))).collect();
        let intents: Vec<_> = targets
            .values()
            .map(|target| Intent { target, previous: None, after: State::Unknown, passing: false })
            .collect();
        match self.require_journal()?.begin(
            &rows,
            &intents,
            Context { session: self.session.as_deref(), call: Some(call), reverts: None },
        ) {
            Err(failure) if targets.values().any(|target| target.stat().is_some() && !target.is_readable()) => {
                Err(failure.into())
            }
            _ => Ok(()),
        }
    }

    /// Compares the disk with what `call` was foreseen to do. Returns a footer for each file.
    pub(crate) fn settle(&self, call: &str) -> Result<Vec<String>, Failure> {
        let journal = self.require_journal()?;
        let events: Vec<(i64, i64, String)> = journal.read(|connection| {
            let mut statement = connection.prepare(
                "WITH latest AS (SELECT change FROM events WHERE call = ? AND session IS ? AND status = ? ORDER BY id DESC LIMIT 1)
                 SELECT id, change, path FROM events WHERE id >= (SELECT change FROM latest) AND change IN latest",
            )?;
            Ok(statement.query_map(params![call, self.session, STARTED], |row| row.try_into())?.collect::<Result<_, _>>()?)
        })?;
        let Some(&(_, change, _)) = events.first() else { return Ok(Vec::new()) };
        let (mut outcomes, mut states, mut changed_disk) = (BTreeMap::new(), Vec::new(), false);
        for (path, step) in journal.recorded(change)?.into_iter().filter(|(_, step)| !step.passing) {
            let Ok(target) = self.resolver.judge(&path, Access::Write, Expect::Planned { is_folder: false }) else {
                continue;
            };
            let (content, is_as_before) =
                (content_of(&target)?, step.before.describes(&target, step.version.as_ref())?);
            let now = match &content {
                Some(content) => State::File {
                    mode: target.stat().map(|stat| stat.mode),
                    owner: None,
                    sha256: Some(content.sha256.clone()),
                    attributes: None,
                },
                None => State::of(&target)?,
            };
            changed_disk |= !is_as_before;
            outcomes.insert(crate::text::utf8(&path).into_string(), outcome(&step, &target, content, is_as_before)?);
            states.push((path, serde_json::to_string(&now)?));
        }
        let mut footers = Vec::new();
        let unused = journal.write(false, |transaction| {
            for (id, (row, footer)) in events.iter().filter_map(|(id, _, path)| Some((id, outcomes.get(path)?))) {
                update(transaction, *id, row)?;
                footers.push(footer.clone());
            }
            for (path, state) in &states {
                transaction.execute(
                    "UPDATE steps SET after = ? WHERE change = ? AND path = ?",
                    params![state, change, path_bytes(path)],
                )?;
            }
            if changed_disk { Ok(Vec::new()) } else { super::prune::forget_steps(transaction, change) }
        })?;
        journal.remove_versions(&unused);
        Ok(footers)
    }

    /// Checks a whole-file write that no hook saw coming.
    pub(crate) fn confirm(&self, path: &Path, content: &[u8]) -> Receipt {
        let intended = Fingerprint::of(content);
        let check = || -> Result<Receipt, Error> {
            let target = self.resolver.judge_read_and_write(path, Expect::File)?;
            target.existing()?;
            if content_of(&target)?.as_ref() != Some(&intended) {
                return Err(differs().into());
            }
            let (bytes, sha256, notes) = (
                Some(intended.len),
                Some(intended.sha256.clone()),
                vec!["no undo: the file was not seen before the change".to_owned()],
            );
            Ok(Receipt { bytes, sha256, notes, ..Receipt::new(Action::Write, target.path()) })
        };
        let mut receipt = [check().unwrap_or_else(|error| self.failed(Action::Write, path, Follow::All, error))];
        self.record(&mut receipt);
        let [receipt] = receipt;
        receipt
    }
}

/// The row to record for one file, and the footer to show.
fn outcome(
    step: &Recorded,
    target: &Target,
    content: Option<Fingerprint>,
    is_as_before: bool,
) -> Result<(Row, String), Failure> {
    let action = match (&step.before, target.stat()) {
        (_, None) => Action::Deleted,
        (State::Absent, _) => Action::Created,
        _ => Action::Edited,
    };
    let mut receipt = Receipt::new(action, target.path());
    if step.after.describes(target, None)? {
        (receipt.bytes, receipt.sha256) = content.map(|content| (content.len, content.sha256)).unzip();
        let replaced_unseen = !target.is_readable() && step.before != State::Absent;
        receipt.notes.extend(replaced_unseen.then(|| "unseen content was replaced".to_owned()));
    } else if is_as_before {
        receipt.fail(Failure::new(Code::NoChange, "the tool left the file as it was"));
    } else if step.after != State::Unknown {
        receipt.fail(differs());
    } else {
        let summary = format!(
            "[saferoot] CHANGED {}: the call does not say what it should hold, so this is not verified",
            one_line(receipt.path.as_str())
        );
        return Ok((Row { status: CHANGED.to_owned(), summary: summary.clone(), ..Row::started(&receipt) }, summary));
    }
    Ok((Row::of(&receipt, !target.is_readable()), receipt.footer()))
}
