//! Asks git a question from outside the confinement. Only plumbing is used, and in a way that starts
//! none of a repository's programs.

mod keys;
pub(crate) mod settings;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::environment::Environment;

/// A command may have left a FIFO where git expects a file.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: u64 = 32 << 20;
const SAFE_VARIABLES: [(&str, &str); 7] = [
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    // A partial clone would fetch a missing object, through a transport that its config names.
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_LITERAL_PATHSPECS", "1"),
];

#[derive(Debug)]
pub(crate) struct Git(PathBuf);

impl Git {
    /// The first git on `PATH` that a command cannot have put there.
    pub(crate) fn find(environment: &Environment, writable: &[PathBuf]) -> Option<Self> {
        let folders = environment.paths("PATH").into_iter().chain([PathBuf::from("/usr/bin")]);
        let name = format!("git{}", std::env::consts::EXE_SUFFIX);
        let is_plantable =
            |path: &Path| path.starts_with("/tmp") || writable.iter().any(|folder| path.starts_with(folder));
        folders
            .map(|folder| folder.join(&name))
            .filter(|program| program.is_file() && !is_plantable(program))
            .filter_map(|program| dunce::canonicalize(program).ok())
            .find(|real| !is_plantable(real) && real.ends_with(&name))
            .map(Self)
    }

    /// What git prints, if it succeeds.
    pub(crate) fn ask(&self, folder: &Path, arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
        let mut child = Command::new(&self.0)
            .args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "safe.directory=*"])
            .args(arguments)
            .env_clear()
            .envs(SAFE_VARIABLES)
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        let (mut stdin, stdout) = (child.stdin.take()?, child.stdout.take()?);
        let (sender, receiver) = mpsc::channel();
        let answer = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            scope.spawn(move || {
                let mut answer = Vec::new();
                sender.send(stdout.take(MAX_ANSWER_BYTES).read_to_end(&mut answer).map(|_| answer))
            });
            let answer = receiver.recv_timeout(PATIENCE).ok().and_then(Result::ok);
            let answer = answer.filter(|answer| (answer.len() as u64) < MAX_ANSWER_BYTES);
            if answer.is_none() {
                let _ = child.kill();
            }
            answer
        });
        if child.wait().is_ok_and(|status| status.success()) { answer } else { None }
    }

    /// The content of each blob, in order. A name is an id, or `:0:PATH` for the index's version of a file.
    pub(crate) fn blobs(&self, top: &Path, names: &[String]) -> Vec<Option<Vec<u8>>> {
        let questions: String = names.iter().map(|name| format!("{}\n", name.replace(['\n', '\r'], "?"))).collect();
        let answer = self.ask(top, &["cat-file", "--batch=%(objecttype) %(objectsize)"], questions.as_bytes());
        let mut rest = answer.as_deref().unwrap_or_default();
        let mut next = || {
            let (header, after) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
            rest = after;
            let (kind, size) = str::from_utf8(header).ok()?.trim_end().rsplit_once(' ')?;
            let (content, after) = rest.split_at_checked(size.parse().ok()?)?;
            rest = after.get(1..)?;
            (kind == "blob").then(|| content.to_vec())
        };
        names.iter().map(|_| next()).collect()
    }
}

/// Whether a file is what git would check out for a blob, with either kind of line end.
pub(crate) fn is_checkout_of(path: &Path, blob: &[u8]) -> bool {
    let is_small = crate::sys::ambient_lstat(path)
        .is_ok_and(|stat| stat.kind == crate::sys::Kind::File && stat.len <= 2 * blob.len() as u64);
    let plain = |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().filter(|&byte| byte != b'\r'));
    is_small && std::fs::read(path).is_ok_and(|content| plain(&content) == plain(blob))
}
