//! Sorts a command's words into flags and operands, and matches patterns against them.

use std::sync::LazyLock;

use serde::Deserialize;

use super::word::Word;

/// How many operands in a row are tried as the values of unknown options.
const MOST_DOUBTS: usize = 6;
/// How far into the operands a tool's verb is looked for.
const VERB_DEPTH: usize = 4;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Words {
    destroying_verbs: String,
    other_verbs: String,
    long_with_one_dash: String,
    one_letter_a_word: String,
    switches: String,
}

static WORDS: LazyLock<Words> = LazyLock::new(|| {
    toml::from_str(include_str!("data/words.toml")).expect("the embedded words are parsed by every test")
});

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
    words: &'a [Word],
    /// The positions of the options that were given no value.
    open_options: Vec<usize>,
}

impl<'a> Arguments<'a> {
    /// Reads the words after the program. Options end after `own_operands` operands, if that is given.
    pub(super) fn new(program: &str, words: &'a [Word], options: &[&str], own_operands: Option<usize>) -> Self {
        let mut arguments = Self { flags: Vec::new(), operands: Vec::new(), words, open_options: Vec::new() };
        let (mut rest, mut only_operands) = (words.iter().enumerate().skip(1), false);
        while let Some((index, word)) = rest.next() {
            let text = word.text.as_str();
            let mut next = || rest.next().map(|(_, word)| OptionValue { word, text: &word.text });
            // tar's first word is a cluster even without a dash.
            let letters = text.strip_prefix('-').or((program == "tar" && index == 1).then_some(text));
            match letters.filter(|letters| !letters.is_empty() && !only_operands) {
                // Two options that are spelt without a dash.
                None if program == "cargo" && index == 1 && text.starts_with('+') => {}
                None if program == "yarn" && text == "workspace" && arguments.operands.is_empty() => _ = next(),
                None => {
                    arguments.operands.push((index, word));
                    only_operands |= own_operands.is_some_and(|count| arguments.operands.len() > count);
                }
                Some(_) if text == "--" => {
                    only_operands = true;
                    arguments.flags.push(Flag { name: text, value: None });
                }
                Some(letters)
                    if letters.starts_with('-')
                        || options.contains(&text)
                        || is_one_of(program, &WORDS.long_with_one_dash) =>
                {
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
                        if (takes_value && program != "tar") || is_one_of(program, &WORDS.one_letter_a_word) {
                            break;
                        }
                    }
                }
            }
            let is_one_option = text.starts_with("--") || (text.starts_with('-') && text.len() == 2);
            if is_one_option && !only_operands && arguments.flags.last().is_some_and(|flag| flag.value.is_none()) {
                arguments.open_options.push(index);
            }
        }
        arguments
    }

    /// The unknown option that an operand follows, and whose value it may be.
    pub(super) fn option_before(&self, operand: usize) -> Option<&'a str> {
        let before = self.operands.get(operand)?.0 - 1;
        self.open_options.binary_search(&before).ok()?;
        Some(self.words[before].text.as_str()).filter(|option| !fits_any(option, WORDS.switches.split(' ')))
    }

    pub(super) fn asks_for_help(&self) -> bool {
        let is_aws = self.words.first().is_some_and(|program| program.text == "aws");
        let ends_in_help = self.operands.last().is_some_and(|(_, word)| word.text == "help");
        self.flags.iter().any(|flag| matches!(flag.name, "--help" | "-help"))
            || (is_aws && ends_in_help && self.option_before(self.operands.len() - 1).is_none())
    }

    /// The last such flag decides, and `--dry-run=none` means to do it.
    pub(super) fn is_dry_run(&self) -> bool {
        const NAMES: [&str; 8] = [
            "--dry-run",
            "--dryrun",
            "--simulate",
            "--just-print",
            "--no-act",
            "--pretend",
            "--what-if",
            "--no-dry-run",
        ];
        let is_no = |text: &str| fits_any(text, ["none", "false", "no", "0", "f"]) || text.contains('$');
        let Some(flag) = self.flags.iter().rfind(|flag| NAMES.contains(&flag.name)) else { return false };
        let is_followed_by_no = self.words.windows(2).any(|pair| pair[0].text == flag.name && pair[1].text == "false");
        flag.name != "--no-dry-run" && !is_followed_by_no && flag.value.is_none_or(|value| !is_no(value.text))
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
#[derive(Debug, Default, Deserialize)]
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
        consumed(self.0.split_once(' ').map_or("", |(_, terms)| terms), arguments, 0)
    }
}

fn consumed(terms: &str, arguments: &Arguments<'_>, taken: usize) -> Option<usize> {
    if terms.is_empty() {
        return Some(taken);
    }
    let (term, later) = terms.split_once(' ').unwrap_or((terms, ""));
    if let Some(flags) = term.strip_prefix('!') {
        return consumed(later, arguments, taken).filter(|_| !arguments.has(flags));
    }
    if term.starts_with('-') {
        return consumed(later, arguments, taken).filter(|_| arguments.has(term));
    }
    if let Some(words) = term.strip_prefix("...") {
        let skipped = arguments.operand_words().skip(taken).position(|operand| is_one_of(&operand.text, words))?;
        return consumed(later, arguments, taken + skipped + 1);
    }
    if term == "<destroy>" {
        return consumed(later, arguments, destroying_verb(arguments, taken)? + 1);
    }
    for at in taken..taken + MOST_DOUBTS {
        if is_one_of(&arguments.operands.get(at)?.1.text, term)
            && let Some(all) = consumed(later, arguments, at + 1)
        {
            return Some(all);
        }
        arguments.option_before(at)?;
    }
    None
}

/// Which operand it is, unless another verb comes first.
fn destroying_verb(arguments: &Arguments<'_>, from: usize) -> Option<usize> {
    let mut depth = 0;
    for (at, word) in arguments.operand_words().enumerate().skip(from).take(VERB_DEPTH + MOST_DOUBTS) {
        if !word.text.contains(' ') && is_one_of(&word.text, &WORDS.destroying_verbs) {
            return Some(at);
        }
        if arguments.option_before(at).is_none() {
            depth += 1;
            if depth == VERB_DEPTH || is_one_of(&word.text, &WORDS.other_verbs) {
                return None;
            }
        }
    }
    None
}

/// Whether the text is one of the alternatives, which bars separate.
pub(super) fn is_one_of(text: &str, alternatives: &str) -> bool {
    fits_any(text, alternatives.split('|'))
}

pub(super) fn fits_any<'w>(text: &str, alternatives: impl IntoIterator<Item = &'w str>) -> bool {
    let is = |part: Option<&str>, wanted: &str| part.is_some_and(|part| part.eq_ignore_ascii_case(wanted));
    alternatives.into_iter().any(|wanted| match wanted.as_bytes() {
        [b'*', _, .., b'*'] => text.to_ascii_lowercase().contains(&wanted[1..wanted.len() - 1]),
        [.., b'*'] => is(text.get(..wanted.len() - 1), &wanted[..wanted.len() - 1]),
        [b'*', ..] => is(text.len().checked_sub(wanted.len() - 1).and_then(|at| text.get(at..)), &wanted[1..]),
        _ => text.eq_ignore_ascii_case(wanted),
    })
}
