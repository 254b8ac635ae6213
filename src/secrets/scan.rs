//! Goes through a text from left to right, and can stop and go on anywhere.

use std::ops::Range;

use super::finder::Finder;
use super::probe::{Context, HEAD_BYTES, Probe, Risk};
use super::shapes::OPENERS;

#[derive(Debug, Default)]
pub(super) struct Scan {
    /// All that begins before this position is decided.
    pub(super) next: usize,
    /// The end of the last secret. One that overlaps it and goes further is a secret of its own.
    covered: usize,
    context: Context,
}

impl Scan {
    /// Reports each secret, until the text ends or more of it is needed.
    pub(super) fn advance<'m>(
        &mut self,
        finder: &'m Finder,
        text: &[u8],
        is_last: bool,
        mut found: impl FnMut(Range<usize>, &'m str),
    ) {
        loop {
            if self.context == Context::Open {
                self.next = finder.needles.next_candidate(text, self.next);
            }
            let at = self.next;
            if at >= text.len() {
                return;
            }
            match finder.probe(self.context, text, at, is_last) {
                Probe::Undecided(_) => return,
                Probe::Secret { skip, len, key } if at + len > self.covered => {
                    self.covered = at + len;
                    found(at + skip..at + len, key);
                }
                Probe::Secret { .. } | Probe::Nothing => {}
            }
            if matches!(self.context, Context::Open | Context::Opening { .. }) {
                // At the end of a piece, an opener's first bytes must do. Being too careful changes nothing.
                let head = &text[at..text.len().min(at + HEAD_BYTES)];
                if let Some((_, left)) = OPENERS.iter().find(|(opener, _)| opener.starts_with(head)) {
                    let pending = if let Context::Opening { left } = self.context { left } else { 0 };
                    self.context = Context::Opening { left: pending.max(*left) };
                }
            }
            self.next += 1;
            self.context = self.context.after(&text[..self.next], at < self.covered);
        }
    }

    /// How far the undecided end of a text can be shown, at this risk.
    pub(super) fn end_of_tolerable(&self, finder: &Finder, text: &[u8], tolerated: Risk) -> usize {
        let mut context = self.context;
        for at in self.next..text.len() {
            match finder.probe(context, text, at, false) {
                Probe::Nothing => {}
                Probe::Undecided(risk) if risk <= tolerated => {}
                Probe::Undecided(_) | Probe::Secret { .. } => return at,
            }
            context = context.after(&text[..=at], false);
        }
        text.len()
    }

    /// Follows the text's loss of its first bytes.
    pub(super) fn forget(&mut self, bytes: usize) {
        self.next -= bytes;
        self.covered = self.covered.saturating_sub(bytes);
    }
}
