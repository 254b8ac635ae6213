//! Judges a command's files by the policy that judges the file tools.

use std::path::{Path, PathBuf};

use path_clean::PathClean;
use rustc_hash::FxHashSet;

use super::operands::{FileEffect, Use};
use crate::approvals::catalog::{DATA, Level};
use crate::approvals::shell::Command;
use crate::approvals::word::Word;
use crate::approvals::{Findings, Granted, fnmatch};
use crate::decision::{Access, Decision, Verdict};
use crate::resolve::{Expect, Follow, Resolver};

/// How many folders one command line's wildcards may list, and how many paths it may have judged.
const MOST_LISTINGS: usize = 1000;
const MOST_PATHS: usize = 50_000;
/// How many protected paths a prompt names.
const MOST_NAMED: usize = 20;
/// Stands in for a folder that cannot be known. Only rules that match anywhere apply beneath it.
const SOMEWHERE: &str = "/…";

pub(in crate::approvals) struct Paths<'a> {
    resolver: &'a Resolver,
    granted: &'a Granted,
    /// Each path, what is done to it, and whether it is on this machine.
    judged: FxHashSet<(PathBuf, FileEffect, bool)>,
    listings: usize,
    /// A change goes to a file that may not be read, so the command line may hold a secret.
    pub(in crate::approvals) writes_unseen: bool,
    pub(in crate::approvals) protected_changes: Vec<PathBuf>,
}

fn is_stream(path: &Path) -> bool {
    [
        "/dev/null",
        "/dev/stdin",
        "/dev/stdout",
        "/dev/stderr",
        "/dev/tty",
        "/dev/zero",
        "/dev/fd",
        "/proc/self/fd",
        "/dev/tcp",
        "/dev/udp",
    ]
    .iter()
    .any(|stream| path.starts_with(stream))
}

impl<'a> Paths<'a> {
    pub(in crate::approvals) fn new(resolver: &'a Resolver, granted: &'a Granted) -> Self {
        Self {
            resolver,
            granted,
            judged: FxHashSet::default(),
            listings: 0,
            writes_unseen: false,
            protected_changes: Vec::new(),
        }
    }

    /// Whether some path went unjudged.
    pub(in crate::approvals) fn is_exhausted(&self) -> bool {
        self.listings > MOST_LISTINGS || self.judged.len() > MOST_PATHS
    }

    pub(in crate::approvals) fn inspect(&mut self, command: &Command, file: &Use, found: &mut Findings) {
        let is_here = self.is_here(command, &file.word);
        for path in self.meanings(command, &file.word) {
            let is_folder = !file.arrivals.is_empty()
                && (file.arrivals.len() > 1 || file.word.text.ends_with('/') || (is_here && path.is_dir()));
            let arrivals: Vec<PathBuf> =
                file.arrivals.iter().filter(|_| is_folder).flat_map(|source| self.meanings(command, source)).collect();
            let effect = if is_folder { FileEffect::MakeFolder } else { file.effect };
            // A key is no list of variables, and the shell's complaint would print it.
            if command.feeds_environment && !self.resolver.check(&path, Access::Read, Expect::File).locked {
                continue;
            }
            self.judge(&path, effect, is_here, file, found);
            for name in arrivals.iter().filter_map(|source| source.file_name()) {
                self.judge(&path.join(name), FileEffect::Write, is_here, file, found);
            }
        }
    }

    /// Whether it is known where on this machine the word starts from.
    fn is_here(&self, command: &Command, word: &Word) -> bool {
        !command.is_remote && word.unknown_at != Some(0) && (command.cwd.is_some() || word.text.starts_with('/'))
    }

    /// The absolute paths that a word may stand for: itself, and what its wildcards match.
    fn meanings(&mut self, command: &Command, word: &Word) -> Vec<PathBuf> {
        let start = command.cwd.as_deref().filter(|_| word.unknown_at != Some(0)).unwrap_or(Path::new(SOMEWHERE));
        // Programs often expand a `~` that the shell left alone.
        let path = if word.text.starts_with("~/") {
            self.resolver.environment().absolute(word.text.as_ref())
        } else {
            start.join(&word.text)
        };
        let mut meanings =
            if word.has_wildcard && self.is_here(command, word) { self.matches(&path) } else { Vec::new() };
        if meanings.is_empty() {
            meanings.push(path);
        }
        meanings
    }

