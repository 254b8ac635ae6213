//! Looks at the disk once a confined command has ended. The kernel can only cover names that exist, so
//! new ones are found by looking again.

use std::path::{Path, PathBuf};

use super::entrusted::{self, Entrusted};
use super::facts::Facts;
use super::layout::Layout;
use super::record::Record;
use super::span::Span;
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
        lines.extend(record.duties.git.merge_loans(guard, facts.git.as_ref()));
        if let Some(span) = record.span_until_kill() {
            // Nothing says what was there before, but for the time at which each name was made.
            let mut before = ProtectedPaths { paths: facts.protected.paths.clone(), ..ProtectedPaths::default() };
            before.paths.retain(|path, _| record.duties.git.has_lent(path) || !span.saw_birth_of(path));
            let was_in_reach = |path: &Path| facts.tops.iter().any(|top| path.starts_with(top));
            lines.extend(report(guard, facts, &record.duties.git, [&before, &facts.protected], span, &was_in_reach));
        }
        record.close(guard, has_jobs);
    }
    let as_earlier =
        |line: &String| footer::remark(format_args!("from an earlier command: {}", footer::without_tag(line)));
    lines.iter().map(as_earlier).collect()
}

/// Saves git's settings, and reports the protected names that differ. Returns the lines to tell.
pub(super) fn look(guard: &Guard, facts: &Facts, layout: &Layout, record: &mut Record) -> Vec<String> {
    let mut lines = record.duties.git.merge_loans(guard, facts.git.as_ref());
    let search = || guard.resolver().protected_paths(&facts.searched, &facts.recall);
    let mut now = search();
    if record.duties.git.mend_duplicates(guard, &now) {
        now = search();
    }
    let Some(span) = record.span() else { return lines };
    // What the command could not reach, someone else has changed.
    let was_in_reach = |path: &Path| layout.may_write(path) && !layout.covers(path);
    lines.extend(report(guard, facts, &record.duties.git, [&facts.protected, &now], span, &was_in_reach));
    lines
}

fn report(
    guard: &Guard,
    facts: &Facts,
    entrusted: &Entrusted,
    [before, now]: [&ProtectedPaths; 2],
    span: Span,
    was_in_reach: &dyn Fn(&Path) -> bool,
) -> Vec<String> {
    let mut checked = entrusted.check(guard, facts, [before, now], span);
    entrusted::excuse_new_repositories(guard, facts, [before, now], span, &mut checked);
    let mut lines = checked.lines;
    let mut reported: Vec<&Path> = guard.journal_folder().into_iter().collect();
    for (path, found, verb) in differences(before, now) {
        let Some(hit) = found.unwritable else { continue };
        let is_expected = checked.excused.contains(path) || facts.is_granted(path);
        let has_gone_with_tree = verb == "removed" && facts.loose_links.iter().any(|link| has_gone_with(path, link));
        if was_in_reach(path)
            && !is_expected
            && !has_gone_with_tree
            && !reported.iter().any(|above| path.starts_with(above))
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
