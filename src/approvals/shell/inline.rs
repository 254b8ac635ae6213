//! Code on the command line or in a heredoc gets the verdict that the same act has in the shell: each call that
//! starts a program or deletes a file is judged as that command.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::expand::FRESH_FOLDER;
use super::tokens::{Token, tokens};
use super::walk::Walker;
use super::{Command, Stream};
use crate::approvals::arguments::is_one_of;
use crate::approvals::catalog::{self, DATA, Interpreter};
use crate::approvals::word::{Reach, Word};

/// How far a call's arguments are read, and how deep into their own calls.
const MOST_TOKENS: usize = 200;
const MOST_NESTING: usize = 4;
/// A longer value of a variable counts as unknown.
const MOST_VALUE_BYTES: usize = 1024;

#[derive(Clone)]
enum Value {
    One(Word),
    List(Vec<Word>),
}

impl Value {
    fn into_words(self) -> Vec<Word> {
        match self {
            Self::One(word) => vec![word],
            Self::List(words) => words,
        }
    }
}

fn size(words: &[Word]) -> usize {
    words.iter().map(|word| word.text.len() + 1).sum()
}

/// The values of the code's variables. One that is assigned twice is unknown.
type Known<'a> = FxHashMap<&'a str, Value>;

/// Splits tokens at their outermost commas, up to the bracket or statement that ends them.
fn arguments<'t, 'a>(tokens: &'t [Token<'a>], in_brackets: bool) -> Vec<&'t [Token<'a>]> {
    let (mut found, mut start, mut depth) = (Vec::new(), 0, 0);
    let mut end = tokens.len().min(MOST_TOKENS);
    for (at, token) in tokens[..end].iter().enumerate() {
        match token {
            Token::Sign('(' | '[' | '{') => depth += 1,
            Token::Sign(')' | ']' | '}') if depth > 0 => depth -= 1,
            Token::Sign(',') if depth == 0 => found.push(&tokens[std::mem::replace(&mut start, at + 1)..at]),
            Token::Sign('\n') if in_brackets && start == at => start += 1,
            Token::Sign('\n') if in_brackets && !matches!(tokens.get(at + 1), Some(Token::Sign(')' | ']'))) => {}
            Token::Sign(')' | ']' | '}' | ';' | '\n') | Token::Name("or" | "if" | "unless") if depth == 0 => {
                end = at;
                break;
            }
            _ => {}
        }
    }
    found.extend(tokens.get(start..end).filter(|last| !last.is_empty()));
    found
}

fn word(tokens: &[Token<'_>], known: &Known<'_>, depth: usize) -> Word {
    match value(tokens, known, depth) {
        Value::One(word) => word,
        Value::List(_) => Word::unknown(),
    }
}

fn value(tokens: &[Token<'_>], known: &Known<'_>, depth: usize) -> Value {
    let inner = |rest| arguments(rest, true).into_iter().map(|tokens| word(tokens, known, depth + 1));
    let goes_on =
        |pair: &[Token<'_>]| matches!(pair[0], Token::Sign(')')) && !matches!(pair[1], Token::Sign(')' | ','));
    Value::One(match tokens {
        _ if depth > MOST_NESTING => Word::unknown(),
        [Token::Text(text)] => text.clone(),
        [Token::Text(text), Token::Name(".split"), ..] => {
            return Value::List(text.text.split_whitespace().map(Word::literal).collect());
        }
        [Token::Text(text), ..] => {
            let mut word = text.clone();
            word.push_value("${_}", &Word::unknown(), true);
            word
        }
        [Token::Name(name)] => return known.get(name).cloned().unwrap_or_else(|| Value::One(Word::unknown())),
        [Token::Sign('['), rest @ ..] => return Value::List(inner(rest).collect()),
        [Token::Name(name), Token::Sign('('), rest @ ..] if !tokens.windows(2).any(goes_on) => {
            match name.rsplit('.').next() {
                Some("mkdtemp" | "mkdtempSync" | "tempdir" | "mktmpdir") => Word::literal(FRESH_FOLDER),
                Some("home" | "homedir") => Word::literal("~"),
                Some("Path" | "str" | "expanduser" | "abspath" | "resolve" | "join" | "split") => {
                    inner(rest).reduce(|folder, name| name.beneath(&folder)).unwrap_or_else(Word::unknown)
                }
                _ => Word::unknown(),
            }
        }
        _ => Word::unknown(),
    })
}

struct Code<'a> {
    tokens: Vec<Token<'a>>,
    names: FxHashSet<&'a str>,
    known: Known<'a>,
    /// Its calls may go without brackets.
    is_loose: bool,
}

impl<'a> Code<'a> {
    fn new(text: &'a str, language: &str) -> Self {
        let tokens = tokens(text, language);
        let (mut names, mut known) = (FxHashSet::default(), Known::default());
        for (at, token) in tokens.iter().enumerate() {
            let Token::Name(name) = token else { continue };
            names.insert(*name);
            let assigned = match &tokens[at + 1..] {
                [Token::Sign('='), Token::Sign('='), ..] => continue,
                [Token::Sign('='), rest @ ..] if !known.contains_key(name) => arguments(rest, false).first().copied(),
                [Token::Sign('=') | Token::Name("in" | "of"), ..] | [Token::Sign('+'), Token::Sign('='), ..] => None,
                _ => continue,
            };
            let assigned = value(assigned.unwrap_or_default(), &known, 0);
            let fits = size(&assigned.clone().into_words()) <= MOST_VALUE_BYTES;
            known.insert(name, if fits { assigned } else { Value::One(Word::unknown()) });
        }
        Self { tokens, names, known, is_loose: matches!(language, "perl" | "ruby") }
    }

