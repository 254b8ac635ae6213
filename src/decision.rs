//! The policy's answer about one path.

use std::fmt;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::text::{one_line, shortened};

/// What is to be done to a path. Deleting, moving and creating are writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Access {
    /// See the content.
    Read,
    /// Change the content or the name.
    Write,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The kind of answer. The first that applies is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// The path cannot name a file.
    InvalidPath,
    /// A rule protects the path.
    Protected,
    /// The path names a folder, FIFO, socket or device where a file is needed.
    SpecialFile,
    /// The path lies outside the roots.
    OutsideRoot,
    /// The operation may go ahead.
    Allow,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A verdict with its explanation. `Display` gives it in one line.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// The path as it was given.
    pub path: Utf8PathBuf,
    /// Where it leads, absolute and free of links. Absent when it leads nowhere.
    pub resolved: Option<Utf8PathBuf>,
    /// What was asked.
    pub access: Access,
    /// The answer.
    pub verdict: Verdict,
    /// The id of the rule that refused.
    pub rule: Option<String>,
    /// The rule's pattern that matched.
    pub pattern: Option<String>,
    /// Where the rule or root came from: `built in`, a policy file, a variable or a flag.
    pub source: Option<String>,
    /// Whether no policy can relax the rule.
    pub locked: bool,
    /// Why it was refused.
    pub reason: Option<String>,
    /// What to do instead.
    pub remedy: Option<String>,
    /// The links that were followed, then the path that was reached.
    pub trace: Vec<String>,
}

impl Decision {
    /// Whether the verdict is [`Verdict::Allow`].
    pub fn is_allowed(&self) -> bool {
        self.verdict == Verdict::Allow
    }

    /// The rule's pattern and source, as in `.ssh, built in, locked`.
    pub(crate) fn origin(&self) -> String {
        let parts = [self.pattern.as_deref(), self.source.as_deref(), self.locked.then_some("locked")];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// The rule that refused the path, if one did.
    pub(crate) fn protecting_rule(&self) -> Option<&str> {
        if self.verdict == Verdict::Protected { self.rule.as_deref() } else { None }
    }

    /// The rule, reason and remedy, without the path.
    pub(crate) fn explanation(&self) -> String {
        let rule = self.protecting_rule().map(|rule| format!("protected by rule {rule} ({}).", self.origin()));
        let parts = [rule.as_deref(), self.reason.as_deref(), self.remedy.as_deref()];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let explanation = if self.is_allowed() { "allowed".to_owned() } else { self.explanation() };
        write!(f, "{}: {}", one_line(&shortened(self.path.as_str(), 4096)), one_line(&explanation))
    }
}
