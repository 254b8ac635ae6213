//! UTF-16 with a byte order mark, which is changed as UTF-8 and written back as it was.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

use crate::error::{Code, Failure};

const BOM_LEN: usize = 2;

fn utf16_of(head: &[u8]) -> Option<&'static Encoding> {
    // UTF-32's mark starts with UTF-16's.
    if head.starts_with(b"\xff\xfe\0\0") {
        return None;
    }
    let (encoding, _) = Encoding::for_bom(head)?;
    (encoding != UTF_8).then_some(encoding)
}

/// Whether a file that starts so is UTF-16. Four bytes are enough.
pub(crate) fn is_utf16(head: &[u8]) -> bool {
    utf16_of(head).is_some()
}

/// The text of a whole UTF-16 file, without its mark. Any other file is taken as UTF-8.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, Failure> {
    let (encoding, body) = utf16_of(bytes).map_or((UTF_8, bytes), |encoding| (encoding, &bytes[BOM_LEN..]));
    let text = encoding.decode_without_bom_handling_and_without_replacement(body);
    let malformed = || Failure::new(Code::InvalidInput, format!("the file is not well-formed {}", encoding.name()));
    text.map(Cow::into_owned).ok_or_else(malformed)
}

/// As [`decode`], with U+FFFD for what is malformed.
pub(crate) fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// UTF-16 as UTF-8, and anything else as it is.
pub(crate) fn as_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    match is_utf16(bytes).then(|| decode(bytes)) {
        Some(Ok(text)) => Cow::Owned(text.into_bytes()),
        _ => Cow::Borrowed(bytes),
    }
}

/// `text` in the byte order of a UTF-16 file that starts with `head`.
pub(crate) fn encode_like(head: &[u8], text: &[u8]) -> Result<Vec<u8>, Failure> {
    let not_text = |_| Failure::new(Code::InvalidInput, "the file is UTF-16, so what goes into it must be valid text");
    let to_bytes = if utf16_of(head) == Some(UTF_16BE) { u16::to_be_bytes } else { u16::to_le_bytes };
    Ok(str::from_utf8(text).map_err(not_text)?.encode_utf16().flat_map(to_bytes).collect())
}

/// What to append to a UTF-16 file that starts with `head`.
pub(crate) fn addition_for(head: &[u8], addition: &[u8]) -> Result<Vec<u8>, Failure> {
    if is_utf16(addition) {
        return encode_like(head, decode(addition)?.as_bytes());
    }
    // Text has no NULs, so the caller has encoded this already.
    if addition.contains(&0) && addition.len().is_multiple_of(2) {
        return Ok(addition.to_vec());
    }
    encode_like(head, super::split_bom(addition).1)
}

/// Applies a change to a file's text, and keeps the file's encoding.
pub(crate) fn change_text(
    file: &[u8],
    change: impl FnOnce(&[u8]) -> Result<Vec<u8>, Failure>,
) -> Result<Vec<u8>, Failure> {
    if !is_utf16(file) {
        return change(file);
    }
    let changed = change(decode(file)?.as_bytes())?;
    Ok([&file[..BOM_LEN], &encode_like(file, &changed)?].concat())
}
