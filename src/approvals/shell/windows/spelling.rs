//! Builds the words of a Unix shell's text.

/// The same command line in a Unix shell's syntax. Its commands keep their own names and parameters.
#[derive(Default)]
pub(super) struct Translation {
    pub(super) text: String,
    /// Why some part of it could not be followed.
    pub(super) doubt: Option<String>,
}

pub(super) const UNKNOWN: &str = "\"${_}\"";

#[derive(Default)]
pub(super) struct Spelling {
    done: String,
    /// Literal text that is still to be quoted.
    literal: String,
    pub(super) has_expansion: bool,
}

impl Spelling {
    pub(super) fn push(&mut self, c: char) {
        self.literal.push(c);
    }

    /// Adds something that the Unix shell is to expand.
    pub(super) fn expand(&mut self, part: &str) {
        if !self.literal.is_empty() {
            self.done += &quoted(&std::mem::take(&mut self.literal));
        }
        self.done += part;
        self.has_expansion = true;
    }

    /// The text, if nothing in it is expanded.
    pub(super) fn as_literal(&self) -> Option<&str> {
        (!self.has_expansion).then_some(&self.literal)
    }

    pub(super) fn finish(self) -> String {
        if self.literal.is_empty() && self.has_expansion { self.done } else { self.done + &quoted(&self.literal) }
    }
}

pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Joins commands and the operators between them, which may come with nothing on one side.
#[derive(Default)]
pub(super) struct Sequence {
    text: String,
    operator: Option<&'static str>,
}

impl Sequence {
    pub(super) fn operator(&mut self, operator: &'static str) {
        self.operator.get_or_insert(operator);
    }

    pub(super) fn command(&mut self, command: &str) {
        let operator = self.operator.take().unwrap_or(";");
        if !self.text.is_empty() {
            self.text += &format!(" {operator} ");
        }
        self.text += command;
    }

    pub(super) fn finish(self) -> String {
        if self.text.is_empty() { ":".to_owned() } else { self.text }
    }
}
