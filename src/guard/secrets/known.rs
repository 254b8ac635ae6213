//! Collects the values to mask, and follows changes to the files that hold them.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::resolve::{Disk, DotenvFiles, Lister, Resolver};
use crate::secrets::{Known, Masker, is_secret_name};
use crate::sys::{self, Kind, Stamp};
use crate::transform::dotenv::{self, Dialect, MAX_DOTENV_BYTES};

/// Shared by a guard's clones. Nothing is looked at until a masker is first asked for.
#[derive(Debug)]
pub(in crate::guard) struct KnownSecrets {
    resolver: Arc<Resolver>,
    last: Mutex<Option<Look>>,
}

#[derive(Debug)]
struct Look {
    found: DotenvFiles,
    stamps: Vec<Stamp>,
    known: Known,
    masker: Arc<Masker>,
}

impl KnownSecrets {
    pub(in crate::guard) fn new(resolver: Arc<Resolver>) -> Self {
        Self { resolver, last: Mutex::default() }
    }

    pub(in crate::guard) fn masker(&self) -> Arc<Masker> {
        self.look(|look| Arc::clone(&look.masker))
    }

    pub(super) fn known(&self) -> Known {
        self.look(|look| look.known.clone())
    }

    /// The files that the values come from.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.look(|look| look.found.files.clone())
    }

    fn look<T>(&self, take: impl FnOnce(&Look) -> T) -> T {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let look = self.look_again(last.take());
        take(last.insert(look))
    }

    /// Takes the first look with a lister that is quicker than the disk, unless it has been taken.
    pub(super) fn prime<L: Lister>(&self, lister: impl FnOnce() -> L) {
        self.last.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(|| self.first_look(&lister()));
    }

    fn first_look(&self, lister: &dyn Lister) -> Look {
        let found = self.resolver.dotenv_files(DotenvFiles::default(), lister);
        let (stamps, known) = self.read(&found);
        Look { found, stamps, masker: Arc::new(Masker::new(&known)), known }
    }

    fn look_again(&self, earlier: Option<Look>) -> Look {
        let Some(earlier) = earlier else { return self.first_look(&Disk) };
        let names = (earlier.found.files.clone(), earlier.found.examples.clone());
        let found = self.resolver.dotenv_files(earlier.found, &Disk);
        if (&found.files, &found.examples) == (&names.0, &names.1) && earlier.stamps.iter().all(Stamp::is_current) {
            return Look { found, ..earlier };
        }
        let (stamps, mut known) = self.read(&found);
        known.remember(&earlier.known);
        let masker = if known == earlier.known { earlier.masker } else { Arc::new(Masker::new(&known)) };
        Look { found, stamps, known, masker }
    }

    fn read(&self, found: &DotenvFiles) -> (Vec<Stamp>, Known) {
        let stamps = found.examples.iter().chain(&found.files).map(|path| Stamp::of(path)).collect();
        let mut known = Known::default();
        // An example that is another name for the real file would make all its values public.
        let is_own_file = |path: &&PathBuf| {
            sys::ambient_lstat(path).is_ok_and(|stat| stat.kind == Kind::File && stat.link_count == 1)
        };
        let is_linked_to = |path: &PathBuf| {
            found
                .files
                .iter()
                .any(|file| file.is_symlink() && dunce::canonicalize(file).is_ok_and(|real| real == *path))
        };
        for example in found.examples.iter().filter(is_own_file).filter(|path| !is_linked_to(path)) {
            for (key, value) in settings_in(example) {
                known.add_public(&key, &value);
            }
        }
        for (key, value) in found.files.iter().flat_map(|file| with_expansions(settings_in(file))) {
            known.add_hidden(&key, &value);
        }
        for (name, value) in &self.resolver.environment().vars {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
                && (is_secret_name(name) || (value.contains("://") && value.contains('@')))
            {
                known.add(name, value);
            }
        }
        (stamps, known)
    }
}

/// A file that this user cannot open has none: neither can the programs whose output is masked.
fn settings_in(path: &Path) -> Vec<(String, String)> {
    let mut bytes = Vec::new();
    // Opening a FIFO would wait for its writer.
    if path.is_file()
        && let Ok(file) = File::open(path)
    {
        let _ = file.take(MAX_DOTENV_BYTES).read_to_end(&mut bytes);
    }
    let mut settings = dotenv::values(&bytes, Dialect::of(path));
    // A file that holds one word and no key, as `master.key` does, is there for that secret.
    if let [(key, _)] = &mut settings[..]
        && key.is_empty()
    {
        *key = "SECRET".to_owned();
    }
    settings
}

/// Adds each value that names earlier keys as `${KEY}`, as a program gets it.
fn with_expansions(mut settings: Vec<(String, String)>) -> Vec<(String, String)> {
    let (mut values, mut expansions) = (HashMap::new(), Vec::new());
    for (key, value) in &settings {
        if let Some(whole) = expanded(value, &values) {
            expansions.extend((whole != *value).then(|| (key.clone(), whole.clone())));
            values.insert(key.as_str(), whole);
        }
    }
    settings.extend(expansions);
    settings
}

fn expanded(value: &str, earlier: &HashMap<&str, String>) -> Option<String> {
    /// A file could double a value with each line.
    const MAX_EXPANDED_BYTES: usize = 1024;
    let mut pieces = value.split("${");
    let mut whole = pieces.next()?.to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').filter(|_| whole.len() <= MAX_EXPANDED_BYTES)?;
        whole.extend([earlier.get(name)?, rest]);
    }
    (whole.len() <= MAX_EXPANDED_BYTES).then_some(whole)
}
