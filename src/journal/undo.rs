//! Takes changes back. An undo is a change like any other: judged, journalled and read back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::{OptionalExtension, Transaction};

use super::Journal;
use super::state::{State, Store, Version};
use crate::change::{Content, Metadata, Op, Plan, Put, judge_locked};
use crate::decision::Access;
use crate::error::{At, Code, Error, Failure};
use crate::guard::Guard;
use crate::policy::roots;
use crate::receipt::{Action, Receipt};
use crate::resolve::{Expect, Follow, Target};
use crate::sys::{Kind, path_from_bytes};

/// Which changes to take back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Undo {
    /// The newest under the safe roots, or with none under the working directory. Repeating it goes
    /// further back.
    Last,
    /// The one with this id. Giving an undo's id redoes what it took back.
    Id(u64),
    /// The newest of the guard's session.
    LastOfSession,
    /// All of the guard's session, newest first, stopping at the first that cannot be taken back.
    Session,
}

/// One path's part in a recorded change.
#[derive(Debug)]
pub(super) struct Recorded {
    pub(super) before: State,
    pub(super) version: Option<Version>,
    pub(super) after: State,
    pub(super) passing: bool,
}

/// Each path of each change that can be taken back, newest first. `?1` limits them to a session.
const UNDOABLE: &str = "SELECT change, path FROM events
    WHERE kind = 'change' AND reverts IS NULL AND (?1 IS NULL OR session = ?1)
      AND NOT (SELECT undone FROM events AS first WHERE first.id = events.change)
      AND EXISTS (SELECT 1 FROM steps WHERE steps.change = events.change)
    ORDER BY id DESC";

/// Marks a change as undone. If that was an undo, what it took back stands again, and so on.
pub(super) fn mark_undone(transaction: &Transaction<'_>, change: i64) -> Result<(), Failure> {
    let (mut next, mut undone) = (Some(change), true);
    while let Some(change) = next {
        let reverts = transaction.query_row(
            "UPDATE events SET undone = ? WHERE id = ? RETURNING reverts",
            (undone, change),
            |row| row.get(0),
        );
        (next, undone) = (reverts.optional()?.flatten().filter(|&earlier: &i64| earlier < change), !undone);
    }
    Ok(())
}

impl Journal {
    /// For each path, the state before its first step and after its last.
    pub(super) fn recorded(&self, change: i64) -> Result<BTreeMap<PathBuf, Recorded>, Failure> {
        self.read(|connection| {
            let mut statement = connection.prepare(
                "SELECT path, before, after, passing, size, file, content FROM steps WHERE change = ? ORDER BY rowid",
            )?;
            let mut rows = statement.query([change])?;
            let mut paths: BTreeMap<PathBuf, Recorded> = BTreeMap::new();
            while let Some(row) = rows.next()? {
                let state = |column: usize| {
                    serde_json::from_str::<State>(&row.get::<_, String>(column)?)
                        .map_err(|error| Failure::new(Code::Journal, error.to_string()))
                };
                let store = match (row.get::<_, Option<String>>(5)?, row.get(6)?) {
                    (Some(name), _) => Some(Store::File(self.versions_folder()?.join(name))),
                    (None, content) => Option::map(content, Store::Row),
                };
                let len = row.get::<_, i64>(4)? as u64;
                let step = Recorded {
                    before: state(1)?,
                    after: state(2)?,
                    passing: row.get(3)?,
                    version: store.map(|store| Version { len, store }),
                };
                let path = path_from_bytes(&row.get::<_, Vec<u8>>(0)?).into_owned();
                match paths.get_mut(&path) {
                    Some(earlier) => (earlier.after, earlier.passing) = (step.after, earlier.passing && step.passing),
                    None => drop(paths.insert(path, step)),
                }
            }
            Ok(paths)
        })
    }

