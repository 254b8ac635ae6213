//! What an agent's own tool will make of a change. Each has its habits, and a habit is no `MISMATCH`.

use std::path::Path;

use memchr::memmem;

use crate::agents::protocol::Habit;
use crate::guard::Guard;
use crate::guard::agent_tool::Prediction;
use crate::guard::change::{self, Change, Source};
use crate::guard::content;
use crate::text::BOM;
use crate::transform::{Edit, MAX_EDIT_BYTES};

fn has(bytes: &[u8], piece: &[u8]) -> bool {
    memmem::find(bytes, piece).is_some()
}

/// No agent's edits leave these as they are.
fn has_mixed_endings(bytes: &[u8]) -> bool {
    let pairs = memmem::find_iter(bytes, b"\r\n").count();
    pairs > 0 && pairs != memchr::memchr_iter(b'\n', bytes).count()
}

/// The change as the tool will make it.
pub(crate) fn of(habits: &[Habit], guard: &Guard, mut change: Change) -> (Change, Prediction) {
    // A refusal is for the change itself to record.
    let guard = &guard.dry_run();
    let old = |path: &Path| content::bytes(guard, path, MAX_EDIT_BYTES).unwrap_or_default();
    let paths = change.paths().unwrap_or_default();
    let is_rough = match &mut change {
        Change::Write { path, content: Source::Bytes(new), .. } => {
            if !habits.is_empty() {
                keep_form(habits, &old(path), new);
            }
            false
        }
        Change::Edit { path, edits, .. } => {
            let old = old(path);
            if habits.contains(&Habit::DeletesLineBreak) {
                edits.iter_mut().for_each(|edit| take_line_break(edit, &old));
            }
            let rehearsal = Change::Edit { path: path.clone(), edits: edits.clone(), expected_sha256: None };
            has_mixed_endings(&old) || matches_loosely(guard, rehearsal)
        }
        Change::Patch(text) => {
            let is_unfinished =
                |old: &[u8]| habits.contains(&Habit::EndsLastLine) && old.last().is_some_and(|last| *last != b'\n');
            paths.iter().map(|path| old(path)).any(|old| is_unfinished(&old) || has_mixed_endings(&old))
                || matches_loosely(guard, Change::Patch(text.clone()))
        }
        _ => false,
    };
    (change, if is_rough || habits.contains(&Habit::Reformats) { Prediction::Rough } else { Prediction::Exact })
}

/// Each agent has its own way of fitting new text to a place that differs from the old text.
fn matches_loosely(dry_run: &Guard, change: Change) -> bool {
    change::perform(dry_run, change).iter().any(|receipt| receipt.is_loose_match)
}

fn keep_form(habits: &[Habit], old: &[u8], new: &mut Vec<u8>) {
    if habits.contains(&Habit::KeepsCrlf) && has(old, b"\r\n") {
        *new = String::from_utf8_lossy(new).replace("\r\n", "\n").replace('\n', "\r\n").into_bytes();
    }
    if habits.contains(&Habit::KeepsBom) && old.starts_with(BOM.as_bytes()) && !new.starts_with(BOM.as_bytes()) {
        new.splice(..0, BOM.bytes());
    }
}

fn take_line_break(edit: &mut Edit, file: &[u8]) {
    let file = String::from_utf8_lossy(file).replace("\r\n", "\n");
    if edit.new.is_empty() && !edit.old.ends_with(b"\n") && has(file.as_bytes(), &[&edit.old[..], b"\n"].concat()) {
        edit.old.push(b'\n');
    }
}

/// Whether each of `edits` finds its very text.
pub(crate) fn matches_exactly(guard: &Guard, path: &Path, edits: &[Edit]) -> bool {
    let receipt = guard.dry_run().edit_expecting(path, edits, None);
    receipt.error().is_none() && !receipt.is_loose_match
}
