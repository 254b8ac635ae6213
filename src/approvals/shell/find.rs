//! What `find` and `fd` select, and what they do with it.

use super::walk::Walker;
use super::{Command, MAX_DEPTH, Stream};
use crate::approvals::arguments::{Arguments, is_one_of};
use crate::approvals::catalog::{self, DATA};
use crate::approvals::word::{Reach, Word};

/// How many starting points, and how many sought names, stand for a search's results.
const MOST_RESULTS: usize = 16;

/// What is known of the files that have passed some tests.
#[derive(Clone, Default)]
struct Selection<'a> {
    /// Each has one of these names. Empty if no test says so.
    names: Vec<&'a str>,
    is_narrowed: bool,
}

struct Action<'a> {
    name: &'a str,
    command: &'a [Word],
    selection: Selection<'a>,
}

/// Reads find's expression from left to right, as find evaluates it.
struct Expression<'a> {
    rest: &'a [Word],
    actions: Vec<Action<'a>>,
}

impl<'a> Expression<'a> {
    fn next(&mut self) -> Option<&'a str> {
        let (first, rest) = self.rest.split_first()?;
        self.rest = rest;
        Some(&first.text)
    }

    /// Reads up to a closing bracket. `outer` has been tested already.
    fn group(&mut self, outer: &Selection<'a>, depth: usize) -> Selection<'a> {
        let (mut branches, mut current, mut is_negated) = (Vec::new(), outer.clone(), false);
        while let Some(word) = self.next() {
            let before = current.clone();
            match word {
                ")" => break,
                "!" | "-not" => {
                    is_negated = true;
                    continue;
                }
                "-o" | "-or" | "," => branches.push(std::mem::replace(&mut current, outer.clone())),
                "(" if depth < MAX_DEPTH => current = self.group(&current, depth + 1),
                _ => self.primary(word, &mut current),
            }
            if std::mem::take(&mut is_negated) {
                current = Selection { is_narrowed: true, ..before };
            }
        }
        branches.into_iter().fold(current, |mut all, branch| {
            if all.names.is_empty() || branch.names.is_empty() || all.names.len() + branch.names.len() > MOST_RESULTS {
                all.names.clear();
            } else {
                all.names.extend(branch.names);
            }
            Selection { is_narrowed: all.is_narrowed && branch.is_narrowed, ..all }
        })
    }

    fn primary(&mut self, word: &'a str, current: &mut Selection<'a>) {
        match word {
            "-name" | "-iname" => {
                let name = self.next().unwrap_or_default();
                if name != "*" {
                    *current = Selection { names: vec![name], is_narrowed: true };
                }
            }
            "-type" => current.is_narrowed |= self.next() != Some("f"),
            "-mindepth" => _ = self.next(),
            "-xdev" | "-mount" | "-depth" | "-follow" | "-a" | "-and" | "-true" | "-prune" | "-ignore_readdir_race" => {
            }
            "-delete" | "-print" | "-print0" => {
                self.actions.push(Action { name: word, command: &[], selection: current.clone() })
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let length = self.rest.iter().take_while(|word| !matches!(word.text.as_str(), ";" | "+")).count();
                self.actions.push(Action { name: word, command: &self.rest[..length], selection: current.clone() });
                self.rest = self.rest.get(length + 1..).unwrap_or_default();
                current.is_narrowed = true;
            }
            _ => current.is_narrowed = true,
        }
    }
}

/// The folders that a search starts from, and what it does.
fn read(command: &Command) -> (Vec<Word>, Vec<Action<'_>>) {
    let (mut starts, actions) = if command.program == "fd" { read_fd(command) } else { read_find(&command.words[1..]) };
    if starts.is_empty() {
        starts.push(Word::literal("."));
    }
    (starts, actions)
}

fn read_find(words: &[Word]) -> (Vec<Word>, Vec<Action<'_>>) {
    let options =
        words.iter().take_while(|word| matches!(word.text.as_str(), "-H" | "-L" | "-P" | "-E" | "-x")).count();
    let starts: Vec<Word> =
        words[options..].iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).cloned().collect();
    let mut expression = Expression { rest: &words[options + starts.len()..], actions: Vec::new() };
    let mut selection = Selection::default();
    while !expression.rest.is_empty() {
        selection = expression.group(&selection, 0);
    }
    if expression.actions.is_empty() {
        expression.actions.push(Action { name: "-print", command: &[], selection });
    }
    (starts, expression.actions)
}

