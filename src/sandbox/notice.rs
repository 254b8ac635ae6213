//! What the sandbox has to say while a command runs.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::footer;
use crate::text::utf8;

pub(crate) struct Notice {
    pub(crate) line: String,
    /// Set if it belongs in the history too.
    pub(crate) protected_name: Option<ProtectedName>,
}

/// A protected name that came, went or changed while a command ran.
pub(crate) struct ProtectedName {
    /// `created`, `changed` or `removed`.
    pub(crate) verb: &'static str,
    pub(crate) path: PathBuf,
    pub(crate) rule: String,
}

impl Notice {
    pub(super) fn remark(text: impl Display) -> Self {
        Self { line: footer::remark(text), protected_name: None }
    }

    pub(super) fn protected_name(verb: &'static str, path: &Path, rule: &str) -> Self {
        let name = ProtectedName { verb, path: path.to_owned(), rule: rule.to_owned() };
        Self { line: footer::protected_name(verb, utf8(path), rule), protected_name: Some(name) }
    }

    /// For a git config that both the user and a command could write.
    pub(super) fn git_settings(config: &Path, keys: &str) -> Self {
        let whose = format!("{keys}. A save from outside had opened the file to the command, so this may be either's");
        let mut notice = Self::protected_name("changed", config, "git-config");
        notice.line += &footer::note(whose);
        notice
    }

    pub(super) fn of_earlier_command(self) -> Self {
        let line = footer::remark(format_args!("from an earlier command: {}", footer::without_tag(&self.line)));
        Self { line, ..self }
    }
}
