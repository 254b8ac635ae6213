//! Masks a whole file.

use std::borrow::Cow;

use super::encoding;
use crate::secrets::{Layout, Masker};

/// A whole file, masked in its own encoding.
pub(crate) fn masked_file<'a>(masker: &Masker, file: &'a [u8]) -> Cow<'a, [u8]> {
    if !encoding::is_utf16(file) {
        return masker.mask(file, Layout::SameLines);
    }
    match masker.mask(encoding::decode_lossy(file).as_bytes(), Layout::SameLines) {
        Cow::Borrowed(_) => Cow::Borrowed(file),
        Cow::Owned(text) => Cow::Owned([&file[..2], &encoding::encode_like(file, &text).unwrap_or_default()].concat()),
    }
}
