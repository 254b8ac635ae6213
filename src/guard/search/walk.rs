//! One search under way: a walk that hands files to a few threads, in batches.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};

use super::globs::{Choice, Selection};
use super::query::{Found, Match, Search};
use crate::decision::Access;
use crate::error::{Code, Error, Failure};
use crate::guard::secrets::Masking;
use crate::project::ignores::Ignores;
use crate::resolve::{Entry, Follow, Resolver, Target, Visit};
use crate::secrets::Masker;
use crate::sys::Kind;
use crate::text::{split_ending, utf8};

const MAX_SHOWN_BYTES: usize = 500;
const MAX_LINE_BYTES: usize = 8 << 20;
const MOST_THREADS: usize = 8;
const FILES_IN_A_BATCH: usize = 32;

pub(super) struct Searching<'a> {
    resolver: &'a Resolver,
    search: &'a Search,
    /// How many matches are enough.
    wanted: usize,
    /// The masked text is what is searched, so that no pattern can try out a value piece by piece.
    masker: Option<Arc<Masker>>,
    matched: AtomicUsize,
    /// Each batch's findings, by its number.
    batches: Mutex<Vec<(usize, Found)>>,
}

impl<'a> Searching<'a> {
    pub(super) fn new(resolver: &'a Resolver, search: &'a Search, wanted: usize, masker: Option<Arc<Masker>>) -> Self {
        Self { resolver, search, wanted, masker, matched: AtomicUsize::new(0), batches: Mutex::default() }
    }

    pub(super) fn list_names(&self, top: &Target) -> Result<Found, Error> {
        let mut matches = Vec::new();
        let found = self.walk(top, |entry| {
            if matches.len() < self.wanted {
                matches.push(Match { path: utf8(&entry.path), line: None, text: None });
            }
        })?;
        Ok(Found { matches, ..found })
    }

    pub(super) fn scan_file(&self, file: &File, path: &Path, matcher: &RegexMatcher) -> Found {
        let mut found = Found::default();
        self.scan(&mut searcher(), matcher, file, path, &mut found);
        found
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.search.cancel.load(Ordering::Relaxed)
    }

    /// Hands over each file that is to be searched, and counts the protected ones.
    fn walk(&self, top: &Target, mut take: impl FnMut(&Entry)) -> Result<Found, Error> {
        let working_directory = self.resolver.resolved(Path::new("."), Follow::All);
        let selection = Selection::new(self.search, top.path(), &working_directory)?;
        let mut ignores = (!self.search.include_ignored).then(|| Ignores::new(self.resolver, top.path()));
        let mut found = Found::default();
        let unreadable = self.resolver.walk(top, Access::Read, |entry, dir| {
            let choice = selection.choice(&entry.path, entry.kind == Kind::Folder);
            let is_wanted = choice != Choice::Excluded;
            found.protected += usize::from(is_wanted && entry.is_protected());
            if self.is_cancelled() {
                return Ok(Visit::Stop);
            }
            if !is_wanted
                || entry.is_protected()
                || ignores.as_mut().is_some_and(|ignores| ignores.excludes(entry, dir, choice == Choice::Named))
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
    pub(super) fn scan_tree(&self, top: &Target, matcher: &RegexMatcher) -> Result<Found, Error> {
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
                if !has_enough() {
                    batch.push(entry.clone());
                }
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
                match self.resolver.open_entry(&entry) {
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
        let file = UntilCancelled(file, &self.search.cancel);
        let searched = match self.masker.clone() {
            Some(masker) => searcher.search_reader(matcher, Masking::new(BufReader::new(file), masker), sink),
            None => searcher.search_reader(matcher, file, sink),
        };
        if let Err(error) = searched {
            let cause = if error.raw_os_error().is_some() {
                error.to_string()
            } else {
                "a line is longer than 8 MB".to_owned()
            };
            found.problems.push(Failure::new(Code::Io, cause).at(path).to_string());
        }
    }
}

fn searcher() -> Searcher {
    SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .line_number(true)
        .build()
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
