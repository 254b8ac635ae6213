//! Says whether a secret begins at one position of a text.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::known::Known;
use super::needles::{Kind, Needle, Needles};
use super::pairs::Pair;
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
        for (key, value) in &known.pairs {
            let pair = Arc::new(Pair::new(key, value));
            for start in pair.starts() {
                needles.push(Needle { bytes: start.into(), kind: Kind::Pair(Arc::clone(&pair)) });
            }
        }
        for token in &SHAPES.tokens {
            needles.extend(
                token.starts.iter().map(|start| Needle { bytes: start.clone().into(), kind: Kind::Token(token) }),
            );
        }
        Self {
            needles: Needles::new(needles, OPENERS.iter().map(|(opener, _)| *opener)),
            keys: known.secrets.iter().map(|(_, key)| key.clone()).collect(),
            public: known.public.clone(),
        }
    }

    pub(super) fn probe(&self, context: Context, text: &[u8], at: usize, is_last: bool) -> Probe<'_> {
        let (before, text) = text.split_at(at);
        let unless_public = |probe| match probe {
            Probe::Secret { len, .. } if self.public.contains(&*String::from_utf8_lossy(&text[..len])) => {
                Probe::Nothing
            }
            probe => probe,
        };
        let (mut value, mut token) = (Probe::Nothing, Probe::Nothing);
        self.needles.visit_starting_like(text, |needle| {
            let probe = needle.probe(&self.keys, before, text, is_last);
            match needle.kind {
                // Of two starts that fit, the longer comes later and says more.
                Kind::Token(_) => token = unless_public(probe).or(token),
                _ => value = value.or(probe),
            }
        });
        value.or(token).or(unless_public(context.probe(before, text, is_last)))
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
