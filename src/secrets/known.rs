//! The values that are known to be secret.

use std::collections::BTreeSet;
use std::fmt;

use super::values::{is_plain_setting, secret_parts};

const MAX_KEY_BYTES: usize = 64;

/// What a masker is made from.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Known {
    /// Values and their keys. Of two keys with one value, the first names it.
    pub(super) secrets: Vec<(String, String)>,
    seen: BTreeSet<String>,
    /// Values and URLs' passwords that an example file makes public, whatever they look like.
    pub(super) public: BTreeSet<String>,
    /// Hidden files' keys and values, which are masked where they stand together.
    pub(super) pairs: BTreeSet<(String, String)>,
    public_pairs: BTreeSet<(String, String)>,
}

impl Known {
    /// Learns whatever is secret in one setting.
    pub(crate) fn add(&mut self, key: &str, value: &str) {
        for part in secret_parts(key, value) {
            self.add_part(key, part);
        }
    }

    fn add_part(&mut self, key: &str, part: String) {
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "_.-".contains(*c);
        if self.seen.insert(part.clone()) {
            let key: String = key.chars().filter(is_plain).take(MAX_KEY_BYTES).collect();
            self.secrets.push((part, if key.is_empty() { "SECRET".to_owned() } else { key }));
        }
    }

    /// As [`Self::add`], for a setting of a hidden file.
    pub(crate) fn add_hidden(&mut self, key: &str, value: &str) {
        self.add(key, value);
        let pair = (key.to_owned(), value.trim().to_owned());
        if !key.is_empty() && !is_plain_setting(key, &pair.1) && !self.public_pairs.contains(&pair) {
            // A search prints a value's later lines with no key before them.
            for line in value.lines().skip(1).filter(|line| line.trim().contains(' ') && !line.starts_with("-----")) {
                self.add_part(key, line.trim().to_owned());
            }
            self.pairs.insert(pair);
        }
    }

    /// Keeps the values of an earlier look, since a replaced one may well still be valid.
    pub(crate) fn remember(&mut self, earlier: &Self) {
        self.pairs.extend(earlier.pairs.difference(&self.public_pairs).cloned());
        for (value, key) in &earlier.secrets {
            if self.seen.insert(value.clone()) {
                self.secrets.push((value.clone(), key.clone()));
            }
        }
    }

    /// Learns an example's value, ahead of the settings that may repeat it.
    pub(crate) fn add_public(&mut self, key: &str, value: &str) {
        self.seen.extend(secret_parts(key, value));
        self.public.insert(value.to_owned());
        self.public_pairs.insert((key.to_owned(), value.trim().to_owned()));
        for (_, rest) in value.split("://").skip(1).filter_map(|url| url.split_once(':')) {
            let ends = [rest.find('@'), rest.rfind('@')];
            self.public.extend(ends.into_iter().flatten().map(|end| rest[..end].to_owned()));
        }
    }
}

// The values stay out of logs.
impl fmt::Debug for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Known").finish_non_exhaustive()
    }
}
