//! Hermes' `read_file` result, for the UTF-16 files that Hermes cannot decode.

use serde_json::{Value, json};

use crate::agents::payload::number;
use crate::text::shortened;

const DEFAULT_LINES: usize = 500;
const MOST_LINES: usize = 2000;
const MAX_LINE_BYTES: usize = 2000;
const MAX_PAGE_BYTES: usize = 100_000;

/// The numbered lines that `input` asks for.
pub(super) fn page(text: &str, file_size: u64, input: &Value) -> Value {
    let skipped = number(&input["offset"]).unwrap_or(1).saturating_sub(1);
    let limit = number(&input["limit"]).unwrap_or(DEFAULT_LINES).clamp(1, MOST_LINES);
    let mut shown = Vec::new();
    let mut bytes = 0;
    for (index, line) in text.lines().enumerate().skip(skipped).take(limit) {
        let line = format!("{}|{}", index + 1, shortened(line, MAX_LINE_BYTES));
        bytes += line.len() + 1;
        if bytes > MAX_PAGE_BYTES {
            break;
        }
        shown.push(line);
    }
    let (last, total) = (skipped + shown.len(), text.lines().count());
    let mut hint = "This file is UTF-16. `patch` keeps that encoding, and `write_file` does not.".to_owned();
    if last < total {
        hint += &format!(" Continue with offset={}.", last + 1);
    }
    json!({
        "content": shown.join("\n"),
        "total_lines": total,
        "file_size": file_size,
        "truncated": last < total,
        "hint": hint,
    })
}
