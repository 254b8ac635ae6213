//! Turns policy files into rules and a matcher.

use std::ops::Range;
use std::path::{Path, PathBuf};

use path_clean::PathClean;
use toml::Spanned;

use super::anchors::{Anchor, Anchors, split_anchor};
use super::file::{Document, Origin, Relax, RuleEntry, Source};
use super::matcher::{Accesses, Applies, End, Hit, Matcher, NodeId, ROOT};
use super::{BUILT_IN, Commands, IgnoreFile, Loosening, Policy, Rule, RunGrants, typos};
use crate::decision::Access;

use crate::error::Failure;

const DEFAULT_REMEDY: &str = "Ask the user to make this change.";
const DEFAULT_READ_REMEDY: &str = "Ask the user for what you need from it.";

struct Compiler<'a> {
    anchors: &'a Anchors,
    sources: &'a [Source],
    matcher: Matcher,
    rules: Vec<Rule>,
    warnings: Vec<String>,
    /// How many of `rules` are built in. Those come first.
    built_in_rules: usize,
    /// Which of `rules` are the user's own.
    users_rules: Range<usize>,
    home: NodeId,
    hermes: NodeId,
}

/// Policy files that have been parsed, and wait to be told where their anchors are.
#[derive(Default)]
pub(crate) struct Draft {
    sources: Vec<Source>,
    /// One for each source. A fault waits for its turn, so that the first file's is the one reported.
    documents: Vec<Result<Document, Failure>>,
}

impl Draft {
    /// The built-in rules with `overlays` added.
    pub(crate) fn new(overlays: Vec<Source>) -> Self {
        let mut sources = vec![Source::new(Origin::BuiltIn, BUILT_IN)];
        sources.extend(overlays);
        Self { documents: sources.iter().map(Source::parse).collect(), sources }
    }

    /// The variables that patterns start with, as written or as repaired.
    pub(crate) fn variables(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (source, document) in self.sources.iter().zip(&self.documents) {
            let rules = document.iter().flat_map(|document| &document.rule);
            let patterns = rules.flat_map(|rule| rule.paths.iter().chain(&rule.except).chain(&rule.except_files));
            for text in patterns.map(Spanned::get_ref).filter(|text| text.contains(['$', '%'])) {
                let repairs = if matches!(source.origin, Origin::BuiltIn) { Vec::new() } else { typos::repairs(text) };
                for reading in repairs.iter().chain([text]) {
                    if let Some((Anchor::Variable(name), _)) = split_anchor(reading) {
                        names.push(name.to_owned());
                    }
                }
            }
        }
        names
    }

    pub(crate) fn compile(self, anchors: &Anchors) -> Result<Policy, Failure> {
        let sources = &self.sources;
        let mut compiler = Compiler::new(sources, anchors);
        let mut relaxations = Vec::new();
        let mut masks = false;
        let (mut run, mut users_run) = (RunGrants::default(), RunGrants::default());
        let (mut commands, mut loosenings) = (Commands::default(), Vec::<Loosening>::new());
        for (source, document) in sources.iter().zip(self.documents) {
            let document = document?;
            // `--policy` may name a file that was also found.
            let is_new = |new: &Loosening| loosenings.iter().all(|known| known.file != new.file);
            let loosening = Loosening::of(source, &document).filter(is_new);
            loosenings.extend(loosening);
            masks |= document.secrets.mask;
            for entry in document.rule {
                compiler.add_entry(source, entry)?;
            }
            commands.add(source, document.commands);
            if source.is_users() {
                users_run = document.run.clone();
                compiler.users_rules = compiler.built_in_rules..compiler.rules.len();
            }
            if source.may_loosen() {
                relaxations.extend(document.relax.into_iter().map(|relax| (source, relax)));
                run.add(document.run);
            } else if document.run.dotenv == Some(false) {
                run.dotenv = Some(false);
            }
        }
        for (source, relax) in relaxations {
            compiler.relax(source, &relax)?;
        }
        let files = sources.iter().flat_map(Source::files).collect();
        let named = sources.iter().filter(|source| matches!(source.origin, Origin::Named(..)));
        let named_files = named.filter_map(|source| source.origin.path().cloned()).collect();
        Ok(Policy {
            named_files,
            rules: compiler.rules,
            warnings: compiler.warnings,
            matcher: compiler.matcher,
            run,
            users_run,
            commands,
            loosenings,
            masks,
            files,
        })
    }
}

