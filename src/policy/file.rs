//! The format of `protected-paths.toml`.

use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;

use super::IgnoreFile;
use crate::decision::Access;
use crate::error::{Code, Failure};
use crate::text::{line_at, utf8, without_bom};

pub(super) const BUILT_IN_LABEL: &str = "built in";

/// Who wrote a policy file, which decides what it may say and where its patterns apply.
#[derive(Debug, Clone)]
pub(crate) enum Origin {
    BuiltIn,
    User(PathBuf),
    /// Found in a project. Its patterns apply beneath its own folder.
    Project(PathBuf),
    /// Named by the caller. Its patterns apply from its own folder and from each of these.
    Named(PathBuf, Vec<PathBuf>),
}

impl Origin {
    pub(crate) fn path(&self) -> Option<&PathBuf> {
        match self {
            Self::BuiltIn => None,
            Self::User(path) | Self::Project(path) | Self::Named(path, _) => Some(path),
        }
    }

    /// The same kind of origin, for a file that this one brings in.
    pub(super) fn at(&self, path: PathBuf) -> Self {
        match self {
            Self::BuiltIn => Self::BuiltIn,
            Self::User(_) => Self::User(path),
            Self::Project(_) => Self::Project(path),
            Self::Named(_, others) => Self::Named(path, others.clone()),
        }
    }

    pub(crate) fn label(&self) -> String {
        self.path().map_or_else(|| BUILT_IN_LABEL.to_owned(), |path| utf8(path).into_string())
    }
}

/// A policy file's text.
#[derive(Debug, Clone)]
pub(crate) struct Source {
    pub(crate) origin: Origin,
    pub(crate) text: std::borrow::Cow<'static, str>,
    /// Those of the files that its rules name in `paths_from` that have been read.
    pub(crate) ignore_files: Vec<IgnoreFile>,
    /// The user has trusted this very text at this place.
    pub(crate) is_trusted: bool,
}

impl Source {
    pub(crate) fn new(origin: Origin, text: impl Into<std::borrow::Cow<'static, str>>) -> Self {
        Self { origin, text: text.into(), ignore_files: Vec::new(), is_trusted: false }
    }

    pub(super) fn is_users(&self) -> bool {
        matches!(self.origin, Origin::User(_))
    }

    /// Whether its `[commands] allow`, `[run]` and `[[relax]]` count.
    pub(super) fn may_loosen(&self) -> bool {
        self.is_users() || self.is_trusted
    }

    /// Each `paths_from`, with its offset for [`Self::fault`].
    pub(crate) fn ignore_file_names(&self) -> Vec<(String, usize)> {
        // Most policies are spared a second parse.
        let document = self.text.contains("paths_from").then(|| self.parse().ok()).flatten();
        let names = document.into_iter().flat_map(|document| document.rule).filter_map(|rule| rule.paths_from);
        names.map(|name| (name.get_ref().clone(), name.span().start)).collect()
    }

    pub(super) fn parse(&self) -> Result<Document, Failure> {
        let document: Document = toml::from_str(without_bom(&self.text))
            .map_err(|error| self.fault(error.span().map_or(0, |span| span.start), error.message()))?;
        let is_empty = |rule: &&RuleEntry| (rule.paths.is_empty() && rule.paths_from.is_none()) || rule.deny.is_empty();
        if let Some(rule) = document.rule.iter().find(is_empty) {
            return Err(self.fault(
                rule.id.span().start,
                "a rule needs at least one entry in paths and in deny; paths_from may stand for paths",
            ));
        }
        Ok(document)
    }

    /// The file itself, then its ignore files.
    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.origin.path().into_iter().chain(self.ignore_files.iter().map(|file| &file.path)).cloned()
    }

    pub(crate) fn fault(&self, offset: usize, message: &str) -> Failure {
        let line = line_at(without_bom(&self.text).as_bytes(), offset);
        Failure::new(Code::Config, format!("line {line}: {}", message.trim_end())).at(self.origin.label())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document {
    #[serde(default)]
    pub(super) rule: Vec<RuleEntry>,
    #[serde(default)]
    pub(super) relax: Vec<Relax>,
    #[serde(default)]
    pub(super) run: RunGrants,
    #[serde(default)]
    pub(super) commands: CommandsTable,
    #[serde(default)]
    pub(super) secrets: Secrets,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Secrets {
    pub(super) mask: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleEntry {
    pub(super) id: Spanned<String>,
    #[serde(default)]
    pub(super) paths: Vec<Spanned<String>>,
    pub(super) paths_from: Option<Spanned<String>>,
    #[serde(default)]
    pub(super) except: Vec<Spanned<String>>,
    #[serde(default)]
    pub(super) except_files: Vec<Spanned<String>>,
    pub(super) deny: Vec<Access>,
    pub(super) reason: String,
    pub(super) remedy: Option<String>,
    #[serde(default)]
    pub(super) locked: bool,
    pub(super) kind: Option<RuleKind>,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "lowercase")]
pub(super) enum RuleKind {
    File,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Relax {
    pub(super) id: Spanned<String>,
    pub(super) allow: Vec<Access>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct CommandsTable {
    pub(super) deny: Vec<Spanned<String>>,
    pub(super) ask: Vec<Spanned<String>>,
    pub(super) allow: Vec<Spanned<String>>,
}

/// What is granted to confined commands.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct RunGrants {
    pub(crate) write: Vec<String>,
    pub(crate) read: Vec<String>,
    pub(crate) sockets: Vec<String>,
    pub(crate) program: Vec<ProgramGrant>,
    pub(crate) dotenv: Option<bool>,
    pub(crate) checkpoints: Option<bool>,
}

/// What one program gets, and no other.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProgramGrant {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) read: Vec<String>,
    #[serde(default)]
    pub(crate) write: Vec<String>,
    #[serde(default)]
    pub(crate) sockets: Vec<String>,
}

impl RunGrants {
    /// Where two files set `dotenv` or `checkpoints`, the earlier one decides. The user's is the first.
    pub(super) fn add(&mut self, other: Self) {
        self.write.extend(other.write);
        self.read.extend(other.read);
        self.sockets.extend(other.sockets);
        self.program.extend(other.program);
        self.dotenv = self.dotenv.or(other.dotenv);
        self.checkpoints = self.checkpoints.or(other.checkpoints);
    }
}
