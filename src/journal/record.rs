//! Writes attempts and their outcomes.

use rusqlite::{Transaction, params};

use super::state::{State, Store, Version, path_bytes, stamp};
use super::{Journal, now_ms};
use crate::change::{Op, Plan, Step};
use crate::decision::Decision;
use crate::error::{Code, Error, Failure};
use crate::guard::Guard;
use crate::receipt::Receipt;
use crate::resolve::Target;
use crate::sys::{self, Kind};
use crate::text::{one_line, shortened};

pub(super) const STARTED: &str = "started";

/// The columns of an event that describe it.
pub(crate) struct Row {
    pub(crate) kind: &'static str,
    pub(crate) action: String,
    pub(crate) status: String,
    pub(crate) path: String,
    pub(crate) summary: String,
    pub(crate) detail: String,
    pub(crate) stamp: Option<String>,
}

impl Row {
    /// Leaves out whatever shows a file's content or lets it be guessed.
    pub(super) fn of(receipt: &Receipt, is_secret: bool) -> Self {
        let mut receipt = Receipt { diff: None, ..receipt.clone() };
        if let Some(Error::Failed(failure)) = &mut receipt.error {
            failure.drop_excerpt();
        }
        if is_secret {
            (receipt.bytes, receipt.sha256) = (None, None);
        }
        Self {
            kind: "change",
            action: receipt.action.to_string(),
            status: receipt.status().to_string(),
            path: shortened(receipt.path.as_str(), 8192).into_owned(),
            summary: receipt.footer(),
            detail: serde_json::to_string(&receipt).unwrap_or_default(),
            stamp: receipt.error.is_some().then(|| stamp(receipt.path.as_std_path())),
        }
    }

    pub(super) fn started(receipt: &Receipt) -> Self {
        let summary = format!(
            "[saferoot] NOT WRITTEN {}: the change was started and never confirmed",
            one_line(receipt.path.as_str())
        );
        let (action, path) = (receipt.action.to_string(), receipt.path.to_string());
        Self { kind: "change", action, status: STARTED.to_owned(), path, summary, detail: "{}".to_owned(), stamp: None }
    }

    fn of_refusal(decision: &Decision) -> Self {
        Self {
            kind: "read",
            action: "read".to_owned(),
            status: "refused".to_owned(),
            path: shortened(decision.resolved.as_ref().unwrap_or(&decision.path).as_str(), 8192).into_owned(),
            summary: format!("[saferoot] NOT READ {decision}"),
            detail: serde_json::to_string(decision).unwrap_or_default(),
            stamp: None,
        }
    }
}

/// What one step is about to do.
pub(super) struct Intent<'a> {
    pub(super) target: &'a Target,
    pub(super) previous: Option<&'a [u8]>,
    pub(super) after: State,
    pub(super) passing: bool,
}

impl<'a> Intent<'a> {
    fn of(step: &'a Step<'_>) -> Self {
        Self {
            target: &step.target,
            previous: step.previous.as_deref(),
            after: State::after(step),
            passing: step.incidental,
        }
    }
}

/// Where an attempt came from.
#[derive(Clone, Copy, Default)]
pub(super) struct Context<'a> {
    pub(super) session: Option<&'a str>,
    pub(super) call: Option<&'a str>,
    pub(super) reverts: Option<u64>,
}

