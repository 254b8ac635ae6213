//! Turns what each path needs into a plan, and into receipts.

use std::collections::HashSet;
use std::path::Path;

use super::item::{Item, Need};
use crate::change::{Adjustment, Content, Fingerprint, Locks, Metadata, Op, Plan, Put};
use crate::error::Error;
use crate::journal::{Candidate, FileState, State};
use crate::receipt::{Action, Receipt};
use crate::resolve::{Resolver, Target};
use crate::sys::{Kind, ambient, path_from_bytes};
use crate::text::utf8;

/// The mode bits that let a folder's owner work in it.
const OPEN_TO_OWNER: u32 = 0o700;

/// Each receipt, with the index of its first item. One speaks for a folder that comes or goes, and all beneath it.
pub(super) fn receipts(change: &Candidate, items: &[Item<'_>]) -> Vec<(usize, Receipt)> {
    let (mut receipts, mut top) = (Vec::new(), None::<&Path>);
    for (index, Item { step, target, need }) in items.iter().enumerate() {
        if top.is_some_and(|top| target.path().starts_with(top)) && !matches!(need, Need::MoveTo(_)) {
            continue;
        }
        top = matches!(need, Need::Remove | Need::Replace).then(|| target.path());
        let mut receipt = match need {
            Need::MoveTo(old) => Receipt { from: Some(utf8(target.path())), ..Receipt::new(Action::Moved, old.path()) },
            Need::Nothing | Need::Leave(_) => Receipt::new(Action::Unchanged, target.path()),
            Need::Remove => Receipt::new(Action::Deleted, target.path()),
            Need::Mode | Need::Replace | Need::Merge(_) | Need::RestoreDatabase => {
                Receipt::new(Action::Restored, target.path())
            }
        };
        receipt.unseen = step.unseen || !target.is_readable() || step.before.as_file().is_some_and(|file| file.secret);
        receipt.note(format!("undoes change {}", change.batch));
        if matches!(need, Need::Merge(_)) {
            receipt.note("merged: the edits made since, elsewhere in the file, are kept");
        }
        if step.before.as_file().is_some_and(|file| file.torn) {
            receipt.note("it was being written while it was copied, so check that it is whole");
        }
        if let Need::Leave(reason) = need {
            receipt.note(*reason);
        }
        if matches!(need, Need::Mode)
            && target.kind() == Some(Kind::Folder)
            && ambient::read_dir(target.path()).is_err()
        {
            receipt.note("the folder was closed, so what the command changed inside it is not known and stays");
        }
        receipts.push((index, receipt));
    }
    receipts
}

/// Files cannot be put back in a read-only folder. So such a folder is opened in a round before them, and
/// closed in a round after. Returns whether any item was left for another round.
pub(super) fn keep_first_round(items: &mut Vec<Item<'_>>) -> bool {
    let is_closed = |mode: Option<u32>| mode.is_some_and(|mode| mode & OPEN_TO_OWNER != OPEN_TO_OWNER);
    let (mut opening, mut closing) = (HashSet::new(), HashSet::new());
    for (folder, next) in items.iter().zip(items.iter().skip(1)) {
        if let (Need::Mode, State::Folder(before)) = (&folder.need, &folder.step.before)
            && next.target.path().starts_with(folder.target.path())
        {
            match (is_closed(folder.target.stat().map(|stat| stat.mode)), is_closed(before.mode)) {
                (true, false) => opening.insert(folder.target.path().to_owned()),
                (false, true) => closing.insert(folder.target.path().to_owned()),
                _ => false,
            };
        }
    }
    let all = items.len();
    if opening.is_empty() {
        items.retain(|item| !closing.contains(item.target.path()));
    } else {
        items.retain(|item| opening.contains(item.target.path()));
    }
    items.len() < all
}

pub(super) fn plan(
    resolver: &Resolver,
    change: &Candidate,
    items: Vec<Item<'_>>,
    parents: Vec<Target>,
    locks: Locks,
) -> Result<Plan<'static>, Error> {
    let mut plan = Plan::new(locks);
    let mut own_paths = HashSet::new();
    if items.iter().any(|item| item.step.is_database()) {
        own_paths.extend(items.iter().map(|item| item.target.path().to_owned()));
    }
    let mut receipts = receipts(change, &items).into_iter().peekable();
    for (index, item) in items.into_iter().enumerate() {
        let merged_mode = item.merged_mode();
        let Item { step, target, need } = item;
        if let Some((_, receipt)) = receipts.next_if(|(first, _)| *first == index) {
            plan.report(receipt);
        }
        if matches!(need, Need::Remove | Need::Replace)
            && let Some(stat) =
                target.stat().filter(|stat| stat.kind == Kind::Folder && stat.mode & OPEN_TO_OWNER != OPEN_TO_OWNER)
        {
            plan.add(target.clone(), adjust_folder(stat.mode | OPEN_TO_OWNER, None), None);
        }
        // A log that outlived its database would be played into the one that comes back.
        if step.is_database() && matches!(need, Need::Remove | Need::Replace) {
            for side in crate::journal::database::side_files(target.path()) {
                let side = resolver.judge_for_restoring(&side, crate::resolve::Expect::Planned { is_folder: false })?;
                let is_sqlites = || {
                    side.path().as_os_str().as_encoded_bytes().ends_with(b"-shm")
                        || side.open().is_ok_and(crate::journal::database::may_be_log)
                };
                if side.kind() == Some(Kind::File) && !own_paths.contains(side.path()) && is_sqlites() {
                    plan.add(side, Op::Remove, None);
                }
            }
        }
        match (need, &step.before, step.version.clone()) {
            (Need::Nothing | Need::Leave(_) | Need::RestoreDatabase, ..) => {}
            (Need::Merge(content), ..) => {
                let metadata = Metadata { mode: merged_mode, ..Metadata::default() };
                plan.add(target, Put::op(Content::Bytes(content.into()), metadata), None);
            }
            (Need::Remove, ..) => plan.add(target, Op::Remove, None),
            (Need::MoveTo(old), ..) => {
                let (source, destination, descendants) = resolver.judge_move(target.path(), old.path())?;
                plan.add(destination, Op::Move { from: source.into(), descendants }, None);
            }
            (Need::Mode, State::File(traits) | State::Folder(traits), _) => {
                let Some((mode, kind)) = traits.mode.zip(target.kind()) else { continue };
                plan.add(
                    target,
                    Op::Adjust(Box::new(Adjustment { kind, mode, modified: None, content: traits.sha256.clone() })),
                    None,
                );
            }
            (_, State::Folder(traits), _) => restore_folder(&mut plan, target, traits),
            (_, State::Link { target: text }, _) => {
                plan.add(target, Op::Link(path_from_bytes(text).into_owned()), None)
            }
            (_, State::File(traits), Some(version)) => {
                let expected = Fingerprint { len: version.len, sha256: traits.sha256.clone().unwrap_or_default() };
                plan.add(
                    target,
                    Put::checked(Content::Stream(Box::new(move || version.open())), metadata(traits), expected),
                    None,
                );
            }
            _ => plan.note("a FIFO, socket or device was not restored"),
        }
    }
    for folder in parents.into_iter().filter(|folder| folder.kind() == Some(Kind::Folder)) {
        plan.tidy(folder);
    }
    Ok(plan)
}

/// A folder is made open, and gets its own mode and time once it is filled.
fn restore_folder(plan: &mut Plan<'static>, target: Target, traits: &FileState) {
    let open = Metadata { mode: traits.mode.map(|mode| mode | OPEN_TO_OWNER), ..metadata(traits) };
    let is_finished = open.mode == traits.mode && traits.modified.is_none();
    plan.add(target.clone(), Op::Folder(Box::new(open)), None);
    if let Some(mode) = traits.mode.filter(|_| !is_finished) {
        plan.add(target.vacated(), adjust_folder(mode, traits.modified), None);
    }
}

fn adjust_folder(mode: u32, modified: Option<i64>) -> Op<'static> {
    Op::Adjust(Box::new(Adjustment { kind: Kind::Folder, mode, modified: modified.map(i128::from), content: None }))
}

fn metadata(traits: &FileState) -> Metadata {
    let (attributes, modified) = (traits.attributes.clone(), traits.modified.map(i128::from));
    Metadata { mode: traits.mode, owner: traits.owner, attributes, modified, ..Metadata::default() }
}
