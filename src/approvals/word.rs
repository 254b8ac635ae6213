//! One word of a command, as its program would receive it.

/// Where text came from, as far as that makes running it dangerous.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Taint {
    pub(super) downloaded: bool,
    /// The program that decoded it.
    pub(super) decoded: Option<&'static str>,
    pub(super) process_ids: bool,
}

impl Taint {
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            downloaded: self.downloaded || other.downloaded,
            decoded: self.decoded.or(other.decoded),
            process_ids: self.process_ids || other.process_ids,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Word {
    /// What the program would get. An unknown expansion stays as it was written.
    pub(super) text: String,
    /// The same before `~` and variables were expanded, if that differs.
    pub(super) written: Option<String>,
    /// Where in `text` the first unknown expansion starts.
    pub(super) unknown_at: Option<usize>,
    pub(super) has_wildcard: bool,
    pub(super) taint: Taint,
}

impl Word {
    pub(super) fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(super) fn written(&self) -> &str {
        self.written.as_deref().unwrap_or(&self.text)
    }

    /// For a glob that the program expands itself.
    pub(super) fn into_pattern(self) -> Self {
        Self { has_wildcard: self.text.contains(['*', '?']), ..self }
    }

    /// The word from an offset on, as the value in `NAME=value` or `-ofile`.
    pub(super) fn tail(&self, from: usize) -> Self {
        let unknown_at = self.unknown_at.map(|at| at.saturating_sub(from));
        Self { text: self.text[from..].to_owned(), written: None, unknown_at, ..*self }
    }

    pub(super) fn push(&mut self, text: &str) {
        self.text.push_str(text);
        if let Some(written) = &mut self.written {
            written.push_str(text);
        }
    }

    pub(super) fn push_value(&mut self, source: &str, value: &Self, is_quoted: bool) {
        self.written.get_or_insert_with(|| self.text.clone()).push_str(source);
        self.unknown_at = self.unknown_at.or(value.unknown_at.map(|at| at + self.text.len()));
        self.has_wildcard |= value.has_wildcard || (!is_quoted && value.text.contains(['*', '?']));
        self.taint = self.taint.or(value.taint);
        self.text.push_str(&value.text);
    }
}
