//! The guard's side of masking: the exit for content, and the way back in.

mod exit;
mod keys;
mod overwrite;

use std::sync::Arc;

pub(super) use self::exit::Masking;
pub use self::keys::EnvKeys;
use super::Guard;
use crate::secrets::Masker;

impl Guard {
    /// Replaces each secret in some text with `[masked:KEY]`, whether or not this guard masks what it reads.
    /// For output that does not pass through the guard, such as a command's.
    ///
    /// ```
    /// # let project = tempfile::tempdir()?;
    /// # std::fs::write(project.path().join(".env"), "API_TOKEN=t9Kq2mXw7Rb4Zc1v\n")?;
    /// # let guard = saferoot::Guard::builder().environment(saferoot::Environment::new(project.path())).build()?;
    /// assert_eq!(guard.mask("sent t9Kq2mXw7Rb4Zc1v"), "sent [masked:API_TOKEN]");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn mask(&self, text: &str) -> String {
        self.own_project().masker().mask_text(text)
    }

    /// The same guard, as if it had been built with [`mask`](crate::GuardBuilder::mask).
    #[must_use]
    pub fn masking(&self) -> Self {
        Self { masks: true, ..self.clone() }
    }

    /// The same guard, giving exact content unless a policy says to mask. For reads that no model will see.
    #[must_use]
    pub fn without_masking(&self) -> Self {
        Self { masks: self.resolver.policy().masks, ..self.clone() }
    }

    /// The same guard, for output that another masks before anyone sees it.
    #[cfg(feature = "cli")]
    pub(crate) fn masking_if(&self, masks: bool) -> Self {
        Self { masks, ..self.clone() }
    }

    /// The masker for content on its way to the caller. `None` if the caller gets exact bytes.
    pub(crate) fn exit_masker(&self) -> Option<Arc<Masker>> {
        self.masks.then(|| self.own_project().masker())
    }

    pub(crate) fn masks(&self) -> bool {
        self.masks
    }
}
