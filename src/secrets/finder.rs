//! Says whether a secret begins at one position of a text.

use std::collections::BTreeSet;

use super::known::Known;
use super::needles::{Kind, Needle, Needles};
use super::probe::{Context, Probe};
use super::shapes::{OPENERS, SHAPES};
use super::spellings;

/// A longer value is sought in parts, which bounds what a stream holds back.
const MAX_NEEDLE_BYTES: usize = 8 << 10;

pub(super) struct Finder {
    pub(super) needles: Needles,
    keys: Vec<String>,
    public: BTreeSet<String>,
}

impl Finder {
    pub(super) fn new(known: &Known) -> Self {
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
