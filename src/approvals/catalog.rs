//! The rules in `data/`, indexed by program.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use regex_lite::Regex;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::arguments::{Arguments, Pattern};

/// How a finding counts, strongest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Level {
    Hardline,
    Protected,
    #[serde(skip)]
    Outside,
    /// Only a person can approve it: no mode, allowlist or reviewer.
    Person,
    #[default]
    Ask,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command suggests entries"))]
pub(super) struct Category {
    pub(super) key: String,
    /// Hermes' other keys for the same thing.
    #[serde(default)]
    pub(super) also: Vec<String>,
    #[serde(default)]
    pub(super) level: Level,
    when: Vec<Pattern>,
    /// Nothing in the category destroys data, so all of it may be proposed for the allowlist.
    #[serde(default)]
    pub(super) repeatable: bool,
    /// Beginnings that no further argument makes destructive.
    #[serde(default)]
    pub(super) suggest: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Launcher {
    pub(super) when: Pattern,
    #[serde(default)]
    pub(super) skip: usize,
    #[serde(default)]
    pub(super) script: bool,
    #[serde(default)]
    pub(super) remote: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Role {
    Read,
    Write,
    Edit,
    Remove,
    Make,
    Copy,
    Move,
    WriteFirst,
    Archive,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Files {
    when: Pattern,
    pub(super) operands: Option<Role>,
    #[serde(default)]
    pub(super) skip: bool,
    #[serde(default)]
    pub(super) unless: String,
    #[serde(default)]
    pub(super) reads: String,
    #[serde(default)]
    pub(super) writes: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Interpreter {
    programs: String,
    pub(super) code: String,
    pub(super) key: Option<String>,
    dangerous: String,
    #[serde(skip)]
    compiled: OnceLock<Option<Regex>>,
}

impl Interpreter {
    pub(super) fn is_dangerous(&self, code: &str) -> bool {
        self.compiled.get_or_init(|| Regex::new(&self.dangerous).ok()).as_ref().is_none_or(|regex| regex.is_match(code))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReadOnly {
    when: Vec<Pattern>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Data {
    pub(super) category: Vec<Category>,
    options: BTreeMap<String, String>,
    launcher: Vec<Launcher>,
    files: Vec<Files>,
    interpreter: Vec<Interpreter>,
    read_only: ReadOnly,
    pub(super) path_keys: BTreeMap<String, String>,
}

/// All that is known about one program.
#[derive(Default)]
pub(super) struct Program {
    /// The options that take a value.
    pub(super) options: Vec<&'static str>,
    categories: Vec<(&'static Category, &'static Pattern)>,
    pub(super) launchers: Vec<&'static Launcher>,
    files: Vec<&'static Files>,
    pub(super) interpreter: Option<&'static Interpreter>,
    /// The way of calling it that writes no file.
    pub(super) read_only: Option<&'static Pattern>,
}

impl Program {
    pub(super) fn categories(&self, arguments: &Arguments<'_>) -> impl Iterator<Item = &'static Category> {
        self.categories
            .iter()
            .filter(|(_, pattern)| pattern.consumed(arguments).is_some())
            .map(|(category, _)| *category)
    }

    /// What it does to files, and how many operands are its subcommand.
    pub(super) fn files(&self, arguments: &Arguments<'_>) -> Option<(&'static Files, usize)> {
        self.files.iter().find_map(|files| Some((*files, files.when.consumed(arguments)?)))
    }
}

pub(super) static DATA: LazyLock<Data> = LazyLock::new(|| {
    let text = concat!(include_str!("data/categories.toml"), include_str!("data/programs.toml"));
    toml::from_str(text).expect("the embedded rules are parsed by every test")
});

static PROGRAMS: LazyLock<FxHashMap<&'static str, Program>> = LazyLock::new(|| {
    let mut programs: FxHashMap<&'static str, Program> = FxHashMap::default();
    let mut each = |names: &'static str, add: &dyn Fn(&mut Program)| {
        for name in names.split('|') {
            add(programs.entry(name).or_default());
        }
    };
    for (names, options) in &DATA.options {
        each(names, &|program| program.options.extend(options.split(' ')));
    }
    for category in &DATA.category {
        for pattern in &category.when {
            each(pattern.programs(), &|program| program.categories.push((category, pattern)));
        }
    }
    for launcher in &DATA.launcher {
        each(launcher.when.programs(), &|program| program.launchers.push(launcher));
    }
    for files in &DATA.files {
        each(files.when.programs(), &|program| program.files.push(files));
    }
    for interpreter in &DATA.interpreter {
        each(&interpreter.programs, &|program| program.interpreter = Some(interpreter));
    }
    for pattern in &DATA.read_only.when {
        each(pattern.programs(), &|program| program.read_only = Some(pattern));
    }
    programs
});

pub(super) fn program(name: &str) -> &'static Program {
    static UNKNOWN: LazyLock<Program> = LazyLock::new(Program::default);
    PROGRAMS.get(name).unwrap_or(&UNKNOWN)
}

pub(super) fn category(key: &str) -> Option<&'static Category> {
    DATA.category.iter().find(|category| category.key == key)
}

/// The name that rules know a program by: `/usr/bin/python3.11` is `python`, and `mkfs.ext4` is `mkfs`.
pub(super) fn program_name(word: &str) -> String {
    let name = word.rsplit('/').next().unwrap_or(word).to_lowercase();
    let name = name.strip_suffix(".exe").unwrap_or(&name);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    match name {
        _ if name.starts_with("mkfs.") => "mkfs",
        _ if matches!(unversioned, "python" | "pypy") => "python",
        _ if matches!(unversioned, "perl" | "ruby" | "php") => unversioned,
        _ if is_own_package(name) => "saferoot",
        "nodejs" => "node",
        _ => name,
    }
    .to_owned()
}

/// saferoot as a package runner is given it: with a version or extras, or as a repository, archive or launcher.
fn is_own_package(name: &str) -> bool {
    name.strip_prefix("saferoot").is_some_and(|rest| {
        rest.starts_with(['@', '=', '<', '>', '~', '[', '#'])
            || rest.starts_with(".git")
            || [".js", ".tgz", ".whl"].iter().any(|ending| rest.ends_with(ending))
    })
}
