//! Which files a command reads and changes.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::regex;
use crate::approvals::arguments::Arguments;
use crate::approvals::catalog::{self, Role};
use crate::approvals::shell::{Command, find_starts};
use crate::approvals::word::Word;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::approvals) enum FileEffect {
    Read,
    Write,
    MakeFolder,
    /// Deleted or moved away, with whatever is beneath it.
    Remove,
}

pub(in crate::approvals) struct Use {
    pub(in crate::approvals) word: Word,
    pub(in crate::approvals) effect: FileEffect,
    /// If the word names a folder, these go into it under their own names.
    pub(in crate::approvals) arrivals: Vec<Word>,
    /// How it is changed, for `path_keys`.
    pub(in crate::approvals) manner: &'static str,
}

struct Uses {
    list: Vec<Use>,
    manner: &'static str,
}

impl Uses {
    fn add(&mut self, effect: FileEffect, words: impl IntoIterator<Item = Word>) {
        let words = words.into_iter().filter(|word| {
            !matches!(word.text.as_str(), "" | "-") && !word.text.starts_with("<(") && !word.text.starts_with(">(")
        });
        self.list.extend(words.map(|word| Use { word, effect, arrivals: Vec::new(), manner: self.manner }));
    }
}

pub(in crate::approvals) fn of(command: &Command, arguments: &Arguments<'_>) -> Vec<Use> {
    let mut uses = Uses { list: Vec::new(), manner: "redirect" };
    for redirect in &command.redirects {
        uses.add(if redirect.writes { FileEffect::Write } else { FileEffect::Read }, [redirect.target.clone()]);
    }
    uses.manner = match command.program.as_str() {
        "tee" => "tee",
        "sed" | "perl" | "ruby" => "in-place",
        "cp" | "mv" | "install" => "copy",
        _ => "other",
    };
    if let Some((files, subcommands)) = catalog::program(&command.program).files(arguments) {
        // These options of jq take a second value, and macOS's `sed -i ''` an empty one.
        let second_values = arguments.values("--arg --argjson").count();
        let skipped = subcommands + second_values + usize::from(files.skip && !arguments.has(&files.unless));
        let words = arguments.operand_words().filter(|word| command.program != "sed" || !word.text.is_empty());
        let mut operands: Vec<Word> = words.skip(skipped).cloned().collect();
        let searches_here = matches!(command.program.as_str(), "rg" | "ag" | "ack")
            || (command.program.ends_with("grep") && arguments.has("-r -R --recursive"));
        if operands.is_empty() && searches_here && !command.stdin.is_connected {
            operands.push(Word::literal("."));
        }
        if let Some(role) = files.operands {
            by_role(role, operands, command, arguments, &mut uses);
        }
        // To ripgrep, `-g '!.env'` names what is not to be read.
        let read = arguments.values(&files.reads).map(|value| value.to_word());
        let read = read.filter(|word| command.program != "rg" || !word.text.starts_with('!'));
        uses.add(FileEffect::Read, read.map(Word::into_pattern));
        uses.add(FileEffect::Write, arguments.values(&files.writes).map(|value| value.to_word()));
    }
    by_program(command, arguments, &mut uses);
    uses.list
}

