//! Masks a shell command, in which a secret is also known by what comes before it.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::masker::{Layout, Masker, replaced};
use super::named::SCHEMES;
use super::redactions::MASK_START;
use super::shapes::SHAPES;
use super::values::is_secret_name;

/// Besides blanks, what a shell takes for more than text.
const SHELL_SYNTAX: &[u8] = b"'\"`$;|&<>(){}\\";

static TYPED: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let compile = |before: &str| Regex::new(before).expect("the built-in shapes are valid");
    SHAPES.typed.iter().map(|typed| (compile(&typed.before), typed.key.as_str())).collect()
});

fn is_text(byte: &u8) -> bool {
    !byte.is_ascii_whitespace() && !SHELL_SYNTAX.contains(byte)
}

fn typed_secrets(command: &str) -> Vec<(Range<usize>, &str)> {
    let mut secrets = Vec::new();
    for (before, key) in TYPED.iter() {
        let mut end = 0;
        for found in before.captures_iter(command) {
            let start = found.get(0).map_or(0, |whole| whole.end());
            let name = found.name("name").map(|name| name.as_str());
            let rest = &command[start..];
            let is_scheme = SCHEMES
                .iter()
                .any(|scheme| rest.get(..scheme.len()).is_some_and(|word| word.eq_ignore_ascii_case(scheme)));
            if start >= end && name.is_none_or(is_secret_name) && !is_scheme && !rest.starts_with(MASK_START) {
                end = start + rest.bytes().take_while(is_text).count();
                secrets.push((start..end, name.map_or(*key, |name| name.trim_start_matches('-'))));
            }
        }
    }
    secrets
}

impl Masker {
    /// For the record.
    pub(crate) fn mask_command(&self, command: &str) -> String {
        self.mask_in_command(command, |_| true)
    }

    /// For whoever is to approve it. An agent can set a dotenv key to any code, so a mask here never
    /// covers a blank, a quote or an operator.
    pub(crate) fn mask_command_for_review(&self, command: &str) -> String {
        self.mask_in_command(command, |secret| secret.iter().all(is_text))
    }

    fn mask_in_command(&self, command: &str, may_hide: impl Fn(&[u8]) -> bool) -> String {
        let text = command.as_bytes();
        let mut secrets = self.find(text);
        secrets.extend(typed_secrets(command));
        secrets.retain(|(secret, _)| !secret.is_empty() && may_hide(&text[secret.clone()]));
        secrets.sort_by_key(|(secret, _)| (secret.start, std::cmp::Reverse(secret.end)));
        String::from_utf8_lossy(&replaced(text, 0..text.len(), secrets, Layout::Compact)).into_owned()
    }
}
