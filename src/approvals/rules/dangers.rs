//! The hardline and dangerous commands that a pattern alone cannot describe.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use path_clean::PathClean;
use regex_lite::Regex;

use super::regex;
use crate::approvals::Findings;
use crate::approvals::arguments::Arguments;
use crate::approvals::catalog::{self, Level};
use crate::approvals::shell::Command;
use crate::approvals::word::{Taint, Word};
use crate::environment::Environment;

const SYSTEM_FOLDERS: [&str; 11] =
    ["/home", "/root", "/etc", "/usr", "/var", "/bin", "/sbin", "/boot", "/lib", "/lib64", "/Users"];
const DISK_PREFIXES: [&str; 10] = ["sd", "nvme", "hd", "mmcblk", "vd", "xvd", "disk", "rdisk", "mapper/", "md"];
const WRITES_DISK: &str = "redirect to raw block device";
const SQL_CLIENTS: [&str; 11] = [
    "psql",
    "mysql",
    "mariadb",
    "sqlite3",
    "sqlite",
    "duckdb",
    "sqlcmd",
    "clickhouse-client",
    "cockroach",
    "pgcli",
    "mycli",
];

pub(in crate::approvals) struct Dangers<'a> {
    environment: &'a Environment,
    /// Files that earlier commands on the line downloaded or made executable, with the key for running them.
    prepared: Vec<(PathBuf, &'static str)>,
}

fn is_disk(path: &str) -> bool {
    let path = Path::new(path).clean();
    path.to_str()
        .and_then(|path| path.strip_prefix("/dev/"))
        .is_some_and(|name| DISK_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
}

impl<'a> Dangers<'a> {
    pub(in crate::approvals) fn new(environment: &'a Environment) -> Self {
        Self { environment, prepared: Vec::new() }
    }

    pub(in crate::approvals) fn inspect(&mut self, command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
        for category in catalog::program(&command.program).categories(arguments) {
            found.add(category.level, &category.key);
        }
        redirections(command, found);
        let operands = || arguments.operand_words().map(|word| word.text.as_str());
        match command.program.as_str() {
            "dd" => dd(arguments, found),
            "tee" if operands().any(is_disk) => found.add(Level::Hardline, WRITES_DISK),
            "cp" if operands().last().is_some_and(is_disk) => found.add(Level::Hardline, WRITES_DISK),
            "kill" => kill(command, arguments, found),
            "sudo" if arguments.has("-S --stdin") && self.environment.var("SUDO_PASSWORD").is_none() => {
                found.add(Level::Hardline, "sudo password guessing via stdin (sudo -S)");
            }
            "chmod" if operands().next().is_some_and(lets_everyone_write) => {
                found.add(Level::Ask, "world/other-writable permissions");
            }
            "docker" | "docker-compose" | "podman" if command.changed_variables.iter().any(|name| is_dockers(name)) => {
                found.add(Level::Ask, "point docker at another daemon");
            }
            "saferoot" | "hermes" => guard_or_agent(command, arguments, found),
            "git" if checks_out_files(command, arguments) => found.add(Level::Ask, "git discard working changes"),
            "rm" | "unlink" => self.removal(command, arguments, found),
            client if SQL_CLIENTS.contains(&client) => sql(command, found),
            _ => {}
        }
        hidden_code(command, arguments, found);
        inline_code(command, arguments, found);
        self.prepared_then_run(command, arguments, found);
    }

    fn removal(&self, command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
        let is_recursive = arguments.has("-r -R --recursive");
        for word in arguments.operand_words().filter(|word| word.unknown_at.is_none() && !word.text.is_empty()) {
            let path = command.cwd.as_deref().unwrap_or(Path::new("")).join(&word.text).clean();
            let is_all_of_it = word.has_wildcard
                && path.file_name().is_some_and(|name| ["*", "**", ".*"].iter().any(|all| name == *all));
            let folder = path.parent().filter(|_| is_all_of_it).unwrap_or(&path);
            if folder == Path::new("/") {
                found.add(Level::Hardline, "recursive delete of root filesystem");
            } else if is_recursive && self.environment.homes().iter().any(|home| home.clean() == folder) {
                found.add(Level::Hardline, "recursive delete of home directory");
            } else if is_recursive && SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system)) {
                found.add(Level::Hardline, "recursive delete of system directory");
            } else if !is_recursive && word.written().starts_with('/') && !path.starts_with("/tmp") {
                found.add(Level::Ask, "delete in root path");
            }
        }
        for launcher in &command.launchers {
            match launcher.as_str() {
                "xargs" | "parallel" => found.add(Level::Ask, "xargs with rm"),
                "find" => found.add(Level::Ask, "find -exec/-execdir rm"),
                _ => {}
            }
        }
    }

    fn prepared_then_run(&mut self, command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
        let place = |text: &str| command.cwd.as_deref().unwrap_or(Path::new("")).join(text).clean();
        if !self.prepared.is_empty() {
            let is_runner = command.is_shell()
                || matches!(command.program.as_str(), "source" | ".")
                || catalog::program(&command.program).interpreter.is_some();
            let script = if is_runner {
                arguments.operand_words().next()
            } else {
                command.words.first().filter(|word| word.text.contains('/'))
            };
            let script = script.map(|word| place(&word.text));
            for (path, key) in &self.prepared {
                if Some(path) == script.as_ref() {
                    found.add(Level::Ask, key);
                }
            }
        }
        let mut operands = arguments.operand_words().map(|word| word.text.as_str());
        let (names, key): (Vec<&str>, _) = match command.program.as_str() {
            "chmod" if operands.next().is_some_and(|mode| mode.contains("+x")) => {
                (operands.collect(), "chmod +x followed by immediate execution")
            }
            "curl" | "wget" => {
                let saved = arguments.values("-o -O --output --output-document").map(|value| value.text);
                let redirected = command.redirects.iter().map(|redirect| redirect.target.text.as_str());
                let by_url = arguments
                    .operand_words()
                    .filter(|_| command.program == "wget" || arguments.has("-O --remote-name"));
                (
                    saved.chain(redirected).chain(by_url.filter_map(|url| url.text.rsplit('/').next())).collect(),
                    "download then run",
                )
            }
            _ => return,
        };
        let room = 256usize.saturating_sub(self.prepared.len());
        self.prepared.extend(names.into_iter().take(room).map(|name| (place(name), key)));
    }
}

