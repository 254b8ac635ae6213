//! Changes part of a file: text by its old text, or a dotenv key by its name.

use std::path::Path;

use super::Guard;
use super::write::require_sha256;
use crate::change::read_whole;
use crate::change::{Plan, Put, judge_one_locked, require_writable};
use crate::decision::Access;
use crate::error::{Code, Error, Failure, within_limit};
use crate::receipt::{Action, Receipt};
use crate::resolve::{Expect, Follow};
use crate::transform::dotenv::{self, Dialect, MAX_DOTENV_BYTES};
use crate::transform::{Edit, Fit, MAX_EDIT_BYTES, harm, review, splice};

const MOST_GENERATED_BYTES: usize = 1024;

impl Guard {
    /// Applies edits in order, in one write. If any fails, the file is left as it was.
    ///
    /// ```
    /// use saferoot::{Edit, Guard};
    ///
    /// # let project = tempfile::tempdir()?;
    /// # let path = project.path().join("a.txt");
    /// # std::fs::write(&path, "port = 80\r\n")?;
    /// let receipt = Guard::from_env()?.edit(&path, &[Edit::new("80", "8080\nhost = *")]);
    /// assert!(receipt.diff().is_some());
    /// assert_eq!(std::fs::read(&path)?, b"port = 8080\r\nhost = *\r\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn edit(&self, path: impl AsRef<Path>, edits: &[Edit]) -> Receipt {
        self.edit_expecting(path.as_ref(), edits, None)
    }

    pub(crate) fn edit_expecting(&self, path: &Path, edits: &[Edit], sha256: Option<&str>) -> Receipt {
        let plan = || -> Result<Plan<'_>, Error> {
            let (target, locks) = judge_one_locked(|| self.resolver.judge_read_and_write(path, Expect::File))?;
            require_sha256(&target, sha256)?;
            let old = read_whole(&target, MAX_EDIT_BYTES)?;
            require_writable(&target)?;
            let mut receipt = Receipt::new(Action::Edited, target.path());
            let mut fit = Fit::default();
            let new = self.change_content(path, &old, |file| splice::apply(file, edits, &mut fit))?;
            receipt.notes = fit.notes;
            receipt.is_loose_match = fit.is_loose;
            self.require_values_kept(&old, &new)?;
            self.require_no_value_cut(&old, &new, edits)?;
            self.fail_or_note(harm::to_content(target.path(), &new, || Some(&old)), &mut receipt)?;
            receipt.notes.extend(review(target.path(), &old, &new));
            receipt.diff = Some(self.shown_diff(receipt.path.as_str(), &old, receipt.path.as_str(), &new));
            let mut plan = Plan::new(locks);
            plan.report(receipt);
            plan.add(target, Put::bytes(new), Some(old));
            Ok(plan)
        };
        self.conclude(Action::Edited, path, Follow::All, plan())
    }

    /// Sets one key of a dotenv or `.envrc` file, which need not be readable. Nothing else in the
    /// file changes or is shown. A masked value such as `***` is refused.
    pub fn set_env(&self, file: impl AsRef<Path>, key: &str, value: &str) -> Receipt {
        self.change_dotenv(file.as_ref(), |text, dialect, receipt| {
            receipt.note(match dotenv::caveat(value, dialect) {
                Some(caveat) => format!("set {key}; {caveat}"),
                None => format!("set {key}"),
            });
            receipt.note(if dotenv::has(text, key, dialect) { "replaced its value" } else { "added as a new key" });
            dotenv::set(text, key, value, dialect)
        })
    }

    /// As [`Self::set_env`], with from 1 to 1,024 random bytes, in hex, that nobody sees.
    pub fn generate_env(&self, file: impl AsRef<Path>, key: &str, bytes: usize) -> Receipt {
        match random_hex(bytes) {
            Ok(value) => self.set_env(file, key, &value),
            Err(failure) => self.conclude(Action::Edited, file.as_ref(), Follow::All, Err(failure.into())),
        }
    }

    /// Removes one key from a dotenv or `.envrc` file, which need not be readable. Only for a readable
    /// file does it fail if the key is not there.
    pub fn unset_env(&self, file: impl AsRef<Path>, key: &str) -> Receipt {
        self.change_dotenv(file.as_ref(), |text, dialect, receipt| {
            let new = dotenv::unset(text, key, dialect)?;
            if new == text && (!receipt.unseen || receipt.action == Action::Created) {
                return Err(Failure::new(Code::NoMatch, format!("{key} is not set in the file")));
            }
            receipt.note(format!("unset {key}"));
            Ok(new)
        })
    }

    /// The file is written even if no byte changes, since saying so would confirm a guessed value.
    fn change_dotenv(
        &self,
        path: &Path,
        change: impl Fn(&[u8], Dialect, &mut Receipt) -> Result<Vec<u8>, Failure>,
    ) -> Receipt {
        let plan = || -> Result<Plan<'_>, Error> {
            let (target, locks) = judge_one_locked(|| self.resolver.judge(path, Access::Write, Expect::File))?;
            let old = target.stat().map(|_| read_whole(&target, MAX_DOTENV_BYTES)).transpose()?;
            require_writable(&target)?;
            let mut receipt = Receipt::new(if old.is_some() { Action::Edited } else { Action::Created }, target.path());
            receipt.unseen = !target.is_readable();
            let new = change(old.as_deref().unwrap_or_default(), Dialect::of(target.path()), &mut receipt)?;
            within_limit("the changed file", new.len() as u64, MAX_DOTENV_BYTES)?;
            let mut plan = Plan::new(locks);
            plan.report(receipt);
            plan.add(target, Put::bytes(new), old);
            Ok(plan)
        };
        self.conclude(Action::Edited, path, Follow::All, plan())
    }
}

fn random_hex(bytes: usize) -> Result<String, Failure> {
    if !(1..=MOST_GENERATED_BYTES).contains(&bytes) {
        return Err(Failure::new(
            Code::InvalidInput,
            format!("from 1 to {MOST_GENERATED_BYTES} bytes can be generated"),
        ));
    }
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|error| Failure::new(Code::Io, format!("no random bytes: {error}")))?;
    Ok(hex::encode(random))
}
