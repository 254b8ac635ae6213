//! Search by name and by content.

mod ignores;

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use camino::Utf8PathBuf;
use globset::{GlobBuilder, GlobMatcher};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use serde::Serialize;

use self::ignores::Ignores;
use super::Guard;
use crate::decision::Access;
use crate::error::{Code, Error, Failure};
use crate::resolve::{Entry, Target, Visit};
use crate::sys::Kind;
use crate::text::{split_ending, utf8};

const DEFAULT_LIMIT: usize = 1000;
const MAX_LIMIT: usize = 100_000;
const MAX_OFFSET: usize = 1_000_000;
const MAX_SHOWN_BYTES: usize = 500;
const MAX_LINE_BYTES: usize = 8 << 20;
const MOST_THREADS: usize = 8;
const FILES_IN_A_BATCH: usize = 32;
const MOST_PROBLEMS: usize = 20;

/// What to search for.
///
/// ```
/// # let project = tempfile::tempdir()?;
/// # std::fs::write(project.path().join("a.rs"), "// TODO\n")?;
/// # std::fs::write(project.path().join(".env"), "TODO=secret\n")?;
/// let found = saferoot::Guard::from_env()?.search(&project, &saferoot::Search::regex("TODO"))?;
/// assert_eq!((found.matches.len(), found.protected), (1, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Search {
    /// The pattern, and whether it is a regex.
    content: Option<(String, bool)>,
    glob: Option<String>,
    ignore_case: bool,
    include_ignored: bool,
    offset: usize,
    limit: Option<usize>,
    cancel: Arc<AtomicBool>,
}

impl Search {
    /// Lines that match a regular expression, in ripgrep's syntax.
    pub fn regex(pattern: impl Into<String>) -> Self {
        Self { content: Some((pattern.into(), true)), ..Self::default() }
    }

    /// Lines that hold this text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: Some((text.into(), false)), ..Self::default() }
    }

    /// Files whose names match a glob. See [`Self::glob`].
    pub fn names(glob: impl Into<String>) -> Self {
        Self::default().glob(glob)
    }

    /// Metadata only at these files. With no `/` the glob is matched against the name, at any depth.
    /// A leading `!` selects the files that do not match.
    pub fn glob(self, glob: impl Into<String>) -> Self {
        Self { glob: Some(glob.into()), ..self }
    }

    /// Ignores letter case.
    pub fn ignore_case(self, ignore_case: bool) -> Self {
        Self { ignore_case, ..self }
    }

    /// Metadata in `.git` and in what `.gitignore` excludes, too.
    pub fn include_ignored(self, include_ignored: bool) -> Self {
        Self { include_ignored, ..self }
    }

    /// Skips this many matches, as [`Found::next_offset`] gives.
    pub fn offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// Returns at most this many matches. The default is 1,000.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Stops with [`Code::Cancelled`] once this flag is set.
    pub fn cancelled_by(self, cancel: Arc<AtomicBool>) -> Self {
        Self { cancel, ..self }
    }
}

/// One matching line, or one matching file.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Match {
    /// The absolute path.
    pub path: Utf8PathBuf,
    /// The line's number, from 1. Absent in a search by name.
    pub line: Option<u64>,
    /// The line, or 500 bytes of it around the match.
    pub text: Option<String>,
}

/// One page of matches, in order of path and line.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// The matches.
    pub matches: Vec<Match>,
    /// How many protected files and folders were passed over.
    pub protected: usize,
    /// The offset of the next page, if there is one.
    pub next_offset: Option<usize>,
    /// The first files and folders that could not be searched, and why.
    pub problems: Vec<String>,
}

/// Compiles a glob in which `*` stays within one name.
pub(crate) fn compile_glob(glob: &str, ignore_case: bool) -> Result<GlobMatcher, Failure> {
    let built = GlobBuilder::new(glob.strip_prefix("./").unwrap_or(glob))
        .literal_separator(true)
        .case_insensitive(ignore_case)
        .build();
    built.map(|glob| glob.compile_matcher()).map_err(|error| Failure::new(Code::InvalidInput, error.to_string()))
}

pub(crate) fn cancelled() -> Failure {
    Failure::new(Code::Cancelled, "the search was cancelled")
}

