//! Follows a command into what it runs: `sh -c`, scripts that the line wrote, and the shell's builtins.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use path_clean::PathClean;

use super::launch::joined;
use super::walk::{Lifetime, Walker};
use super::{Command, Direction, Redirect, Stream};
use crate::approvals::arguments::Arguments;
use crate::approvals::catalog;
use crate::approvals::word::{Word, path_from};

/// How many files that one command line writes are remembered, in case it runs them.
const MOST_WRITTEN: usize = 64;
const SHELL_OPTIONS: &str = "-c --command -S --split-string";

impl Command {
    pub(in crate::approvals) fn written(&self) -> String {
        self.words.iter().map(Word::written).collect::<Vec<_>>().join(" ")
    }

    pub(in crate::approvals) fn is_shell(&self) -> bool {
        matches!(self.program.as_str(), "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" | "csh" | "tcsh")
    }

    pub(in crate::approvals) fn is_source(&self) -> bool {
        matches!(self.program.as_str(), "source" | ".")
    }

    /// Its own flags and operands. What follows a script's name, or a launched program's, is theirs.
    pub(in crate::approvals) fn arguments(&self) -> Arguments<'_> {
        self.arguments_with(&catalog::program(&self.program).options)
    }

    /// As [`Self::arguments`], given the options that take a value.
    pub(in crate::approvals) fn arguments_with(&self, options: &[&str]) -> Arguments<'_> {
        let runs_script = self.is_shell() || matches!(self.program.as_str(), "python" | "node");
        Arguments::new(&self.program, &self.words, options, self.own_operands.or(runs_script.then_some(0)))
    }

    /// Whether a shell or interpreter takes its program from standard input.
    pub(in crate::approvals) fn runs_stdin(&self, arguments: &Arguments<'_>) -> bool {
        let names_script =
            arguments.operand_words().next().is_some_and(|word| !matches!(word.text.as_str(), "-" | "/dev/stdin"));
        match catalog::program(&self.program).interpreter {
            Some(interpreter) => !names_script && !arguments.has(&interpreter.code) && !arguments.has("-m"),
            None if self.is_shell() => !arguments.has("-c -n") && (!names_script || arguments.has("-s")),
            None => (self.is_source() && !names_script) || matches!(self.program.as_str(), "at" | "batch"),
        }
    }

    /// A path as it reads from the command's folder. Links are not followed.
    pub(in crate::approvals) fn place(&self, path: &str) -> PathBuf {
        path_from(self.cwd.as_deref().unwrap_or(Path::new("")), path).clean()
    }

    /// The file that it runs, by its path or through a shell or an interpreter.
    pub(in crate::approvals) fn script_file(&self, arguments: &Arguments<'_>) -> Option<PathBuf> {
        let file = match catalog::program(&self.program).interpreter {
            Some(interpreter) if arguments.has(&interpreter.code) || arguments.has("-m") => None,
            None if self.is_shell() && arguments.has("-c -n") => None,
            None if !self.is_shell() && !self.is_source() => self.words.first().filter(|word| word.text.contains('/')),
            _ => arguments.operand_words().next(),
        };
        Some(self.place(&file?.text))
    }

    /// Several of tmux's commands in one call.
    fn is_chain(&self) -> bool {
        self.program == "tmux" && self.words.iter().any(|word| word.text == ";")
    }

    /// As in `su -c SCRIPT`. The option may follow one operand, as `flock FILE -c SCRIPT` has it.
    fn takes_shell_option(&self) -> bool {
        let own_operands = match self.program.as_str() {
            "su" => None,
            "runuser" | "flock" => Some(1),
            "env" => Some(0),
            _ => return false,
        };
        let options = &catalog::program(&self.program).options;
        Arguments::new(&self.program, &self.words, options, own_operands).has(SHELL_OPTIONS)
    }
}

impl Walker {
    /// Records a command and all that it runs. Returns what it prints.
    pub(super) fn run(&mut self, words: Vec<Word>, redirects: Vec<Redirect>, stdin: &Stream) -> Stream {
        let pipeline = self.scope.pipeline.unwrap_or_else(|| self.new_pipeline());
        let (scope, position) = (&self.scope, self.script.commands.len());
        let mut command = Command {
            program: words.first().map(|word| catalog::program_name(&word.text)).unwrap_or_default(),
            words,
            redirects,
            stdin: stdin.clone(),
            cwd: scope.cwd.clone(),
            is_cwd_doubtful: scope.is_cwd_doubtful,
            is_remote: scope.is_remote,
            container: scope.container.clone(),
            in_background: scope.in_background,
            launchers: scope.launchers.clone(),
            parent: scope.parent,
            pipeline,
            changed_variables: scope.changed_variables.clone(),
            ..Command::default()
        };
        // Its place is kept, so that it is listed before what it launches.
        self.script.commands.push(Command::default());
        self.secrets.has_loaded_file |= command.may_load_variables();
        let launched = self.follow(&mut command, position);
        let output = self.output_of(&command, position, launched);
        self.remember_written(&command, &output);
        self.script.commands[position] = command;
        output
    }

    /// Runs `inner` as something that the command at `position` launches.
    pub(super) fn within(
        &mut self,
        launcher: &Command,
        position: usize,
        inner: impl FnOnce(&mut Self) -> Stream,
    ) -> Stream {
        if !self.spend(launcher.words.iter().map(|word| word.text.len()).sum()) {
            return Stream::default();
        }
        let runs_in_this_shell = matches!(launcher.program.as_str(), "eval" | "builtin" | "command");
        let mut inside = None;
        let output = self.nested(|walker| {
            walker.scope.launchers.push(launcher.program.clone());
            walker.scope.parent = Some(position);
            walker.scope.dialect = None;
            let output = inner(walker);
            inside = runs_in_this_shell.then(|| walker.scope.clone());
            output
        });
        if let Some(inside) = inside {
            (self.scope.cwd, self.scope.has_moved) = (inside.cwd, inside.has_moved);
            self.scope.changed_variables = inside.changed_variables;
        }
        output
    }

