//! The commands that look at files.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::json;

use super::globals::any_path;
use super::output::{Exit, Output};
use crate::error::{At, Error, Failure, within_limit};
use crate::footer::{self, remark};
use crate::guard::content;
use crate::guard::search::Search;
use crate::guard::{FileInfo, FileKind, Guard, Reader};
use crate::text::{one_line, timestamp, utf8};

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

pub(super) fn run(guard: &Guard, command: Look, out: &mut Output) -> Result<Exit, Error> {
    match command {
        Look::Read { path, offset: 0 | 1, limit: None } if !out.json => {
            print_file(guard.open(&path)?, &path, out).at(&path)?
        }
        Look::Read { path, offset, limit } => {
            print_file(content::lines(guard, &path, offset, limit)?, &path, out).at(&path)?
        }
        Look::Ls { path } => {
            for entry in guard.list(path)? {
                let slash = if entry.kind == FileKind::Directory { "/" } else { "" };
                let mark = if entry.protected { "  [protected]" } else { "" };
                out.either(&entry, format_args!("{}{slash}{mark}", one_line(&entry.name)));
            }
        }
        Look::Info { path } => print_info(&guard.info(path)?, out),
        Look::Search(arguments) => search(guard, arguments, out)?,
    }
    Ok(Exit::DONE)
}

pub(super) fn keys(guard: &Guard, file: &Path, out: &mut Output) -> Result<Exit, Error> {
    crate::sandbox::require_real_file(guard.own_project(), file)?;
    let keys = guard.env_keys(file)?;
    if out.json {
        out.object(&keys)
    } else {
        out.bytes(keys.to_string().as_bytes())
    }
    Ok(Exit::DONE)
}

fn print_info(info: &FileInfo, out: &mut Output) {
    let object = json!({
        "path": info.path,
        "kind": info.kind,
        "bytes": info.bytes,
        "mode": format!("{:o}", info.mode),
        "created": info.created.map(timestamp),
        "modified": info.modified.map(timestamp),
        "accessed": info.accessed.map(timestamp),
    });
    if out.json {
        return out.object(&object);
    }
    for (name, value) in object.as_object().into_iter().flatten() {
        out.field(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
}

fn print_file(mut reader: Reader, path: &Path, out: &mut Output) -> Result<(), Failure> {
    if out.json {
        let mut bytes = Vec::new();
        reader.take(MAX_JSON_READ_BYTES + 1).read_to_end(&mut bytes)?;
        within_limit("a read as JSON (use --limit)", bytes.len() as u64, MAX_JSON_READ_BYTES)?;
        let content = String::from_utf8_lossy(&bytes);
        let lossy = content.as_bytes() != bytes;
        out.object(&json!({"path": utf8(path), "bytes": bytes.len(), "lossy": lossy, "content": content}));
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
    let mut search = if names {
        Search::names(pattern)
    } else if fixed_strings {
        Search::text(pattern)
    } else {
        Search::regex(pattern)
    };
    if let Some(glob) = glob {
        search = search.glob(glob);
    }
    let search = search.ignore_case(ignore_case).include_ignored(no_ignore).offset(offset).limit(limit);
    let found = guard.search(path, &search)?;
    let cwd = utf8(&guard.environment().cwd);
    for found in &found.matches {
        let path = one_line(found.path.strip_prefix(&cwd).unwrap_or(&found.path).as_str());
        match (found.line, &found.text) {
            (Some(line), Some(text)) => out.either(found, format_args!("{path}:{line}:{text}")),
            _ => out.either(found, path),
        }
    }
    if out.json {
        out.object(&json!({
            "count": found.matches.len(),
            "protected": found.protected,
            "next_offset": found.next_offset,
            "problems": found.problems,
        }));
        return Ok(());
    }
    for problem in &found.problems {
        out.aside(remark(format_args!("not searched: {problem}")));
    }
    if found.protected > 0 {
        out.aside(footer::skipped(found.protected));
    }
    if let Some(next) = found.next_offset {
        out.aside(remark(format_args!("there is more: continue with --offset {next}")));
    }
    Ok(())
}
