//! What has been seen of the guard at work in one agent. Settings say what should happen, and this says what did.
//!
//! Each fact is a small file among the agent's records, and its time is the file's.

#![allow(clippy::disallowed_methods, reason = "the records are in saferoot's own folder")]

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::session::RECORDS_FOLDER;
use crate::agents::shell::record_name;
use crate::error::OrWarn;
use crate::text::utf8;

/// What a shell says in place of a file, inside an agent's own sandbox that lets it write none.
pub(super) const SPOKEN_PROOF: &str = "[saferoot] This command is guarded.";

const INSTALLED: &str = "installed";
const SEEN: &str = "seen";
/// By call: its shell should start the sandbox. It holds the names under which that shell may say so.
const AWAITED: &str = "awaited-";
/// By a record's key, and by the command's text.
const STARTED: &str = "started-";
/// By session: a command ran with no sandbox. It holds the folder where the session started.
const ESCAPED: &str = "escaped-";
/// By that folder: a command ran in its sandbox.
const HELD: &str = "held-";

pub(crate) struct Evidence(PathBuf);

fn named(kind: &str, subject: &str) -> String {
    format!("{kind}{}", record_name(subject))
}

impl Evidence {
    pub(crate) fn within(own_folder: &Path) -> Self {
        Self(own_folder.join(RECORDS_FOLDER))
    }

    fn write(&self, name: &str, content: &str) -> io::Result<()> {
        crate::sys::create_private_folder(&self.0)?;
        std::fs::write(self.0.join(name), content)
    }

    fn note(&self, name: &str, content: &str) {
        self.write(name, content).or_warn("evidence of the guard's work was not kept", &self.0);
    }

    fn time(&self, name: &str) -> Option<SystemTime> {
        self.0.join(name).metadata().and_then(|found| found.modified()).ok()
    }

    fn escapes(&self) -> impl Iterator<Item = String> {
        let entries = std::fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| name.starts_with(ESCAPED))
    }

    /// What went wrong under an earlier install says nothing of this one.
    pub(crate) fn start_afresh(&self) {
        for name in self.escapes() {
            std::fs::remove_file(self.0.join(name)).or_warn("an old fault was not cleared", &self.0);
        }
        self.note(INSTALLED, "");
    }

    pub(super) fn hook_fired(&self) {
        self.note(SEEN, "");
    }

    pub(crate) fn last_seen(&self) -> Option<SystemTime> {
        self.time(SEEN)
    }

    /// A tool call after this time has reached no hook.
    pub(crate) fn accounted_until(&self) -> Option<SystemTime> {
        self.time(SEEN).max(self.time(INSTALLED))
    }

    pub(super) fn await_shell(&self, call: &str, key: &str, command: &str) {
        self.note(&named(AWAITED, call), &[key, command].map(|subject| named(STARTED, subject)).join(" "));
    }

    /// An agent may wrap the command, or give a sub-agent's shell another key, so either one counts.
    pub(super) fn shell_started(&self, key: &str, command: Option<&str>) -> io::Result<()> {
        [key].into_iter().chain(command).try_for_each(|subject| self.write(&named(STARTED, subject), ""))
    }

    /// Whether the shell of a call started the sandbox. `None` if it was not meant to.
    pub(super) fn take_start(&self, call: &str) -> Option<bool> {
        let awaited = named(AWAITED, call);
        let (since, names) = (self.time(&awaited)?, std::fs::read_to_string(self.0.join(&awaited)).ok()?);
        let _ = std::fs::remove_file(self.0.join(awaited));
        let (by_key, by_command) = names.split_once(' ')?;
        let has_started = self.time(by_key).max(self.time(by_command)) >= Some(since);
        let _ = std::fs::remove_file(self.0.join(by_command));
        Some(has_started)
    }

    pub(super) fn held(&self, start: &Path) {
        self.note(&named(HELD, utf8(start).as_str()), "");
    }

    pub(super) fn escaped(&self, session: &str, start: &Path) {
        self.note(&named(ESCAPED, session), utf8(start).as_str());
    }

    pub(super) fn has_escaped(&self, session: &str) -> bool {
        self.time(&named(ESCAPED, session)).is_some()
    }

    /// When and where a command last ran with no sandbox, unless one has run in its sandbox there since.
    pub(crate) fn open_escape(&self) -> Option<(SystemTime, String)> {
        let read = |name: String| Some((self.time(&name)?, std::fs::read_to_string(self.0.join(name)).ok()?));
        self.escapes().filter_map(read).filter(|(time, start)| self.time(&named(HELD, start)) <= Some(*time)).max()
    }
}
