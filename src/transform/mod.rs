//! From old bytes to new bytes. Nothing here touches the disk.

pub(crate) mod diff;
pub(crate) mod dotenv;
mod lines;
mod loose;
mod miss;
pub(crate) mod patch;
pub(crate) mod splice;
pub(crate) mod syntax;
mod typography;

pub use self::splice::Edit;

/// The largest file that is changed in memory, before or after the change.
pub(crate) const MAX_EDIT_BYTES: u64 = 64 << 20;

/// Splits off a UTF-8 byte order mark.
fn split_bom(bytes: &[u8]) -> (&[u8], &[u8]) {
    let bom = crate::text::BOM.as_bytes();
    bytes.split_at(if bytes.starts_with(bom) { bom.len() } else { 0 })
}
