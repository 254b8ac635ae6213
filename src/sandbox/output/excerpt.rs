//! Keeps the start and the end of some output, where a command's errors are.

const HEAD_BYTES: usize = 32 << 10;
const TAIL_BYTES: usize = 128 << 10;

/// What passed through one stream.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) excerpt: Excerpt,
    pub(super) is_binary: bool,
    pub(super) was_masked: bool,
}

#[derive(Default)]
pub(super) struct Excerpt(Vec<u8>);

impl Excerpt {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(HEAD_BYTES.saturating_sub(self.0.len()).min(bytes.len()));
        self.0.extend_from_slice(head);
        self.0.extend_from_slice(&rest[rest.len().saturating_sub(TAIL_BYTES)..]);
        // Cut seldom, since a cut moves the whole tail.
        if self.0.len() > HEAD_BYTES + 8 * TAIL_BYTES {
            self.cut();
        }
    }

    fn cut(&mut self) {
        if self.0.len() > HEAD_BYTES + TAIL_BYTES {
            self.0.drain(HEAD_BYTES..self.0.len() - TAIL_BYTES);
        }
    }

    pub(super) fn into_bytes(mut self) -> Vec<u8> {
        self.cut();
        self.0.push(b'\n');
        self.0
    }
}
