//! For a binding that starts `run`: a socket that carries saferoot's own words, so that the command cannot
//! forge them. Each message is a JSON object on one line. A `question` is answered by a JSON string on a line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};

use serde::Serialize;
use serde_json::json;

use crate::approvals::{Answer, Prompter, Question};

pub(super) struct Channel(File);

impl Channel {
    /// Takes the socket from standard input, so that the command inherits an empty input in its place.
    #[cfg(unix)]
    pub(super) fn take_stdin() -> io::Result<Self> {
        let socket = rustix::stdio::stdin().try_clone_to_owned()?;
        rustix::stdio::dup2_stdin(crate::sys::ambient::open_device("/dev/null")?)?;
        Ok(Self(socket.into()))
    }

    #[cfg(not(unix))]
    pub(super) fn take_stdin() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn send(&self, message: &impl Serialize) -> io::Result<()> {
        (&self.0).write_all(format!("{}\n", json!(message)).as_bytes())
    }
}

impl Prompter for Channel {
    fn ask(&self, question: &Question) -> Answer {
        let mut word = String::new();
        let asked = self.send(&json!({"question": question}));
        let answered = asked.and_then(|()| BufReader::new(&self.0).read_line(&mut word));
        answered.ok().and_then(|_| serde_json::from_str(&word).ok()).unwrap_or(Answer::Deny)
    }
}
