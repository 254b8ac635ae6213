//! Starts a command under the kernel's confinement, and mends and reports afterwards what the kernel cannot hold.
//!
//! ```text
//!   plan/facts ──> plan/covers ──> plan/layout       what is writable, hidden and read-only
//!                                      │
//!   git_files, local_values ───────────┤             a copy of git's config, and settings for its staging
//!                                      v
//!   output <─── stdout, stderr ─── kernel            namespaces and mounts, no capabilities, Landlock, exec
//!     │ masks                          │ the command ends
//!     v                                v
//!   diagnose                       after_run         saves git's settings, reports new protected names
//! ```
//!
//! `run_state` keeps what `after_run` needs on the disk, so that the next run can do it if this one is killed.
//! Whether a command may start at all, and what it changed, are not asked here: see `command`.

#![allow(clippy::disallowed_methods, reason = "it builds the confinement, from outside it")]

mod after_run;
mod confined;
mod diagnose;
mod git;
mod git_files;
pub(crate) mod grants;
mod inside;
mod invocation;
mod kernel;
mod levels;
mod local_values;
mod messages;
mod notice;
mod output;
mod plan;
mod run_state;
mod span;
mod temp;
mod tools;

use std::process::ExitStatus;
use std::sync::Arc;

pub(crate) use self::inside::{is_inside, require_journal, require_real_file};
pub(crate) use self::invocation::{Dotenv, Invocation, Level};
pub(crate) use self::kernel::{NotStarted, pass_on_signal, status_code};
use self::local_values::LocalValues;
pub(crate) use self::notice::Notice;
use self::output::Reading;
pub(crate) use self::output::mask_standard_input;
use self::plan::layout::Layout;
pub(crate) use self::temp::SESSION_PREFIX as SESSION_TEMP_PREFIX;
pub(crate) use self::tools::usual_caches;
use crate::approvals::{Granted, Outline};
use crate::decision::Access;
use crate::error::Failure;
use crate::project::Project;
use crate::run_lock::RunLock;
use crate::secrets::Masker;

/// Whose commands these are.
pub(crate) struct Sandbox<'a> {
    pub(crate) project: &'a Project,
    pub(crate) session: Option<&'a str>,
    pub(crate) masks: bool,
    /// Starts saferoot again with the same roots, policy files and session.
    pub(crate) own_command: Result<Vec<String>, Failure>,
}

/// One command on its way through the sandbox.
struct Launch<'a> {
    invocation: &'a Invocation,
    outline: &'a Outline,
    granted: &'a Granted,
    lock: &'a RunLock,
}

impl Sandbox<'_> {
    /// Runs a command to its end. Notices go to `tell`, as they come up.
    pub(crate) fn start(
        &self,
        invocation: &Invocation,
        granted: &Granted,
        lock: &RunLock,
        tell: &mut dyn FnMut(Notice),
    ) -> Result<ExitStatus, NotStarted> {
        let outline = &invocation.outline(self.project);
        let granted = &Granted([granted.0.clone(), grants::for_programs(self.project, outline).files].concat());
        self.project.learn_credentials(granted.paths(Access::Read).chain(granted.paths(Access::Write)));
        let launch = Launch { invocation, outline, granted, lock };
        if invocation.level == Level::None {
            return self.start_unconfined(&launch, tell);
        }
        if let Some(command) = inside::own_verb(self, outline) {
            return Ok(output::around(self, invocation, command, Reading::OnlyToMask, kernel::run_unconfined)?.0);
        }
        match confined::run(self, &launch, tell) {
            // Any other obstacle could be of a command's own making, so it never buys a weaker level.
            Err(NotStarted::NoNamespaces(_)) if invocation.or_weaker && !is_inside() => {
                let invocation = &Invocation { level: Level::Writes, ..invocation.clone() };
                let status = confined::run(self, &Launch { invocation, ..launch }, tell)?;
                if self.is_first_mention("fallback") {
                    tell(levels::fallback_notice());
                }
                Ok(status)
            }
            outcome => outcome,
        }
    }

    fn start_unconfined(&self, launch: &Launch<'_>, tell: &mut dyn FnMut(Notice)) -> Result<ExitStatus, NotStarted> {
        if !Level::IS_ENFORCED {
            tell(Notice::remark(kernel::CONFINES_NOTHING));
        }
        let mut command = launch.invocation.command(launch.outline);
        let local_values = LocalValues::unconfined(self.project, launch, &mut command)?;
        let (status, _) =
            output::around(self, launch.invocation, command, Reading::OnlyToMask, kernel::run_unconfined)?;
        local_values.finish(self.project, kernel::has_background_jobs).into_iter().for_each(tell);
        Ok(status)
    }

    /// What a run would make writable, hidden and read-only. Nothing is made or started.
    pub(crate) fn explain(&self, invocation: &Invocation) -> Result<Layout, Failure> {
        let (mut granted, outline) =
            (grants::for_invocation(self.project, invocation)?, invocation.outline(self.project));
        granted.0.extend(grants::for_programs(self.project, &outline).files);
        Ok(plan::plan(self.project, invocation, &outline, &granted).2)
    }

    /// `None` if the caller gets the exact output.
    fn masker(&self) -> Option<Arc<Masker>> {
        self.masks.then(|| self.project.masker())
    }
}
