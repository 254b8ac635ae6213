//! The file verbs. Each judges its paths, describes its work as a plan, and commits it.

mod builder;
mod check;
mod commit;
mod edit;
mod hidden;
#[cfg(feature = "journal")]
mod history;
mod list;
mod observe;
mod patch;
mod read;
#[cfg_attr(not(feature = "journal"), path = "no_recorder.rs")]
mod recorder;
mod relocate;
#[cfg(any(feature = "journal", feature = "approvals"))]
pub(crate) mod repository;
#[cfg(feature = "search")]
mod search;
mod secrets;
mod tree;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use self::builder::GuardBuilder;
pub(crate) use self::hidden::HiddenFiles;
#[cfg(feature = "journal")]
pub use self::history::{Conflicts, Event, FileDiff, LogFilter, Turn, TurnReport, Undo, UndoOptions};
pub use self::list::{FileInfo, FileKind, ListEntry};
pub(crate) use self::observe::{CommandEnd, Recall, Runner, Watch};
pub use self::read::Reader;
pub(crate) use self::read::Text;
use self::recorder::Recorder;
pub(crate) use self::relocate::Existing;
#[cfg(feature = "search")]
pub use self::search::{Found, Match, Search};
pub(crate) use self::search::{cancelled, compile_glob};
pub use self::secrets::EnvKeys;
use self::secrets::KnownSecrets;
pub use self::write::WriteOptions;
use crate::decision::Access;
use crate::error::Failure;
#[cfg(feature = "journal")]
use crate::journal::Journal;
use crate::policy::{Roots, Rule};
use crate::progress::Progress;
use crate::resolve::Resolver;

/// Judges, performs and verifies an agent's file operations.
///
/// A guard is `Send` and `Sync`, and cheap to clone. Its roots and policy files are read once, when
/// it is built. Links and files on the disk are looked at on every call.
#[derive(Debug, Clone)]
pub struct Guard {
    resolver: Arc<Resolver>,
    recorder: Recorder,
    secrets: Arc<KnownSecrets>,
    /// Content is masked on its way to the caller.
    masks: bool,
    /// Harm fails an edit or a patch, and is not only noted.
    is_careful: bool,
    hidden_files: HiddenFiles,
    /// The roots that get no checkpoints.
    scratch: Vec<PathBuf>,
    mode: Mode,
    cancel: Option<Arc<AtomicBool>>,
    progress: Progress,
}

/// What a guard does with a change that it allows.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Mode {
    Perform,
    /// Describes it, and records nothing.
    Preview,
    /// Keeps what it replaces, and leaves the work to the agent's own tool call of this name.
    Announce(String),
}

impl Guard {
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
        Self { mode: Mode::Preview, ..self.clone() }
    }

    /// The same guard, whose changes fail with [`Code::Cancelled`](crate::Code::Cancelled) if this flag
    /// is set before they land.
    #[must_use]
    pub fn cancelled_by(&self, cancel: Arc<AtomicBool>) -> Self {
        Self { cancel: Some(cancel), ..self.clone() }
    }

    /// The same guard, keeping no old content. It can delete what is too large for the journal, for good.
    #[cfg(feature = "journal")]
    #[must_use]
    pub fn without_undo(&self) -> Self {
        let mut guard = self.clone();
        guard.recorder.waives_undo = true;
        guard
    }

    /// The same guard, acting for another session.
    #[must_use]
    pub fn with_session(&self, session: impl Into<String>) -> Self {
        let mut guard = self.clone();
        guard.recorder.session = Some(session.into());
        guard
    }

    /// Closes the journal and the watch on folders, which the next call opens again. Two processes cannot share
    /// those, so call this before a `fork` whose child goes on using a guard, while no other call is running.
    pub fn close_handles(&self) {
        self.resolver.stop_watching();
        #[cfg(feature = "journal")]
        if let Some(journal) = &self.recorder.journal {
            journal.close();
        }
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
        self.recorder.session.as_deref()
    }

    #[cfg(feature = "approvals")]
    pub(crate) fn environment(&self) -> &crate::environment::Environment {
        self.resolver.environment()
    }

    /// For the services above, which judge paths that they never open. Front ends do not use it.
    #[cfg(feature = "approvals")]
    pub(crate) fn resolver(&self) -> &Resolver {
        &self.resolver
    }

    #[cfg(feature = "journal")]
    fn journal(&self) -> Result<&Journal, Failure> {
        self.recorder.journal()
    }

    /// Records a decision about a command, which stands whether or not that can be done.
    #[cfg(all(feature = "journal", feature = "approvals"))]
    pub(crate) fn record_command(&self, event: crate::journal::NewEvent) {
        self.recorder.event(event);
    }
}

/// What the command needs beyond the library's interface.
impl Guard {
    /// The same guard, for an agent's tool that takes `force`.
    pub(crate) fn forced_if(&self, is_forced: bool) -> Self {
        Self { hidden_files: HiddenFiles::for_tool(is_forced), ..self.clone() }
    }

    /// The same guard, telling how long work is coming along.
    pub(crate) fn with_progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// The policy files in force.
    pub(crate) fn policy_files(&self) -> &[PathBuf] {
        &self.resolver.policy().files
    }

    /// A line for each pattern that was repaired or can never match.
    pub(crate) fn policy_warnings(&self) -> &[String] {
        &self.resolver.policy().warnings
    }

    /// The projects' policy files that loosen something, or would if they were trusted.
    pub(crate) fn loosenings(&self) -> &[crate::policy::Loosening] {
        &self.resolver.policy().loosenings
    }

    /// A line for each of those that is not trusted.
    pub(crate) fn untrusted_policies(&self) -> impl Iterator<Item = String> {
        self.loosenings().iter().filter(|policy| !policy.is_trusted).map(|policy| {
            format!(
                "{} is not trusted, or has changed since, so this is ignored until `saferoot trust`: {}",
                crate::text::utf8(&policy.file),
                crate::text::listed(policy.parts.iter().cloned(), 5)
            )
        })
    }

    /// The policies' entries for commands.
    pub(crate) fn command_entries(&self) -> &crate::policy::Commands {
        &self.resolver.policy().commands
    }

    /// How the policy files look now, those that could be made included.
    pub(crate) fn policy_stamps(&self) -> Vec<crate::sys::Stamp> {
        self.resolver.policy_places().iter().map(|place| crate::sys::Stamp::of(place)).collect()
    }

    /// The folders that every limit on an access admits. `None` if nothing limits it.
    pub(crate) fn common_roots(&self, access: Access) -> Option<Vec<PathBuf>> {
        crate::policy::roots::common(self.roots(), access)
    }

    /// The path of the running `saferoot` command.
    pub(crate) fn own_program(&self) -> Result<String, Failure> {
        match &self.environment().binary {
            Some(binary) => Ok(crate::text::utf8(binary).into_string()),
            None => Err(Failure::new(crate::error::Code::Io, "saferoot cannot find its own program")),
        }
    }

    /// Where a path leads, for a report. Nothing is opened by it.
    pub(crate) fn resolved(&self, path: &Path) -> PathBuf {
        self.resolver.resolved(path, crate::resolve::Follow::All)
    }

    /// For a server, which will outlive the cost of asking the kernel to report changes.
    pub(crate) fn expect_many_calls(&self) {
        self.resolver.expect_many_calls();
    }

    pub(crate) fn journal_folder(&self) -> Result<&Path, Failure> {
        Ok(self.journal()?.folder()?)
    }
}
