//! Refusals, which the policy decides, and failures, which the world causes.

use std::fmt;
use std::io;
use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::decision::Decision;
use crate::text::{one_line, utf8};

/// Why an operation did not happen.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The policy said no. Trying again will not help.
    #[error("{0}")]
    Refused(Box<Decision>),
    /// The policy allowed it, and something else went wrong.
    #[error(transparent)]
    Failed(#[from] Failure),
}

impl Error {
    /// The JSON keys that say why, which a receipt shares with a bare error.
    pub(crate) fn serialize_cause<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        match self {
            Self::Failed(failure) => {
                map.serialize_entry("code", &failure.code)?;
                map.serialize_entry("reason", &failure.message)
            }
            Self::Refused(decision) => {
                map.serialize_entry("resolved", &decision.resolved)?;
                map.serialize_entry("access", &decision.access)?;
                map.serialize_entry("verdict", &decision.verdict)?;
                map.serialize_entry("rule", &decision.rule)?;
                map.serialize_entry("pattern", &decision.pattern)?;
                map.serialize_entry("source", &decision.source)?;
                map.serialize_entry("locked", &decision.locked)?;
                map.serialize_entry("reason", &decision.reason)?;
                map.serialize_entry("remedy", &decision.remedy)?;
                map.serialize_entry("trace", &decision.trace)
            }
        }
    }
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (status, path) = match self {
            Self::Refused(decision) => ("refused", Some(decision.path.as_path())),
            Self::Failed(failure) => ("failed", failure.path()),
        };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("status", status)?;
        map.serialize_entry("path", &path)?;
        self.serialize_cause(&mut map)?;
        map.end()
    }
}

/// The error stays inside, for [`io::Error::downcast`].
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match &error {
            Error::Refused(_) => io::ErrorKind::PermissionDenied,
            Error::Failed(failure) => match failure.code {
                Code::NotFound => io::ErrorKind::NotFound,
                Code::AlreadyExists => io::ErrorKind::AlreadyExists,
                Code::PermissionDenied | Code::Hidden => io::ErrorKind::PermissionDenied,
                Code::ReadOnly => io::ErrorKind::ReadOnlyFilesystem,
                Code::NoSpace => io::ErrorKind::StorageFull,
                Code::NotEmpty => io::ErrorKind::DirectoryNotEmpty,
                Code::Busy => io::ErrorKind::ResourceBusy,
                Code::TooLarge => io::ErrorKind::FileTooLarge,
                Code::Unsupported => io::ErrorKind::Unsupported,
                Code::InvalidInput | Code::NoMatch | Code::Ambiguous => io::ErrorKind::InvalidInput,
                _ => io::ErrorKind::Other,
            },
        };
        Self::new(kind, error)
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Error::from(failure).into()
    }
}

impl From<Decision> for Error {
    fn from(decision: Decision) -> Self {
        Self::Refused(Box::new(decision))
    }
}

/// The stable name of a kind of failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// The file or folder does not exist.
    NotFound,
    /// The name is taken, and the operation never overwrites.
    AlreadyExists,
    /// The operating system denied access.
    PermissionDenied,
    /// The file or its file system is read-only.
    ReadOnly,
    /// The disk or the quota is full.
    NoSpace,
    /// The folder has content, and the delete was not recursive.
    NotEmpty,
    /// The file is not what the caller expected, or changed during the operation.
    Conflict,
    /// Another writer kept the folder locked.
    Busy,
    /// The old text, hunk or key was not found.
    NoMatch,
    /// The old text or hunk matches more than once.
    Ambiguous,
    /// The edit would change no byte.
    NoChange,
    /// An argument, patch or pattern is malformed.
    InvalidInput,
    /// The input is past a documented limit.
    TooLarge,
    /// A policy or configuration file cannot be used.
    Config,
    /// The journal cannot be used.
    Journal,
    /// What was read back differs from what was written.
    Mismatch,
    /// Another part of the same all-or-nothing change did not go through.
    Aborted,
    /// Some of the change landed and could not be taken back.
    Partial,
    /// The caller cancelled the operation.
    Cancelled,
    /// This system cannot do what was asked.
    Unsupported,
    /// Any other input or output error.
    Io,
    /// The new content has a mask where the file has the real value.
    Masked,
    /// The change would replace or delete a file that the caller cannot read.
    Hidden,
    /// Undo would take back a change that may be someone else's work.
    Uncertain,
}

