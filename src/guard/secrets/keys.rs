//! Lists the keys of a dotenv file that may not be read.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use camino::Utf8PathBuf;
use serde::Serialize;

use crate::change::read_at_most;
use crate::error::{At, Error};
use crate::footer::remark;
use crate::guard::Guard;
use crate::text::{one_line, utf8};
use crate::transform::dotenv::{self, Dialect, Keys, MAX_DOTENV_BYTES};

const MOST_LINES_NAMED: usize = 10;

/// What a dotenv file sets, with no part of any value. `Display` gives a key a line.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct EnvKeys {
    /// The absolute, resolved path.
    pub path: Utf8PathBuf,
    /// The keys, in the file's order.
    pub keys: Vec<String>,
    /// Those of the keys whose value is empty.
    pub empty: Vec<String>,
    /// The example file beside it, such as `.env.example`.
    pub example: Option<Utf8PathBuf>,
    /// The keys that the example has and this file lacks.
    pub missing: Vec<String>,
    /// The numbers of the lines that are left out, since they could be part of a value.
    pub unclear_lines: Vec<usize>,
}

impl Guard {
    /// Lists the keys of a dotenv or `.envrc` file, which need not be readable.
    ///
    /// # Errors
    /// A refusal, if any rule but those for a project's dotenv files hides it.
    pub fn env_keys(&self, file: impl AsRef<Path>) -> Result<EnvKeys, Error> {
        let file = file.as_ref();
        let opened = self.resolver.opening_dotenv_files().open(file);
        let (content, target) = opened.inspect_err(|error| self.committer.record_refusal(error))?;
        let bytes = read_at_most(content, target.existing()?.len, MAX_DOTENV_BYTES).at(file)?;
        let Keys { listed, unclear_lines } = dotenv::keys(&bytes, Dialect::of(target.path()));
        let (example, wanted) = self.example_for(file).unzip();
        let present: HashSet<&String> = listed.iter().map(|(key, _)| key).collect();
        Ok(EnvKeys {
            path: utf8(target.path()),
            keys: listed.iter().map(|(key, _)| key.clone()).collect(),
            empty: listed.iter().filter(|(_, is_empty)| *is_empty).map(|(key, _)| key.clone()).collect(),
            example,
            missing: wanted
                .unwrap_or_default()
                .listed
                .into_iter()
                .map(|(key, _)| key)
                .filter(|key| !present.contains(key))
                .collect(),
            unclear_lines,
        })
    }

    /// The file's own example, as `.env.test.example`, or else its folder's.
    fn example_for(&self, file: &Path) -> Option<(Utf8PathBuf, Keys)> {
        let patterns = self.resolver.policy().dotenv_examples();
        let own_name = file.file_name()?.to_string_lossy();
        let own = patterns.iter().filter_map(|pattern| Some(format!("{own_name}{}", pattern.split_once('*')?.1)));
        let shared = patterns.iter().filter(|pattern| !pattern.contains('*')).map(|name| (*name).to_owned());
        own.chain(shared).find_map(|name| {
            let (content, target) = self.resolver.open(&file.with_file_name(name)).ok()?;
            let bytes = read_at_most(content, 0, MAX_DOTENV_BYTES).ok()?;
            Some((utf8(target.path()), dotenv::keys(&bytes, Dialect::of(target.path()))))
        })
    }
}

impl fmt::Display for EnvKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let empty: HashSet<&String> = self.empty.iter().collect();
        for key in &self.keys {
            writeln!(f, "{}{}", one_line(key), if empty.contains(key) { "  (empty)" } else { "" })?;
        }
        let example = self.example.as_ref().and_then(|path| path.file_name()).unwrap_or_default();
        for key in &self.missing {
            writeln!(f, "{}  (missing; {} has it)", one_line(key), one_line(example))?;
        }
        if !self.unclear_lines.is_empty() {
            let numbers: Vec<_> = self.unclear_lines.iter().take(MOST_LINES_NAMED).map(usize::to_string).collect();
            let more = if self.unclear_lines.len() > numbers.len() { ", …" } else { "" };
            let cause = "left out, since they could be part of a value";
            writeln!(f, "{}", remark(format_args!("unclear lines are {cause}: {}{more}", numbers.join(", "))))?;
        }
        Ok(())
    }
}
