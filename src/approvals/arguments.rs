//! Sorts a command's words into flags and operands, and matches patterns against them.

use serde::Deserialize;

use super::word::Word;

/// A word's part after its option, as in `-ofile` or `--output=file`, or the whole next word.
#[derive(Clone, Copy)]
pub(super) struct OptionValue<'a> {
    pub(super) word: &'a Word,
    pub(super) text: &'a str,
}

impl OptionValue<'_> {
    pub(super) fn to_word(self) -> Word {
        self.word.tail(self.word.text.len() - self.text.len())
    }
}

struct Flag<'a> {
    /// With its dashes, except for one letter of a cluster.
    name: &'a str,
    value: Option<OptionValue<'a>>,
}

impl Flag<'_> {
    fn is(&self, wanted: &str) -> bool {
        let is_letter = !self.name.starts_with('-') && wanted.strip_prefix('-') == Some(self.name);
        // GNU tools and git accept the beginning of a long option.
        let abbreviates = self.name.starts_with("--")
            && self.name.len() > 4
            && wanted.starts_with(self.name)
            && !wanted[self.name.len()..].contains('-');
        self.name == wanted
            || is_letter
            || abbreviates
            || wanted.strip_suffix('*').is_some_and(|prefix| self.name.starts_with(prefix))
    }
}

pub(super) struct Arguments<'a> {
    flags: Vec<Flag<'a>>,
    /// Each with its position among the words.
    pub(super) operands: Vec<(usize, &'a Word)>,
}

impl<'a> Arguments<'a> {
    /// Reads the words after the program. Options end after `own_operands` operands, if that is given.
    pub(super) fn new(program: &str, words: &'a [Word], options: &[&str], own_operands: Option<usize>) -> Self {
        let mut arguments = Self { flags: Vec::new(), operands: Vec::new() };
        let (mut rest, mut only_operands) = (words.iter().enumerate().skip(1), false);
        while let Some((index, word)) = rest.next() {
            let text = word.text.as_str();
            let mut next = || rest.next().map(|(_, word)| OptionValue { word, text: &word.text });
            // tar's first word is a cluster even without a dash.
            let letters = text.strip_prefix('-').or((program == "tar" && index == 1).then_some(text));
            match letters.filter(|letters| !letters.is_empty() && !only_operands) {
                None => {
                    arguments.operands.push((index, word));
                    only_operands |= own_operands.is_some_and(|count| arguments.operands.len() > count);
                }
                Some(_) if text == "--" => {
                    only_operands = true;
                    arguments.flags.push(Flag { name: text, value: None });
                }
                Some(letters) if letters.starts_with('-') || program == "find" || options.contains(&text) => {
                    let (name, attached) = text
                        .split_once('=')
                        .map_or((text, None), |(name, text)| (name, Some(OptionValue { word, text })));
                    arguments
                        .flags
                        .push(Flag { name, value: attached.or_else(|| options.contains(&name).then(next).flatten()) });
                }
                Some(letters) => {
                    arguments.flags.push(Flag { name: text, value: None });
                    for (at, _) in letters
                        .char_indices()
                        .take_while(|(at, c)| c.is_ascii_alphabetic() || (*at > 0 && c.is_ascii_digit()))
                    {
                        let (name, attached) = (&letters[at..=at], &letters[at + 1..]);
                        let takes_value = options.iter().any(|option| option.strip_prefix('-') == Some(name));
                        let value = takes_value.then(|| {
                            if attached.is_empty() || program == "tar" {
                                next()
                            } else {
                                Some(OptionValue { word, text: attached })
                            }
                        });
                        arguments.flags.push(Flag { name, value: value.flatten() });
                        if takes_value && program != "tar" {
                            break;
                        }
                    }
                }
            }
        }
        arguments
    }

    /// Whether any of the flags, separated by spaces or bars, is present. `-s=KILL` asks for a value too.
    pub(super) fn has(&self, names: &str) -> bool {
        names.split([' ', '|']).filter(|name| !name.is_empty()).any(|wanted| {
            let (name, value) = wanted.split_once('=').map_or((wanted, None), |(name, value)| (name, Some(value)));
            let fits = |flag: &Flag<'_>| {
                value.is_none_or(|value| flag.value.is_some_and(|given| given.text.eq_ignore_ascii_case(value)))
            };
            self.flags.iter().any(|flag| flag.is(name) && fits(flag))
        })
    }

    pub(super) fn values(&self, names: &str) -> impl Iterator<Item = OptionValue<'a>> {
        self.flags
            .iter()
            .filter(move |flag| flag.value.is_some() && names.split(' ').any(|name| flag.is(name)))
            .filter_map(|flag| flag.value)
    }

    pub(super) fn operand_words(&self) -> impl Iterator<Item = &'a Word> {
        self.operands.iter().map(|(_, word)| *word)
    }
}

/// A program and terms, as `data/categories.toml` describes.
#[derive(Deserialize)]
pub(super) struct Pattern(String);

impl Pattern {
    pub(super) fn programs(&self) -> &str {
        self.0.split(' ').next().unwrap_or_default()
    }

    /// How many operands the pattern names.
    pub(super) fn subcommands(&self) -> usize {
        self.0.split(' ').skip(1).filter(|term| !term.starts_with(['-', '!'])).count()
    }

    /// Whether some flag keeps it from matching.
    pub(super) fn has_exceptions(&self) -> bool {
        self.0.contains(" !")
    }

    /// If the pattern matches, how many operands it took.
    pub(super) fn consumed(&self, arguments: &Arguments<'_>) -> Option<usize> {
        let mut taken = 0;
        for term in self.0.split(' ').skip(1) {
            let mut rest = arguments.operand_words().skip(taken);
            if let Some(flags) = term.strip_prefix('!') {
                if arguments.has(flags) {
                    return None;
                }
            } else if term.starts_with('-') {
                if !arguments.has(term) {
                    return None;
                }
            } else if let Some(words) = term.strip_prefix("...") {
                taken += 1 + rest.position(|operand| is_one_of(&operand.text, words))?;
            } else if is_one_of(&rest.next()?.text, term) {
                taken += 1;
            } else {
                return None;
            }
        }
        Some(taken)
    }
}

fn is_one_of(text: &str, alternatives: &str) -> bool {
    alternatives.split('|').any(|wanted| match wanted.strip_suffix('*') {
        None => text.eq_ignore_ascii_case(wanted),
        Some(prefix) => match prefix.strip_prefix('*') {
            Some(part) => text.to_ascii_lowercase().contains(part),
            None => text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)),
        },
    })
}
