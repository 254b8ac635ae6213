//! What to run, and how much the kernel is to enforce.

use std::fmt;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Serialize;

use crate::approvals::Outline;
use crate::project::Project;
use crate::sys;

/// Holds the id of the run that confines this process.
pub(super) const CONFINED_VARIABLE: &str = "SAFEROOT_CONFINED";
/// Where the shell leaves the folder that it ended in, inside the private temp folder.
const FOLDER_REPORT: &str = ".saferoot-folder-";

/// How much the kernel enforces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    /// Writes only in the safe roots, secrets hidden, protected paths read-only
    Full,
    /// Writes only in the safe roots, and secrets outside them hidden
    Writes,
    /// The approval alone
    None,
}

impl Level {
    /// The level for a command that was given none.
    pub(crate) const DEFAULT: Self = if Self::IS_ENFORCED { Self::Full } else { Self::None };
    /// Whether this system has any level but `none`.
    pub(crate) const IS_ENFORCED: bool = cfg!(target_os = "linux");
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

// Whether programs can read the project's dotenv files. With neither flag they can, unless a policy says no.
// clap would take a doc comment here for the description of `run`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::Args)]
pub(crate) struct Dotenv {
    /// Give programs a stand-in for each of the project's dotenv files
    #[arg(long = "hide-dotenv")]
    pub(crate) is_hidden: bool,
    /// Let programs read those files even where a policy says `dotenv = false`
    #[arg(long = "dotenv", conflicts_with = "is_hidden")]
    pub(crate) is_shown: bool,
}

#[derive(Clone)]
pub(crate) struct Invocation {
    /// One word is a shell command, and several are an argument list.
    pub(crate) words: Vec<String>,
    /// The command itself, if `words` are an agent's script around it.
    pub(crate) wrapped: Option<String>,
    pub(crate) level: Level,
    /// Nobody asked for that level, so a weaker one that the kernel enforces may take its place.
    pub(crate) or_weaker: bool,
    pub(crate) dotenv: Dotenv,
    /// The output is masked only because that is the default, so the caller may expect exact data.
    pub(crate) masks_unasked: bool,
    /// Paths that the caller opens for this command.
    pub(crate) allow_read: Vec<PathBuf>,
    pub(crate) allow_write: Vec<PathBuf>,
    /// Writes the folder that the shell ended in to descriptor 3.
    pub(crate) reports_folder: bool,
}

impl Invocation {
    pub(crate) fn new(words: Vec<String>, level: Level) -> Self {
        Self {
            words,
            wrapped: None,
            level,
            or_weaker: false,
            dotenv: Dotenv::default(),
            masks_unasked: false,
            allow_read: Vec::new(),
            allow_write: Vec::new(),
            reports_folder: false,
        }
    }

    /// Of the command itself, without an agent's script around it.
    pub(super) fn outline(&self, project: &Project) -> Outline {
        let meant = self.wrapped.as_ref().map_or(&self.words[..], std::slice::from_ref);
        Outline::of(&crate::text::shell_text(meant), project.environment())
    }

    pub(super) fn opens_dotenv(&self, project: &Project) -> bool {
        let is_wanted = self.dotenv.is_shown || project.policy().run.dotenv != Some(false);
        is_wanted && !self.dotenv.is_hidden
    }

    /// Commands are judged as bash reads them, so bash runs them where there is one.
    pub(super) fn command(&self, outline: &Outline) -> Command {
        let [script] = &self.words[..] else {
            let mut command = Command::new(self.words.first().map_or("", String::as_str));
            command.args(self.words.iter().skip(1));
            return command;
        };
        let places: &[&str] =
            if cfg!(windows) { &[r"C:\Program Files\Git\bin\bash.exe"] } else { &["/bin/bash", "/usr/bin/bash"] };
        let mut command = Command::new(places.iter().find(|shell| Path::new(shell).exists()).unwrap_or(&"sh"));
        // Starting bash takes longer than many programs do.
        let is_bare_program = !self.reports_folder && outline.plain_words.as_ref() == Some(&self.words);
        if is_bare_program
            && std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
                .any(|folder| folder.join(script).is_file())
        {
            return Command::new(script);
        }
        let report = format!(
            "saferoot_report=$TMPDIR/{FOLDER_REPORT}${CONFINED_VARIABLE}; trap 'pwd -P > \"$saferoot_report\"' EXIT\n"
        );
        command.args(["-c", "--", &format!("{}{script}", if self.reports_folder { &report } else { "" })]);
        command
    }
}

/// The command wrote the report, so it is passed on only if it is a plain file that names a folder.
pub(super) fn report_folder(temp: &Path, id: &str) -> io::Result<()> {
    let (temp, name) = (sys::open_root(temp)?, format!("{FOLDER_REPORT}{id}"));
    let text = io::read_to_string(sys::open_entry(&temp, name.as_ref())?.take(4097))?;
    temp.remove_file(name)?;
    let folder = text.strip_suffix('\n').filter(|folder| Path::new(folder).is_dir()).unwrap_or_default();
    std::fs::File::options().write(true).open("/dev/fd/3")?.write_all(folder.as_bytes())
}