fn by_role(role: Role, mut operands: Vec<Word>, command: &Command, arguments: &Arguments<'_>, uses: &mut Uses) {
    match role {
        Role::Read => uses.add(FileEffect::Read, operands),
        Role::Write => uses.add(FileEffect::Write, operands),
        Role::Remove => uses.add(FileEffect::Remove, operands),
        Role::Make => uses.add(FileEffect::MakeFolder, operands),
        Role::Edit => {
            uses.add(FileEffect::Read, operands.clone());
            uses.add(FileEffect::Write, operands);
        }
        Role::WriteFirst => uses.add(FileEffect::Write, operands.first().cloned()),
        Role::Archive => {
            uses.add(FileEffect::Write, operands.first().cloned());
            uses.add(FileEffect::Read, operands.into_iter().skip(1));
        }
        Role::Copy | Role::Move => {
            let named = arguments.values("-t --target-directory").next().map(|value| value.to_word());
            let destination = named.or_else(|| {
                if operands.len() > 1 { operands.pop() } else { (command.program == "ln").then(|| Word::literal(".")) }
            });
            // `host:path` is another machine's.
            let is_local = |word: &Word| {
                !matches!(command.program.as_str(), "scp" | "rsync" | "docker" | "podman" | "kubectl")
                    || word.text.split('/').next().is_none_or(|first| !first.contains(':'))
            };
            uses.add(FileEffect::Read, operands.iter().filter(|word| is_local(word)).cloned());
            if role == Role::Move {
                uses.add(FileEffect::Remove, operands.clone());
            }
            if let Some(word) = destination.filter(is_local) {
                uses.list.push(Use { word, effect: FileEffect::Write, arrivals: operands, manner: uses.manner });
            }
        }
    }
}

/// The programs whose use of files `data/programs.toml` cannot describe.
fn by_program(command: &Command, arguments: &Arguments<'_>, uses: &mut Uses) {
    match command.program.as_str() {
        "tar" if arguments.has("-x --extract") && !arguments.has("-C --directory -O") => {
            uses.add(FileEffect::MakeFolder, [Word::literal(".")])
        }
        "unzip" if !arguments.has("-d -l -t -p -Z -v") => uses.add(FileEffect::MakeFolder, [Word::literal(".")]),
        "wget" if !arguments.has("-O -P --output-document --directory-prefix --spider") => {
            uses.add(FileEffect::Write, names_in_urls(arguments))
        }
        "dd" => {
            uses.add(FileEffect::Read, operands_after("if=", arguments));
            uses.add(FileEffect::Write, operands_after("of=", arguments));
        }
        "find" if arguments.has("-delete") => uses.add(FileEffect::Write, find_starts(command)),
        "sqlite3" => sqlite(command, arguments, uses),
        "git" => git(arguments, uses),
        "curl" => curl(arguments, uses),
        "apply_patch" | "applypatch" | "patch" => patch(command, arguments, uses),
        "openssl" => openssl(command, arguments, uses),
        program => {
            let Some(interpreter) = catalog::program(program).interpreter else { return };
            for code in arguments.values(&interpreter.code) {
                in_code(code.text, uses);
            }
            if let Some(code) = &command.stdin.text
                && command.runs_stdin(arguments)
            {
                in_code(code, uses);
            }
        }
    }
}

/// The rest of each operand that starts with `prefix`.
fn operands_after(prefix: &str, arguments: &Arguments<'_>) -> impl Iterator<Item = Word> {
    arguments.operand_words().filter(move |word| word.text.starts_with(prefix)).map(|word| word.tail(prefix.len()))
}

/// The names that downloads get when none is given.
fn names_in_urls(arguments: &Arguments<'_>) -> impl Iterator<Item = Word> {
    arguments
        .operand_words()
        .filter_map(|url| Some(Word::literal(url.text.split(['?', '#']).next()?.rsplit_once('/')?.1)))
}

fn sqlite(command: &Command, arguments: &Arguments<'_>, uses: &mut Uses) {
    const CHANGES: [&str; 7] = ["insert", "update", "delete", "drop", "replace", "alter", "create"];
    let mut operands = arguments.operand_words();
    let Some(database) = operands.next() else { return };
    uses.add(FileEffect::Read, [database.clone()]);
    let texts = operands.map(|word| word.text.as_str()).chain(command.stdin.text.as_deref());
    let is_change =
        |statement: &str| CHANGES.iter().any(|verb| statement.trim_start().to_lowercase().starts_with(verb));
    if database.text != ":memory:" && texts.flat_map(|text| text.split(';')).any(is_change) {
        uses.add(FileEffect::Write, [database.clone()]);
    }
}

