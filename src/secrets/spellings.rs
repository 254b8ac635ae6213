//! The ways in which programs print a value.

use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

/// What the usual URL encoders leave as it is, besides letters and digits.
const LEFT_BY_URL_ENCODERS: [&str; 6] = ["-_.~", "-_.~/", "-_.*", "-_.", "-_.!~*'()", "-_.!~*'();/?:@&=+$,#"];
/// Fewer characters of base64 could match by chance.
const LEAST_BASE64_BYTES: usize = 7;

/// A value URL-encoded, or escaped as in HTML, JSON and in most languages' strings.
pub(super) fn escaped(value: &str) -> Vec<String> {
    if value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
        return Vec::new();
    }
    let mut spellings = Vec::new();
    for left in LEFT_BY_URL_ENCODERS {
        for encoded in [percent_encoded(value, left, true), percent_encoded(value, left, false)] {
            spellings.extend([encoded.replace("%20", "+"), encoded]);
        }
    }
    let html = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    spellings.extend(["'", "&#39;", "&#x27;"].map(|quote| html.replace('"', "&quot;").replace('\'', quote)));
    spellings.push(html);
    // As `bash -x`, `shlex.join` and `printf %q` quote it.
    spellings.extend([r"'\''", r#"'"'"'"#, "''"].map(|quote| value.replace('\'', quote)));
    let with_backslashes = |special: &str| {
        String::from_iter(value.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])))
    };
    spellings.extend([with_backslashes(" !\"$&'()*,;<>?[\\]^`{|}"), with_backslashes("\"$\\`")]);
    let plain = json_escaped(value);
    let ascii = with_unicode_escapes(&plain, |c| !c.is_ascii());
    spellings.extend([
        with_unicode_escapes(&plain, |c| "<>&".contains(c)),
        json_escaped(&plain),
        plain.replace("\\\"", "\""),
        plain.replace("\\\"", "\"").replace('\'', "\\'"),
        plain.replace('/', "\\/"),
        ascii.replace('/', "\\/"),
        ascii,
        plain,
    ]);
    spellings.sort_unstable();
    spellings.dedup();
    spellings.retain(|spelling| spelling != value);
    spellings
}

/// A value's bytes in Windows-1252, if that has its characters and spells them otherwise.
pub(super) fn in_windows_1252(value: &str) -> Option<Vec<u8>> {
    let (bytes, _, has_others) = encoding_rs::WINDOWS_1252.encode(value);
    (!has_others && !value.is_ascii()).then(|| bytes.into_owned())
}

fn percent_encoded(value: &str, left: &str, in_capitals: bool) -> String {
    let mut encoded = String::with_capacity(value.len() * 2);
    for byte in value.bytes() {
        if byte.is_ascii_alphanumeric() || left.as_bytes().contains(&byte) {
            encoded.push(byte.into());
        } else {
            let _ = if in_capitals { write!(encoded, "%{byte:02X}") } else { write!(encoded, "%{byte:02x}") };
        }
    }
    encoded
}

pub(super) fn percent_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn json_escaped(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn with_unicode_escapes(text: &str, is_escaped: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_escaped(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(escaped, "\\u{unit:04x}");
            }
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// A value in base64: alone, as `echo` gives it, and at each offset inside a longer text.
pub(super) fn in_base64(value: &[u8]) -> Vec<String> {
    let mut spellings = vec![BASE64_STANDARD.encode(value), BASE64_STANDARD.encode([value, b"\n"].concat())];
    for offset in 0..3 {
        let encoded = BASE64_STANDARD.encode([&[0; 2][..offset], value].concat());
        // The characters at each end depend on the value's neighbours too.
        let own = &encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6];
        // The search goes by the first three characters, and a line may wrap among those.
        spellings.extend([own.to_owned(), own.get(2..).unwrap_or_default().to_owned()]);
    }
    spellings.retain(|spelling| spelling.len() >= LEAST_BASE64_BYTES);
    let for_urls = spellings.iter().filter(|spelling| spelling.contains(['+', '/']));
    let for_urls: Vec<_> = for_urls.map(|spelling| spelling.replace('+', "-").replace('/', "_")).collect();
    spellings.extend(for_urls);
    spellings
}
