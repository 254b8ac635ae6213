//! Masks text that comes in pieces, in bounded memory.

use super::masker::{Layout, Masker, write_mask};
use super::probe::Risk;
use super::scan::Scan;
use super::shapes::LOOK_BACK_BYTES;

/// Holds back only bytes that may begin a secret. Each call may bring a newer [`Masker`].
#[derive(Debug)]
pub(crate) struct Stream {
    layout: Layout,
    scan: Scan,
    /// A few bytes to look back on, and then those that are undecided.
    window: Vec<u8>,
    /// How much of the window has been given out.
    shown: usize,
    has_masked: bool,
}

impl Stream {
    pub(crate) fn new(layout: Layout) -> Self {
        Self { layout, scan: Scan::default(), window: Vec::new(), shown: 0, has_masked: false }
    }

    pub(crate) fn push(&mut self, masker: &Masker, piece: &[u8], out: &mut Vec<u8>) {
        self.window.extend_from_slice(piece);
        self.advance(masker, false, out);
        let forgotten = self.scan.next.saturating_sub(LOOK_BACK_BYTES);
        self.window.drain(..forgotten);
        self.scan.forget(forgotten);
        self.shown -= forgotten;
    }

    pub(crate) fn finish(&mut self, masker: &Masker, out: &mut Vec<u8>) {
        self.advance(masker, true, out);
    }

    fn advance(&mut self, masker: &Masker, is_last: bool, out: &mut Vec<u8>) {
        let Self { layout, scan, window, shown, has_masked } = self;
        scan.advance(&masker.finder, window, is_last, |secret, key| {
            *has_masked = true;
            let start = secret.start.max(*shown);
            out.extend_from_slice(&window[*shown..start]);
            *shown = secret.end.max(start);
            write_mask(key, &window[start..*shown], *layout, out);
        });
        self.show_up_to(self.scan.next, out);
    }

    fn show_up_to(&mut self, end: usize, out: &mut Vec<u8>) {
        if end > self.shown {
            out.extend_from_slice(&self.window[self.shown..end]);
            self.shown = end;
        }
    }
}

/// For a program's live output, which only Unix relays.
#[cfg_attr(not(unix), allow(dead_code))]
impl Stream {
    pub(crate) fn has_masked(&self) -> bool {
        self.has_masked
    }

    pub(crate) fn held(&self) -> &[u8] {
        &self.window[self.shown..]
    }

    /// Lets a prompt through when its writer has fallen silent. What begins a known value stays, except that
    /// a terminal must echo what is typed. Should a secret follow after all, the rest of it is masked.
    pub(crate) fn pause(&mut self, masker: &Masker, is_terminal: bool, out: &mut Vec<u8>) {
        let tolerated = if is_terminal { Risk::FewCharacters } else { Risk::Slight };
        self.show_up_to(self.scan.end_of_tolerable(&masker.finder, &self.window, tolerated), out);
    }
}
