//! Text that is reached by line number, with an index far smaller than the text.

use std::ops::Range;

use crate::text::lines;

/// The index notes one line in about this many bytes.
const BYTES_PER_MARK: usize = 1024;

pub(super) struct Lines<B> {
    bytes: B,
    /// Some lines' numbers, from 0, and offsets.
    marks: Vec<(usize, usize)>,
    len: usize,
}

pub(super) fn count_newlines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

impl<B: AsRef<[u8]>> Lines<B> {
    pub(super) fn new(bytes: B) -> Self {
        let text = bytes.as_ref();
        let mut marks = Vec::new();
        let (mut line, mut offset) = (0, 0);
        loop {
            marks.push((line, offset));
            let from = text.len().min(offset + BYTES_PER_MARK);
            let Some(newline) = memchr::memchr(b'\n', &text[from..]) else { break };
            line += count_newlines(&text[offset..from]) + 1;
            offset = from + newline + 1;
        }
        let len = line + lines(&text[offset..]).count();
        Self { bytes, marks, len }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn bytes(&self) -> &[u8] {
        self.bytes.as_ref()
    }

    /// Where a line starts. Past the last line, that is the end of the text.
    pub(super) fn offset(&self, line: usize) -> usize {
        let (marked, offset) = self.marks[self.marks.partition_point(|mark| mark.0 <= line) - 1];
        let Some(skipped) = (line - marked).checked_sub(1) else { return offset };
        let newline = memchr::memchr_iter(b'\n', &self.bytes()[offset..]).nth(skipped);
        newline.map_or(self.bytes().len(), |at| offset + at + 1)
    }

    /// The line that holds an offset.
    pub(super) fn line_of(&self, offset: usize) -> usize {
        let (marked, start) = self.marks[self.marks.partition_point(|mark| mark.1 <= offset) - 1];
        marked + count_newlines(&self.bytes()[start..offset])
    }

    pub(super) fn span(&self, range: Range<usize>) -> &[u8] {
        &self.bytes()[self.offset(range.start)..self.offset(range.end.max(range.start))]
    }

    /// The lines from one on, each with its ending.
    pub(super) fn from(&self, line: usize) -> impl Iterator<Item = &[u8]> {
        lines(&self.bytes()[self.offset(line)..])
    }

    pub(super) fn get(&self, line: usize) -> Option<&[u8]> {
        self.from(line).next()
    }
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    fn agrees_with_splitting(#[values("", "end")] end: &str, #[values(0, 1, 700)] count: usize) {
        let text =
            (0..count).map(|line| "x".repeat(line * line % 1500 / (1 + line % 40)) + "\n").collect::<String>() + end;
        let indexed = super::Lines::new(text.as_bytes());
        assert_eq!((indexed.len(), indexed.get(indexed.len())), (text.lines().count(), None));
        for (number, line) in text.split_inclusive('\n').enumerate() {
            assert_eq!((indexed.get(number), indexed.line_of(indexed.offset(number))), (Some(line.as_bytes()), number));
        }
    }
}
