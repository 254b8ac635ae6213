//! Masks whole texts.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::finder::Finder;
use super::known::Known;
use super::redactions::MASK_START;
use super::scan::Scan;

/// What becomes of the line breaks inside a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// They follow its mask, so that a file's lines keep their numbers.
    SameLines,
    Compact,
}

pub(super) fn write_mask(key: &str, secret: &[u8], layout: Layout, out: &mut Vec<u8>) {
    for part in [MASK_START, key, "]"] {
        out.extend_from_slice(part.as_bytes());
    }
    if layout == Layout::SameLines {
        out.extend(secret.iter().filter(|byte| matches!(byte, b'\r' | b'\n')));
    }
}

/// Replaces the known values, in each of their spellings, and the well-known shapes.
pub(crate) struct Masker {
    pub(super) finder: Finder,
}

impl Masker {
    pub(crate) fn new(known: &Known) -> Self {
        Self { finder: Finder::new(known) }
    }

    /// Where each secret is, with its key, in order. Neighbours may overlap.
    pub(crate) fn find(&self, text: &[u8]) -> Vec<(Range<usize>, &str)> {
        let mut secrets = Vec::new();
        Scan::default().advance(&self.finder, text, true, |secret, key| secrets.push((secret, key)));
        secrets
    }

    /// Borrowed if there is nothing to mask.
    pub(crate) fn mask<'a>(&self, text: &'a [u8], layout: Layout) -> Cow<'a, [u8]> {
        replaced(text, 0..text.len(), self.find(text), layout)
    }

    /// One part of a text. A secret that lies only partly inside it is masked too.
    pub(crate) fn mask_part<'a>(&self, text: &'a [u8], part: Range<usize>) -> Cow<'a, [u8]> {
        replaced(text, part, self.find(text), Layout::SameLines)
    }

    pub(crate) fn mask_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes(), Layout::Compact)).into_owned()
    }

    /// Masks every string in some JSON. Returns whether any held a secret.
    pub(crate) fn mask_json(&self, value: &mut serde_json::Value) -> bool {
        use serde_json::Value;
        match value {
            Value::String(text) if text.starts_with("data:image/") && !text.contains(char::is_whitespace) => false,
            Value::String(text) => {
                let Cow::Owned(masked) = self.mask(text.as_bytes(), Layout::SameLines) else { return false };
                *text = String::from_utf8_lossy(&masked).into_owned();
                true
            }
            Value::Array(items) => items.iter_mut().map(|item| self.mask_json(item)).filter(|&held| held).count() > 0,
            Value::Object(fields) => {
                // An image's base64 can have a token's shape by chance, and a mask would break it.
                let is_media = ["mimeType", "media_type"].iter().any(|key| fields.contains_key(*key));
                let is_encoded = |name: &str| name == "base64" || (is_media && ["data", "blob"].contains(&name));
                let texts = fields.iter_mut().filter(|(name, _)| !is_encoded(name));
                texts.map(|(_, item)| self.mask_json(item)).filter(|&held| held).count() > 0
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => false,
        }
    }
}

/// `part` of the text, with a mask for each of the secrets that reach into it.
pub(super) fn replaced<'a>(
    text: &'a [u8],
    part: Range<usize>,
    mut secrets: Vec<(Range<usize>, &str)>,
    layout: Layout,
) -> Cow<'a, [u8]> {
    secrets.retain(|(secret, _)| secret.start < part.end && secret.end > part.start);
    if secrets.is_empty() || part.is_empty() {
        return Cow::Borrowed(&text[part]);
    }
    let (mut out, mut shown) = (Vec::with_capacity(part.len()), part.start);
    for (secret, key) in secrets {
        let (start, end) = (secret.start.max(shown), secret.end.min(part.end));
        if end > shown {
            out.extend_from_slice(&text[shown..start]);
            write_mask(key, &text[start..end], layout, &mut out);
            shown = end;
        }
    }
    out.extend_from_slice(&text[shown..part.end]);
    Cow::Owned(out)
}

// The values stay out of logs.
impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}
