//! Judges a command's files by the policy that judges the file tools.

use std::path::{Path, PathBuf};

use path_clean::PathClean;

use super::disposable::temporary_folders;
use super::harmless::is_harmless;
use super::operands::{FileEffect, Use};
use crate::approvals::arguments::Arguments;
use crate::approvals::catalog::{self, DATA, Level};
use crate::approvals::findings::{Finding, Findings};
use crate::approvals::shell::Command;
use crate::approvals::word::{Word, path_from};
use crate::approvals::{Granted, fnmatch};
use crate::decision::{Access, Decision, Verdict};
use crate::resolve::{Expect, Resolver};
use crate::sys::Kind;

/// How many folders one command line's wildcards may list, and how many paths it may have judged.
const MOST_LISTINGS: usize = 1000;
const MOST_PATHS: usize = 50_000;
/// Stands in for a folder that cannot be known. Only rules that match anywhere apply beneath it.
const SOMEWHERE: &str = "/…";

pub(super) struct Paths<'a> {
    resolver: &'a Resolver,
    granted: &'a Granted,
    judged: usize,
    listings: usize,
    /// A change goes to a file that may not be read, so the command line may hold a secret.
    pub(super) writes_unseen: bool,
}

enum Objection {
    Rule(Decision),
    /// An unreadable file exists, and its content would be lost.
    Loss(Decision),
    Outside(Decision),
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

/// A short name, a stream or a final dot, as the command line itself spells it.
fn is_ambiguous(word: &Word) -> bool {
    let is_typed = word.written.is_none() && word.unknown_at.is_none() && !word.has_wildcard;
    is_typed
        && !word.text.eq_ignore_ascii_case("nul")
        && crate::policy::spelling::fault(word.text.as_bytes(), true).is_some()
}

impl<'a> Paths<'a> {
    pub(super) fn new(resolver: &'a Resolver, granted: &'a Granted) -> Self {
        Self { resolver, granted, judged: 0, listings: 0, writes_unseen: false }
    }

    /// Whether some path went unjudged.
    pub(super) fn is_exhausted(&self) -> bool {
        self.listings > MOST_LISTINGS || self.judged > MOST_PATHS
    }

    pub(super) fn inspect(&mut self, command: &Command, arguments: &Arguments<'_>, uses: &[Use], found: &mut Findings) {
        let position = found.command;
        for file in uses {
            found.command = position.filter(|_| !file.is_redirect());
            if cfg!(windows) && !command.is_remote && is_ambiguous(&file.word) {
                found.add("a path that Windows may read as another");
            }
            for objection in self.objections(command, file) {
                let mut finding = match objection {
                    Objection::Rule(refusal)
                        if is_harmless(self.resolver, command, arguments, uses, file, &refusal) =>
                    {
                        let detail =
                            format!("it would {} {}, and shows nothing secret", refusal.access, under_rule(&refusal));
                        asking("handle a protected file without showing it", detail, &refusal, refusal.access)
                    }
                    Objection::Rule(refusal) => by_rule(&refusal, file),
                    Objection::Loss(unreadable) => {
                        let detail = format!("it destroys what cannot be read in {}", under_rule(&unreadable));
                        asking("replace or delete an unreadable file", detail, &unreadable, Access::Write)
                    }
                    Objection::Outside(outside) => {
                        Finding::new(Level::Outside, outside.rule.as_deref().unwrap_or_default())
                            .because(format!("changes {outside}"))
                    }
                };
                finding.path = finding.path.filter(|_| self.is_here(command, &file.word));
                found.push(finding);
            }
        }
        found.command = position;
    }

    fn objections(&mut self, command: &Command, file: &Use) -> Vec<Objection> {
        let mut found = Vec::new();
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
            self.judge(&path, effect, is_here, file, &mut found);
            for name in arrivals.iter().filter_map(|source| source.file_name()) {
                self.judge(&path.join(name), file.effect, is_here, file, &mut found);
            }
        }
        found
    }

    /// Whether it is known where on this machine the word starts from.
    fn is_here(&self, command: &Command, word: &Word) -> bool {
        !command.is_remote && word.unknown_at != Some(0) && (command.cwd.is_some() || word.is_absolute())
    }

