//! A throwaway machine: a home, a project that is the safe root, and a folder outside it.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use proptest::test_runner::{Config, RngSeed};
use saferoot::{Code, Environment, Error, Guard, Receipt};
use serde_json::Value;

pub const SECRET: &str = "hunter2-s3cr3t";

/// CI runs a copy of the suite as another user, who cannot reach the build folder.
pub fn binary() -> &'static str {
    static COPY: std::sync::LazyLock<Option<String>> =
        std::sync::LazyLock::new(|| std::env::var("SAFEROOT_TEST_BINARY").ok());
    COPY.as_deref().or(option_env!("CARGO_BIN_EXE_saferoot")).unwrap_or_default()
}

pub struct World {
    _folder: tempfile::TempDir,
    pub base: PathBuf,
    pub vars: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn objects(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{self:?}"))).collect()
    }

    pub fn json(&self) -> Value {
        self.objects().pop().unwrap_or_else(|| panic!("{self:?}"))
    }

    /// Asserts the exit status, and that the output holds `text`.
    #[track_caller]
    pub fn expect(&self, code: i32, text: &str) -> &Self {
        assert!(
            self.code == code && (self.stdout.contains(text) || self.stderr.contains(text)),
            "wanted {code} and {text:?} in {self:#?}"
        );
        self
    }
}

impl World {
    /// Entries are `name: content`, `folder/`, `link -> target`, `hard link => file` and `fifo|`,
    /// relative to the project or to `~`. In a target, `{base}` is the folder that holds them all.
    pub fn new(entries: &[&str]) -> Self {
        // Not in /tmp, where commands may always write.
        let folder = if cfg!(windows) { tempfile::tempdir() } else { tempfile::tempdir_in("/var/tmp") }.unwrap();
        let base = dunce::canonicalize(folder.path()).unwrap();
        for name in ["home", "project", "outside"] {
            fs::create_dir(base.join(name)).unwrap();
        }
        let world = Self { _folder: folder, base, vars: BTreeMap::new() };
        let world = world.with_var("HOME", "{base}/home").with_var("HERMES_WRITE_SAFE_ROOT", "{base}/project");
        world.add(entries);
        let world = world.with_var("PATH", &std::env::var("PATH").unwrap());
        if cfg!(windows) {
            let world = world.with_var("SystemRoot", &std::env::var("SystemRoot").unwrap());
            return world.with_var("HERMES_HOME", "{base}/home/.hermes");
        }
        world
    }

    pub fn add(&self, entries: &[&str]) {
        for entry in entries {
            let place = |name: &str| {
                let path = self.path(name);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                path
            };
            if let Some((name, content)) = entry.split_once(": ") {
                fs::write(place(name), content).unwrap();
            } else if let Some((name, target)) = entry.split_once(" -> ") {
                symlink(self.expand(target), place(name)).unwrap();
            } else if let Some((name, file)) = entry.split_once(" => ") {
                fs::hard_link(self.path(file), place(name)).unwrap();
            } else if let Some(name) = entry.strip_suffix('|') {
                assert!(Command::new("mkfifo").arg(place(name)).status().unwrap().success());
            } else {
                fs::create_dir_all(self.path(entry)).unwrap();
            }
        }
    }

    pub fn expand(&self, text: &str) -> String {
        text.replace("{base}", &self.base.to_str().unwrap().replace('\\', "/"))
    }

    pub fn with_var(mut self, name: &str, value: &str) -> Self {
        self.vars.insert(name.to_owned(), self.expand(value));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        match name.strip_prefix("~/") {
            Some(rest) => self.base.join("home").join(rest),
            None => self.base.join("project").join(self.expand(name)),
        }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    pub fn mode(&self, name: &str) -> u32 {
        mode(&self.path(name).metadata().unwrap()) & 0o7777
    }

    #[cfg(unix)]
    pub fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn environment(&self) -> Environment {
        let mut environment = Environment::new(self.base.join("project"));
        for (name, value) in &self.vars {
            environment = environment.with_var(name, value);
        }
        environment
    }

    pub fn guard(&self) -> Guard {
        Guard::builder().environment(self.environment()).build().unwrap()
    }

    #[cfg(feature = "journal")]
    pub fn journalled(&self) -> Guard {
        Guard::builder().environment(self.environment()).journal().session("test").build().unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.vars).current_dir(self.base.join("project"));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.pipe("", arguments)
    }

    pub fn pipe(&self, input: impl AsRef<[u8]>, arguments: &[&str]) -> Ran {
        // In a session of its own, `run` cannot find the developer's terminal and ask there.
        let detaches = cfg!(target_os = "linux") && arguments.first() == Some(&"run");
        let mut command = self.command(if detaches { "setsid" } else { binary() });
        if detaches {
            command.args(["--wait", binary()]);
        }
        finish(command.args(arguments.iter().map(|argument| self.expand(argument))), input.as_ref())
    }

    /// Runs a script of the test's own, with the binary in `$SAFEROOT`.
    pub fn shell(&self, script: &str) -> Ran {
        finish(self.command("sh").args(["-ec", script]).env("SAFEROOT", binary()), b"")
    }

    /// Everything in the project: content, modes and links.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, String> {
        snapshot(&self.base.join("project"))
    }
}

pub fn finish(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || drop(stdin.write_all(input)));
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

fn mode(metadata: &fs::Metadata) -> u32 {
    #[cfg(unix)]
    return metadata.permissions().mode();
    #[cfg(windows)]
    return if metadata.permissions().readonly() { 0o444 } else { 0o666 };
}

pub fn snapshot(top: &Path) -> BTreeMap<PathBuf, String> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![top.to_owned()]);
    while let Some(folder) = pending.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let what = if metadata.is_symlink() {
                format!("-> {:?}", path.read_link().unwrap())
            } else if metadata.is_file() {
                format!("{:o} {}", mode(&metadata), fs::read(&path).unwrap().escape_ascii())
            } else {
                format!("{:o}", mode(&metadata))
            };
            if metadata.is_dir() {
                pending.push(path.clone());
            }
            found.insert(path.strip_prefix(top).unwrap().to_owned(), what);
        }
    }
    found
}

pub fn code(receipt: &Receipt) -> Option<Code> {
    match receipt.error() {
        Some(Error::Failed(failure)) => Some(failure.code()),
        _ => None,
    }
}

#[track_caller]
pub fn verified(receipt: Receipt) -> Receipt {
    assert!(receipt.is_verified(), "{receipt}");
    receipt
}

#[cfg(unix)]
pub fn is_root() -> bool {
    nix::unistd::Uid::effective().is_root()
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Whether this machine has something that a test needs. CI demands it, so no test is skipped unseen.
pub fn available(what: &str, is_there: bool) -> bool {
    assert!(is_there || std::env::var_os("SAFEROOT_TEST_EVERYTHING").is_none(), "this run demands {what}");
    if !is_there {
        // Past the test harness's capture, so that it is seen.
        let _ = writeln!(std::io::stderr(), "skipped: this machine lacks {what}");
    }
    is_there
}
