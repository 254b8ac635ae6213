//! Code that cannot be judged: it comes from the network or a decoder, or does what no command stands for.

use std::path::PathBuf;

use crate::approvals::arguments::Arguments;
use crate::approvals::catalog;
use crate::approvals::findings::Findings;
use crate::approvals::shell::Command;
use crate::approvals::word::{Taint, Word};

const MOST_DOWNLOADS: usize = 256;

pub(super) fn inspect(command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    hidden_code(command, arguments, found);
    if command.has_dangerous_code {
        found.add(super::INLINE_SCRIPT);
    }
    if command.encoded_script().is_some() {
        found.add("PowerShell encoded command execution");
    }
    if let Some(doubt) = &command.doubt {
        found.add_detailed("PowerShell or cmd that is not understood", format!("it cannot be judged: {doubt}"));
    }
}

/// The files that earlier commands on the line have downloaded.
#[derive(Default)]
pub(super) struct Downloads(Vec<PathBuf>);

impl Downloads {
    pub(super) fn inspect(&mut self, command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
        if !self.0.is_empty() && command.script_file(arguments).is_some_and(|file| self.0.contains(&file)) {
            found.add("download then run");
        }
        if !matches!(command.program.as_str(), "curl" | "wget") {
            return;
        }
        let saved = arguments.values("-o -O --output --output-document").map(|value| value.text);
        let redirected = command.redirects.iter().map(|redirect| redirect.target.text.as_str());
        let urls = arguments.operand_words().filter(|_| command.program == "wget" || arguments.has("-O --remote-name"));
        let names = saved.chain(redirected).chain(urls.filter_map(|url| url.text.rsplit('/').next()));
        self.0.extend(names.take(MOST_DOWNLOADS - self.0.len()).map(|name| command.place(name)));
    }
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
        found.add(key);
    }
    for word in code {
        let if_downloaded = if word.text.starts_with("<(") {
            "execute remote script via process substitution"
        } else {
            "execute remote content via command substitution"
        };
        if let Some(key) = key_for_running(word.taint, if_downloaded) {
            found.add(key);
        }
    }
}
