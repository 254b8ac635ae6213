//! The commands that change files.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use super::globals::any_path;
use super::output::{Exit, Output, read_stdin};
use crate::error::{Code, Failure};
use crate::guard::change::{self, Change, Source};
use crate::guard::{Existing, Guard, WriteOptions};
use crate::text::{split_ending, without_bom};
use crate::transform::Edit;
use crate::transform::dotenv::MAX_DOTENV_BYTES;
use crate::transform::patch::MAX_PATCH_BYTES;

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum ChangeCommand {
    /// Write standard input to a file, atomically, and read it back
    #[command(after_help = "Example:\n  echo hello | saferoot write notes.txt")]
    Write {
        #[arg(value_parser = any_path())]
        path: PathBuf,
        /// Add to the end of the file
        #[arg(long)]
        append: bool,
        /// Fail if the file exists
        #[arg(long)]
        new: bool,
        /// Fail unless the file now has this hash
        #[arg(long, value_name = "HEX")]
        expect_sha256: Option<String>,
    },
    /// Replace text in a file. Repeat --old and --new for several edits in one write
    #[command(after_help = "Example:\n  saferoot edit app.toml --old 'port = 80' --new 'port = 8080'")]
    Edit {
        #[arg(value_parser = any_path())]
        path: PathBuf,
        /// The text to replace, which must occur once
        #[arg(long, required = true, allow_hyphen_values = true, value_name = "TEXT")]
        old: Vec<OsString>,
        /// What replaces it
        #[arg(long, required = true, allow_hyphen_values = true, value_name = "TEXT")]
        new: Vec<OsString>,
        /// Replace every occurrence
        #[arg(long)]
        all: bool,
        /// Show the diff and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Apply a V4A or unified patch from standard input, to all of its files or none
    #[command(after_help = "Example:\n  git diff main topic | saferoot patch")]
    Patch {
        /// Show the diff and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Move a file or folder to its whole new path
    Mv(Ends),
    /// Copy a file or folder to its whole new path
    Cp {
        #[command(flatten)]
        ends: Ends,
        /// Accepted from habit: a folder is always copied whole
        #[arg(short, short_alias = 'R', long)]
        recursive: bool,
    },
    /// Delete a file, link or folder
    Rm {
        /// Delete a folder with all that it holds
        #[arg(short, long)]
        recursive: bool,
        /// Keep no copy, as for what is too large for the journal. It is then gone for good
        #[arg(long)]
        no_undo: bool,
        #[arg(required = true, value_name = "PATH", value_parser = any_path())]
        paths: Vec<PathBuf>,
    },
    /// Make a folder and its parents
    Mkdir {
        #[arg(required = true, value_name = "PATH", value_parser = any_path())]
        paths: Vec<PathBuf>,
    },
    /// List or change the keys of a dotenv file without showing their values
    #[command(subcommand, after_help = "Example:\n  echo 8080 | saferoot env set .env.local PORT")]
    Env(Env),
}

#[derive(Args)]
pub(super) struct Ends {
    #[arg(value_parser = any_path())]
    from: PathBuf,
    #[arg(value_parser = any_path())]
    to: PathBuf,
    /// Replace a file that has the new name. A folder is never replaced
    #[arg(long, short = 'f', visible_aliases = ["force", "overwrite"])]
    replace: bool,
}

impl Ends {
    fn existing(&self) -> Existing {
        if self.replace { Existing::Replace } else { Existing::Keep }
    }
}

#[derive(Subcommand)]
pub(super) enum Env {
    /// Set a key to the value on standard input
    Set {
        file: PathBuf,
        key: String,
        /// Set it to this many random bytes, in hex, which nobody sees
        #[arg(long, value_name = "BYTES")]
        generate: Option<usize>,
    },
    /// Remove a key
    Unset { file: PathBuf, key: String },
    /// List the keys, which are empty, and which of the example file's are missing
    Keys { file: PathBuf },
}

/// Every outcome is a receipt, a broken policy included.
pub(super) fn run(guard: Result<Guard, Failure>, command: ChangeCommand, out: &mut Output) -> Exit {
    crate::sys::allow_many_open_files();
    let path = command.main_path().to_owned();
    let guard = match guard {
        Ok(guard) if command.is_dry_run() => guard.dry_run(),
        Ok(guard) if matches!(command, ChangeCommand::Rm { no_undo: true, .. }) => guard.without_undo(),
        Ok(guard) => guard,
        Err(failure) => return out.receipts(&[change::reject_unguarded(&path, failure)]),
    };
    let is_in_reach = match command {
        ChangeCommand::Env(_) => crate::sandbox::require_real_file(guard.own_project(), &path),
        _ => Ok(()),
    };
    match is_in_reach.and_then(|()| command.into_changes()) {
        Ok(changes) => {
            let receipts: Vec<_> = changes.into_iter().flat_map(|change| change::perform(&guard, change)).collect();
            out.receipts(&receipts)
        }
        Err(failure) => out.receipts(&[change::reject(&guard, &path, failure)]),
    }
}

impl ChangeCommand {
    /// The path that a footer names if the command gets no further.
    fn main_path(&self) -> &Path {
        match self {
            Self::Write { path, .. } | Self::Edit { path, .. } => path,
            Self::Mv(ends) | Self::Cp { ends, .. } => &ends.to,
            Self::Env(Env::Set { file, .. } | Env::Unset { file, .. } | Env::Keys { file }) => file,
            Self::Rm { paths, .. } | Self::Mkdir { paths } => &paths[0],
            Self::Patch { .. } => Path::new("."),
        }
    }

    fn is_dry_run(&self) -> bool {
        matches!(self, Self::Edit { dry_run: true, .. } | Self::Patch { dry_run: true })
    }

    fn into_changes(self) -> Result<Vec<Change>, Failure> {
        Ok(match self {
            Self::Write { path, append, new, expect_sha256 } => {
                let mut options = WriteOptions::new().append(append).create_new(new);
                if let Some(hash) = expect_sha256 {
                    options = options.expect_sha256(hash);
                }
                vec![Change::Write { path, content: Source::Stream(Box::new(io::stdin().lock())), options }]
            }
            Self::Edit { old, new, .. } if old.len() != new.len() => {
                return Err(Failure::new(Code::InvalidInput, "each --old needs one --new"));
            }
            Self::Edit { path, old, new, all, .. } => {
                let edit = |(old, new): (OsString, OsString)| {
                    Edit::new(old.into_encoded_bytes(), new.into_encoded_bytes()).all_if(all)
                };
                vec![Change::Edit { path, edits: old.into_iter().zip(new).map(edit).collect(), expected_sha256: None }]
            }
            Self::Patch { .. } => vec![Change::Patch(read_stdin("the patch", MAX_PATCH_BYTES)?)],
            Self::Mv(ends) => vec![Change::Move { existing: ends.existing(), from: ends.from, to: ends.to }],
            Self::Cp { ends, .. } => vec![Change::Copy { existing: ends.existing(), from: ends.from, to: ends.to }],
            Self::Rm { recursive: true, paths, .. } => paths.into_iter().map(Change::RemoveAll).collect(),
            Self::Rm { recursive: false, paths, .. } => paths.into_iter().map(Change::Remove).collect(),
            Self::Mkdir { paths } => paths.into_iter().map(Change::MakeFolder).collect(),
            Self::Env(Env::Keys { .. }) => Vec::new(),
            Self::Env(Env::Set { file, key, generate: Some(bytes) }) => {
                vec![Change::GenerateEnv { path: file, key, bytes }]
            }
            Self::Env(Env::Set { file, key, generate: None }) => {
                vec![Change::SetEnv { path: file, key, value: value_from_stdin()? }]
            }
            Self::Env(Env::Unset { file, key }) => vec![Change::UnsetEnv { path: file, key }],
        })
    }
}

fn value_from_stdin() -> Result<String, Failure> {
    let input = read_stdin("the value", MAX_DOTENV_BYTES)?;
    match str::from_utf8(split_ending(&input).0) {
        Ok(value) => Ok(without_bom(value).to_owned()),
        Err(_) => Err(Failure::new(Code::InvalidInput, "the value is not UTF-8 text")),
    }
}
