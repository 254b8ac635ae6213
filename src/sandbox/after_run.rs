//! Looks at the disk once a confined command has ended. The kernel can only cover names that exist, so
//! new ones are found by looking again.

use std::path::{Path, PathBuf};

use super::git_files::{self, GitFiles};
use super::run_state::RunState;
use super::span::Span;
use crate::project::Project;
use crate::resolve::{Protected, ProtectedPaths};
use crate::sandbox::notice::Notice;
use crate::sandbox::plan::facts::Facts;
use crate::sandbox::plan::layout::Layout;
use crate::sys::{self, Kind};

/// Does what earlier runs could not, since they were killed or left a job running. Returns the notices to tell.
pub(super) fn settle_leftovers(project: &Project, facts: &Facts) -> Vec<Notice> {
    let mut notices = Vec::new();
    for mut state in RunState::leftovers(project) {
        // Asked first, so that what a job writes as it ends is still merged.
        let has_jobs = state.has_jobs();
        notices.extend(state.saved.git.merge_copies(project, facts.git.as_ref()));
        if let Some(span) = state.span_until_kill(project) {
            // Nothing says what was there before, but for the time at which each name was made.
            let mut before = ProtectedPaths { paths: facts.protected.paths.clone(), ..ProtectedPaths::default() };
            before.paths.retain(|path, _| state.saved.git.has_lent(path) || !span.saw_birth_of(path));
            let was_in_reach = |path: &Path| facts.tops.iter().any(|top| path.starts_with(top));
            notices.extend(report(project, facts, &state.saved.git, [&before, &facts.protected], span, &was_in_reach));
        }
        state.close(project, has_jobs);
    }
    notices.into_iter().map(Notice::of_earlier_command).collect()
}

/// Saves git's settings, and reports the protected names that differ. Returns the notices to tell.
pub(super) fn look(project: &Project, facts: &Facts, layout: &Layout, state: &mut RunState) -> Vec<Notice> {
    let mut notices = state.saved.git.merge_copies(project, facts.git.as_ref());
    let search = || project.protected_paths(&facts.searched);
    let mut now = search();
    if state.saved.git.mend_duplicates(project, &now) {
        now = search();
    }
    let Some(span) = state.span() else { return notices };
    // What the command could not reach, someone else has changed.
    let was_in_reach = |path: &Path| layout.may_write(path) && !layout.covers(path);
    notices.extend(report(project, facts, &state.saved.git, [&facts.protected, &now], span, &was_in_reach));
    notices
}

fn report(
    project: &Project,
    facts: &Facts,
    git_files: &GitFiles,
    [before, now]: [&ProtectedPaths; 2],
    span: Span,
    was_in_reach: &dyn Fn(&Path) -> bool,
) -> Vec<Notice> {
    let mut checked = git_files.check(project, facts, [before, now], span);
    git_files::excuse_new_repositories(project, facts, [before, now], span, &mut checked);
    let mut notices = checked.notices;
    let state_folder = project.environment().state_folder();
    let mut reported: Vec<&Path> = state_folder.iter().map(PathBuf::as_path).collect();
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
            notices.push(Notice::protected_name(verb, path, &project.policy().rule(hit).id));
        }
    }
    notices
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