    fn matches(&mut self, pattern: &Path) -> Vec<PathBuf> {
        let mut found = vec![PathBuf::new()];
        for part in pattern.components() {
            let name = part.as_os_str().to_string_lossy().replace("[^", "[!");
            if !name.contains(['*', '?', '[']) {
                for path in &mut found {
                    path.push(part);
                }
                continue;
            }
            self.listings += found.len();
            if self.is_exhausted() {
                return Vec::new();
            }
            let fits = |entry: &str| {
                (name.starts_with('.') || !entry.starts_with('.')) && (entry == name || fnmatch::matches(&name, entry))
            };
            let entries = found.iter().flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten());
            found = entries
                .filter(|entry| fits(&entry.file_name().to_string_lossy()))
                .map(|entry| entry.path())
                .take(MOST_PATHS + 1)
                .collect();
        }
        found.retain(|path| crate::sys::ambient_lstat(path).is_ok());
        found
    }

    fn judge(&mut self, path: &Path, effect: FileEffect, is_here: bool, file: &Use, found: &mut Findings) {
        if is_stream(&path.clean()) || self.is_exhausted() || !self.judged.insert((path.to_owned(), effect, is_here)) {
            return;
        }
        let (access, expect) = match effect {
            FileEffect::Read => (Access::Read, Expect::Anything),
            FileEffect::Write => (Access::Write, Expect::Anything),
            FileEffect::MakeFolder => (Access::Write, Expect::Folder),
            FileEffect::Remove if file.word.text.ends_with('/') => (Access::Write, Expect::Anything),
            FileEffect::Remove => (Access::Write, Expect::Entry),
        };
        let on_disk = is_here
            .then(|| self.resolver.check(path, access, expect))
            .filter(|decision| decision.verdict != Verdict::InvalidPath);
        let decision =
            on_disk.unwrap_or_else(|| self.resolver.check_name(path, effect == FileEffect::MakeFolder, access));
        let resolved = decision.resolved.as_ref().map_or(path, |resolved| resolved.as_std_path());
        let beneath = (effect == FileEffect::Remove).then(|| self.resolver.check_beneath(resolved, is_here)).flatten();
        for refusal in [&decision].into_iter().chain(&beneath).filter(|decision| decision.verdict == Verdict::Protected)
        {
            if is_here && self.is_granted(resolved, refusal) {
                continue;
            }
            if is_here && refusal.access == Access::Write && self.protected_changes.len() < MOST_NAMED {
                self.protected_changes.push(resolved.to_owned());
            }
            report(refusal, file, found);
        }
        if access == Access::Write {
            self.writes_unseen |=
                self.resolver.policy().denial_of(resolved, effect == FileEffect::MakeFolder, Access::Read).is_some();
            if is_here && let Some(outside) = self.outside(resolved, &file.word) {
                found.add_detailed(
                    Level::Outside,
                    outside.rule.as_deref().unwrap_or_default(),
                    format!("changes {outside}"),
                );
            }
        }
    }

    /// A locked credential may be granted to programs, but no command line gets to name it.
    fn is_granted(&self, resolved: &Path, refusal: &Decision) -> bool {
        let rule = refusal.rule.as_deref().unwrap_or_default();
        !refusal.locked && self.granted.lifts(self.resolver, resolved, refusal.access, rule, false)
    }

    fn outside(&self, resolved: &Path, word: &Word) -> Option<Decision> {
        if self.granted.paths(Access::Write).any(|granted| resolved.starts_with(granted)) {
            return None;
        }
        let outside = self.resolver.check_roots(resolved, Access::Write)?;
        let scratch = [Some(PathBuf::from("/tmp")), self.resolver.environment().path("TMPDIR")];
        let mut scratch = scratch.into_iter().flatten().map(|folder| self.resolver.resolved(&folder, Follow::All));
        // An unknown part could lead into a root, unless what is known has passed them all by.
        let may_lead_inside = word.unknown_at.is_some_and(|at| {
            let known = resolved.ancestors().nth(word.text[at..].matches('/').count() + 1).unwrap_or(Path::new("/"));
            let mut roots = self.resolver.roots().iter().flat_map(|roots| &roots.exact);
            roots.any(|root| root.starts_with(known))
        });
        (!may_lead_inside && !is_stream(resolved) && !scratch.any(|folder| resolved.starts_with(folder)))
            .then_some(outside)
    }
}

fn report(refusal: &Decision, file: &Use, found: &mut Findings) {
    let rule = refusal.rule.as_deref().unwrap_or_default();
    if refusal.access == Access::Read {
        found.add_detailed(Level::Protected, rule, format!("prints or copies {refusal}"));
    } else if refusal.locked {
        found.add_detailed(Level::Protected, rule, format!("changes {refusal}"));
    } else {
        let key = DATA
            .path_keys
            .get(&format!("{rule} {}", file.manner))
            .cloned()
            .unwrap_or_else(|| format!("change protected path ({rule})"));
        let reason = refusal.reason.as_deref().unwrap_or_default();
        found.add_detailed(Level::Ask, &key, format!("changes {}, under rule {rule}. {reason}", refusal.path));
    }
}