impl<'a> Compiler<'a> {
    fn new(sources: &'a [Source], anchors: &'a Anchors) -> Self {
        let mut matcher = Matcher::new();
        let (home, hermes) = (matcher.add_node(), matcher.add_node());
        for (places, shared) in [(&anchors.homes, home), (&anchors.hermes_homes, hermes)] {
            for place in places {
                let node = matcher.add_place(&place.clean());
                matcher.graft(node, shared);
            }
        }
        // How Hermes nests its folders: a profile is a Hermes home, and each may hold a home.
        for (from, layout, to) in [(home, ".hermes", hermes), (hermes, "profiles/*", hermes), (hermes, "home", home)] {
            if let Ok(node) = matcher.add_pattern(from, layout, Accesses::ALL) {
                matcher.graft(node, to);
            }
        }
        Self {
            anchors,
            sources,
            matcher,
            rules: Vec::new(),
            warnings: Vec::new(),
            built_in_rules: 0,
            users_rules: 0..0,
            home,
            hermes,
        }
    }

    /// An ignore file's patterns make a rule of their own, so that its `!` cannot lift the entry's `paths`.
    fn add_entry(&mut self, source: &Source, entry: RuleEntry) -> Result<(), Failure> {
        let named = entry.paths_from.as_ref().map(Spanned::get_ref);
        if let Some(file) = source.ignore_files.iter().find(|file| Some(&file.name) == named) {
            let origin = source.origin.at(file.path.clone());
            let (paths, negations) = self.add_ignore_file(&origin, file, &entry);
            self.add_rule(source, RuleEntry { paths: Vec::new(), ..entry.clone() })?;
            if let Some(rule) = self.rules.last_mut() {
                rule.paths = paths;
                rule.except.extend(negations);
                rule.source = origin.label();
            }
        }
        if entry.paths.is_empty() { Ok(()) } else { self.add_rule(source, entry) }
    }

    /// Adds the patterns of the rule that comes next. Returns them, and the negations.
    fn add_ignore_file(&mut self, origin: &Origin, file: &IgnoreFile, entry: &RuleEntry) -> (Vec<String>, Vec<String>) {
        let (mut paths, mut negations) = (Vec::new(), Vec::new());
        for line in file.lines() {
            let applies = match (line.text.ends_with('/'), entry.kind) {
                (true, _) => Applies::Folders,
                (false, Some(_)) => Applies::Files,
                (false, None) => Applies::Always,
            };
            let hit = Hit { rule: self.rules.len(), pattern: paths.len(), is_system_folder: false };
            let end = End { hit, applies, is_exception: line.is_negation, is_negation: line.is_negation };
            let denies = if line.is_negation { Accesses::default() } else { Accesses::of(&entry.deny) };
            let pattern = line.pattern();
            // Git passes over a line that it cannot read, and the file is other programs' too.
            if self
                .starts(origin, &pattern)
                .and_then(|(starts, rest)| self.add_from(starts, rest, end, denies))
                .is_err()
            {
                self.warnings.push(format!("{}: line {}: this pattern cannot match", origin.label(), line.number));
            }
            if line.is_negation { &mut negations } else { &mut paths }.push(line.text.to_owned());
        }
        (paths, negations)
    }

