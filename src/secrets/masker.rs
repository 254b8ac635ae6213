//! The values that are known, and the masking of whole texts.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use super::needles::{Kind, Needle, Needles};
use super::probe::{Context, Probe};
use super::scan::Scan;
use super::shapes::{OPENERS, SHAPES};
use super::spellings;
use super::stand_in::MASK_START;
use super::values::secret_parts;

/// A longer value is sought in parts, which bounds what a stream holds back.
const MAX_NEEDLE_BYTES: usize = 8 << 10;
const MAX_KEY_BYTES: usize = 64;

/// What a masker is made from.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Known {
    /// Values and their keys. Of two keys with one value, the first names it.
    secrets: Vec<(String, String)>,
    seen: BTreeSet<String>,
    /// Values that an example file makes public, whatever they look like.
    public: BTreeSet<String>,
}

impl Known {
    /// Learns whatever is secret in one setting.
    pub(crate) fn add(&mut self, key: &str, value: &str) {
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "_.-".contains(*c);
        for part in secret_parts(key, value) {
            if self.seen.insert(part.clone()) {
                let key: String = key.chars().filter(is_plain).take(MAX_KEY_BYTES).collect();
                self.secrets.push((part, if key.is_empty() { "SECRET".to_owned() } else { key }));
            }
        }
    }

    /// Keeps the values of an earlier look, since a replaced one may well still be valid.
    pub(crate) fn remember(&mut self, earlier: &Self) {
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
    }
}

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

/// Finds the known values, in each of their spellings, and the well-known shapes.
pub(crate) struct Masker {
    pub(super) needles: Needles,
    keys: Vec<String>,
    public: BTreeSet<String>,
}

impl Masker {
    pub(crate) fn new(known: &Known) -> Self {
        let mut needles = Vec::new();
        for (key, (value, _)) in known.secrets.iter().enumerate() {
            let mut rest = value.as_str();
            while !rest.is_empty() {
                // The last part must not be so short that it matches by chance.
                let len = if rest.len() > MAX_NEEDLE_BYTES {
                    rest.floor_char_boundary(MAX_NEEDLE_BYTES / 2)
                } else {
                    rest.len()
                };
                add_spellings(&rest[..len], key, &mut needles);
                rest = &rest[len..];
            }
        }
        // Of two starts that fit, the longer says more.
        let mut starts: Vec<_> =
            SHAPES.tokens.iter().flat_map(|token| token.starts.iter().map(move |start| (start, token))).collect();
        starts.sort_by_key(|(start, _)| std::cmp::Reverse(start.len()));
        needles.extend(
            starts.into_iter().map(|(start, token)| Needle { bytes: start.clone().into(), kind: Kind::Token(token) }),
        );
        Self {
            needles: Needles::new(needles, OPENERS.iter().map(|(opener, _)| *opener)),
            keys: known.secrets.iter().map(|(_, key)| key.clone()).collect(),
            public: known.public.clone(),
        }
    }

    pub(super) fn probe(&self, context: Context, text: &[u8], at: usize, is_last: bool) -> Probe<'_> {
        let (before, text) = text.split_at(at);
        let unless_public = |probe| match probe {
            Probe::Secret { len, .. } if self.is_public(&text[..len]) => Probe::Nothing,
            probe => probe,
        };
        let mut best = Probe::Nothing;
        for needle in self.needles.starting_like(text) {
            let probe = needle.probe(&self.keys, before, text, is_last);
            best = best.or(if matches!(needle.kind, Kind::Token(_)) { unless_public(probe) } else { probe });
        }
        best.or(unless_public(context.probe(before, text, is_last)))
    }

    /// Whether an example holds this, as a whole value or as a URL's password.
    fn is_public(&self, found: &[u8]) -> bool {
        let found = String::from_utf8_lossy(found);
        self.public.contains(&*found) || self.public.iter().any(|value| value.contains(&format!(":{found}@")))
    }

    /// Where each secret is, with its key, in order. Neighbours may overlap.
    pub(crate) fn find(&self, text: &[u8]) -> Vec<(Range<usize>, &str)> {
        let mut secrets = Vec::new();
        Scan::default().advance(self, text, true, |secret, key| secrets.push((secret, key)));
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
    #[cfg(feature = "journal")]
    pub(crate) fn mask_json(&self, value: &mut serde_json::Value) -> bool {
        use serde_json::Value;
        match value {
            Value::String(text) => {
                let Cow::Owned(masked) = self.mask(text.as_bytes(), Layout::SameLines) else { return false };
                *text = String::from_utf8_lossy(&masked).into_owned();
                true
            }
            Value::Array(items) => items.iter_mut().map(|item| self.mask_json(item)).filter(|&held| held).count() > 0,
            Value::Object(fields) => {
                fields.values_mut().map(|item| self.mask_json(item)).filter(|&held| held).count() > 0
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => false,
        }
    }
}

fn add_spellings(value: &str, key: usize, needles: &mut Vec<Needle>) {
    needles.push(Needle { bytes: value.into(), kind: Kind::Value(key) });
    if value.contains('\n') {
        needles.push(Needle { bytes: value.replace(['\r', '\n'], "").into(), kind: Kind::Lines(key) });
    }
    for spelling in spellings::escaped(value) {
        needles.push(Needle { bytes: spelling.into(), kind: Kind::Value(key) });
    }
    for spelling in spellings::in_base64(value.as_bytes()) {
        needles.push(Needle { bytes: spelling.into(), kind: Kind::Base64(key) });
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

impl fmt::Debug for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Known").finish_non_exhaustive()
    }
}
