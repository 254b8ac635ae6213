//! Follows a command into what it runs: launchers, `sh -c`, `find -exec` and the shell's builtins.

use std::path::Path;

use path_clean::PathClean;

use super::expand::{name_length, unescape};
use super::walk::{Lifetime, Walker};
use super::{Command, Redirect, Stream};
use crate::approvals::arguments::Arguments;
use crate::approvals::catalog::{self, Launcher};
use crate::approvals::word::{Taint, Word};

impl Command {
    pub(in crate::approvals) fn written(&self) -> String {
        self.words.iter().map(Word::written).collect::<Vec<_>>().join(" ")
    }

    pub(in crate::approvals) fn is_shell(&self) -> bool {
        matches!(self.program.as_str(), "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" | "csh" | "tcsh")
    }

    /// Its own flags and operands. What follows a script's name, or a launched program's, is theirs.
    pub(in crate::approvals) fn arguments(&self) -> Arguments<'_> {
        let program = catalog::program(&self.program);
        let own = self.launch().map(|(launcher, _)| launcher.when.subcommands() + launcher.skip);
        let runs_script = self.is_shell() || matches!(self.program.as_str(), "python" | "node");
        Arguments::new(&self.program, &self.words, &program.options, own.or(runs_script.then_some(0)))
    }

    /// The launcher that it is, and the position of the launched program among its words.
    fn launch(&self) -> Option<(&'static Launcher, usize)> {
        let program = catalog::program(&self.program);
        program.launchers.iter().find_map(|&launcher| {
            let own = launcher.when.subcommands() + launcher.skip;
            let arguments = Arguments::new(&self.program, &self.words, &program.options, Some(own));
            launcher.when.consumed(&arguments)?;
            Some((launcher, arguments.operands.get(own).map_or(self.words.len(), |(position, _)| *position)))
        })
    }

    /// The words of saferoot or an installer, where an interpreter or a package manager starts it by name.
    fn packaged_command(&self) -> Option<Vec<Word>> {
        let (written, program) = match self.program.as_str() {
            "python" => self.arguments().values("-m").next().map(|module| (module.word, module.to_word()))?,
            "node" | "bun" | "pnpm" | "yarn" => {
                self.arguments().operand_words().find(|word| word.text != "run").map(|word| (word, word.clone()))?
            }
            _ => return None,
        };
        let rest = self.words.iter().skip_while(|word| !std::ptr::eq(*word, written)).skip(1).cloned();
        matches!(catalog::program_name(&program.text).as_str(), "saferoot" | "pip" | "pipx" | "uv")
            .then(|| [program].into_iter().chain(rest).collect())
    }

    /// Whether a shell or interpreter takes its program from standard input.
    pub(in crate::approvals) fn runs_stdin(&self, arguments: &Arguments<'_>) -> bool {
        let names_script =
            arguments.operand_words().next().is_some_and(|word| !matches!(word.text.as_str(), "-" | "/dev/stdin"));
        match catalog::program(&self.program).interpreter {
            Some(interpreter) => !names_script && !arguments.has(&interpreter.code) && !arguments.has("-m"),
            None if self.is_shell() => !arguments.has("-c -n") && (!names_script || arguments.has("-s")),
            None => matches!(self.program.as_str(), "source" | ".") && !names_script,
        }
    }

    fn output(&self) -> Stream {
        let mut taint = self.words.iter().fold(self.stdin.taint, |taint, word| taint.or(word.taint));
        let operands = || self.words.iter().skip(1).map(|word| word.text.as_str());
        let decodes = || self.arguments().has("-d -D -r --decode");
        let mut text = None;
        match self.program.as_str() {
            "curl" | "wget" | "fetch" | "http" | "https" | "nc" => taint.downloaded = true,
            "pgrep" | "pidof" => taint.process_ids = true,
            "base64" | "base32" | "basenc" if decodes() => taint.decoded = Some("base64"),
            "xxd" if decodes() => taint.decoded = Some("xxd"),
            "openssl" if decodes() => taint.decoded = Some("openssl"),
            "tr" | "rev" => {
                taint = taint.or(Taint { decoded: self.stdin.text.is_some().then_some("tr"), ..Taint::default() })
            }
            "echo" => {
                let printed: Vec<_> =
                    operands().skip_while(|word| matches!(*word, "-e" | "-n" | "-ne" | "-en")).collect();
                text = Some(unescape(&printed.join(" ")).into());
            }
            "printf" => {
                let printed: Vec<_> = operands().filter(|word| !word.starts_with('%')).collect();
                text = Some(unescape(&printed.join("\n")).into());
            }
            "cat" | "tee" => text.clone_from(&self.stdin.text),
            _ => {}
        }
        Stream {
            text,
            taint,
            paths: if self.program == "find" { find_results(self) } else { Vec::new() },
            is_connected: false,
        }
    }
}

