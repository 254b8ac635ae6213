//! From old bytes to new bytes. Nothing here touches the disk.

pub(crate) mod diff;
pub(crate) mod dotenv;
pub(crate) mod encoding;
pub(crate) mod git_patch;
pub(crate) mod harm;
mod lines;
mod loose;
mod masked;
mod miss;
pub(crate) mod patch;
mod placeholder;
pub(crate) mod restore;
pub(crate) mod splice;
pub(crate) mod syntax;
mod typography;

pub(crate) use self::masked::masked_file;
pub use self::splice::Edit;

/// The largest file that is changed in memory, before or after the change.
pub(crate) const MAX_EDIT_BYTES: u64 = 64 << 20;

/// How edits or hunks fitted a file.
#[derive(Debug, Clone, Default)]
pub(crate) struct Fit {
    pub(crate) notes: Vec<String>,
    /// Whether one of them matched text that differs from its own, as in blanks or quotes.
    pub(crate) is_loose: bool,
}

/// The other notes for such a change.
pub(crate) fn review(path: &std::path::Path, old: &[u8], new: &[u8]) -> impl Iterator<Item = String> {
    [syntax::breakage(path, new, || Some(old)), harm::lost_bulk(old.len() as u64, new.len() as u64)]
        .into_iter()
        .flatten()
}

/// Splits off a UTF-8 byte order mark.
fn split_bom(bytes: &[u8]) -> (&[u8], &[u8]) {
    let bom = crate::text::BOM.as_bytes();
    bytes.split_at(if bytes.starts_with(bom) { bom.len() } else { 0 })
}
