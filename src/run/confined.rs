//! One command under the kernel's confinement: lay it out, run it, and look at what it did.

use std::path::Path;
use std::process::ExitStatus;

use super::backend::{self, NotStarted};
use super::covers::{self, Covers};
use super::dotenv_notice::DotenvNotice;
use super::entrusted::Entrusted;
use super::facts::{self, Facts};
use super::git::stale;
use super::invocation::{self, CONFINED_VARIABLE, Invocation};
use super::layout::Layout;
use super::local_values::LocalValues;
use super::masked_output::{self, Reading};
use super::record::Record;
use super::temp::Temp;
use super::{aftermath, blame, grants, hint};
use crate::approvals::{Granted, Outline};
use crate::error::{Code, Failure};
use crate::footer;
use crate::guard::Guard;
use crate::text::shell_text;

/// What a run would make writable, hidden and read-only. Nothing is made or started.
pub(crate) fn explain(guard: &Guard, invocation: &Invocation) -> Result<Layout, Failure> {
    let granted = grants::for_invocation(guard, invocation)?;
    Ok(plan(guard, invocation, &granted).2)
}

fn plan(guard: &Guard, invocation: &Invocation, granted: &Granted) -> (Facts, Covers, Layout) {
    let mut facts = facts::gather(guard, invocation, granted);
    let covers = covers::choose(guard, invocation, granted, &mut facts);
    let layout = Layout::new(invocation.level, &facts, &covers);
    (facts, covers, layout)
}

pub(super) fn run(
    guard: &Guard,
    invocation: &Invocation,
    granted: &Granted,
    tell: &mut dyn FnMut(&str),
) -> Result<ExitStatus, NotStarted> {
    let text = shell_text(invocation.meant());
    let outline = Outline::of(&text, guard.environment());
    facts::make_missing_folders(guard, &outline.programs);
    let (facts, covers, mut layout) = plan(guard, invocation, granted);
    if let Some((tree, obstacle)) = covers.stuck_removals.first() {
        return Err(Failure::new(Code::Unsupported, hint::stuck_removal(guard, tree, obstacle)).into());
    }
    if let Some(warning) = layout.scan_warning() {
        tell(&footer::remark(warning));
    }
    aftermath::settle_leftovers(guard, &facts).iter().for_each(|line| tell(line));

    let (id, temp) = (crate::resolve::random_name(), Temp::new(guard)?);
    let mut notice = DotenvNotice::new(&outline, &temp.path);
    if notice.is_due() {
        layout.listened = covers.dotenv_files;
    }
    let (mut entrusted, mut trees) = (Entrusted::default(), Vec::new());
    if outline.may_write {
        entrusted = Entrusted::begin(guard, &facts, &mut layout, &id);
        trees = stale::trees(layout.covered().filter(|path| layout.may_write(path)));
    }
    let mut command = invocation.command();
    let mut local_values = LocalValues::default();
    if outline.may_write {
        let files = LocalValues::files_to_hold(&facts.dotenv_files, &facts.tracked, granted);
        local_values = LocalValues::hold(guard, files, [&temp.path, layout.temp_inside(&temp.path)], &mut command)?;
    }
    let mut record = Record::begin(guard, id, temp, entrusted);
    command.env(CONFINED_VARIABLE, &record.duties.id);
    let reading = if outline.may_write { Reading::ForErrors } else { Reading::OnlyToMask };
    let mut opened = None;
    let ran = masked_output::around(guard, invocation, command, reading, |command| {
        // A server runs for hours, so it is told as it goes.
        let mut each_second = |file: Option<&Path>| {
            record.beat();
            notice.give(guard, file, tell);
        };
        let (status, file) =
            backend::run_confined(command, &layout, &record.duties.temp, &guard.environment().cwd, &mut each_second)?;
        opened = file;
        Ok(status)
    });
    let (status, output) = match ran {
        Ok(ran) => ran,
        Err(cause) => {
            record.close(guard, false);
            return Err(cause);
        }
    };

    let has_jobs = backend::has_background_jobs();
    if invocation.reports_folder {
        let _ = invocation::report_folder(&record.duties.temp, &record.duties.id);
    }
    // A job may load the file after we have gone. One of git's own does not.
    if opened.is_none() && has_jobs && !outline.programs.contains("git") {
        opened = layout.listened.first().cloned();
    }
    notice.give(guard, opened.as_deref(), tell);
    if outline.may_write {
        aftermath::look(guard, &facts, &layout, &mut record).iter().for_each(|line| tell(line));
    }
    local_values.finish(guard, has_jobs).iter().for_each(|line| tell(line));
    record.close(guard, has_jobs);

    let stale_in = |tree: &stale::Tree| Some(tree.stale_files(guard, facts.git.as_ref()?, text.contains("--hard")));
    let stale: Vec<_> = trees.iter().filter_map(stale_in).flatten().collect();
    if !stale.is_empty() {
        tell(&hint::stale_files(guard, &stale));
        return Ok(if status.success() { masked_output::failure_status() } else { status });
    }
    if let Some(cause) = blame::cause(guard, &layout, &output, !status.success()) {
        tell(&hint::for_cause(guard, &cause));
    }
    Ok(status)
}
