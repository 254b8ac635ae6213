//! Verdicts on shell commands, from their parse tree and the same policy that guards files.
//!
//! This is a check against mistakes, and no sandbox: it cannot see inside a script.

#![allow(clippy::disallowed_methods, reason = "it expands globs and reads the reviewer's certificates")]

mod arguments;
mod catalog;
mod entries;
mod findings;
mod fnmatch;
mod gate;
mod granted;
mod judge;
mod outline;
mod rules;
mod shell;
#[cfg(feature = "cli")]
pub(crate) mod suggest;
mod word;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;

pub(crate) use self::catalog::categories;
pub(crate) use self::entries::check_entry;
pub use self::gate::{Answer, Approval, Prompter, Question};
pub(crate) use self::gate::{Checkpointing, Ruling};
pub(crate) use self::granted::Granted;
pub(crate) use self::granted::{Grant, Place, Reach, is_never_lifted};
pub(crate) use self::outline::{Call, Outline};
pub(crate) use self::rules::INLINE_SCRIPT;
pub(crate) use self::shell::MAX_COMMAND_BYTES;
use crate::error::Failure;
use crate::guard::Guard;
use crate::settings::approvals::{Backend, Settings, is_on};

/// The kind of answer about a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CommandVerdict {
    /// It may run.
    Allow,
    /// It may run if someone approves.
    AskApproval,
    /// It is on the hardline list, which no setting lifts.
    HardlineDeny,
    /// It matches `approvals.deny`, or a policy's `[commands] deny`.
    UserDeny,
    /// It shows or changes a protected file, or loosens the guard.
    Protected,
    /// It changes a path outside the safe roots.
    OutsideRoot,
}

impl CommandVerdict {
    /// 0 for allowed, 2 for ask, and 3 for every denial.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Allow => 0,
            Self::AskApproval => 2,
            _ => 3,
        }
    }
}

impl fmt::Display for CommandVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A verdict on a command, with its explanation. The JSON keys are those of Hermes' `approvals test`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Judgement {
    /// The command as it was given.
    pub command: String,
    /// The backend that it was judged for.
    pub env_type: String,
    /// The answer.
    pub verdict: CommandVerdict,
    /// See [`CommandVerdict::exit_code`].
    pub exit_code: u8,
    /// The deny pattern, category or path rule that decided.
    pub rule: Option<String>,
    /// The id of the category that decided, as `category:ID` takes it.
    pub category: Option<String>,
    /// Why, in a sentence.
    pub detail: String,
    /// The command, then each command inside it with its quoting removed.
    pub normalized_variants: Vec<String>,
    /// It needs approval, and the checkpoint would give that, since it can keep all that the command would destroy.
    pub undoable: bool,
    /// What it would destroy, if it needs approval and that is known.
    #[serde(skip)]
    pub(crate) loss: Option<String>,
    #[serde(skip)]
    stakes: crate::project::Stakes,
    /// Every category that needs approval.
    #[serde(skip)]
    pub(crate) categories: Vec<String>,
    /// No mode, allowlist or reviewer may approve it, as when it could not be parsed.
    #[serde(skip)]
    pub(crate) is_for_a_person_alone: bool,
    /// A policy's `ask` entry met it, so no reviewer or earlier answer stands in for a person.
    #[serde(skip)]
    is_asked_by_policy: bool,
    /// Why the reviewer gave no answer, if it was asked.
    #[serde(skip)]
    reviewer_failure: Option<String>,
    /// It writes to an unreadable file, so its text is kept out of the journal.
    #[serde(skip)]
    may_hold_secret: bool,
    /// One plain command, to which allowlist patterns apply.
    #[serde(skip)]
    is_simple: bool,
    /// Nothing proves that it writes no file.
    #[serde(skip)]
    pub(crate) may_write: bool,
    #[serde(skip)]
    pub(crate) writes: crate::project::Writes,
    /// The protected paths that it would read or change. A person who is asked is shown them all.
    #[serde(skip)]
    pub(crate) protected_paths: Vec<(std::path::PathBuf, crate::decision::Access)>,
    /// What let it through, if it would otherwise have been asked about.
    #[serde(skip)]
    waived_by: Option<Approver>,
}