fn read_fd(fd: &Command) -> (Vec<Word>, Vec<Action<'_>>) {
    let runs = fd.words.iter().position(|word| matches!(word.text.as_str(), "-x" | "-X" | "--exec" | "--exec-batch"));
    let (own, rest) = fd.words.split_at(runs.unwrap_or(fd.words.len()));
    let arguments = Arguments::new("fd", own, &catalog::program("fd").options, None);
    let pattern = arguments.operand_words().next().map_or(".", |word| word.text.as_str());
    let names = match arguments.values("-e --extension").map(|value| value.text).collect::<Vec<_>>()[..] {
        ["pyc"] => vec!["*.pyc"],
        _ if pattern == "__pycache__" => vec![pattern],
        _ => Vec::new(),
    };
    let selection =
        Selection { names, is_narrowed: !matches!(pattern, "." | "") || arguments.has("-e --extension -d -S") };
    let name = if runs.is_some() { "--exec" } else { "-print" };
    let action = Action { name, command: rest.get(1..).unwrap_or_default(), selection };
    (arguments.operand_words().skip(1).cloned().collect(), vec![action])
}

/// What a search may give: something beneath each starting point, and each name that it asks for.
fn results(starts: &[Word], selection: &Selection<'_>) -> Vec<Word> {
    let is_cache = |name: &&str| is_one_of(name, &DATA.lists.caches);
    let reach = match &selection.names[..] {
        _ if !selection.is_narrowed => Reach::Everything,
        names @ [_, ..] if names.iter().all(is_cache) => Reach::Caches,
        _ => Reach::Some,
    };
    // `.git` is sought as a folder, and would be taken for the file.
    let sought = selection.names.iter().map(|name| name.trim_end_matches('*'));
    let sought = sought.filter(|name| !matches!(*name, "" | "." | ".." | ".git") && !name.contains('/'));
    let beneath = |start: &Word, name: &str| Word {
        text: format!("{}/{name}", start.text),
        unknown_at: start.unknown_at.or(Some(start.text.len() + 1)),
        reach: Some(reach),
        taint: start.taint,
        ..Word::default()
    };
    let mut found: Vec<Word> = starts.iter().map(|start| beneath(start, "{}")).collect();
    found.extend(sought.flat_map(|name| starts.iter().take(MOST_RESULTS).map(move |start| beneath(start, name))));
    found
}

fn selected_for(command: &Command, names: &[&str]) -> Vec<Word> {
    let (starts, actions) = read(command);
    let mut chosen = actions.iter().filter(|action| names.contains(&action.name));
    let mut found: Vec<Word> =
        chosen.by_ref().take(MOST_RESULTS).flat_map(|it| results(&starts, &it.selection)).collect();
    if chosen.next().is_some() {
        found.extend(results(&starts, &Selection::default()));
    }
    found
}

pub(in crate::approvals) fn deleted_by_find(find: &Command) -> Vec<Word> {
    selected_for(find, &["-delete"])
}

pub(super) fn printed_by_search(command: &Command) -> Vec<Word> {
    if matches!(command.program.as_str(), "find" | "fd") {
        selected_for(command, &["-print", "-print0"])
    } else {
        Vec::new()
    }
}

impl Walker {
    pub(super) fn search_actions(&mut self, search: &Command, position: usize) {
        let (starts, actions) = read(search);
        for action in actions.iter().filter(|action| !action.command.is_empty()) {
            let found = results(&starts, &action.selection);
            let places = action.command.iter().filter(|word| word.text == "{}").count();
            if !self.spend(found.iter().map(|word| word.text.len()).sum::<usize>() * places.max(1)) {
                return;
            }
            let fill = |word: &Word| if word.text == "{}" { found.clone() } else { vec![word.clone()] };
            let mut words: Vec<Word> = action.command.iter().flat_map(fill).collect();
            if search.program == "fd" && !action.command.iter().any(|word| word.text.contains('{')) {
                words.extend(found);
            }
            let output = self.within(search, position, |walker| walker.run(words, Vec::new(), &Stream::default()));
            self.secrets.show(&output);
        }
    }
}