/// Inserts the rows of one attempt under consecutive ids, and returns the first.
fn insert(transaction: &Transaction<'_>, rows: &[Row], context: Context<'_>) -> Result<i64, Failure> {
    let change: i64 =
        transaction.prepare_cached("SELECT coalesce(max(id), 0) + 1 FROM events")?.query_row([], |row| row.get(0))?;
    let mut statement = transaction.prepare_cached(
        "INSERT INTO events (id, change, time_ms, session, kind, action, status, path, summary, detail, stamp, call, reverts)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    let reverts = context.reverts.map(|change| change as i64);
    for (id, row) in (change..).zip(rows) {
        let Row { kind, action, status, path, summary, detail, stamp } = row;
        statement.execute(params![
            id,
            change,
            now_ms(),
            context.session,
            kind,
            action,
            status,
            path,
            summary,
            detail,
            stamp,
            context.call,
            reverts
        ])?;
    }
    Ok(change)
}

pub(super) fn update(transaction: &Transaction<'_>, id: i64, row: &Row) -> Result<(), Failure> {
    let mut statement = transaction
        .prepare_cached("UPDATE events SET action = ?, status = ?, summary = ?, detail = ?, stamp = ? WHERE id = ?")?;
    statement.execute(params![row.action, row.status, row.summary, row.detail, row.stamp, id])?;
    Ok(())
}

impl Journal {
    pub(crate) fn append(&self, rows: &[Row], session: Option<&str>) -> Result<u64, Failure> {
        let change =
            self.write(false, |transaction| insert(transaction, rows, Context { session, ..Context::default() }))?;
        self.prune_if_due(change, rows.len(), false);
        Ok(change as u64)
    }

    /// Saves what the steps will replace. It is durable when this returns.
    pub(super) fn begin(
        &self,
        rows: &[Row],
        intents: &[Intent<'_>],
        context: Context<'_>,
    ) -> Result<(i64, bool), Failure> {
        let files = intents.iter().filter_map(|intent| intent.target.stat()).filter(|stat| stat.kind == Kind::File);
        self.require_room(files.clone().map(|stat| stat.len).sum())?;
        let mut on_disk = Vec::new();
        let begun = self.write(files.count() > 0 || intents.len() > 1, |transaction| {
            let change = insert(transaction, rows, context)?;
            for intent in intents {
                let version = (intent.target.kind() == Some(Kind::File))
                    .then(|| self.save(intent.target, intent.previous))
                    .transpose()?;
                on_disk.extend(version.iter().filter(|version| matches!(version.store, Store::File(_))).cloned());
                insert_step(transaction, change, intent, version.as_ref())?;
            }
            if !on_disk.is_empty()
                && let Ok(folder) = sys::open_for_sync(&sys::open_root(&self.versions_folder()?)?)
            {
                folder.sync_all()?;
            }
            Ok(change)
        });
        let change = begun.inspect_err(|_| on_disk.iter().for_each(Version::discard))?;
        Ok((change, !on_disk.is_empty()))
    }

    /// Records the outcome. A change that left the disk as it was has nothing to undo.
    fn finish(&self, change: i64, rows: &[Row], changed_disk: bool, reverts: Option<u64>) -> Result<(), Failure> {
        let orphans = self.write(false, |transaction| {
            (change..).zip(rows).try_for_each(|(id, row)| update(transaction, id, row))?;
            if let Some(reverted) = reverts.filter(|_| rows.iter().all(|row| row.status == "verified")) {
                super::undo::mark_undone(transaction, reverted as i64)?;
            }
            if changed_disk { Ok(Vec::new()) } else { super::prune::forget_steps(transaction, change) }
        })?;
        self.remove_versions(&orphans);
        Ok(())
    }
}

fn insert_step(
    transaction: &Transaction<'_>,
    change: i64,
    intent: &Intent<'_>,
    version: Option<&Version>,
) -> Result<(), Failure> {
    let (file, content) = match version.map(|version| &version.store) {
        Some(Store::File(path)) => (path.file_name().and_then(|name| name.to_str()), None),
        Some(Store::Row(bytes)) => (None, Some(bytes)),
        None => (None, None),
    };
    let [before, after] = [&State::before(intent.target, &intent.after)?, &intent.after].map(serde_json::to_string);
    let (unseen, size) =
        (version.is_some() && !intent.target.is_readable(), version.map_or(0, |version| version.len as i64));
    let mut statement = transaction.prepare_cached("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    statement.execute(params![
        change,
        path_bytes(intent.target.path()),
        before?,
        after?,
        intent.passing,
        unseen,
        size,
        file,
        content
    ])?;
    Ok(())
}

impl Guard {
    /// Records what a plan is about to do. Returns its id, and whether a version needed a file.
    pub(crate) fn begin(
        &self,
        journal: &Journal,
        plan: &Plan<'_>,
        reverts: Option<u64>,
    ) -> Result<(i64, bool), Failure> {
        let intents: Vec<Intent<'_>> = plan.steps.iter().map(Intent::of).collect();
        let started: Vec<Row> = plan.receipts.iter().map(Row::started).collect();
        journal.begin(
            &started,
            &intents,
            Context { session: self.session.as_deref(), call: self.foreseen_call.as_deref(), reverts },
        )
    }

    pub(crate) fn land_journalled(&self, journal: &Journal, mut plan: Plan<'_>, reverts: Option<u64>) -> Vec<Receipt> {
        let mut secret = vec![false; plan.receipts.len()];
        plan.steps.iter().for_each(|step| secret[step.receipt] |= !step.target.is_readable());
        let outcomes = |receipts: &[Receipt]| {
            receipts.iter().zip(&secret).map(|(receipt, &secret)| Row::of(receipt, secret)).collect::<Vec<_>>()
        };

        match self.begin(journal, &plan, reverts) {
            Ok((change, saved_files)) => {
                let changed_disk = plan.land();
                plan.receipts.iter_mut().for_each(|receipt| receipt.id = Some(change as u64));
                if let Err(failure) = journal.finish(change, &outcomes(&plan.receipts), changed_disk, reverts) {
                    plan.receipts
                        .iter_mut()
                        .for_each(|receipt| receipt.note(format!("outcome not recorded: {failure}")));
                }
                let receipts = plan.into_receipts();
                journal.prune_if_due(change, receipts.len(), saved_files);
                receipts
            }
            Err(cause) => {
                if !abandon_if_irreplaceable(&mut plan, &cause) && plan.land() {
                    plan.receipts.iter_mut().for_each(|receipt| receipt.note(format!("no undo: {cause}")));
                }
                let _ = journal.append(&outcomes(&plan.receipts), self.session.as_deref());
                plan.receipts
            }
        }
    }

    /// Records attempts that never touched the disk.
    pub(crate) fn record(&self, receipts: &mut [Receipt]) {
        let Some(journal) = self.journal.as_ref().filter(|_| !self.dry_run) else { return };
        let rows: Vec<Row> = receipts.iter().map(|receipt| Row::of(receipt, true)).collect();
        if let Err(failure) = journal.append(&rows, self.session.as_deref()) {
            receipts.iter_mut().for_each(|receipt| receipt.note(format!("not recorded: {failure}")));
        }
    }

    /// The read is refused whether or not this can be recorded.
    pub(crate) fn record_refusal(&self, error: &Error) {
        if let (Some(journal), Error::Refused(decision), false) = (&self.journal, error, self.dry_run) {
            let _ = journal.append(&[Row::of_refusal(decision)], self.session.as_deref());
        }
    }
}

/// With no saved version, gives up a plan that destroys content which nobody could give back: a
/// delete, or an overwrite of what the caller has not seen. Returns whether it did.
pub(crate) fn abandon_if_irreplaceable(plan: &mut Plan<'_>, cause: &Failure) -> bool {
    let destroys = |step: &&Step<'_>| {
        let keeps_the_rest = plan.receipts[step.receipt].unseen;
        step.target.kind() == Some(Kind::File)
            && (matches!(step.op, Op::Remove) || !(step.target.is_readable() || keeps_the_rest))
    };
    let culprit = plan.steps.iter().find(destroys).map(|step| step.receipt);
    let failure = Failure::new(Code::Journal, format!("the old content cannot be kept for undo: {cause}"));
    culprit.inspect(|&receipt| plan.abandon(receipt, &failure)).is_some()
}
