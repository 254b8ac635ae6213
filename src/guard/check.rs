//! Verdicts without the work. Each is advice, since the disk can change: the verbs judge again as they act.

use std::path::Path;

use super::Guard;
use super::relocate::Existing;
use super::tree::Reach;
use crate::change::Plan;
use crate::decision::{Access, Decision, Verdict};
use crate::error::{Code, Error};
use crate::resolve::Expect;

impl Guard {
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

    /// Says whether a folder could be listed, or made and written in.
    pub fn check_folder(&self, path: impl AsRef<Path>, access: Access) -> Decision {
        self.resolver.check(path.as_ref(), access, Expect::Folder)
    }

    /// Says whether [`Self::remove_all`] would be refused, for the path or for anything beneath it.
    pub fn check_remove(&self, path: impl AsRef<Path>) -> Decision {
        self.check_plan(path.as_ref(), self.plan_removal(path.as_ref(), Reach::Tree))
    }

    /// Says whether [`Self::rename_over`] would be refused, at either end or for anything beneath.
    pub fn check_rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Decision {
        self.check_plan(from.as_ref(), self.plan_move(from.as_ref(), to.as_ref(), Existing::Replace))
    }

    fn check_plan(&self, path: &Path, plan: Result<Plan<'_>, Error>) -> Decision {
        let outcome = plan.and_then(|plan| self.resolver.require_no_exposure(&plan.departures()));
        let mut decision = self.resolver.check(path, Access::Write, Expect::Entry);
        match outcome {
            Ok(()) => {}
            Err(Error::Refused(refusal)) => decision = *refusal,
            // The paths themselves are wrong, as for a folder moved into itself.
            Err(Error::Failed(failure)) if matches!(failure.code(), Code::InvalidInput | Code::AlreadyExists) => {
                decision.verdict = Verdict::InvalidPath;
                decision.reason = Some(failure.message().to_owned());
                decision.remedy = Some("Choose another path.".to_owned());
            }
            Err(Error::Failed(failure)) => decision.trace.push(format!("it would fail all the same: {failure}")),
        }
        decision
    }
}
