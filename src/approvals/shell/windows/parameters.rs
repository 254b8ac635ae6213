//! Gives a cmdlet's words to its parameters, and makes the Unix command of them.

use super::table::{Native, TABLE};
use crate::approvals::shell::Dialect;
use crate::approvals::word::Word;

/// The parameters that hold paths.
const PATHS: [&str; 6] = ["path", "destination", "destinationpath", "newname", "outfile", "infile"];
/// These say more about the path, wherever they are given.
const QUALIFIERS: [&str; 7] = ["filter", "include", "name", "itemtype", "type", "target", "value"];

#[derive(Default)]
pub(super) struct Parameters {
    /// Each by its whole name, in lower case. A switch has no values.
    given: Vec<(String, Vec<Word>)>,
    /// A parameter looks like a Unix program's flags, as in `rm -rf`.
    pub(super) has_unix_flag: bool,
}

impl Parameters {
    pub(super) fn bind(native: &Native, style: Dialect, words: &[Word]) -> Self {
        let mut bound = Self::default();
        let mut bare: Vec<Vec<Word>> = Vec::new();
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            if style == Dialect::Cmd {
                if !bound.take_switches(word) {
                    bare.push(vec![word.clone()]);
                }
                continue;
            }
            let mut values = vec![word.clone()];
            let parameter = word.text.strip_prefix('-').filter(|name| name.starts_with(|c: char| !c.is_ascii_digit()));
            let name = parameter.map(|text| {
                let (typed, attached) = text.split_once(':').unwrap_or((text, ""));
                let (name, takes_value) = bound.name_for(native, &typed.to_lowercase());
                values = match attached {
                    "" => words.next_if(|next| takes_value && !next.text.starts_with('-')).cloned(),
                    _ => Some(word.tail(typed.len() + 2)),
                }
                .into_iter()
                .collect();
                (name, takes_value)
            });
            while words.next_if(|next| next.text == ",").is_some() {
                values.extend(words.next().cloned());
            }
            match name {
                Some((_, false)) if values.first().is_some_and(|value| value.text == "false") => {}
                Some((name, _)) => bound.given.push((name, values)),
                None => bare.push(values),
            }
        }
        // `findstr /c:text` has no pattern among its operands.
        let is_open = |name: &&str| !(bound.has(name) || (*name == "pattern" && bound.has("c")));
        let open: Vec<&str> = native.positional().filter(is_open).collect();
        for (at, values) in bare.into_iter().enumerate() {
            let name = open.get(at).or(open.last()).unwrap_or(&"path");
            bound.given.push(((*name).to_owned(), values));
        }
        bound
    }

    /// `/s`, `/s/q` and `/c:text`. Returns whether the word was such.
    fn take_switches(&mut self, word: &Word) -> bool {
        let Some(text) = word.text.strip_prefix('/') else { return false };
        let (names, value) = text.split_once(':').map_or((text, None), |(names, _)| (names, Some(names.len() + 2)));
        let is_switch = |name: &str| name.len() <= 2 || ["mir", "purge", "mov", "move", "pid"].contains(&name);
        let names = names.to_lowercase();
        if !names.split('/').all(is_switch) {
            return false;
        }
        let values = || value.map(|at| word.tail(at)).into_iter().collect();
        self.given.extend(names.split('/').map(|name| (name.to_owned(), values())));
        true
    }

    /// The parameter that a name, or its beginning, stands for, and whether that takes a value.
    fn name_for(&mut self, native: &Native, typed: &str) -> (String, bool) {
        let in_template = native.like.split(['{', '}']).filter(|part| !part.contains(':')).skip(1);
        let in_template = in_template.filter_map(|part| part.split('=').next()).filter(|name| !name.contains(' '));
        let with_value = native.positional().chain(in_template).map(|name| (name, true));
        let switches = TABLE.switches.split(' ').map(|name| (name, false));
        let others = TABLE.path_names.split(' ').chain(QUALIFIERS).map(|name| (name, true));
        match with_value.chain(switches).chain(others).find(|(name, _)| name.starts_with(typed)) {
            Some((name, _)) if TABLE.path_names.split(' ').any(|other| other == name) => ("path".to_owned(), true),
            Some((name, takes_value)) => (name.to_owned(), takes_value),
            None => {
                self.has_unix_flag |= (typed.len() <= 4 && typed != "ea" && typed != "tail") || typed.starts_with('-');
                (typed.to_owned(), true)
            }
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.given.iter().any(|(given, _)| given == name)
    }

    pub(super) fn values(&self, name: &str) -> Vec<Word> {
        self.given.iter().filter(|(given, _)| given == name).flat_map(|(_, values)| values).cloned().collect()
    }

    pub(super) fn set(&mut self, name: &str, values: Vec<Word>) {
        self.given.retain(|(given, _)| given != name);
        self.given.push((name.to_owned(), values));
    }

    pub(super) fn paths(&mut self) -> impl Iterator<Item = &mut Word> {
        self.given.iter_mut().filter(|(name, _)| PATHS.contains(&name.as_str())).flat_map(|(_, values)| values)
    }

    /// The words of a template, as `data/windows.toml` describes.
    pub(super) fn fill(&self, template: &str) -> Vec<Word> {
        let mut words = Vec::new();
        for part in template.split_whitespace() {
            let Some(slot) = part.strip_prefix('{').and_then(|part| part.strip_suffix('}')) else {
                words.push(Word::literal(part));
                continue;
            };
            if let Some((name, flag)) = slot.split_once(':') {
                words.extend(self.has(name).then(|| Word::literal(flag)));
            } else if let Some((name, flag)) = slot.split_once('=') {
                words.extend(self.values(name).into_iter().flat_map(|value| [Word::literal(flag), value]));
            } else {
                words.extend(self.values(slot));
            }
        }
        words
    }
}
