//! Says whether a secret begins at one position of a text.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::known::Known;
use super::named::{CUES, DOTENV_CUE};
use super::needles::{Kind, LEAST_PIECE_BYTES, Needle, Needles};
use super::noise::coloured_heads;
use super::pairs::Pair;
use super::probe::{Context, HEAD_BYTES, Probe, Risk};
use super::random::is_telling;
use super::shapes::{OPENERS, SHAPES};
use super::spellings;

/// A longer value is sought in parts, which bounds what a stream holds back.
const MAX_NEEDLE_BYTES: usize = 8 << 10;
/// A value's pieces take dozens of needles, and each is tried wherever its first bytes turn up. So only the values of the
/// nearest files get them. The others are sought whole.
const MOST_VALUES_IN_PIECES: usize = 2000;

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
                if key < MOST_VALUES_IN_PIECES {
                    add_pieces(&rest[..len], key, &mut needles);
                }
                rest = &rest[len..];
            }
        }
        for (cue, key) in CUES {
            let capitalised = cue[..1].to_uppercase() + &cue[1..];
            let cases = BTreeSet::from([cue.to_owned(), capitalised, cue.to_uppercase()]);
            needles.extend(cases.into_iter().map(|cue| Needle { bytes: cue.into(), kind: Kind::Cue(key) }));
        }
        needles.push(Needle { bytes: DOTENV_CUE.into(), kind: Kind::FoundLine });
        for (key, value) in &known.pairs {
            let pair = Arc::new(Pair::new(key, value));
            for start in pair.starts() {
                needles.push(Needle { bytes: start, kind: Kind::Pair(Arc::clone(&pair)) });
            }
        }
        for token in &SHAPES.tokens {
            needles.extend(
                token.heads().into_iter().map(|start| Needle { bytes: start.into(), kind: Kind::Token(token) }),
            );
        }
        Self {
            needles: Needles::new(needles, OPENERS.iter().map(|(opener, _)| *opener)),
            keys: known.secrets.iter().map(|(_, key)| key.clone()).collect(),
            public: known.public.clone(),
        }
    }

    pub(super) fn probe(&self, context: Context, text: &[u8], at: usize, is_last: bool) -> Probe<'_> {
        let (by_value, by_name) = self.probe_both(context, text, at, is_last);
        let Probe::Secret { skip, len, .. } = by_name else { return by_value.or(by_name) };
        // A value that is known by itself, or beside its key, has a better name for its mask.
        for start in 1..=skip {
            match self.probe_both(Context::Open, text, at + start, is_last).0 {
                Probe::Secret { skip: own_skip, len: own_len, .. }
                    if start + own_skip <= skip + 1 && (own_skip > 0 || start + own_len >= len) =>
                {
                    return by_value;
                }
                Probe::Undecided(_) => return Probe::Undecided(Risk::Real),
                _ => {}
            }
        }
        by_value.or(by_name)
    }

    /// What is known by its value or its shape, and what only by a name.
    fn probe_both(&self, context: Context, text: &[u8], at: usize, is_last: bool) -> (Probe<'_>, Probe<'_>) {
        let (before, text) = text.split_at(at);
        let unless_public = |probe| match probe {
            Probe::Secret { skip, len, .. } if self.public.contains(&*String::from_utf8_lossy(&text[skip..len])) => {
                Probe::Nothing
            }
            probe => probe,
        };
        let (mut value, mut token, mut named) = (Probe::Nothing, Probe::Nothing, Probe::Nothing);
        self.needles.visit_starting_like(text, |needle| {
            let probe = needle.probe(&self.keys, before, text, is_last);
            match needle.kind {
                // Of two starts that fit, the longer comes later and says more.
                Kind::Token(_) => token = unless_public(probe).or(token),
                Kind::Cue(_) | Kind::FoundLine => named = named.or(unless_public(probe)),
                _ => value = value.or(probe),
            }
        });
        (value.or(token).or(unless_public(context.probe(before, text, is_last))), named)
    }
}

/// For a value that is cut, wrapped or shot through with colour codes.
fn add_pieces(value: &str, key: usize, needles: &mut Vec<Needle>) {
    let whole: Arc<[u8]> = value.as_bytes().into();
    let heads = coloured_heads(&whole).into_iter().chain(whole.get(..HEAD_BYTES).map(<[u8]>::to_vec));
    needles.extend(heads.map(|bytes| Needle { bytes, kind: Kind::Coloured(key, Arc::clone(&whole)) }));
    if value.len() >= LEAST_PIECE_BYTES + 4 && !value.contains(char::is_whitespace) && is_telling(&whole) {
        // A value that repeats itself would have each place in a text tried against hundreds of pieces.
        let mut starts = BTreeSet::new();
        // Of a long key, up to three more bytes may show where a piece starts.
        for offset in (0..=value.len() - LEAST_PIECE_BYTES).step_by(if value.len() > 256 { 4 } else { 1 }) {
            if starts.insert(&whole[offset..whole.len().min(offset + 4 * LEAST_PIECE_BYTES)]) {
                let bytes = whole[offset..offset + HEAD_BYTES].to_vec();
                needles.push(Needle { bytes, kind: Kind::Piece(key, Arc::clone(&whole), offset) });
            }
        }
    }
}

fn add_spellings(value: &str, key: usize, needles: &mut Vec<Needle>) {
    needles.push(Needle { bytes: value.into(), kind: Kind::Value(key) });
    needles.extend(spellings::in_windows_1252(value).map(|bytes| Needle { bytes, kind: Kind::Value(key) }));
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
