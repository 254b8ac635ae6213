//! What programs put into the middle of a value: colour codes, and the breaks of a wrapped line.

const ESCAPE: u8 = 0x1b;
/// These bound what a stream holds back.
const MAX_CODE_BYTES: usize = 24;
const MOST_CODES_IN_A_ROW: usize = 8;
const MOST_INDENT_BYTES: usize = 40;

/// How a text compares with what is sought at its start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Agreement {
    /// How many of the sought bytes it has.
    pub(super) matched: usize,
    /// Where the last of them ends.
    pub(super) len: usize,
    /// The text ran out, so more may follow.
    pub(super) is_open: bool,
}

/// The text after any colour codes at its start. Empty if it ends within one.
pub(super) fn after_colours(mut text: &[u8]) -> &[u8] {
    for _ in 0..MOST_CODES_IN_A_ROW {
        let code = match text {
            [ESCAPE] => return &[],
            [ESCAPE, b'[', code @ ..] => code,
            _ => break,
        };
        let digits =
            code.iter().take(MAX_CODE_BYTES).take_while(|byte| byte.is_ascii_digit() || b";:".contains(byte)).count();
        match code.get(digits) {
            None => return &[],
            Some(b'm' | b'K') => text = &code[digits + 1..],
            Some(_) => break,
        }
    }
    text
}

/// The same for one line break, with a backslash before it and an indent after it.
fn after_wrap(text: &[u8]) -> &[u8] {
    let line_end = text.strip_prefix(b"\\").unwrap_or(text);
    let breaks = line_end.iter().take(3).take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
    if breaks == 0 {
        return if line_end.is_empty() { line_end } else { text };
    }
    let next = after_colours(&line_end[breaks..]);
    after_colours(&next[next.iter().take(MOST_INDENT_BYTES).take_while(|byte| matches!(byte, b' ' | b'\t')).count()..])
}

pub(super) fn agreement(text: &[u8], sought: &[u8], may_wrap: bool) -> Agreement {
    let mut len = 0;
    for (matched, wanted) in sought.iter().enumerate() {
        let mut rest = &text[len..];
        if matched > 0 && rest.first() != Some(wanted) {
            rest = after_colours(rest);
            if may_wrap && rest.first() != Some(wanted) {
                rest = after_wrap(rest);
            }
        }
        if rest.first() != Some(wanted) {
            return Agreement { matched, len, is_open: rest.is_empty() };
        }
        len = text.len() - rest.len() + 1;
    }
    Agreement { matched: sought.len(), len, is_open: false }
}

/// How a value starts if a colour code comes among its first three bytes, by which it is sought.
pub(super) fn coloured_heads(value: &[u8]) -> Vec<Vec<u8>> {
    match value {
        [first, second, _, ..] => vec![vec![*first, ESCAPE, b'['], vec![*first, *second, ESCAPE]],
        _ => Vec::new(),
    }
}