    fn add_rule(&mut self, source: &Source, entry: RuleEntry) -> Result<(), Failure> {
        let denies = Accesses::of(&entry.deny);
        let applies = if entry.kind.is_some() { Applies::Files } else { Applies::Always };
        let lists = [
            (&entry.paths, applies, false),
            (&entry.except, Applies::Always, true),
            (&entry.except_files, Applies::Files, true),
        ];
        for (patterns, applies, is_exception) in lists {
            for (index, pattern) in patterns.iter().enumerate() {
                let text = pattern.get_ref().as_str();
                let is_system_folder =
                    matches!(source.origin, Origin::BuiltIn) && text.starts_with('/') && !denies.has(Access::Read);
                let end = End {
                    hit: Hit { rule: self.rules.len(), pattern: index, is_system_folder },
                    applies,
                    is_exception,
                    is_negation: false,
                };
                let denies = if is_exception { Accesses::default() } else { denies };
                self.add_pattern(&source.origin, text, end, denies)
                    .map_err(|cause| source.fault(pattern.span().start, &format!("bad pattern {text:?}: {cause}")))?;
                if !matches!(source.origin, Origin::BuiltIn)
                    && let Some(warning) = self.repair(&source.origin, text, end, denies)
                {
                    self.warnings.push(source.fault(pattern.span().start, &warning).to_string());
                }
            }
        }
        let plain = |patterns: Vec<Spanned<String>>| patterns.into_iter().map(Spanned::into_inner);
        self.rules.push(Rule {
            id: entry.id.into_inner(),
            paths: plain(entry.paths).collect(),
            except: plain(entry.except).chain(plain(entry.except_files)).collect(),
            deny: entry.deny,
            locked: entry.locked,
            reason: entry.reason,
            remedy: entry.remedy,
            source: source.origin.label(),
        });
        if matches!(source.origin, Origin::BuiltIn) {
            self.built_in_rules = self.rules.len();
        }
        Ok(())
    }

    /// Adds what a mistyped pattern plainly means to what it says, and returns a warning of it.
    /// An exception is only warned of, since repairing it would take a protection away.
    fn repair(&mut self, origin: &Origin, text: &str, end: End, denies: Accesses) -> Option<String> {
        let repairs = typos::repairs(text);
        let readings = if repairs.is_empty() { vec![text.to_owned()] } else { repairs.clone() };
        let mut doubt = readings.iter().find_map(|reading| typos::suspicion(reading)).map(str::to_owned);
        for reading in &readings {
            if let Some((Anchor::Variable(name), _)) = split_anchor(reading).filter(|_| !reading.starts_with("${"))
                && self.anchors.variables.get(name).is_none_or(Vec::is_empty)
                && name != "hermes"
            {
                doubt = Some(format!("{name} is not set"));
            }
        }
        if end.is_exception && !repairs.is_empty() {
            return Some(format!("the exception {text:?} may never match; write {repairs:?}"));
        }
        for repaired in &repairs {
            doubt = self.add_pattern(origin, repaired, end, denies).err().or(doubt);
        }
        match doubt {
            Some(cause) => Some(format!("the pattern {text:?} may never match: {cause}")),
            None => {
                (!repairs.is_empty()).then(|| format!("the pattern {text:?} is also read as {repairs:?}; write it so"))
            }
        }
    }

    fn add_pattern(&mut self, origin: &Origin, text: &str, mut end: End, denies: Accesses) -> Result<(), String> {
        if text.trim().is_empty() {
            return Err("it is empty".to_owned());
        }
        if text.starts_with('!') {
            return Err("list exceptions under `except`".to_owned());
        }
        if text.ends_with('/') && end.applies == Applies::Always {
            end.applies = Applies::Folders;
        }
        let text = text.trim_end_matches('/');
        let anchor = split_anchor(text);
        // `$NAME` and `%NAME%` can also be a folder's real name.
        if anchor.is_none() || !(text.starts_with('~') || text.starts_with("${")) {
            let (starts, rest) = self.starts(origin, text)?;
            self.add_from(starts, rest, end, denies)?;
        }
        let Some((anchor, rest)) = anchor else { return Ok(()) };
        let starts = self.anchored(anchor);
        self.add_from(starts, rest, end, denies)
    }

