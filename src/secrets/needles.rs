//! Finds where any of many byte strings may begin, by a table of their first three bytes.
//!
//! A hook builds this for one call, so it must cost next to nothing to build, which an Aho-Corasick
//! automaton does not. A stream must also ask whether its last bytes begin a needle, and base64 must match
//! across line breaks.

use std::sync::Arc;

use super::named;
use super::noise::{Agreement, agreement};
use super::pairs::Pair;
use super::probe::{HEAD_BYTES, Probe, Risk};
use super::random::is_telling;
use super::shapes::Token;

/// A shorter piece of a value could turn up by chance.
pub(super) const LEAST_PIECE_BYTES: usize = 12;
/// A piece is read again from each of its bytes, so a long one is matched in parts.
const MAX_PIECE_BYTES: usize = 256;
const TABLE_BITS: u32 = 16;
/// So few needles are quicker to try than to tell apart.
const FEW_NEEDLES: usize = 8;
/// A terminal turns CRLF into three bytes, and a value may hold an empty line.
const MOST_BREAK_BYTES: usize = 4;

pub(super) enum Kind {
    /// A value as it is written, or escaped, with the index of its key.
    Value(usize),
    /// The same value with colour codes in it, from near its start or further on.
    Coloured(usize, Arc<[u8]>),
    /// A generated value from this offset on. A long enough piece counts, wherever it ends.
    Piece(usize, Arc<[u8]>, usize),
    /// A part of a secret's name, with the name of its mask.
    Cue(&'static str),
    /// The name of a dotenv file.
    FoundLine,
    /// A value in base64.
    Base64(usize),
    /// A value of several lines. The needle leaves out its line breaks, whose spelling varies.
    Lines(usize),
    Token(&'static Token),
    /// The start of a key and its value.
    Pair(Arc<Pair>),
}

pub(super) struct Needle {
    pub(super) bytes: Vec<u8>,
    pub(super) kind: Kind,
}

impl Needle {
    pub(super) fn probe<'a>(&'a self, keys: &'a [String], before: &[u8], text: &[u8], is_last: bool) -> Probe<'a> {
        let (key, (len, matched)) = match self.kind {
            Kind::Cue(key) => return named::probe(&self.bytes, key, before, text, is_last),
            Kind::FoundLine => return named::probe_found_line(text, is_last),
            Kind::Coloured(key, ref value) => return probe_part(value, value.len(), &keys[key], text, is_last),
            Kind::Piece(key, ref value, offset) => {
                return probe_part(&value[offset..], LEAST_PIECE_BYTES, &keys[key], text, is_last);
            }
            Kind::Token(token) => return token.probe(&self.bytes, before, text, is_last),
            Kind::Pair(ref pair) => return pair.probe(before, text, is_last),
            Kind::Value(key) => (key, self.match_in(text, 0)),
            Kind::Base64(key) | Kind::Lines(key) => (key, self.match_in(text, MOST_BREAK_BYTES)),
        };
        if matched == self.bytes.len() {
            return Probe::Secret { skip: 0, len, key: &keys[key] };
        }
        let risk = match (&self.kind, matched) {
            (Kind::Base64(_), ..=4) => Risk::Slight,
            (_, ..=3) => Risk::FewCharacters,
            _ => Risk::Real,
        };
        Probe::undecided_if(len == text.len() && !is_last, risk)
    }

    /// How many bytes of `text` agree with the needle, and with how many of its own.
    fn match_in(&self, text: &[u8], most_breaks: usize) -> (usize, usize) {
        let (mut matched, mut breaks) = (0, 0);
        for (len, &byte) in text.iter().enumerate() {
            match self.bytes.get(matched) {
                Some(&wanted) if wanted == byte => (matched, breaks) = (matched + 1, 0),
                Some(_) if matches!(byte, b'\r' | b'\n') && matched >= HEAD_BYTES && breaks < most_breaks => {
                    breaks += 1
                }
                _ => return (len, matched),
            }
        }
        (text.len(), matched)
    }
}

/// Whether `text` starts with at least `least` bytes of `value`.
fn probe_part<'a>(value: &[u8], least: usize, key: &'a str, text: &[u8], is_last: bool) -> Probe<'a> {
    let is_piece = least == LEAST_PIECE_BYTES;
    let Agreement { matched, len, is_open } =
        agreement(text, &value[..value.len().min(MAX_PIECE_BYTES.max(least))], is_piece);
    if is_open && !is_last {
        return Probe::Undecided(if matched < LEAST_PIECE_BYTES / 2 { Risk::Slight } else { Risk::Real });
    }
    if matched >= least && (!is_piece || is_telling(&value[..matched])) {
        return Probe::Secret { skip: 0, len, key };
    }
    Probe::Nothing
}

