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
        catalog::program(&command.program)
            .categories(arguments)
            .for_each(|category| found.add(category.level, &category.key));
        let mut add_if = |condition: bool, level: Level, key: &str| {
            if condition {
                found.add(level, key)
            }
        };
        let mut targets =
            command.redirects.iter().filter(|redirect| redirect.writes).map(|redirect| &redirect.target.text);
        add_if(targets.clone().any(|target| is_disk(target)), Level::Hardline, "redirect to raw block device");
        add_if(
            command.is_shell() && targets.any(|target| target.starts_with("/dev/tcp/")),
            Level::Ask,
            "reverse shell",
        );
        let operands = || arguments.operand_words().map(|word| word.text.as_str());
        let changed = |prefix: &str| command.changed_variables.iter().any(|name| name.starts_with(prefix));
        match command.program.as_str() {
            "dd" => {
                add_if(
                    operands().filter_map(|operand| operand.strip_prefix("of=")).any(is_disk),
                    Level::Hardline,
                    "dd to raw block device",
                );
                add_if(operands().any(|operand| operand.starts_with("if=")), Level::Ask, "disk copy");
            }
            "tee" => add_if(operands().any(is_disk), Level::Hardline, "redirect to raw block device"),
            "cp" => add_if(operands().last().is_some_and(is_disk), Level::Hardline, "redirect to raw block device"),
            "kill" => {
                // The first word is the signal, so `kill -1 4242` is a hang-up.
                let signal_words = if command.words.get(1).is_some_and(|word| matches!(word.text.as_str(), "-s" | "-n"))
                {
                    3
                } else {
                    2
                };
                add_if(
                    command.words.iter().skip(signal_words).any(|word| word.text == "-1") && !arguments.has("-0 -l"),
                    Level::Hardline,
                    "kill all processes",
                );
                let by_name =
                    command.stdin.taint.process_ids || command.words.iter().any(|word| word.taint.process_ids);
                add_if(
                    by_name && !arguments.has("-0"),
                    Level::Ask,
                    "kill process via pgrep/pidof expansion (self-termination)",
                );
            }
            "sudo" => {
                let guesses = arguments.has("-S --stdin") && self.environment.var("SUDO_PASSWORD").is_none();
                add_if(guesses, Level::Hardline, "sudo password guessing via stdin (sudo -S)");
            }
            "chmod" => add_if(
                operands().next().is_some_and(lets_everyone_write),
                Level::Ask,
                "world/other-writable permissions",
            ),
            "docker" | "docker-compose" | "podman" => {
                add_if(changed("DOCKER_"), Level::Ask, "point docker at another daemon")
            }
            "saferoot" | "hermes" => {
                add_if(
                    command.changed_variables.iter().any(|name| !name.starts_with("DOCKER_")),
                    Level::Protected,
                    "loosens the guard",
                );
                let detaches = command.in_background && operands().take(2).eq(["gateway", "run"]);
                add_if(
                    detaches,
                    Level::Ask,
                    "start gateway outside systemd (use 'systemctl --user restart hermes-gateway')",
                );
            }
            "git" if operands().next() == Some("checkout") && !arguments.has("-b -B") => {
                // A bare name may be a branch as well as a folder, and git then takes the branch.
                let is_path = |word: &Word| {
                    command
                        .cwd
                        .as_ref()
                        .map(|cwd| cwd.join(&word.text))
                        .is_some_and(|path| path.is_file() || (word.text.contains('/') && path.is_dir()))
                };
                add_if(
                    arguments.operand_words().skip(1).any(|word| word.has_wildcard || is_path(word)),
                    Level::Ask,
                    "git discard working changes",
                );
            }
            "rm" | "unlink" => self.removal(command, arguments, found),
            client if SQL_CLIENTS.contains(&client) => sql(command, found),
            _ => {}
        }
        hidden_code(command, arguments, found);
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
            self.prepared
                .iter()
                .filter(|(path, _)| Some(path) == script.as_ref())
                .for_each(|(_, key)| found.add(Level::Ask, key));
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

/// Code that comes from the network or a decoder, and inline code that deletes or starts programs.
fn hidden_code(command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    let interpreter = catalog::program(&command.program).interpreter;
    let runs_stdin = command.runs_stdin(arguments);
    let inline = || interpreter.into_iter().flat_map(|interpreter| arguments.values(&interpreter.code));
    let mut code: Vec<&Word> = command.words.first().into_iter().chain(inline().map(|value| value.word)).collect();
    if command.is_shell() || interpreter.is_some() || matches!(command.program.as_str(), "source" | "." | "eval") {
        code.extend(arguments.operand_words().take(if command.program == "eval" {
            usize::MAX
        } else {
            usize::from(inline().next().is_none())
        }));
    }
    let substituted = code.iter().filter_map(|word| match word.text.starts_with("<(") {
        true => key_for_running(word.taint, "execute remote script via process substitution"),
        false => key_for_running(word.taint, "execute remote content via command substitution"),
    });
    let piped = key_for_running(command.stdin.taint, "pipe remote content to shell").filter(|_| runs_stdin);
    piped.into_iter().chain(substituted).for_each(|key| found.add(Level::Ask, key));

    let Some(interpreter) = interpreter else { return };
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
    if inline().any(|value| is_dangerous(value.text)) || whole.is_some_and(|code| is_dangerous(&code)) {
        let own_key =
            if command.program == "cmd" { Some("Windows cmd destructive delete") } else { interpreter.key.as_deref() };
        found.add(Level::Ask, own_key.unwrap_or("script execution via -e/-c flag"));
    }
    if runs_stdin && command.stdin.text.as_deref().is_some_and(is_dangerous) {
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