fn redirections(command: &Command, found: &mut Findings) {
    let mut targets = command.redirects.iter().filter(|redirect| redirect.writes).map(|redirect| &redirect.target.text);
    if targets.clone().any(|target| is_disk(target)) {
        found.add(Level::Hardline, WRITES_DISK);
    }
    if command.is_shell() && targets.any(|target| target.starts_with("/dev/tcp/")) {
        found.add(Level::Ask, "reverse shell");
    }
}

fn dd(arguments: &Arguments<'_>, found: &mut Findings) {
    if arguments.operand_words().filter_map(|word| word.text.strip_prefix("of=")).any(is_disk) {
        found.add(Level::Hardline, "dd to raw block device");
    }
    if arguments.operand_words().any(|word| word.text.starts_with("if=")) {
        found.add(Level::Ask, "disk copy");
    }
}

fn kill(command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    // The first word is the signal, so `kill -1 4242` is a hang-up.
    let names_signal = command.words.get(1).is_some_and(|word| matches!(word.text.as_str(), "-s" | "-n"));
    let mut processes = command.words.iter().skip(if names_signal { 3 } else { 2 });
    if processes.any(|word| word.text == "-1") && !arguments.has("-0 -l") {
        found.add(Level::Hardline, "kill all processes");
    }
    let by_name = command.stdin.taint.process_ids || command.words.iter().any(|word| word.taint.process_ids);
    if by_name && !arguments.has("-0") {
        found.add(Level::Ask, "kill process via pgrep/pidof expansion (self-termination)");
    }
}

fn is_dockers(variable: &str) -> bool {
    variable.starts_with("DOCKER_")
}

fn guard_or_agent(command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    if command.changed_variables.iter().any(|name| !is_dockers(name)) {
        found.add(Level::Protected, "loosens the guard");
    }
    let subcommand = arguments.operand_words().take(2).map(|word| word.text.as_str());
    if command.in_background && subcommand.eq(["gateway", "run"]) {
        found.add(Level::Ask, "start gateway outside systemd (use 'systemctl --user restart hermes-gateway')");
    }
}

fn checks_out_files(git: &Command, arguments: &Arguments<'_>) -> bool {
    // A bare name may be a branch as well as a folder, and git then takes the branch.
    let is_path = |word: &Word| {
        let Some(cwd) = &git.cwd else { return false };
        let path = cwd.join(&word.text);
        path.is_file() || (word.text.contains('/') && path.is_dir())
    };
    let mut operands = arguments.operand_words();
    operands.next().is_some_and(|word| word.text == "checkout")
        && !arguments.has("-b -B")
        && operands.any(|word| word.has_wildcard || is_path(word))
}

fn lets_everyone_write(mode: &str) -> bool {
    let clause = |clause: &str| {
        clause.split_once(['+', '=']).is_some_and(|(who, what)| {
            who.contains(['o', 'a']) && what.split('-').next().is_some_and(|granted| granted.contains('w'))
        })
    };
    u32::from_str_radix(mode, 8).map_or_else(|_| mode.split(',').any(clause), |bits| bits & 0o002 != 0)
}

