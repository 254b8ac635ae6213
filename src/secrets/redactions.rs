//! Recognises what a redactor, ours or another, leaves in place of a secret.

use std::ops::Range;

use memchr::memmem;

/// How our own masks start.
pub(crate) const MASK_START: &str = "[masked:";

/// How redactors' masks start. Stars, bullets and dots count only with the right neighbours.
const MASK_STARTS: [&str; 17] = [
    "[masked",
    "[MASKED",
    "<masked",
    "[redacted",
    "[Redacted",
    "[REDACTED",
    "<redacted",
    "<REDACTED",
    "«redacted",
    "REDACTED",
    "[FILTERED]",
    "[HIDDEN]",
    "<sensitive>",
    "***",
    "•••",
    "...",
    "…",
];

/// Whether a value looks like what a redactor leaves of a secret.
pub(crate) fn is_redaction(value: &str) -> bool {
    let value = value.trim().trim_matches(['"', '\'']);
    let bracketed = value.strip_prefix(['[', '<', '«']).unwrap_or(value).to_ascii_lowercase();
    let elided = value.split_once("...").or_else(|| value.split_once('…'));
    let is_stub = |part: &str| {
        (1..=10).contains(&part.len()) && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    value.contains(MASK_START)
        || value.contains("***")
        || value.contains("•••")
        || ["redacted", "masked"].iter().any(|word| {
            bracketed.strip_prefix(word).is_some_and(|rest| rest.is_empty() || bracketed.len() < value.len())
        })
        || elided.is_some_and(|(head, tail)| is_stub(head) && is_stub(tail) && tail.len() == 4)
}

fn is_token_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_".contains(byte)
}

/// Where each mask starts, and the end of its first characters.
pub(crate) fn masks(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let found = MASK_STARTS.iter().flat_map(|start| memmem::find_iter(text, start).map(|at| at..at + start.len()));
    found.filter(|mask| {
        let has_head = text[..mask.start].last().is_some_and(is_token_byte);
        let tail_len = text[mask.end..].iter().take(5).take_while(|byte| is_token_byte(byte)).count();
        match text[mask.start] {
            _ if is_elision(&text[mask.clone()]) => has_head && tail_len == 4,
            // Not the middle of a run of stars, nor the start of Markdown's emphasis.
            b'*' => !text[..mask.start].ends_with(b"*") && (has_head || tail_len == 0),
            _ => true,
        }
    })
}

pub(crate) fn is_elision(mask: &[u8]) -> bool {
    mask == b"..." || mask == "…".as_bytes()
}
