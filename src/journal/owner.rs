//! Whose an event is. One journal serves every guard of an account, and they are told apart by their roots.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use rusqlite::types::{FromSql, FromSqlResult, ValueRef};

use crate::text::utf8;

/// A guard's roots, in order. It has none if nothing limits it, or if the event is from before roots were recorded.
#[derive(Debug, Clone, Default)]
pub(crate) struct Owner(Vec<String>);

impl Owner {
    pub(crate) fn new(roots: &[PathBuf]) -> Self {
        let is_whole_disk = roots.iter().any(|root| root.parent().is_none());
        let mut roots = Vec::from_iter(roots.iter().filter(|_| !is_whole_disk).map(|root| utf8(root).into_string()));
        roots.sort();
        Self(roots)
    }

    pub(super) fn stored(&self) -> String {
        serde_json::Value::from(self.0.clone()).to_string()
    }

    /// Whether work at `path` was done in a further root of a guard that also had `project`.
    pub(crate) fn joins(&self, project: &Path, path: &Path) -> bool {
        self.0.iter().any(|root| project == Path::new(root)) && self.0.iter().any(|root| path.starts_with(root))
    }

    /// The SQL condition for its own rows of `events`. One from an earlier format goes by its path.
    pub(super) fn condition(&self) -> String {
        let literal = |text: &str| format!("CAST(x'{}' AS TEXT)", hex::encode(text));
        let beneath = |root: &String| {
            format!("instr(events.path || '{MAIN_SEPARATOR}', {}) = 1", literal(&format!("{root}{MAIN_SEPARATOR}")))
        };
        let by_path = self.0.iter().map(beneath).reduce(|one, other| format!("{one} OR {other}"));
        format!("coalesce(events.roots = {}, {})", literal(&self.stored()), by_path.as_deref().unwrap_or("TRUE"))
    }
}

impl FromSql for Owner {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(Self(value.as_str_or_null()?.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()))
    }
}

/// Whose history a guard sees.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Sight {
    /// That of guards with the same roots, since one program may have a guard for each of its users.
    #[default]
    SameRoots,
    /// All of the account's, for the person at the command line.
    Everyone,
}
