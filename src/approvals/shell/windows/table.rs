//! The contents of `data/windows.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::approvals::arguments::is_one_of;
use crate::approvals::shell::Dialect;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Output {
    Paths,
    Input,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Native {
    names: String,
    positional: Option<String>,
    pub(super) like: String,
    pub(super) output: Option<Output>,
    pub(super) piped: bool,
    pub(super) doubt: Option<String>,
}

impl Native {
    pub(super) fn name(&self) -> &str {
        self.names.split(' ').next().unwrap_or_default()
    }

    pub(super) fn positional(&self) -> impl Iterator<Item = &str> + Clone {
        self.positional.as_deref().unwrap_or("path").split(' ')
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Table {
    cmdlet: Vec<Native>,
    builtin: Vec<Native>,
    programs: String,
    pub(super) unix_programs: String,
    pub(super) switches: String,
    pub(super) path_names: String,
    pub(super) changing_verbs: String,
    pub(super) plain_methods: String,
    pub(super) calls: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
}

pub(super) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../data/windows.toml")).expect("the embedded table is parsed by the tests")
});

impl Table {
    /// What a shell knows by this name, and whose way of writing parameters it takes.
    pub(super) fn native(&'static self, dialect: Dialect, name: &str) -> Option<(&'static Native, Dialect)> {
        let among =
            |list: &'static [Native], name: &str| list.iter().find(|it| it.names.split(' ').any(|known| known == name));
        let base = name.rsplit(['/', '\\']).next().unwrap_or(name);
        let program = base.trim_end_matches(".exe").trim_end_matches(".com");
        if dialect == Dialect::Cmd || is_one_of(program, &self.programs) {
            return Some((among(&self.builtin, program)?, Dialect::Cmd));
        }
        // A cmdlet may come after its module's name. `curl.exe` is the program, and not the alias.
        Some((among(&self.cmdlet, if base.contains('-') { base } else { name })?, Dialect::PowerShell))
    }

    /// An environment variable, as a part of a Unix shell's word.
    pub(super) fn variable(&self, name: &str) -> String {
        let name = identifier(name).to_uppercase();
        self.variables.get(&name).map_or_else(|| format!("\"${{{name}}}\""), |value| format!("\"{value}\""))
    }
}

/// A name that a Unix shell accepts for a variable.
pub(super) fn identifier(name: &str) -> String {
    let plain: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    if plain.starts_with(|c: char| !c.is_ascii_digit()) { plain } else { format!("_{plain}") }
}
