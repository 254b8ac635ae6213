//! Looks at the disk once a confined command has ended. The kernel can only cover names that exist, so
//! new ones are found by looking again.

use std::path::{Path, PathBuf};

use super::entrusted;
use super::facts::Facts;
use super::layout::Layout;
use super::record::Record;
use crate::footer;
use crate::guard::Guard;
use crate::resolve::{Protected, ProtectedPaths};
use crate::sys::{self, Kind};

/// Does what earlier runs could not, since they were killed or left a job running. Returns the lines to tell.
pub(super) fn settle_leftovers(guard: &Guard, facts: &Facts) -> Vec<String> {
    let mut lines = Vec::new();
    for mut record in Record::leftovers(guard) {
        // Asked first, so that what a job writes as it ends is still merged.
        let has_jobs = record.has_jobs();
        let span = record.span_until_kill();
        let duties = &mut record.duties;
        lines.extend(duties.git.merge_loans(guard, facts.git.as_ref(), &duties.temp));
        if let Some(span) = span {
            lines.extend(duties.git.check(guard, facts, [&ProtectedPaths::default(), &facts.protected], span).lines);
        }
        record.close(has_jobs);
    }
    let as_earlier =
        |line: &String| footer::remark(format_args!("from an earlier command: {}", footer::cli::without_tag(line)));
    lines.iter().map(as_earlier).collect()
}

/// Saves git's settings, and reports the protected names that differ. Returns the lines to tell.
pub(super) fn look(guard: &Guard, facts: &Facts, layout: &Layout, record: &mut Record) -> Vec<String> {
    let duties = &mut record.duties;
    let mut lines = duties.git.merge_loans(guard, facts.git.as_ref(), &duties.temp);
    let now = guard.resolver().protected_paths(&facts.searched, &guard.recall());
    let Some(span) = record.span() else { return lines };
    let mut checked = record.duties.git.check(guard, facts, [&facts.protected, &now], span);
    entrusted::excuse_new_repositories(guard, facts, &now, span, &mut checked);
    lines.extend(checked.lines);

    let mut reported: Vec<&Path> = guard.journal_folder().into_iter().collect();
    for (path, found, verb) in differences(&facts.protected, &now) {
        let Some(hit) = found.unwritable else { continue };
        let is_expected = checked.excused.contains(path) || facts.is_granted(path);
        // What the command could not reach, someone else has changed.
        let was_in_reach = layout.may_write(path) && !layout.covers(path);
        let has_gone_with_tree = verb == "removed" && facts.loose_links.iter().any(|link| has_gone_with(path, link));
        if was_in_reach && !is_expected && !has_gone_with_tree && !reported.iter().any(|above| path.starts_with(above))
        {
            reported.push(path);
            lines.push(guard.record_protected_name(verb, path, &guard.resolver().policy().rule(hit).id));
        }
    }
    lines
}

/// Whether a path lay in a linked worktree, or in its git folder, that is gone as a whole.
fn has_gone_with(path: &Path, link: &Path) -> bool {
    link.parent().is_some_and(|folder| path.starts_with(folder) && !folder.exists())
}

fn differences<'a>(
    before: &'a ProtectedPaths,
    now: &'a ProtectedPaths,
) -> Vec<(&'a PathBuf, &'a Protected, &'static str)> {
    let mut differences = Vec::new();
    for (path, found) in &now.paths {
        match before.paths.get(path) {
            None => differences.push((path, found, "created")),
            Some(then) if found.stat.kind != Kind::Folder && !found.stat.is_untouched_since(&then.stat) => {
                differences.push((path, found, "changed"));
            }
            Some(_) => {}
        }
    }
    for (path, then) in before.paths.iter().filter(|(path, _)| !now.paths.contains_key(*path)) {
        if sys::ambient_lstat(path).is_err() {
            differences.push((path, then, "removed"));
        }
    }
    differences
}