pub(super) struct Needles {
    /// In order of their bytes. Each is at least a head long.
    sorted: Vec<Needle>,
    heads: Vec<[u8; HEAD_BYTES]>,
    /// Whether some head has this hash.
    table: Box<[bool; 1 << TABLE_BITS]>,
}

/// The hash of the three low bytes.
fn slot(word: u32) -> usize {
    (word.wrapping_mul(0x9e37_79b1 << 8) >> (32 - TABLE_BITS)) as usize
}

fn slot_of_head(head: &[u8]) -> usize {
    slot(u32::from_le_bytes([head[0], head[1], head[2], 0]))
}

impl Needles {
    /// `other_heads` are further places for [`Self::next_candidate`] to stop at.
    pub(super) fn new<'a>(mut needles: Vec<Needle>, other_heads: impl Iterator<Item = &'a [u8]>) -> Self {
        let head = |needle: &Needle| needle.bytes.first_chunk::<HEAD_BYTES>().copied();
        needles.retain(|needle| head(needle).is_some());
        needles.sort_by(|one, another| one.bytes.cmp(&another.bytes));
        let heads: Vec<_> = needles.iter().filter_map(head).collect();
        let mut table = Box::new([false; 1 << TABLE_BITS]);
        for slot in heads.iter().map(|head| slot_of_head(head)).chain(other_heads.map(slot_of_head)) {
            table[slot] = true;
        }
        Self { sorted: needles, heads, table }
    }

    /// The first position from `from` on at which a needle may begin. The last two always may.
    pub(super) fn next_candidate(&self, text: &[u8], mut from: usize) -> usize {
        // A block of a fixed size needs no checks of bounds.
        while let Some(block) = text.get(from..).and_then(<[u8]>::first_chunk::<{ 16 + HEAD_BYTES }>) {
            let word = |at: usize| u32::from_le_bytes([block[at], block[at + 1], block[at + 2], block[at + 3]]);
            if let Some(at) = (0..16).find(|&at| self.table[slot(word(at))]) {
                return from + at;
            }
            from += 16;
        }
        while text.get(from..from + HEAD_BYTES).is_some_and(|head| !self.table[slot_of_head(head)]) {
            from += 1;
        }
        from
    }

    /// Visits, in order, the needles that may agree with the start of `text`. Many values can share a prefix.
    pub(super) fn visit_starting_like<'a>(&'a self, text: &[u8], mut visit: impl FnMut(&'a Needle)) {
        let mut alike = self.with_head_of(text);
        for (depth, &byte) in text.iter().enumerate().skip(HEAD_BYTES) {
            // Some needles match across a line break.
            if alike.len() <= FEW_NEEDLES || matches!(byte, b'\r' | b'\n') {
                break;
            }
            let (ended, longer) = alike.split_at(alike.partition_point(|needle| needle.bytes.len() == depth));
            ended.iter().for_each(&mut visit);
            let first = longer.partition_point(|needle| needle.bytes[depth] < byte);
            alike = &longer[first..longer.partition_point(|needle| needle.bytes[depth] <= byte)];
        }
        alike.iter().for_each(visit);
    }

    /// The needles whose heads agree with the start of `text`, as far as it goes.
    fn with_head_of(&self, text: &[u8]) -> &[Needle] {
        if text.len() >= HEAD_BYTES && !self.table[slot_of_head(text)] {
            return &[];
        }
        let number = |bytes: &[u8], filler: u8| {
            let byte = |at: usize| bytes.get(at).copied().unwrap_or(filler);
            u32::from_be_bytes([0, byte(0), byte(1), byte(2)])
        };
        let (least, most) = (number(text, 0), number(text, u8::MAX));
        let first = self.heads.partition_point(|head| number(head, 0) < least);
        &self.sorted[first..self.heads.partition_point(|head| number(head, 0) <= most)]
    }
}