/// One search under way.
struct Hunt<'a> {
    guard: &'a Guard,
    search: &'a Search,
    /// One more than the page's end, to learn whether another page follows.
    wanted: usize,
    matched: AtomicUsize,
    /// Each batch's findings, by its number.
    batches: Mutex<Vec<(usize, Found)>>,
}

impl Guard {
    /// Searches a folder or a file, in parallel. Hidden files are searched. Links, binary files and
    /// what `.gitignore` excludes are not, and protected files are only counted.
    pub fn search(&self, path: impl AsRef<Path>, search: &Search) -> Result<Found, Error> {
        let limit = search.limit.unwrap_or(DEFAULT_LIMIT);
        if limit == 0 || limit > MAX_LIMIT || search.offset > MAX_OFFSET {
            return Err(Failure::new(
                Code::TooLarge,
                format!("the limit must be from 1 to {MAX_LIMIT}, and the offset at most {MAX_OFFSET}"),
            )
            .into());
        }
        let matcher = search.content.as_ref().map(|(pattern, is_regex)| {
            let mut builder = RegexMatcherBuilder::new();
            builder
                .fixed_strings(!is_regex)
                .case_insensitive(search.ignore_case)
                .multi_line(true)
                .crlf(true)
                .line_terminator(Some(b'\n'));
            builder.build(pattern).map_err(|error| {
                Failure::new(
                    Code::InvalidInput,
                    format!("bad pattern: {}", error.to_string().lines().last().unwrap_or_default()),
                )
            })
        });
        let matcher = matcher.transpose()?;
        let top = self.judge_existing(path.as_ref())?;
        let hunt = Hunt {
            guard: self,
            search,
            wanted: search.offset + limit + 1,
            matched: AtomicUsize::new(0),
            batches: Mutex::default(),
        };
        let mut found = Found::default();
        match (&matcher, top.kind()) {
            (Some(matcher), Some(Kind::Folder)) => found = hunt.scan_tree(&top, matcher)?,
            (Some(matcher), _) => {
                hunt.scan(&mut searcher(), matcher, &self.open_file(path.as_ref())?.0, top.path(), &mut found)
            }
            (None, _) => {
                let mut matches = Vec::new();
                found = hunt.walk(&self.judge_folder(path.as_ref())?, |entry| {
                    matches.extend((matches.len() < hunt.wanted).then(|| Match {
                        path: utf8(&entry.path),
                        line: None,
                        text: None,
                    }));
                })?;
                found.matches = matches;
            }
        }
        if search.cancel.load(Ordering::Relaxed) {
            return Err(cancelled().into());
        }
        found.next_offset = (found.matches.len() >= hunt.wanted).then_some(search.offset + limit);
        found.matches = found.matches.into_iter().skip(search.offset).take(limit).collect();
        found.problems.truncate(MOST_PROBLEMS);
        Ok(found)
    }
}

fn searcher() -> Searcher {
    SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .line_number(true)
        .build()
}