    fn undoable(
        &self,
        session: Option<&str>,
        wanted: impl Fn(&Path) -> bool,
        most: usize,
    ) -> Result<Vec<i64>, Failure> {
        self.read(|connection| {
            let mut statement = connection.prepare(UNDOABLE)?;
            let rows = statement.query_map([session], |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?;
            let rows = rows.filter(|row| row.as_ref().map_or(true, |(_, path)| wanted(Path::new(path))));
            let mut changes: Vec<i64> =
                rows.take(most).map(|row| row.map(|(change, _)| change)).collect::<Result<_, _>>()?;
            changes.dedup();
            Ok(changes)
        })
    }

    /// `None` if there is no such change.
    pub(crate) fn is_undone(&self, change: u64) -> Result<Option<bool>, Failure> {
        let query = "SELECT undone FROM events WHERE id = ?1 AND change = ?1";
        self.read(|connection| Ok(connection.query_row(query, [change as i64], |row| row.get(0)).optional()?))
    }
}

impl Guard {
    /// Restores content and mode, and removes what was created. It refuses to overwrite what someone
    /// else has changed since. Returns a receipt for each path.
    ///
    /// ```
    /// use saferoot::{Environment, Guard, Undo};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let environment = Environment::new(folder.path()).with_var("HOME", folder.path());
    /// let guard = Guard::builder().environment(environment).journal().build()?;
    /// guard.write("a.txt", "one").into_result()?;
    /// guard.write("a.txt", "two").into_result()?;
    /// assert!(guard.undo(Undo::Last)?[0].is_verified());
    /// assert_eq!(guard.read("a.txt")?, b"one");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such change, or the journal cannot be read.
    pub fn undo(&self, which: Undo) -> Result<Vec<Receipt>, Failure> {
        let journal = self.require_journal()?;
        let mut receipts = Vec::new();
        for change in self.select(journal, which)? {
            let recorded = journal.recorded(change)?;
            let Some(first) = recorded.iter().find(|(_, step)| !step.passing).map(|(path, _)| path) else {
                return Err(Failure::new(Code::NotFound, format!("change {change} left nothing to undo")));
            };
            let outcome = match self.plan_undo(change, &recorded) {
                Ok(plan) => self.commit(plan, Some(change as u64)),
                Err(error) => vec![self.conclude(Action::Restored, first, Follow::Nothing, Err(error))],
            };
            let stops = outcome.iter().any(|receipt| receipt.error.is_some());
            receipts.extend(outcome);
            if stops {
                break;
            }
        }
        Ok(receipts)
    }

    fn select(&self, journal: &Journal, which: Undo) -> Result<Vec<i64>, Failure> {
        let session = || {
            self.session
                .as_deref()
                .ok_or_else(|| Failure::new(Code::InvalidInput, "name the session, with --session or SAFEROOT_SESSION"))
        };
        let changes = match which {
            Undo::Id(id) => match journal.is_undone(id)? {
                None => return Err(Failure::new(Code::NotFound, format!("the journal has no change {id}"))),
                Some(true) => return Err(Failure::new(Code::NoChange, format!("change {id} is undone already"))),
                Some(_) => vec![id as i64],
            },
            Undo::Last => {
                let scope = roots::common(self.roots(), Access::Write)
                    .unwrap_or_else(|| vec![self.resolver.resolved(Path::new("."), Follow::All)]);
                journal.undoable(None, |path| scope.iter().any(|root| path.starts_with(root)), 1)?
            }
            Undo::LastOfSession => journal.undoable(Some(session()?), |_| true, 1)?,
            Undo::Session => journal.undoable(Some(session()?), |_| true, usize::MAX)?,
        };
        if changes.is_empty() { Err(Failure::new(Code::NotFound, "there is nothing to undo")) } else { Ok(changes) }
    }

    /// Whether a path holds what an unconfirmed change meant to leave there.
    pub(super) fn has_landed(&self, journal: &Journal, change: i64, path: &Path) -> Result<bool, Failure> {
        let target = self.resolver.judge(path, Access::Write, Expect::Planned { is_folder: true });
        let recorded = journal.recorded(change)?;
        Ok(recorded
            .get(path)
            .zip(target.ok())
            .is_some_and(|(step, target)| step.after.describes(&target, None).unwrap_or(false)))
    }

