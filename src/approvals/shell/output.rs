//! What a command prints.

use super::expand::unescape;
use super::find::printed_by_search;
use super::walk::Walker;
use super::{Command, Stream};
use crate::approvals::catalog::{self, Condition};
use crate::approvals::word::Taint;

impl Command {
    pub(super) fn may_load_variables(&self) -> bool {
        self.is_source()
            || matches!(self.program.as_str(), "dotenv" | "dotenvx" | "env-cmd")
            || self.words.iter().any(|word| word.text.starts_with("--env-file"))
    }

    /// If it lists the environment, the variables that it is limited to.
    pub(in crate::approvals) fn listed_variables(&self) -> Option<Vec<&str>> {
        let rest = || self.words.iter().skip(1).map(|word| word.text.as_str());
        let names = || rest().filter(|word| !word.starts_with('-')).collect::<Vec<_>>();
        match self.program.as_str() {
            "printenv" => Some(names()),
            "env" => rest().all(|word| word.contains('=') || word == "-0" || word.starts_with("$(")).then(Vec::new),
            "set" => rest().next().is_none().then(Vec::new),
            "export" | "declare" | "typeset" if names().is_empty() || self.arguments().has("-p") => Some(names()),
            _ => None,
        }
    }

    fn passes_on_input(&self) -> bool {
        let only_tests = matches!(self.program.as_str(), "grep" | "egrep" | "rg") && self.arguments().has("-q -c -l");
        let only_names = self.program == "cut" && self.arguments().has("-d==") && self.arguments().has("-f=1");
        catalog::program(&self.program).is_printer && !only_tests && !only_names
    }

    pub(in crate::approvals) fn prints_its_words(&self) -> bool {
        matches!(self.program.as_str(), "echo" | "printf")
    }

    fn own_output(&self) -> Stream {
        let mut taint = self.words.iter().fold(self.stdin.taint, |taint, word| taint.or(word.taint));
        if taint.secrets != 0 && !self.prints_its_words() {
            taint.secrets = if self.passes_on_input() { self.stdin.taint.secrets } else { 0 };
        }
        let operands = || self.words.iter().skip(1).map(|word| word.text.as_str());
        let decodes = || self.arguments().has("-d -D -r --decode");
        let mut text = None;
        match self.program.as_str() {
            "curl" | "wget" | "fetch" | "http" | "https" | "nc" => taint.downloaded = true,
            "pgrep" | "pidof" => taint.process_ids = true,
            "ssh-keyscan" => taint.has_host_keys = true,
            "crontab" => taint.has_crontab = true,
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
        Stream { text, taint, paths: printed_by_search(self), is_connected: false }
    }
}

impl Walker {
    /// `launched` is the output of what the command runs, if it runs something.
    pub(super) fn output_of(&mut self, command: &Command, position: usize, launched: Option<Stream>) -> Stream {
        let mut output = launched.unwrap_or_else(|| command.own_output());
        let program = catalog::program(&command.program);
        let listed = command.listed_variables();
        let prints_credential = program.may_print_secret
            && program.categories(&command.arguments()).any(|category| category.only == Some(Condition::IfShown));
        let may_print_variable = listed.is_some()
            || !command.code.is_empty()
            || (command.prints_its_words() && command.words.iter().any(|word| word.unknown_at.is_some()))
            || (program.is_printer && command.stdin.text.as_ref().is_some_and(|text| text.contains('$')));
        let may_load_file = command.code.iter().any(|code| code.contains("dotenv"))
            || command.words.iter().any(|word| word.text.ends_with("dotenv/config"));
        if prints_credential || ((self.secrets.has_loaded_file || may_load_file) && may_print_variable) {
            output.taint.secrets |= self.secrets.add_source(position);
        }
        if let Some(names) = listed {
            let variables =
                self.variables.iter().filter(|(name, _)| names.is_empty() || names.contains(&name.as_str()));
            output.taint.secrets |= variables.flat_map(|(_, values)| values).fold(0, |all, it| all | it.taint.secrets);
        }
        let redirect = command.redirects.iter().rfind(|redirect| redirect.takes_stdout);
        if command.program == "tee" || redirect.is_some_and(|redirect| redirect.target.text != "/dev/null") {
            self.secrets.show(&output);
        }
        if redirect.is_some() {
            output.taint.secrets = 0;
        }
        output
    }
}
