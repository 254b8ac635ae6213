//! One command under the kernel's confinement: lay it out, run it, and look at what it did.

use std::process::ExitStatus;

use super::git::stale;
use super::git_files::GitFiles;
use super::invocation::{self, CONFINED_VARIABLE, Level};
use super::kernel::{self, NotStarted};
use super::local_values::LocalValues;
use super::notice::Notice;
use super::output::{self, Reading};
use super::plan::{facts, plan};
use super::run_state::RunState;
use super::temp::Temp;
use super::{Launch, Sandbox, after_run, diagnose, messages};
use crate::error::{Code, Failure};

pub(super) fn run(
    sandbox: &Sandbox<'_>,
    launch: &Launch<'_>,
    tell: &mut dyn FnMut(Notice),
) -> Result<ExitStatus, NotStarted> {
    let project = sandbox.project;
    let Launch { invocation, outline, granted, lock } = *launch;
    facts::make_missing_folders(project, &outline.programs);
    let (facts, covers, mut layout) = plan(project, invocation, outline, granted);
    if let Some((tree, obstacle)) = covers.stuck_removals.first() {
        return Err(Failure::new(Code::Unsupported, messages::stuck_removal(project, tree, obstacle)).into());
    }
    for worktree in super::git::removal::removed_worktrees(project, outline) {
        if !worktree.top.parent().is_some_and(|above| layout.may_write(above)) {
            return Err(Failure::new(Code::Unsupported, messages::removal_outside(project, &worktree.top)).into());
        }
    }
    if invocation.level == Level::Writes {
        project
            .learn_credentials(covers.paths.keys().filter(|path| layout.may_write(path)).chain(&covers.left_readable));
    }
    if let Some(warning) = layout.scan_warning() {
        tell(Notice::remark(warning));
    }
    after_run::settle_leftovers(project, &facts).into_iter().for_each(&mut *tell);

    let temp = Temp::new(sandbox)?;
    let mut command = invocation.command(outline);
    command.env(CONFINED_VARIABLE, &lock.id);
    let mut local_values = LocalValues::default();
    let mut git_files = GitFiles::default();
    let mut trees = Vec::new();
    if outline.may_write {
        let folders = [&*temp.path, layout.temp_inside(&temp.path)];
        local_values = LocalValues::hold(project, launch, &facts.dotenv_files, &facts.tracked, folders, &mut command)?;
        git_files = GitFiles::begin(project, &facts, &mut layout, &lock.id);
        trees = stale::trees(facts.git.as_ref(), layout.covered().filter(|path| layout.may_write(path)));
    }
    let mut state = RunState::begin(project, lock, temp, git_files);

    let reading = if outline.may_write { Reading::ForErrors } else { Reading::OnlyToMask };
    let start = |command| kernel::run_confined(command, &layout, &state.saved.temp, project.cwd());
    let (status, printed) = match output::around(sandbox, invocation, command, reading, start) {
        Ok(ran) => ran,
        Err(cause) => {
            state.close(project, false);
            return Err(cause);
        }
    };

    let has_jobs = kernel::has_background_jobs();
    if invocation.reports_folder
        && let Err(error) = invocation::report_folder(&state.saved.temp, &lock.id)
    {
        tracing::debug!("the folder in which the shell ended is not passed on: {error}");
    }
    if outline.may_write {
        // A search opens these files and git compares them, and neither needs their values.
        if let Some(file) = covers.dotenv_files.first()
            && !outline.is_only_git()
            && sandbox.is_first_mention("dotenv")
        {
            tell(messages::dotenv_is_hidden(project, file));
        }
        after_run::look(project, &facts, &layout, &mut state).into_iter().for_each(&mut *tell);
    }
    local_values.finish(project, || has_jobs).into_iter().for_each(&mut *tell);
    let left = if outline.may_write { super::temp::left_in(&state.saved.temp, lock.started) } else { Vec::new() };
    if !left.is_empty() && layout.kept_in_tmp.is_some() {
        state.keep_temp();
        tell(messages::left_in_temp(&left));
    }
    state.close(project, has_jobs);

    let resets_files =
        outline.calls_git("reset").any(|call| ["--hard", "--keep", "--merge"].iter().any(|mode| call.has(mode)));
    let mut stale = Vec::new();
    if let Some(git) = &facts.git {
        stale.extend(trees.iter().flat_map(|tree| tree.stale_files(project, git, resets_files)));
    }
    if !stale.is_empty() {
        tell(messages::stale_files(project, &stale));
        return Ok(if status.success() { output::failure_status() } else { status });
    }
    if let Some(cause) = diagnose::cause(project, &layout, &printed, !status.success()) {
        tell(messages::for_cause(project, &cause));
    }
    Ok(status)
}
