//! Finds where any of many byte strings may begin, by a table of their first three bytes that also has a hint of the fourth.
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

    /// The class of the byte that must follow its head, or all classes.
    fn fourth_byte_class(&self) -> u8 {
        let fourth = match &self.kind {
            Kind::Piece(_, value, offset) => value.get(offset + HEAD_BYTES),
            Kind::Coloured(_, value) if value.starts_with(&self.bytes) => value.get(HEAD_BYTES),
            Kind::Pair(pair) if pair.key().starts_with(&self.bytes) => pair.key().get(HEAD_BYTES),
            Kind::Coloured(..) | Kind::Pair(_) => None,
            _ => self.bytes.get(HEAD_BYTES),
        };
        fourth.map_or(u8::MAX, |&byte| class(byte))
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
    /// Their first three bytes, as numbers in the same order.
    heads: Vec<u32>,
    /// For each hash of a head, the classes of the bytes that may follow it.
    table: Box<[u8; 1 << TABLE_BITS]>,
}

/// One of eight bits. A colour code or a line break may come before any byte, so their first bytes have all the bits.
fn class(byte: u8) -> u8 {
    if matches!(byte, 0x1b | b'\r' | b'\n' | b'\\') { u8::MAX } else { 1 << (byte % 8) }
}

/// The first three bytes as a number. `filler` stands for any that are missing.
fn head_number(bytes: &[u8], filler: u8) -> u32 {
    let byte = |at: usize| bytes.get(at).copied().unwrap_or(filler);
    u32::from_be_bytes([0, byte(0), byte(1), byte(2)])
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
        needles.retain(|needle| needle.bytes.len() >= HEAD_BYTES);
        needles.shrink_to_fit();
        needles.sort_by(|one, another| one.bytes.cmp(&another.bytes));
        let heads = needles.iter().map(|needle| head_number(&needle.bytes, 0)).collect();
        let mut table = Box::new([0; 1 << TABLE_BITS]);
        for needle in &needles {
            table[slot_of_head(&needle.bytes)] |= needle.fourth_byte_class();
        }
        for head in other_heads {
            table[slot_of_head(head)] = u8::MAX;
        }
        Self { sorted: needles, heads, table }
    }

    /// The first position from `from` on at which a needle may begin. The last two always may.
    pub(super) fn next_candidate(&self, text: &[u8], mut from: usize) -> usize {
        // A block of a fixed size needs no checks of bounds.
        while let Some(block) = text.get(from..).and_then(<[u8]>::first_chunk::<{ 16 + HEAD_BYTES }>) {
            let word = |at: usize| u32::from_le_bytes([block[at], block[at + 1], block[at + 2], block[at + 3]]);
            if let Some(at) = (0..16).find(|&at| self.may_begin(word(at))) {
                return from + at;
            }
            from += 16;
        }
        while text.get(from..from + HEAD_BYTES).is_some_and(|head| self.table[slot_of_head(head)] == 0) {
            from += 1;
        }
        from
    }

    /// Whether a needle may begin with these four bytes, the first of them lowest.
    fn may_begin(&self, word: u32) -> bool {
        let classes = self.table[slot(word)];
        classes != 0 && classes & class(word.to_le_bytes()[HEAD_BYTES]) != 0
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
        if text.len() >= HEAD_BYTES && self.table[slot_of_head(text)] == 0 {
            return &[];
        }
        let (least, most) = (head_number(text, 0), head_number(text, u8::MAX));
        let first = self.heads.partition_point(|&head| head < least);
        // As a rule there are only a few.
        let rest = &self.heads[first..];
        let near = if rest.get(FEW_NEEDLES).is_some_and(|&head| head > most) { &rest[..FEW_NEEDLES] } else { rest };
        &self.sorted[first..first + near.partition_point(|&head| head <= most)]
    }
}
