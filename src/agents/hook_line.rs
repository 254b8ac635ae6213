//! The line of shell text by which an agent starts a hook.

use std::process::Command;

use super::protocol::{HookShell, Moment};
use crate::text::shell_words;

const POWERSHELL_START: &str = "try { & ";
/// PowerShell takes each of these for a single quote.
const POWERSHELL_QUOTES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];

impl HookShell {
    /// What an agent that has this one on Windows has on this system.
    pub(super) fn here(self) -> Self {
        if cfg!(windows) || self == Self::None { self } else { Self::Posix }
    }

    /// Fails closed if the program is missing or crashes. Status 2 blocks a tool, but at a turn's end it makes the agent go on.
    pub(super) fn line(self, words: &[String], moment: Moment) -> String {
        let on_failure = if moment == Moment::Before { 2 } else { 1 };
        match self {
            Self::PowerShell | Self::NamedPowerShell => {
                let call = words.iter().map(|word| quoted_for_powershell(word)).collect::<Vec<_>>().join(" ");
                format!(
                    "{POWERSHELL_START}{call}; if ($LASTEXITCODE -eq 0) {{ exit 0 }} }} catch {{ }}; exit {on_failure}"
                )
            }
            _ if moment == Moment::After => shell_words(words),
            _ => format!("{} || exit {on_failure}", shell_words(words)),
        }
    }

    /// Starts the hook before a tool as the agent does.
    pub(super) fn command(self, words: &[String]) -> Command {
        let line = self.line(words, Moment::Before);
        let (program, arguments) = match self {
            Self::PowerShell | Self::NamedPowerShell => {
                let program = if cfg!(windows) { "powershell" } else { "pwsh" };
                (program, vec!["-NoProfile".to_owned(), "-Command".to_owned(), line])
            }
            // Where Git keeps its bash is known to the agent alone.
            Self::Posix if cfg!(unix) => ("/bin/sh", vec!["-c".to_owned(), line]),
            Self::Posix | Self::None => (words[0].as_str(), words[1..].to_vec()),
        };
        let mut command = Command::new(program);
        command.args(arguments);
        command
    }
}

fn quoted_for_powershell(word: &str) -> String {
    let doubled = word.chars().flat_map(|c| POWERSHELL_QUOTES.contains(&c).then_some(c).into_iter().chain([c]));
    format!("'{}'", String::from_iter(doubled))
}

/// Reads a line of either shell back.
pub(super) fn words_of(line: &str) -> Option<Vec<String>> {
    let Some(call) = line.strip_prefix(POWERSHELL_START) else { return shlex::split(line) };
    let (mut words, mut rest) = (Vec::new(), call.chars().peekable());
    while rest.next_if_eq(&'\'').is_some() {
        let mut word = String::new();
        while let Some(c) = rest.next().filter(|c| !POWERSHELL_QUOTES.contains(c) || rest.next_if_eq(c).is_some()) {
            word.push(c);
        }
        words.push(word);
        rest.next_if_eq(&' ');
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(words: &[&str]) -> Vec<String> {
        words.iter().map(|word| (*word).to_owned()).collect()
    }

    const AWKWARD: &str = "C:\\Users\\O'Neil\u{2019}s $x `n; (86)\\saferoot.exe";

    #[test]
    fn a_line_reads_back_as_its_words() {
        let given = words(&[AWKWARD, "hook", "gemini", "--confine=none"]);
        for shell in [HookShell::Posix, HookShell::PowerShell] {
            assert_eq!(words_of(&shell.line(&given, Moment::Before)).unwrap()[..4], given);
        }
    }

    #[test]
    #[ignore = "it needs pwsh. `.ci/run agents` installs that, and runs it"]
    fn real_powershell_passes_the_words_and_the_input_on_and_fails_closed() {
        use std::io::Write;
        use std::process::Stdio;

        let start = |given: &[&str]| {
            let mut command = HookShell::PowerShell.command(&words(given));
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            child.stdin.take().unwrap().write_all(b"payload").unwrap();
            let output = child.wait_with_output().unwrap();
            (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap().trim_end().to_owned())
        };
        assert_eq!(start(&["/usr/bin/printf", "%s", AWKWARD]), (0, AWKWARD.to_owned()));
        assert_eq!(start(&["/bin/cat"]), (0, "payload".to_owned()));
        assert_eq!(start(&["/bin/false"]).0, 2);
        assert_eq!(start(&["/no/such/saferoot"]).0, 2);
    }
}
