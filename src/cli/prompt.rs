//! Asks for approval on the controlling terminal, whatever standard input is.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::mpsc;

use crate::approvals::{Answer, Prompter, Question};
use crate::text::one_line;

pub(super) struct Terminal {
    input: File,
    output: File,
}

impl Terminal {
    /// `None` if this process has no terminal.
    pub(super) fn open() -> Option<Self> {
        let (input, output) = if cfg!(windows) { ("CONIN$", "CONOUT$") } else { ("/dev/tty", "/dev/tty") };
        Some(Self {
            input: crate::sys::ambient::open_device(input).ok()?,
            output: crate::sys::ambient::open_device_to_write(output).ok()?,
        })
    }

    fn converse(&self, question: &Question) -> io::Result<Answer> {
        let mut output = &self.output;
        let is_rememberable = !question.categories.is_empty();
        let reason = if is_rememberable { question.categories.join("; ") } else { question.detail.clone() };
        let command = question.command.lines().map(one_line).collect::<Vec<_>>().join("\n    ");
        let opened = |path: &camino::Utf8PathBuf| format!("A yes lets it change {}\n", one_line(path.as_str()));
        let opened: String = question.protected_paths.iter().map(opened).collect();
        write!(output, "saferoot: this command needs approval: {}\n    {command}\n{opened}", one_line(&reason))?;
        if is_rememberable {
            writeln!(output, "Why: {}", one_line(&question.detail))?;
            writeln!(output, "\"always\" allows this exact command from now on, and no other.")?;
            writeln!(output, "\"category\" allows every command of this kind from now on: {}", one_line(&reason))?;
            write!(output, "[o]nce  [s]ession  [a]lways  [c]ategory  [d]eny (default: deny): ")?;
        } else {
            write!(output, "[o]nce  [d]eny (default: deny): ")?;
        }

        // After a timeout the command is denied and the process ends, so the thread need not.
        let (input, (sender, receiver)) = (self.input.try_clone()?, mpsc::channel());
        std::thread::spawn(move || sender.send(BufReader::new(input).lines().next()).is_ok());
        let Ok(line) = receiver.recv_timeout(question.timeout) else {
            return writeln!(output).map(|()| Answer::TimedOut);
        };
        Ok(match line.transpose()?.unwrap_or_default().trim().to_lowercase().as_str() {
            "o" | "once" => Answer::Once,
            "s" | "session" => Answer::Session,
            "a" | "always" => Answer::AlwaysThisCommand,
            "c" | "category" if is_rememberable => Answer::Always,
            _ => Answer::Deny,
        })
    }
}

impl Prompter for Terminal {
    fn ask(&self, question: &Question) -> Answer {
        self.converse(question).unwrap_or(Answer::Deny)
    }
}