fn key_for_running(taint: Taint, downloaded: &'static str) -> Option<&'static str> {
    Some(match taint.decoded {
        _ if taint.downloaded => downloaded,
        Some("xxd") => "pipe xxd-decoded content to shell (possible command obfuscation)",
        Some("tr") => "pipe tr-transformed output to shell (possible command obfuscation)",
        Some("openssl") => "pipe openssl-decoded content to shell (possible command obfuscation)",
        Some(_) => "pipe decoded content to shell (possible command obfuscation)",
        None => return None,
    })
}

/// Code that comes from the network or a decoder.
fn hidden_code(command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    let interpreter = catalog::program(&command.program).interpreter;
    let inline = || interpreter.into_iter().flat_map(|interpreter| arguments.values(&interpreter.code));
    let mut code: Vec<&Word> = command.words.first().into_iter().chain(inline().map(|value| value.word)).collect();
    let takes_script =
        command.is_shell() || interpreter.is_some() || matches!(command.program.as_str(), "source" | ".");
    if command.program == "eval" {
        code.extend(arguments.operand_words());
    } else if takes_script && inline().next().is_none() {
        code.extend(arguments.operand_words().take(1));
    }
    if let Some(key) = key_for_running(command.stdin.taint, "pipe remote content to shell")
        && command.runs_stdin(arguments)
    {
        found.add(Level::Ask, key);
    }
    for word in code {
        let if_downloaded = if word.text.starts_with("<(") {
            "execute remote script via process substitution"
        } else {
            "execute remote content via command substitution"
        };
        if let Some(key) = key_for_running(word.taint, if_downloaded) {
            found.add(Level::Ask, key);
        }
    }
}

/// Code on the command line or in a heredoc that deletes, or starts programs.
fn inline_code(command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    let Some(interpreter) = catalog::program(&command.program).interpreter else { return };
    static DESTRUCTIVE_QUERY: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"(?i)\.(exec\w*|query|run)\(\s*["'`]+\s*(drop (table|database)|truncate |delete from \w+\s*[;"'`])"#)
    });
    let is_dangerous = |code: &str| {
        interpreter.is_dangerous(&without_strings(code, &command.program)) || DESTRUCTIVE_QUERY.is_match(code)
    };
    let whole = (command.program == "cmd" || interpreter.key.is_some()).then(|| {
        command
            .words
            .iter()
            .skip(1)
            .filter(|word| !word.text.starts_with('-'))
            .map(|word| word.text.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    });
    if arguments.values(&interpreter.code).any(|value| is_dangerous(value.text))
        || whole.is_some_and(|code| is_dangerous(&code))
    {
        let own_key =
            if command.program == "cmd" { Some("Windows cmd destructive delete") } else { interpreter.key.as_deref() };
        found.add(Level::Ask, own_key.unwrap_or("script execution via -e/-c flag"));
    }
    if command.runs_stdin(arguments) && command.stdin.text.as_deref().is_some_and(is_dangerous) {
        found.add(Level::Ask, "script execution via heredoc");
    }
}

/// Drops comments and plain strings, so that a mention is not taken for a call. A string that can
/// hold code stays, and so does all of a language whose quoting is not this simple.
fn without_strings<'c>(code: &'c str, program: &str) -> std::borrow::Cow<'c, str> {
    static PYTHON: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"(?s)"""[^{]*?"""|'''[^{]*?'''|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|#[^\n]*"#));
    if !matches!(program, "python" | "node") {
        return code.into();
    }
    PYTHON.replace_all(code, |found: &regex_lite::Captures<'_>| {
        let text = &found[0];
        let is_code =
            text.contains('{') || text.contains("child_process") || (program == "node" && text.starts_with('#'));
        if is_code { text.to_owned() } else { "''".to_owned() }
    })
}

fn sql(command: &Command, found: &mut Findings) {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)'[^']*'|--\s[^\n]*|/\*.*?\*/"));
    let texts = command.words.iter().skip(1).map(|word| word.text.as_str()).chain(command.stdin.text.as_deref());
    for text in texts.filter(|text| text.contains(char::is_whitespace)) {
        for statement in NOISE.replace_all(text, " ").to_ascii_lowercase().split(';') {
            let words: Vec<&str> =
                statement.split(|c: char| !(c.is_alphanumeric() || c == '_')).filter(|word| !word.is_empty()).collect();
            // The statement may be attached to its option, as in -eDROP.
            let has = |first: &str, seconds: &[&str]| {
                words.windows(2).any(|pair| {
                    matches!(pair[0].strip_suffix(first), Some("" | "e" | "c")) && seconds.contains(&pair[1])
                })
            };
            if has("drop", &["table", "database", "schema"]) {
                found.add(Level::Ask, "SQL DROP");
            } else if has("delete", &["from"]) && !words.contains(&"where") {
                found.add(Level::Ask, "SQL DELETE without WHERE");
            } else if words.first() == Some(&"truncate") || has("truncate", &["table"]) || has("command", &["truncate"])
            {
                found.add(Level::Ask, "SQL TRUNCATE");
            }
        }
    }
}