fn git(arguments: &Arguments<'_>, uses: &mut Uses) {
    match arguments.operand_words().next().map_or("", |word| word.text.as_str()) {
        "config" if arguments.has("--global") => {
            let sets = arguments.operands.len() > 2 && !arguments.operand_words().any(|word| word.text == "get");
            if sets || arguments.has("--unset --unset-all --remove-section") {
                uses.add(FileEffect::Write, [Word::literal("~/.gitconfig")]);
            }
        }
        // A file is named after a colon, as in `HEAD:.env` or `-L1,9:.env`.
        subcommand @ ("show" | "cat-file" | "log") => {
            let revisions = arguments.operand_words().filter(|_| subcommand != "log").cloned();
            let named = revisions.chain(arguments.values("-L").map(|value| value.to_word()));
            uses.add(FileEffect::Read, named.filter_map(|word| Some(word.tail(word.text.rfind(':')? + 1))));
        }
        _ => {}
    }
}

fn curl(arguments: &Arguments<'_>, uses: &mut Uses) {
    if arguments.has("-O --remote-name") && !arguments.has("--output-dir") {
        uses.add(FileEffect::Write, names_in_urls(arguments));
    }
    for sent in arguments.values("-d --data --data-binary --data-urlencode --json -F --form -H --header") {
        if sent.text.starts_with('@') {
            uses.add(FileEffect::Read, [sent.to_word().tail(1)]);
        } else if let Some(at) = sent.text.find("=@").or(sent.text.find("=<")) {
            uses.add(FileEffect::Read, [sent.to_word().tail(at + 2)]);
        }
    }
    uses.add(FileEffect::Read, operands_after("file://", arguments));
}

fn patch(command: &Command, arguments: &Arguments<'_>, uses: &mut Uses) {
    let operand = arguments.operand_words().next().map(|word| word.text.as_str());
    let Some(text) = command.stdin.text.as_deref().or(operand) else { return };
    let Ok(sections) = crate::transform::patch::parse(text.as_bytes()) else { return };
    for section in sections {
        let [from, to] = [&section.from, &section.to].map(|path| Some(Word::literal(path.as_ref()?.to_string_lossy())));
        if to.is_some() {
            uses.add(FileEffect::Read, from.clone());
        }
        uses.add(FileEffect::Write, from);
        uses.add(FileEffect::Write, to);
    }
}

fn openssl(command: &Command, arguments: &Arguments<'_>, uses: &mut Uses) {
    let following = |flag: &'static str| {
        command.words.windows(2).filter(move |pair| pair[0].text == flag).map(|pair| pair[1].clone())
    };
    let checks_only = arguments.has("-pubout -noout") && !arguments.has("-text");
    if !checks_only {
        uses.add(FileEffect::Read, following("-in"));
    }
    uses.add(FileEffect::Write, following("-out"));
}

/// The files that inline code opens by a literal name.
fn in_code(code: &str, uses: &mut Uses) {
    static OPENS: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            // The function.
            r"\b(open|Path|readFile|readFileSync|writeFile|writeFileSync|appendFile|appendFileSync|",
            r"File\.read|File\.write|file_get_contents|file_put_contents|dotenv_values)",
            // Its first argument.
            r#"\s*\(\s*(?:os\.path\.expanduser\(\s*)?['"]([^'"\n]+)['"]\)?"#,
            // A mode that writes, or a method of `Path`.
            r#"(\s*,\s*(?:mode\s*=\s*)?['"][rbt]*[wax+]|(?:\.expanduser\(\))?\.(?:read|write|open))?"#,
        ))
    });
    if !["open", "Path", "File", "file_", "dotenv_values"].iter().any(|word| code.contains(word)) {
        return;
    }
    for found in OPENS.captures_iter(code) {
        let (function, after) = (&found[1], found.get(3).map_or("", |after| after.as_str()));
        let writes = ["write", "append", "put_"].iter().any(|verb| function.contains(verb))
            || (function == "open" && after.contains(','))
            || (function == "Path" && after.ends_with("write"));
        if function != "Path" || after.starts_with('.') {
            uses.add(if writes { FileEffect::Write } else { FileEffect::Read }, [Word::literal(&found[2])]);
        }
    }
}
