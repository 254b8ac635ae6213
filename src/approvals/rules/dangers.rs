//! The categories that patterns describe, and the dangers of single programs that a pattern cannot.

use std::path::Path;

use super::devices::may_be_device;
use crate::approvals::arguments::{Arguments, is_one_of};
use crate::approvals::catalog::{self, Condition, DATA};
use crate::approvals::findings::Findings;
use crate::approvals::shell::Command;
use crate::approvals::word::{Word, as_listed};
use crate::environment::Environment;

pub(super) struct Dangers<'a> {
    environment: &'a Environment,
    /// An earlier command has saved the crontab, so a file may well hold all of it.
    has_saved_crontab: bool,
}

impl<'a> Dangers<'a> {
    pub(super) fn new(environment: &'a Environment) -> Self {
        Self { environment, has_saved_crontab: false }
    }

    pub(super) fn inspect(&mut self, command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
        for category in catalog::program(&command.program).categories(arguments) {
            let applies = match category.only {
                Some(Condition::IfShown) => command.is_shown,
                Some(Condition::OnDevices) => arguments.operand_words().any(|word| may_be_device(command, word)),
                Some(Condition::OnALastingMachine) | None => true,
            };
            if applies {
                found.add_category(category);
            }
        }
        if command.is_shell()
            && command.redirects.iter().any(|it| it.writes() && it.target.text.starts_with("/dev/tcp/"))
        {
            found.add("reverse shell");
        }
        match command.program.as_str() {
            "saferoot" | "hermes" => guard_or_agent(command, arguments, found),
            _ if arguments.asks_for_help() => {}
            "kill" => kill(command, arguments, found),
            "pkill" | "killall" if arguments.has("-u -U --user --uid --euid") && arguments.operands.is_empty() => {
                found.add("kill all of a user's processes");
            }
            "sudo" if arguments.has("-S --stdin") && self.environment.var("SUDO_PASSWORD").is_none() => {
                found.add("sudo password guessing via stdin (sudo -S)");
            }
            "chmod" | "chown" | "chgrp" => permissions(command, arguments, found),
            "crontab" => self.crontab(command, arguments, found),
            "docker" | "docker-compose" if command.changed_variables.iter().any(|name| is_dockers(name)) => {
                found.add("point docker at another daemon");
            }
            "git" if checks_out_files(command, arguments) => found.add("git discard working changes"),
            _ => {}
        }
    }

    fn crontab(&mut self, command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
        self.has_saved_crontab |= arguments.has("-l") && command.redirects.iter().any(|it| it.takes_stdout);
        let is_from_file = arguments.operand_words().any(|word| word.text != "-") || !command.redirects.is_empty();
        let keeps_entries = command.stdin.taint.has_crontab || (is_from_file && self.has_saved_crontab);
        if !arguments.has("-l -e -r -T -V") && !keeps_entries {
            found.add("replace crontab");
        }
    }
}

fn permissions(command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    if command.program == "chmod"
        && arguments.operand_words().next().is_some_and(|mode| lets_everyone_write(&mode.text))
    {
        found.add("world/other-writable permissions");
    }
    let is_system_folder = |word: &Word| {
        let path =
            command.place(word.text.strip_suffix("/*").map_or(&word.text, |_| &word.text[..word.text.len() - 1]));
        let is_listed = |list: &str| is_one_of(&as_listed(&path), list);
        path == Path::new("/") || is_listed(&DATA.lists.system_folders) || is_listed(&DATA.lists.system_subfolders)
    };
    if arguments.has("-R --recursive") && arguments.operand_words().any(is_system_folder) {
        found.add("change owners or modes of a system folder");
    }
}

fn kill(command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    // The first word is the signal, so `kill -1 4242` is a hang-up.
    let names_signal = command.words.get(1).is_some_and(|word| matches!(word.text.as_str(), "-s" | "-n"));
    let mut processes = command.words.iter().skip(if names_signal { 3 } else { 2 });
    if processes.any(|word| word.text == "-1") && !arguments.has("-0 -l") {
        found.add("kill all processes");
    }
    let by_name = command.stdin.taint.process_ids || command.words.iter().any(|word| word.taint.process_ids);
    if by_name && !arguments.has("-0") {
        found.add("kill process via pgrep/pidof expansion (self-termination)");
    }
}

fn is_dockers(variable: &str) -> bool {
    variable.starts_with("DOCKER_")
}

fn guard_or_agent(command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    if command.changed_variables.iter().any(|name| !is_dockers(name)) {
        found.add("loosens the guard");
    }
    let subcommand = arguments.operand_words().take(2).map(|word| word.text.as_str());
    if command.in_background && subcommand.eq(["gateway", "run"]) {
        found.add("start gateway outside systemd (use 'systemctl --user restart hermes-gateway')");
    }
}

fn checks_out_files(git: &Command, arguments: &Arguments<'_>) -> bool {
    // A bare name may be a branch as well as a folder, and git then takes the branch.
    let is_path = |word: &Word| {
        let path = git.place(&word.text);
        word.has_wildcard || (git.cwd.is_some() && (path.is_file() || (word.text.contains('/') && path.is_dir())))
    };
    let mut operands = arguments.operand_words().filter(|word| !word.is_alternative);
    if operands.next().is_none_or(|word| word.text != "checkout") || arguments.has("-b -B --orphan --conflict") {
        return false;
    }
    // What follows a revision is always a path.
    operands.next().is_some_and(is_path) || operands.next().is_some()
}

fn lets_everyone_write(mode: &str) -> bool {
    let clause = |clause: &str| {
        clause.split_once(['+', '=']).is_some_and(|(who, what)| {
            who.contains(['o', 'a']) && what.split('-').next().is_some_and(|granted| granted.contains('w'))
        })
    };
    u32::from_str_radix(mode, 8).map_or_else(|_| mode.split(',').any(clause), |bits| bits & 0o002 != 0)
}
