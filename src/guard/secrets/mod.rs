//! The guard's side of masking: the values that it knows, the exit for content, and the way back in.

mod earlier;
mod exit;
mod keys;
mod known;
mod overwrite;

use std::sync::Arc;

pub(super) use self::exit::{Masking, masked_file};
pub use self::keys::EnvKeys;
pub(super) use self::known::KnownSecrets;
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
        self.masker().mask_text(text)
    }

    /// The same guard, as if it had been built with [`mask`](crate::GuardBuilder::mask).
    #[must_use]
    pub fn masking(&self) -> Self {
        Self { masks: true, ..self.clone() }
    }

    /// Knows the dotenv files as they are now.
    pub(crate) fn masker(&self) -> Arc<Masker> {
        self.secrets.masker()
    }

    /// The masker for content on its way to the caller. `None` if the caller gets exact bytes.
    pub(crate) fn exit_masker(&self) -> Option<Arc<Masker>> {
        self.masks.then(|| self.masker())
    }
}

impl Guard {
    /// Finds the dotenv files through the last checkpoint's listings. For a caller that opens the journal anyway.
    pub(crate) fn prime_masker(&self) {
        self.secrets.prime(|| self.recall());
    }

    pub(crate) fn masks(&self) -> bool {
        self.masks
    }

    /// Where the project's dotenv files really are. Only those whose values are known, and that no other rule hides.
    pub(crate) fn maskable_dotenv_files(&self) -> Vec<std::path::PathBuf> {
        let resolver = self.resolver.opening_dotenv_files();
        let opened = self.secrets.files().into_iter().filter_map(|file| resolver.open(&file).ok());
        opened.map(|(_, target)| target.path().to_owned()).collect()
    }
}
