//! An ignore file that a rule takes its patterns from.

use std::path::PathBuf;

use crate::text::without_bom;

#[derive(Debug, Clone)]
pub(crate) struct IgnoreFile {
    /// As `paths_from` spells it.
    pub(crate) name: String,
    /// Where that is, before links. Its patterns apply from this folder.
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

/// One line that is no comment.
pub(super) struct Line<'a> {
    pub(super) number: usize,
    /// As written, less any `!`.
    pub(super) text: &'a str,
    pub(super) is_negation: bool,
}

impl IgnoreFile {
    pub(super) fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        without_bom(&self.text).lines().zip(1..).filter_map(|(line, number)| {
            let trimmed = line.trim_end();
            // A backslash keeps the blank after it.
            let line = line.get(..trimmed.len() + usize::from(trimmed.ends_with('\\'))).unwrap_or(trimmed);
            let text = line.strip_prefix('!').unwrap_or(line);
            (!line.starts_with('#') && !text.trim_matches('/').is_empty()).then_some(Line {
                number,
                text,
                is_negation: text.len() < line.len(),
            })
        })
    }
}

impl Line<'_> {
    /// In a rule's own syntax, where braces offer choices and a leading slash may mean the disk's root.
    pub(super) fn pattern(&self) -> String {
        let mut pattern = String::from(if self.text.starts_with('/') { "." } else { "" });
        for c in self.text.trim_end_matches('/').chars() {
            if matches!(c, '{' | '}') && !pattern.ends_with('\\') {
                pattern.push('\\');
            }
            pattern.push(c);
        }
        pattern
    }
}
