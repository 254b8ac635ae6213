//! The rules in `data/`, indexed by program.

use std::collections::BTreeMap;
use std::sync::LazyLock;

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
pub(super) struct Category {
    pub(super) id: String,
    pub(super) key: String,
    /// Hermes' other keys for the same thing.
    #[serde(default)]
    pub(super) also: Vec<String>,
    #[serde(default)]
    pub(super) level: Level,
    #[serde(default)]
    when: Vec<Pattern>,
    pub(super) only: Option<Condition>,
    /// Nothing in the category destroys data, so all of it may be proposed for the allowlist.
    #[serde(default)]
    pub(super) repeatable: bool,
    /// Beginnings that no further argument makes destructive.
    #[serde(default)]
    pub(super) suggest: Vec<String>,
}

/// What must also hold for a category to apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Condition {
    /// Its output reaches the agent or a file, and not just another program.
    IfShown,
    /// An operand may be a device, and not an image file.
    OnDevices,
    /// It does not run in a new container with no mounts.
    OnALastingMachine,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Payload {
    #[default]
    Words,
    Script,
    Either,
    Keys,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Place {
    Remote,
    Container,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Launcher {
    pub(super) when: Pattern,
    pub(super) skip: usize,
    pub(super) payload: Payload,
    pub(super) scripts: String,
    pub(super) dashes: bool,
    pub(super) named: bool,
    pub(super) package: bool,
    pub(super) place: Option<Place>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Role {
    Read,
    Write,
    Edit,
    Replace,
    Remove,
    Make,
    Copy,
    Move,
    WriteFirst,
    MakeFirst,
    Archive,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Files {
    pub(super) when: Pattern,
    pub(super) operands: Option<Role>,
    pub(super) skip: bool,
    pub(super) unless: String,
    pub(super) options: String,
    pub(super) reads: String,
    pub(super) writes: String,
    pub(super) makes: String,
    pub(super) here: bool,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Interpreter {
    programs: String,
    pub(super) code: String,
    /// A command, and the functions that do the same.
    pub(super) calls: Vec<(String, String)>,
    /// A module, and its functions that run a command.
    pub(super) calls_with: Option<(String, String)>,
    pub(super) dangerous: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Lists {
    pub(super) listings: String,
    printers: String,
    sql_clients: String,
    pub(super) output_options: String,
    pub(super) credential_rules: String,
    pub(super) disks: String,
    pub(super) streams: String,
    pub(super) system_folders: String,
    pub(super) system_subfolders: String,
    pub(super) public_files: String,
    pub(super) host_key_files: String,
    pub(super) caches: String,
    pub(super) plain_launchers: String,
    pub(super) cache_variables: String,
    pub(super) outputs: String,
    pub(super) lock_files: String,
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

    pub(super) lists: Lists,
    aliases: BTreeMap<String, String>,

    options: BTreeMap<String, String>,
    launcher: Vec<Launcher>,
    files: Vec<Files>,
    interpreter: Vec<Interpreter>,
    read_only: ReadOnly,
    pub(super) plain_writers: std::collections::HashMap<String, String>,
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
    pub(super) is_printer: bool,
    pub(super) is_sql_client: bool,
    /// Some category applies to it only if its output is shown.
    pub(super) may_print_secret: bool,
    /// The program that this is another name for.
    alias_of: Option<&'static str>,
}

impl Program {
    pub(super) fn categories(&self, arguments: &Arguments<'_>) -> impl Iterator<Item = &'static Category> {
        let matching = self.categories.iter().filter(|(_, pattern)| pattern.consumed(arguments).is_some());
        matching.map(|(category, _)| *category).filter(|category| {
            let only_asks = category.level >= Level::Person;
            !(arguments.asks_for_help() || (only_asks && arguments.is_dry_run()))
        })
    }

    /// What it does to files.
    pub(super) fn files(&self, arguments: &Arguments<'_>) -> Option<&'static Files> {
        self.files.iter().copied().find(|files| files.when.consumed(arguments).is_some())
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
            each(pattern.programs(), &|program| {
                program.categories.push((category, pattern));
                program.may_print_secret |= category.only == Some(Condition::IfShown);
            });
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
    each(&DATA.lists.printers, &|program| program.is_printer = true);
    each(&DATA.lists.sql_clients, &|program| program.is_sql_client = true);
    for (name, aliases) in &DATA.aliases {
        for alias in aliases.split(' ') {
            each(alias, &|program| program.alias_of = Some(name));
        }
    }
    programs
});

pub(super) fn is_known(name: &str) -> bool {
    PROGRAMS.contains_key(name)
}

pub(super) fn program(name: &str) -> &'static Program {
    static UNKNOWN: LazyLock<Program> = LazyLock::new(Program::default);
    PROGRAMS.get(name).unwrap_or(&UNKNOWN)
}

pub(super) fn category(key: &str) -> Option<&'static Category> {
    DATA.category.iter().find(|category| category.key == key)
}

/// The category for a key that a rule's code names.
pub(super) fn listed(key: &str) -> &'static Category {
    category(key).expect("the tests meet every key that the rules name")
}

/// The name that rules know a program by: `/usr/bin/python3.11` is `python`, and `mkfs.ext4` is `mkfs`.
pub(super) fn program_name(word: &str) -> String {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word).to_lowercase();
    let name = name.strip_suffix(".exe").unwrap_or(&name);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let name = match name {
        _ if is_own_package(name) => "saferoot",
        _ if name.starts_with("mkfs.") => "mkfs",
        _ if name.starts_with("docker-credential-") => "docker-credential",
        _ if name.starts_with("git-credential-") => "git-credential",
        _ if matches!(unversioned, "python" | "pypy" | "perl" | "ruby" | "php" | "pip") => unversioned,
        _ => name,
    };
    program(name).alias_of.unwrap_or(name).to_owned()
}

/// saferoot as a package runner is given it: with a version or extras, or as a repository, archive or launcher.
fn is_own_package(name: &str) -> bool {
    name.strip_prefix("saferoot").is_some_and(|rest| {
        rest.starts_with(['@', '=', '<', '>', '~', '[', '#'])
            || rest.starts_with(".git")
            || [".js", ".tgz", ".whl"].iter().any(|ending| rest.ends_with(ending))
    })
}

/// One id, for `approvals categories`.
#[derive(serde::Serialize)]
pub(crate) struct CategorySummary {
    pub(crate) id: &'static str,
    /// What a command in it gets with no setting.
    pub(crate) verdict: &'static str,
    pub(crate) keys: Vec<&'static str>,
}

pub(crate) fn categories() -> Vec<CategorySummary> {
    let summary = |alike: &'static [Category]| CategorySummary {
        id: &alike[0].id,
        verdict: match alike[0].level {
            Level::Hardline => "hardline-deny",
            Level::Protected | Level::Outside => "protected",
            Level::Person | Level::Ask => "ask-approval",
        },
        keys: alike.iter().map(|category| category.key.as_str()).collect(),
    };
    DATA.category.chunk_by(|one, next| one.id == next.id).map(summary).collect()
}