/// Who or what let a command through that needed approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Approver {
    User,
    /// The user, for an earlier command of the session.
    Session,
    #[cfg(feature = "reviewer")]
    Reviewer,
    /// It holds all that the command would destroy.
    Checkpoint,
    Yolo,
    Allowlist,
    /// A setting for when nobody is there to ask.
    Unattended,
}

/// Judges one session's shell commands, by a guard's policy and Hermes' `config.yaml`.
///
/// ```
/// use saferoot::{Approvals, CommandVerdict, Environment, Guard};
///
/// # let home = tempfile::tempdir()?;
/// # let environment = Environment::new(home.path()).with_var("HOME", home.path());
/// let approvals = Approvals::new(&Guard::builder().environment(environment).build()?);
/// assert_eq!(approvals.test("git commit -m 'no rm -rf here'")?.verdict, CommandVerdict::Allow);
/// assert_eq!(approvals.test("cd x && git push --force")?.verdict, CommandVerdict::AskApproval);
///
/// approvals.set_yolo(true);
/// assert_eq!(approvals.test("echo key >> ~/.ssh/authorized_keys")?.verdict, CommandVerdict::Protected);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Approvals {
    guard: Guard,
    backend: Backend,
    /// The agent whose commands these are, for the log.
    agent: Option<&'static str>,
    granted: Granted,
    yolo: AtomicBool,
    /// The categories approved for this session.
    approved: Mutex<BTreeSet<String>>,
    settings: Mutex<Option<Arc<Settings>>>,
}

impl Approvals {
    /// For commands that run on this machine. YOLO starts as `HERMES_YOLO_MODE` says.
    pub fn new(guard: &Guard) -> Self {
        Self {
            guard: guard.clone(),
            backend: Backend::local(),
            agent: None,
            granted: Granted::default(),
            yolo: is_on(guard.environment(), "HERMES_YOLO_MODE").into(),
            approved: Mutex::default(),
            settings: Mutex::default(),
        }
    }

    /// For commands that run on one of Hermes' backends. Isolated ones, such as `docker`, skip all
    /// guards. On `ssh`, paths are judged by name.
    #[must_use]
    pub fn backend(self, backend: &str) -> Self {
        Self { backend: Backend { name: backend.trim().to_lowercase(), ..self.backend }, ..self }
    }

    /// Keeps the guards on for a container that can reach this machine's files.
    #[must_use]
    pub fn host_mounts(self, has_host_mounts: bool) -> Self {
        Self { backend: Backend { has_host_mounts, ..self.backend }, ..self }
    }

    pub(crate) fn for_agent(self, agent: &'static str) -> Self {
        Self { agent: Some(agent), ..self }
    }

    /// For commands that `run` will start with these grants.
    pub(crate) fn granted(&self) -> &Granted {
        &self.granted
    }

    pub(crate) fn granting(self, granted: Granted) -> Self {
        Self { granted, ..self }
    }

    /// Switches YOLO for this session. It lifts prompts, and no denial.
    pub fn set_yolo(&self, yolo: bool) {
        self.yolo.store(yolo, Ordering::Relaxed);
    }

    /// Judges a command without running, asking or recording anything.
    ///
    /// # Errors
    /// If `config.yaml` cannot be read or parsed, or an entry names an unknown category, since a rule would be lost.
    pub fn test(&self, command: &str) -> Result<Judgement, Failure> {
        let settings = self.settings()?;
        #[allow(unused_mut, reason = "only a build with a journal has checkpoints")]
        let mut judgement = self.judge(command, &settings);
        #[cfg(feature = "journal")]
        self.foresee_checkpoint(&mut judgement, &settings);
        Ok(judgement)
    }

    /// Fails if the policy's `[commands]` name an unknown category.
    pub(crate) fn check_policy(&self) -> Result<(), Failure> {
        entries::check_policy(&self.guard.own_project().resolver().policy().commands)
    }

    /// Read again whenever a file has changed.
    pub(crate) fn settings(&self) -> Result<Arc<Settings>, Failure> {
        let mut known = self.settings.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(settings) = known.as_ref().filter(|settings| settings.is_current()) {
            return Ok(Arc::clone(settings));
        }
        self.check_policy()?;
        let settings = Settings::load(self.guard.environment(), entries::check_entry)?;
        Ok(Arc::clone(known.insert(Arc::new(settings))))
    }
}