    /// The absolute paths that a word may stand for: itself, and what its wildcards match.
    fn meanings(&mut self, command: &Command, word: &Word) -> Vec<PathBuf> {
        let start = command.cwd.as_deref().filter(|_| word.unknown_at != Some(0)).unwrap_or(Path::new(SOMEWHERE));
        // Programs often expand a `~` that the shell left alone.
        let path = if word.text.starts_with("~/") {
            self.resolver.environment().absolute(word.text.as_ref())
        } else {
            path_from(start, &word.text)
        };
        let path = if is_stream(&path.clean()) { path } else { self.resolver.environment().absolute(&path) };
        let mut meanings =
            if word.has_wildcard && self.is_here(command, word) { self.matches(command, &path) } else { Vec::new() };
        if meanings.is_empty() {
            meanings.push(path);
        }
        meanings
    }

    pub(super) fn matches(&mut self, command: &Command, pattern: &Path) -> Vec<PathBuf> {
        // On Windows a first dot hides nothing from its own shells.
        let sees_dots = cfg!(windows) && command.is_in_windows_shell();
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
                (sees_dots || name.starts_with('.') || !entry.starts_with('.'))
                    && (entry == name || fnmatch::matches(&name, entry))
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

    fn judge(&mut self, path: &Path, effect: FileEffect, is_here: bool, file: &Use, found: &mut Vec<Objection>) {
        self.judged += 1;
        if is_stream(&path.clean()) || self.is_exhausted() {
            return;
        }
        let (access, expect) = match effect {
            FileEffect::Read => (Access::Read, Expect::Anything),
            FileEffect::Write | FileEffect::Replace => (Access::Write, Expect::Anything),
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
        let refusals =
            [&decision].into_iter().chain(&beneath).filter(|decision| decision.verdict == Verdict::Protected);
        found.extend(
            refusals.filter(|refusal| !(is_here && self.is_granted(resolved, refusal))).cloned().map(Objection::Rule),
        );
        if access == Access::Read {
            return;
        }
        self.writes_unseen |=
            self.resolver.policy().denial_of(resolved, effect == FileEffect::MakeFolder, Access::Read).is_some();
        if !is_here {
            return;
        }
        let destroys =
            matches!(effect, FileEffect::Replace | FileEffect::Remove) && decision.verdict != Verdict::Protected;
        if destroys && crate::sys::ambient_lstat(resolved).is_ok_and(|stat| stat.kind == Kind::File && stat.len > 0) {
            let unreadable = self.resolver.check(path, Access::Read, expect);
            found.extend((unreadable.verdict == Verdict::Protected).then_some(Objection::Loss(unreadable)));
        }
        found.extend(self.outside(resolved, &file.word).map(Objection::Outside));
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
        let mut scratch = temporary_folders(self.resolver);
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

fn by_rule(refusal: &Decision, file: &Use) -> Finding {
    let rule = refusal.rule.as_deref().unwrap_or_default();
    if refusal.access == Access::Read {
        return Finding::new(Level::Protected, rule).because(format!("prints or copies {refusal}"));
    }
    if refusal.locked {
        return Finding::new(Level::Protected, rule).because(format!("changes {refusal}"));
    }
    let detail = format!("changes {}. {}", under_rule(refusal), refusal.reason.as_deref().unwrap_or_default());
    let key = DATA.path_keys.get(&format!("{rule} {}", file.manner)).cloned();
    let key = key.unwrap_or_else(|| format!("change protected path ({rule})"));
    Finding { key, ..asking("change protected path", detail, refusal, Access::Write) }
}

fn under_rule(refusal: &Decision) -> String {
    format!(
        "{}, under rule {}",
        refusal.resolved.as_ref().unwrap_or(&refusal.path),
        refusal.rule.as_deref().unwrap_or_default()
    )
}

fn asking(key: &str, detail: String, refusal: &Decision, access: Access) -> Finding {
    let path = refusal.resolved.as_ref().map(|path| (path.clone().into_std_path_buf(), access));
    Finding { path, ..Finding::of(catalog::listed(key)).because(detail) }
}
