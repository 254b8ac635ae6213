//! Walks the parse tree, following pipes, variables and `cd`.

use std::path::PathBuf;
use std::sync::Arc;

use rable::{ListItem, ListOperator, Node, NodeKind};

use super::expand::{Expander, Syntax, Variables};
use super::parser;
use super::shown::Secrets;
use super::{Command, Container, Dialect, Direction, Fault, MAX_DEPTH, MAX_EXPANDED_BYTES, Redirect, Script, Stream};
use crate::approvals::word::{Taint, Word};

pub(super) const TOO_DEEP: &str = "it nests more than 24 levels deep";

/// What a subshell or a launched program inherits, and cannot pass back.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub(super) cwd: Option<PathBuf>,
    pub(super) is_remote: bool,
    pub(super) in_background: bool,
    pub(super) launchers: Vec<String>,
    pub(super) changed_variables: Vec<String>,
    pub(super) container: Option<Arc<Container>>,
    pub(super) parent: Option<usize>,
    pub(super) pipeline: Option<usize>,
    pub(super) has_moved: bool,
    pub(super) is_cwd_doubtful: bool,
    /// The text may be meant for another program than a shell, so it need not parse.
    pub(super) is_lenient: bool,
    /// The shell of Windows whose own commands are in use.
    pub(super) dialect: Option<Dialect>,
}

/// How long an assignment holds.
#[derive(Clone, Copy)]
pub(super) enum Lifetime {
    Shell,
    /// As in `NAME=value program`. The shell does not see it.
    OneProgram,
}

pub(super) struct Walker {
    pub(super) script: Script,
    pub(super) scope: Scope,
    /// One table for all subshells and branches. A value that may not hold is marked as uncertain.
    pub(super) variables: Variables,
    pub(super) secrets: Secrets,
    /// The files whose whole text the command line has written.
    pub(super) written: Vec<(PathBuf, Arc<str>)>,
    /// How many branches and loops the walk is inside.
    pub(super) branches: usize,
    /// How many pipelines have been given a number.
    pipelines: usize,
    pub(super) depth: usize,
    expanded_bytes: usize,
}

impl Walker {
    pub(super) fn new<'a>(
        cwd: Option<PathBuf>,
        is_remote: bool,
        variables: impl Iterator<Item = (&'a str, String)>,
    ) -> Self {
        Self {
            script: Script::default(),
            scope: Scope { cwd, is_remote, ..Scope::default() },
            secrets: Secrets::default(),
            written: Vec::new(),
            branches: 0,
            pipelines: 0,
            variables: variables.map(|(name, value)| (name.to_owned(), vec![Word::literal(value)])).collect(),
            depth: 0,
            expanded_bytes: 0,
        }
    }

    pub(super) fn finish(mut self, text: &str) -> Script {
        let output = self.source(text, &Stream::default());
        self.secrets.show(&output);
        self.secrets.mark_shown(&mut self.script.commands);
        self.script
    }

    pub(super) fn fail(&mut self, fault: Fault) {
        let is_excused = self.scope.is_lenient && matches!(fault, Fault::Syntax(_));
        if !is_excused && !matches!(self.script.fault, Some(Fault::Limit(_))) {
            self.script.fault = Some(fault);
        }
    }

    /// Counts toward the limit on expansion. Returns whether there is still room.
    pub(super) fn spend(&mut self, bytes: usize) -> bool {
        self.expanded_bytes += bytes;
        if self.expanded_bytes > MAX_EXPANDED_BYTES {
            self.fail(Fault::Limit("it expands to more than 4 MB"));
        }
        self.expanded_bytes <= MAX_EXPANDED_BYTES
    }

    /// Runs `inner` one level down, as in a subshell.
    pub(super) fn nested(&mut self, inner: impl FnOnce(&mut Self) -> Stream) -> Stream {
        if self.depth == MAX_DEPTH {
            self.fail(Fault::Limit(TOO_DEEP));
            return Stream::default();
        }
        let scope = self.scope.clone();
        self.depth += 1;
        let output = inner(self);
        self.depth -= 1;
        self.scope = scope;
        output
    }

