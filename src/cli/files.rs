//! The commands that look at files and change them.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::json;

use super::args::any_path;
use super::output::{Exit, Output, read_stdin};
use crate::error::{At, Code, Error, Failure, within_limit};
use crate::guard::{FileKind, Guard, MAX_DOTENV_BYTES, Reader, Search, WriteOptions};
use crate::receipt::{Action, Receipt};
use crate::text::{counted, one_line, split_ending, timestamp, utf8};
use crate::transform::Edit;
use crate::transform::patch::MAX_PATCH_BYTES;

const MAX_JSON_READ_BYTES: u64 = 16 << 20;

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Look {
    /// Print a file
    #[command(after_help = "Example:\n  saferoot read big.log --offset 1000 --limit 20")]
    Read {
        #[arg(value_parser = any_path())]
        path: PathBuf,
        /// The first line to print, counted from 1
        #[arg(long, value_name = "LINE", default_value_t = 1)]
        offset: u64,
        /// How many lines to print
        #[arg(long, value_name = "LINES")]
        limit: Option<u64>,
    },
    /// List a folder
    Ls {
        #[arg(default_value = ".", value_parser = any_path())]
        path: PathBuf,
    },
    /// Show a file's or folder's type, size, mode and times
    Info {
        #[arg(value_parser = any_path())]
        path: PathBuf,
    },
    /// Search file contents or names. Protected files are counted, never shown
    #[command(
        after_help = "Examples:\n  saferoot search 'fn \\w+' src --glob '*.rs'\n  saferoot search --names '*.toml'"
    )]
    Search(SearchArgs),
}

#[derive(Args)]
pub(super) struct SearchArgs {
    /// A regular expression, or with --names a glob
    pattern: String,
    #[arg(default_value = ".", value_parser = any_path())]
    path: PathBuf,
    /// Match file names instead of contents
    #[arg(long, conflicts_with_all = ["glob", "fixed_strings"])]
    names: bool,
    /// Search only the files that match this glob
    #[arg(long, short)]
    glob: Option<String>,
    /// Take the pattern as plain text
    #[arg(long, short = 'F')]
    fixed_strings: bool,
    /// Ignore letter case
    #[arg(long, short)]
    ignore_case: bool,
    /// Search .git and what .gitignore excludes, too
    #[arg(long)]
    no_ignore: bool,
    /// Skip this many matches
    #[arg(long, default_value_t = 0)]
    offset: usize,
    /// Print at most this many matches
    #[arg(long, default_value_t = 10_000)]
    limit: usize,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Change {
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
    /// Move a file or folder. Never overwrites
    Mv {
        #[arg(value_parser = any_path())]
        from: PathBuf,
        #[arg(value_parser = any_path())]
        to: PathBuf,
    },
    /// Delete a file, link or folder
    Rm {
        /// Delete a folder with all that it holds
        #[arg(short, long)]
        recursive: bool,
        #[arg(required = true, value_name = "PATH", value_parser = any_path())]
        paths: Vec<PathBuf>,
    },
    /// Make a folder and its parents
    Mkdir {
        #[arg(required = true, value_name = "PATH", value_parser = any_path())]
        paths: Vec<PathBuf>,
    },
    /// Change one key of a dotenv file without showing the file
    #[command(subcommand, after_help = "Example:\n  echo 8080 | saferoot env set .env.local PORT")]
    Env(Env),
}

#[derive(Subcommand)]
pub(super) enum Env {
    /// Set a key to the value on standard input
    Set { file: PathBuf, key: String },
    /// Remove a key
    Unset { file: PathBuf, key: String },
}

pub(super) fn look(guard: &Guard, command: Look, out: &mut Output) -> Result<Exit, Error> {
    match command {
        Look::Read { path, offset, limit } => {
            let reader = guard.open(&path)?.from_line(offset);
            print_file(limit.into_iter().fold(reader, Reader::at_most_lines), &path, out).at(&path)?;
        }
        Look::Ls { path } => {
            for entry in guard.list(path)? {
                let slash = if entry.kind == FileKind::Directory { "/" } else { "" };
                out.either(
                    &entry,
                    format_args!(
                        "{}{slash}{}",
                        one_line(&entry.name),
                        if entry.protected { "  [protected]" } else { "" }
                    ),
                );
            }
        }
        Look::Info { path } => {
            let info = guard.info(path)?;
            let object = json!({
                "path": info.path, "kind": info.kind, "bytes": info.bytes, "mode": format!("{:o}", info.mode),
                "created": info.created.map(timestamp), "modified": info.modified.map(timestamp), "accessed": info.accessed.map(timestamp),
            });
            match object.as_object().filter(|_| !out.json) {
                Some(fields) => fields.iter().for_each(|(name, value)| {
                    out.field(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned))
                }),
                None => out.object(&object),
            }
        }
        Look::Search(arguments) => search(guard, arguments, out)?,
    }
    Ok(Exit::DONE)
}

