//! Reads whole files, within a limit.

use std::io::Read;

use crate::error::{At, Failure, within_limit};
use crate::resolve::Target;

pub(crate) fn read_at_most(file: impl Read, len: u64, limit: u64) -> Result<Vec<u8>, Failure> {
    within_limit("the file", len, limit)?;
    let mut bytes = Vec::with_capacity(len as usize + 1);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    within_limit("the file", bytes.len() as u64, limit)?;
    Ok(bytes)
}

/// The content of a judged file. The caller decides who may see it.
pub(crate) fn read_whole(target: &Target, limit: u64) -> Result<Vec<u8>, Failure> {
    read_at_most(target.open()?, target.existing()?.len, limit).at(target.asked())
}