impl Hunt<'_> {
    fn is_cancelled(&self) -> bool {
        self.search.cancel.load(Ordering::Relaxed)
    }

    /// Hands over each file that is to be searched, and counts the protected ones.
    fn walk(&self, top: &Target, mut take: impl FnMut(&Entry)) -> Result<Found, Error> {
        let glob = self.search.glob.as_ref().map(|glob| {
            Ok::<_, Failure>((
                compile_glob(glob.strip_prefix('!').unwrap_or(glob), self.search.ignore_case)?,
                glob.contains('/'),
                glob.starts_with('!'),
            ))
        });
        let glob = glob.transpose()?;
        let mut ignores = (!self.search.include_ignored).then(|| Ignores::new(&self.guard.resolver, top.path()));
        let mut found = Found::default();
        let unreadable = self.guard.resolver.walk(top, Access::Read, |entry, dir| {
            let is_wanted = entry.kind == Kind::Folder
                || glob.as_ref().is_none_or(|(glob, has_slash, excludes)| {
                    *excludes
                        != match has_slash {
                            true => entry.path.strip_prefix(top.path()).is_ok_and(|relative| glob.is_match(relative)),
                            false => entry.path.file_name().is_some_and(|name| glob.is_match(name)),
                        }
                });
            found.protected += usize::from(is_wanted && entry.is_protected());
            if self.is_cancelled() {
                return Ok(Visit::Stop);
            }
            if !is_wanted
                || entry.is_protected()
                || ignores.as_mut().is_some_and(|ignores| ignores.excludes(entry, dir))
            {
                return Ok(Visit::Skip);
            }
            if entry.kind == Kind::File {
                take(entry);
            }
            Ok(Visit::Enter)
        })?;
        found.problems = unreadable.iter().map(Failure::to_string).collect();
        Ok(found)
    }

    /// Batches are taken in order and always finished, so the matches are a prefix of all there are.
    fn scan_tree(&self, top: &Target, matcher: &RegexMatcher) -> Result<Found, Error> {
        let (sender, receiver) = mpsc::sync_channel::<(usize, Vec<Entry>)>(256);
        let receiver = Mutex::new(receiver);
        let has_enough = || self.matched.load(Ordering::Relaxed) >= self.wanted;
        let next_batch = || {
            let receiver = receiver.lock().unwrap_or_else(PoisonError::into_inner);
            receiver.iter().find(|_| !has_enough() && !self.is_cancelled())
        };
        let mut found = std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS) {
                scope.spawn(|| self.scan_batches(std::iter::from_fn(next_batch), &matcher.clone()));
            }
            let (mut batch, mut numbers) = (Vec::new(), 0..);
            let mut send = move |batch: Vec<Entry>| drop(sender.send((numbers.next().unwrap_or(0), batch)));
            let found = self.walk(top, |entry| {
                batch.extend((!has_enough()).then(|| entry.clone()));
                if batch.len() == FILES_IN_A_BATCH {
                    send(std::mem::take(&mut batch));
                }
            });
            send(batch);
            found
        })?;
        let mut batches = std::mem::take(&mut *self.batches.lock().unwrap_or_else(PoisonError::into_inner));
        batches.sort_by_key(|(number, _)| *number);
        for (_, batch) in batches {
            found.matches.extend(batch.matches);
            found.problems.extend(batch.problems);
            found.protected += batch.protected;
        }
        Ok(found)
    }

    fn scan_batches(&self, batches: impl Iterator<Item = (usize, Vec<Entry>)>, matcher: &RegexMatcher) {
        let mut searcher = searcher();
        for (number, entries) in batches {
            let mut found = Found::default();
            for entry in entries {
                match self.guard.resolver.open_entry(&entry) {
                    Ok(Some(file)) => self.scan(&mut searcher, matcher, &file, &entry.path, &mut found),
                    Ok(None) => found.protected += 1,
                    Err(failure) => found.problems.push(failure.at(&entry.path).to_string()),
                }
            }
            self.matched.fetch_add(found.matches.len(), Ordering::Relaxed);
            self.batches.lock().unwrap_or_else(PoisonError::into_inner).push((number, found));
        }
    }

    fn scan(&self, searcher: &mut Searcher, matcher: &RegexMatcher, file: &File, path: &Path, found: &mut Found) {
        if found.matches.len() >= self.wanted {
            return;
        }
        let sink = sinks::Bytes(|number, line| {
            found.matches.push(Match {
                path: utf8(path),
                line: Some(number),
                text: Some(excerpt(split_ending(line).0, matcher)),
            });
            Ok(found.matches.len() < self.wanted)
        });
        if let Err(error) = searcher.search_reader(matcher, UntilCancelled(file, &self.search.cancel), sink) {
            let cause = if error.raw_os_error().is_some() {
                error.to_string()
            } else {
                "a line is longer than 8 MB".to_owned()
            };
            found.problems.push(Failure::new(Code::Io, cause).at(path).to_string());
        }
    }
}

struct UntilCancelled<'a>(&'a File, &'a AtomicBool);

impl std::io::Read for UntilCancelled<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.1.load(Ordering::Relaxed) { Ok(0) } else { self.0.read(buffer) }
    }
}

fn excerpt(line: &[u8], matcher: &RegexMatcher) -> String {
    if line.len() <= MAX_SHOWN_BYTES {
        return String::from_utf8_lossy(line).into_owned();
    }
    let start = matcher.find(line).ok().flatten().map_or(0, |found| found.start().saturating_sub(MAX_SHOWN_BYTES / 5));
    let end = line.len().min(start + MAX_SHOWN_BYTES);
    let mark = |is_cut: bool| if is_cut { "…" } else { "" };
    format!(
        "{}{}{}",
        mark(start > 0),
        String::from_utf8_lossy(&line[start..end]).trim_matches('\u{fffd}'),
        mark(end < line.len())
    )
}
