//! Puts a database back while a program may have it open. A rename would leave that program writing to a file with
//! no name.

use std::io::Read;

use super::item::Item;
use crate::commit::{Committer, concluded, unconfirmed};
use crate::error::{Code, Failure};
use crate::journal::{Conclusion, Journal, Outcome, PlannedStep, State, Visibility, database};
use crate::receipt::Receipt;
use crate::resolve::{Expect, Target, changed_meanwhile};

/// The hash of the pages of the database at a target, if it is one.
pub(super) fn pages_now(journal: &Journal, target: &Target) -> Result<Option<String>, Failure> {
    let hash = match database::pages_hash(target.open()?)? {
        Some(_) if database::has_log(target.path()) => {
            database::pages_hash(journal.copy_database(target.path())?.open()?)?
        }
        hash => hash,
    };
    Ok(hash.map(hex::encode))
}

/// Saves, restores, reads back and records, as the committer does for a file.
pub(super) fn restore(committer: &Committer, item: &Item<'_>, mut receipt: Receipt) -> Result<Receipt, Failure> {
    let (recorder, target) = (&committer.recorder, &item.target);
    let journal = recorder.journal()?;
    let (Some(version), Some(wanted)) = (&item.step.version, item.step.before.as_file()) else {
        return Err(Failure::new(Code::NotFound, "its old content was not kept"));
    };
    let mut previous = Vec::new();
    journal.copy_database(target.path())?.open()?.read_to_end(&mut previous)?;
    let step = PlannedStep {
        target,
        previous: Some(&previous),
        next: None,
        after: State::File(crate::journal::FileState { mode: None, ..wanted.clone() }),
        keeps_content: false,
        incidental: false,
    };
    let started = [unconfirmed(&receipt, Outcome::Started)];
    let begun = journal.begin(&started, [Ok(step)].into_iter(), recorder.origin(), (&committer.progress, 1))?;
    let written = journal.restore_database(version, target.path());
    let changed_disk = written.is_ok();
    let read_back = || {
        let written =
            committer.project.resolver().judge_for_restoring(target.path(), Expect::Planned { is_folder: false });
        pages_now(journal, &written.map_err(|_| changed_meanwhile())?)
    };
    match written.and_then(|()| read_back()) {
        Ok(pages) if pages == wanted.pages => receipt.note("written through SQLite, since a program may have it open"),
        Ok(_) => receipt.fail(Failure::new(Code::Mismatch, "it was restored, and a program has written to it since")),
        Err(failure) => receipt.fail(failure),
    }
    receipt.id = Some(begun.change as u64);
    let is_whole = receipt.is_verified() && recorder.undoing.is_some_and(|undoing| undoing.is_whole);
    let conclusion = Conclusion {
        events: vec![(begun.change, concluded(&receipt, Visibility::Secret))],
        changed_disk,
        reverted: if is_whole { recorder.origin().reverts } else { None },
        ..Conclusion::default()
    };
    journal.conclude(begun.change, &conclusion)?;
    Ok(receipt)
}
