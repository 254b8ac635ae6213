//! Launchers: programs such as `sudo`, `npx` and `tmux`, which run another command.

use super::container::Container;
use super::expand::{name_length, unescape};
use super::walk::{Lifetime, Walker};
use super::{Command, Stream};
use crate::approvals::arguments::Arguments;
use crate::approvals::catalog::{self, Launcher, Payload, Place};
use crate::approvals::word::Word;

/// How many unknown options of one launcher are also read as taking a value.
const MOST_READINGS: usize = 5;

pub(super) struct Launch {
    launcher: &'static Launcher,
    /// Where among the words the launched command starts, for each reading of the unknown options.
    starts: Vec<usize>,
    pub(super) own_operands: usize,
}

impl Command {
    pub(super) fn launch(&self) -> Option<Launch> {
        catalog::program(&self.program).launchers.iter().find_map(|launcher| self.launch_as(launcher))
    }

    fn launch_as(&self, launcher: &'static Launcher) -> Option<Launch> {
        if launcher.payload == Payload::None {
            launcher.when.consumed(&self.arguments())?;
            return Some(Launch { launcher, starts: Vec::new(), own_operands: usize::MAX });
        }
        let own = launcher.when.subcommands() + launcher.skip - usize::from(launcher.named);
        let mut options = catalog::program(&self.program).options.clone();
        options.extend(launcher.scripts.split_whitespace());
        let mut launch = Launch { launcher, starts: Vec::new(), own_operands: own };
        let is_known =
            |at: usize| self.words.get(at).is_none_or(|it| catalog::is_known(&catalog::program_name(&it.text)));
        for _ in 0..MOST_READINGS {
            let arguments = Arguments::new(&self.program, &self.words, &options, Some(own));
            if launcher.when.consumed(&arguments) == Some(launcher.when.subcommands()) {
                let start = arguments.operands.get(own).map_or(self.words.len(), |(position, _)| *position);
                launch.starts.push(start);
                if is_known(start) {
                    break;
                }
            }
            let mut unknown = (0..=own).filter_map(|operand| arguments.option_before(operand));
            let Some(option) = unknown.find(|option| option.starts_with("--")) else { break };
            options.push(option);
            launch.own_operands += 1;
        }
        let last = *launch.starts.last()?;
        let dashes = self.words.iter().position(|word| word.text == "--");
        launch.starts.extend(dashes.filter(|at| launcher.dashes && *at > last).map(|at| at + 1));
        Some(launch)
    }
}