    pub(super) fn source(&mut self, text: &str, stdin: &Stream) -> Stream {
        if !self.spend(text.len()) {
            return Stream::default();
        }
        if self.depth > 0 && parser::nests_deeper_than(text, MAX_DEPTH) {
            self.fail(Fault::Limit(TOO_DEEP));
            return Stream::default();
        }
        match parser::parse(text) {
            Ok(nodes) => {
                self.script.is_compound |= nodes.len() > 1;
                self.sequence(&nodes, stdin)
            }
            Err(cause) => {
                self.fail(Fault::Syntax(cause));
                // A shell runs the lines before the fault, so a denial among them still counts.
                for nodes in parser::parse_lines(text) {
                    let output = self.sequence(&nodes, stdin);
                    self.secrets.show(&output);
                }
                Stream::default()
            }
        }
    }

    fn sequence<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>, stdin: &Stream) -> Stream {
        let (mut output, pipeline) = (Stream::default(), self.scope.pipeline.take());
        for node in nodes {
            output = merged(output, self.node(node, stdin));
            self.scope.is_cwd_doubtful |= self.scope.has_moved;
        }
        self.scope.pipeline = pipeline;
        output
    }

    fn list(&mut self, items: &[ListItem], stdin: &Stream) -> Stream {
        let (mut output, mut may_be_skipped) = (Stream::default(), false);
        for item in items {
            self.branches += usize::from(may_be_skipped);
            let printed = if item.operator == Some(ListOperator::Background) {
                self.in_background(&item.command, stdin)
            } else {
                self.node(&item.command, stdin)
            };
            self.branches -= usize::from(may_be_skipped);
            may_be_skipped = matches!(item.operator, Some(ListOperator::And | ListOperator::Or));
            self.scope.is_cwd_doubtful |=
                self.scope.has_moved && item.operator.is_some_and(|it| it != ListOperator::And);
            output = merged(output, printed);
        }
        output
    }

    /// Visits a node, and returns what it prints.
    fn node(&mut self, node: &Node, stdin: &Stream) -> Stream {
        self.script.is_compound |= !matches!(node.kind, NodeKind::Command { .. });
        match &node.kind {
            NodeKind::Command { assignments, words, redirects } => self.simple(assignments, words, redirects, stdin),
            NodeKind::Pipeline { commands, .. } => self.pipeline(commands, stdin),
            NodeKind::List { items } => self.list(items, stdin),
            NodeKind::If { condition, then_body, else_body, redirects } => {
                self.compound([condition, then_body].into_iter().chain(else_body).map(|node| &**node), redirects, stdin)
            }
            NodeKind::While { condition, body, redirects } | NodeKind::Until { condition, body, redirects } => {
                self.compound([&**condition, body], redirects, stdin)
            }
            NodeKind::For { var, words, body, redirects } | NodeKind::Select { var, words, body, redirects } => {
                let values = self.words(words.iter().flatten());
                self.assign(var, values);
                self.compound([&**body], redirects, stdin)
            }
            NodeKind::ForArith { init, cond, incr, body, redirects } => {
                self.text(&format!("{init} {cond} {incr}"), Syntax::Body, &[]);
                self.compound([&**body], redirects, stdin)
            }
            NodeKind::Case { word, patterns, redirects } => {
                self.words(patterns.iter().flat_map(|pattern| &pattern.patterns).chain([&**word]));
                self.compound(patterns.iter().filter_map(|pattern| pattern.body.as_ref()), redirects, stdin)
            }
            NodeKind::Function { name, body } => self.function(name, body),
            NodeKind::Subshell { body, redirects } => {
                self.nested(|walker| walker.compound([&**body], redirects, stdin))
            }
            NodeKind::BraceGroup { body, redirects } | NodeKind::ConditionalExpr { body, redirects } => {
                self.compound([&**body], redirects, stdin)
            }
            NodeKind::ArithmeticCommand { raw_content, redirects, .. } => {
                self.text(raw_content, Syntax::Body, &[]);
                self.compound([], redirects, stdin)
            }
            NodeKind::Coproc { command: inner, .. }
            | NodeKind::Negation { pipeline: inner }
            | NodeKind::Time { pipeline: inner, .. }
            | NodeKind::UnaryTest { operand: inner, .. }
            | NodeKind::CondNot { operand: inner }
            | NodeKind::CondParen { inner } => self.node(inner, stdin),
            NodeKind::BinaryTest { left, right, .. }
            | NodeKind::CondAnd { left, right }
            | NodeKind::CondOr { left, right } => self.sequence([&**left, right], stdin),
            NodeKind::CondTerm { .. } | NodeKind::Word { .. } => {
                self.words([node]);
                Stream::default()
            }
            NodeKind::Empty | NodeKind::Comment { .. } => Stream::default(),
            _ => {
                self.fail(Fault::Syntax("it uses a construct that is not understood".to_owned()));
                Stream::default()
            }
        }
    }

    fn in_background(&mut self, node: &Node, stdin: &Stream) -> Stream {
        self.nested(|walker| {
            walker.scope.in_background = true;
            walker.node(node, stdin)
        })
    }

    fn compound<'n>(&mut self, body: impl IntoIterator<Item = &'n Node>, redirects: &[Node], stdin: &Stream) -> Stream {
        let (redirects, stdin) = self.redirects(redirects, stdin);
        if !redirects.is_empty() {
            self.run(Vec::new(), redirects, &stdin);
        }
        self.branches += 1;
        let output = self.sequence(body, &stdin);
        self.branches -= 1;
        output
    }

    pub(super) fn new_pipeline(&mut self) -> usize {
        self.pipelines += 1;
        self.pipelines
    }

    fn pipeline(&mut self, stages: &[Node], stdin: &Stream) -> Stream {
        let (mut flow, mut shown) = (stdin.clone(), Vec::new());
        let pipeline = Some(self.new_pipeline());
        for stage in stages {
            let first = self.script.commands.len();
            let output = self.nested(|walker| {
                walker.scope.pipeline = pipeline;
                walker.node(stage, &flow)
            });
            flow = Stream { is_connected: true, ..output };
            let own = self.script.commands[first..]
                .iter()
                .rfind(|command| command.launchers.len() == self.scope.launchers.len());
            if let Some(command) = own {
                shown.push(command.written());
            }
        }
        if shown.len() > 1 {
            self.script.pipelines.push(shown.join(" | "));
        }
        flow
    }

    /// The body is judged as if it were called. One that starts itself twice over is a fork bomb.
    fn function(&mut self, name: &str, body: &Node) -> Stream {
        let first = self.script.commands.len();
        let output = self.nested(|walker| walker.node(body, &Stream::default()));
        self.secrets.show(&output);
        let calls = self.script.commands[first..]
            .iter()
            .filter(|command| command.words.first().is_some_and(|word| word.text == name));
        self.script.has_fork_bomb |=
            calls.clone().count() > 1 && calls.clone().any(|call| call.in_background || call.stdin.is_connected);
        Stream::default()
    }

    fn simple(&mut self, assignments: &[Node], words: &[Node], redirects: &[Node], stdin: &Stream) -> Stream {
        let first = self.script.commands.len();
        let words = self.words(words);
        self.secrets.has_loaded_file |= mark_environment_feeders(&words, &mut self.script.commands[first..]);
        let assigned: Vec<Vec<Word>> = assignments.iter().map(|assignment| self.words([assignment])).collect();
        let (redirects, stdin) = self.redirects(redirects, stdin);
        let standing = self.scope.changed_variables.len();
        let lifetime = if words.is_empty() { Lifetime::Shell } else { Lifetime::OneProgram };
        for parts in &assigned {
            let Some(first) = parts.first() else { continue };
            // An assignment's value is never split.
            let text = parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join(" ");
            self.assign_word(&Word { text, ..first.clone() }, lifetime);
        }
        let for_this_command = standing..if words.is_empty() { standing } else { self.scope.changed_variables.len() };
        let output = self.run(words, redirects, &stdin);
        self.scope.changed_variables.drain(for_this_command);
        output
    }

    fn redirects(&mut self, nodes: &[Node], stdin: &Stream) -> (Vec<Redirect>, Stream) {
        let (mut redirects, mut stdin) = (Vec::new(), stdin.clone());
        self.script.is_compound |= !nodes.is_empty();
        let spelled = |word: Word| Stream {
            text: Some(word.text.into()),
            taint: word.taint,
            is_connected: true,
            ..Stream::default()
        };
        for node in nodes {
            match &node.kind {
                NodeKind::HereDoc { content, quoted: true, .. } => stdin = spelled(Word::literal(content)),
                NodeKind::HereDoc { content, .. } => {
                    stdin = spelled(self.text(content, Syntax::Body, &[]).pop().unwrap_or_default())
                }
                NodeKind::Redirect { op, target, fd, .. } => {
                    for target in self.words([&**target]) {
                        let is_descriptor = op.contains("&")
                            && !op.starts_with('&')
                            && target.text.bytes().all(|byte| byte.is_ascii_digit());
                        if op == "<<<" {
                            stdin = spelled(target);
                        } else if !is_descriptor {
                            if op == "<" {
                                stdin = Stream { taint: target.taint, is_connected: true, ..Stream::default() };
                            }
                            if op == "<>" {
                                let (direction, target) = (Direction::Read, target.clone());
                                redirects.push(Redirect { direction, takes_stdout: false, target });
                            }
                            let direction = match op.as_str() {
                                _ if !op.contains('>') => Direction::Read,
                                ">>" | "&>>" | "<>" => Direction::Append,
                                _ => Direction::Replace,
                            };
                            let takes_stdout = !op.contains('<') && matches!(fd, -1 | 1);
                            redirects.push(Redirect { direction, takes_stdout, target });
                        }
                    }
                }
                _ => {}
            }
        }
        (redirects, stdin)
    }

    fn words<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>) -> Vec<Word> {
        let mut words = Vec::new();
        for node in nodes {
            match &node.kind {
                NodeKind::Word { value, .. }
                    if value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./=,:+".contains(&byte)) =>
                {
                    words.push(Word::literal(value))
                }
                NodeKind::Word { value, parts, .. } => words.extend(self.text(value, Syntax::Word, parts)),
                NodeKind::CondTerm { value, .. } => words.extend(self.text(value, Syntax::Word, &[])),
                NodeKind::Array { elements } => words.extend(self.words(elements)),
                _ => {}
            }
        }
        words
    }

    /// Expands text and visits its substitutions: as the parser's trees where it gave them all, and
    /// otherwise from their text as well.
    fn text(&mut self, raw: &str, syntax: Syntax, parts: &[Node]) -> Vec<Word> {
        let mut expansion = Expander { variables: &self.variables, cwd: self.scope.cwd.as_deref() }.expand(raw, syntax);
        if !self.spend(expansion.words.iter().map(|word| word.text.len() + 16).sum()) {
            return Vec::new();
        }
        if expansion.is_incomplete {
            self.fail(Fault::Syntax("an expansion is unfinished, or has too many values to follow".to_owned()));
        }
        let trees = parts.iter().filter_map(|part| match &part.kind {
            NodeKind::CommandSubstitution { command, .. } | NodeKind::ProcessSubstitution { command, .. } => {
                Some(&**command)
            }
            _ => None,
        });
        let trees_suffice =
            trees.clone().count() == expansion.substitutions.iter().filter(|found| found.has_tree).count();
        let (mut taint, stdin) = (Taint::default(), Stream::default());
        // A substitution has ended before the pipeline around it starts.
        let pipeline = self.scope.pipeline.take();
        for tree in trees {
            taint = taint.or(self.nested(|walker| walker.node(tree, &stdin)).taint);
        }
        for found in expansion.substitutions.iter().filter(|found| !(found.has_tree && trees_suffice)) {
            taint = taint.or(self.nested(|walker| walker.source(&found.script, &stdin)).taint);
        }
        self.scope.pipeline = pipeline;
        self.script.is_compound |= !expansion.substitutions.is_empty();
        for word in &mut expansion.words {
            word.taint = word.taint.or(taint);
        }
        expansion.words
    }
}

/// The output of two commands, one after the other.
fn merged(first: Stream, second: Stream) -> Stream {
    let text = match (first.text, second.text) {
        (Some(first), Some(second)) if first.len() < 4096 => Some(format!("{first}\n{second}").into()),
        (first, second) => second.or(first),
    };
    Stream { text, taint: first.taint.or(second.taint), paths: second.paths, is_connected: false }
}

/// `export $(cat .env | xargs)` shows no more than `source .env` does, if only plain filters take part.
fn mark_environment_feeders(words: &[Word], substituted: &mut [Command]) -> bool {
    let takes_variables = match words {
        [program, _] => program.text == "export",
        [program, _, next, ..] => program.text == "env" && next.unknown_at.is_none() && !next.text.contains('='),
        _ => false,
    };
    let is_filter = |command: &Command| {
        matches!(command.program.as_str(), "cat" | "grep" | "xargs" | "tr" | "")
            && command.redirects.iter().all(|redirect| !redirect.writes())
    };
    let feeds = takes_variables && words[1].text.starts_with("$(") && substituted.iter().all(is_filter);
    for command in substituted {
        command.feeds_environment |= feeds;
    }
    feeds
}