fn joined<'a>(words: impl IntoIterator<Item = &'a Word>) -> String {
    words.into_iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

impl Walker {
    /// Records a command and all that it runs. Returns what it prints.
    pub(super) fn run(&mut self, words: Vec<Word>, redirects: Vec<Redirect>, stdin: &Stream) -> Stream {
        let scope = &self.scope;
        let command = Command {
            program: words.first().map(|word| catalog::program_name(&word.text)).unwrap_or_default(),
            words,
            redirects,
            stdin: stdin.clone(),
            cwd: scope.cwd.clone(),
            is_remote: scope.is_remote,
            in_background: scope.in_background,
            launchers: scope.launchers.clone(),
            changed_variables: scope.changed_variables.clone(),
            feeds_environment: false,
        };
        // Its place is kept, so that it is listed before what it launches.
        let position = self.script.commands.len();
        self.script.commands.push(Command::default());
        let output = self.follow(&command).unwrap_or_else(|| command.output());
        self.script.commands[position] = command;
        output
    }

    fn within(&mut self, launcher: &Command, inner: impl FnOnce(&mut Self) -> Stream) -> Stream {
        if !self.spend(launcher.words.iter().map(|word| word.text.len()).sum()) {
            return Stream::default();
        }
        let mut changes = None;
        let output = self.nested(|walker| {
            walker.scope.launchers.push(launcher.program.clone());
            let output = inner(walker);
            changes = Some((walker.scope.cwd.clone(), walker.scope.changed_variables.clone()));
            output
        });
        // These run in the shell itself.
        if let Some((cwd, changed_variables)) = changes
            && matches!(launcher.program.as_str(), "eval" | "builtin" | "command")
        {
            self.scope.cwd = cwd;
            self.scope.changed_variables = changed_variables;
        }
        output
    }

    fn follow(&mut self, command: &Command) -> Option<Stream> {
        let script = |walker: &mut Self, text: &str, stdin: &Stream| {
            Some(walker.within(command, |walker| walker.source(text, stdin)))
        };
        match command.program.as_str() {
            "cd" | "pushd" => {
                let target = command.arguments().operand_words().next().cloned().or_else(|| self.home());
                self.change_directory(target.as_ref().filter(|target| target.text != "-"));
            }
            "popd" => self.change_directory(None),
            "export" | "declare" | "local" | "readonly" | "typeset" | "unset" | "read" => {
                let clears = matches!(command.program.as_str(), "unset" | "read") || command.arguments().has("-n");
                for word in command.arguments().operand_words() {
                    if clears || word.text.contains('=') {
                        self.assign_word(word, Lifetime::Shell);
                    }
                }
            }
            "trap" => {
                return script(
                    self,
                    &command.arguments().operand_words().next().filter(|word| word.text != "-")?.text,
                    &Stream::default(),
                );
            }
            "find" => self.find_actions(command),
            "npx" | "npm" if command.arguments().values("-c --call").next().is_some() => {
                return script(self, command.arguments().values("-c --call").next()?.text, &command.stdin);
            }
            "su" | "runuser" | "flock" | "env" if command.arguments().has("-c --command -S --split-string") => {
                let arguments = command.arguments();
                let rest = if command.program == "env" { joined(arguments.operand_words()) } else { String::new() };
                return script(
                    self,
                    &format!("{} {rest}", arguments.values("-c --command -S --split-string").next()?.text),
                    &command.stdin,
                );
            }
            _ if command.is_shell() || matches!(command.program.as_str(), "source" | ".") => {
                let arguments = command.arguments();
                if command.runs_stdin(&arguments) {
                    return script(self, command.stdin.text.as_deref()?, &Stream::default());
                }
                let mut operands = arguments.operand_words();
                let payload = operands.next().filter(|_| arguments.has("-c"))?;
                for (position, word) in operands.enumerate() {
                    self.assign(&position.to_string(), vec![word.clone()]);
                }
                return script(self, &payload.text, &command.stdin);
            }
            _ => {
                if let Some(words) = command.packaged_command() {
                    return Some(self.within(command, |walker| walker.run(words, Vec::new(), &command.stdin)));
                }
                return command
                    .launch()
                    .map(|(launcher, start)| self.within(command, |walker| walker.launched(command, launcher, start)));
            }
        }
        None
    }

    fn launched(&mut self, command: &Command, launcher: &Launcher, start: usize) -> Stream {
        let mut words = command.words[start..].to_vec();
        if launcher.remote {
            self.scope.is_remote = true;
            self.scope.cwd = None;
        }
        if launcher.script {
            return match &command.stdin.text {
                Some(typed) if words.is_empty() => self.source(typed, &Stream::default()),
                _ => self.source(&joined(&words), &command.stdin),
            };
        }
        let (arguments, mut stdin) = (command.arguments(), command.stdin.clone());
        match command.program.as_str() {
            "env" | "sudo" => {
                let is_assignment =
                    |word: &&Word| word.text == "-" || word.text[name_length(&word.text)..].starts_with('=');
                let count = words.iter().take_while(is_assignment).count();
                for word in words.drain(..count) {
                    if word.text == "-" {
                        self.note_changed("*");
                    } else {
                        self.assign_word(&word, Lifetime::OneProgram);
                    }
                }
                // sudo starts from a clean environment.
                if arguments.has("-i --ignore-environment")
                    || (command.program == "sudo" && !arguments.has("-E --preserve-env"))
                {
                    self.note_changed("*");
                }
                if command.program == "env" {
                    for name in arguments.values("-u --unset") {
                        self.note_changed(name.text);
                    }
                }
                if let Some(folder) =
                    arguments.values(if command.program == "env" { "-C --chdir" } else { "-D --chdir" }).next()
                {
                    self.change_directory(Some(&folder.to_word()));
                }
            }
            "xargs" | "parallel" => {
                let items = stdin
                    .text
                    .iter()
                    .flat_map(|text| text.split_whitespace())
                    .map(Word::literal)
                    .chain(std::mem::take(&mut stdin.paths));
                if !words.is_empty() {
                    words.extend(items);
                }
                stdin.text = None;
            }
            "nohup" | "setsid" => self.scope.in_background = true,
            _ => {}
        }
        self.run(words, Vec::new(), &stdin)
    }

    fn find_actions(&mut self, find: &Command) {
        let (found, mut rest) = (find_results(find), find.words.iter());
        while rest.any(|word| matches!(word.text.as_str(), "-exec" | "-execdir" | "-ok" | "-okdir")) {
            let action = rest.by_ref().take_while(|word| !matches!(word.text.as_str(), ";" | "+"));
            let words =
                action.flat_map(|word| if word.text == "{}" { found.clone() } else { vec![word.clone()] }).collect();
            self.within(find, |walker| walker.run(words, Vec::new(), &Stream::default()));
        }
    }

    fn change_directory(&mut self, target: Option<&Word>) {
        let target =
            target.filter(|word| word.unknown_at.is_none() && !word.has_wildcard).map(|word| Path::new(&word.text));
        let from = self.scope.cwd.as_deref().or(Some(Path::new("")));
        let reached = target.zip(from).map(|(target, from)| from.join(target).clean());
        self.scope.cwd = reached.filter(|path| path.has_root() && path.as_os_str().len() <= 4096);
    }
}

/// The folders that a `find` searches.
pub(in crate::approvals) fn find_starts(find: &Command) -> Vec<Word> {
    let after_options = find.words.iter().skip(1).skip_while(|word| matches!(word.text.as_str(), "-H" | "-L" | "-P"));
    let starts: Vec<Word> = after_options.take_while(|word| !word.text.starts_with(['-', '(', '!'])).cloned().collect();
    if starts.is_empty() { vec![Word::literal(".")] } else { starts }
}

/// What a `find` may give: something beneath each starting point, and each name that it asks for.
fn find_results(find: &Command) -> Vec<Word> {
    let text = |index: usize| find.words.get(index).map_or("", |word| word.text.as_str());
    let is_sought = |&at: &usize| {
        matches!(text(at), "-name" | "-iname")
            && !matches!(text(at - 1), "!" | "-not")
            && !find.words.iter().any(|word| word.text == "-prune")
    };
    let sought = (1..find.words.len().min(64)).filter(is_sought).map(|at| text(at + 1).trim_end_matches('*'));
    // `.git` is sought as a folder, and would be taken for the file.
    let names: Vec<&str> = ["{}"]
        .into_iter()
        .chain(sought.filter(|name| !matches!(*name, "" | "." | ".." | ".git") && !name.contains('/')))
        .take(8)
        .collect();
    let beneath = |start: &Word, name: &str| Word {
        text: format!("{}/{name}", start.text),
        unknown_at: start.unknown_at.or(Some(start.text.len() + 1)),
        ..Word::default()
    };
    find_starts(find).iter().take(8).flat_map(|start| names.iter().map(move |name| beneath(start, name))).collect()
}