/// An allowed operation that went wrong.
#[derive(Debug, Clone, thiserror::Error)]
pub struct Failure {
    code: Code,
    path: Option<Utf8PathBuf>,
    message: String,
    /// How many bytes at the end of `message` quote a file.
    excerpt_len: usize,
}

impl Failure {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, path: None, message: message.into(), excerpt_len: 0 }
    }

    pub(crate) fn io(path: impl AsRef<Path>, error: &io::Error) -> Self {
        Self::from_io(error).at(path)
    }

    fn from_io(error: &io::Error) -> Self {
        use io::ErrorKind as Kind;
        if let Some(failure) = error.get_ref().and_then(|inner| inner.downcast_ref::<Self>()) {
            return failure.clone();
        }
        let code = match error.kind() {
            Kind::NotFound => Code::NotFound,
            Kind::AlreadyExists => Code::AlreadyExists,
            Kind::PermissionDenied => Code::PermissionDenied,
            Kind::ReadOnlyFilesystem => Code::ReadOnly,
            Kind::StorageFull | Kind::QuotaExceeded => Code::NoSpace,
            Kind::DirectoryNotEmpty => Code::NotEmpty,
            Kind::FileTooLarge => Code::TooLarge,
            _ => Code::Io,
        };
        let next_step = match code {
            Code::PermissionDenied => "; check the owner and mode of the file and its folders, or ask the user to",
            Code::NoSpace => "; free some space and try again",
            _ => "",
        };
        Self::new(code, format!("{error}{next_step}"))
    }

    /// Names the path, unless one is named already.
    pub(crate) fn at(mut self, path: impl AsRef<Path>) -> Self {
        self.path.get_or_insert_with(|| utf8(path.as_ref()));
        self
    }

    /// Ends the message with a line of the file, which the journal leaves out.
    pub(crate) fn quoting(mut self, line: &[u8]) -> Self {
        let excerpt = format!(": `{}`", crate::text::shortened(&String::from_utf8_lossy(line), 200));
        self.excerpt_len = excerpt.len();
        self.message.push_str(&excerpt);
        self
    }

    pub(crate) fn drop_excerpt(&mut self) {
        self.message.truncate(self.message.len() - std::mem::take(&mut self.excerpt_len));
    }

    /// Says which part of a larger request failed.
    pub(crate) fn during(mut self, part: impl fmt::Display) -> Self {
        self.message = format!("{part}: {}", self.message);
        self
    }

    /// The kind of failure.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The path that the failure concerns, as the caller gave it.
    pub fn path(&self) -> Option<&Utf8Path> {
        self.path.as_deref()
    }

    /// The cause, without the path.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::from_io(&error)
    }
}

#[doc(hidden)]
impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::new(Code::InvalidInput, format!("bad JSON: {error}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}: ", one_line(path.as_str()))?;
        }
        f.write_str(&one_line(&self.message))
    }
}

/// Attaches the caller's path to an error from the system.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Failure>;
}

impl<T, E: Into<Failure>> At<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Failure> {
        self.map_err(|error| error.into().at(path))
    }
}

/// Refuses input past a documented limit.
pub(crate) fn within_limit(what: &str, bytes: u64, limit: u64) -> Result<(), Failure> {
    if bytes <= limit {
        return Ok(());
    }
    let limit = if limit >= 1 << 20 { format!("{} MB", limit >> 20) } else { format!("{} KB", limit >> 10) };
    Err(Failure::new(Code::TooLarge, format!("{what} is over the limit of {limit}")))
}

/// For an error that must not stop the work.
pub(crate) trait OrWarn<T> {
    /// Logs the error, with its `effect` on the user and the path that it is about.
    fn or_warn(self, effect: &str, path: &Path) -> Option<T>;
}

impl<T, E: std::fmt::Display> OrWarn<T> for Result<T, E> {
    fn or_warn(self, effect: &str, path: &Path) -> Option<T> {
        self.inspect_err(|error| tracing::warn!("{effect}: {}: {error}", path.display())).ok()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Error, ErrorKind};

    #[rstest::rstest]
    #[case(ErrorKind::PermissionDenied, "check the owner and mode")]
    #[case(ErrorKind::StorageFull, "free some space")]
    fn a_failure_of_the_system_gives_a_next_step(#[case] kind: ErrorKind, #[case] step: &str) {
        assert!(super::Failure::from(Error::from(kind)).message().contains(step));
    }
}
