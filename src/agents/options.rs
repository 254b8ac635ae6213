//! What an install records: the program, its roots and policy files, and the choices that only agents have.

use std::path::PathBuf;

use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};

use crate::sandbox::{Dotenv, Level};

/// A file of saferoot's own, with its text. It has none if this install does without it.
pub(crate) type OwnFile = (PathBuf, Option<String>);

/// What holds an agent's commands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Confine {
    At(Level),
    /// The agent's own sandbox. saferoot still starts the shell, to mask its output.
    ByAgent,
}

impl ValueEnum for Confine {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::At(Level::Full), Self::At(Level::Writes), Self::At(Level::None), Self::ByAgent]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::At(level) => level.to_possible_value(),
            Self::ByAgent => {
                Some(PossibleValue::new("agent").help("The sandbox of Claude Code or Codex, given the policy"))
            }
        }
    }
}

/// `install` passes these on to `hook` and `enter`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Args)]
pub(crate) struct Options {
    /// Make the repository, or else the folder, in which a session starts a root, also beside --root
    #[arg(long)]
    pub(crate) project_root: bool,
    /// Confine the agent's shell commands at this level and no other [default: the best that the kernel enforces]
    #[arg(long, value_name = "LEVEL", num_args = 0..=1, require_equals = true, default_missing_value = "full")]
    pub(crate) confine: Option<Confine>,
    /// Where that level cannot be had when a command starts, take the best that the kernel enforces
    #[arg(long, hide = true)]
    pub(crate) or_weaker: bool,
    #[command(flatten)]
    pub(crate) dotenv: Dotenv,
    /// From the global flag.
    #[arg(skip)]
    pub(crate) no_mask: bool,
}

impl Options {
    /// The level at which saferoot starts the agent's shell, if it does.
    pub(crate) fn level(self) -> Option<Level> {
        self.confine.map(|confine| if let Confine::At(level) = confine { level } else { Level::None })
    }

    pub(super) fn is_by_agent(self) -> bool {
        self.confine == Some(Confine::ByAgent)
    }

    /// Whether a command should meet a sandbox of anyone's.
    pub(super) fn has_sandbox(self) -> bool {
        self.confine.is_some_and(|confine| confine != Confine::At(Level::None))
    }

    pub(super) fn words(self) -> Vec<String> {
        let mut words = Vec::from_iter(self.project_root.then(|| "--project-root".to_owned()));
        words.extend(
            self.confine.and_then(|it| it.to_possible_value()).map(|it| format!("--confine={}", it.get_name())),
        );
        for (is_set, flag) in [
            (self.no_mask, "--no-mask"),
            (self.or_weaker, "--or-weaker"),
            (self.dotenv.is_shown, "--dotenv"),
            (self.dotenv.is_hidden, "--hide-dotenv"),
        ] {
            words.extend(is_set.then(|| flag.to_owned()));
        }
        words
    }

    pub(super) fn from_words(words: &[String]) -> Self {
        let has = |flag: &str| words.iter().any(|word| word == flag);
        let confine = words.iter().find_map(|word| Confine::from_str(word.strip_prefix("--confine=")?, false).ok());
        let dotenv = Dotenv { is_hidden: has("--hide-dotenv"), is_shown: has("--dotenv") };
        Self {
            project_root: has("--project-root"),
            confine,
            or_weaker: has("--or-weaker"),
            dotenv,
            no_mask: has("--no-mask"),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Setup {
    /// saferoot's program, then its `--root` and `--policy` flags, with absolute paths.
    pub(crate) command: Vec<String>,
    pub(crate) options: Options,
}

impl Setup {
    /// The command line of `hook` or `enter`.
    pub(super) fn words(&self, subcommand: &str, agent: &str) -> Vec<String> {
        [self.command.clone(), vec![subcommand.to_owned(), agent.to_owned()], self.options.words()].concat()
    }

    /// Reads the command line of `hook` back.
    pub(super) fn from_words(words: &[String], agent: &str) -> Option<Self> {
        let at = words.windows(2).position(|pair| pair == ["hook", agent]).filter(|&at| at > 0)?;
        Some(Self { command: words[..at].to_vec(), options: Options::from_words(&words[at + 2..]) })
    }

    pub(crate) fn program(&self) -> &str {
        self.command.first().map_or("", String::as_str)
    }

    /// What `flag` is given, each time that it is.
    pub(crate) fn values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.command.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].as_str())
    }

    pub(crate) fn has_root(&self) -> bool {
        self.options.project_root || self.values("--root").next().is_some()
    }
}
