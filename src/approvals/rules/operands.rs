//! Which files a command reads and changes.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::regex;
use crate::approvals::arguments::Arguments;
use crate::approvals::catalog::{self, DATA, Files, Role};
use crate::approvals::shell::{Command, Direction, deleted_by_find};
use crate::approvals::word::{Reach, Word};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum FileEffect {
    Read,
    Write,
    /// Written, and what it held is lost.
    Replace,
    MakeFolder,
    /// Deleted or moved away, with whatever is beneath it.
    Remove,
}

/// The manner of a read that takes a file's version in git, and not the file.
pub(super) const FROM_HISTORY: &str = "history";

pub(super) struct Use {
    pub(super) word: Word,
    pub(super) effect: FileEffect,
    /// If the word names a folder, these go into it under their own names.
    pub(super) arrivals: Vec<Word>,
    /// How it is changed, for `path_keys`.
    pub(super) manner: &'static str,
}

impl Use {
    pub(super) fn is_redirect(&self) -> bool {
        self.manner == "redirect"
    }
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

pub(super) fn of(command: &Command, arguments: &Arguments<'_>) -> Vec<Use> {
    let manner = match command.program.as_str() {
        "tee" => "tee",
        "sed" | "perl" | "ruby" => "in-place",
        "cp" | "mv" | "install" => "copy",
        _ => "other",
    };
    let mut uses = Uses { list: Vec::new(), manner };
    if let Some(files) = catalog::program(&command.program).files(arguments) {
        by_description(files, command, arguments, &mut uses);
    }
    by_program(command, arguments, &mut uses);
    by_output_options(command, &mut uses);
    if command.program == "git" {
        from_work_tree(command, arguments, &mut uses.list);
    }
    // To delete all that a search finds is to empty its folder.
    let swept =
        uses.list.iter().filter(|file| file.effect == FileEffect::Remove && file.word.reach == Some(Reach::Everything));
    let swept: Vec<Word> = swept.map(|file| file.word.searched_folder()).collect();
    uses.add(FileEffect::Remove, swept);
    uses.manner = "redirect";
    for redirect in &command.redirects {
        let effect = match redirect.direction {
            Direction::Read => FileEffect::Read,
            Direction::Replace => FileEffect::Replace,
            Direction::Append => FileEffect::Write,
        };
        uses.add(effect, [redirect.target.clone()]);
    }
    if command.container.is_none() {
        return uses.list;
    }
    let on_host = |file: Use| {
        command.on_host(&file.word).into_iter().map(move |word| Use { word, arrivals: file.arrivals.clone(), ..file })
    };
    uses.list.into_iter().flat_map(on_host).collect()
}

fn by_description(files: &'static Files, command: &Command, usual: &Arguments<'_>, uses: &mut Uses) {
    let options = [&files.options, &files.reads, &files.writes, &files.makes];
    let own = options.iter().any(|listed| !listed.is_empty()).then(|| {
        let listed = catalog::program(&command.program).options.iter().copied().filter(|_| files.options.is_empty());
        let all: Vec<&str> = listed.chain(options.iter().flat_map(|listed| listed.split_whitespace())).collect();
        command.arguments_with(&all)
    });
    let arguments = own.as_ref().unwrap_or(usual);
    let Some(subcommands) = files.when.consumed(arguments) else { return };
    // These options of jq take a second value, and macOS's `sed -i ''` an empty one.
    let skipped = subcommands + arguments.values("--arg --argjson").count();
    let words = arguments.operand_words().filter(|word| command.program != "sed" || !word.text.is_empty());
    let mut words = words.skip(skipped).peekable();
    if files.skip && !arguments.has(&files.unless) {
        words.next();
        while words
            .next_if(|word| word.is_alternative && !word.text.contains('/') && !word.text.starts_with('.'))
            .is_some()
        {}
    }
    let mut operands: Vec<Word> = words.cloned().collect();
    let searches_here = matches!(command.program.as_str(), "rg" | "ag" | "ack")
        || (command.program.ends_with("grep") && arguments.has("-r -R --recursive"));
    if operands.is_empty() && searches_here && !command.stdin.is_connected {
        operands.push(Word::literal("."));
    }
    if let Some(role) = files.operands {
        by_role(role, operands, command, arguments, uses);
    }
    let named = |options: &'static str| arguments.values(options).map(|value| value.to_word());
    // To ripgrep, `-g '!.env'` names what is not to be read.
    let read = named(&files.reads).filter(|word| command.program != "rg" || !word.text.starts_with('!'));
    uses.add(FileEffect::Read, read.map(Word::into_pattern));
    uses.add(FileEffect::Replace, named(&files.writes));
    uses.add(FileEffect::MakeFolder, named(&files.makes));
    if files.here && !arguments.asks_for_help() && !arguments.is_dry_run() {
        uses.add(FileEffect::MakeFolder, [Word::literal(".")]);
    }
}

/// `--output=../a` means the same to most programs, known or not.
fn by_output_options(command: &Command, uses: &mut Uses) {
    let has_long_option = command.words.iter().any(|word| word.text.starts_with("--"));
    if !has_long_option || command.prints_its_words() {
        return;
    }
    let listed = &DATA.lists.output_options;
    let options: Vec<&str> =
        catalog::program(&command.program).options.iter().copied().chain(listed.split(' ')).collect();
    let arguments = command.arguments_with(&options);
    let paths = arguments.values(listed).filter(|value| value.text.contains('/'));
    uses.add(FileEffect::Write, paths.map(|value| value.to_word()));
}

/// git takes its paths from where `-C` and `--work-tree` lead.
fn from_work_tree(git: &Command, arguments: &Arguments<'_>, uses: &mut [Use]) {
    let subcommand = arguments.operands.first().map_or(git.words.len(), |(position, _)| *position);
    let own = Arguments::new("git", &git.words[..subcommand], &catalog::program("git").options, None);
    let Some(folder) = own.values("-C --work-tree").map(|value| value.to_word()).reduce(|from, to| to.beneath(&from))
    else {
        return;
    };
    for file in uses {
        file.word = file.word.beneath(&folder);
    }
}

/// The folder that `rsync --delete` may empty. A source with no final slash only adds a folder to it.
pub(super) fn mirrored_onto(rsync: &Arguments<'_>) -> Option<Word> {
    let ((_, destination), sources) = rsync.operands.split_last()?;
    let deletes = rsync.has("--del --delete*") && !rsync.has("-n") && !rsync.is_dry_run();
    let gives_content = sources.iter().any(|(_, source)| source.text.ends_with(['/', '.']));
    (deletes && gives_content && (destination.is_absolute() || !destination.text.contains(':')))
        .then(|| (*destination).clone())
}

fn by_role(role: Role, mut operands: Vec<Word>, command: &Command, arguments: &Arguments<'_>, uses: &mut Uses) {
    match role {
        Role::Read => uses.add(FileEffect::Read, operands),
        Role::Write => uses.add(FileEffect::Write, operands),
        Role::Replace => uses.add(FileEffect::Replace, operands),
        Role::MakeFirst => uses.add(FileEffect::MakeFolder, operands.first().cloned()),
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
                !matches!(command.program.as_str(), "scp" | "rsync" | "docker" | "kubectl")
                    || word.is_absolute()
                    || word.text.split('/').next().is_none_or(|first| !first.contains(':'))
            };
            uses.add(FileEffect::Read, operands.iter().filter(|word| is_local(word)).cloned());
            if role == Role::Move {
                uses.add(FileEffect::Remove, operands.clone());
            }
            if let Some(word) = destination.filter(is_local) {
                let keeps_old = arguments.has("-n --no-clobber --ignore-existing")
                    || (command.program == "ln" && !arguments.has("-f --force"));
                let effect = if keeps_old { FileEffect::Write } else { FileEffect::Replace };
                uses.list.push(Use { word, effect, arrivals: operands, manner: uses.manner });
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
            uses.add(FileEffect::Replace, operands_after("of=", arguments));
        }
        "find" => uses.add(FileEffect::Remove, deleted_by_find(command)),
        "rsync" => uses.add(FileEffect::Remove, mirrored_onto(arguments)),
        "sqlite3" => sqlite(command, arguments, uses),
        "git" => git(arguments, uses),
        "curl" => curl(arguments, uses),
        "apply_patch" | "applypatch" | "patch" => patch(command, arguments, uses),
        "openssl" => openssl(command, arguments, uses),
        _ => {
            for code in &command.code {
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
    if database.text == ":memory:" {
        return;
    }
    uses.add(FileEffect::Read, [database.clone()]);
    let texts = operands.map(|word| word.text.as_str()).chain(command.stdin.text.as_deref());
    let is_change =
        |statement: &str| CHANGES.iter().any(|verb| statement.trim_start().to_lowercase().starts_with(verb));
    if texts.flat_map(|text| text.split(';')).any(is_change) {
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
            uses.manner = FROM_HISTORY;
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
            let keeps_old = function.contains("append") || after.ends_with(['a', '+', 'x']);
            let effect = match (writes, keeps_old) {
                (false, _) => FileEffect::Read,
                (true, true) => FileEffect::Write,
                (true, false) => FileEffect::Replace,
            };
            uses.add(effect, [Word::literal(&found[2])]);
        }
    }
}
