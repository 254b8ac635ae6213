//! `source .env && printenv` shows what `cat .env` may not.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::operands::Use;
use crate::approvals::arguments::Arguments;
use crate::approvals::findings::Findings;
use crate::approvals::shell::{Command, closing, name_length};
use crate::approvals::word::Word;
use crate::decision::{Access, Verdict};
use crate::resolve::{Expect, Resolver};
use crate::transform::dotenv::{self, Dialect, MAX_DOTENV_BYTES};

/// What the dotenv tools load when no file is named.
const DEFAULT_FILE: &str = ".env";
/// The keys of more files than this are not looked up.
const MOST_FILES: usize = 8;

/// The variables that earlier commands have loaded from unreadable files.
#[derive(Default)]
pub(super) struct Loaded {
    files: Vec<String>,
    keys: FxHashSet<String>,
    /// Some file could not be looked into, so any variable may be from it.
    has_unknown_keys: bool,
}

impl Loaded {
    pub(super) fn inspect(
        &mut self,
        resolver: &Resolver,
        command: &Command,
        arguments: &Arguments<'_>,
        uses: &[Use],
        found: &mut Findings,
    ) {
        for word in loaded_by(command, arguments, uses) {
            self.load(resolver, command, &word);
        }
        let Some(file) = self.files.first().filter(|_| command.is_shown) else { return };
        let is_loaded = |name: &str| {
            self.keys.contains(name)
                || (self.has_unknown_keys
                    && name.len() > 2
                    && !name.contains(char::is_lowercase)
                    && resolver.environment().var(name).is_none())
        };
        if shows(command, arguments, &is_loaded) {
            let detail = format!(
                "it prints variables from {file}, which may not be read. `saferoot env keys` lists their names"
            );
            found.add_detailed("prints variables loaded from an unreadable file", detail);
        }
    }

    fn load(&mut self, resolver: &Resolver, command: &Command, word: &Word) {
        let is_here = !command.is_remote && word.unknown_at.is_none() && command.cwd.is_some();
        let path = command.place(&word.text);
        let decision = if is_here {
            resolver.check(&path, Access::Read, Expect::File)
        } else {
            resolver.check_name(&path, false, Access::Read)
        };
        if decision.verdict != Verdict::Protected {
            return;
        }
        self.files.push(word.text.clone());
        match (is_here && self.files.len() <= MOST_FILES).then(|| keys_of(&path)).flatten() {
            Some(keys) => self.keys.extend(keys),
            None => self.has_unknown_keys = true,
        }
    }
}

fn keys_of(path: &Path) -> Option<Vec<String>> {
    let text = crate::sys::read_settings(path, MAX_DOTENV_BYTES).ok()??;
    let keys = dotenv::keys(text.as_bytes(), Dialect::of(path));
    keys.unclear_lines.is_empty().then(|| keys.listed.into_iter().map(|(key, _)| key).collect())
}

fn loaded_by(command: &Command, arguments: &Arguments<'_>, uses: &[Use]) -> Vec<Word> {
    let named = |options: &str| arguments.values(options).map(|value| value.to_word()).collect::<Vec<_>>();
    match command.program.as_str() {
        _ if command.feeds_environment => uses.iter().map(|file| file.word.clone()).collect(),
        _ if command.is_source() => arguments.operand_words().take(1).cloned().collect(),
        "dotenv" | "dotenvx" | "env-cmd" if arguments.has("-e -f --file --env-file") => {
            named("-e -f --file --env-file")
        }
        "dotenv" | "dotenvx" | "env-cmd" => vec![Word::literal(DEFAULT_FILE)],
        _ if loads_default_file(command, arguments) => vec![Word::literal(DEFAULT_FILE)],
        _ => named("--env-file"),
    }
}

/// Whether inline code has a dotenv library load its file.
fn loads_default_file(command: &Command, arguments: &Arguments<'_>) -> bool {
    let loads = |text: &str| {
        ["load_dotenv()", "dotenv/config", "dotenv').config()", "dotenv\").config()"].iter().any(|it| text.contains(it))
    };
    let mut preloaded = arguments.values("-r --require --import");
    !command.code.is_empty() && (command.code.iter().any(|code| loads(code)) || preloaded.any(|it| loads(it.text)))
}

fn shows(command: &Command, arguments: &Arguments<'_>, is_loaded: &dyn Fn(&str) -> bool) -> bool {
    if let Some(names) = command.listed_variables() {
        return names.is_empty() || names.into_iter().any(is_loaded);
    }
    if command.program == "node" && arguments.has("-p --print") {
        return command.code.iter().any(|code| code_prints(&format!("print({code})"), is_loaded));
    }
    if !command.code.is_empty() {
        return command.code.iter().flat_map(|code| code.split(['\n', ';'])).any(|line| code_prints(line, is_loaded));
    }
    if command.prints_its_words() {
        let mut unknown = command.words.iter().filter_map(|word| word.text.get(word.unknown_at?..));
        return unknown.any(|text| inserts(text, is_loaded));
    }
    command.stdin.text.as_deref().is_some_and(|text| inserts(text, is_loaded))
}

/// Whether the text takes in a loaded variable's value. `${#KEY}` and `${KEY:+set}` do not.
fn inserts(mut text: &str, is_loaded: &dyn Fn(&str) -> bool) -> bool {
    while let Some((_, after)) = text.split_once('$') {
        // A substitution's commands are judged in their own right.
        if let Some(inside) = after.strip_prefix('(') {
            text = &inside[closing(inside, b')').unwrap_or(0)..];
            continue;
        }
        let inside = after.strip_prefix('{').unwrap_or(after);
        let (name, rest) = inside.split_at(name_length(inside));
        let only_tests = after.starts_with('{') && rest.trim_start_matches(':').starts_with('+');
        if is_loaded(name) && !only_tests {
            return true;
        }
        text = rest;
    }
    false
}

fn code_prints(line: &str, is_loaded: &dyn Fn(&str) -> bool) -> bool {
    let printed = ["print", "console.log", "puts"].iter().find_map(|call| Some(line.split_once(call)?.1));
    let Some(printed) = printed.filter(|printed| {
        !["bool(", "len(", " in os.", "!!", " is None", " is not None"].iter().any(|test| printed.contains(test))
    }) else {
        return false;
    };
    let after =
        ["os.environ", "getenv", "process.env", "ENV"].iter().find_map(|source| Some(printed.split_once(source)?.1));
    after.is_some_and(|after| {
        after.starts_with(')') || after.split(|c: char| !c.is_alphanumeric() && c != '_').any(is_loaded)
    })
}