    fn add_from(&mut self, starts: Vec<NodeId>, rest: &str, end: End, denies: Accesses) -> Result<(), String> {
        // `a/**` is everything inside `a`, and every pattern covers what is beneath it.
        let inside = rest.strip_suffix("**").filter(|folder| folder.is_empty() || folder.ends_with('/'));
        let inside = inside.map(|folder| format!("{folder}**/*"));
        for start in starts {
            let node = self.matcher.add_pattern(start, inside.as_deref().unwrap_or(rest), denies)?;
            self.matcher.add_end(node, end);
        }
        Ok(())
    }

    fn anchored(&mut self, anchor: Anchor<'_>) -> Vec<NodeId> {
        let places = match anchor {
            Anchor::Home => return vec![self.home],
            Anchor::Variable("hermes") => return vec![self.hermes],
            Anchor::Variable("binary") => self.anchors.binary.clone(),
            Anchor::Variable("git_includes") => self.anchors.git_includes.clone(),
            Anchor::Variable("policies") => self.sources.iter().flat_map(Source::files).collect(),
            Anchor::Variable(name) => self.anchors.variables.get(name).cloned().unwrap_or_default(),
        };
        self.places(&places)
    }

    /// The nodes that a pattern with no anchor starts from, and the rest of it.
    fn starts<'t>(&mut self, origin: &Origin, text: &'t str) -> Result<(Vec<NodeId>, &'t str), String> {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let folder = origin.path().and_then(|file| file.parent()).map(Path::to_path_buf);
        let folders: Vec<PathBuf> = match origin {
            Origin::BuiltIn | Origin::User(_) => Vec::new(),
            Origin::Project(_) => folder.into_iter().collect(),
            Origin::Named(_, others) => folder.into_iter().chain(others.iter().cloned()).collect(),
        };
        let floats = !text.contains('/') || first == "**";
        if first.is_empty() || (cfg!(windows) && first.ends_with(':')) {
            // `/x` is absolute here and project-relative in .gitignore. A denial takes both meanings.
            let mut starts = self.places(&folders);
            starts.push(ROOT);
            return Ok((starts, rest));
        }
        let starts = match origin {
            Origin::Project(_) => self.places(&folders),
            Origin::Named(..) if !floats => self.places(&folders),
            _ => vec![ROOT],
        };
        if floats || folders.is_empty() {
            let any_depth = starts.into_iter().map(|start| self.matcher.add_pattern(start, "**", Accesses::default()));
            return Ok((any_depth.collect::<Result<_, _>>()?, text));
        }
        Ok((starts, text))
    }

    fn places(&mut self, folders: &[PathBuf]) -> Vec<NodeId> {
        folders.iter().map(|folder| self.matcher.add_place(&folder.clean())).collect()
    }

    /// An unknown id may belong to another project's policy. No project makes this fail, since a cloned
    /// repository could then stop the user's tools.
    fn relax(&mut self, source: &Source, relax: &Relax) -> Result<(), Failure> {
        let id = relax.id.get_ref();
        let fault = |cause: &str| source.fault(relax.id.span().start, &format!("rule {id:?} {cause}"));
        for (index, rule) in self.rules.iter_mut().enumerate().filter(|(_, rule)| rule.id == *id) {
            if rule.locked && source.is_users() && index < self.built_in_rules {
                return Err(fault("is locked and cannot be relaxed"));
            }
            if !source.is_users() && (rule.locked || self.users_rules.contains(&index)) {
                self.warnings.push(fault("is locked or is the user's own, so a project cannot relax it").to_string());
            } else if !rule.locked {
                rule.deny.retain(|access| !relax.allow.contains(access));
            }
        }
        self.warnings.dedup();
        Ok(())
    }
}

impl Rule {
    pub(crate) fn remedy_for(&self, access: Access) -> &str {
        self.remedy.as_deref().unwrap_or(if access == Access::Read { DEFAULT_READ_REMEDY } else { DEFAULT_REMEDY })
    }
}
