//! The file verbs. Each judges its paths, describes its work as a plan, and commits it.

#[cfg(feature = "cli")]
pub(crate) mod agent_tool;
#[cfg(feature = "tools")]
pub(crate) mod browse;
mod builder;
pub(crate) mod change;
mod check;
pub(crate) mod content;
mod edit;
#[cfg(feature = "journal")]
mod history;
mod list;
#[cfg(feature = "cli")]
pub(crate) mod own_command;
mod patch;
mod read;
mod relocate;
#[cfg(feature = "search")]
pub(crate) mod search;
mod secrets;
mod tree;
mod turn;
mod write;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use self::builder::GuardBuilder;
pub use self::list::{FileInfo, FileKind, ListEntry};
pub use self::read::Reader;
pub(crate) use self::read::Text;
pub(crate) use self::relocate::Existing;
pub use self::secrets::EnvKeys;
pub use self::write::WriteOptions;
use crate::change::Plan;
use crate::commit::{Committer, HiddenFiles, Mode};
use crate::environment::Environment;
use crate::error::{Error, Failure};
use crate::policy::{Roots, Rule};
use crate::progress::Progress;
use crate::project::Project;
use crate::receipt::{Action, Receipt};
use crate::resolve::{Follow, Resolver};

/// Judges, performs and verifies an agent's file operations.
///
/// A guard is `Send` and `Sync`, and cheap to clone. Its roots and policy files are read once, when
/// it is built. Links and files on the disk are looked at on every call.
#[derive(Clone)]
pub struct Guard {
    resolver: Arc<Resolver>,
    committer: Committer,
    /// Content is masked on its way to the caller.
    masks: bool,
    /// Harm fails an edit or a patch, and is not only noted.
    is_careful: bool,
}

/// The rules alone would fill hundreds of kilobytes.
impl std::fmt::Debug for Guard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut shown = f.debug_struct("Guard");
        shown.field("roots", &self.roots()).field("session", &self.session()).field("masks", &self.masks);
        shown.finish_non_exhaustive()
    }
}

impl Guard {
    /// A guard for an agent that works in one folder, with the choices of [`GuardBuilder::project`].
    ///
    /// ```no_run
    /// let guard = saferoot::Guard::project("app")?;
    /// println!("{}", guard.write("notes.txt", "hello\n").footer());
    /// # Ok::<(), saferoot::Failure>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such folder, or a policy file cannot be used.
    pub fn project(folder: impl AsRef<Path>) -> Result<Self, Failure> {
        Self::builder().project(folder).build()
    }

    /// A guard for this process: its working directory, `HERMES_WRITE_SAFE_ROOT`, the built-in
    /// rules and any policy files. It keeps no journal.
    ///
    /// # Errors
    /// If a policy file cannot be read or parsed.
    pub fn from_env() -> Result<Self, Failure> {
        Self::builder().build()
    }

    /// Starts a guard with more roots, policy files or a journal.
    pub fn builder() -> GuardBuilder {
        GuardBuilder::default()
    }

    /// The same guard, with changes checked and described but not made or recorded.
    #[must_use]
    pub fn dry_run(&self) -> Self {
        self.with(|committer| committer.mode = Mode::Preview)
    }

    /// The same guard, whose changes fail with [`Code::Cancelled`](crate::Code::Cancelled) if this flag
    /// is set before they land.
    #[must_use]
    pub fn cancelled_by(&self, cancel: Arc<AtomicBool>) -> Self {
        self.with(|committer| committer.cancel = Some(cancel))
    }

    /// The same guard, acting for another session.
    #[must_use]
    pub fn with_session(&self, session: impl Into<String>) -> Self {
        self.with(|committer| committer.recorder.session = Some(session.into()))
    }

    /// Closes the journal and the watch on folders, which the next call opens again. Two processes cannot share
    /// those, so call this before a `fork` whose child goes on using a guard, while no other call is running.
    pub fn close_handles(&self) {
        self.resolver.stop_watching();
        self.committer.recorder.close();
    }

    /// Lets go of the files that the guard and its clones hold open. A clone that is used later opens them again.
    pub fn close(self) {
        self.close_handles();
    }

    /// The same guard, which is not [careful](Self::careful), and may replace or delete a hidden file whole.
    #[must_use]
    pub fn forced(&self) -> Self {
        let hidden = if self.has_journal() { HiddenFiles::ReplaceIfSaved } else { HiddenFiles::Replace };
        Self { is_careful: false, ..self.with(|committer| committer.hidden_files = hidden) }
    }

    /// The rules in force, built-in ones first.
    pub fn rules(&self) -> &[Rule] {
        &self.resolver.policy().rules
    }

    /// The limits in force. With none for an access, only the rules limit it.
    pub fn roots(&self) -> &[Roots] {
        self.resolver.roots()
    }

    /// The session that the guard acts for.
    pub fn session(&self) -> Option<&str> {
        self.committer.recorder.session.as_deref()
    }

    pub(crate) fn has_journal(&self) -> bool {
        self.committer.recorder.has_journal()
    }

    pub(crate) fn cancel_flag(&self) -> Option<Arc<AtomicBool>> {
        self.committer.cancel.clone()
    }

    pub(crate) fn own_project(&self) -> &Project {
        &self.committer.project
    }

    pub(crate) fn environment(&self) -> &Environment {
        self.resolver.environment()
    }

    /// The same guard, for an agent's tool that takes `force`.
    pub(crate) fn forced_if(&self, is_forced: bool) -> Self {
        self.with(|committer| committer.hidden_files = HiddenFiles::for_tool(is_forced))
    }

    /// The same guard, telling how long work is coming along.
    pub(crate) fn with_progress(&self, progress: Progress) -> Self {
        self.with(|committer| committer.progress = progress)
    }

    fn with(&self, change: impl FnOnce(&mut Committer)) -> Self {
        let mut guard = self.clone();
        change(&mut guard.committer);
        guard
    }

    /// The committer, once the history has what killed commands did, which came first.
    fn settled_committer(&self) -> &Committer {
        #[cfg(feature = "journal")]
        if self.committer.mode == Mode::Perform
            && let Err(failure) = self.history().settle_killed_commands()
        {
            tracing::warn!("what a killed command did is not recorded yet: {failure}");
        }
        &self.committer
    }

    /// Commits a plan for one path, or reports why there is none.
    fn conclude(&self, action: Action, path: &Path, follow: Follow, plan: Result<Plan<'_>, Error>) -> Receipt {
        let committer = if plan.is_ok() { self.settled_committer() } else { &self.committer };
        committer.conclude(action, path, follow, plan)
    }
}