    /// Returns the output of what the command runs, if it runs something.
    fn follow(&mut self, command: &mut Command, position: usize) -> Option<Stream> {
        if let Some(output) = self.windows_command(command, position).or_else(|| self.windows_shell(command, position))
        {
            return Some(output);
        }
        if let Some(launch) = command.launch().filter(|_| !command.is_chain() && !command.takes_shell_option()) {
            command.own_operands = Some(launch.own_operands);
            return Some(self.within(command, position, |walker| walker.launched(command, &launch)));
        }
        let written = self.take_written_script(command);
        let output = if catalog::program(&command.program).interpreter.is_some() {
            self.interpreted(command, position, written.as_ref().map(|(_, text)| text))
        } else if let Some((_, text)) = &written {
            Some(self.within(command, position, |walker| walker.written_script(text)))
        } else {
            self.builtin(command, position)
        };
        self.written.extend(written);
        output
    }

    fn builtin(&mut self, command: &Command, position: usize) -> Option<Stream> {
        let script = |walker: &mut Self, text: &str, stdin: &Stream| {
            Some(walker.within(command, position, |walker| walker.source(text, stdin)))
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
                let action = command.arguments().operand_words().next().filter(|word| word.text != "-")?;
                return script(self, &action.text, &Stream::default());
            }
            "find" | "fd" => self.search_actions(command, position),
            "tmux" if command.is_chain() => {
                for part in command.words[1..].split(|word| word.text == ";") {
                    let words = [&command.words[..1], part].concat();
                    self.within(command, position, |walker| walker.run(words, Vec::new(), &Stream::default()));
                }
            }
            _ if command.takes_shell_option() => {
                let arguments = command.arguments();
                let rest = if command.program == "env" { joined(arguments.operand_words()) } else { String::new() };
                let text = format!("{} {rest}", arguments.values(SHELL_OPTIONS).next()?.text);
                return script(self, &text, &command.stdin);
            }
            _ if command.is_shell() || command.is_source() || matches!(command.program.as_str(), "at" | "batch") => {
                return self.shell(command, position);
            }
            _ => {}
        }
        None
    }

    fn shell(&mut self, command: &Command, position: usize) -> Option<Stream> {
        let arguments = command.arguments();
        if command.runs_stdin(&arguments) {
            let text = command.stdin.text.as_deref()?;
            return Some(self.within(command, position, |walker| walker.source(text, &Stream::default())));
        }
        let (first, _) = *arguments.operands.first().filter(|_| arguments.has("-c"))?;
        let alternatives = command.words[first + 1..].iter().take_while(|word| word.is_alternative).count();
        let (scripts, parameters) = command.words[first..].split_at(1 + alternatives);
        for (number, word) in parameters.iter().enumerate() {
            self.assign(&number.to_string(), vec![word.clone()]);
        }
        Some(self.within(command, position, |walker| walker.each_script(scripts, &command.stdin)))
    }

    /// A file that is run by its path may be for any interpreter.
    fn written_script(&mut self, text: &Arc<str>) -> Stream {
        let named = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("sh");
        let program = named.split_whitespace().find(|word| !word.ends_with("/env") && !word.starts_with('-'));
        self.scope.is_lenient = true;
        let stdin = Stream { text: Some(Arc::clone(text)), ..Stream::default() };
        self.run(vec![Word::literal(program.unwrap_or("sh"))], Vec::new(), &stdin)
    }

    /// It is taken out of the list while it runs, since it may run itself.
    fn take_written_script(&mut self, command: &Command) -> Option<(PathBuf, Arc<str>)> {
        if self.written.is_empty() {
            return None;
        }
        let file = command.script_file(&command.arguments())?;
        let at = self.written.iter().position(|(path, _)| *path == file)?;
        Some(self.written.remove(at))
    }

    fn remember_written(&mut self, command: &Command, output: &Stream) {
        let Some(text) = &output.text else { return };
        let redirects = command.redirects.iter().filter(|redirect| redirect.takes_stdout);
        let mut files: Vec<_> = redirects.map(|it| (&it.target, it.direction == Direction::Append)).collect();
        if command.program == "tee" {
            let arguments = command.arguments();
            files.extend(arguments.operand_words().map(|word| (word, arguments.has("-a --append"))));
        }
        for (file, appends) in files {
            let path = command.place(&file.text);
            let earlier = self.written.iter().position(|(known, _)| *known == path).map(|at| self.written.remove(at));
            let text = match earlier {
                Some((_, earlier)) if appends && earlier.len() < 16_000 => format!("{earlier}\n{text}").into(),
                _ => Arc::clone(text),
            };
            if self.written.len() < MOST_WRITTEN {
                self.written.push((path, text));
            }
        }
    }

    pub(super) fn change_directory(&mut self, target: Option<&Word>) {
        self.scope.has_moved = true;
        self.scope.is_cwd_doubtful |= target.is_some_and(|word| word.taint.is_uncertain);
        let target =
            target.filter(|word| word.unknown_at.is_none() && !word.has_wildcard).map(|word| word.text.as_str());
        let from = self.scope.cwd.as_deref().or(Some(Path::new("")));
        let reached = target.zip(from).map(|(target, from)| path_from(from, target).clean());
        self.scope.cwd = reached.filter(|path| path.has_root() && path.as_os_str().len() <= 4096);
    }
}
