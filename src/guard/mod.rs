//! The file verbs. Each judges its paths, describes its work as a plan, and commits it.

mod builder;
mod edit;
#[cfg(feature = "search")]
mod ignores;
mod list;
mod patch;
mod read;
mod rehearsal;
#[cfg(feature = "search")]
mod search;
mod tree;
mod write;

use std::path::Path;
use std::sync::Arc;

pub use self::builder::GuardBuilder;
pub(crate) use self::edit::MAX_DOTENV_BYTES;
pub use self::list::{FileInfo, FileKind, ListEntry};
pub use self::read::Reader;
pub(crate) use self::read::span_of_lines;
#[cfg(feature = "search")]
pub use self::search::{Found, Match, Search};
#[cfg(feature = "search")]
pub(crate) use self::search::{cancelled, compile_glob};
pub use self::write::WriteOptions;
use crate::change::Plan;
use crate::decision::{Access, Decision};
use crate::environment::Environment;
use crate::error::{Error, Failure};
use crate::policy::{Roots, Rule};
use crate::receipt::{Action, Receipt};
use crate::resolve::{Expect, Follow, Resolver};

/// Judges, performs and verifies an agent's file operations.
///
/// A guard is `Send` and `Sync`, and cheap to clone. Its roots and policy files are read once, when
/// it is built. Links and files on the disk are looked at on every call.
#[derive(Debug, Clone)]
pub struct Guard {
    pub(crate) resolver: Arc<Resolver>,
    #[cfg(feature = "journal")]
    pub(crate) journal: Option<Arc<crate::journal::Journal>>,
    pub(crate) session: Option<String>,
    pub(crate) dry_run: bool,
    /// In a dry run, the agent's own tool call that is about to make the change for real.
    pub(crate) foreseen_call: Option<String>,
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
        Self { dry_run: true, ..self.clone() }
    }

    /// The same guard, acting for another session.
    #[must_use]
    pub fn with_session(&self, session: impl Into<String>) -> Self {
        Self { session: Some(session.into()), ..self.clone() }
    }

    /// Says whether a file could be read or written, and why not. Changes and records nothing.
    ///
    /// The answer is advice, since the disk can change. The verbs judge again as they act.
    ///
    /// ```
    /// use saferoot::{Access, Guard, Verdict};
    ///
    /// let decision = Guard::from_env()?.check("~/.ssh/id_rsa", Access::Read);
    /// assert_eq!(decision.verdict, Verdict::Protected);
    /// assert_eq!(decision.rule.as_deref(), Some("ssh"));
    /// # Ok::<(), saferoot::Failure>(())
    /// ```
    pub fn check(&self, path: impl AsRef<Path>, access: Access) -> Decision {
        self.resolver.check(path.as_ref(), access, Expect::File)
    }

    /// The rules in force, built-in ones first.
    pub fn rules(&self) -> &[Rule] {
        &self.resolver.policy().rules
    }

    /// The limits in force. With none for an access, only the rules limit it.
    pub fn roots(&self) -> &[Roots] {
        self.resolver.roots()
    }

    pub(crate) fn environment(&self) -> &Environment {
        self.resolver.environment()
    }

    /// Carries out a plan: stage, save what it replaces, apply, read back, record.
    pub(crate) fn commit(&self, mut plan: Plan<'_>, reverts: Option<u64>) -> Vec<Receipt> {
        if self.dry_run {
            #[cfg(feature = "journal")]
            if let (Some(journal), Some(_)) = (&self.journal, &self.foreseen_call)
                && let Err(cause) = self.begin(journal, &plan, None)
                && crate::journal::abandon_if_irreplaceable(&mut plan, &cause)
            {
                return plan.receipts;
            }
            return plan.preview();
        }
        if let Err((culprit, failure)) = plan.stage() {
            plan.abandon(culprit, &failure);
            self.record(&mut plan.receipts);
            return plan.receipts;
        }
        #[cfg(feature = "journal")]
        if let Some(journal) = &self.journal {
            return self.land_journalled(journal, plan, reverts);
        }
        let _ = reverts;
        plan.land();
        plan.receipts
    }

    /// Commits a plan for one path, or reports why there is none.
    pub(crate) fn conclude(
        &self,
        action: Action,
        path: &Path,
        follow: Follow,
        plan: Result<Plan<'_>, Error>,
    ) -> Receipt {
        let error = match plan.map(|plan| self.commit(plan, None).pop()) {
            Ok(Some(receipt)) => return receipt,
            Ok(None) => crate::resolve::changed_meanwhile().into(),
            Err(error) => error,
        };
        let mut receipt = [self.failed(action, path, follow, error)];
        self.record(&mut receipt);
        let [receipt] = receipt;
        receipt
    }

    /// A receipt for a change that never started.
    pub(crate) fn failed(&self, action: Action, path: &Path, follow: Follow, error: Error) -> Receipt {
        let mut receipt = Receipt::new(action, &self.resolver.resolved(path, follow));
        receipt.fail(match error {
            Error::Failed(failure) => failure.at(path).into(),
            refused => refused,
        });
        receipt
    }

    #[cfg(not(feature = "journal"))]
    pub(crate) fn record(&self, _receipts: &mut [Receipt]) {}

    #[cfg(not(feature = "journal"))]
    pub(crate) fn record_refusal(&self, _error: &Error) {}
}