    fn plan_undo(&self, change: i64, recorded: &BTreeMap<PathBuf, Recorded>) -> Result<Plan<'static>, Error> {
        let moved = recorded.iter().find_map(|(path, step)| match &step.after {
            State::MovedFrom { path: from } => Some((path, path_from_bytes(from))),
            _ => None,
        });
        if let Some((to, from)) = &moved
            && is_present(to)
        {
            let mut plan = self.plan_move(to, from)?;
            for folder in recorded
                .iter()
                .filter(|(_, step)| step.passing)
                .filter_map(|(path, _)| self.resolver.judge(path, Access::Write, Expect::Entry).ok())
            {
                plan.tidy(folder);
            }
            plan.receipts.iter_mut().for_each(|receipt| receipt.note(format!("undoes change {change}")));
            return Ok(plan);
        }
        if let Some((to, _)) = moved.filter(|(_, from)| !is_present(from)) {
            return Err(changed_since(to).into());
        }
        let judge = |(path, step): (&PathBuf, &Recorded)| {
            let is_folder =
                [&step.before, &step.after].iter().all(|state| matches!(state, State::Folder { .. } | State::Absent));
            self.resolver.judge(path, Access::Write, Expect::Planned { is_folder })
        };
        // A parent made in passing may lie above the root.
        let judged = || {
            recorded
                .iter()
                .map(|entry| (entry.1, judge(entry)))
                .filter(|(step, target)| !step.passing || target.is_ok())
        };
        let (targets, locks) = judge_locked(
            || judged().map(|(step, target)| Ok((step, target?))).collect::<Result<Vec<_>, Error>>(),
            |all| all.iter().map(|(_, target)| target).collect(),
        )?;

        let mut plan = Plan::new(locks);
        let mut top: Option<PathBuf> = None;
        let (passing, principal): (Vec<_>, Vec<_>) = targets.into_iter().partition(|(step, _)| step.passing);
        for (step, target) in principal {
            // One receipt speaks for a folder and all beneath it.
            if top.as_ref().is_none_or(|top| !target.path().starts_with(top)) {
                top = Some(target.path().to_owned());
                let action = if step.before == State::Absent { Action::Deleted } else { Action::Restored };
                let notes = vec![format!("undoes change {change}")];
                plan.report(Receipt { unseen: !target.is_readable(), notes, ..Receipt::new(action, target.path()) });
            }
            let path = target.path().to_owned();
            restore(&mut plan, step, target).at(path)?;
        }
        for (_, folder) in passing
            .into_iter()
            .filter(|(step, target)| step.before == State::Absent && target.kind() == Some(Kind::Folder))
        {
            plan.tidy(folder);
        }
        Ok(plan)
    }
}

fn is_present(path: &Path) -> bool {
    crate::sys::ambient_lstat(path).is_ok()
}

fn changed_since(path: &Path) -> Failure {
    Failure::new(Code::Conflict, "it has changed since, and undo would lose that change").at(path)
}

/// Adds the steps that bring one path back. After a crash it may be there already, or be between a
/// removal and what was to replace it.
fn restore(plan: &mut Plan<'static>, step: &Recorded, target: Target) -> Result<(), Failure> {
    if step.before.describes(&target, step.version.as_ref())? {
        return Ok(());
    }
    let is_replaced_whole =
        matches!((&step.before, &step.after), (State::File { .. }, State::File { .. } | State::Unknown));
    if !step.after.describes(&target, None)? && (target.stat().is_some() || is_replaced_whole) {
        return Err(changed_since(target.path()));
    }
    let op = match (&step.before, step.version.clone()) {
        (State::Absent, _) => Op::Remove,
        (State::Folder { mode }, _) => Op::Folder { mode: *mode },
        (State::Link { target }, _) => Op::Link(path_from_bytes(target).into_owned()),
        (State::File { mode, owner, attributes, .. }, Some(version)) => {
            let content = match version.store {
                Store::Row(bytes) => Content::Bytes(bytes.into()),
                Store::File(_) => Content::Stream(Box::new(move || version.open())),
            };
            Put::op(
                content,
                Metadata { mode: *mode, owner: *owner, attributes: attributes.clone(), ..Metadata::default() },
            )
        }
        _ => {
            plan.receipts
                .last_mut()
                .into_iter()
                .for_each(|receipt| receipt.note("a FIFO, socket or device was not restored"));
            return Ok(());
        }
    };
    plan.add(target, op, None);
    Ok(())
}