pub(super) fn joined<'a>(words: impl IntoIterator<Item = &'a Word>) -> String {
    words.into_iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

/// `saferoot@latest` and `saferoot[all]==1.0` run `saferoot`.
fn without_version(package: &str) -> &str {
    let name = package.rsplit('/').next().unwrap_or(package).trim_start_matches("npm:");
    name.split(['@', '=', '[', '<', '>', '~']).next().unwrap_or(name)
}

/// What `tmux send-keys` or `screen -X stuff` types.
fn typed(keys: &[Word]) -> String {
    let press = |key: &Word| match key.text.as_str() {
        "Enter" | "ENTER" | "enter" | "Escape" => "\n".to_owned(),
        "Space" => " ".to_owned(),
        control if control.len() == 3 && control.starts_with("C-") => "\n".to_owned(),
        text => unescape(&text.replace("^M", "\n").replace("\\r", "\n")),
    };
    keys.iter().map(press).collect()
}

impl Walker {
    pub(super) fn launched(&mut self, command: &Command, launch: &Launch) -> Stream {
        let launcher = launch.launcher;
        let own_words = &command.words[..launch.starts.last().copied().unwrap_or(command.words.len())];
        let mut options = catalog::program(&command.program).options.clone();
        options.extend(launcher.scripts.split_whitespace());
        let arguments = Arguments::new(&command.program, own_words, &options, None);
        match launcher.place {
            Some(Place::Container) if !self.scope.is_remote && self.scope.container.is_none() => {
                let container = Container::new(&arguments, self.scope.cwd.as_deref());
                self.scope.cwd = Some(container.start.clone());
                self.scope.container = Some(container.into());
            }
            Some(_) => (self.scope.is_remote, self.scope.cwd, self.scope.container) = (true, None, None),
            None => {}
        }
        let scripts: Vec<Word> = arguments.values(&launcher.scripts).map(|script| script.to_word()).collect();
        let mut output = self.each_script(&scripts, &command.stdin);
        for &start in &launch.starts {
            let read =
                |walker: &mut Self| walker.payload(command, launcher, &arguments, command.words[start..].to_vec());
            let printed = if launch.starts.len() > 1 { self.nested(read) } else { read(self) };
            output = Stream { taint: output.taint.or(printed.taint), ..printed };
        }
        output
    }

    fn payload(&mut self, command: &Command, launcher: &Launcher, own: &Arguments<'_>, mut words: Vec<Word>) -> Stream {
        let mut stdin = command.stdin.clone();
        let is_one_word = words.iter().skip(1).all(|word| word.is_alternative);
        match launcher.payload {
            Payload::Keys => {
                self.scope.is_lenient = true;
                return self.source(&typed(&words), &Stream::default());
            }
            Payload::Script if words.is_empty() => {
                return self.source(stdin.text.as_deref().unwrap_or_default(), &Stream::default());
            }
            Payload::Script => return self.source(&joined(&words), &stdin),
            Payload::Either if is_one_word && words.first().is_some_and(|word| word.text.contains(' ')) => {
                return self.each_script(&words, &stdin);
            }
            _ => {}
        }
        if let Some(package) = words.first_mut().filter(|_| launcher.package) {
            *package = Word { text: without_version(&package.text).to_owned(), written: None, ..*package };
        }
        match command.program.as_str() {
            "env" | "sudo" | "cross-env" => self.change_environment(command, own, &mut words),
            "xargs" | "parallel" if !words.is_empty() => words = with_items(words, own, &mut stdin),
            "nohup" | "setsid" => self.scope.in_background = true,
            "docker" => words = own.values("--entrypoint").map(|value| value.to_word()).chain(words).collect(),
            _ => {}
        }
        self.scope.pipeline = Some(command.pipeline);
        self.run(words, Vec::new(), &stdin)
    }

    /// Runs each word as a script.
    pub(super) fn each_script(&mut self, scripts: &[Word], stdin: &Stream) -> Stream {
        let mut output = Stream::default();
        for script in scripts {
            let printed = self.source(&script.text, stdin);
            output = Stream { taint: output.taint.or(printed.taint), ..printed };
        }
        output
    }

    /// Takes the assignments from the front of `words`.
    fn change_environment(&mut self, command: &Command, own: &Arguments<'_>, words: &mut Vec<Word>) {
        let is_assignment = |word: &&Word| word.text == "-" || word.text[name_length(&word.text)..].starts_with('=');
        let count = words.iter().take_while(is_assignment).count();
        for word in words.drain(..count) {
            if word.text == "-" {
                self.note_changed("*");
            } else {
                self.assign_word(&word, Lifetime::OneProgram);
            }
        }
        let is_sudo = command.program == "sudo";
        // sudo starts from a clean environment.
        if own.has("-i --ignore-environment") || (is_sudo && !own.has("-E --preserve-env")) {
            self.note_changed("*");
        }
        for name in own.values("-u --unset").filter(|_| !is_sudo) {
            self.note_changed(name.text);
        }
        if let Some(folder) = own.values(if is_sudo { "-D --chdir" } else { "-C --chdir" }).next() {
            self.change_directory(Some(&folder.to_word()));
        }
    }
}

/// The words that `xargs` makes of a command and what it is fed.
fn with_items(mut words: Vec<Word>, own: &Arguments<'_>, stdin: &mut Stream) -> Vec<Word> {
    let text = stdin.text.take();
    let mut items: Vec<Word> = text.iter().flat_map(|text| text.split_whitespace()).map(Word::literal).collect();
    items.append(&mut stdin.paths);
    let placeholder = own.values("-I").next().map_or("{}", |value| value.text);
    match words.iter().position(|word| word.text == placeholder) {
        Some(at) if !items.is_empty() => drop(words.splice(at..=at, items)),
        _ => words.extend(items),
    }
    words
}