fn print_file(mut reader: Reader, path: &Path, out: &mut Output) -> Result<(), Failure> {
    if out.json {
        let mut bytes = Vec::new();
        reader.take(MAX_JSON_READ_BYTES + 1).read_to_end(&mut bytes)?;
        within_limit("a read as JSON (use --limit)", bytes.len() as u64, MAX_JSON_READ_BYTES)?;
        let content = String::from_utf8_lossy(&bytes);
        out.object(&json!({"path": utf8(path), "bytes": bytes.len(), "lossy": content.as_bytes() != bytes, "content": content}));
        return Ok(());
    }
    let mut buffer = vec![0; 64 << 10];
    while !out.is_closed() {
        match reader.read(&mut buffer)? {
            0 => break,
            filled => out.bytes(&buffer[..filled]),
        }
    }
    Ok(())
}

fn search(guard: &Guard, arguments: SearchArgs, out: &mut Output) -> Result<(), Error> {
    let SearchArgs { pattern, path, names, glob, fixed_strings, ignore_case, no_ignore, offset, limit } = arguments;
    let search = if names {
        Search::names(pattern)
    } else if fixed_strings {
        Search::text(pattern)
    } else {
        Search::regex(pattern)
    };
    let search = glob.into_iter().fold(search, Search::glob).ignore_case(ignore_case).include_ignored(no_ignore);
    let found = guard.search(path, &search.offset(offset).limit(limit))?;
    let cwd = utf8(&guard.environment().cwd);
    for found in &found.matches {
        let path = one_line(found.path.strip_prefix(&cwd).unwrap_or(&found.path).as_str());
        match (found.line, &found.text) {
            (Some(line), Some(text)) => out.either(found, format_args!("{path}:{line}:{text}")),
            _ => out.either(found, path),
        }
    }
    if out.json {
        out.object(&json!({"count": found.matches.len(), "protected": found.protected, "next_offset": found.next_offset, "problems": found.problems}));
        return Ok(());
    }
    found.problems.iter().for_each(|problem| out.aside(format_args!("[saferoot] not searched: {problem}")));
    if found.protected > 0 {
        out.aside(format_args!("[saferoot] {} skipped", counted(found.protected, "protected file")));
    }
    found
        .next_offset
        .iter()
        .for_each(|next| out.aside(format_args!("[saferoot] there is more: continue with --offset {next}")));
    Ok(())
}

/// Every outcome is a receipt, a broken policy included.
pub(super) fn change(guard: Result<Guard, Failure>, command: Change, out: &mut Output) -> Exit {
    crate::sys::allow_many_open_files();
    let path = match &command {
        Change::Write { path, .. } | Change::Edit { path, .. } | Change::Mv { to: path, .. } => path.clone(),
        Change::Env(Env::Set { file, .. } | Env::Unset { file, .. }) => file.clone(),
        Change::Rm { paths, .. } | Change::Mkdir { paths } => paths.first().cloned().unwrap_or_default(),
        Change::Patch { .. } => ".".into(),
    };
    let receipts = match guard {
        Ok(guard) => perform(&guard, command).unwrap_or_else(|failure| vec![guard.reject(&path, failure)]),
        Err(failure) => {
            let mut receipt = Receipt::new(Action::Write, &std::path::absolute(&path).unwrap_or(path));
            receipt.fail(failure);
            vec![receipt]
        }
    };
    out.receipts(&receipts)
}

fn perform(guard: &Guard, command: Change) -> Result<Vec<Receipt>, Failure> {
    let unless_dry = |dry_run: bool| if dry_run { guard.dry_run() } else { guard.clone() };
    Ok(match command {
        Change::Write { path, append, new, expect_sha256 } => {
            let options = expect_sha256
                .into_iter()
                .fold(WriteOptions::new().append(append).create_new(new), WriteOptions::expect_sha256);
            vec![guard.write_with(path, io::stdin().lock(), &options)]
        }
        Change::Edit { old, new, .. } if old.len() != new.len() => {
            return Err(Failure::new(Code::InvalidInput, "each --old needs one --new"));
        }
        Change::Edit { path, old, new, all, dry_run } => {
            let edits = old
                .into_iter()
                .zip(new)
                .map(|(old, new)| Edit::new(old.into_encoded_bytes(), new.into_encoded_bytes()));
            vec![unless_dry(dry_run).edit(path, &edits.map(|edit| edit.all_if(all)).collect::<Vec<_>>())]
        }
        Change::Patch { dry_run } => unless_dry(dry_run).patch(read_stdin("the patch", MAX_PATCH_BYTES)?),
        Change::Mv { from, to } => vec![guard.rename(from, to)],
        Change::Rm { recursive, paths } => {
            paths.iter().map(|path| if recursive { guard.remove_all(path) } else { guard.remove(path) }).collect()
        }
        Change::Mkdir { paths } => paths.iter().map(|path| guard.create_dir(path)).collect(),
        Change::Env(Env::Set { file, key }) => {
            let input = read_stdin("the value", MAX_DOTENV_BYTES)?;
            let value = str::from_utf8(split_ending(&input).0)
                .map_err(|_| Failure::new(Code::InvalidInput, "the value is not UTF-8 text"))?;
            vec![guard.set_env(file, &key, crate::text::without_bom(value))]
        }
        Change::Env(Env::Unset { file, key }) => vec![guard.unset_env(file, &key)],
    })
}
