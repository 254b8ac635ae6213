//! Runs a command under the kernel's confinement, derived from the policy.

mod aftermath;
#[cfg(target_os = "linux")]
mod kernel;
mod plan;
#[cfg_attr(target_os = "linux", path = "supervise.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod platform;
mod site;

use std::fmt;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Command;

use serde::Serialize;

pub(crate) use self::plan::Plan;
use crate::error::{Code, Failure};
use crate::guard::Guard;
use crate::sys;

/// Where the shell leaves the folder that it ended in, inside the private temp folder.
const FOLDER_REPORT: &str = ".saferoot-folder";

/// How much the kernel enforces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    /// Writes only in the safe roots, secrets hidden, protected paths read-only
    Full,
    /// Writes only in the safe roots
    Writes,
    /// The approval alone
    None,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub(crate) struct Invocation {
    /// One word is a shell command, and several are an argument list.
    pub(crate) words: Vec<String>,
    pub(crate) level: Level,
    /// Writes the folder that the shell ended in to descriptor 3.
    pub(crate) reports_folder: bool,
}

/// Why a command did not start.
pub(crate) enum NotStarted {
    /// The level cannot be had.
    Unconfined(String),
    /// The program cannot be run.
    Program(io::Error),
    Failed(Failure),
}

impl From<Failure> for NotStarted {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Invocation {
    /// Commands are judged as bash reads them, so bash runs them where there is one.
    fn command(&self) -> Command {
        let [script] = &self.words[..] else {
            let mut command = Command::new(self.words.first().map_or("", String::as_str));
            command.args(self.words.iter().skip(1));
            return command;
        };
        let mut command = Command::new(
            ["/bin/bash", "/usr/bin/bash"].into_iter().find(|shell| Path::new(shell).exists()).unwrap_or("sh"),
        );
        let is_bare_program = !script.is_empty()
            && !self.reports_folder
            && script.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_-".contains(&byte));
        if is_bare_program
            && std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
                .any(|folder| folder.join(script).is_file())
        {
            return Command::new(script);
        }
        let report = format!("saferoot_report=$TMPDIR/{FOLDER_REPORT}; trap 'pwd -P > \"$saferoot_report\"' EXIT\n");
        command.args(["-c", "--", &format!("{}{script}", if self.reports_folder { &report } else { "" })]);
        command
    }

    pub(crate) fn plan(&self, guard: &Guard) -> Result<Plan, Failure> {
        Ok(Plan::new(self.level, &site::survey(guard, self, false)?, guard.resolver().policy()))
    }

    /// Runs the command and returns its status. `record` is called while the kernel is set up, since
    /// both mostly wait. Remarks for the user go to `tell`.
    pub(crate) fn run(
        &self,
        guard: &Guard,
        record: &(dyn Fn() + Sync),
        tell: &mut dyn FnMut(&str),
    ) -> Result<u8, NotStarted> {
        if self.level == Level::None {
            record();
            return platform::run_unconfined(self.command());
        }
        let site = site::survey(guard, self, true)?;
        let plan = Plan::new(self.level, &site, guard.resolver().policy());
        plan.scan_warning().iter().for_each(|warning| tell(warning));
        let mut temp = private_folder()?;
        let git_configs = aftermath::GitConfigs::watch(&plan, &self.words);
        let status = platform::run_confined(self.command(), &plan, temp.path(), &guard.environment().cwd, record)
            .map_err(|cause| self.with_remedy(guard, cause))?;
        temp.disable_cleanup(platform::has_background_jobs());
        if self.reports_folder {
            let _ = report_folder(temp.path());
        }
        aftermath::report_protected_changes(guard, &plan, &site.inventory, tell);
        if status != 0 || git_configs.were_attempted() {
            tell(&aftermath::hint(guard, &plan, git_configs.were_attempted()));
        }
        Ok(status)
    }

    fn with_remedy(&self, guard: &Guard, cause: NotStarted) -> NotStarted {
        let NotStarted::Unconfined(cause) = cause else { return cause };
        let offer = match if self.level == Level::Full && probe(guard, Level::Writes).is_ok() {
            Level::Writes
        } else {
            Level::None
        } {
            Level::Writes => "`--confine writes` limits writes, but hides no secret",
            _ => "`--confine none` only asks for approval",
        };
        NotStarted::Unconfined(format!("confinement level {} cannot be had: {cause}. On offer: {offer}.", self.level))
    }
}

/// In `/tmp` where that works, since `TMPDIR` may lie in the project.
fn private_folder() -> Result<tempfile::TempDir, Failure> {
    let create = |parent: &Path| {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        builder.prefix("saferoot-run-").tempdir_in(parent)
    };
    create(Path::new("/tmp"))
        .or_else(|_| create(&std::env::temp_dir()))
        .map_err(|error| Failure::new(Code::Io, format!("no temp folder can be made: {error}")))
}

/// The command wrote the report, so it is passed on only if it is a plain file that names a folder.
fn report_folder(temp: &Path) -> io::Result<()> {
    let text = io::read_to_string(sys::open_entry(&sys::open_root(temp)?, FOLDER_REPORT.as_ref())?.take(4097))?;
    let folder = text.strip_suffix('\n').filter(|folder| Path::new(folder).is_dir()).unwrap_or_default();
    std::fs::File::options().write(true).open("/dev/fd/3")?.write_all(folder.as_bytes())
}

/// Sets a level up in a throwaway child.
fn probe(guard: &Guard, level: Level) -> Result<(), String> {
    let invocation =
        Invocation { words: vec!["/bin/sh".to_owned(), "-c".to_owned(), ":".to_owned()], level, reports_folder: false };
    let (plan, temp) =
        invocation.plan(guard).and_then(|plan| Ok((plan, private_folder()?))).map_err(|failure| failure.to_string())?;
    match platform::run_confined(invocation.command(), &plan, temp.path(), Path::new("/"), &|| ()) {
        Err(NotStarted::Unconfined(cause)) => Err(cause),
        Err(NotStarted::Failed(failure)) => Err(failure.to_string()),
        _ => Ok(()),
    }
}

/// The strongest level that this machine gives, and why it gives no stronger one.
pub(crate) fn best_level(guard: &Guard) -> (Level, Option<String>) {
    match probe(guard, Level::Full) {
        Ok(()) => (Level::Full, None),
        Err(cause) => (if probe(guard, Level::Writes).is_ok() { Level::Writes } else { Level::None }, Some(cause)),
    }
}
