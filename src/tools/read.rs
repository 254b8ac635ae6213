//! The tools that read files.

use std::path::PathBuf;

use base64::Engine;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::call::{Arguments, Call, bad_arguments};
use super::file_uri;
use super::reply::{Reply, wording};
use crate::error::{Error, Failure};
use crate::footer::remark;
use crate::guard::content::{self, Slice, Span, json_cost};

const MAX_TEXT_BYTES: usize = 4 << 20;
const MAX_PAGE_BYTES: usize = 256 << 10;
const MAX_MEDIA_BYTES: u64 = 8 << 20;
const MAX_PATHS: usize = 1000;
const DEFAULT_PAGE_LINES: u64 = 2000;
const LOSSY: &str = "Bytes that are not UTF-8 are shown as U+FFFD. \
    Change this file with edit_file: writing this text back would corrupt it.";

/// Clients send counts with fractions too, and 0 for none.
fn count(name: &str, number: Option<f64>) -> Result<Option<u64>, Failure> {
    match number {
        Some(number) if number < 0.0 => Err(bad_arguments(format_args!("`{name}` cannot be negative"))),
        number => Ok(number.map(|number| number as u64).filter(|&number| number > 0)),
    }
}

fn add_notice(text: &mut String, notice: impl std::fmt::Display) {
    text.push('\n');
    text.push_str(&remark(notice));
}

/// The text, then a word on whatever it does not show.
fn with_notices(slice: Slice) -> String {
    let Slice { mut text, start, end, file_len, .. } = slice;
    if slice.is_lossy {
        add_notice(&mut text, LOSSY);
    }
    if slice.is_cut_at_start {
        let advice = "Use read_file_page with a smaller byte_offset for what comes before.";
        add_notice(&mut text, format_args!("Output was cut: it starts at byte {start}. {advice}"));
    }
    if slice.is_cut_at_end {
        let advice = format!("Continue with read_file_page and byte_offset={end}.");
        add_notice(&mut text, format_args!("Output was cut at byte {end} of {file_len}. {advice}"));
    }
    text
}

/// Read a text file. Output past 4 MB is cut and says how to go on.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Text {
    path: PathBuf,
    /// Only the first N lines
    head: Option<f64>,
    /// Only the last N lines
    tail: Option<f64>,
}

impl Arguments for Text {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let span = match (count("head", self.head)?, count("tail", self.tail)?) {
            (None, None) => Span::Whole,
            (Some(lines), None) => Span::Head(lines),
            (None, Some(lines)) => Span::Tail(lines),
            _ => return Err(bad_arguments("Cannot specify both head and tail parameters simultaneously").into()),
        };
        let mut slice = content::slice(&call.guard, &self.path, span, MAX_TEXT_BYTES)?;
        // As the reference server does.
        if matches!(span, Span::Head(_)) && !slice.is_cut_at_end && slice.text.ends_with('\n') {
            slice.text.pop();
        }
        let hash = slice.sha256.take().map(|sha256| json!({"sha256": sha256}));
        Ok(Reply::text(with_notices(slice)).with(hash))
    }
}

/// Same as read_text_file.
#[derive(Deserialize, JsonSchema)]
pub(super) struct OldName(Text);

impl Arguments for OldName {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        self.0.run(call)
    }
}

/// Read several text files. One that fails does not fail the rest.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Several {
    #[schemars(length(min = 1))]
    paths: Vec<String>,
}

impl Arguments for Several {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        if self.paths.is_empty() || self.paths.len() > MAX_PATHS {
            return Err(bad_arguments(format_args!("`paths` takes from 1 to {MAX_PATHS} paths")).into());
        }
        let mut budget = MAX_TEXT_BYTES;
        let mut parts = Vec::new();
        for path in self.paths {
            match content::slice(&call.guard, path.as_ref(), Span::Whole, budget) {
                Ok(slice) => {
                    let text = with_notices(slice);
                    budget = budget.saturating_sub(json_cost(text.as_bytes()));
                    parts.push(format!("{path}:\n{text}\n"));
                }
                Err(error) => parts.push(format!("{path}: Error - {}", wording(&error))),
            }
        }
        Ok(Reply::text(parts.join("\n---\n")))
    }
}

/// Read a range of lines of any size of file. Ends with the file's SHA-256 and how to go on.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Page {
    path: PathBuf,
    /// First line, from 1
    #[schemars(with = "Option<u64>")]
    offset: Option<f64>,
    /// Lines, default 2000
    #[schemars(with = "Option<u64>")]
    limit: Option<f64>,
    /// Count lines from this byte
    #[schemars(with = "Option<u64>")]
    byte_offset: Option<f64>,
}

impl Arguments for Page {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let span = Span::Page {
            from: count("byte_offset", self.byte_offset)?.unwrap_or(0),
            skip: count("offset", self.offset)?.unwrap_or(1) - 1,
            lines: count("limit", self.limit)?.unwrap_or(DEFAULT_PAGE_LINES),
        };
        let slice = content::slice(&call.guard, &self.path, span, MAX_PAGE_BYTES)?;
        let Slice { mut text, start, end, file_len, sha256, .. } = slice;
        let mut notice = format!("Bytes {start} to {end} of {file_len}.");
        if let Some(sha256) = &sha256 {
            notice += &format!(" The file's sha256 is {sha256}.");
        }
        let next = (end < file_len).then_some(end);
        if next.is_some() {
            notice += &match slice.lines_unpassed {
                0 => format!(" Continue with byte_offset={end}."),
                lines => format!(" Continue with byte_offset={end} and offset={}.", lines + 1),
            };
        }
        add_notice(&mut text, notice);
        if slice.is_lossy {
            add_notice(&mut text, LOSSY);
        }
        Ok(Reply::text(text).with(json!({"sha256": sha256, "bytes": file_len, "next_byte_offset": next})))
    }
}

/// Read an image, audio or other binary file of up to 8 MB as base64.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Media {
    path: PathBuf,
}

impl Arguments for Media {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let data = base64::prelude::BASE64_STANDARD.encode(content::bytes(&call.guard, &self.path, MAX_MEDIA_BYTES)?);
        let resolved = call.guard.own_project().resolved(&self.path);
        let extension =
            resolved.extension().map(|extension| extension.to_string_lossy().to_lowercase()).unwrap_or_default();
        let (kind, subtype) = match extension.as_str() {
            "png" | "jpeg" | "gif" | "webp" | "bmp" => ("image", extension.as_str()),
            "jpg" => ("image", "jpeg"),
            "svg" => ("image", "svg+xml"),
            "wav" | "ogg" | "flac" => ("audio", extension.as_str()),
            "mp3" => ("audio", "mpeg"),
            _ => ("application", "octet-stream"),
        };
        let mime_type = format!("{kind}/{subtype}");
        let block = if kind == "application" {
            let resource = json!({"uri": file_uri::of(&resolved), "mimeType": mime_type, "blob": data});
            json!({"type": "resource", "resource": resource})
        } else {
            json!({"type": kind, "mimeType": mime_type, "data": data})
        };
        Ok(Reply::media(remark(format_args!("The file is {mime_type}, and comes beside this text.")), block))
    }
}

/// List a dotenv file's keys, without values: which are empty, and which of the example file's are missing.
#[derive(Deserialize, JsonSchema)]
pub(super) struct EnvKeys {
    path: std::path::PathBuf,
}

impl Arguments for EnvKeys {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let keys = call.guard.env_keys(self.path)?;
        Ok(Reply::text(keys.to_string()).with(keys))
    }
}