    fn uses(&self, names: &str) -> bool {
        self.names.iter().any(|name| is_one_of(name, names))
    }

    /// The arguments of the call whose name is at `at`. For `Path("a").unlink()`, that is the path.
    fn call(&self, at: usize, name: &str) -> Option<Vec<Value>> {
        let given = match &self.tokens[at + 1..] {
            [Token::Sign('('), rest @ ..] => arguments(rest, true),
            [Token::Sign('='), ..] => return None,
            rest if self.is_loose => arguments(rest, false),
            _ => return None,
        };
        let is_keyword =
            |tokens: &&[Token<'_>]| matches!(tokens, [Token::Name(_), Token::Sign('='), ..] | [Token::Sign('{'), ..]);
        let mut values: Vec<Value> =
            given.into_iter().filter(|tokens| !is_keyword(tokens)).map(|it| value(it, &self.known, 0)).collect();
        if values.is_empty() {
            values.push(match &self.tokens[..at] {
                [.., Token::Name(_), Token::Sign('('), Token::Text(path), Token::Sign(')')] => Value::One(path.clone()),
                _ => value(&[Token::Name(name.rsplit_once('.').map_or("", |(receiver, _)| receiver))], &self.known, 0),
            });
        }
        Some(values)
    }

    fn is_recursive(&self, at: usize) -> bool {
        let given = arguments(self.tokens.get(at + 2..).unwrap_or_default(), true);
        given.into_iter().flatten().any(|token| matches!(token, Token::Name("recursive")))
    }
}

impl Walker {
    /// Follows an interpreter into its code, or into the module that `python -m` runs.
    pub(super) fn interpreted(
        &mut self,
        command: &mut Command,
        position: usize,
        file: Option<&Arc<str>>,
    ) -> Option<Stream> {
        let interpreter = catalog::program(&command.program).interpreter?;
        let arguments = command.arguments();
        if let Some(module) = arguments.values("-m").next().filter(|_| command.program == "python") {
            let at = command.words.iter().position(|word| std::ptr::eq(word, module.word))?;
            let words = [&[module.to_word()], &command.words[at + 1..]].concat();
            return Some(self.within(command, position, |walker| {
                walker.scope.pipeline = Some(command.pipeline);
                walker.run(words, Vec::new(), &command.stdin)
            }));
        }
        let mut texts: Vec<Arc<str>> = arguments.values(&interpreter.code).map(|value| value.text.into()).collect();
        texts.extend(command.stdin.text.clone().filter(|_| command.runs_stdin(&arguments)));
        texts.extend(file.cloned());
        for text in &texts {
            if !self.spend(text.len()) {
                break;
            }
            let code = Code::new(text, &command.program);
            command.has_dangerous_code |=
                interpreter.dangerous.iter().any(|all| all.split(' ').all(|it| code.uses(it)));
            let imports = interpreter.calls_with.as_ref().filter(|(module, _)| text.contains(module));
            self.within(command, position, |walker| {
                (walker.scope.is_lenient, walker.scope.pipeline) = (true, None);
                walker.calls(&code, interpreter, imports.map_or("", |(_, functions)| functions));
                Stream::default()
            });
        }
        command.code = texts;
        None
    }

    fn calls(&mut self, code: &Code<'_>, interpreter: &Interpreter, imported: &str) {
        let act_of = |name: &str| {
            let listed = interpreter.calls.iter().find(|(_, functions)| is_one_of(name, functions));
            listed.map(|(act, _)| act.as_str()).or(is_one_of(name, imported).then_some("sh"))
        };
        let acts: FxHashMap<&str, &str> = code.names.iter().filter_map(|name| Some((*name, act_of(name)?))).collect();
        let lists_files = !acts.is_empty() && code.uses(&DATA.lists.listings);
        for (at, token) in code.tokens.iter().enumerate() {
            let output = match token {
                Token::Command(script) => self.nested(|walker| walker.source(script, &Stream::default())),
                Token::Name(name) => match acts.get(name).and_then(|act| Some((*act, code.call(at, name)?))) {
                    Some(("sh", values)) => self.nested(|walker| walker.started(values)),
                    Some(("rm", values)) if code.is_recursive(at) => self.done_to_files("rm -r", values, lists_files),
                    Some((act, values)) => self.done_to_files(act, values, lists_files),
                    None => continue,
                },
                _ => continue,
            };
            self.secrets.show(&output);
        }
    }

    fn started(&mut self, values: Vec<Value>) -> Stream {
        match &values[..] {
            [Value::One(script), ..] if script.text.contains(' ') => self.source(&script.text, &Stream::default()),
            _ => self.run_words(values.into_iter().flat_map(Value::into_words).collect()),
        }
    }

    fn done_to_files(&mut self, act: &str, values: Vec<Value>, lists_files: bool) -> Stream {
        let paths = values.into_iter().flat_map(Value::into_words).enumerate();
        // What follows the path of a delete may be an option or a callback.
        let paths = paths.filter(|(at, path)| *at == 0 || !act.starts_with("rm") || path.unknown_at.is_none());
        let mut words: Vec<Word> = act.split(' ').chain(["--"]).map(Word::literal).collect();
        for (_, mut path) in paths {
            if let Some(mut home) = self.home().filter(|_| path.text == "~" || path.text.starts_with("~/")) {
                home.push_value("", &path.tail(1), true);
                path = Word { written: None, ..home };
            }
            path.reach = (lists_files && path.unknown_at.is_some()).then_some(Reach::Some);
            words.push(path);
        }
        self.run_words(words)
    }

    fn run_words(&mut self, words: Vec<Word>) -> Stream {
        if self.spend(size(&words)) { self.run(words, Vec::new(), &Stream::default()) } else { Stream::default() }
    }
}
