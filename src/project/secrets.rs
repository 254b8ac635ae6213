//! Collects the values to mask, and follows changes to the files that hold them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::Project;
use super::dotenv_files::{DotenvFiles, NEIGHBOURS_FILES};
use super::secret_files::secrets_in;
use crate::decision::Access;
use crate::secrets::{Known, Masker, is_secret_name};
use crate::sys::{self, Kind, StampedFile};
use crate::transform::dotenv::{self, Dialect, MAX_DOTENV_BYTES};

/// Nothing is looked at until a masker is first asked for.
#[derive(Debug, Default)]
pub(super) struct KnownSecrets {
    last: Mutex<Option<Search>>,
    /// The hidden files that a command has been allowed to read.
    credentials: Mutex<Vec<PathBuf>>,
}

#[derive(Debug)]
struct Search {
    found: DotenvFiles,
    stamps: Vec<StampedFile>,
    known: Known,
    masker: Arc<Masker>,
}

impl Project {
    /// Knows the dotenv files as they are now.
    pub(crate) fn masker(&self) -> Arc<Masker> {
        self.with_secrets(|search| Arc::clone(&search.masker))
    }

    /// Learns the values in those of these places that are hidden, since a command is about to read them.
    pub(crate) fn learn_credentials<'a>(&self, places: impl Iterator<Item = &'a PathBuf>) {
        let is_hidden = |place: &&PathBuf| self.policy().denial_of(place, place.is_dir(), Access::Read).is_some();
        let mut files = Vec::from_iter(places.filter(is_hidden).flat_map(|place| nearest_files(place)));
        // A dotenv file has been read as one.
        let is_other = |hit| !self.policy().is_dotenv(hit);
        files.retain(|file| self.policy().denial_of(file, false, Access::Read).is_some_and(is_other));
        self.secrets.credentials.lock().unwrap_or_else(PoisonError::into_inner).extend(files);
    }

    /// The key of the first secret in a file that an agent is about to read by itself.
    pub(crate) fn first_secret_in(&self, path: &Path) -> Option<String> {
        /// No agent attaches more of a file.
        const MAX_BYTES: u64 = 32 << 20;
        let mut content = Vec::new();
        File::open(path).ok()?.take(MAX_BYTES).read_to_end(&mut content).ok()?;
        self.masker().find(&crate::transform::encoding::as_text(&content)).first().map(|(_, key)| (*key).to_owned())
    }

    fn credentials(&self) -> Vec<PathBuf> {
        self.secrets.credentials.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn known_secrets(&self) -> Known {
        self.with_secrets(|search| search.known.clone())
    }

    /// Where the dotenv files really are. Only those whose values are known, and that no other rule hides.
    pub(crate) fn maskable_dotenv_files(&self) -> Vec<PathBuf> {
        let mut files = self.with_secrets(|search| search.found.files.clone());
        files.retain(|file| file.exists());
        if files.is_empty() {
            return files;
        }
        let resolver = self.resolver.opening_dotenv_files();
        files.iter().filter_map(|file| Some(resolver.open(file).ok()?.1.path().to_owned())).collect()
    }

    fn with_secrets<T>(&self, take: impl FnOnce(&Search) -> T) -> T {
        let mut last = self.secrets.last.lock().unwrap_or_else(PoisonError::into_inner);
        let search = self.search_again(last.take());
        crate::secrets::log_mask::add(&search.masker);
        take(last.insert(search))
    }

    fn search_again(&self, earlier: Option<Search>) -> Search {
        let Some(earlier) = earlier else {
            let found = self.dotenv_files(&DotenvFiles::default());
            let (stamps, known) = self.read_secrets(&found);
            return Search { found, stamps, masker: Arc::new(Masker::new(&known)), known };
        };
        let found = self.dotenv_files(&earlier.found);
        let has_same_names = found.files == earlier.found.files
            && found.examples == earlier.found.examples
            && found.others == earlier.found.others
            && earlier.stamps.len()
                == found.examples.len() + found.files.len() + found.others.len() + self.credentials().len();
        if has_same_names && earlier.stamps.iter().all(StampedFile::is_current) {
            return Search { found, ..earlier };
        }
        let (stamps, mut known) = self.read_secrets(&found);
        known.remember(&earlier.known);
        let masker = if known == earlier.known { earlier.masker } else { Arc::new(Masker::new(&known)) };
        Search { found, stamps, known, masker }
    }

    fn read_secrets(&self, found: &DotenvFiles) -> (Vec<StampedFile>, Known) {
        let credentials = self.credentials();
        let stamps = found
            .examples
            .iter()
            .chain(&found.files)
            .chain(&found.others)
            .chain(&credentials)
            .map(|path| StampedFile::of(path))
            .collect();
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
        for path in found.others.iter().chain(&credentials) {
            // A neighbour's example speaks for that project alone, and makes none of this one's values public.
            let mut placeholders = HashSet::new();
            if NEIGHBOURS_FILES.iter().any(|name| path.ends_with(name)) {
                let examples = [".env.example", ".env.sample"].map(|name| path.with_file_name(name));
                let examples = examples.iter().filter(is_own_file).filter(|_| !path.is_symlink());
                placeholders.extend(examples.flat_map(|example| settings_in(example)).map(|(_, value)| value));
            }
            for (key, value) in secrets_in(path, &content_of(path), credentials.contains(path)) {
                if !placeholders.contains(&value) {
                    known.add(&key, &value);
                }
            }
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

/// A file, or those in a folder. A tool keeps its credentials near the top, and its caches and logs further down.
fn nearest_files(place: &Path) -> Vec<PathBuf> {
    const MOST_ENTRIES: usize = 256;
    let (mut waiting, mut files) = (VecDeque::from([place.to_owned()]), Vec::new());
    for _ in 0..MOST_ENTRIES {
        let Some(path) = waiting.pop_front() else { break };
        waiting.extend(std::fs::read_dir(&path).into_iter().flatten().flatten().take(MOST_ENTRIES).map(|it| it.path()));
        if path.is_file() {
            files.push(path);
        }
    }
    files
}

/// A file that this user cannot open has none: neither can the programs whose output is masked.
fn content_of(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Opening a FIFO would wait for its writer.
    if path.is_file()
        && let Ok(file) = File::open(path)
    {
        let _ = file.take(MAX_DOTENV_BYTES).read_to_end(&mut bytes);
    }
    bytes
}

fn settings_in(path: &Path) -> Vec<(String, String)> {
    let mut settings = dotenv::values(&content_of(path), Dialect::of(path));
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
